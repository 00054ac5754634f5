"""The CUDA path. These tests skip where there is no GPU."""

import gc
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose
from skorch.callbacks import Callback, Freezer
from torch_geometric.nn import Set2Set

from skgraphmts import (
    AdaptiveAdjacency,
    CompleteAdjacency,
    GCNClassifier,
    GCNRegressor,
    PCCAdjacency,
    Pipeline,
    PyGClassifier,
    explain,
    load,
    make_graph_pipeline,
    save,
)
from skgraphmts.gnn import _memory
from skgraphmts.gnn._net import GraphNet

from ..conftest import make_rhythms
from ..estimators import NETWORKS, make_small_estimator, parametrize_classes

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class BatchHook(Callback):
    def on_batch_end(self, net, **kwargs):
        pass


@pytest.fixture
def replays(monkeypatch):
    calls, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: calls.append(replay(g)))
    return calls


def fit(cls, data, edges=PCCAdjacency, **params):
    defaults = {
        "device": "cuda",
        "batch_size": 10,
        "max_epochs": 6,
        "input_noise": 0,
        "time_warp": 0,
        "gain_noise": 0,
    }
    return Pipeline([edges(), make_small_estimator(cls, **defaults | params)]).fit(*data)


def assert_same_weights(first, second):
    weights = (model[-1].net_.module_.state_dict() for model in (first, second))
    torch.testing.assert_close(*weights, atol=2e-4, rtol=1e-3, check_device=False)


@parametrize_classes(NETWORKS)
@pytest.mark.parametrize("edges", [PCCAdjacency, CompleteAdjacency, AdaptiveAdjacency])
def test_captured_equals_eager(cls, edges, data, replays):
    params = {"optimizer": "sgd", "lr": 0.05, "class_weight": {0: 2}}
    eager = fit(cls, data, edges, callbacks=[BatchHook()], **params)
    assert not replays
    captured = fit(cls, data, edges, **params)
    assert len(replays) == 6 * 3 - 2
    assert_same_weights(captured, eager)
    losses = (model[-1].history_[:, "train_loss"] for model in (captured, eager))
    assert_allclose(*losses, atol=1e-4)


@pytest.mark.parametrize("failing_size", [10, 4], ids=["first graph", "second graph"])
def test_failed_capture_continues_eagerly(failing_size, data, replays, monkeypatch, caplog):
    params = {"optimizer": "sgd", "lr": 0.05}
    eager = fit(GCNClassifier, data, callbacks=[BatchHook()], **params)
    train_step = GraphNet.train_step

    def run_step_with_sync(net, batch):
        result = train_step(net, batch)
        torch.rand(1, device="cuda")  # Raises if the generator is left in capture mode.
        if len(batch[1]) == failing_size:
            result["loss"].item()  # Invalidates a capture.
        return result

    with monkeypatch.context() as patch:
        patch.setattr(GraphNet, "train_step", run_step_with_sync)
        assert_same_weights(fit(GCNClassifier, data, **params), eager)
    assert caplog.text.count("continues eagerly") == 1
    assert len(replays) == (0 if failing_size == 10 else 3)

    # The allocator, the generator and later captures still work.
    torch.cuda.empty_cache()
    assert torch.rand(8, device="cuda").std() > 0
    replays.clear()
    assert_same_weights(fit(GCNClassifier, data, **params), eager)
    assert len(replays) == 6 * 3 - 2


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "sgd"])
def test_gpu_equals_cpu(optimizer, data):
    params = {"optimizer": optimizer, "validation_fraction": 0.2}
    on_gpu = fit(GCNClassifier, data, **params)
    assert on_gpu[-1].net_.module_.head.weight.is_cuda
    assert_same_weights(on_gpu, fit(GCNClassifier, data, device="cpu", **params))


@pytest.mark.parametrize(
    "params",
    [{"recipe": "paper", "hidden_dim": 8, "dropout": 0}, {"model": "megat", "max_neighbors": 2}],
)
def test_sparsified_learned_edges_match_the_cpu(params, data):
    def fit_on(device):
        noiseless = {"input_noise": 0, "time_warp": 0, "max_epochs": 5, "optimizer": "sgd"}
        model = make_graph_pipeline(
            edges="adaptive", device=device, random_state=0, **noiseless | params
        )
        return model.set_params(edges__top_k=2, edges__threshold=0.2).fit(*data)

    assert_same_weights(fit_on("cuda"), fit_on("cpu"))


def test_a_callback_that_freezes_weights_takes_effect(data, replays):
    params = {"callbacks": [Freezer("encoder.*", at=3)], "lr": 0.02}
    on_gpu = fit(GCNClassifier, data, **params)
    assert replays
    assert_same_weights(on_gpu, fit(GCNClassifier, data, device="cpu", **params))


def test_replays_draw_new_noise_and_preserve_the_generator_state(data):
    before = torch.cuda.get_rng_state()
    params = {"batch_size": 24, "lr": 1e-12, "init": "glorot", "dropout": 0.5}
    first, second = (fit(GCNClassifier, data, **params)[-1].history_ for _ in range(2))
    assert np.diff(np.sort(first[:, "train_loss"])).min() > 1e-5
    assert_allclose(first[:, "train_loss"], second[:, "train_loss"], atol=1e-6)
    assert torch.equal(torch.cuda.get_rng_state(), before)


