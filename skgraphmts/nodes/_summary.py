"""Summary statistics as node features."""

from dataclasses import dataclass

import numpy as np

from ..base._state import declare_state
from ..data._series import Series, cast_saturating, map_cases
from ..stats._normalize import standardize_channels
from ..utils._parameters import check_choice
from ._base import NodeStep

_QUANTILES = np.linspace(0, 1, 5)
_LAGS = (1, 2, 4, 8, 16, 32)
# In standard deviations. A smaller difference may be a rounding error, and is treated as 0.
_TOLERANCE = 1e-5


def summary_statistics(series: np.ndarray) -> np.ndarray:
    """Return nine statistics of each channel, as ``(n_cases, n_channels, 9)`` in float64.

    The statistics are the mean, the standard deviation, the mean absolute difference, the rise of
    the least-squares line over the case, the minimum, the three quartiles and the maximum.

    Examples
    --------
    >>> summary_statistics(np.array([[[0.0, 2, 4, 6, 8]]])).round(2)
    array([[[4.  , 2.83, 2.  , 8.  , 0.  , 2.  , 4.  , 6.  , 8.  ]]])
    """
    z, mean, std = standardize_channels(series)
    length = z.shape[-1]
    time = np.linspace(-0.5, 0.5, length)
    changes = np.stack([np.abs(np.diff(z)).mean(axis=-1), z @ time / (time @ time)], axis=-1)
    ordered, ranks = np.sort(series).astype(np.float64), _QUANTILES * (length - 1)
    below, above = np.floor(ranks).astype(np.intp), np.ceil(ranks).astype(np.intp)
    with np.errstate(over="ignore"):
        changes *= std[..., None]
        fraction = ranks - below
        quantiles = ordered[..., below] * (1 - fraction) + ordered[..., above] * fraction
    return np.concatenate([mean[..., None], std[..., None], changes, quantiles], axis=-1)


def shape_statistics(series: np.ndarray) -> np.ndarray:
    """Return eleven statistics of each channel that depend on neither its level nor its scale.

    The statistics are the skewness, the kurtosis, the fractions of points that are above the mean,
    that rise and that cross the mean, and the autocorrelations at the lags 1, 2, 4, 8, 16 and 32.

    Examples
    --------
    >>> shape_statistics(np.array([[[1.0, -1, 1, -1, 1, -1]]]))[0, 0, :7].round(2)
    array([ 0.  ,  1.  ,  0.5 ,  0.4 ,  1.  , -0.83,  0.67])
    """
    z = standardize_channels(series)[0]
    length, squares, is_above = z.shape[-1], z * z, z > _TOLERANCE
    products = [(squares, z), (squares, squares)]
    products += [(z[..., lag:], z[..., : max(length - lag, 0)]) for lag in _LAGS]
    moments = [np.einsum("...t,...t->...", *pair) / length for pair in products]
    fractions = [
        mask.mean(axis=-1) for mask in (is_above, np.diff(z) > _TOLERANCE, np.diff(is_above))
    ]
    return np.stack([*moments[:2], *fractions, *moments[2:]], axis=-1)


@dataclass(eq=False, repr=False)
class SummaryTransformer(NodeStep):
    """Use summary statistics of each channel as its node features.

    With `GraphForestClassifier` they suit machine data, whose state often depends on levels and
    thresholds. Cases are not resampled.

    Parameters
    ----------
    statistics : {"summary", "shape"}, default="summary"
        This also names the block. "summary" is nine statistics in the channel's unit: the mean, the
        standard deviation, the mean absolute difference, the rise of the least-squares line, the
        minimum, the quartiles and the maximum. "shape" is eleven dimensionless statistics: the
        skewness, the kurtosis, the fractions of points that are above the mean, that rise and that
        cross the mean, and the autocorrelations at the lags 1, 2, 4, 8, 16 and 32.

    Examples
    --------
    >>> SummaryTransformer().fit_transform(np.zeros((10, 3, 50))).nodes.shape
    (10, 3, 9)
    """

    statistics: str = "summary"

    _min_timepoints = 2
    _state = declare_state(block_name="_statistics")

    @property
    def _block_name(self) -> str:
        return self._statistics

    def _fit(self, series: Series) -> None:
        check_choice("statistics", self.statistics, ["summary", "shape"])
        self._statistics = self.statistics

    def _compute_features(self, series: Series) -> np.ndarray:
        function = shape_statistics if self._statistics == "shape" else summary_statistics
        return map_cases(lambda chunk: cast_saturating(function(chunk), chunk.dtype), series)
