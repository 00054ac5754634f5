"""The protocols through which `skgraphmts.explain` inspects steps and models.

Graph steps need no protocol, since the blocks and layers that they add carry their metadata.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..data._graph_batch import GraphBatch


@dataclass
class Attribution:
    """The contribution of each input to the score of one target per case.

    Attributes
    ----------
    blocks : dict of ndarray of shape (n_cases, n_nodes, n_features)
        The contributions of the node features, by block.
    layers : dict of ndarray of shape (n_cases, n_nodes, n_nodes)
        The contributions of the edge weights, for each layer that differs between cases.
    flows : dict of ndarray of shape (n_cases, n_nodes, n_nodes)
        The contributions of the messages along each layer's edges. Messages are computed from node
        features, so `blocks` includes these contributions.
    views : dict of ndarray of shape (n_cases,)
        The total contribution of each view, if the views differ from the blocks and layers.
    channels : ndarray of shape (n_cases, n_nodes), or 0
        Contributions of whole channels, which belong to no single feature.
    maps : dict of ndarray of shape (n_cases, n_nodes, n_nodes)
        A network's ``learned_adjacency`` and ``attention``, if available.
    """

    blocks: dict[str, np.ndarray] = field(default_factory=dict)
    layers: dict[str, np.ndarray] = field(default_factory=dict)
    flows: dict[str, np.ndarray] = field(default_factory=dict)
    views: dict[str, np.ndarray] = field(default_factory=dict)
    channels: np.ndarray | float = 0.0
    maps: dict[str, np.ndarray] = field(default_factory=dict)


@runtime_checkable
class ChannelStep(Protocol):
    """A series transformer that preserves the time indices and does not mix channels."""

    def source_channels(self) -> np.ndarray:
        """Return the input index of each output channel."""


@runtime_checkable
class GraphModel(Protocol):
    """A model that can attribute its scores to the blocks and layers of a `GraphBatch`."""

    def prepare(self, X: Any) -> GraphBatch:
        """Return the graphs that the model scores, with the training names of blocks and layers."""

    def attribute(self, graphs: GraphBatch, targets: np.ndarray) -> Attribution:
        """Attribute, for prepared graphs, each case's score for its target.

        A target is an index into ``classes_``. For a regressor, ``2 * k + 1`` selects the k-th
        prediction, and ``2 * k`` its negative.
        """


@runtime_checkable
class Composite(Protocol):
    """A composite model that is explained through its fitted steps."""

    def unfold(self) -> list[Any]:
        """Return the fitted steps, ending with the model."""
