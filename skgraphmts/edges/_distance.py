"""Edges from the distances between sensors."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.spatial import distance

from ..base._state import declare_state
from ..data._graph_batch import GraphBatch
from ..data._positions import convert_positions, read_channel_positions
from ..utils._docstrings import fill_doc
from ..utils._parameters import check_real
from ._base import EDGE_PARAMETERS, EdgeStep, sparsify_edges


@fill_doc(sparsification=EDGE_PARAMETERS)
@dataclass(eq=False, repr=False)
class DistanceAdjacency(EdgeStep):
    """Use one graph for all cases, with weights that decrease with sensor distance.

    The weight is ``exp(-(distance / width)**2 / 2)``.

    Parameters
    ----------
    positions : array-like of shape (n_channels, n_dims), dict, MNE Info or montage, or str
        An array is in the order of the channels. A dict, a DataFrame with a row for each channel
        and MNE's objects are matched to labelled data by name, case-insensitively. A string names
        one of MNE's standard montages, such as ``"standard_1020"``.
    width : float, optional
        In the unit of the positions. By default, the median distance to the nearest other sensor.
    $sparsification

    Attributes
    ----------
    positions_ : ndarray of shape (n_channels, n_dims)
    $input_attributes

    Examples
    --------
    >>> DistanceAdjacency([[0], [1], [2]]).fit_transform(np.zeros((5, 3, 10))).adjacency[0].round(2)
    array([[0.  , 0.61, 0.14],
           [0.61, 0.  , 0.61],
           [0.14, 0.61, 0.  ]])
    """

    positions: Any
    _: KW_ONLY
    width: float | None = None

    _is_per_case = False
    _state = declare_state("positions_", weights="_weights")

    def _fit(self) -> None:
        check_real("width", self.width, brackets="()", optional=True)
        names = self._info.channel_names
        self.positions_ = read_channel_positions(self.positions, names, self.n_channels_)
        distances = distance.cdist(self.positions_, self.positions_)
        nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
        weights = np.exp(-np.square(distances / (self.width or np.median(nearest))) / 2)
        np.fill_diagonal(weights, 0)
        self._weights = sparsify_edges(weights, self.threshold, self.top_k)

    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        return self._append_layer(graphs, self._weights, directed=False)

    def stored_parameters(self) -> dict[str, Any]:
        """Return the parameters to save, with MNE's objects as plain positions by name."""
        return super().stored_parameters() | {"positions": convert_positions(self.positions)}
