"""Edges from a user-defined matrix or function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base._state import declare_state
from ..data._graph_batch import GraphBatch
from ..data._validation import as_floats, to_dense
from ..utils._docstrings import fill_doc
from ..utils._errors import prefix_errors
from ._base import EDGE_PARAMETERS, EdgeStep, sparsify_edges


def _check_matrix(values: Any, n_channels: int, name: str) -> np.ndarray:
    """Validate the weights in `values`, and return a copy with a zero diagonal."""
    matrix = np.array(as_floats(to_dense(values), name), ndmin=2)
    if matrix.shape != (n_channels, n_channels):
        raise ValueError(
            f"{name} must have the shape {(n_channels, n_channels)}, a row and a column for each"
            f" channel of X, got {matrix.shape}."
        )
    np.fill_diagonal(matrix, 0)
    invalid = np.argwhere(~np.isfinite(matrix) | (matrix < 0))
    if len(invalid):
        i, j = invalid[0]
        raise ValueError(
            f"{name} is {matrix[i, j]} between channels {i} and {j}. Weights must be finite and"
            " non-negative; take absolute values."
        )
    return matrix


@fill_doc(sparsification=EDGE_PARAMETERS)
@dataclass(eq=False, repr=False)
class FixedAdjacency(EdgeStep):
    """Use one fixed graph for all cases, such as an electrode layout or a skeleton.

    Parameters
    ----------
    matrix : array-like or sparse matrix of shape (n_channels, n_channels)
        Non-negative weights, larger for closer channels; ``matrix[i, j]`` is the edge from j to i.
        The diagonal is ignored, since models add self-loops. A DataFrame with channel names as its
        index and columns is matched to labelled data by name.
    $sparsification

    Examples
    --------
    >>> chain = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> FixedAdjacency(chain).fit_transform(np.zeros((5, 3, 10))).adjacency.shape
    (5, 3, 3)
    """

    matrix: Any

    _is_per_case = False
    _state = declare_state(weights="_weights")

    def _fit(self) -> None:
        matrix, names = self.matrix, self._info.channel_names
        if (
            names is not None
            and hasattr(matrix, "columns")
            and matrix.columns.inferred_type == "string"
        ):
            if missing := [n for n in names if n not in matrix.columns or n not in matrix.index]:
                raise ValueError(f"matrix has no row or no column for the channels {missing} of X.")
            matrix = matrix.loc[list(names), list(names)]
        matrix = _check_matrix(matrix, self.n_channels_, "matrix")
        self._weights = sparsify_edges(matrix, self.threshold, self.top_k)

    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        return self._append_layer(graphs, self._weights)


@fill_doc(sparsification=EDGE_PARAMETERS)
@dataclass(eq=False, repr=False)
class FunctionAdjacency(EdgeStep):
    """Compute each case's edges with a function.

    Parameters
    ----------
    function : callable
        Maps one ``(n_channels, n_timepoints)`` case to ``(n_channels, n_channels)`` non-negative
        weights. The diagonal is ignored.
    $sparsification

    Examples
    --------
    >>> step = FunctionAdjacency(lambda case: np.abs(np.cov(case)))
    >>> step.fit_transform([[[0, 2], [4, 0]]]).adjacency
    array([[[0., 4.],
            [4., 0.]]])
    """

    function: Callable[[np.ndarray], Any]

    @property
    def _layer_name(self) -> str:
        name = getattr(self.function, "__name__", "")
        return name if name.isidentifier() and name != "adjacency" else "function"

    def _fit(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be callable, got {self.function!r}.")

    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        adjacency = np.empty((len(graphs), self.n_channels_, self.n_channels_))
        for i, case in enumerate(graphs.series):
            values = self.function(case.astype(np.float64))
            with prefix_errors("For case ", i, ", "):
                matrix = _check_matrix(values, self.n_channels_, "the function's result")
            adjacency[i] = sparsify_edges(matrix, self.threshold, self.top_k)
        return self._append_layer(graphs, adjacency)
