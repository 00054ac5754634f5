"""Mixing several layers of edges into one adjacency."""

import torch
from torch import Tensor, nn

# Multiplies the gates, so that a few hundred small steps can favour one layer strongly.
_GATE_GAIN = 5.0


class LayerMixer(nn.Module):
    """A weighted mean of the layers, with learned weights that are initially equal.

    Attributes
    ----------
    factors : Tensor of shape (n_layers,)
        Set before training, so that no layer's weights are far above 1.
    """

    factors: Tensor

    def __init__(self, n_layers: int) -> None:
        super().__init__()
        self.gates = nn.Parameter(torch.zeros(n_layers))
        self.register_buffer("factors", torch.ones(n_layers))

    def forward(self, layers: Tensor) -> Tensor:
        """Map ``(batch, n_layers, n_nodes, n_nodes)`` to ``(batch, n_nodes, n_nodes)``."""
        weights = (_GATE_GAIN * self.gates).softmax(0) * self.factors
        return (layers * weights[:, None, None]).sum(1)
