"""Saving and loading models.

A file is a zip archive: ``model.json`` has the format's name and version and the model's tree,
``arrays/N.npy`` its arrays, and ``compiled/N.skops`` any compiled objects such as decision trees.
"""

import io
import json
import os
import reprlib
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from sklearn.base import BaseEstimator

from .. import __version__
from ..utils._files import write_atomically
from ._decoding import MAX_RANGE, LimitError, decode_tree
from ._encoding import Encoder, UnknownNameError
from ._migrations import FORMAT_VERSION, migrate_tree

FORMAT = "skgraphmts model"

_MANIFEST = "model.json"
# The uncompressed size is limited to max(_MAX_RATIO * file size, _MIN_SIZE_LIMIT) bytes.
_MAX_RATIO, _MIN_SIZE_LIMIT = 100, 2**23


def save(model: Any, path: str | os.PathLike[str] | BinaryIO) -> None:
    """Write a classifier, a pipeline or a search to a file that contains no code.

    Later releases can load the file, on any machine, with or without a GPU. If saving fails, an
    existing file at `path` is unchanged.

    Parameters
    ----------
    model : estimator
        A skgraphmts estimator, with any steps from scikit-learn or aeon.
    path : path or binary file object
        A path must be in an existing directory; the conventional suffix is ``.skgraphmts``. A
        file object is written at its current offset, and stays open.

    Raises
    ------
    TypeError
        If the model contains a user-defined function or class. The message names the step.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from skgraphmts import AutoGraphClassifier, load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> with TemporaryDirectory() as directory:
    ...     save(AutoGraphClassifier().fit(X, y), f"{directory}/motions.skgraphmts")
    ...     load(f"{directory}/motions.skgraphmts").score(X_test, y_test)
    1.0
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"model must be an estimator, and comes before the path; got {model!r}.")
    if not isinstance(path, str | os.PathLike):
        _check_file_object(path, "write", "wb")
        # zipfile seeks backwards, which compressed streams and append mode do not support.
        buffer = io.BytesIO()
        _write_archive(model, buffer)
        path.write(buffer.getvalue())
        return
    target = Path(path).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        error = IsADirectoryError if target.is_dir() else FileNotFoundError
        raise error(f"path must name a file in an existing directory, got '{target}'.")
    with write_atomically(target) as file:
        _write_archive(model, file)


def _check_file_object(file: Any, method: str, mode: str) -> None:
    """Raise TypeError unless `file` is a binary stream that supports `method`."""
    is_supported = getattr(file, "readable" if method == "read" else "writable", lambda: True)
    is_text = getattr(file, "encoding", None) is not None or isinstance(file, io.TextIOBase)
    if is_text or not hasattr(file, method) or not is_supported():
        raise TypeError(
            f"path must be a path or a binary file object with {method} access, got"
            f" {reprlib.repr(file)}. Use open(filename, {mode!r}) or io.BytesIO."
        )


def _write_archive(model: BaseEstimator, file: BinaryIO) -> None:
    encoder = Encoder()
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__}
    manifest["model"] = encoder.encode_value(model, "the model")
    with zipfile.ZipFile(file, "w") as archive:
        # A long manifest is not compressed, so that it stays within _MAX_RATIO.
        text = json.dumps(manifest)
        archive.writestr(
            _MANIFEST,
            text,
            zipfile.ZIP_DEFLATED if len(text) < _MIN_SIZE_LIMIT // 2 else zipfile.ZIP_STORED,
            1,
        )
        for i, array in enumerate(encoder.arrays):
            with archive.open(f"arrays/{i}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)
        for i, data in enumerate(encoder.compiled):
            archive.writestr(f"compiled/{i}.skops", data)


def load(path: str | os.PathLike[str] | BinaryIO) -> Any:
    """Read a model that `save` wrote. No code from the file runs.

    Parameters
    ----------
    path : path or binary file object
        A file object stays open.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If the file is corrupt, is not a saved model, or is from a newer release.
    ImportError
        If the model needs a library, such as torch, that is not installed.
    """
    if isinstance(path, str | os.PathLike):
        with Path(path).expanduser().open("rb") as file:
            return _read_archive(file, str(path))
    _check_file_object(path, "read", "rb")
    is_seekable = hasattr(path, "seekable") and path.seekable()
    source = str(getattr(path, "name", "The file object"))
    return _read_archive(path if is_seekable else io.BytesIO(path.read()), source)


def _read_archive(file: BinaryIO, source: str) -> BaseEstimator:
    try:
        archive = zipfile.ZipFile(file)
        _check_size(archive, file.seek(0, os.SEEK_END))
        manifest = json.loads(archive.read(_MANIFEST))
        is_newer = manifest["format"] == FORMAT and manifest["version"] > FORMAT_VERSION
        if not is_newer:
            return _read_model(archive, manifest)
    except UnknownNameError as error:
        raise ValueError(
            f"{source} references {error}, which is not in the allowlist of this skgraphmts"
            " release. If the file is from a newer release, upgrade."
        ) from None
    except LimitError as error:
        raise ValueError(
            f"{source} exceeds the limits of a saved model: {error}. skgraphmts.save does not"
            " write such files."
        ) from None
    except ImportError as error:
        raise ImportError(
            f"{source} contains a model that needs {error.name or 'a library'}, which is missing or"
            f" cannot be imported ({error}). Install it with pip, and load the file again."
        ) from error
    except Exception as error:  # A corrupt file can raise any exception in any decoder.
        raise ValueError(
            f"{source} is not a model that skgraphmts.save wrote, or it is corrupt or truncated"
            f" ({type(error).__name__}: {error}). Copy or save it again. Pickles are not read."
        ) from error
    raise ValueError(
        f"{source} has the format version {manifest['version']}, which is newer than this release"
        f" reads ({FORMAT_VERSION}). Upgrade to skgraphmts {manifest.get('written_by')} or later."
    )


def _check_size(archive: zipfile.ZipFile, n_bytes: int) -> None:
    uncompressed_size = sum(member.file_size for member in archive.infolist())
    if uncompressed_size > max(_MAX_RATIO * n_bytes, _MIN_SIZE_LIMIT):
        raise LimitError(
            f"its uncompressed size is {uncompressed_size:,} bytes, over {_MAX_RATIO} times the"
            " file size"
        )


def _read_model(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> BaseEstimator:
    def read_array(index: int) -> np.ndarray:
        # zipfile verifies the checksum only if the whole member is read.
        data = archive.read(f"arrays/{index}.npy")
        values = np.lib.format.read_array(io.BytesIO(data))
        # An empty array has no data bytes, so its other dimensions can be arbitrarily large.
        if max(values.shape, default=0) > max(len(data), MAX_RANGE):
            raise LimitError(f"array {index} has shape {values.shape} but no values")
        return values

    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    model = decode_tree(
        migrate_tree(manifest["model"], manifest["version"]),
        read_array,
        lambda index: archive.read(f"compiled/{index}.skops"),
    )
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"it contains no estimator: its model has the type {type(model).__name__}")
    return model
