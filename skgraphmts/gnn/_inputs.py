"""Conversion of a `GraphBatch` to a network's input tensors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..data._graph_batch import GraphBatch, make_complete_graph
from ..data._metadata import UNNAMED_LAYER, GraphLayout
from ..nn import GraphNetwork
from ..utils._memory import compute_chunk_size


@dataclass(frozen=True)
class GraphArrays:
    """The arrays of a batch that a network takes.

    Attributes
    ----------
    blocks : dict of ndarray
    layers : dict of ndarray
        The layers of edges that are not learned; the complete graph if the batch has no layer.
    shared : tuple of bool
        Whether all cases have the same weights, for each of `layers`.
    series : ndarray or None
        The series at one length, if the network learns a layer from them.
    time_features : range
        The feature indices of the first block with a time axis; may be empty.
    """

    blocks: dict[str, np.ndarray]
    layers: dict[str, np.ndarray]
    shared: tuple[bool, ...]
    series: np.ndarray | None
    time_features: range

    @classmethod
    def from_graphs(
        cls, graphs: GraphBatch, layout: GraphLayout, series: np.ndarray | None
    ) -> "GraphArrays":
        """Extract the arrays of `graphs`, which must have blocks. `layout` is from training."""
        fixed = {name: metadata.shared for name, metadata in layout.layers if not metadata.learned}
        layers = {name: graphs.layers[name] for name in fixed}
        shared = tuple(fixed[name] and graphs.layer_facts[name].shared for name in fixed)
        if not layout.layers:
            layers, shared = (
                {UNNAMED_LAYER: make_complete_graph(len(graphs), graphs.n_nodes)},
                (True,),
            )
        start, time_features = 0, range(0)
        for (_, width), metadata in zip(layout.widths, graphs.block_facts.values(), strict=True):
            if metadata.along_time and not time_features:
                time_features = range(start, start + width)
            start += width
        return cls(dict(graphs.blocks), layers, shared, series, time_features)

    def __len__(self) -> int:
        return len(next(iter(self.blocks.values())))

    @property
    def widths(self) -> dict[str, int]:
        """The number of features in each block."""
        return {name: block.shape[2] for name, block in self.blocks.items()}

    @property
    def shares_edges(self) -> bool:
        """Whether all cases have the same edges."""
        return self.series is None and all(self.shared)

    def swap_channels(
        self, index: np.ndarray, donors: np.ndarray, channels: np.ndarray
    ) -> "GraphArrays":
        """Return the cases at `index`, with the features and edges of `channels` from `donors`."""

        def swap_rows(array: np.ndarray) -> np.ndarray:
            mixed = array[index]
            mixed[:, channels] = array[donors[:, None], channels]
            return mixed

        layers = {name: swap_rows(layer) for name, layer in self.layers.items()}
        for name, layer in layers.items():
            layer[..., channels] = self.layers[name][donors][..., channels]
        blocks = {name: swap_rows(block) for name, block in self.blocks.items()}
        series = None if self.series is None else swap_rows(self.series)
        return replace(self, blocks=blocks, layers=layers, series=series)

    def replace_nodes(self, mask: np.ndarray, values: np.ndarray) -> "GraphArrays":
        """Return the cases with the nodes in `mask` set to `values`, ``(n_nodes, n_features)``."""
        by_block = np.split(values, np.cumsum([*self.widths.values()])[:-1], axis=1)
        blocks = {
            name: np.where(mask[..., None], block_values.astype(block.dtype), block)
            for (name, block), block_values in zip(self.blocks.items(), by_block, strict=True)
        }
        return replace(self, blocks=blocks)

    def load_nodes(self, index: np.ndarray, device: torch.device) -> Tensor:
        """Return a copy of the node features at `index`, with the blocks concatenated."""
        arrays = [block[index] for block in self.blocks.values()]
        return torch.from_numpy(arrays[0] if len(arrays) == 1 else np.concatenate(arrays, 2)).to(
            device
        )

    def load_edges(
        self, index: np.ndarray, device: torch.device
    ) -> tuple[Tensor | None, Tensor | None]:
        """Return the stacked layers and series at `index`, for `GraphNetwork.prepare_edges`."""
        arrays = [layer[index] for layer in self.layers.values()]
        stack = np.stack(arrays, 1) if len(arrays) > 1 else arrays[0][:, None] if arrays else None
        series = None if self.series is None else self.series[index]
        first, second = (
            None if a is None else torch.from_numpy(a).to(device) for a in (stack, series)
        )
        return first, second

    def iter_prepared(
        self, network: GraphNetwork, index: np.ndarray, device: torch.device, max_cases: int
    ) -> Iterator[dict[str, Tensor]]:
        """Yield the network's inputs for the cases at `index`, in chunks of bounded size.

        Inputs that depend only on shared edges are computed for one case and broadcast.
        """
        shape = network.shape
        per_node = shape.n_features + shape.n_nodes * len(self.layers) + (shape.n_timepoints or 0)
        step = max(1, min(max_cases, compute_chunk_size(shape.n_nodes * per_node)))
        shared = (
            network.prepare_edges(*self.load_edges(index[:1], device))
            if self.shares_edges
            else None
        )
        for start in range(0, len(index), step):
            cases = index[start : start + step]
            if shared is None:
                yield network.prepare_inputs(
                    self.load_nodes(cases, device), *self.load_edges(cases, device)
                )
            else:
                graph = {
                    key: tensor.expand(len(cases), *tensor.shape[1:])
                    for key, tensor in shared.items()
                }
                yield {"nodes": network.node_scaler(self.load_nodes(cases, device)), **graph}
