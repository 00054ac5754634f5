"""The container that is passed between graph steps."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ._graph_checks import check_block, check_layer, is_symmetric
from ._info import NO_INFO, SeriesInfo, match_channels
from ._metadata import (
    UNNAMED_BLOCK,
    UNNAMED_LAYER,
    BlockMetadata,
    GraphLayout,
    LayerMetadata,
    make_unique_name,
)
from ._reading import read_series
from ._series import (
    Series,
    get_median_length,
    read_only,
    read_only_series,
    resample_series,
    take_channels,
)
from ._validation import select_cases

if TYPE_CHECKING:
    from torch_geometric.data import Data

_Blocks = dict[str, tuple[np.ndarray, BlockMetadata]]
_Layers = dict[str, tuple[np.ndarray, LayerMetadata]]

_DEFAULT_METADATA, _RAW_METADATA = BlockMetadata(), BlockMetadata(along_time=True)


def make_complete_graph(n_cases: int, n_nodes: int) -> np.ndarray:
    """Return weights of 1 between all distinct nodes, as views of one matrix."""
    matrix = 1 - np.eye(n_nodes, dtype=np.float32)
    return np.broadcast_to(matrix, (n_cases, n_nodes, n_nodes))


class GraphBatch:
    """A graph for each case, whose nodes are the channels.

    Node steps append named blocks of features, and edge steps append named layers of weights. A
    batch is immutable and does not copy its arrays. It can be indexed by case and pickled, so
    graphs can be computed once and passed as ``X`` to searches, cross-validation and ensembles.

    Parameters
    ----------
    series : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
        The raw cases, from which edges are computed. Unequal lengths are a list of 2D arrays.
    nodes : array-like of shape (n_cases, n_channels, n_features), or dict of such, optional
        Node features, or named blocks of them. If None, classifiers use the series.
    adjacency : array-like of shape (n_cases, n_channels, n_channels), or dict of such, optional
        Non-negative edge weights with a zero diagonal, or named layers of them. Row i contains the
        incoming edges of node i. A single matrix is shared by all cases. If None, classifiers
        use the complete graph.

    Examples
    --------
    >>> graphs = GraphBatch(np.zeros((5, 2, 30)), np.ones((5, 2, 4)), [[0, 1], [1, 0]])
    >>> graphs[:3]
    GraphBatch(n_cases=3, n_nodes=2, nodes={'nodes': 4}, edges='fixed')
    """

    __slots__ = ("_blocks", "_info", "_layers", "_series")

    def __init__(self, series: Any, nodes: Any = None, adjacency: Any = None) -> None:
        self._series, self._info = read_series(series)
        self._blocks: _Blocks = {}
        self._layers: _Layers = {}
        for name, features in _as_mapping(nodes, UNNAMED_BLOCK).items():
            metadata = _RAW_METADATA if name == "raw" else _DEFAULT_METADATA
            self._blocks = self.with_nodes(name, features, metadata)._blocks
        for name, weights in _as_mapping(adjacency, UNNAMED_LAYER).items():
            self._layers = self.with_layer(name, weights)._layers

    @property
    def series(self) -> Series:
        """The raw cases: a 3D array, or a tuple of 2D arrays if their lengths differ."""
        return self._series

    @property
    def info(self) -> SeriesInfo:
        """The channel names, sampling rate and groups of labelled series."""
        return self._info

    @property
    def blocks(self) -> Mapping[str, np.ndarray]:
        """The node features by name, each ``(n_cases, n_nodes, n_features)``."""
        return MappingProxyType({name: block for name, (block, _) in self._blocks.items()})

    @property
    def block_facts(self) -> Mapping[str, BlockMetadata]:
        """The metadata of each block, by name."""
        return {name: metadata for name, (_, metadata) in self._blocks.items()}

    @property
    def nodes(self) -> np.ndarray | None:
        """All blocks concatenated, ``(n_cases, n_nodes, n_features)``; None without blocks."""
        blocks = list(self.blocks.values())
        if len(blocks) > 1:
            return read_only(np.concatenate(blocks, axis=2))
        return blocks[0] if blocks else None

    @property
    def layers(self) -> Mapping[str, np.ndarray]:
        """The edge weights by name, each ``(n_cases, n_nodes, n_nodes)``."""
        shape = len(self), self.n_nodes, self.n_nodes
        return MappingProxyType(
            {
                name: np.broadcast_to(weights[0], shape) if metadata.shared else weights
                for name, (weights, metadata) in self._layers.items()
            }
        )

    @property
    def layer_facts(self) -> Mapping[str, LayerMetadata]:
        """The metadata of each layer, by name."""
        return {name: metadata for name, (_, metadata) in self._layers.items()}

    @property
    def adjacency(self) -> np.ndarray | None:
        """The weights of the only layer; None before any edge step. See `layers` for several."""
        if len(self._layers) > 1:
            raise ValueError(
                f"The batch has the edge layers {list(self._layers)}, so it has no single"
                f" adjacency. Select one layer, as in .layers[{next(iter(self._layers))!r}]."
            )
        return next(iter(self.layers.values()), None)

    @property
    def learned_edges(self) -> LayerMetadata | None:
        """The metadata of the layer that a network learns, or None."""
        return next((metadata for _, metadata in self._layers.values() if metadata.learned), None)

    @property
    def n_nodes(self) -> int:
        """The number of channels."""
        return len(self._series[0])

    @property
    def shape(self) -> tuple[int]:
        """``(n_cases,)``, since scikit-learn treats a batch as a vector of graphs."""
        return (len(self),)

    @property
    def layout(self) -> GraphLayout:
        """The names and widths of the blocks, and the names and metadata of the layers."""
        widths = tuple((name, block.shape[2]) for name, (block, _) in self._blocks.items())
        return GraphLayout(widths, tuple(self.layer_facts.items()))

    def with_nodes(
        self, name: str, features: Any, facts: BlockMetadata = _DEFAULT_METADATA
    ) -> "GraphBatch":
        """Return a batch with one more block. A duplicate `name` gets a numeric suffix."""
        block = check_block(name, features, len(self), self.n_nodes)
        blocks = {**self._blocks, make_unique_name(name, self._blocks): (block, facts)}
        return _make_batch(self._series, self._info, blocks, self._layers)

    def with_raw_nodes(self, series: np.ndarray) -> "GraphBatch":
        """Return a batch whose only block is `series`, its cases resampled to one length."""
        return _make_batch(
            self._series, self._info, {"raw": (read_only(series), _RAW_METADATA)}, self._layers
        )

    def with_default_nodes(self) -> "GraphBatch":
        """Return this batch; if it has no block, add the series at the median length as one."""
        if self._blocks:
            return self
        return self.with_raw_nodes(resample_series(self._series, get_median_length(self._series)))

    def with_layer(
        self, name: str, weights: Any, facts: LayerMetadata | None = None
    ) -> "GraphBatch":
        """Return a batch with one more layer. A duplicate `name` gets a numeric suffix.

        ``shared`` is inferred from `weights`. If `facts` is None, ``directed`` is also inferred.
        """
        weights, is_shared = check_layer(weights, len(self), self.n_nodes)
        facts = facts or LayerMetadata(directed=not is_symmetric(weights))
        if facts.learned and self.learned_edges is not None:
            raise ValueError(
                f"A network learns one layer of edges, but {name!r} is a second learned layer. Use"
                " AdaptiveAdjacency once."
            )
        layer = weights, facts if facts.shared == is_shared else replace(facts, shared=is_shared)
        layers = {**self._layers, make_unique_name(name, self._layers): layer}
        return _make_batch(self._series, self._info, self._blocks, layers)

    def without_layers(self) -> "GraphBatch":
        """Return a batch with the same nodes and no edges."""
        return _make_batch(self._series, self._info, self._blocks, {})

    def with_adjacency(self, adjacency: Any) -> "GraphBatch":
        """Return a batch in which `adjacency` replaces all layers."""
        return self.without_layers().with_layer(UNNAMED_LAYER, adjacency)

    def arranged_as(self, fitted: GraphLayout) -> "GraphBatch | None":
        """Rename and reorder blocks and layers to match `fitted`; None if they are incompatible."""
        if (layout := self.layout) == fitted:
            return self
        layer_names = layout.find_layers(fitted.layers)
        if layer_names is None or not layout.has_blocks_of(fitted):
            return None
        blocks = dict(zip(dict(fitted.widths), self._blocks.values(), strict=True))
        layers = dict(
            zip(dict(fitted.layers), map(self._layers.__getitem__, layer_names), strict=True)
        )
        return _make_batch(self._series, self._info, blocks, layers)

    def to_pyg(self, y: Any = None) -> list["Data"]:
        """Convert to PyTorch Geometric graphs.

        Parameters
        ----------
        y : array-like of shape (n_cases,), optional
            Numeric targets, stored as each graph's ``y``.

        Returns
        -------
        list of torch_geometric.data.Data
            With float32 ``x``, and ``edge_index`` and ``edge_weight`` for the non-zero edges.
            With several layers, ``edge_attr`` replaces ``edge_weight`` and has a column for each.
        """
        import torch
        from torch_geometric.data import Data

        nodes = np.concatenate([*self.with_default_nodes().blocks.values()], axis=2)
        layers = [*self.layers.values()] or [make_complete_graph(len(self), self.n_nodes)]
        if y is not None:
            y = np.asarray(y)
            if y.dtype.kind not in "biuf" or y.shape != self.shape:
                raise ValueError(
                    f"y must be {len(self)} numbers, got {y.dtype} of shape {y.shape}. Encode"
                    " labels with sklearn.preprocessing.LabelEncoder."
                )
        graphs = []
        for i, features in enumerate(nodes):
            weights = np.stack([layer[i] for layer in layers], axis=2)
            target, source = np.nonzero(weights.any(axis=2))
            values = torch.tensor(weights[target, source], dtype=torch.float32)
            edges = {"edge_attr": values} if len(layers) > 1 else {"edge_weight": values[:, 0]}
            graphs.append(
                Data(
                    x=torch.tensor(features, dtype=torch.float32),
                    edge_index=torch.tensor(np.stack([source, target])),
                    **edges,
                    y=None if y is None else torch.tensor(y[i : i + 1]),
                )
            )
        return graphs

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, key: Any) -> "GraphBatch":
        """Select cases by integer, slice, index array or mask. The result is a batch."""
        series, rows = select_cases(self._series, key)
        blocks = {name: (block[rows], metadata) for name, (block, metadata) in self._blocks.items()}
        layers = {name: (w if f.shared else w[rows], f) for name, (w, f) in self._layers.items()}
        return _make_read_only_batch(series, self._info.take_cases(rows), blocks, layers)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "A GraphBatch is not an array. Pass it to a graph step, a network or"
            " GraphRidgeClassifier, or use its .series, .nodes or .adjacency. Channel selection"
            " comes before the graph steps; AutoGraphClassifier and Z-Time steps accept series."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _make_read_only_batch, (self._series, self._info, self._blocks, self._layers)

    def __repr__(self) -> str:
        edges: Any = list(self._layers) or None
        if len(self._layers) == 1:
            edges = "learned" if self.learned_edges else "fixed"
        return (
            f"GraphBatch(n_cases={len(self)}, n_nodes={self.n_nodes},"
            f" nodes={dict(self.layout.widths) or None}, edges={edges!r})"
        )

    def _take_channels(self, order: list[int]) -> "GraphBatch":
        if mixed := [name for name, metadata in self.block_facts.items() if metadata.sources]:
            raise ValueError(
                "The channels of X differ from the training channels, and its features"
                f" {mixed[0]!r} mix channels. Compute the graphs with the steps that were fitted"
                " in training."
            )
        blocks = {
            name: (block[:, order], metadata) for name, (block, metadata) in self._blocks.items()
        }
        layers = {name: (w[:, order][..., order], f) for name, (w, f) in self._layers.items()}
        return _make_read_only_batch(
            take_channels(self._series, order), self._info.take_channels(order), blocks, layers
        )


def _as_mapping(arrays: Any, default: str) -> Mapping[str, Any]:
    return {} if arrays is None else arrays if isinstance(arrays, Mapping) else {default: arrays}


def _make_batch(series: Series, info: SeriesInfo, blocks: _Blocks, layers: _Layers) -> GraphBatch:
    """Build a batch from validated, read-only arrays."""
    batch = GraphBatch.__new__(GraphBatch)
    batch._series, batch._info, batch._blocks, batch._layers = series, info, blocks, layers
    return batch


def _make_read_only_batch(
    series: Series, info: SeriesInfo, blocks: _Blocks, layers: _Layers
) -> GraphBatch:
    """Build a batch from read-only views of validated arrays."""
    blocks = {name: (read_only(block), metadata) for name, (block, metadata) in blocks.items()}
    layers = {name: (read_only(weights), metadata) for name, (weights, metadata) in layers.items()}
    return _make_batch(read_only_series(series), info, blocks, layers)


def as_graph_batch(
    X: Any, fitted: SeriesInfo = NO_INFO, estimator_name: str = "", *, training: bool = False
) -> GraphBatch:
    """Wrap the result of `read_series`, or match the channels of an existing batch to `fitted`."""
    if not isinstance(X, GraphBatch):
        return _make_batch(*read_series(X, fitted, estimator_name, training=training), {}, {})
    order = match_channels(X.info, fitted, estimator_name) if X.info.is_labelled else None
    return X if order is None else X._take_channels(order)
