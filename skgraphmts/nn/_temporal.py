"""A convolutional encoder of each node's series.

Hidden features are ``(n_nodes * width, batch, n_steps)``. Since ``n_steps`` is small, each
convolution is computed as one batched matrix product, for speed. Each node has separate weights,
since channels measure different quantities.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._noise import add_noise
from ._scaler import LIMIT

#: The summary of a node has the means of this many time segments.
N_SEGMENTS = 4

_MAX_STEPS, _N_TAPS, _DILATIONS = 32, 7, (1, 2, 4)
# The nodes have about this many features in total, but each has from 8 to 64.
_TOTAL_WIDTH = 192
# The series, its differences, and their magnitude.
_N_SIGNALS = 3
# About the mean magnitude of standardised differences, by which that signal is centred.
_MEAN_MAGNITUDE = 0.7


def _draw_uniform(*shape: int, std: float) -> Tensor:
    return torch.empty(shape).uniform_(-1, 1) * (3**0.5 * std)


def _make_convolution(size: int, taps: int, groups: int, dilation: int = 1) -> nn.Conv2d:
    """Return a convolution over time that keeps the length and, initially, the variance."""
    padding = 0, taps // 2 * dilation
    layer = nn.Conv2d(size, size, (1, taps), 1, padding, (1, dilation), groups)
    nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
    return layer


class _Block(nn.Module):
    """A residual block: a dilated depthwise convolution, and a pointwise one within each node."""

    bands: Tensor

    def __init__(self, n_nodes: int, width: int, dilation: int, n_steps: int) -> None:
        super().__init__()
        # Each tap is a diagonal of the matrix that maps all steps to all steps.
        steps, taps = torch.arange(n_steps), dilation * (torch.arange(_N_TAPS) - _N_TAPS // 2)
        bands = steps[:, None] - steps == taps[:, None, None]
        self.register_buffer("bands", bands.flatten(1).float(), persistent=False)
        self.depthwise = _make_convolution(n_nodes * width, _N_TAPS, n_nodes * width, dilation)
        self.pointwise = _make_convolution(n_nodes * width, 1, n_nodes)

    def forward(self, h: Tensor) -> Tensor:
        (size, _, n_steps), n_nodes = h.shape, self.pointwise.groups
        over_time = (self.depthwise.weight.flatten(1) @ self.bands).view(size, n_steps, n_steps)
        mix = self.pointwise.weight.reshape(n_nodes, size // n_nodes, -1)
        first, second = (layer.get_parameter("bias") for layer in (self.depthwise, self.pointwise))
        bias = torch.baddbmm(second.view(n_nodes, -1, 1), mix, first.view(n_nodes, -1, 1))
        mixed = torch.baddbmm(bias, mix, torch.bmm(h, over_time).view(*mix.shape[:2], -1))
        return h + functional.gelu(mixed).view(h.shape)


class TemporalEncoder(nn.Module):
    """Extracts local temporal features from each node's series, preserving its level.

    A strided convolution shortens a node's series, its differences and their magnitude to at most
    32 steps. Each resulting feature is then mixed between the nodes with learned signed weights:
    initially, a node's features range from unmixed to random sums over the nodes. Residual blocks
    follow. Nothing is normalised within a case, so levels and amplitudes are preserved.

    Attributes
    ----------
    width : int
        The number of features of a node at each step. It decreases with `n_nodes`.
    change_factors : Tensor of shape (n_nodes, 1)
        Set before training, to give the differences a standard deviation of about 1.
    """

    change_factors: Tensor

    def __init__(self, n_nodes: int, length: int, noise: float) -> None:
        super().__init__()
        self.noise, self.width = noise, min(max(round(_TOTAL_WIDTH / n_nodes / 8) * 8, 8), 64)
        self.stride = -(-length // _MAX_STEPS)
        self.taps = max(2 * self.stride, 3)
        self.register_buffer("change_factors", torch.ones(n_nodes, 1))
        size, mix_weight = _N_SIGNALS * self.taps, torch.linspace(0, 1, self.width)[:, None, None]
        self.filters = nn.Parameter(_draw_uniform(n_nodes, self.width, size, std=size**-0.5))
        self.bias = nn.Parameter(_draw_uniform(n_nodes * self.width, std=0.3))
        others = torch.randn(self.width, n_nodes, n_nodes) / n_nodes**0.5
        self.mixes = nn.Parameter(
            (1 - mix_weight**2).sqrt() * torch.eye(n_nodes) + mix_weight * others
        )
        n_steps = -(-length // self.stride)
        self.blocks = nn.Sequential(*(_Block(n_nodes, self.width, d, n_steps) for d in _DILATIONS))

    def forward(self, series: Tensor) -> Tensor:
        """Map ``(batch, n_nodes, length)`` to ``(n_nodes * width, batch, n_steps)``."""
        batch, n_nodes, length = series.shape
        differences = (series.diff(prepend=series[..., :1]) * self.change_factors).clamp(
            -LIMIT, LIMIT
        )
        signals = add_noise(torch.stack([series, differences], 2), self.noise * self.training)
        signals = torch.cat([signals, signals[:, :, 1:].abs() - _MEAN_MAGNITUDE], 2)
        padding = self.taps - 1 - (length - 1) % self.stride
        signals = functional.pad(signals, (padding - padding // 2, padding // 2))
        patches = signals.unfold(3, self.taps, self.stride).permute(1, 0, 3, 2, 4)
        h = self.filters @ patches.reshape(n_nodes, -1, self.filters.shape[2]).mT
        h = torch.bmm(self.mixes, h.transpose(0, 1)).transpose(0, 1)
        h = h.reshape(len(self.bias), batch, -1) + self.bias[:, None, None]
        return self.blocks(functional.gelu(h))

    def _split_nodes(self, pooled: Tensor) -> Tensor:
        return pooled.unflatten(0, (-1, self.width)).permute(2, 0, 3, 1)

    def pool_segments(self, h: Tensor, n_segments: int) -> Tensor:
        """Return the means of equal time segments, ``(batch, n_nodes, n_segments, width)``."""
        return self._split_nodes(h @ make_pooling_matrix(h.shape[2], n_segments, h))

    def summarize_steps(self, h: Tensor) -> Tensor:
        """Return each node's maximum and the means of its quarters, concatenated."""
        peaks = self._split_nodes(h.max(2, keepdim=True).values)
        return torch.cat([peaks, self.pool_segments(h, N_SEGMENTS)], 2).flatten(2)


def make_pooling_matrix(n_steps: int, n_segments: int, like: Tensor) -> Tensor:
    """Return the ``(n_steps, n_segments)`` adaptive average pooling matrix, typed as `like`."""
    identity = torch.eye(n_steps, dtype=like.dtype, device=like.device)
    return functional.adaptive_avg_pool1d(identity, n_segments)


class NodeLinear(nn.Module):
    """A linear map with separate weights for each node."""

    def __init__(self, n_nodes: int, n_in: int, n_out: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(_draw_uniform(n_nodes, n_in, n_out, std=(3 * n_in) ** -0.5))

    def forward(self, h: Tensor) -> Tensor:
        """Map ``(batch, n_nodes, ..., n_in)`` to ``(batch, n_nodes, ..., n_out)``."""
        by_node = h.transpose(0, 1)
        mapped = torch.bmm(by_node.flatten(1, -2), self.weight)
        return mapped.view(*by_node.shape[:-1], -1).transpose(0, 1).contiguous()
