"""Kernels of the Kraskov estimator of mutual information, with k = 3.

Points are visited in the order of their x values, a block of them at a time. The inner loop
runs over the block without branches, so that it compiles to vector instructions, while the
range of candidate neighbours expands until no further candidate can be among the nearest.
"""

import numpy as np

from ..utils._kernel import compile_kernel

N_NEIGHBORS = 3

_BLOCK_SIZE = 64
_STRIDE = 32
# Rows of the work array: a point, its four smallest distances (one to itself), its index.
_X, _Y, _RADIUS, _INDEX = 0, 1, 5, 6


@compile_kernel(fastmath=True)
def _update_distances(x: np.ndarray, y: np.ndarray, work: np.ndarray, n_active: int) -> None:
    """Update the smallest distances of the active points with the candidates (x, y)."""
    xs, ys, first, second, third, fourth = work[0], work[1], work[2], work[3], work[4], work[5]
    for j in range(len(x)):
        xj, yj = x[j], y[j]
        for i in range(n_active):
            distance = max(abs(xs[i] - xj), abs(ys[i] - yj))
            a, b, c = first[i], second[i], third[i]
            fourth[i] = min(fourth[i], max(c, distance))
            third[i] = min(c, max(b, distance))
            second[i] = min(b, max(a, distance))
            first[i] = min(a, distance)


@compile_kernel()
def _find_radii(x: np.ndarray, y: np.ndarray, work: np.ndarray, radii: np.ndarray) -> None:
    """Find each point's maximum-norm distance to its third neighbour; `x` is sorted."""
    n = len(x)
    for start in range(0, n, _BLOCK_SIZE):
        low, high = start, min(start + _BLOCK_SIZE, n)
        n_active = high - low
        for i in range(n_active):
            work[_X, i], work[_Y, i], work[_INDEX, i] = x[low + i], y[low + i], low + i
            for row in range(_Y + 1, _RADIUS + 1):
                work[row, i] = 1e300
        # Whole vectors are faster than a scalar remainder; the unused lanes are never read.
        _update_distances(x[low:high], y[low:high], work, (n_active + 7) & ~7)
        while n_active:
            left = x[low - 1] if low > 0 else -np.inf
            right = x[high] if high < n else np.inf
            for i in range(n_active - 1, -1, -1):
                if work[_RADIUS, i] <= min(work[_X, i] - left, right - work[_X, i]):
                    radii[int(work[_INDEX, i])] = work[_RADIUS, i]
                    n_active -= 1
                    for row in range(len(work)):
                        work[row, i] = work[row, n_active]
            lower, higher = max(low - _STRIDE, 0), min(high + _STRIDE, n)
            _update_distances(x[lower:low], y[lower:low], work, (n_active + 7) & ~7)
            _update_distances(x[high:higher], y[high:higher], work, (n_active + 7) & ~7)
            low, high = lower, higher


@compile_kernel()
def _sum_digamma(
    ordered: np.ndarray,
    centers: np.ndarray,
    radii: np.ndarray,
    digamma: np.ndarray,
    bounds: np.ndarray,
) -> float:
    """Sum digamma of the number of `ordered` values strictly within each centre's radius."""
    # The binary searches run in lockstep, which hides the latency of their memory loads.
    n = len(ordered)
    below, within = bounds[0], bounds[1]
    for i in range(n):
        below[i] = within[i] = 0
    size = n
    while size > 1:
        half = np.uint64(size // 2)
        for i in range(n):
            below[i] += half * np.uint64(centers[i] - ordered[below[i] + half] >= radii[i])
            within[i] += half * np.uint64(ordered[within[i] + half] - centers[i] < radii[i])
        size -= size // 2
    total = 0.0
    for i in range(n):
        first_is_within = np.int64(centers[i] - ordered[0] < radii[i])
        count = int(np.int64(within[i]) - np.int64(below[i]) + first_is_within)
        total += digamma[max(count, 1)]
    return total


@compile_kernel()
def compute_pairwise_information(
    values: np.ndarray,
    order: np.ndarray,
    is_varying: np.ndarray,
    digamma: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the estimate for every pair of varying channels of every case to `out`.

    `order` sorts `values` along time, and ``digamma[m]`` is the digamma function at m.
    """
    n_cases, n_channels, n = values.shape
    ordered = np.empty((n_channels, n))
    y, radii = np.empty(n), np.empty(n)
    work = np.zeros((_INDEX + 1, _BLOCK_SIZE))
    bounds = np.empty((2, n), np.uint64)
    for case in range(n_cases):
        for a in range(n_channels):
            for t in range(n):
                ordered[a, t] = values[case, a, order[case, a, t]]
        for a in range(n_channels):
            for b in range(a):
                if not (is_varying[case, a] and is_varying[case, b]):
                    continue
                x = ordered[a]
                for t in range(n):
                    y[t] = values[case, b, order[case, a, t]]
                _find_radii(x, y, work, radii)
                marginals = _sum_digamma(x, x, radii, digamma, bounds)
                marginals += _sum_digamma(ordered[b], y, radii, digamma, bounds)
                estimate = digamma[n] + digamma[N_NEIGHBORS] - marginals / n
                out[case, a, b] = out[case, b, a] = max(estimate, 0.0)
