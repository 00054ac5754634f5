"""The index of the results in an output directory, and their conflicts with new runs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from ._files import RunKey, iter_result_paths, read_run
from ._fingerprint import describe_defaults
from ._migrations import LegacyParameterDescriber, is_equivalent_value
from ._models import Model
from ._results import make_result_row

_LOG = logging.getLogger("skgraphmts")


@dataclass(frozen=True)
class _Entry:
    """The metadata of a result file. `record` is empty if another program wrote the file."""

    key: RunKey
    record: dict[str, Any]
    row: dict[str, Any]


class ResultIndex:
    """The finished runs in the directory `out`, where a name identifies one model or dataset.

    A stored result conflicts with a new run that uses its names for another model or other data.
    Without `overwrite`, a conflict raises ValueError. With it, the stored result is kept until a
    run of the new model or on the new data succeeds, and is then moved to a backup directory.
    """

    def __init__(self, out: Path, overwrite: bool, task: str) -> None:
        self._out = out
        self._overwrite = overwrite
        self._backup = out / ".replaced" / datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S.%f")
        self._entries: dict[Path, _Entry] = {}
        self._outdated: dict[tuple[str, str], list[Path]] = {}
        for path in iter_result_paths(out):
            if path.suffix == ".csv":
                run = read_run(path)
                if run.predictions is not None and run.predictions.task != task:
                    raise ValueError(
                        f"'{out}' contains results of {run.predictions.task}, and a report supports"
                        f" only one task. Use another output directory for task={task!r}."
                    )
                self._entries[path] = _Entry(run.key, run.record, make_result_row(run))

    def _make_conflict_error(self, conflict: str) -> ValueError:
        return ValueError(
            f"'{self._out}' contains {conflict}. Nothing was run or changed. To keep those results,"
            " use another output directory or another name. To replace them, pass overwrite=True"
            " (--overwrite on the command line)."
        )

    def _check_entries(
        self, field: str, name: str, find_conflict: Callable[[_Entry], str | None]
    ) -> None:
        """Raise for an entry with a conflict or, with `overwrite`, mark it as outdated."""
        for path, entry in self._entries.items():
            if entry.record and (conflict := find_conflict(entry)):
                if not self._overwrite:
                    raise self._make_conflict_error(conflict)
                self._outdated.setdefault((field, name), []).append(path)

    def check_model(self, model: Model) -> None:
        """Check that the stored results have the recipe, the parameters and the code of `model`."""
        get_defaults = cache(lambda: describe_defaults(model.template))
        get_legacy = cache(lambda: LegacyParameterDescriber().describe_parameters(model.template))
        unverified: set[str] = set()

        def find_conflict(entry: _Entry) -> str | None:
            recipe = entry.record["recipe"]
            if model.recipe and recipe not in (None, model.recipe):
                return f"results with other parameters: recipe was {recipe!r}"
            if entry.key.model != model.name:
                return None
            for name, value in model.parameters.items():
                stored_value = entry.record["parameters"].get(name)
                if stored_value == value or is_equivalent_value(name, stored_value, value):
                    continue
                # A parameter that is newer than the result had its default.
                old_value = stored_value or get_defaults()[name]
                if old_value != value and old_value != get_legacy()[name]:
                    return (
                        f"results of the model {model.name!r} with other parameters: {name} was"
                        f" {old_value} and is now {value}"
                    )
            # Bytecode can be compared only within one version of Python.
            ((python_tag, hashes),) = model.code.items()
            if (stored_hashes := entry.record.get("code", {}).get(python_tag)) is None:
                # Only classes are unverified. The parameters include the hashes of functions.
                unverified.update(name.partition(".")[0] for name in hashes if "." in name)
            elif edited := sorted({name for name, _ in hashes.items() ^ stored_hashes.items()}):
                return (
                    f"results of the model {model.name!r} with other code: {', '.join(edited)}"
                    " changed since they were stored"
                )
            return None

        self._check_entries("model", model.name, find_conflict)
        if unverified and not self._overwrite:
            _LOG.warning(
                "Some results of %r are from an older skgraphmts or another Python version, so an"
                " edit to %s cannot be detected. They are kept; overwrite=True reruns them.",
                model.name,
                ", ".join(sorted(unverified)),
            )

    def check_data(self, dataset: str, fingerprints: Sequence[str]) -> None:
        """Check that the stored results on `dataset` have the `fingerprints` of its splits."""
        current = dict(enumerate(fingerprints))

        def find_conflict(entry: _Entry) -> str | None:
            # If the data changed, the results of resamples beyond `fingerprints` are outdated too.
            if entry.key.dataset != dataset or current.get(entry.key[2]) == entry.record["data"]:
                return None
            return (
                f"results on the dataset {dataset!r}, resample {entry.key.resample}, with other"
                " data: its series, labels, groups, split, channel names or sampling rate differ"
            )

        if any(current.get(i, old) != old for i, old in self.get_fingerprints(dataset)):
            self._check_entries("dataset", dataset, find_conflict)

    def get_fingerprints(self, dataset: str) -> set[tuple[int, str]]:
        """Return the index and the fingerprint of each split of `dataset` that has results."""
        entries = (e for e in self._entries.values() if e.record and e.key.dataset == dataset)
        return {(entry.key.resample, entry.record["data"]) for entry in entries}

    def get_finished_row(self, key: RunKey) -> dict[str, Any] | None:
        """Return the results-table row of the run `key`, or None if the run is pending."""
        path = key.get_path(self._out)
        if self._overwrite or not path.exists():
            return None
        entry = self._entries.get(path)
        if entry is None or entry.key != key or not entry.record:
            raise self._make_conflict_error(
                f"the file {path}, which is not a skgraphmts result of {key}"
            )
        return entry.row

    def move_replaced_results(self, key: RunKey) -> None:
        """Move the results that the successful run `key` replaces to the backup directory."""
        paths = self._outdated.pop(("model", key.model), [])
        paths += self._outdated.pop(("dataset", key.dataset), [])
        for path in [*paths, key.get_path(self._out)]:
            if self._entries.pop(path, None) is not None and path.exists():
                if not self._backup.exists():
                    _LOG.warning("Replaced results are moved to %s.", self._backup)
                target = self._backup / path.relative_to(self._out)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
