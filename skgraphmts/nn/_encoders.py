"""The convolutional and custom encoders of node features."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from ._temporal import N_SEGMENTS, NodeLinear, TemporalEncoder


class ConvEncoder(nn.Module):
    """A `TemporalEncoder` of the features in `times`, plus a linear map of all features."""

    def __init__(
        self, n_nodes: int, n_features: int, times: range, width: int, noise: float
    ) -> None:
        super().__init__()
        self.times = times
        self.temporal = TemporalEncoder(n_nodes, len(times), noise)
        self.linear = NodeLinear(n_nodes, (1 + N_SEGMENTS) * self.temporal.width, width)
        self.whole = nn.Linear(n_features, width)

    def encode_steps(self, nodes: Tensor) -> Tensor:
        """Return the features at each step, as `TemporalEncoder` returns them."""
        return self.temporal(nodes[..., self.times.start : self.times.stop])

    def forward(self, nodes: Tensor, steps: Tensor | None = None) -> Tensor:
        """Map ``(batch, n_nodes, n_features)`` to ``(batch, n_nodes, width)``."""
        h = self.linear(
            self.temporal.summarize_steps(self.encode_steps(nodes) if steps is None else steps)
        )
        return h + self.whole(nodes)


class CustomEncoder(nn.Module):
    """A deep copy of a custom `module`, and a linear map from its output to `width`."""

    def __init__(self, module: nn.Module, n_nodes: int, n_features: int, width: int) -> None:
        super().__init__()
        self.own, example = deepcopy(module).cpu(), torch.zeros(2, n_nodes, n_features)
        message = (
            "encoder must map (batch, n_nodes, n_features) to (batch, n_nodes, any width), but for"
            f" an input of shape {tuple(example.shape)}"
        )
        try:
            with torch.no_grad():
                output = self.own.eval()(example)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise ValueError(f"{message} encoder raised: {error}") from error
        if not isinstance(output, Tensor) or output.ndim != 3 or output.shape[:2] != (2, n_nodes):
            raise ValueError(
                f"{message} encoder returned {getattr(output, 'shape', type(output))}."
            )
        self.linear = nn.Linear(output.shape[2], width)

    def forward(self, nodes: Tensor) -> Tensor:
        """Map ``(batch, n_nodes, n_features)`` to ``(batch, n_nodes, width)``."""
        return self.linear(self.own(nodes))
