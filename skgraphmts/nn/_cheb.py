"""Chebyshev spectral convolution (Defferrard, Bresson and Vandergheynst, 2016)."""

import torch
from torch import Tensor, nn

from ._gcn import normalize_by_degrees
from ._loops import make_self_loops
from ._network import Architecture, GraphNetwork, GraphShape


def scaled_laplacian(
    adjacency: Tensor, lambda_max: float | None = None, directed: bool = False
) -> Tensor:
    """Return ``2 * L / lambda_max - I`` for the normalised Laplacian L.

    By default `lambda_max` is each graph's largest eigenvalue; it is required if `directed`.
    """
    identity = make_self_loops(adjacency)
    laplacian = identity - normalize_by_degrees(adjacency, directed)
    if lambda_max is None:
        return 2 / torch.linalg.eigvalsh(laplacian)[..., -1:, None] * laplacian - identity
    return 2 / lambda_max * laplacian - identity


class ChebLayer(nn.Module):
    """``sum_k T_k(L) @ H @ W_k + b``: equation 13 of Yang et al., 2025, before its activation."""

    def __init__(self, width: int, order: int) -> None:
        super().__init__()
        self.order = order
        self.linear = nn.Linear(order * width, width)

    def forward(self, h: Tensor, operator: Tensor) -> Tensor:
        """Filter ``(batch, n_nodes, width)`` with polynomials of a `scaled_laplacian`."""
        terms = [h]
        if self.order > 1:
            terms.append(torch.bmm(operator, h))
        while len(terms) < self.order:
            terms.append(torch.baddbmm(terms[-2], operator, terms[-1], beta=-1, alpha=2))
        return self.linear(torch.cat(terms, -1))


class ChebNet(GraphNetwork):
    """A stack of `ChebLayer` with `order` polynomials each."""

    def __init__(self, shape: GraphShape, architecture: Architecture, order: int = 3) -> None:
        self.order = order
        super().__init__(shape, architecture)

    def make_layer(self, index: int) -> nn.Module:
        return ChebLayer(self.architecture.hidden_dim, self.order)

    def operator(self, adjacency: Tensor) -> Tensor:
        # Learned edges change at every step, and directed ones have complex eigenvalues, so both
        # use the upper bound 2 instead of the largest eigenvalue.
        lambda_max = 2.0 if self.learns_edges or self.shape.directed else None
        return scaled_laplacian(adjacency, lambda_max, self.shape.directed)
