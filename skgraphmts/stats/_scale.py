"""Outlier-resistant mean and standard deviation of training data.

A value is an outlier if ``abs(value - median)`` exceeds 20 times the 95% quantile of the absolute
deviations. For Gaussian data the threshold is about 39 standard deviations. Without outliers, the
estimates equal the sample mean and standard deviation.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..data._series import Series, cast_saturating, read_only, take_cases
from ..utils._kernel import compile_kernel

_OUTLIER_QUANTILE, _OUTLIER_FACTOR = 0.95, 20
# Outliers are detected only if at least this many values differ from the median.
_MIN_VALUES = 8
# The outlier bounds are estimated from this many values of a channel, or this many cases of a
# feature.
_CHANNEL_SAMPLE_SIZE, _FEATURE_SAMPLE_SIZE = 1024, 128
# Standardised values are clipped at this many standard deviations.
_LIMIT = 50.0
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def sample_indices(n: int, size: int) -> np.ndarray:
    """Return up to `size` indices below `n`, in golden-ratio steps that avoid aliasing."""
    return np.arange(n) if n <= size else (np.arange(size) * _GOLDEN_RATIO % 1 * n).astype(np.intp)


def subsample_cases(series: Series, size: int) -> Series:
    """Return up to `size` evenly distributed cases; `series` itself if ``n_cases <= size``."""
    return series if len(series) <= size else take_cases(series, sample_indices(len(series), size))


def _compute_outlier_bounds(sample: np.ndarray) -> np.ndarray:
    """Return the lower bound, median and upper bound of each row, as ``(3, n_rows)``."""
    n = sample.shape[1]
    sample = np.array(sample, order="C")
    sample.sort()
    median = sample[:, (n - 1) // 2].copy()
    with np.errstate(over="ignore"):
        distances = np.abs(np.subtract(sample, median[:, None], out=sample), out=sample)
        distances.sort()
        # A channel may be mostly constant, so only the non-zero distances are ranked.
        nonzero_count = np.count_nonzero(distances, axis=1)
        rank = n - nonzero_count + (_OUTLIER_QUANTILE * (nonzero_count - 1)).astype(np.intp)
        quantile = distances[np.arange(len(sample)), np.minimum(rank, n - 1)].astype(np.float64)
        radius = np.where(nonzero_count < _MIN_VALUES, np.inf, _OUTLIER_FACTOR * quantile)
        return np.stack([median - radius, median, median + radius])


def _as_arrays(series: Series) -> list[np.ndarray]:
    return [series] if isinstance(series, np.ndarray) else [case[None] for case in series]


def _compute_channel_bounds(series: Series) -> np.ndarray:
    if isinstance(series, np.ndarray):
        n_cases, _, length = series.shape
        cases, times = np.divmod(sample_indices(n_cases * length, _CHANNEL_SAMPLE_SIZE), length)
        return _compute_outlier_bounds(series[cases, :, times].T)
    sample = subsample_cases(series, _FEATURE_SAMPLE_SIZE)
    points_per_case = _CHANNEL_SAMPLE_SIZE // len(sample)
    return _compute_outlier_bounds(
        np.hstack([case[:, sample_indices(case.shape[1], points_per_case)] for case in sample])
    )


def compute_feature_range(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return each column's range, clipped to its outlier bounds, and whether any is clipped."""
    low, _, high = _compute_outlier_bounds(
        features[sample_indices(len(features), _FEATURE_SAMPLE_SIZE)].T
    )
    minimum, maximum = features.min(axis=0), features.max(axis=0)
    has_outliers = bool((minimum < low).any() or (maximum > high).any())
    low, high = np.maximum(minimum, low), np.minimum(maximum, high)
    return low.astype(features.dtype), high.astype(features.dtype), has_outliers


@compile_kernel(fastmath=False)
def _compute_offset(value: float, low: float, high: float, factor: float, origin: float) -> float:
    # A separate function, so that the compiler cannot reorder this with the sums that use it.
    return value * factor - origin if low <= value <= high else 0.0


