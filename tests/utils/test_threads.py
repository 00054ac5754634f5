import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from skgraphmts.utils import _threads
from skgraphmts.utils._threads import get_blas_thread_count, partition_blas_threads, prefetch_items


@pytest.mark.parametrize("n_workers", [1, 2])
def test_prefetching_keeps_order_and_errors_and_runs_at_most_one_ahead(n_workers):
    produced = []

    def generate_items():
        for i in range(5):
            produced.append(i)
            yield i
        raise KeyError("end")

    prefetched = prefetch_items(generate_items(), n_workers)
    for i in range(5):
        assert next(prefetched) == i
        assert len(produced) <= i + 2
    with pytest.raises(KeyError, match="end"):
        next(prefetched)


def test_blas_threads_are_partitioned_and_restored():
    with threadpool_limits(2, "blas"):
        before = get_blas_thread_count()
        with partition_blas_threads(2):
            assert get_blas_thread_count() == 1
        assert get_blas_thread_count() == before


OVERLAPPING_THREADS = """
import runpy, sys, numpy
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threadpoolctl import threadpool_limits

module = runpy.run_path(sys.argv[1])
partition_threads, get_count = module["partition_blas_threads"], module["get_blas_thread_count"]
with ThreadPoolExecutor(1) as setup:
    setup.submit(threadpool_limits, 4, "blas").result()
before = get_count()
with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
    for exit_order in [(0, 1), (1, 0)]:
        threads, stacks = (first, second), (ExitStack(), ExitStack())
        for thread, stack in zip(threads, stacks):
            thread.submit(stack.enter_context, partition_threads(2)).result()
        for index in exit_order:
            threads[index].submit(stacks[index].close).result()
        assert get_count() == before, (exit_order, get_count())
    with threadpool_limits(1, "blas"):
        assert get_count() == 1, "another thread still controls the limit"
"""


def test_overlapping_threads_restore_the_blas_thread_count():
    # threadpoolctl lets one thread control OpenBLAS, and in this process a fixture holds it.
    command = [sys.executable, "-c", OVERLAPPING_THREADS, _threads.__file__]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_nested_block_restores_the_outer_limit():
    with threadpool_limits(4, "blas"), partition_blas_threads(2):
        outer_count = get_blas_thread_count()
        with partition_blas_threads(2):
            assert get_blas_thread_count() == 1
        assert get_blas_thread_count() == outer_count
