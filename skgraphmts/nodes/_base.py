"""The base class of node steps."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np

from ..base._estimator import GraphStep
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._metadata import BlockMetadata
from ..data._series import Series
from ..utils._docstrings import fill_doc


class NodeStep(GraphStep, metaclass=ABCMeta):
    """Base of steps that append a named block of node features to a `GraphBatch`."""

    @property
    @abstractmethod
    def _block_name(self) -> str:
        """The name of the step's features in `GraphBatch.blocks`."""

    @fill_doc()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the parameters and fit the step on the training cases.

        Parameters
        ----------
        $X
            A `GraphBatch` is accepted too.
        y : ignored
        """
        graphs = as_graph_batch(X, training=True)
        with self._begin_fit(graphs.series, graphs.info):
            self._fit(graphs.series)
        return self

    def transform(self, X: Any) -> GraphBatch:
        """Return the cases as a `GraphBatch`, with this step's block appended."""
        graphs = self._read_graphs(X)
        features = self._compute_features(graphs.series)
        return graphs.with_nodes(self._block_name, features, self._get_metadata())

    def _fit(self, series: Series) -> None:
        """Check the parameters and set the fitted attributes, if there are any."""

    def _get_metadata(self) -> BlockMetadata:
        """Return the block's metadata. By default, features depend only on the node's channel."""
        return BlockMetadata()

    @abstractmethod
    def _compute_features(self, series: Series) -> np.ndarray:
        """Return the features of `series`, ``(n_cases, n_channels, n_features)``."""
