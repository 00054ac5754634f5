"""Graph attention with a vector on each edge (MEGAT, section III-C5 of Yang et al., 2025)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._gat import NEGATIVE_SLOPE, AttentionMix, log_weights, split_heads
from ._network import Architecture, GraphNetwork, GraphShape


def strongest_neighbors(adjacency: Tensor, max_neighbors: int) -> Tensor:
    """Return the index of each node and then of its neighbours by descending edge weight.

    The shape is ``(batch, n_nodes, min(n_nodes, max_neighbors + 1))``. Among equal weights
    the subsequent channel indices take precedence, so a complete graph does not always select
    channel 0.
    """
    n_nodes = adjacency.shape[-1]
    nodes = torch.arange(n_nodes, device=adjacency.device)
    cyclic_order = ((nodes[:, None] + nodes) % n_nodes).expand(adjacency.shape)
    if n_nodes <= max_neighbors + 1:
        return cyclic_order
    others = cyclic_order[..., 1:]
    order = adjacency.detach().gather(-1, others).argsort(dim=-1, descending=True, stable=True)
    return torch.cat([cyclic_order[..., :1], others.gather(-1, order[..., :max_neighbors])], -1)


def _gather_neighbors(values: Tensor, neighbors: Tensor) -> Tensor:
    """Gather ``(batch, n_nodes, ...)`` into ``(batch, n_nodes, n_neighbors, ...)``."""
    n_cases, n_nodes, _ = neighbors.shape
    case_offsets = torch.arange(0, n_cases * n_nodes, n_nodes, device=neighbors.device)
    index = (neighbors + case_offsets[:, None, None]).flatten()
    return values.flatten(0, 1).index_select(0, index).unflatten(0, neighbors.shape)


class EdgeEncoder(nn.Module):
    """Make edge vectors from node features by two rounds of cross-attention.

    A convolution over the nodes gives global tokens G. Each node's local tokens attend to G, giving
    F_i. The vector of the edge (i, j) is the mean over tokens of F_i attending to F_j.
    """

    def __init__(self, n_nodes: int, width: int, edge_dim: int, n_tokens: int) -> None:
        super().__init__()
        self.n_tokens = n_tokens
        self.over_nodes = nn.Linear(n_nodes, n_tokens)
        self.node_tokens = nn.Linear(width, n_tokens * edge_dim)
        self.global_key_value = nn.Linear(width, 2 * edge_dim)
        self.query_key_value = nn.Linear(edge_dim, 3 * edge_dim)

    def forward(self, h: Tensor, neighbors: Tensor) -> Tensor:
        """Return ``(batch, n_nodes, n_neighbors, edge_dim)``."""
        n_cases, n_nodes, n_neighbors = neighbors.shape
        key, value = self.global_key_value(self.over_nodes(h.mT).mT).chunk(2, -1)
        scale = key.shape[-1] ** -0.5
        local_tokens = self.node_tokens(h).view(n_cases, n_nodes * self.n_tokens, -1)
        # Tokens are few, and a softmax over a short axis is fast only if that is not the last.
        tokens = local_tokens + (scale * key @ local_tokens.mT).softmax(1).mT @ value

        projections = self.query_key_value(tokens).view(n_cases, n_nodes, self.n_tokens, -1)
        query, key, value = projections.chunk(3, -1)
        logits = (scale * query) @ _gather_neighbors(key, neighbors).flatten(2, 3).mT
        logits = logits.view(n_cases * n_nodes, self.n_tokens, n_neighbors, self.n_tokens)
        weights = logits.permute(3, 1, 0, 2).softmax(0).mean(1)
        weights = weights.permute(1, 2, 0).reshape(*neighbors.shape, self.n_tokens, 1)
        return (weights * _gather_neighbors(value, neighbors)).sum(3)


class MEGATLayer(nn.Module):
    """Score neighbours, and update the edge vectors, from ``[h_i, h_j, e_ij]``.

    One linear map of the triple computes the scores and the updates. The map is split into three
    terms, so that the node terms are computed once per node and not once per edge. As in
    `GATLayer`, ``log(weight)`` is added to the logits.
    """

    def __init__(self, width: int, edge_dim: int, n_heads: int, updates_edges: bool) -> None:
        super().__init__()
        self.n_heads = n_heads
        n_outputs = n_heads + edge_dim * updates_edges
        self.linear = nn.Linear(width, width)
        self.from_nodes = nn.Linear(width, 2 * n_outputs, bias=False)
        self.attend = AttentionMix()
        self.from_edge = nn.Linear(edge_dim, n_outputs)

    def forward(
        self, h: Tensor, edges: Tensor, neighbors: Tensor, operator: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the messages and the edges, given the neighbours' log weights."""
        receiver, sender = self.from_nodes(h).chunk(2, -1)
        triple = self.from_edge(edges) + receiver[:, :, None] + _gather_neighbors(sender, neighbors)
        triple = functional.leaky_relu(triple, NEGATIVE_SLOPE)
        logits, update = triple.split([self.n_heads, triple.shape[-1] - self.n_heads], -1)
        weights = (logits.permute(0, 3, 1, 2) + operator[:, None]).softmax(-1)
        attention = weights.new_zeros(*weights.shape[:3], h.shape[1])
        attention = attention.scatter(-1, neighbors[:, None].expand(weights.shape), weights)
        messages = self.attend(attention, split_heads(self.linear(h), self.n_heads))
        return messages, edges + update if update.numel() else edges


class MEGAT(GraphNetwork):
    """An `EdgeEncoder` and a stack of `MEGATLayer`, over each node's highest-weight edges."""

    def __init__(
        self,
        shape: GraphShape,
        architecture: Architecture,
        n_heads: int = 1,
        edge_dim: int = 8,
        n_tokens: int = 2,
        max_neighbors: int = 32,
    ) -> None:
        self.n_heads = n_heads
        self.edge_dim = edge_dim
        self.n_tokens = n_tokens
        self.max_neighbors = max_neighbors
        super().__init__(shape, architecture)

    def make_layer(self, index: int) -> nn.Module:
        is_last = index == self.architecture.n_layers - 1
        return MEGATLayer(self.architecture.hidden_dim, self.edge_dim, self.n_heads, not is_last)

    def build_modules(self) -> int:
        width = self.architecture.hidden_dim
        self.edge_encoder = EdgeEncoder(self.shape.n_nodes, width, self.edge_dim, self.n_tokens)
        return width

    def operator(self, adjacency: Tensor) -> Tensor:
        return log_weights(adjacency)

    def make_graph_inputs(self, adjacency: Tensor) -> dict[str, Tensor]:
        neighbors = strongest_neighbors(adjacency, self.max_neighbors)
        return {"neighbors": neighbors, "operator": self.operator(adjacency).gather(-1, neighbors)}

    def embed(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        h = self.encode_nodes(nodes, graph)
        edges = self.edge_encoder(h, graph["neighbors"])
        for layer in self.layers:
            messages, edges = layer(h, edges, graph["neighbors"], graph["operator"])
            h = h + self.apply_activation(messages)
        return h
