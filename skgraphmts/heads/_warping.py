"""Dynamic time warping between cases and landmarks."""

import numpy as np

from ..utils._kernel import compile_kernel

_INFINITE_COST = np.float32(1e30)
# Landmarks are compared this many at a time, one in each SIMD lane.
_N_LANES = 64


@compile_kernel(fastmath=True)
def _compute_block_distances(cases: np.ndarray, blocks: np.ndarray, window: int) -> np.ndarray:
    n_cases, length, n_channels = cases.shape
    out = np.empty((n_cases, len(blocks), _N_LANES), np.float32)
    rows, cost = np.empty((2, length + 1, _N_LANES), np.float32), np.empty(_N_LANES, np.float32)
    for block in range(len(blocks)):
        landmarks = blocks[block]
        for case in range(n_cases):
            for j in range(length + 1):
                for lane in range(_N_LANES):
                    rows[0, j, lane] = _INFINITE_COST if j else 0
                for lane in range(_N_LANES):
                    rows[1, j, lane] = _INFINITE_COST
            for i in range(length):
                previous_row, row, first = rows[i % 2], rows[1 - i % 2], max(0, i - window)
                for lane in range(_N_LANES):
                    row[first, lane] = _INFINITE_COST
                for j in range(first, min(length, i + window + 1)):
                    for lane in range(_N_LANES):
                        cost[lane] = min(
                            previous_row[j, lane], previous_row[j + 1, lane], row[j, lane]
                        )
                    for channel in range(n_channels):
                        value = cases[case, i, channel]
                        for lane in range(_N_LANES):
                            cost[lane] += (landmarks[j, channel, lane] - value) ** 2
                    for lane in range(_N_LANES):
                        row[j + 1, lane] = cost[lane]
            for lane in range(_N_LANES):
                out[case, block, lane] = rows[length % 2, length, lane]
    return out


def compute_warping_distances(cases: np.ndarray, landmarks: np.ndarray, window: int) -> np.ndarray:
    """Return the sum of squared differences along the optimal warping path of each pair.

    All channels share one path, which stays within `window` points of the diagonal.

    Parameters
    ----------
    cases : ndarray of shape (n_cases, n_channels, n_timepoints)
    landmarks : ndarray of shape (n_landmarks, n_channels, n_timepoints)
    window : int

    Returns
    -------
    float32 ndarray of shape (n_cases, n_landmarks)

    Examples
    --------
    >>> early, late = np.array([[[0.0, 2, 0, 0]]]), np.array([[[0.0, 0, 2, 0]]])
    >>> [compute_warping_distances(early, late, window).item() for window in (0, 1)]
    [8.0, 0.0]
    """
    padded = np.zeros((-(-len(landmarks) // _N_LANES) * _N_LANES, *landmarks.shape[1:]), np.float32)
    padded[: len(landmarks)] = landmarks
    blocks = padded.reshape(-1, _N_LANES, *padded.shape[1:]).transpose(0, 3, 2, 1)
    by_time = np.ascontiguousarray(cases.swapaxes(1, 2), np.float32)
    distances = _compute_block_distances(by_time, np.ascontiguousarray(blocks), window)
    return distances.reshape(len(cases), -1)[:, : len(landmarks)]
