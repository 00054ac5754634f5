"""Counting patterns in cases that are shorter or longer than all training cases.

Counts grow with the length, so they are scaled to the nearest training length. A much longer case
is first split into chunks of about the longest training length, whose values are then averaged.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..data._series import Series, get_case_lengths, get_length_range


def compute_chunk_bounds(length: int, training_range: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the start and stop of each chunk of a case, from its `length`."""
    n_chunks = max(round(length / training_range[1]), 1)
    return list(pairwise(i * length // n_chunks for i in range(n_chunks + 1)))


@dataclass(frozen=True)
class CaseChunks:
    """Cases split into chunks along time.

    Attributes
    ----------
    series : Series
    factors : sparse matrix of shape (n_chunks, n_chunks)
        Scales the counts of each chunk to a training length.
    sums, means : sparse matrix of shape (n_cases, n_chunks)
        Sums, or averages, the rows of each case's chunks.
    """

    series: Series
    factors: Any
    sums: Any
    means: Any

    @classmethod
    def from_series(cls, series: Series, training_range: tuple[int, int]) -> "CaseChunks | None":
        """Split `series`, or return None if all its lengths are within `training_range`."""
        min_length, max_length = get_length_range(series)
        if training_range[0] <= min_length and max_length <= training_range[1]:
            return None
        bounds = [compute_chunk_bounds(case.shape[1], training_range) for case in series]
        chunks = tuple(
            case[:, a:b]
            for case, case_bounds in zip(series, bounds, strict=True)
            for a, b in case_bounds
        )
        lengths, sizes = get_case_lengths(chunks), np.array([*map(len, bounds)])
        entries = (
            np.ones(len(chunks), np.int64),
            np.arange(len(chunks)),
            np.append(0, sizes.cumsum()),
        )
        sums = sparse.csr_matrix(entries)
        factors = sparse.diags(lengths.clip(*training_range) / lengths, format="csr")
        return cls(chunks, factors, sums, sparse.diags(1 / sizes, format="csr") @ sums)
