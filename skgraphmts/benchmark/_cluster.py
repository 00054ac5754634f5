"""Execution of tasks on a Dask cluster."""

import logging
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._worker import PROCESS_DIED, Failure, run_task

_LOG = logging.getLogger("skgraphmts")


class _OpaqueValue:
    """A wrapper that stops Dask from searching a value for nested tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _store_on_worker(wrapper: _OpaqueValue) -> _OpaqueValue:
    return wrapper


def _run_on_worker(
    worker_indices: _OpaqueValue, function: Callable[..., Any], *wrappers: _OpaqueValue
) -> Any:
    from distributed import get_worker

    address = get_worker().address
    worker_index = worker_indices.value.get(address, hash(address))
    return run_task(lambda: worker_index, function, *(wrapper.value for wrapper in wrappers))


class ClusterPool:
    """A pool of Dask workers. They receive data through the scheduler, and write no files."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ValueError(
                f"scheduler={scheduler!r} requires Dask. Install it with: pip install"
                " 'dask[distributed]'"
            ) from error
        self._owns_client = not isinstance(scheduler, Client)
        try:
            self._client = (
                Client(scheduler, set_as_default=False) if self._owns_client else scheduler
            )
        except OSError as error:
            raise ValueError(
                f"Cannot connect to scheduler={scheduler!r}. Start one with 'dask scheduler', and"
                " pass the address that it prints."
            ) from error
        threads = self._client.nthreads()
        if not threads:
            _LOG.warning("The cluster has no workers yet; waiting for one.")
        elif max(threads.values()) > 1:
            _LOG.warning("A worker executes one run at a time. Start workers with --nthreads 1.")

    @property
    def n_workers(self) -> int:
        """The current number of workers, or 1 if none has joined yet."""
        return max(len(self._client.nthreads()), 1)

    def _get_worker_indices(self) -> dict[str, int]:
        """Return the index of each worker on its host, by address. The index selects the GPU."""
        host_counts: Counter[str] = Counter()
        worker_indices = {}
        for address in sorted(self._client.nthreads()):
            host = address.rpartition(":")[0]
            worker_indices[address] = host_counts[host]
            host_counts[host] += 1
        return worker_indices

    def map_tasks(
        self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the index of each task with its result or `Failure`, in order of completion."""
        from distributed import KilledWorker

        # Dask fails every task that was queued on a worker when it died. Retrying those tasks
        # one at a time identifies the cause.
        killed_indices = []
        for index, result in self._run_tasks(function, dict(enumerate(tasks))):
            if isinstance(result, KilledWorker):
                killed_indices.append(index)
            else:
                yield index, result
        for index in sorted(killed_indices):
            for _, result in self._run_tasks(function, {index: tasks[index]}):
                yield index, PROCESS_DIED if isinstance(result, KilledWorker) else result

    def _run_tasks(
        self, function: Callable[..., Any], tasks: dict[int, tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        from distributed import KilledWorker, as_completed

        client, worker_indices = self._client, _OpaqueValue(self._get_worker_indices())
        use_counts = Counter(id(value) for task in tasks.values() for value in task)
        shared_futures: dict[int, Any] = {}

        def wrap_argument(value: Any) -> Any:
            if value is None or use_counts[id(value)] == 1:
                return _OpaqueValue(value)
            # Unlike scattered data, a task's result is recomputed if its worker dies.
            if id(value) not in shared_futures:
                shared_futures[id(value)] = client.submit(
                    _store_on_worker, _OpaqueValue(value), pure=False
                )
            return shared_futures[id(value)]

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = {
                client.submit(
                    _run_on_worker, worker_indices, function, *map(wrap_argument, task), pure=False
                ): index
                for index, task in tasks.items()
            }
        try:
            for future in as_completed(list(futures), loop=client.loop):
                try:
                    result = future.result()
                except KilledWorker as error:
                    result = error
                except Exception as error:
                    if future.status != "error":
                        raise ConnectionError(
                            "The connection to the Dask scheduler was lost. Finished runs are kept;"
                            " run the benchmark again to continue."
                        ) from error
                    result = Failure.from_exception(error)
                yield futures.pop(future), result
                future.release()
        finally:
            for future in [*futures, *shared_futures.values()]:
                future.release()

    def close(self) -> None:
        """Close the client, unless the caller provided it."""
        if self._owns_client:
            self._client.close()
