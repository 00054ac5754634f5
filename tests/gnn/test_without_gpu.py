"""The CUDA path, as far as the `meta` device and a mock of CUDA graphs can check it."""

import copy
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import skgraphmts as sg
from skgraphmts.gnn._capture import describe_structure
from skgraphmts.gnn._net import GraphNet

from ..estimators import NETWORKS, make_small_estimator, parametrize_classes


class StopFit(Exception):
    """Carries the net and its cases out of a fit, before any training."""


class MetaOnlyMode(TorchDispatchMode):
    """Rejects host tensors, which many `meta` operators accept although CUDA's do not."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        for value in tree_leaves((args, kwargs)):
            if isinstance(value, torch.Tensor) and value.ndim:
                assert value.is_meta, f"{operator} received a tensor on {value.device}."
        return operator(*args, **kwargs or {})


@parametrize_classes([*NETWORKS, sg.GCNRegressor])
@pytest.mark.parametrize("edges", [sg.PCCAdjacency, sg.AdaptiveAdjacency])
def test_training_step_runs_on_the_meta_device(cls, edges, data, monkeypatch):
    """`meta` tensors have no values, so anything that would wait for a GPU raises."""

    def stop_fit(net, cases, y):
        raise StopFit(net, cases)

    monkeypatch.setattr(GraphNet, "fit", stop_fit)
    # The fused optimisers have meta kernels, but do not list the device.
    monkeypatch.setattr(
        sys.modules["torch.optim.optimizer"],
        "_get_fused_kernels_supported_devices",
        lambda: ["meta"],
    )
    model = sg.Pipeline(
        [edges(), ("model", make_small_estimator(cls, dropout=0.1, max_grad_norm=1))]
    )
    with pytest.raises(StopFit) as stopped:
        model.fit(*data, model__sample_weight=np.linspace(1, 2, len(data[1])))
    net, cases = stopped.value.args
    inputs, labels = cases.take_batch(torch.arange(8), torch.device("cpu"))
    batch = {key: values.to("meta") for key, values in inputs.items()}, labels.to("meta")
    net.device, net._has_batch_hooks = "meta", False
    net.initialize().module_.train()
    with MetaOnlyMode():
        loss = net.train_step(batch)["loss"]
    assert loss.is_meta
    assert net.module_.head.weight.grad.is_meta
    assert net.optimizer_.state[net.module_.head.weight]["exp_avg"].is_meta


@pytest.mark.parametrize("failing_call", ["capture_begin", "step", "capture_end"])
def test_failed_capture_continues_eagerly(failing_call, data, monkeypatch, caplog):
    params = {"encoder": "linear", "batch_size": 10, "input_noise": 0, "time_warp": 0}
    expected = make_small_estimator(sg.GCNClassifier, **params).fit(*data).net_
    device = SimpleNamespace(is_capturing=False, capture_count=0)
    generator, optimizer_step, initialize = Mock(), torch.optim.AdamW.step, GraphNet.initialize

    def raise_if_failing(call):
        if call == failing_call:
            raise RuntimeError(f"{call} is not permitted")

    class MockGraph:
        def capture_begin(self, pool, capture_error_mode):
            device.capture_count += 1
            raise_if_failing("capture_begin")
            device.is_capturing = True

        def capture_end(self):
            device.is_capturing = False
            raise_if_failing("capture_end")
            raise RuntimeError("the capture was invalidated by an earlier error")

    def step(optimizer):
        # CUDA records kernels during a capture, and does not run them.
        return raise_if_failing("step") if device.is_capturing else optimizer_step(optimizer)

    def initialize_with_capture(net):
        net.capture = True
        return initialize(net)

    monkeypatch.setattr(GraphNet, "initialize", initialize_with_capture)
    monkeypatch.setattr(torch.optim.AdamW, "step", step)
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", Mock())
    for name, value in {
        "CUDAGraph": MockGraph,
        "current_device": lambda: 0,
        "default_generators": [generator],
        "graph_pool_handle": lambda: (0, 1),
        "mem_get_info": lambda: (1, 1),
        "memory_reserved": lambda: 0,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    net = make_small_estimator(sg.GCNClassifier, **params).fit(*data).net_
    torch.testing.assert_close(
        net.module_.state_dict(), expected.module_.state_dict(), rtol=0, atol=0
    )
    assert net.history[:, "train_loss"] == expected.history[:, "train_loss"]
    assert (device.capture_count, device.is_capturing) == (1, False)
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state.return_value)
    (message,) = caplog.messages
    assert "continues eagerly" in message
    assert f"{failing_call} is not permitted" in message


@parametrize_classes(NETWORKS)
def test_only_structural_changes_invalidate_graphs(cls, data):
    descriptions = []

    class EditsNetwork(Callback):
        def on_epoch_begin(self, net, **kwargs):
            if len(net.history) == 3:
                net.module_.head = copy.deepcopy(net.module_.head)
            descriptions.append(describe_structure(net.module_.train()))

    model = make_small_estimator(cls, callbacks=[EditsNetwork()], validation_fraction=0.25)
    sg.Pipeline([sg.AdaptiveAdjacency(), model]).fit(*data)
    assert descriptions[0] == descriptions[1] != descriptions[2]
