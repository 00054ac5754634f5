"""Integrated gradients (Sundararajan, Taly and Yan, 2017) of a network's scores."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from ..base._protocols import Attribution
from ..nn import AttentionMix, GraphNetwork, make_self_loops
from ._inputs import GraphArrays

# Points on the path from the mean training case; graphs of over _LARGE_N_NODES get fewer.
_N_POINTS, _N_POINTS_IF_LARGE, _LARGE_N_NODES = 8, 3, 200


def compute_network_attribution(
    network: GraphNetwork,
    arrays: GraphArrays,
    means: tuple[np.ndarray, list[np.ndarray | None]],
    learned: list[str],
    targets: Tensor,
    batch_size: int,
) -> Attribution:
    """Attribute the difference between each case's target score and the mean training case's.

    Edges that are equal in all cases have a contribution of 0. Their flows are the first-order
    effect of removing them.

    Parameters
    ----------
    network : GraphNetwork
    arrays : GraphArrays
    means : (ndarray, list)
        The mean scaled nodes of training, and the mean of each of ``arrays.layers``, or None for a
        shared layer.
    learned : list of str
        The name of the learned layer, if there is one.
    targets : Tensor of shape (n_cases, n_outputs)
        The weights of the outputs in each case's score, on the network's device.
    batch_size : int
    """
    chunks = np.array_split(np.arange(len(targets)), -(-len(targets) // batch_size))
    results = [
        _integrate_gradients(network, arrays, means, indices, targets[indices])
        for indices in chunks
    ]
    terms = {
        name: torch.cat([chunk_result[name] for chunk_result in results]).cpu().numpy()
        for name in results[0]
    }
    blocks = np.split(terms.pop("nodes"), np.cumsum([*arrays.widths.values()])[:-1], axis=2)
    edges, flows = terms.pop("edges"), terms.pop("flows", None)
    result = Attribution(dict(zip(arrays.widths, blocks, strict=True)), maps=terms)
    for i, name in enumerate([*arrays.layers, *learned]):
        if flows is not None and name in arrays.layers and means[1][i] is None:
            result.flows[name] = flows[:, i]
        else:
            result.layers[name] = edges[:, i]
    return result


def _integrate_gradients(
    network: GraphNetwork,
    arrays: GraphArrays,
    means: tuple[np.ndarray, list[np.ndarray | None]],
    indices: np.ndarray,
    targets: Tensor,
) -> dict[str, Tensor]:
    terms, device = {}, targets.device
    with torch.no_grad():
        nodes = network.node_scaler(arrays.load_nodes(indices, device))
        fixed, series = arrays.load_edges(indices, device)
        edges = network.stack_edge_layers(
            None if fixed is None else fixed.float(),
            None if series is None else network.series_scaler(series),
        )
        start = edges.clone()
        for i, mean in enumerate(means[1]):
            if mean is not None:
                start[:, i] = torch.tensor(mean, device=device)
        if series is not None:
            terms["learned_adjacency"] = edges[:, -1]
            start[:, -1] = (1 - make_self_loops(edges)) / edges.shape[-1]
        if attention := _record_attention(network, nodes, edges):
            terms["attention"] = torch.stack(attention).mean(0)

    origins = torch.tensor(means[0], device=device), start
    steps = nodes - origins[0], edges - origins[1]
    totals = [torch.zeros_like(step) for step in steps]
    rule = np.polynomial.legendre.leggauss(
        _N_POINTS if edges.shape[-1] <= _LARGE_N_NODES else _N_POINTS_IF_LARGE
    )
    for fraction, weight in zip((rule[0] + 1) / 2, rule[1] / 2, strict=True):
        point = [origin + fraction * step for origin, step in zip(origins, steps, strict=True)]
        for total, gradient in zip(
            totals, _compute_gradients(network, point, targets), strict=True
        ):
            total += weight * gradient
    terms["nodes"], terms["edges"] = totals[0] * steps[0], totals[1] * steps[1]
    if any(mean is None for mean in means[1]):
        terms["flows"] = edges * _compute_gradients(network, [nodes, edges], targets)[1]
    return terms


def _compute_gradients(
    network: GraphNetwork, point: list[Tensor], targets: Tensor
) -> tuple[Tensor, ...]:
    """Return the gradient of the targets' scores at `point`, a pair of nodes and edges."""
    nodes, edges = (values.detach().requires_grad_() for values in point)
    with torch.enable_grad():
        margin = (network.score(nodes, network.connect(edges)) * targets).sum()
        return torch.autograd.grad(margin, [nodes, edges], materialize_grads=True)


def _record_attention(network: GraphNetwork, nodes: Tensor, edges: Tensor) -> list[Tensor]:
    """Return each layer's attention, averaged over its heads. Skips networks without attention."""
    recorded: list[Tensor] = []
    mixes = [module for module in network.modules() if isinstance(module, AttentionMix)]
    with ExitStack() as hooks:
        for mix in mixes:
            hook = mix.register_forward_pre_hook(
                lambda _, inputs: recorded.append(inputs[0].mean(1))
            )
            hooks.enter_context(hook)
        if mixes:
            network.score(nodes, network.connect(edges))
    return recorded
