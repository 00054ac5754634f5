"""Quantiles of intervals as node features."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from ..data._series import Series, cast_saturating, map_cases, resample_series
from ..utils._parameters import check_integer
from ._base import NodeStep

# Shorter intervals would repeat their values as several quantiles.
_POINTS_PER_QUANTILE = 2
# Keeps differences and the FFT's sums within float64.
_MAX_MAGNITUDE = 1e300


@lru_cache(maxsize=16)
def _plan_quantiles(length: int, depth: int, n_quantiles: int) -> list[tuple[np.ndarray, ...]]:
    """Return per level the interval indices, each quantile's two ranks, and its fraction."""
    levels: list[tuple[np.ndarray, ...]] = []
    for level in range(min(depth, length.bit_length())):
        size = -(-length // 2**level)
        starts = np.linspace(0, length - size, 2**level).round().astype(np.intp)
        count = min(n_quantiles, max(size // _POINTS_PER_QUANTILE, 1))
        ranks = np.linspace(0, size - 1, count) if count > 1 else np.array([(size - 1) / 2])
        below, above = np.floor(ranks).astype(np.intp), np.ceil(ranks).astype(np.intp)
        levels.append((starts[:, None] + np.arange(size), below, above, ranks - below))
    return levels


def interval_quantiles(values: np.ndarray, depth: int, n_quantiles: int) -> np.ndarray:
    """Return quantiles of the whole last axis, of its halves, and so on for `depth` levels.

    The intervals of a level have equal length, and overlap by one point if the length is not
    divisible by their number. Quantiles are evenly spaced from the minimum to the maximum; a single
    quantile is the median.

    Examples
    --------
    >>> interval_quantiles(np.array([4.0, 0.0, 1.0, 3.0]), depth=2, n_quantiles=2)
    array([0., 4., 2., 2.])
    """
    levels = []
    for points, below, above, fraction in _plan_quantiles(values.shape[-1], depth, n_quantiles):
        intervals = values.take(points, axis=-1)
        intervals.sort()
        quantiles = (
            intervals[..., below] + (intervals[..., above] - intervals[..., below]) * fraction
        )
        levels.append(quantiles.reshape(*values.shape[:-1], -1))
    return np.concatenate(levels, axis=-1)


@dataclass(eq=False, repr=False)
class IntervalTransformer(NodeStep):
    """Use quantiles over dyadic intervals as each channel's node features.

    The quantiles are computed for the series, its first difference and its amplitude spectrum above
    0 Hz, as in QUANT (Dempster, Schmidt and Webb, 2024). Cases of another length are resampled to
    the training median.

    Parameters
    ----------
    depth : int, default=7
        The number of levels; level ``i`` has ``2**i`` intervals.
    n_quantiles : int, default=3
        The number of quantiles per interval, from its minimum to its maximum; fewer for a short
        interval.

    References
    ----------
    Dempster, Schmidt and Webb (2024). QUANT: a minimalist interval method for time series
    classification. Data Mining and Knowledge Discovery 38.

    Examples
    --------
    >>> IntervalTransformer(depth=2, n_quantiles=3).fit_transform(np.ones((4, 2, 64))).nodes.shape
    (4, 2, 27)
    """

    depth: int = 7
    n_quantiles: int = 3

    _block_name = "interval"
    _min_timepoints = 2

    def _fit(self, series: Series) -> None:
        check_integer("depth", self.depth)
        check_integer("n_quantiles", self.n_quantiles)

    def _compute_features(self, series: Series) -> np.ndarray:
        self._check_resampling(series)

        def compute_chunk_features(chunk: np.ndarray) -> np.ndarray:
            x = np.asarray(resample_series(chunk, self.n_timepoints_), np.float64)
            x = x.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
            amplitudes = np.abs(fft.rfft(x - x[..., :1], norm="forward")[..., 1:])
            signals = (x, np.diff(x), amplitudes)
            quantiles = [
                interval_quantiles(signal, self.depth, self.n_quantiles) for signal in signals
            ]
            return cast_saturating(np.concatenate(quantiles, axis=-1), chunk.dtype)

        return map_cases(compute_chunk_features, series)
