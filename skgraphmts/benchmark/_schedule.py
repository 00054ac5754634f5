"""Scheduling of runs in task batches. Graph steps that runs share are computed first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..utils._description import compute_digest
from ._cluster import ClusterPool
from ._datasets import DatasetCases, Split
from ._files import RunKey
from ._fingerprint import describe_parameters
from ._local import LocalPool
from ._tasks import compute_step, fit_and_predict, get_graph_steps, should_share_step
from ._worker import Failure, run_task

# Workers are idle while the last runs of a batch finish, so batches should be large. Their size
# is limited by the memory for the shared features of their splits.
_RUNS_PER_WORKER = 64
_MAX_BATCH_BYTES = 2**26


@dataclass(frozen=True)
class Run:
    """One model on one split. The file `marker` exists while it runs in the main process."""

    key: RunKey
    cases: DatasetCases
    split: Split
    estimator: Any
    marker: Path


def execute_runs(
    splits: Iterable[list[Run]], pool: LocalPool | ClusterPool
) -> Iterator[tuple[Run, Any]]:
    """Execute the runs of each split, and yield each with the outcome of `fit_and_predict`."""
    batch: list[Run] = []
    n_bytes = 0
    for runs in splits:
        batch += runs
        cases = runs[0].cases
        n_bytes += cases.n_bytes + 8 * len(cases.series) * len(cases.series[0]) ** 2
        n_workers = pool.n_workers
        if (
            n_workers == 1
            or len(batch) >= _RUNS_PER_WORKER * n_workers
            or (n_bytes > _MAX_BATCH_BYTES and len(batch) >= n_workers)
        ):
            yield from _execute_batch(batch, pool)
            batch, n_bytes = [], 0
    yield from _execute_batch(batch, pool)


def _compute_step_key(split: Split, step: Any) -> str:
    # Steps with a function as a parameter are shared only if it is the same object.
    functions = [id(value) for value in step.get_params().values() if callable(value)]
    return compute_digest(split.fingerprint, describe_parameters(step), functions)


def _execute_batch(runs: list[Run], pool: LocalPool | ClusterPool) -> Iterator[tuple[Run, Any]]:
    keys_by_run, steps = [], {}
    for run in runs:
        graph_steps = get_graph_steps(run.estimator)
        keys = [_compute_step_key(run.split, step) for step in graph_steps]
        keys_by_run.append(keys)
        for key, step in zip(keys, graph_steps, strict=True):
            if should_share_step(step):
                steps[key] = run.cases, run.split, step
    use_counts = Counter(key for keys in keys_by_run for key in keys)
    shared_keys = [key for key in steps if use_counts[key] > 1]
    computed = {
        shared_keys[i]: result
        for i, result in pool.map_tasks(compute_step, [steps[key] for key in shared_keys])
    }

    ready, tasks = [], []
    for run, keys in zip(runs, keys_by_run, strict=True):
        outputs = [computed.get(key) for key in keys]
        if failures := [output for output in outputs if isinstance(output, Failure)]:
            yield run, failures[0]
        else:
            ready.append(run)
            tasks.append((run.cases, run.split, run.estimator, *outputs))
    if isinstance(pool, LocalPool) and pool.n_workers == 1:
        for run, task in zip(ready, tasks, strict=True):
            with suppress(OSError):  # Writing the result will report the problem.
                run.marker.parent.mkdir(parents=True, exist_ok=True)
                run.marker.touch()
            yield run, run_task(None, fit_and_predict, *task)
    else:
        for i, result in pool.map_tasks(fit_and_predict, tasks):
            yield ready[i], result
