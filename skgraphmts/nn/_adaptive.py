"""Edge weights that are learned from the series."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from ._loops import make_self_loops

# The chunk size of the (batch, nodes, nodes, time) tensor: it fits the CPU cache, and is large
# enough on a GPU to amortise kernel launches.
_CPU_CHUNK = 2**18
_GPU_CHUNK = 2**26
# Multiplies the static weights, so that a few hundred small steps can make one edge dominant.
_STATIC_GAIN = 10.0


def _iter_differences(series: Tensor) -> Iterator[tuple[slice, slice, slice, Tensor]]:
    """Yield cases, rows, columns and ``x_i - x_j`` for chunks that cover all i <= j."""
    n_cases, n_nodes, length = series.shape
    budget = _CPU_CHUNK if series.is_cpu else _GPU_CHUNK
    n_rows = max(1, min(n_nodes, budget // (n_nodes * length)))
    step = max(1, budget // (n_rows * n_nodes * length))
    for case, row in product(range(0, n_cases, step), range(0, n_nodes, n_rows)):
        cases, rows, columns = slice(case, case + step), slice(row, row + n_rows), slice(row, None)
        yield cases, rows, columns, series[cases, rows, None] - series[cases, None, columns]


class _WeightedDistance(torch.autograd.Function):
    """``w @ abs(x_i - x_j)`` for all pairs, recomputing the differences in `backward`."""

    @staticmethod
    def forward(ctx: Any, series: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(series, weight)
        upper = series.new_zeros(*series.shape[:2], series.shape[1])
        for cases, rows, columns, difference in _iter_differences(series):
            upper[cases, rows, columns] = difference.abs_() @ weight
        upper = upper.triu(1)
        return upper + upper.mT

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor]:
        series, weight = ctx.saved_tensors
        grad = (grads[0] + grads[0].mT).triu(1)
        grad_series = torch.zeros_like(series) if ctx.needs_input_grad[0] else None
        grad_weight = torch.zeros_like(weight)
        for cases, rows, columns, difference in _iter_differences(series):
            grad_block = grad[cases, rows, columns]
            if grad_series is not None:
                grad_difference = difference.sign() * grad_block[..., None] * weight
                grad_series[cases, rows] += grad_difference.sum(2)
                grad_series[cases, columns] -= grad_difference.sum(1)
            grad_weight += grad_block.flatten() @ difference.abs_().flatten(0, 2)
        return grad_series, grad_weight


class AdaptiveEdges(nn.Module):
    """Edge weights ``softmax_j(relu(w @ abs(x_i - x_j)))``, equation 5 of Yang et al., 2025.

    ``w`` is stored multiplied by the length, so that one learning rate suits all lengths.
    ``w`` is initialised to positive values, where the ReLU has a non-zero gradient.

    Parameters
    ----------
    n_timepoints : int
    threshold, top_k : optional
        How `compute_adjacency` sparsifies the weights; see `skgraphmts.edges.sparsify_edges`.
    """

    def __init__(
        self, n_timepoints: int, threshold: float | None = None, top_k: int | None = None
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(n_timepoints))
        self.threshold = threshold
        self.top_k = top_k

    def forward(self, series: Tensor) -> Tensor:
        """Map ``(batch, n_nodes, n_timepoints)`` to weights whose rows sum to 1."""
        distance = _WeightedDistance.apply(series, self.weight / len(self.weight))
        return distance.relu().softmax(-1)

    def compute_adjacency(self, series: Tensor) -> Tensor:
        """Return the weights without the diagonal and without weak edges."""
        return _sparsify_weights(self(series), self.threshold, self.top_k)


class StaticEdges(nn.Module):
    """One learned graph for all cases, ``softmax_j(w_ij)``, initially uniform."""

    def __init__(self, n_nodes: int, threshold: float | None, top_k: int | None) -> None:
        super().__init__()
        # Distinct weights prevent ties in top_k at initialisation.
        self.weight = nn.Parameter(1e-3 * torch.randn(n_nodes, n_nodes))
        self.threshold = threshold
        self.top_k = top_k

    def compute_adjacency(self, series: Tensor) -> Tensor:
        """Return the weights without the diagonal and weak edges, for each case of `series`."""
        weights = _sparsify_weights(
            (_STATIC_GAIN * self.weight).softmax(-1), self.threshold, self.top_k
        )
        return weights.expand(len(series), -1, -1)


def _sparsify_weights(weights: Tensor, threshold: float | None, top_k: int | None) -> Tensor:
    weights = weights * (1 - make_self_loops(weights))
    if top_k is not None and top_k < weights.shape[-1] - 1:
        is_top_k = weights >= weights.topk(top_k).values[..., -1:]
        weights = weights * (is_top_k | is_top_k.mT)
    return weights if threshold is None else weights * (weights >= threshold)
