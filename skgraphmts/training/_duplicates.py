"""Finding cases that are exact duplicates."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse

from ..data._series import Series, map_cases, read_only
from ..utils._kernel import compile_kernel

# Cases with fewer values than this can be equal by chance, and do not count as duplicates.
_MIN_VALUES = 16
_CHECKSUM_WEIGHTS = np.sqrt([2.0, 3, 5, 7, 11, 13, 17, 19]) / 32


def _compute_checksums(array: Any) -> np.ndarray:
    """Return a fast checksum of each case, which is equal for duplicates."""
    if sparse.issparse(array):
        return np.diff(array.indptr)
    if not isinstance(array, np.ndarray):
        return np.array([case.flat[case.size // 2] for case in array])
    flat_indices = np.linspace(0, array[0].size - 1, len(_CHECKSUM_WEIGHTS)).astype(np.intp)
    index: Any = (slice(None), *np.unravel_index(flat_indices, array.shape[1:]))
    return (array[index] * _CHECKSUM_WEIGHTS).cumsum(axis=1)[
        :, -1
    ]  # Each row adds in the same order.


def _get_case_bytes(cases: Any, case: int) -> bytes:
    if not sparse.issparse(cases):
        return cases[case].tobytes()
    row = slice(cases.indptr[case], cases.indptr[case + 1])
    return cases.indices[row].tobytes() + cases.data[row].tobytes()


def _is_constant(cases: np.ndarray) -> np.ndarray:
    """Return a mask of the cases that are constant in time, such as idle sensor readings.

    Independent constant cases are often equal, so they do not count as duplicates.
    """
    if cases.ndim < 3 or cases.shape[2] < 2:
        return np.zeros(len(cases), bool)
    is_constant = (cases[..., 0] == cases[..., -1]).all(axis=1)
    candidates = cases[is_constant]
    is_constant[is_constant] = (candidates == candidates[..., :1]).all(axis=(1, 2))
    return is_constant


def find_duplicates(arrays: Sequence[Any]) -> np.ndarray:
    """Return, for each case, the index of its first occurrence; ``i`` for a unique case ``i``.

    Parameters
    ----------
    arrays : list
        The cases, as an array, a sparse matrix or a tuple of arrays. Additional arrays contain the
        cases' features, in which duplicates must agree up to rounding.

    Examples
    --------
    >>> find_duplicates([np.eye(20)[[4, 1, 4, 2, 1]]])
    array([0, 1, 0, 3, 1])
    """
    cases = arrays[0].tocsr() if sparse.issparse(arrays[0]) else arrays[0]
    checksums = _compute_checksums(cases)
    first = np.arange(len(checksums))
    if (cases.shape[1] if sparse.issparse(cases) else cases[0].size) < _MIN_VALUES:
        return first
    _, inverse, counts = np.unique(checksums, return_inverse=True, return_counts=True)
    seen: dict[bytes, int] = {}
    for case in np.flatnonzero(counts[inverse] > 1).tolist():
        original = seen.setdefault(
            blake2b(_get_case_bytes(cases, case), digest_size=16).digest(), case
        )
        if original != case and all(
            _is_close(array[case], array[original]) for array in arrays[1:]
        ):
            first[case] = original
    if sparse.issparse(cases):
        return first
    originals = np.flatnonzero(np.bincount(first) > 1)
    constant = [case for case in originals if _is_constant(cases[case][None])[0]]
    return np.where(np.isin(first, constant), np.arange(len(first)), first)


def hash_cases(series: Series) -> np.ndarray:
    """Return a 64-bit hash of each case's values, or 0 if it cannot count as a duplicate."""

    def hash_chunk(chunk: np.ndarray) -> np.ndarray:
        words = np.ascontiguousarray(chunk).reshape(len(chunk), -1).view(np.uint32)
        is_eligible = (chunk[0].size >= _MIN_VALUES) & ~_is_constant(chunk)
        return _hash_rows(read_only(words)) * is_eligible

    return map_cases(hash_chunk, series)


@compile_kernel()
def _hash_rows(words: np.ndarray) -> np.ndarray:
    hashes = np.ones(len(words), np.uint64)
    for row in range(len(words)):
        state = hashes[row]
        for word in words[row]:
            state = (state ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
        hashes[row] = state
    return hashes


def find_equal_hashes(hashes: np.ndarray) -> np.ndarray:
    """Return the index of each case's first occurrence, given the result of `hash_cases`."""
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(hashes == 0, np.arange(len(hashes)), first[inverse])


def restrict_duplicates(
    first_indices: np.ndarray, groups: np.ndarray | None, spans: np.ndarray | None
) -> np.ndarray:
    """Return the result of `find_duplicates`, restricted to cases with equal groups and times.

    Equal cases of different groups, or from different times, are independent observations.

    Examples
    --------
    >>> restrict_duplicates(np.array([0, 0, 0, 0]), np.array([0, 0, 1, 1]), None)
    array([0, 0, 2, 2])
    """
    metadata = [values for values in (groups, spans) if values is not None]
    if not metadata or (first_indices == np.arange(len(first_indices))).all():
        return first_indices
    keys = np.column_stack([first_indices, *metadata])
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first[inverse.ravel()]


def _is_close(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first / 2 - second / 2).max() <= 1e-5 * np.abs(first).max())
