"""The base class of the networks: all modules other than their graph layers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._adaptive import AdaptiveEdges, StaticEdges
from ._encoders import ConvEncoder, CustomEncoder
from ._mixer import LayerMixer
from ._noise import add_noise, apply_dropout, augment_series, drop_cases, warp_time
from ._readout import Readout
from ._scaler import Scaler

# With the convolutional encoder, the edge rows are zeroed in this fraction of the training cases.
_ROW_DROPOUT = 0.5


@dataclass(frozen=True)
class GraphShape:
    """The properties of a network that the training data determines.

    `n_classes` is the number of outputs, which for a regressor are its targets.
    `time_features` is the index range of the node features that are the raw series, if any.
    `n_timepoints` is set only if the network learns its edges from series of that length;
    `threshold` and `top_k` then sparsify them. `shared_layers` indicates, for each fixed edge
    layer, whether all cases have the same weights. `static` makes the learned layer one graph for
    all cases. `directed` indicates whether any fixed layer is directed.
    """

    n_nodes: int
    n_features: int
    n_classes: int
    time_features: range = range(0)
    n_timepoints: int | None = None
    threshold: float | None = None
    top_k: int | None = None
    shared_layers: tuple[bool, ...] = (False,)
    static: bool = False
    directed: bool = False

    @property
    def row_layers(self) -> list[int]:
        """The indices of the layers that differ between cases. A learned layer comes last."""
        shared = self.shared_layers + (self.static,) * (self.n_timepoints is not None)
        return [i for i, is_shared in enumerate(shared) if not is_shared]

    @property
    def n_edge_layers(self) -> int:
        """The number of layers of edges, including a learned layer."""
        return len(self.shared_layers) + (self.n_timepoints is not None)


@dataclass(frozen=True)
class Architecture:
    """The hyperparameters of a network; see `skgraphmts.gnn.GNNClassifier`."""

    hidden_dim: int
    n_layers: int
    dropout: float = 0.0
    input_noise: float = 0.0
    time_warp: float = 0.0
    readout: str = "mean"
    edge_rows: bool = False
    node_embedding: bool = False
    layer_norm: bool = False
    init: str = "glorot"
    encoder: Any = "linear"
    gain_noise: float = 0.0


class GraphNetwork(nn.Module, ABC):
    """Encode each node, apply residual graph layers, pool, and score the classes.

    A subclass supplies `make_layer` and `operator`. Computation that is independent of trained
    weights is in `prepare_inputs`, which runs once for each case and not in every epoch::

        logits = network(**network.prepare_inputs(nodes, adjacency))

    Several layers of edges are mixed with learned weights before messages pass along them, and
    each node gets its row of every layer that differs between cases.
    """

    #: Whether a training step has fixed shapes and never waits for the device.
    capturable = True

    def __init__(self, shape: GraphShape, architecture: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.architecture = architecture
        n_nodes, width = shape.n_nodes, architecture.hidden_dim
        n_rows = n_nodes * len(shape.row_layers)

        self.node_scaler = Scaler(n_nodes, shape.n_features)
        self.row_scaler = Scaler(n_nodes, n_rows) if architecture.edge_rows else None
        self.series_scaler = Scaler(n_nodes, 1)
        self.adaptive: AdaptiveEdges | StaticEdges | None = None
        if shape.static:
            self.adaptive = StaticEdges(n_nodes, shape.threshold, shape.top_k)
        elif shape.n_timepoints is not None:
            self.adaptive = AdaptiveEdges(shape.n_timepoints, shape.threshold, shape.top_k)
        self.mixer = LayerMixer(shape.n_edge_layers) if shape.n_edge_layers > 1 else None

        self.encoder: nn.Module
        if architecture.encoder == "linear":
            self.encoder = self.make_encoder()
        elif architecture.encoder == "conv":
            times, noise = shape.time_features, architecture.input_noise
            self.encoder = ConvEncoder(n_nodes, shape.n_features, times, width, noise)
        else:
            self.encoder = CustomEncoder(architecture.encoder, n_nodes, shape.n_features, width)
            self.capturable = False
        self.row_encoder = nn.Linear(n_rows, width, bias=False) if architecture.edge_rows else None
        self.embedding = None
        if architecture.node_embedding:
            self.embedding = nn.Parameter(0.1 * torch.randn(n_nodes, width))
        self.layers = nn.ModuleList(self.make_layer(i) for i in range(architecture.n_layers))
        self.readout = self.make_readout(self.build_modules())
        self.head = nn.Linear(self.readout.out_features, shape.n_classes)
        self._initialize_weights()

    @abstractmethod
    def make_layer(self, index: int) -> nn.Module:
        """Return a layer that maps ``(h, operator)`` to features of the same width."""

    @abstractmethod
    def operator(self, adjacency: Tensor) -> Tensor:
        """Return the form of the adjacency that the layers take."""

    def make_encoder(self) -> nn.Linear:
        """Return the first map of the node features."""
        return nn.Linear(self.shape.n_features, self.architecture.hidden_dim)

    def make_readout(self, width: int) -> Any:
        """Return the module that pools the nodes; it has ``out_features``."""
        return Readout(self.architecture.readout, self.shape.n_nodes, width)

    def build_modules(self) -> int:
        """Add any further modules, and return the output width of `embed`."""
        return self.architecture.hidden_dim

    def _initialize_weights(self) -> None:
        if self.architecture.init == "glorot":
            custom_modules = (
                [*self.encoder.own.modules()] if isinstance(self.encoder, CustomEncoder) else []
            )
            for module in self.modules():
                if isinstance(module, nn.Linear | nn.Conv2d) and module not in custom_modules:
                    nn.init.xavier_uniform_(module.weight)
                    if module.bias is not None:
                        nn.init.zeros_(module.bias)
        else:
            # A few hundred steps cannot remove the initial noise of a wide random head.
            nn.init.zeros_(self.head.weight)

    @property
    def learns_edges(self) -> bool:
        """Whether the edges along which messages pass depend on trained weights."""
        return self.adaptive is not None or self.mixer is not None

    def prepare_inputs(
        self, nodes: Tensor, edges: Tensor | None, series: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Convert cases to the keyword arguments of `forward`.

        `edges` are the layers that are not learned, as in `connect`. A learned layer needs the raw
        `series`.
        """
        return {"nodes": self.node_scaler(nodes)} | self.prepare_edges(edges, series)

    def prepare_edges(
        self, edges: Tensor | None, series: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Return the entries of `prepare_inputs` that depend on `edges` and `series`."""
        inputs = {} if series is None else {"series": self.series_scaler(series)}
        if edges is None:
            return inputs
        return inputs | (
            {"edges": edges.float()} if self.learns_edges else self.connect(edges.float())
        )

    def stack_edge_layers(
        self, edges: Tensor | None = None, series: Tensor | None = None
    ) -> Tensor:
        """Return all layers, ``(batch, n_layers, n_nodes, n_nodes)``, from prepared inputs."""
        layers = [] if edges is None else [edges if edges.ndim == 4 else edges[:, None]]
        if self.adaptive is not None and series is not None:
            layers.append(self.adaptive.compute_adjacency(series)[:, None])
        return layers[0] if len(layers) == 1 else torch.cat(layers, 1)

    def connect(self, edges: Tensor) -> dict[str, Tensor]:
        """Return the inputs that come from an adjacency, or from a stack of all layers."""
        if self.mixer is None:
            adjacency = rows = edges[:, 0] if edges.ndim == 4 else edges
        else:
            adjacency = rows = self.mixer(edges)
            if self.row_scaler is not None:
                rows = torch.cat([edges[:, i] for i in self.shape.row_layers], -1)
        graph = self.make_graph_inputs(adjacency)
        if self.row_scaler is not None:
            graph["rows"] = self.row_scaler(rows)
        return graph

    def make_graph_inputs(self, adjacency: Tensor) -> dict[str, Tensor]:
        """Return the tensors that the graph layers need for `adjacency`."""
        return {"operator": self.operator(adjacency)}

    def forward(self, nodes: Tensor, **graph: Tensor) -> Tensor:
        """Return the logits, ``(batch, n_classes)``, of prepared cases."""
        return self.head(self.compute_representation(nodes, **graph))

    def compute_representation(self, nodes: Tensor, **graph: Tensor) -> Tensor:
        """Return the input of the head for prepared cases, ``(batch, n_features)``."""
        if self.learns_edges:
            graph = self.connect(self.stack_edge_layers(**graph))
        if self.training:
            nodes, noise = self._augment_nodes(nodes), self.architecture.input_noise
            if "rows" in graph:
                graph["rows"] = add_noise(graph["rows"], noise)
                # Rows cannot be augmented like series, so the network would overfit to them.
                if noise and isinstance(self.encoder, ConvEncoder):
                    graph["rows"] = drop_cases(graph["rows"], _ROW_DROPOUT)
        return self.pool_graph(nodes, graph)

    def _augment_nodes(self, nodes: Tensor) -> Tensor:
        options, times = self.architecture, self.shape.time_features
        if not isinstance(self.encoder, ConvEncoder):
            return add_noise(warp_time(nodes, times, options.time_warp), options.input_noise)
        # This encoder adds noise internally, after it has taken differences.
        series = augment_series(
            nodes[..., times.start : times.stop], options.time_warp, options.gain_noise
        )
        if len(times) == nodes.shape[2]:
            return series
        return add_noise(nodes, options.input_noise).slice_scatter(
            series, 2, times.start, times.stop
        )

    def score(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        """Return the logits for scaled `nodes` and the `graph` that `connect` returns."""
        return self.head(self.pool_graph(nodes, graph))

    def pool_graph(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        """Return one vector per graph, for the same arguments as `score`."""
        h = self.embed(nodes, graph)
        if self.architecture.layer_norm:
            h = functional.layer_norm(h, h.shape[1:])
        return self.readout(h)

    def embed(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        """Return the features of each node after the graph layers."""
        h = self.encode_nodes(nodes, graph)
        for layer in self.layers:
            h = h + self.apply_activation(layer(h, graph["operator"]))
        return h

    def encode_nodes(self, nodes: Tensor, graph: dict[str, Tensor]) -> Tensor:
        """Return the features of each node before the graph layers."""
        return self.add_context(self.encoder(nodes), graph).relu()

    def add_context(self, h: Tensor, graph: dict[str, Tensor]) -> Tensor:
        """Add each node's edge row and identity to ``(..., batch, n_nodes, hidden_dim)``."""
        if self.row_encoder is not None:
            h = h + self.row_encoder(graph["rows"])
        return h if self.embedding is None else h + self.embedding

    def apply_activation(self, h: Tensor) -> Tensor:
        """Apply ReLU and, in training, dropout."""
        return apply_dropout(h.relu(), self.architecture.dropout, self.training)
