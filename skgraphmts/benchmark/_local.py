"""Execution of tasks in local processes, through joblib."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pickle import PicklingError
from typing import Any

import psutil
from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from ._worker import PROCESS_DIED, Failure, run_task, start_worker


def _get_worker_index() -> int:
    """Return the index of this process among the children of its parent process."""
    return sorted(child.pid for child in psutil.Process(os.getppid()).children()).index(os.getpid())


def _run_indexed_task(
    index: int, parent_pid: int, function: Callable[..., Any], *arguments: Any
) -> tuple[int, Any]:
    return index, run_task(
        None if os.getpid() == parent_pid else _get_worker_index, function, *arguments
    )


class LocalPool:
    """Runs tasks in the current process, or in `n_jobs` worker processes if that exceeds 1."""

    def __init__(self, n_jobs: int | None) -> None:
        self.n_workers = effective_n_jobs(n_jobs)

    def map_tasks(
        self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the index of each task with its result or `Failure`, in order of completion."""
        pending = dict(enumerate(tasks))
        while pending:
            try:
                for index, result in self._run_tasks(function, dict(pending)):
                    del pending[index]
                    yield index, result
            except (BrokenExecutor, PicklingError):
                # A process that dies, or a task that cannot be pickled, aborts the whole pool. The
                # cause is among the first remaining tasks, so those are run one at a time.
                for index in list(pending)[: 2 * self.n_workers]:
                    try:
                        yield from self._run_tasks(function, {index: pending.pop(index)})
                    except BrokenExecutor:
                        yield index, PROCESS_DIED
                    except PicklingError:
                        yield (
                            index,
                            Failure("The model or its data cannot be pickled. Use n_jobs=1."),
                        )

    def _run_tasks(
        self, function: Callable[..., Any], tasks: dict[int, tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        pid, modules = os.getpid(), tuple({"skgraphmts.gnn"} & set(sys.modules))
        setup = {"initializer": start_worker, "initargs": (pid, modules)}
        with parallel_config("loky", inner_max_num_threads=1, **setup):
            parallel = Parallel(self.n_workers, return_as="generator_unordered", batch_size=1)
        with warnings.catch_warnings():
            # Between two tasks, joblib restarts a worker whose memory has grown. No work is lost.
            warnings.filterwarnings("ignore", "A worker stopped while")
            yield from parallel(
                delayed(_run_indexed_task)(index, pid, function, *task)
                for index, task in tasks.items()
            )

    def close(self) -> None:
        """Do nothing, since joblib reuses its workers and stops idle ones itself."""
