"""Spatio-temporal graph convolution (Yu, Yin and Zhu, 2018).

Hidden features are ``(batch, n_nodes, n_steps, width)``. Convolutions and pooling treat this tensor
as a channels-last image, which avoids a copy and minimises their run time.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._encoders import ConvEncoder
from ._gcn import GCNLayer, normalized_adjacency
from ._network import Architecture, GraphNetwork, GraphShape
from ._noise import apply_dropout
from ._temporal import NodeLinear

_N_SEGMENTS = 4
# The convolutional encoder has extracted the local features, so the blocks work on this many steps.
_N_CONV_STEPS = 8


def _as_image(h: Tensor) -> Tensor:
    return h.permute(0, 3, 1, 2)


def _from_image(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1)


class TemporalGate(nn.Module):
    """``(P + H) * sigmoid(Q)``, with P and Q from a causal convolution of H.

    This is equation 22 of Yang et al., 2025, padded so that it keeps the length.
    """

    residual: Tensor

    def __init__(self, width: int, kernel_size: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, 2 * width, (1, kernel_size))
        self.convolution.to(memory_format=torch.channels_last)
        # Adding H to P is adding the identity to the newest tap, which saves a pass over H.
        residual = torch.zeros_like(self.convolution.weight)
        residual[:width, :, 0, -1] = torch.eye(width)
        self.register_buffer("residual", residual, persistent=False)

    def forward(self, h: Tensor) -> Tensor:
        """Gate ``(batch, n_nodes, n_steps, width)``."""
        past = _as_image(functional.pad(h, (0, 0, self.residual.shape[-1] - 1, 0)))
        weight = self.convolution.weight + self.residual
        return functional.glu(_from_image(functional.conv2d(past, weight, self.convolution.bias)))


class STGCNBlock(nn.Module):
    """A residual `GCNLayer` between two `TemporalGate`: equation 23 of Yang et al., 2025.

    Given `n_nodes`, it ends by normalising each step over all nodes and features.
    """

    def __init__(self, width: int, kernel_size: int, n_nodes: int | None = None) -> None:
        super().__init__()
        self.before = TemporalGate(width, kernel_size)
        self.spatial = GCNLayer(width)
        self.after = TemporalGate(width, kernel_size)
        self.norm = None if n_nodes is None else nn.LayerNorm([n_nodes, width])

    def forward(self, h: Tensor, operator: Tensor) -> Tensor:
        """Transform ``(batch, n_nodes, n_steps, width)``, given a `normalized_adjacency`."""
        h = self.before(h)
        h = self.after(h + self.spatial(h, operator).relu())
        return h if self.norm is None else self.norm(h.transpose(1, 2)).transpose(1, 2).contiguous()


class STGCN(GraphNetwork):
    """A strided causal convolution, `STGCNBlock` with pooling between them, and a summary."""

    def __init__(
        self,
        shape: GraphShape,
        architecture: Architecture,
        kernel_size: int = 3,
        max_length: int = 64,
        time_pool: str = "pyramid",
        block_norm: bool = False,
    ) -> None:
        self.kernel_size = kernel_size
        self.stride = -(-shape.n_features // max_length)
        self.time_pool = time_pool
        self.block_norm = block_norm
        super().__init__(shape, architecture)

    def make_layer(self, index: int) -> nn.Module:
        n_nodes = self.shape.n_nodes if self.block_norm else None
        return STGCNBlock(self.architecture.hidden_dim, self.kernel_size, n_nodes)

    def make_encoder(self) -> nn.Linear:
        return nn.Linear(max(2 * self.stride, self.kernel_size), self.architecture.hidden_dim)

    def build_modules(self) -> int:
        width = self.architecture.hidden_dim
        if isinstance(self.encoder, ConvEncoder):
            self.step_encoder = NodeLinear(self.shape.n_nodes, self.encoder.temporal.width, width)
        if self.time_pool == "mean":
            return width
        if self.architecture.encoder == "linear":
            self.whole_encoder = super().make_encoder()
        return (2 + _N_SEGMENTS) * width

    def operator(self, adjacency: Tensor) -> Tensor:
        return normalized_adjacency(adjacency, self.shape.directed)

    def _encode_steps(self, nodes: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return each node's features at each step and, for the pyramid, of its whole input."""
        if isinstance(self.encoder, ConvEncoder):
            steps = self.encoder.encode_steps(nodes)
            segment_means = self.encoder.temporal.pool_segments(
                steps, min(steps.shape[2], _N_CONV_STEPS)
            )
            h, node_summary = self.step_encoder(segment_means), self.encoder(nodes, steps)
            return (
                (h + node_summary[:, :, None], None)
                if self.time_pool == "mean"
                else (h, node_summary)
            )
        if not isinstance(self.encoder, nn.Linear):  # A custom encoder returns a single step.
            node_summary = self.encoder(nodes)
            return node_summary[:, :, None], node_summary
        window = self.encoder.in_features
        padding = window - 1 - (nodes.shape[2] - 1) % self.stride
        h = self.encoder(functional.pad(nodes, (padding, 0)).unfold(2, window, self.stride))
        return h, None if self.time_pool == "mean" else self.whole_encoder(nodes)

    def embed(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        h, node_summary = self._encode_steps(nodes)
        if self.time_pool == "mean":
            h = self.add_context(h.movedim(2, 0), graph).movedim(0, 2)
        for index, block in enumerate(self.layers):
            if index and h.shape[2] > _N_SEGMENTS:
                h = _from_image(functional.avg_pool2d(_as_image(h), (1, 2), ceil_mode=True))
            h = apply_dropout(block(h, graph["operator"]), self.architecture.dropout, self.training)
        if self.time_pool == "mean" or node_summary is None:
            return h.mean(2)
        segment_means = _from_image(
            functional.adaptive_avg_pool2d(_as_image(h), (h.shape[1], _N_SEGMENTS))
        )
        peak = _from_image(functional.max_pool2d(_as_image(h), (1, h.shape[2])))
        node_summary = self.add_context(node_summary, graph).relu()
        return torch.cat([segment_means.flatten(2), peak.flatten(2), node_summary], -1)
