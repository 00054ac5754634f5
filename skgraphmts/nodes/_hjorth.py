"""Hjorth's parameters as node features."""

import numpy as np

from ..data._series import Series, cast_saturating, map_cases
from ..stats._normalize import standardize_channels
from ..utils._kernel import compile_kernel
from ._base import NodeStep

# A lower mobility is set to 0, since the differences of a straight line are rounding noise.
_MIN_MOBILITY = 1e-7


@compile_kernel(fastmath={"reassoc"})
def _compute_difference_stds(rows: np.ndarray) -> np.ndarray:
    """Return the standard deviations of each row's first and second difference."""
    stds, n = np.empty((2, len(rows))), rows.shape[1]
    for i in range(len(rows)):
        x, lead_1, lead_2 = rows[i], rows[i, 1:], rows[i, 2:]
        mean_slope = (x[-1] - x[0]) / (n - 1)
        mean_curvature = (x[-1] - x[-2] - (x[1] - x[0])) / (n - 2)
        slopes, curvatures = (x[-1] - x[-2] - mean_slope) ** 2, 0.0
        for t in range(n - 2):
            slope = lead_1[t] - x[t]
            slopes += (slope - mean_slope) ** 2
            curvatures += (lead_2[t] - lead_1[t] - slope - mean_curvature) ** 2
        stds[0, i], stds[1, i] = np.sqrt(slopes / (n - 1)), np.sqrt(curvatures / (n - 2))
    return stds


def hjorth_parameters(series: np.ndarray) -> np.ndarray:
    """Return the activity, mobility and complexity of each channel, ``(..., 3)``, in float64."""
    z, _, std = standardize_channels(series)
    mobility, curvature = _compute_difference_stds(z.reshape(-1, z.shape[-1])).reshape(
        2, *z.shape[:-1]
    )
    complexity = np.divide(
        curvature, mobility**2, out=np.zeros_like(curvature), where=mobility > _MIN_MOBILITY
    )
    with np.errstate(over="ignore"):
        return cast_saturating(
            np.stack([std**2, mobility * (mobility > _MIN_MOBILITY), complexity], -1)
        )


class HjorthTransformer(NodeStep):
    """Use each channel's activity, mobility and complexity (Hjorth, 1970) as its node features.

    Activity is the variance. Mobility is ``std(diff(x)) / std(x)``, per sample. Complexity is the
    mobility of ``diff(x)`` divided by the mobility of ``x``. A ratio with a zero denominator is 0.

    References
    ----------
    Hjorth (1970). EEG analysis based on time domain properties. Electroencephalography and Clinical
    Neurophysiology 29.

    Examples
    --------
    >>> HjorthTransformer().fit_transform([[np.sin(0.1 * np.arange(6283))]]).nodes.round(2)
    array([[[0.5, 0.1, 1. ]]])
    """

    _block_name = "hjorth"
    _min_timepoints = 3

    def _compute_features(self, series: Series) -> np.ndarray:
        return map_cases(hjorth_parameters, series)
