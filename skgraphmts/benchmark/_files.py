"""Result files, in the layout and the format of tsml-eval.

That format allows any text on line 2, where skgraphmts stores a JSON record of the run.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from sklearn.metrics import mean_squared_error

from ..utils._files import write_atomically
from ._migrations import migrate_regression_rows

# Version 2 added regression, and version 3 changed the layout of additional targets. A file gets
# the lowest version that can represent it, so that older releases read it where possible.
FORMAT_VERSION = 3

_VERSION_KEY = "skgraphmts_format"
_MAX_NAME_LENGTH = 200
_FILE_NAME = re.compile(r"testResample(\d+)\.(csv|failed)")
_DEVICE_NAME = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)\d")
# The start of a cell that a spreadsheet would interpret as a formula.
_FORMULA = re.compile(r'(?<=[",;]) *[=+@-]')
_SECONDS_PER_UNIT = {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1}
_SECONDS_PER_UNIT |= {"minutes": 60, "hours": 3600, "days": 86_400}


class RunKey(NamedTuple):
    """The identifier of a run."""

    model: str
    dataset: str
    resample: int
    seed: int | None

    def get_path(self, out: Path) -> Path:
        """Return the path of the run's result file."""
        model = encode_directory_name(self.model) + (
            "" if self.seed is None else f"_seed{self.seed}"
        )
        directory = out / model / "Predictions" / encode_directory_name(self.dataset)
        return directory / f"testResample{self.resample}.csv"

    def __str__(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{self.model} on {self.dataset}, resample {self.resample}{seed}"


@dataclass(frozen=True)
class Predictions:
    """The output of a run, with times in seconds.

    In classification, `true` and `predicted` are class indices. In regression, they have shape
    ``(n_cases, n_targets)``, and `probabilities` is None.
    """

    true: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    fit_time: float
    predict_time: float

    @property
    def task(self) -> str:
        """The task type: "classification" or "regression"."""
        return "regression" if self.probabilities is None else "classification"


@dataclass(frozen=True)
class StoredRun:
    """A run read from its file. `record` is empty if another program wrote the file."""

    key: RunKey
    record: dict[str, Any]
    predictions: Predictions | None


def encode_directory_name(name: Any) -> str:
    """Percent-encode `name`, so that it is a valid directory name on any platform."""
    if not isinstance(name, str) or not name:
        raise ValueError(
            f"The name of a model or a dataset must be a non-empty string, got {name!r}."
        )
    encoded = quote(name, safe="", errors="surrogateescape").replace(".", "%2E")
    if encoded.startswith("-") or _DEVICE_NAME.fullmatch(encoded):
        encoded = f"%{ord(encoded[0]):02X}{encoded[1:]}"
    if len(encoded) > _MAX_NAME_LENGTH:
        raise ValueError(
            f"The name {name!r} has {len(encoded)} characters after percent-encoding, but a"
            f" directory name may have at most {_MAX_NAME_LENGTH}. Shorten it."
        )
    return encoded


def _format_record(key: RunKey, record: dict[str, Any]) -> str:
    version = {0: 1, 1: 2}.get(record.get("n_targets", 0), 3)
    text = json.dumps({_VERSION_KEY: version, **key._asdict(), **record})
    # No number in a record is negative, so every match is inside a string.
    return _FORMULA.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", text)


def _write_lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def write_result(out: Path, key: RunKey, record: dict[str, Any], result: Predictions) -> None:
    """Store a finished run, and delete any record of an earlier failure."""
    path = key.get_path(out)
    times = f"{result.fit_time * 1e3:.3f},{result.predict_time * 1e3:.3f}"
    record = record | {"n_cases": len(result.true)}
    if result.probabilities is None:
        # tsml-eval ignores field 3, and parses a field 4 as the prediction time of the case.
        pairs = np.dstack([result.true, result.predicted]).astype(np.float64)
        rows = [" ".join(map(repr, row.ravel().tolist())).replace(" ", ",", 2) for row in pairs]
        # tsml-eval requires exact equality with this function's result.
        error = float(mean_squared_error(pairs[:, 0, 0].copy(), pairs[:, 0, 1].copy()))
        summary, record["n_targets"] = f"{error!r},{times},-1,-1,-1,-1,-1", result.true.shape[1]
    else:
        columns = (result.true.tolist(), result.predicted.tolist(), result.probabilities.tolist())
        rows = [f"{t},{p},,{','.join(map(repr, row))}" for t, p, row in zip(*columns, strict=True)]
        accuracy = float(np.mean(result.true == result.predicted))
        summary = f"{accuracy!r},{times},-1,-1,{result.probabilities.shape[1]},-1,-1,-1"
    lines = [
        f"{path.parent.name},{path.parents[2].name},TEST,{key.resample},MILLISECONDS,skgraphmts",
        _format_record(key, record),
        summary,
        *rows,
    ]
    _write_lines(path, lines)
    path.with_suffix(".failed").unlink(missing_ok=True)


def write_failure(out: Path, key: RunKey, error: str, traceback: str) -> None:
    """Write a ``.failed`` file for the run `key`, with a JSON record and the traceback."""
    _write_lines(
        key.get_path(out).with_suffix(".failed"), [_format_record(key, {"error": error}), traceback]
    )


def get_marker_path(out: Path, key: RunKey) -> Path:
    """Return the path of the hidden file that marks a run as started in the main process."""
    path = key.get_path(out)
    return path.with_name(f".{path.stem}.started")


def iter_result_paths(out: Path) -> Iterator[Path]:
    """Yield the file of each finished or failed run."""
    for path in sorted(out.glob("*/Predictions/*/testResample*")):
        is_outdated = path.suffix == ".failed" and path.with_suffix(".csv").exists()
        if _FILE_NAME.fullmatch(path.name) and not is_outdated:
            yield path


def read_run(path: Path) -> StoredRun:
    """Read and validate the result file or failure file at `path`."""
    try:
        text = path.read_text("utf-8-sig", "replace")
        lines = text.splitlines()
        line = lines[0 if path.suffix == ".failed" else 1]
        record = json.loads(line) if _VERSION_KEY in line else {}
        is_newer = record.get(_VERSION_KEY, 0) > FORMAT_VERSION
        if not is_newer:
            return _parse_run(path, lines, record, text.endswith("\n"))
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"Result file {path} is truncated or corrupt ({error}). Restore it, or delete it to"
            " repeat the run."
        ) from error
    raise ValueError(
        f"Result file {path} has format {record[_VERSION_KEY]}, from a newer version of"
        f" skgraphmts; this version reads formats up to {FORMAT_VERSION}. Upgrade skgraphmts."
    )


