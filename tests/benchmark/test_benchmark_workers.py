"""Benchmarks in worker processes, some of which die.

The pools are tested with standard-library functions, so that restarted workers import little.
"""

import operator
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

import dask
import psutil
import pytest
import torch
from distributed import LocalCluster

import skgraphmts
from skgraphmts import make_graph_pipeline
from skgraphmts.benchmark._cluster import ClusterPool
from skgraphmts.benchmark._local import LocalPool
from skgraphmts.benchmark._worker import PROCESS_DIED, run_task

from .benchmark_tools import StubClassifier, read_predictions

run = partial(skgraphmts.run_benchmark, progress=False)

CLUSTER_OPTIONS = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # The default port may be in use.
    "silence_logs": 50,
}
BENCHMARK_SCRIPT = """
import sys
from skgraphmts import make_coupled_channels, run_benchmark
from tests.benchmark.benchmark_tools import StubClassifier
data = {"toy": make_coupled_channels(20, random_state=0)}
run_benchmark(StubClassifier("sleep", sys.argv[2]), data, sys.argv[1], seeds=range(6), n_jobs=2)
"""


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").mkdir()
    return tmp_path / "log"


def test_killed_benchmark_releases_its_lock_and_keeps_finished_runs(tmp_path, log):
    out = tmp_path / "out"
    command = [sys.executable, "-c", BENCHMARK_SCRIPT, out, log]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL
    ) as process:
        wait_until(lambda: process.poll() is not None or len(list(out.rglob("*.csv"))) >= 7)
        assert process.poll() is None
        workers = psutil.Process(process.pid).children()
        try:
            with pytest.raises(ValueError, match="Another benchmark is running"):
                run(StubClassifier(), "BasicMotions", out)
        finally:
            process.kill()
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    n_kept = len(read_predictions(out))
    assert n_kept < 30
    assert {log_file.read_text() for log_file in log.iterdir()} <= {"1 None", ""}

    data = {"toy": skgraphmts.make_coupled_channels(20, random_state=0)}
    n_started = len(list(log.iterdir()))
    run(StubClassifier("sleep", str(log)), data, out, seeds=range(6))
    assert len(list(log.iterdir())) - n_started == 30 - n_kept
    run(StubClassifier(), data, tmp_path / "uninterrupted", seeds=range(6))
    assert read_predictions(out) == read_predictions(tmp_path / "uninterrupted")
    assert not list(out.rglob("*.tmp"))


def test_only_crashing_and_unpicklable_local_tasks_fail(monkeypatch):
    monkeypatch.delitem(sys.modules, "skgraphmts.gnn", raising=False)  # Workers start faster.
    tasks = [(abs, -1), (os._exit, 9), (abs, -2), (abs, -3), (abs, -4), (bool, threading.Lock())]
    results = dict(LocalPool(2).map_tasks(operator.call, tasks))
    assert "cannot be pickled" in results.pop(5).message
    assert results == {0: 1, 1: PROCESS_DIED, 2: 2, 3: 3, 4: 4}


def test_cluster_results_equal_serial_results(data, tmp_path):
    models = {
        "gcn": make_graph_pipeline("de", "pcc", "gcn", max_epochs=2, device="cpu"),
        "ridge": make_graph_pipeline("de", "pcc", "ridge"),
        "bad": StubClassifier("raise"),
    }
    call = partial(run, models, {"toy": data}, cv=3)
    # These workers are threads, but tasks and results are still serialized over TCP.
    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp://", **CLUSTER_OPTIONS
    ) as cluster:
        results = call(tmp_path / "cluster", scheduler=cluster.scheduler_address)
    assert results.dropna(subset="error")["model"].tolist() == ["bad"] * 3
    call(tmp_path / "serial")
    assert read_predictions(tmp_path / "cluster") == read_predictions(tmp_path / "serial")


def test_cluster_recovers_from_dead_workers(tmp_path):
    def exit_on_first_call(marker):
        if not marker.exists():
            marker.touch()
            os._exit(9)
        return marker.name

    with (
        # By default, the cluster removes a worker whose restart takes over 15 s.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"}),
        LocalCluster(n_workers=1, **CLUSTER_OPTIONS) as cluster,
        closing(ClusterPool(cluster.scheduler_address)) as pool,
    ):
        # Dask retries the task, and recomputes the shared arguments that the worker had.
        tasks = [(exit_on_first_call, tmp_path / "died")] * 2
        assert dict(pool.map_tasks(operator.call, tasks)) == {0: "died", 1: "died"}

        cluster.scheduler.allowed_failures = 0
        tasks = [(os._exit, 9) if i == 2 else (time.sleep, 0.01 * i) for i in range(5)]
        results = dict(pool.map_tasks(operator.call, tasks))
    assert results == dict.fromkeys(range(5)) | {2: PROCESS_DIED}


def test_workers_are_distributed_over_gpus(monkeypatch):
    device_indices = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(
        torch.cuda, "device", lambda index: nullcontext(device_indices.append(index))
    )
    assert [run_task(partial(int, index), torch.get_num_threads) for index in range(3, 7)] == [
        1
    ] * 4
    assert device_indices == [1, 0, 1, 0]
