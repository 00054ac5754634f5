"""Class prototypes: one representative series per class."""

import numpy as np

from ..data._series import read_only
from ..utils._kernel import compile_kernel

PROTOTYPES = ("mean", "median", "mad")

# Sized for the CPU cache, so it is independent of working_memory.
# The number of values that are sorted at once, chosen to fit in the CPU cache.
_CACHE_BLOCK_VALUES = 2**15


@compile_kernel()
def _sum_by_class(rows: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    sums = np.zeros((n_classes, rows.shape[1]))
    for case in range(len(rows)):
        row, total = rows[case], sums[codes[case]]
        for i in range(len(row)):
            total[i] += row[i]
    return sums


def _get_sorted_median(ordered: np.ndarray) -> np.ndarray:
    n = ordered.shape[1]
    return (ordered[:, (n - 1) // 2, None] + ordered[:, n // 2, None]) / 2


def _compute_robust_center(members: np.ndarray, method: str) -> np.ndarray:
    """Reduce ``(n_members, n_values)`` over members; sorting is faster than `np.median`."""
    values = members.T.astype(np.float64, order="C")
    values.sort()
    median = _get_sorted_median(values)
    if method == "median":
        return median[:, 0]
    values -= median
    deviations = np.abs(values)
    deviations.sort()
    radius = _get_sorted_median(deviations) / 2
    np.maximum(np.minimum(values, radius, out=values), -radius, out=values)
    return median[:, 0] + np.einsum("ij->i", values) / len(members)


def compute_class_prototypes(
    series: np.ndarray, codes: np.ndarray, method: str = "mean"
) -> np.ndarray:
    """Return each class's prototype, ``(n_classes, n_channels, n_timepoints)``, in float64.

    Parameters
    ----------
    series : ndarray of shape (n_cases, n_channels, n_timepoints)
    codes : ndarray of shape (n_cases,)
        Classes as integers from 0, each with at least one case.
    method : {"mean", "median", "mad"}, default="mean"
        "mad" is the mean after clipping to the median ± half the median absolute deviation.

    Examples
    --------
    >>> series = np.array([[[1.0]], [[2.0]], [[9.0]]])
    >>> compute_class_prototypes(series, np.array([0, 0, 0]), "median")
    array([[[2.]]])
    """
    rows = read_only(np.ascontiguousarray(series).reshape(len(series), -1))
    sizes = np.bincount(codes)
    if method == "mean":
        prototypes = _sum_by_class(rows, codes, len(sizes)) / sizes[:, None]
    else:
        prototypes = np.empty((len(sizes), rows.shape[1]))
        for code, size in enumerate(sizes.tolist()):
            members, step = np.flatnonzero(codes == code), max(16, _CACHE_BLOCK_VALUES // size)
            for start in range(0, rows.shape[1], step):
                columns = slice(start, start + step)
                prototypes[code, columns] = _compute_robust_center(rows[members, columns], method)
    return prototypes.reshape(len(sizes), *series.shape[1:])