def _parse_run(
    path: Path, lines: list[str], record: dict[str, Any], has_final_newline: bool
) -> StoredRun:
    resample = int(path.stem.removeprefix("testResample"))
    key = RunKey(path.parents[2].name, path.parent.name, resample, record.get("seed"))
    if record:
        stored_key = RunKey(*(record[field] for field in RunKey._fields))
        # If a directory was renamed, its new name replaces the one in the record.
        key, record = (
            (stored_key, record)
            if stored_key.get_path(path.parents[3]) == path
            else (key, record | {"recipe": None})
        )
    if path.suffix == ".failed":
        return StoredRun(key, {"error": record["error"]}, None)
    if record and (missing := {"recipe", "parameters", "data"} - set(record)):
        raise ValueError(f"the record lacks the field {missing.pop()!r}")
    summary, rows = lines[2].split(","), [line for line in lines[3:] if line.strip()]
    if not rows or (record and len(rows) != record["n_cases"]):
        raise ValueError(f"expected {record.get('n_cases', '1 or more')} rows, found {len(rows)}")
    if record and not has_final_newline:
        raise ValueError("the last row has no line terminator")
    # Times without a known unit, such as tsml-eval's default "N/A", are unknown.
    unit = _SECONDS_PER_UNIT.get(lines[0].split(",")[4].strip().lower(), np.nan)
    times = (float(time) * unit if float(time) >= 0 else np.nan for time in summary[1:3])
    if "n_targets" in record or (not record and _is_regression(summary, rows[0])):
        return StoredRun(
            key, record, Predictions(*_parse_regression_rows(summary, rows, record), None, *times)
        )
    return StoredRun(key, record, Predictions(*_parse_classification_rows(summary, rows), *times))


def _is_regression(summary: list[str], row: str) -> bool:
    """Return whether a tsml-eval file is for regression: 8 summary fields and 2 row fields."""
    return len(summary) == 8 and len(row.rstrip(", ").split(",")) == 2


def _parse_regression_rows(
    summary: list[str], rows: list[str], record: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    if record:
        rows = [
            row.replace(" ", ",") for row in migrate_regression_rows(rows, record[_VERSION_KEY])
        ]
    columns = range(2 * record.get("n_targets", 1))
    table = np.loadtxt(rows, delimiter=",", usecols=columns, ndmin=2)
    error, stated = np.square(table[:, 0] - table[:, 1]).mean(), float(summary[0])
    if stated >= 0 and not np.isclose(error, stated, rtol=1e-3, atol=1e-6):
        raise ValueError(
            f"the rows have mean squared error {error:g}, but line 3 states {stated:g}"
        )
    return table[:, ::2], table[:, 1::2]


def _parse_classification_rows(
    summary: list[str], rows: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_classes = int(summary[5])
    if n_classes < 0:  # tsml-eval writes -1 by default. An empty field ends the probabilities.
        n_classes = [*rows[0].split(",")[3:], ""].index("")
    columns = [0, 1, *range(3, 3 + n_classes)]
    table = np.loadtxt(rows, delimiter=",", usecols=columns, ndmin=2)
    labels = table[:, :2].T.astype(np.intp)
    if labels.min() < 0 or labels.max() >= n_classes:
        raise ValueError(
            f"a class index is outside [0, {n_classes}): the indices range from {labels.min()} to"
            f" {labels.max()}"
        )
    accuracy, stated = np.mean(labels[0] == labels[1]), float(summary[0])
    if stated >= 0 and abs(accuracy - stated) > 1e-3:
        raise ValueError(f"the rows have accuracy {accuracy:g}, but line 3 states {stated:g}")
    return labels[0], labels[1], table[:, 2:]
