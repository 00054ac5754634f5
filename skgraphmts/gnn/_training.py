"""Building a network from an estimator's parameters, and training it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch.callbacks import PrintLog
from skorch.helper import predefined_split

from ..data._graph_batch import GraphBatch
from ..nn import Architecture, GraphNetwork, GraphShape
from ..training._full_dataset import FullDataset
from ._callbacks import build_callbacks, has_callback
from ._checks import choose_encoder
from ._datasets import StreamedCases, TensorCases
from ._inputs import GraphArrays
from ._loss import CustomLoss
from ._memory import can_fit_in_memory
from ._net import GraphNet
from ._options import resolve_training_options
from ._scaling import fit_scalers

type NetworkFactory = Callable[[GraphShape, Architecture], GraphNetwork]


@dataclass(frozen=True)
class NetworkData:
    """The training cases. `graphs` and `arrays` contain the sample of `dataset`."""

    graphs: GraphBatch
    arrays: GraphArrays
    dataset: FullDataset
    #: Converts a chunk of the estimator's input as `arrays` was converted.
    read_arrays: Callable[[Any], GraphArrays]
    device: torch.device


def train_net(
    model: Any,
    make_network: NetworkFactory,
    data: NetworkData,
    train: np.ndarray,
    valid: np.ndarray | None,
    is_final: bool = True,
) -> GraphNet:
    """Train a new network with the parameters of the `GNN` `model`.

    `train` and `valid` are indices of ``data.dataset``. If `is_final` is False, the network is
    trained without ``model.callbacks``.
    """
    task, train_set = model.task, data.dataset.training.take_cases(train)
    labels, n_outputs = task.encode_target(data.dataset.training.target)
    shape = _infer_shape(data, n_outputs, model.n_timepoints_)
    network = make_network(shape, _resolve_architecture(model, shape, data.arrays))
    sampled = data.dataset.find_in_sample(train)
    fit_scalers(network, data.arrays, sampled, model.scale, data.dataset.sample.target.matrix)
    if model.init == "zero_head":
        task.initialize_bias(network.head, train_set)
    default_loss = task.make_loss(train_set)
    network.to(data.device)
    training = _make_dataset(data, network, labels, train)
    validation = None if valid is None else _make_dataset(data, network, labels, valid)
    is_fused = isinstance(model.optimizer, str)
    can_capture = network.capturable and model.criterion is None
    net = task.net_class(
        network,
        capture=is_fused and can_capture and data.device.type == "cuda",
        max_grad_norm=model.max_grad_norm,
        criterion=default_loss if model.criterion is None else CustomLoss(model.criterion),
        batch_size=int(model.batch_size),
        train_split=None if validation is None else predefined_split(validation),
        callbacks=build_callbacks(model, is_final),
        verbose=int(is_final and has_callback(model, PrintLog)),
        device=str(data.device),
        **resolve_training_options(model, network.architecture.encoder == "conv", len(training)),
    )
    net.move_to_device(data.device, data.arrays)
    net.fit(training, None).release_training_state()
    return net


def _infer_shape(data: NetworkData, n_outputs: int, n_timepoints: int) -> GraphShape:
    graphs, arrays = data.graphs, data.arrays
    directed = any(layer.directed and not layer.learned for layer in graphs.layer_facts.values())
    edges: dict[str, Any] = {"shared_layers": arrays.shared, "directed": directed}
    if (learned := graphs.learned_edges) is not None:
        edges |= {
            "n_timepoints": 1 if learned.static else n_timepoints,
            "static": learned.static,
            "threshold": learned.threshold,
            "top_k": learned.top_k,
        }
    n_features = sum(arrays.widths.values())
    return GraphShape(graphs.n_nodes, n_features, n_outputs, arrays.time_features, **edges)


def _resolve_architecture(model: Any, shape: GraphShape, arrays: GraphArrays) -> Architecture:
    options = {field.name: getattr(model, field.name) for field in fields(Architecture)}
    # Edge rows that are equal in every case carry no information.
    options["edge_rows"] = model.edge_rows and bool(shape.row_layers)
    options["encoder"] = choose_encoder(model.encoder, arrays)
    return Architecture(**options)


def _make_dataset(
    data: NetworkData, network: GraphNetwork, labels: np.ndarray, indices: np.ndarray
) -> TensorCases | StreamedCases:
    """Prepare the cases at the ascending `indices`, or stream them if they exceed the memory."""
    weights, device = data.dataset.training.weights, data.device
    source = data.dataset.source

    def prepare_cases(cases: np.ndarray) -> Iterator[dict[str, torch.Tensor]]:
        for chunk, arrays in source[cases].map_chunks(data.read_arrays):
            n_cases = chunk.stop - chunk.start
            yield from arrays.iter_prepared(network, np.arange(n_cases), device, n_cases)

    case_weights = weights if np.ptp(weights) > 1e-12 else None
    shares_edges = data.arrays.shares_edges
    load = partial(TensorCases, prepare_cases, labels, case_weights, shares_edges=shares_edges)
    case_bytes = sum(tensor.nbytes for tensor in load(indices[:1]).inputs.values())
    if not can_fit_in_memory(case_bytes * len(indices), device, source.budget):
        return StreamedCases(load, labels, indices, case_bytes, source.budget)
    return load(indices)
