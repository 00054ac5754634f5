"""Loading a dataset by name."""

import os
import re
import zipfile
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ._download import download_dataset
from ._ts_file import read_ts

Dataset = tuple[Any, Any, Any, Any]

_ARRAYS = ("X_train", "y_train", "X_test", "y_test")


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None) -> Dataset:
    """Load the training and test split of a dataset.

    The first of these sources that exists is used:

    1. ``data_dir/NAME.npz``, with the arrays ``X_train``, ``y_train``, ``X_test``, ``y_test``;
    2. ``data_dir/NAME/NAME_TRAIN.ts`` and ``NAME_TEST.ts``, in the layout of the UEA archive;
    3. the copy that aeon bundles, such as BasicMotions or, for regression, CardanoSentiment;
    4. aeon's download from its classification or regression archive, which is cached in
       ``$AEON_DATA`` (default ``~/aeon_data``). An interrupted download leaves no files, and the
       next call restarts it.

    Parameters
    ----------
    name : str
        The dataset's name, such as ``"Epilepsy"``. As in aeon, the suffixes ``_eq`` and ``_nmv``
        select the archive's version with equal lengths, or with no missing values.
    data_dir : path, optional
        A directory to search first. It is never written to.

    Returns
    -------
    X_train, y_train, X_test, y_test
        As `read_ts` returns them, or as the ``.npz`` file stores them.

    Examples
    --------
    >>> X_train, y_train, X_test, y_test = load_dataset("BasicMotions")
    >>> X_train.shape, str(y_train[0])
    ((40, 6, 100), 'Standing')
    """
    if not isinstance(name, str) or name in ("", "..") or Path(name).name != name:
        raise ValueError(
            f"name must be a dataset's name such as 'Epilepsy', got {name!r}. Pass its directory as"
            " data_dir, or read a single file with read_ts."
        )
    download_directory = Path(os.environ.get("AEON_DATA", "~/aeon_data")).expanduser()
    if data_dir is not None:
        directory = _check_data_dir(data_dir)
        if (directory / f"{name}.npz").is_file():
            return _read_npz(directory / f"{name}.npz")
        # If only one split exists, raise an error instead of falling back to another source.
        if paths := _find_split_paths(directory, name, any):
            return _read_splits(paths, name)
    if paths := _find_split_paths(_get_bundled_directory(), name, all):
        return _read_splits(paths, name)

    context = "" if data_dir is None else f" is not in '{data_dir}', and"
    if paths := _find_split_paths(download_directory, name, all):
        try:
            splits = [read_ts(path) for path in paths]
        except ValueError as error:  # Another program may have left a partial download there.
            context = f" is corrupt ({error}), and"
        else:
            return _check_version((*splits[0], *splits[1]), paths, name)
    try:
        download_dataset(_get_base_name(name), download_directory)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The dataset {name!r}{context} could not be downloaded. Check its name and try again,"
            f" or put {name}.npz or {name}/{name}_TRAIN.ts and _TEST.ts in data_dir. The cause was:"
            f" {error}"
        ) from error
    # Use read_ts, because aeon's reader changes the spelling of labels.
    return _read_splits(_find_split_paths(download_directory, name, all), name)


def find_datasets(data_dir: str | os.PathLike[str]) -> list[str]:
    """Return the names of the datasets in `data_dir` that `load_dataset` can load."""
    directory = _check_data_dir(data_dir)
    names = {path.stem for path in directory.glob("[!.]*.npz")}
    names |= {
        entry.name
        for entry in directory.iterdir()
        if any(map(Path.is_file, _get_split_paths(entry, entry.name)))
    }
    return sorted(names)


def _check_data_dir(data_dir: str | os.PathLike[str]) -> Path:
    directory = Path(data_dir).expanduser()
    if not directory.is_dir():
        raise ValueError(f"data_dir must be an existing directory, got '{directory}'.")
    return directory


def _get_bundled_directory() -> Path:
    """Locate aeon's bundled data without importing aeon."""
    spec = find_spec("aeon")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("aeon is needed to find datasets outside data_dir.")
    return Path(spec.origin).parent / "datasets" / "data"


def _get_split_paths(directory: Path, stem: str) -> list[Path]:
    return [directory / f"{stem}_{split}.ts" for split in ("TRAIN", "TEST")]


def _get_base_name(name: str) -> str:
    return re.sub(r"(?<=.)(_eq)?(_nmv)?$", "", name)


def _find_split_paths(
    root: Path, name: str, any_or_all: Callable[[Iterable[bool]], bool]
) -> list[Path]:
    """Return the two files of a dataset, or an empty list.

    The archive stores all versions of a dataset in one directory, and omits redundant ones.
    """
    base = _get_base_name(name)
    stems = [name, name.removesuffix("_nmv"), base + name[len(base) :].removeprefix("_eq"), base]
    for paths in [
        _get_split_paths(root / name, name),
        *(_get_split_paths(root / base, stem) for stem in stems),
    ]:
        if any_or_all(path.is_file() for path in paths):
            return paths
    return []


def _read_splits(paths: list[Path], name: str) -> Dataset:
    for path in paths:
        if not path.is_file():
            raise ValueError(f"{path} is missing: a dataset needs its TRAIN and TEST files.")
    return _check_version((*read_ts(paths[0]), *read_ts(paths[1])), paths, name)


def _check_version(dataset: Dataset, paths: list[Path], name: str) -> Dataset:
    """Raise `ValueError` if fallback files violate the suffix ``_eq`` or ``_nmv`` of `name`."""
    base = _get_base_name(name)
    expected_suffix, file_suffix = name[len(base) :], paths[0].name[len(base) :]
    cases = chain(dataset[0], dataset[2])
    if (
        "_eq" in expected_suffix
        and "_eq" not in file_suffix
        and len({case.shape for case in cases}) > 1
    ):
        problem = "cases of unequal length"
    elif "_nmv" in expected_suffix and "_nmv" not in file_suffix and _has_gaps(dataset):
        problem = "missing values"
    else:
        return dataset
    raise ValueError(
        f"There is no {name}_TRAIN.ts in {paths[0].parent}, and {paths[0].name} has {problem}. Put"
        f" that version's files there, or load {base!r}."
    )


def _has_gaps(dataset: Dataset) -> bool:
    return any(np.isnan(case).any() for case in chain(dataset[0], dataset[2]))


def _read_npz(path: Path) -> Dataset:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            X_train, y_train, X_test, y_test = (arrays[key] for key in _ARRAYS)
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} must be an .npz file with the arrays {', '.join(_ARRAYS)}, of numbers or"
            f" strings (not objects): {error}"
        ) from error
    return X_train, y_train, X_test, y_test
