"""Planning of the pending runs of a benchmark, and recording of their results."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

from ._datasets import Dataset, DatasetCases, Split
from ._files import RunKey, StoredRun, get_marker_path, write_failure, write_result
from ._models import Model
from ._result_index import ResultIndex
from ._results import make_result_row
from ._schedule import Run
from ._worker import Failure

_LOG = logging.getLogger("skgraphmts")
# Datasets stay in memory between planning and running, up to this total size.
_MAX_CACHED_BYTES = 2**28


@dataclass
class _Plan:
    """The remaining runs on a dataset, and a function that returns its cases and splits."""

    dataset: Dataset
    pending: list[RunKey]
    load: Callable[[], tuple[DatasetCases, list[Split]]]


@dataclass
class Study:
    """The runs of `models` in the directory `out`. `rows` has the results of finished runs."""

    out: Path
    result_index: ResultIndex
    models: list[Model]
    seeds: list[int | None]
    resamples: int
    cv: Any
    device: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    plans: list[_Plan] = field(default_factory=list)

    def _make_run_keys(self, dataset: Dataset, n_splits: int) -> list[RunKey]:
        runs = product(range(n_splits), self.models, self.seeds)
        return [RunKey(model.name, dataset.name, i, seed) for i, model, seed in runs]

    def plan_runs(self, datasets: list[Dataset]) -> None:
        """Find the pending runs. A conflict with stored results raises before any write."""
        index, unreadable, deferred_plans, n_bytes = self.result_index, [], [], 0
        for model in self.models:
            index.check_model(model)
        for dataset in datasets:
            read = partial(
                dataset.load, self.resamples, self.cv, index.get_fingerprints(dataset.name)
            )
            read_cached = cache(read)
            try:
                cases, splits = read_cached()
            except (OSError, TypeError, ValueError) as error:
                if dataset.arrays is not None:
                    raise type(error)(f"The dataset {dataset.name!r}: {error}") from error
                unreadable.append((dataset, Failure.from_exception(error)))
                continue
            index.check_data(dataset.name, [split.fingerprint for split in splits])
            rows = {
                key: index.get_finished_row(key)
                for key in self._make_run_keys(dataset, len(splits))
            }
            self.rows += filter(None, rows.values())
            if pending := [key for key, row in rows.items() if row is None]:
                n_bytes += cases.n_bytes
                load = read_cached if n_bytes <= _MAX_CACHED_BYTES else read
                # A run that crashed the main process is deferred, so that the others can finish.
                crashed = {key for key in pending if get_marker_path(self.out, key).exists()}
                self.plans.append(_Plan(dataset, [k for k in pending if k not in crashed], load))
                deferred_plans.append(
                    _Plan(dataset, [key for key in pending if key in crashed], load)
                )
        self.plans = [plan for plan in self.plans + deferred_plans if plan.pending]
        for dataset, failure in unreadable:
            _LOG.warning("%s cannot be loaded. %s", dataset.name, failure.message)
            for key in self._make_run_keys(dataset, self.resamples):
                self._record_failure(
                    key, failure, dataset.is_available() and not key.get_path(self.out).exists()
                )

    def iter_pending_runs(self) -> Iterator[list[Run]]:
        """Yield the runs of one split at a time."""
        models = {model.name: model for model in self.models}
        for plan in self.plans:
            cases, splits = plan.load()
            for resample, keys in groupby(plan.pending, lambda key: key.resample):
                settings = resample, plan.dataset.sfreq, self.device
                yield [
                    Run(
                        key,
                        cases,
                        splits[resample],
                        models[key.model].build_estimator(key.seed, *settings),
                        get_marker_path(self.out, key),
                    )
                    for key in keys
                ]

    def record_run(self, run: Run, outcome: Any) -> None:
        """Store a run's result or failure."""
        run.marker.unlink(missing_ok=True)
        if isinstance(outcome, Failure):
            _LOG.warning("%s failed. %s", run.key, outcome.message)
            self._record_failure(run.key, outcome)
            return
        predictions, environment = outcome
        model = next(model for model in self.models if model.name == run.key.model)
        record = {
            # A record with a recipe is parsed as the model name NODES-EDGES-NETWORK.
            "recipe": model.recipe if model.name == "-".join(model.keys) else None,
            "parameters": model.parameters,
            "code": model.code,
            "data": run.split.fingerprint,
            **environment,
        }
        if run.cases.task == "classification":
            record["classes"] = [str(label) for label in run.cases.classes]
        self.result_index.move_replaced_results(run.key)
        write_result(self.out, run.key, record, predictions)
        self.rows.append(make_result_row(StoredRun(run.key, record, predictions)))

    def _record_failure(self, key: RunKey, failure: Failure, write_file: bool = True) -> None:
        if write_file:
            write_failure(self.out, key, failure.message, failure.traceback)
        self.rows.append(make_result_row(StoredRun(key, {"error": failure.message}, None)))
