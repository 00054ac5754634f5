"""Graph attention (Veličković et al., 2018), guided by edge weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._loops import make_self_loops
from ._network import Architecture, GraphNetwork, GraphShape

NEGATIVE_SLOPE = 0.2


def log_weights(adjacency: Tensor) -> Tensor:
    """Return the logarithm of the weights: 0 for self-loops, minus infinity for no edge."""
    weights = adjacency + make_self_loops(adjacency)
    # The lower bound keeps the gradient of the logarithm finite.
    return weights.clamp_min(1e-30).log().masked_fill(weights == 0, -torch.inf)


def split_heads(values: Tensor, n_heads: int) -> Tensor:
    """Reshape ``(batch, n_nodes, width)`` to ``(batch, n_heads, n_nodes, width / n_heads)``."""
    return values.unflatten(-1, (n_heads, -1)).transpose(1, 2).contiguous()


class AttentionMix(nn.Module):
    """Applies attention weights. It is a module so that a forward hook can read them."""

    def forward(self, attention: Tensor, heads: Tensor) -> Tensor:
        """Weight `heads` by ``(batch, n_heads, n_nodes, n_nodes)``, and concatenate the heads."""
        return (attention @ heads).transpose(1, 2).flatten(2)


class GATLayer(nn.Module):
    """Equations 19 to 21 of Yang et al., 2025, with ``log(weight)`` added to the logits.

    A neighbour's attention is thus proportional to its edge weight, and learned edges get a
    gradient. Each head has ``width / n_heads`` features.
    """

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width, bias=False)
        #: The vector ``a`` of each head: its half for the receiver, and for the sender.
        self.score = nn.Parameter(torch.empty(n_heads, 2, width // n_heads))
        self.attend = AttentionMix()
        self.bias = nn.Parameter(torch.zeros(width))
        bound = (6 / (2 * width // n_heads + 1)) ** 0.5
        nn.init.uniform_(self.score, -bound, bound)

    def forward(self, h: Tensor, operator: Tensor) -> Tensor:
        """Aggregate ``(batch, n_nodes, width)`` along `log_weights`."""
        values = split_heads(self.linear(h), len(self.score))
        receiver, sender = (values @ self.score.mT).unbind(-1)
        logits = functional.leaky_relu(receiver[..., None] + sender[..., None, :], NEGATIVE_SLOPE)
        attention = (logits + operator[:, None]).softmax(-1)
        return self.attend(attention, values) + self.bias


class GAT(GraphNetwork):
    """A stack of `GATLayer`."""

    def __init__(self, shape: GraphShape, architecture: Architecture, n_heads: int = 1) -> None:
        self.n_heads = n_heads
        super().__init__(shape, architecture)

    def make_layer(self, index: int) -> nn.Module:
        return GATLayer(self.architecture.hidden_dim, self.n_heads)

    def operator(self, adjacency: Tensor) -> Tensor:
        return log_weights(adjacency)
