"""Generic statistics of each case, from which small auxiliary models predict the targets."""

from typing import Any

import numpy as np
from scipy import fft, sparse

from ..data._series import Series, map_cases
from ._scale import sample_indices

_MEDIAN_SAMPLE_SIZE, _N_SEGMENTS, _N_BANDS, _MAX_CORRELATED_CHANNELS = 64, 4, 12, 32


def _compute_basic_statistics(chunk: np.ndarray) -> np.ndarray:
    chunk = chunk.astype(np.float64, copy=False)
    stds = chunk.std(axis=2)
    roughness = np.sqrt(np.square(np.diff(chunk)).sum(axis=2) / chunk.shape[2])
    medians = np.median(chunk[..., sample_indices(chunk.shape[2], _MEDIAN_SAMPLE_SIZE)], axis=2)
    levels = [chunk.mean(axis=2), medians, chunk.min(axis=2), chunk.max(axis=2)]
    return np.hstack([*levels, stds, roughness, roughness / stds])


def _compute_range_means(values: np.ndarray, range_count: int) -> list[np.ndarray]:
    ranges = np.array_split(values, range_count, axis=2)
    return [block.sum(axis=2) / max(block.shape[2], 1) for block in ranges]


def _compute_extended_statistics(chunk: np.ndarray) -> np.ndarray:
    chunk = chunk.astype(np.float64, copy=False)
    centered = chunk - chunk.mean(axis=2, keepdims=True)
    normalized = (centered / centered.std(axis=2, keepdims=True))[:, :_MAX_CORRELATED_CHANNELS]
    correlations = normalized @ normalized.transpose(0, 2, 1) / chunk.shape[2]
    rows, columns = np.triu_indices(normalized.shape[1], 1)
    bands = _compute_range_means(np.abs(fft.rfft(centered, norm="ortho")), _N_BANDS)
    levels = [chunk[..., 0], chunk[..., -1], *_compute_range_means(chunk, _N_SEGMENTS)]
    basic = _compute_basic_statistics(chunk)
    return np.hstack([basic, *levels, *bands, correlations[:, rows, columns]])


def compute_statistics(series: Series, extended: bool = False) -> np.ndarray:
    """Return each channel's level, amplitude and roughness, as ``(n_cases, n_features)``.

    `extended` adds segment means, band amplitudes and correlations. Undefined values are 0.
    """
    compute = _compute_extended_statistics if extended else _compute_basic_statistics

    def compute_finite(chunk: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(compute(chunk), posinf=0, neginf=0)

    return map_cases(compute_finite, series)


def is_series(array: Any) -> bool:
    """Return whether an estimator's first input `array` is 3D series, not a feature matrix."""
    return getattr(array, "ndim", 3) == 3


def compute_features(arrays: list[Any], max_columns: int) -> np.ndarray:
    """Concatenate the extended statistics of series and `max_columns` columns of other arrays."""
    blocks = [compute_statistics(arrays[0], extended=True)] if is_series(arrays[0]) else []
    for array in arrays[len(blocks) :]:
        matrix = array if sparse.issparse(array) else array.reshape(len(array), -1)
        matrix = matrix[:, sample_indices(matrix.shape[1], max_columns)]
        blocks.append(matrix.toarray() if sparse.issparse(matrix) else matrix)
    return np.hstack(blocks, dtype=np.float64)