@parametrize_classes(NETWORKS)
@pytest.mark.parametrize("edges", [PCCAdjacency, AdaptiveAdjacency])
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_no_host_sync_inside_an_epoch(cls, edges, data, monkeypatch):
    sum_losses = GraphNet.sum_losses

    def sum_losses_without_sync(*args):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return sum_losses(*args)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(GraphNet, "sum_losses", sum_losses_without_sync)
    assert len(fit(cls, data, edges, validation_fraction=0.2)[-1].history_) == 6


def test_streaming_and_micro_batches_change_nothing(data, monkeypatch, replays):
    resident = fit(GCNClassifier, data, optimizer="sgd", lr=0.05)
    monkeypatch.setattr(_memory, "_get_free_bytes", lambda device: 20_000)
    assert _memory.choose_storage_device(data[0].size * 4, torch.device("cuda")).type == "cpu"
    replays.clear()
    streamed = fit(GCNClassifier, data, optimizer="sgd", lr=0.05)
    assert replays
    assert streamed[-1].net_.micro_batch_size < 10
    assert_same_weights(streamed, resident)


def test_a_regressor_is_captured_and_equals_the_cpu(data, replays):
    regression_data = data[0], np.column_stack([data[1], data[0][:, 0].mean(axis=1)])
    on_gpu, on_cpu = (
        fit(GCNRegressor, regression_data, device=device) for device in ("cuda", "cpu")
    )
    assert replays
    assert_allclose(on_gpu.predict_interval(data[0]), on_cpu.predict_interval(data[0]), atol=0.01)
    assert_allclose(*(explain(m, data[0]).channel_importance for m in (on_gpu, on_cpu)), atol=0.01)


@pytest.mark.parametrize("free_bytes", [10**10, 200_000], ids=["resident", "streamed"])
def test_a_large_fit_learns(free_bytes, rng, new_data, monkeypatch, replays):
    monkeypatch.setattr("skgraphmts.training._sources._MIN_SAMPLE_SIZE", 100)
    monkeypatch.setattr(_memory, "_get_free_bytes", lambda device: free_bytes)
    with sklearn.config_context(working_memory=0.2):
        model = fit(GCNClassifier, make_rhythms(600, rng), encoder="linear")
    assert replays
    assert model.score(*new_data) > 0.9


def test_fits_do_not_leak_memory(data):
    fit(GCNClassifier, data)
    gc.collect()
    before = torch.cuda.memory_allocated()
    for _ in range(5):
        fit(GCNClassifier, data)
    gc.collect()
    assert torch.cuda.memory_allocated() <= before


@pytest.mark.parametrize("edges", ["pcc", "complete", "adaptive"])
def test_a_saved_model_explains_the_same_on_the_cpu(edges, data, tmp_path):
    model = make_graph_pipeline(edges=edges, device="cuda", max_epochs=10).fit(*data)
    save(model, tmp_path / "model")
    on_cpu = load(tmp_path / "model").set_params(model__device="cpu")
    assert_allclose(*(explain(m, *data).channel_importance for m in (model, on_cpu)), atol=1e-3)


def test_a_recurrent_readout_is_explained_as_on_the_cpu(data):
    model = fit(PyGClassifier, data, pool=Set2Set, pool_params={"processing_steps": 2})
    on_gpu = explain(model, *data).channel_importance
    model[-1].set_params(device="cpu")
    assert_allclose(on_gpu, explain(model, *data).channel_importance, atol=1e-3)


@parametrize_classes(NETWORKS)
def test_autocast_and_a_default_gpu_change_nothing(cls, data):
    model = fit(cls, data)
    expected = model.predict_proba(data[0])
    with torch.autocast("cuda"), torch.device("cuda"):
        assert_allclose(model.predict_proba(data[0]), expected, atol=1e-6)
        assert not fit(cls, data, device="cpu")[-1].net_.module_.head.weight.is_cuda


def test_a_pickle_predicts_the_same_without_a_gpu(data, tmp_path):
    X, y = data
    model = make_graph_pipeline(model="stgcn", device="cuda", max_epochs=10).fit(X, y)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, model.predict_proba(X))))
    script = (
        "import pickle, numpy, torch; assert not torch.cuda.is_available();"
        f"model, X, expected = pickle.load(open({str(tmp_path / 'model')!r}, 'rb'));"
        "numpy.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)"
    )
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0


@pytest.mark.parametrize("key", ["chebnet", "gcn", "gat", "megat", "stgcn"])
@pytest.mark.parametrize(
    "edges", ["granger", "static", PCCAdjacency(bands=2, n_windows=2)], ids=str
)
def test_the_convolutional_encoder_is_captured_with_any_layers(key, edges, data, new_data):
    model = make_graph_pipeline("raw", edges, key, device="cuda", max_epochs=40).fit(*data)
    assert model[-1].net_.capture
    assert model.score(*new_data) > 0.9
