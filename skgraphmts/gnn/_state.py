"""A trained network as plain values and NumPy arrays, which need no GPU and contain no code."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from skorch.history import History

from ..nn import Architecture, GraphNetwork, GraphShape
from ._context import isolate_training
from ._net import GraphNet


def pack_net(net: GraphNet) -> dict[str, Any]:
    """Return the shape, architecture, weights and history of `net`, for `unpack_net`."""
    network = net.module_
    return {
        "shape": asdict(network.shape),
        "architecture": dict(vars(network.architecture)),
        "weights": {name: value.cpu().numpy() for name, value in network.state_dict().items()},
        "history": net.history.to_list(),
    }


def unpack_net(
    packed: dict[str, Any],
    cls: type[GraphNet],
    make_network: Callable[[GraphShape, Architecture], GraphNetwork],
) -> GraphNet:
    """Rebuild a net on the CPU, ready to predict."""
    shape = GraphShape(**packed["shape"])
    with isolate_training(torch.device("cpu"), seed=0):  # Building draws random weights.
        network = make_network(shape, Architecture(**packed["architecture"]))
        network.load_state_dict({name: torch.tensor(w) for name, w in packed["weights"].items()})
    net = cls(network, capture=False, max_grad_norm=None, train_split=None, device="cpu")
    net.__dict__.update(module_=network.eval(), initialized_=True, callbacks_=[], optimizer_=None)
    net.history = History(packed["history"])
    return net
