"""Operations on a validated collection of cases, of equal or unequal length."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from ..utils._memory import check_memory
from ..utils._threads import map_in_threads

#: ``(n_cases, n_channels, n_timepoints)``, or a tuple of ``(n_channels, n_timepoints)`` arrays.
type Series = np.ndarray | tuple[np.ndarray, ...]


# Independent of working_memory: the float64 temporaries of a chunk must fit in the CPU cache.
_CHUNK_VALUES = 2**16


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view; `array` itself stays writeable."""
    view = array.view()
    view.flags.writeable = False
    return view


def read_only_series(series: Series) -> Series:
    """Return read-only views of all cases."""
    return read_only(series) if isinstance(series, np.ndarray) else tuple(map(read_only, series))


def get_case_lengths(series: Series) -> np.ndarray:
    """Return the number of time points of each case."""
    if isinstance(series, np.ndarray):
        return np.full(len(series), series.shape[2])
    return np.array([case.shape[1] for case in series])


def get_length_range(series: Series) -> tuple[int, int]:
    """Return the number of time points of the shortest and of the longest case."""
    if isinstance(series, np.ndarray):
        return series.shape[2], series.shape[2]
    lengths = [case.shape[1] for case in series]
    return min(lengths), max(lengths)


def get_median_length(series: Series) -> int:
    """Return the median number of time points, rounded down."""
    if isinstance(series, np.ndarray):
        return series.shape[2]
    return int(np.median(get_case_lengths(series)))


def take_cases(series: Series, index: np.ndarray) -> Series:
    """Return the cases at `index`."""
    return series[index] if isinstance(series, np.ndarray) else tuple(series[i] for i in index)


def take_channels(series: Series, channels: Any) -> Series:
    """Return a copy of the channels with the indices `channels`."""
    if isinstance(series, np.ndarray):
        return series.take(channels, axis=1)
    return tuple(case[channels] for case in series)


def _iter_chunk_indices(series: Series, n_workers: int) -> Iterator[np.ndarray]:
    groups = [np.arange(len(series))]
    if not isinstance(series, np.ndarray):
        lengths = get_case_lengths(series)
        order = np.argsort(lengths, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
    for group in groups:
        n_channels, length = series[group[0]].shape
        size = max(1, _CHUNK_VALUES // (n_channels * max(length, n_channels)))
        n_chunks = min(len(group), n_workers * -(-len(group) // (size * n_workers)))
        for chunk in range(n_chunks):
            yield group[chunk * len(group) // n_chunks : (chunk + 1) * len(group) // n_chunks]


def map_chunks[Result](
    function: Callable[[np.ndarray], Result], series: Series, n_jobs: int | None = None
) -> Iterator[tuple[np.ndarray, Result]]:
    """Yield the indices and ``function(chunk)`` of small chunks of equal-length cases."""

    def apply_to_chunk(index: np.ndarray) -> tuple[np.ndarray, Result]:
        if isinstance(series, np.ndarray):
            return index, function(series[index[0] : index[-1] + 1])
        return index, function(np.stack([series[i] for i in index]))

    n_workers = effective_n_jobs(n_jobs) if len(series) > 1 else 1
    return map_in_threads(apply_to_chunk, _iter_chunk_indices(series, n_workers), n_workers)


def map_cases(
    function: Callable[[np.ndarray], np.ndarray], series: Series, n_jobs: int | None = None
) -> np.ndarray:
    """Apply an array function to small chunks of equal-length cases.

    Parameters
    ----------
    function : callable
        Maps ``(n, n_channels, n_timepoints)`` to ``(n, ...)``, processing each case independently.
        The trailing shape must not depend on the length.
    series : Series
        Validated cases.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (n_cases, ...)
        The results, in the order of the cases.
    """
    results = map_chunks(function, series, n_jobs)
    index, first = next(results)
    if len(index) == len(series):
        return np.ascontiguousarray(first)
    job = f"A result of shape {(len(series), *first.shape[1:])}"
    check_memory(len(series) * first[0].nbytes, job, "Use fewer cases, channels or features")
    out = np.empty((len(series), *first.shape[1:]), first.dtype)
    out[index] = first
    for index, result in results:
        out[index] = result
    return out


def transform_cases(
    function: Callable[[np.ndarray], np.ndarray], series: Series
) -> np.ndarray | list[np.ndarray]:
    """Like `map_cases`, for a function that keeps the lengths; unequal lengths return a list."""
    if isinstance(series, np.ndarray):
        return map_cases(function, series)
    cases = list(series)
    for index, chunk in map_chunks(function, series):
        for i, case in zip(index, chunk, strict=True):
            cases[i] = case
    return cases


def cast_saturating(values: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """Convert to `dtype`, clipping to its range. This may overwrite `values`."""
    max_value = np.finfo(dtype).max
    return values.clip(-max_value, max_value, out=values).astype(dtype, copy=False)


def resample_series(series: Series, n_timepoints: int) -> np.ndarray:
    """Resample every case to `n_timepoints` by linear interpolation.

    An array that already has that length is returned unchanged.

    Examples
    --------
    >>> resample_series(np.array([[[0.0, 4.0, 2.0]]]), 5)
    array([[[0., 2., 4., 3., 2.]]])
    """
    if isinstance(series, np.ndarray) and series.shape[2] == n_timepoints:
        return series

    def interpolate_chunk(chunk: np.ndarray) -> np.ndarray:
        last = chunk.shape[2] - 1
        index_grid = np.linspace(0, last, n_timepoints)
        before = index_grid.astype(np.intp)
        fraction = index_grid - before
        after = np.minimum(before + 1, last)
        return (chunk[..., before] * (1 - fraction) + chunk[..., after] * fraction).astype(
            chunk.dtype
        )

    return map_cases(interpolate_chunk, series)
