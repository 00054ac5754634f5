"""Interpolation of missing values."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from ..base._estimator import SeriesTransformer
from ..base._state import declare_state
from ..data._info import SeriesInfo
from ..data._reading import read_series, wrap_like_input
from ..data._series import Series, map_cases, read_only, transform_cases
from ..utils._errors import CaseError
from ..utils._kernel import compile_kernel
from ..utils._parameters import check_integer


@compile_kernel()
def _fill_gaps(series: np.ndarray, fill_values: np.ndarray, out: np.ndarray) -> None:
    n_cases, n_channels, length = series.shape
    for case in range(n_cases):
        for channel in range(n_channels):
            x, filled, last = series[case, channel], out[case, channel], -1
            for t in range(length):
                if np.isfinite(x[t]):
                    filled[t] = x[t]
                    for gap in range(last + 1, t):
                        fraction = (gap - last) / (t - last)
                        is_flat = last < 0 or x[last] == x[t]
                        filled[gap] = (
                            x[t] if is_flat else x[last] * (1 - fraction) + x[t] * fraction
                        )
                    last = t
            for gap in range(last + 1, length):
                filled[gap] = fill_values[channel] if last < 0 else x[last]


def interpolate_gaps(series: np.ndarray, fill_values: np.ndarray) -> np.ndarray:
    """Return a linearly interpolated copy; an all-missing channel gets its `fill_values` entry."""
    out = np.empty(series.shape, series.dtype)
    _fill_gaps(read_only(np.ascontiguousarray(series)), fill_values, out)
    return out


@dataclass(eq=False, repr=False)
class GapInterpolator(SeriesTransformer):
    """Fill NaN and infinity inside a case by linear interpolation along time.

    A gap at either end is filled with the nearest value. A channel without any value in a case is
    filled with its training mean. NaN in all channels at the end of a case is padding, which is
    removed.

    Parameters
    ----------
    max_gap : int, optional
        Raise `ValueError` for a gap of more than `max_gap` time points, instead of filling it.

    Attributes
    ----------
    means_ : ndarray of shape (n_channels,)
        The mean of each channel's per-case means in training; 0 for a channel without values.

    Examples
    --------
    >>> GapInterpolator().fit_transform([[[np.nan, 2, np.nan, np.nan, 8]]])
    array([[[2., 2., 4., 6., 8.]]])
    """

    max_gap: int | None = None

    _state = declare_state("means_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Compute each channel's mean. `y` is ignored."""
        check_integer("max_gap", self.max_gap, 0, optional=True)
        series, info = read_series(X, allow_gaps=True, training=True)
        with self._begin_fit(series, info):
            self.means_ = np.nan_to_num(
                _compute_finite_mean(map_cases(_compute_finite_mean, series).T)
            )
        return self

    def transform(self, X: Any) -> Any:
        """Return the filled cases, as labelled data if `X` is, and as a list if lengths differ."""
        series, info = self._read_input(X, allow_gaps=True)
        if self.max_gap is not None:
            _check_gaps(series, info, self.max_gap)
        max_value = np.finfo(series[0].dtype).max
        fill_values = self.means_.clip(-max_value, max_value)
        filled = transform_cases(lambda chunk: interpolate_gaps(chunk, fill_values), series)
        return wrap_like_input(filled, info)

    def source_channels(self) -> np.ndarray:
        """Return the input index of each output channel: the identity mapping."""
        return np.arange(self.n_channels_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@compile_kernel(error_model="numpy", fastmath={"reassoc"})
def _compute_row_means(rows: np.ndarray) -> np.ndarray:
    means = np.empty(len(rows))
    for i in range(len(rows)):
        total, count, scale = 0.0, 0, 0.5 / rows.shape[1]  # The sum cannot overflow.
        for t in range(rows.shape[1]):
            is_finite = np.isfinite(rows[i, t])
            total += rows[i, t] * scale if is_finite else 0.0
            count += is_finite
        means[i] = total / (scale * count)
    return means


def _compute_finite_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean of the finite values along the last axis; NaN if there is none."""
    rows = read_only(np.ascontiguousarray(values).reshape(-1, values.shape[-1]))
    return _compute_row_means(rows).reshape(values.shape[:-1])


def _check_gaps(series: Series, info: SeriesInfo, max_gap: int) -> None:
    for i, case in enumerate(series):
        channels, times = np.nonzero(np.diff(np.isfinite(case), prepend=True, append=True))
        sizes = times[1::2] - times[::2]
        if sizes.max(initial=0) > max_gap:
            start = 2 * sizes.argmax()
            raise CaseError(
                f"X has a gap of {sizes.max()} time points in case ",
                i,
                f", channel {info.format_channel(channels[start])}, from time point"
                f" {times[start]}. Drop the case, or increase max_gap={max_gap}.",
            )
