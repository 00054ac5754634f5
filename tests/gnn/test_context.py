"""Networks under torch's global settings."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from skorch.callbacks import Callback
from torch_geometric.nn import GENConv

from skgraphmts import (
    GCNClassifier,
    PCCAdjacency,
    Pipeline,
    PyGClassifier,
    STGCNClassifier,
    explain,
    load,
    save,
)
from skgraphmts.gnn import _memory
from skgraphmts.gnn._context import use_full_precision
from skgraphmts.gnn._net import GraphNet

from ..estimators import NETWORKS, make_small_estimator

pytestmark = pytest.mark.usefixtures("narrow_encoder")

SETTINGS = ("autocast", "default device", "default dtype")


@pytest.mark.parametrize(
    ("cls", "settings"),
    [(cls, SETTINGS) for cls in NETWORKS] + [(GCNClassifier, (name,)) for name in SETTINGS],
    ids=lambda value: getattr(value, "__name__", None) or "+".join(value),
)
def test_results_are_independent_of_global_settings(cls, settings, data, tmp_path):
    def compute_results():
        model = Pipeline([PCCAdjacency(), make_small_estimator(cls)]).fit(*data)
        save(model, tmp_path / "model")
        probabilities = load(tmp_path / "model").predict_proba(data[0])
        return np.append(probabilities, explain(model, data[0][:4]).channel_importance)

    expected = compute_results()
    try:
        torch.set_default_device("meta" if "default device" in settings else None)
        torch.set_default_dtype(torch.float64 if "default dtype" in settings else torch.float32)
        with torch.autocast("cpu", torch.bfloat16, enabled="autocast" in settings):
            assert_array_equal(compute_results(), expected)
            assert torch.is_autocast_enabled("cpu") == ("autocast" in settings)
        assert torch.zeros(1).is_meta == ("default device" in settings)
    finally:
        torch.set_default_device(None)
        torch.set_default_dtype(torch.float32)


def test_cudnn_is_disabled_for_inference_and_its_flags_are_restored():
    backends = torch.backends
    with use_full_precision(torch.device("cuda")):
        assert not backends.cudnn.enabled
        assert backends.cudnn.allow_tf32
    assert backends.cudnn.enabled
    # A flag that has been set, even to its current value, no longer follows the global one.
    backends.fp32_precision = "ieee"
    try:
        assert backends.cudnn.conv.fp32_precision == "ieee"
    finally:
        backends.fp32_precision = "none"


class StateRecorder(Callback):
    def initialize(self):
        self.recorded = []
        return self

    def on_epoch_end(self, net, **kwargs):
        self.recorded.append(
            {name: value.clone() for name, value in net.module_.state_dict().items()}
        )


def test_early_stopping_restores_batch_norm_statistics(data, rng):
    states = StateRecorder()
    model = make_small_estimator(
        PyGClassifier, conv=GENConv, validation_fraction=0.3, callbacks=[states]
    )
    model.set_params(max_epochs=40, lr=0.05).fit(data[0], rng.permutation(data[1]))
    best = int(np.argmin(model.history_[:, "valid_loss"]))
    assert best < len(states.recorded) - 1
    assert any("running_mean" in name for name in states.recorded[best])
    torch.testing.assert_close(model.net_.module_.state_dict(), states.recorded[best])


@pytest.mark.parametrize("run_model", [explain, lambda model, X: model.predict(X)])
def test_a_saved_network_adapts_its_micro_batch_size_to_the_memory(
    run_model, data, tmp_path, monkeypatch
):
    model = make_small_estimator(STGCNClassifier).fit(*data)
    save(model, tmp_path / "model")
    case_bytes = _memory._CPU_STEP_BYTES / model.net_.micro_batch_size
    monkeypatch.setattr(_memory, "_CPU_STEP_BYTES", 5.5 * case_bytes)
    loaded, sizes = load(tmp_path / "model"), []
    move_to_device = GraphNet.move_to_device
    monkeypatch.setattr(
        GraphNet, "move_to_device", lambda *args: sizes.append(move_to_device(*args)) or sizes[-1]
    )
    with torch.inference_mode():
        run_model(loaded, data[0])
    assert set(sizes) == {5}
