"""Graph convolution (Kipf and Welling, 2017)."""

import torch
from torch import Tensor, nn

from ._loops import make_self_loops
from ._network import GraphNetwork


def symmetrize_adjacency(adjacency: Tensor) -> Tensor:
    """Return ``(A + A.T) / 2``, which spectral layers need."""
    return (adjacency + adjacency.mT) / 2


def normalize_by_degrees(adjacency: Tensor, directed: bool = False) -> Tensor:
    """Return ``D**-0.5 @ A @ D**-0.5`` of the symmetric part, with zeros for a node without edges.

    If `directed`, A is not symmetrised, and is normalised by its in-degrees and out-degrees.
    """
    if directed:
        in_degree, out_degree = (
            adjacency.sum(axis, keepdim=True).clamp_min(1e-20) for axis in (-1, -2)
        )
        return in_degree.rsqrt() * adjacency * out_degree.rsqrt()
    adjacency = symmetrize_adjacency(adjacency)
    degree = adjacency.sum(-1, keepdim=True)
    # The lower bound keeps the gradient, which grows as degree**-1.5, within float32.
    scale = degree.clamp_min(1e-20).rsqrt()
    return scale * adjacency * scale.mT


def normalized_adjacency(adjacency: Tensor, directed: bool = False) -> Tensor:
    """Add self-loops and divide by the degrees: equation 16 of Yang et al., 2025."""
    return normalize_by_degrees(adjacency + make_self_loops(adjacency), directed)


class GCNLayer(nn.Module):
    """``S @ H @ W + b``: equation 18 of Yang et al., 2025, before its activation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, h: Tensor, operator: Tensor) -> Tensor:
        """Mix ``(batch, n_nodes, ..., width)`` along a `normalized_adjacency`."""
        return self.linear(torch.bmm(operator, h.flatten(2)).view(h.shape))


class GCN(GraphNetwork):
    """A stack of `GCNLayer`."""

    def make_layer(self, index: int) -> nn.Module:
        return GCNLayer(self.architecture.hidden_dim)

    def operator(self, adjacency: Tensor) -> Tensor:
        return normalized_adjacency(adjacency, self.shape.directed)
