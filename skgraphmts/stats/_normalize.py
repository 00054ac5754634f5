"""Z-normalisation of each case, accurate at any scale and offset."""

import math

import numpy as np

from ..data._series import read_only
from ..utils._kernel import compile_kernel


@compile_kernel(fastmath=False)
def _compute_offset(value: float, factor: float, origin: float) -> float:
    # A separate function, so that the compiler cannot reorder this with the sums that use it.
    return value * factor - origin


@compile_kernel(error_model="numpy", fastmath={"reassoc"})
def _compute_moments(row: np.ndarray, factor: float) -> tuple[float, float, float]:
    """Return the first value, the mean minus the first value, and the std of ``row * factor``."""
    # Subtracting the first value is exact for a constant and removes a large offset. That value
    # is within sqrt(n) standard deviations of the mean, so a single pass loses few digits.
    origin, total, squares = row[0] * factor, 0.0, 0.0
    for t in range(len(row)):
        offset = _compute_offset(row[t], factor, origin)
        total += offset
        squares += offset * offset
    shift = total / len(row)
    return origin, shift, math.sqrt(abs(squares / len(row) - shift * shift))


@compile_kernel(error_model="numpy")
def _standardize_rows(
    rows: np.ndarray, eps: float, out: np.ndarray, means: np.ndarray, stds: np.ndarray
) -> None:
    for i in range(len(rows)):
        row, magnitude = rows[i], 1.0
        origin, shift, std = _compute_moments(row, magnitude)
        if not 1e-140 < std < 1e140:
            # The squares overflow or underflow: recompute relative to the maximum magnitude.
            magnitude = 1e-300
            for t in range(len(row)):
                magnitude = max(magnitude, abs(row[t]))
            origin, shift, std = _compute_moments(row, 1.0 / magnitude)
        if std <= eps * abs(origin + shift):
            std = 0.0
        means[i], stds[i] = (origin + shift) * magnitude, std * magnitude
        z, factor, scale = out[i], 1.0 / magnitude, 1.0 / std if std > 0 else 0.0
        for t in range(len(z)):
            z[t] = (row[t] * factor - origin - shift) * scale


def standardize_channels(series: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standardise each channel of each case to mean 0 and standard deviation 1, in float64.

    A channel that is constant, to within the rounding of its dtype, becomes zeros and has a `std`
    of 0.

    Parameters
    ----------
    series : ndarray of shape (..., n_timepoints)
        Finite float32 or float64 values.

    Returns
    -------
    z : ndarray of shape (..., n_timepoints)
    mean, std : ndarray of shape (...)

    Examples
    --------
    >>> z, mean, std = standardize_channels(np.array([[1.0, 5.0], [0.1, 0.1]]))
    >>> z
    array([[-1.,  1.],
           [ 0.,  0.]])
    >>> std
    array([2., 0.])
    """
    rows = read_only(np.ascontiguousarray(series).reshape(-1, series.shape[-1]))
    z, mean, std = np.empty(rows.shape), np.empty(len(rows)), np.empty(len(rows))
    _standardize_rows(rows, float(np.finfo(rows.dtype).eps), z, mean, std)
    return (
        z.reshape(series.shape),
        mean.reshape(series.shape[:-1]),
        std.reshape(series.shape[:-1]),
    )
