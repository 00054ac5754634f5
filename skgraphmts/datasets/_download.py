"""Atomic download of a dataset."""

import json
import tempfile
import urllib.request
from pathlib import Path

from ._ts_file import read_ts

_RECORD = "https://zenodo.org/api/records/{}"


def download_dataset(name: str, root: Path) -> None:
    """Download with aeon to a temporary directory, validate, and move to ``root/name``."""
    from aeon import datasets
    from aeon.datasets.tsc_datasets import tsc_zenodo
    from aeon.datasets.tser_datasets import tsr_zenodo

    is_regression = name in tsr_zenodo and name not in tsc_zenodo
    fetch = datasets.load_regression if is_regression else datasets.load_classification
    sizes = _fetch_file_sizes((tsr_zenodo if is_regression else tsc_zenodo).get(name))
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=root) as temporary:
        fetch(name, split="train", extract_path=temporary)
        directory = Path(temporary) / name
        splits = [directory / f"{name}_{split}.ts" for split in ("TRAIN", "TEST")]
        files = [path for path in directory.iterdir() if path not in splits] + splits
        for path in files:
            size = path.stat().st_size
            if size != sizes.get(path.name, size):
                raise OSError(
                    f"only {size:,} of the {sizes[path.name]:,} bytes of {path.name} were received"
                )
        for path in splits:
            if path.name not in sizes:
                read_ts(path)
        (root / name).mkdir(exist_ok=True)
        for path in files:  # The dataset counts as present once the last file has been moved.
            path.replace(root / name / path.name)


def _fetch_file_sizes(record: int | None) -> dict[str, int]:
    """Return the size of each file, since aeon treats a closed connection as end of file."""
    if record is None:
        return {}
    try:
        with urllib.request.urlopen(_RECORD.format(record), timeout=30) as response:
            return {file["key"]: file["size"] for file in json.load(response)["files"]}
    except Exception:  # aeon requests the same record next, and reports the error.
        return {}
