"""The base class of edge steps, and edge sparsification."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..base._estimator import GraphStep
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._graph_checks import is_symmetric
from ..data._metadata import LayerMetadata
from ..data._series import Series, map_cases
from ..utils._docstrings import fill_doc
from ..utils._memory import check_channel_pairs
from ..utils._parameters import check_flag, check_integer, check_real


def symmetrize_edges(similarity: np.ndarray) -> np.ndarray:
    """Symmetrize similarities, cap them at 1 and zero the diagonal."""
    upper = np.triu(np.minimum(similarity, 1), 1)
    return upper + upper.swapaxes(-1, -2)


def sparsify_edges(
    adjacency: np.ndarray,
    threshold: float | None = None,
    top_k: int | None = None,
    directed: bool = False,
) -> np.ndarray:
    """Set edges below `threshold` or outside the `top_k` to 0, preserving any symmetry.

    Parameters
    ----------
    adjacency : ndarray of shape (..., n_nodes, n_nodes)
        Non-negative weights with a zero diagonal.
    threshold : float, optional
        Drop edges below this weight.
    top_k : int, optional
        Keep an edge only if it is among the `top_k` largest weights of one of its nodes. Edges that
        tie with the k-th are kept, so that the result does not depend on the order of the channels.
    directed : bool, default=False
        Rank the two directions of an edge separately, so that keeping an edge does not keep the
        reverse edge.

    Examples
    --------
    >>> sparsify_edges(np.array([[0, 0.9, 0.2], [0.9, 0, 0.5], [0.2, 0.5, 0]]), top_k=1)
    array([[0. , 0.9, 0. ],
           [0.9, 0. , 0.5],
           [0. , 0.5, 0. ]])
    """
    if top_k is not None and top_k < adjacency.shape[-1] - 1:
        is_top_k = adjacency >= np.partition(adjacency, -top_k, axis=-1)[..., -top_k, None]
        by_sender = is_top_k.swapaxes(-1, -2)
        if directed:
            by_sender = adjacency >= np.partition(adjacency, -top_k, axis=-2)[..., -top_k, None, :]
        adjacency = adjacency * (is_top_k | by_sender)
    if threshold is not None:
        adjacency = adjacency * (adjacency >= threshold)
    return adjacency


#: The parameters that all edge steps have, for their docstrings.
EDGE_PARAMETERS = """
    threshold : float, optional
        Drop edges below this weight.
    top_k : int, optional
        Keep an edge only if it is among the `top_k` largest weights of one of its two channels.
    replace : bool, default=False
        Drop the layers of earlier edge steps, instead of adding a layer to them.
    """


@fill_doc(sparsification=EDGE_PARAMETERS)
@dataclass(eq=False, repr=False, kw_only=True)
class EdgeStep(GraphStep, metaclass=ABCMeta):
    """Base of steps that append a named layer of edges, from the raw series, to a `GraphBatch`.

    Parameters
    ----------
    $sparsification
    """

    threshold: float | None = None
    top_k: int | None = None
    replace: bool = False

    _is_per_case = True

    @property
    def _layer_name(self) -> str:
        """The name of the step's edges in `GraphBatch.layers`."""
        return type(self).__name__.removesuffix("Adjacency").lower()

    @fill_doc()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the parameters and record the channels of `X`.

        Parameters
        ----------
        $X
            A `GraphBatch` is accepted too.
        y : ignored
        """
        check_real("threshold", self.threshold, optional=True)
        check_integer("top_k", self.top_k, optional=True)
        check_flag("replace", self.replace)
        graphs = as_graph_batch(X, training=True)
        self._check_memory(graphs.series)
        with self._begin_fit(graphs.series, graphs.info):
            self._fit()
        return self

    def transform(self, X: Any) -> GraphBatch:
        """Return the cases as a `GraphBatch`, with this step's layer appended."""
        graphs = self._read_graphs(X)
        self._check_memory(graphs.series)
        return self._add_edges(graphs.without_layers() if self.replace else graphs)

    def _check_memory(self, series: Series) -> None:
        bytes_per_pair = 8 + len(series) * series[0].itemsize * self._is_per_case
        check_channel_pairs(self, len(series), len(series[0]), bytes_per_pair)

    def _fit(self) -> None:
        """Validate the subclass's parameters and set its fitted attributes, if any."""

    @abstractmethod
    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        """Return `graphs` with this step's layer, using `_compute_layer` or `_append_layer`."""

    def _append_layer(
        self, graphs: GraphBatch, weights: np.ndarray, name: str = "", **metadata: Any
    ) -> GraphBatch:
        """Append sparsified `weights` as a layer; `metadata` sets fields of `LayerMetadata`."""
        metadata["directed"] = (
            metadata["directed"] if "directed" in metadata else not is_symmetric(weights)
        )
        layer_metadata = LayerMetadata(threshold=self.threshold, top_k=self.top_k, **metadata)
        return graphs.with_layer(name or self._layer_name, weights, layer_metadata)

    def _compute_layer(
        self,
        graphs: GraphBatch,
        measure: Callable[[np.ndarray], np.ndarray],
        **metadata: Any,
    ) -> GraphBatch:
        """Append the sparsified result of `measure` for each case, in the dtype of the series."""

        def compute_weights(chunk: np.ndarray) -> np.ndarray:
            sparsified = sparsify_edges(measure(chunk), self.threshold, self.top_k)
            return sparsified.astype(chunk.dtype, copy=False)

        return self._append_layer(graphs, map_cases(compute_weights, graphs.series), **metadata)
