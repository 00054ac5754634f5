"""Thread pools, and limits on the BLAS thread count."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController


class _BlasLimits:
    """The active `limit_blas_threads` blocks of this process."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        #: The id of the entering thread, for each block.
        self.thread_ids: list[int] = []
        #: A threadpoolctl context that, on exit, restores the counts from before the first block.
        self.restorer: AbstractContextManager[object] = nullcontext()


_LIMITS = _BlasLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMITS.reset)


def get_blas_thread_count() -> int:
    """Return the number of threads that BLAS may use."""
    pools = ThreadpoolController().select(user_api="blas")
    return min((pool["num_threads"] for pool in pools.info()), default=1)


@contextmanager
def limit_blas_threads(thread_count: int) -> Iterator[None]:
    """Set BLAS's thread count for a block, which may overlap with blocks in other threads.

    The count is global in most libraries, so the value at entry may be another block's limit.
    A thread's outermost block therefore restores the value from before all active blocks.
    """
    pools = ThreadpoolController().select(user_api="blas")
    thread_id, thread_ids, stack = threading.get_ident(), _LIMITS.thread_ids, ExitStack()
    try:
        with _LIMITS.lock:
            if not thread_ids:
                _LIMITS.restorer = pools.limit(limits=None)
            if thread_id not in thread_ids:
                stack.enter_context(_LIMITS.restorer)
            thread_ids.append(thread_id)
            stack.callback(thread_ids.remove, thread_id)
            # Only as a context does a limit release threadpoolctl's per-thread claim on OpenBLAS.
            stack.enter_context(pools.limit(limits=thread_count))
        yield
    finally:
        with _LIMITS.lock:
            stack.close()


def partition_blas_threads(n_workers: int) -> AbstractContextManager[None]:
    """Divide the BLAS threads among `n_workers`, since idle BLAS threads busy-wait on cores."""
    if n_workers == 1:
        return nullcontext()
    return limit_blas_threads(max(get_blas_thread_count() // n_workers, 1))


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, from `n_jobs` threads."""
    items = list(items)
    n_workers = effective_n_jobs(n_jobs) if len(items) > 1 else 1
    if n_workers == 1:
        yield from map(function, items)
    else:
        # joblib's threading backend polls every 10 ms, which is longer than most tasks.
        with ThreadPoolExecutor(n_workers) as pool:
            yield from pool.map(function, items)


def prefetch_items[Item](items: Iterator[Item], n_workers: int) -> Iterator[Item]:
    """Yield `items`, which must not contain None. If ``n_workers > 1``, prefetch one item."""
    if n_workers == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        next_item = pool.submit(next, items, None)
        while (item := next_item.result()) is not None:
            next_item = pool.submit(next, items, None)
            yield item
