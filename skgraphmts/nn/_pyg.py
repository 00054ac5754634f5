"""PyTorch Geometric's layers inside a `GraphNetwork`."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor, nn

from ._network import Architecture, GraphNetwork, GraphShape
from ._pyg_compat import patch_pyg

# isort: split
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.utils import to_dense_batch

patch_pyg()


def to_sparse(adjacency: Tensor) -> tuple[Tensor, Tensor]:
    """Return the ``edge_index`` and the weights of a batch, as one disjoint union of graphs."""
    case, target, source = adjacency.nonzero(as_tuple=True)
    case_offsets = case * adjacency.shape[1]
    return torch.stack([case_offsets + source, case_offsets + target]), adjacency[
        case, target, source
    ]


def _make_batch_vector(h: Tensor) -> Tensor:
    return torch.arange(len(h), device=h.device).repeat_interleave(h.shape[1])


def _call_sparse_layer(layer: nn.Module, h: Tensor, edges: tuple[Tensor, Tensor]) -> object:
    """Call a sparse layer with the weights and the batch vector, if its signature has them."""
    parameters, kwargs = signature(layer.forward).parameters, {}
    if "edge_weight" in parameters:
        kwargs["edge_weight"] = edges[1]
    elif "edge_attr" in parameters and (
        getattr(layer, "edge_dim", None) == 1 or parameters["edge_attr"].default is Parameter.empty
    ):
        kwargs["edge_attr"] = edges[1][:, None]
    if "batch" in parameters:
        kwargs["batch"] = _make_batch_vector(h)
    return layer(h.flatten(0, 1), edges[0], **kwargs)


def is_dense(layer: nn.Module) -> bool:
    """Return whether the PyG `layer` takes a dense adjacency."""
    return bool({"adj", "adjacency"} & signature(layer.forward).parameters.keys())


class _AggregationReadout(nn.Module):
    def __init__(self, aggregation: Aggregation, width: int) -> None:
        super().__init__()
        self.aggregation = aggregation
        with torch.no_grad():
            self.out_features = self(torch.zeros(2, 2, width)).shape[1]

    def forward(self, h: Tensor) -> Tensor:
        return self.aggregation(h.flatten(0, 1), _make_batch_vector(h), dim_size=len(h))


class PyGNetwork(GraphNetwork):
    """A stack of any PyG convolution, sparse or dense, and optionally a PyG pooling layer.

    Parameters
    ----------
    make_conv : callable
        Maps the width to a layer with that input and output width.
    make_pool : callable, optional
        Maps the width to a layer that drops or merges nodes before the readout, or to an
        aggregation, which replaces the readout.
    """

    def __init__(
        self,
        shape: GraphShape,
        architecture: Architecture,
        make_conv: Callable[[int], nn.Module],
        make_pool: Callable[[int], nn.Module] | None = None,
    ) -> None:
        self._factories = make_conv, make_pool
        super().__init__(shape, architecture)
        del self._factories

    def make_layer(self, index: int) -> nn.Module:
        return self._factories[0](self.architecture.hidden_dim)

    def make_readout(self, width: int) -> nn.Module:
        make_pool = self._factories[1]
        pool = None if make_pool is None else make_pool(width)
        self.pool = None if isinstance(pool, Aggregation) else pool
        if isinstance(pool, Aggregation):
            return _AggregationReadout(pool, width)
        return super().make_readout(width)

    def operator(self, adjacency: Tensor) -> Tensor:
        return adjacency

    def pool_graph(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        if self.training or self.pool is None or len(nodes) == 1:
            return super().pool_graph(nodes, graph)
        # Pooling layers sort the scores of a whole batch, and break ties differently for each
        # batch. Predicting one case at a time makes the result independent of the other cases.
        cases = (
            {key: tensor[i : i + 1] for key, tensor in graph.items()} for i in range(len(nodes))
        )
        return torch.cat([*map(super().pool_graph, nodes.split(1), cases)])

    def embed(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        return self.propagate_messages(self.encode_nodes(nodes, graph), graph["operator"])

    def propagate_messages(self, h: Tensor, adjacency: Tensor) -> Tensor:
        """Apply the convolutions, and any layer that drops or merges nodes."""
        dense = is_dense(self.layers[0])
        if not dense or self.pool is not None:
            edges = to_sparse(adjacency)
        for layer in self.layers:
            messages = layer(h, adjacency) if dense else _call_sparse_layer(layer, h, edges)
            if not isinstance(messages, Tensor) or messages.numel() != h.numel():
                raise ValueError(
                    f"conv must return hidden_dim={h.shape[2]} features for each node, got"
                    f" {getattr(messages, 'shape', type(messages))}. With several heads, pass"
                    f" conv_params={{'heads': ..., 'concat': False}}."
                )
            h = h + self.apply_activation(messages.reshape(h.shape))
        return (
            h
            if self.pool is None
            else self._pad_pooled_nodes(h, _call_sparse_layer(self.pool, h, edges))
        )

    def try_layers(self) -> None:
        """Run two small graphs through the layers, to detect layers that require other inputs."""
        n_nodes = min(self.shape.n_nodes, 3)
        operator = (1 - torch.eye(n_nodes)).expand(2, -1, -1)
        with torch.no_grad():
            self.eval().propagate_messages(
                torch.ones(2, n_nodes, self.architecture.hidden_dim), operator
            )

    def _pad_pooled_nodes(self, h: Tensor, result: Any) -> Tensor:
        """Return the pooled nodes in the shape of `h`, with zeros for the removed nodes."""
        if len(result) > 4:  # Selection layers also return the indices of the selected nodes.
            return torch.zeros_like(h).flatten(0, 1).index_copy(0, result[4], result[0]).view_as(h)
        order = result[2].argsort(stable=True)
        size = {"batch_size": len(h), "max_num_nodes": h.shape[1]}
        return to_dense_batch(result[0][order], result[2][order], **size)[0]
