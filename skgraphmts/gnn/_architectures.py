"""Factories of the networks of Yang et al., 2025 (arXiv:2501.08305).

Each validates the parameters of `model`, which is a classifier or a regressor.
"""

from typing import Any

from ..nn import GAT, GCN, MEGAT, STGCN, Architecture, ChebNet, GraphNetwork, GraphShape
from ..utils._parameters import check_choice, check_flag, check_integer


def make_chebnet(model: Any, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
    """Build a `skgraphmts.nn.ChebNet`."""
    check_integer("order", model.order)
    return ChebNet(shape, architecture, model.order)


def make_gcn(model: Any, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
    """Build a `skgraphmts.nn.GCN`."""
    return GCN(shape, architecture)


def make_gat(model: Any, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
    """Build a `skgraphmts.nn.GAT`."""
    _check_head_count(model.n_heads, architecture.hidden_dim)
    return GAT(shape, architecture, model.n_heads)


def make_megat(model: Any, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
    """Build a `skgraphmts.nn.MEGAT`."""
    _check_head_count(model.n_heads, architecture.hidden_dim)
    for name in ("edge_dim", "n_tokens", "max_neighbors"):
        check_integer(name, getattr(model, name))
    return MEGAT(
        shape, architecture, model.n_heads, model.edge_dim, model.n_tokens, model.max_neighbors
    )


def make_stgcn(model: Any, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
    """Build a `skgraphmts.nn.STGCN`."""
    check_integer("kernel_size", model.kernel_size)
    check_integer("max_length", model.max_length)
    check_choice("time_pool", model.time_pool, ["pyramid", "mean"])
    check_flag("block_norm", model.block_norm)
    return STGCN(
        shape, architecture, model.kernel_size, model.max_length, model.time_pool, model.block_norm
    )


def _check_head_count(n_heads: int, hidden_dim: int) -> None:
    check_integer("n_heads", n_heads)
    if hidden_dim % n_heads:
        raise ValueError(f"hidden_dim must be a multiple of n_heads={n_heads}, got {hidden_dim}.")