@compile_kernel(fastmath={"reassoc"})
def _add_sums(
    values: np.ndarray, bounds: np.ndarray, factors: np.ndarray, sums: np.ndarray
) -> None:
    """Add the scaled offsets from the median, and their squares, to `sums`; skip outliers."""
    low, median, high = bounds[0], bounds[1], bounds[2]
    for case in range(values.shape[0]):
        for i in range(values.shape[1]):
            total = squares = 0.0
            for t in range(values.shape[2]):
                offset = _compute_offset(
                    values[case, i, t], low[i], high[i], factors[i], median[i] * factors[i]
                )
                total += offset
                squares += offset * offset
            sums[0, i] += total
            sums[1, i] += squares


@compile_kernel(error_model="numpy")
def _standardize_chunk(
    chunk: np.ndarray, center: np.ndarray, stds: np.ndarray, limit: float, out: np.ndarray
) -> None:
    for case in range(chunk.shape[0]):
        for channel in range(chunk.shape[1]):
            x, z = chunk[case, channel], out[case, channel]
            origin, std = center[channel], stds[channel]
            for t in range(len(x)):
                z[t] = min(max((x[t] - origin) / std, -limit), limit) if std > 0 else 0.0


@dataclass(frozen=True)
class TrainingScale:
    """The mean and standard deviation of training data, with outliers replaced by the median.

    Attributes
    ----------
    center, spread : ndarray of float64
        The mean and the standard deviation, which is 0 for data that is constant to rounding.
    limit : float
        `standardize_values` clips at `limit` standard deviations from `center`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 1, 100))
    >>> X[7, 0, 3] = -9999
    >>> TrainingScale.from_series(X).spread.round(1)
    array([1.])
    """

    center: np.ndarray
    spread: np.ndarray
    limit: float = _LIMIT

    @classmethod
    def from_series(cls, series: Series, chunks: Iterable[Series] | None = None) -> "TrainingScale":
        """Estimate the scale of each channel, over all cases and time points.

        If `chunks` is passed, it yields all cases, and `series` is a sample for the outlier bounds.
        """
        all_arrays = (
            None if chunks is None else (array for chunk in chunks for array in _as_arrays(chunk))
        )
        return cls._from_arrays(_as_arrays(series), _compute_channel_bounds(series), all_arrays)

    @classmethod
    def from_features(cls, features: np.ndarray) -> "TrainingScale":
        """Estimate the scale of each feature of ``(n_cases, ...)`` over the cases."""
        columns = features.reshape(len(features), -1)
        bounds = _compute_outlier_bounds(
            columns[sample_indices(len(columns), _FEATURE_SAMPLE_SIZE)].T
        )
        flat = cls._from_arrays([columns[..., None]], bounds)
        return cls(flat.center.reshape(features.shape[1:]), flat.spread.reshape(features.shape[1:]))

    @classmethod
    def _from_arrays(
        cls,
        arrays: list[np.ndarray],
        bounds: np.ndarray,
        all_arrays: Iterable[np.ndarray] | None = None,
    ) -> "TrainingScale":
        # Values are divided by a power of two near their maximum, so that sums cannot overflow.
        peak = np.abs(bounds).max(axis=0)
        if (unbounded := np.flatnonzero(np.isinf(peak))).size:
            peak[unbounded] = np.max([np.abs(p[:, unbounded]).max(axis=(0, 2)) for p in arrays], 0)
        factors = np.ldexp(1.0, -np.frexp(peak)[1].clip(-1000, 1000))
        sums, n_values = np.zeros((2, len(peak))), 0
        for array in all_arrays or arrays:
            n_values += array.shape[0] * array.shape[2]
            _add_sums(read_only(np.ascontiguousarray(array)), bounds, factors, sums)
        shift, squares = sums / n_values
        center, std = bounds[1] * factors + shift, np.sqrt(np.maximum(squares - shift**2, 0))
        std[std <= np.finfo(arrays[0].dtype).eps * np.abs(center)] = 0
        with np.errstate(over="ignore"):
            return cls(cast_saturating(center / factors), cast_saturating(std / factors))

    def standardize_values(self, values: np.ndarray) -> np.ndarray:
        """Standardise `values` in float64; a channel or feature with ``spread == 0`` gives 0."""
        chunk = read_only(np.ascontiguousarray(values).reshape(len(values), self.center.size, -1))
        out = np.empty(chunk.shape)
        _standardize_chunk(chunk, self.center.ravel(), self.spread.ravel(), self.limit, out)
        return out.reshape(values.shape)
