"""Sparse counts of patterns, and the table in which kernels accumulate them.

A pattern is a label and a *partner*, which is ``other label * 3 + relation``. Kernels work one
label at a time on a small dense table of its partners, which stays in the L1 cache, where a hash
table of whole patterns would not.
"""

from typing import NamedTuple

import numpy as np

from ..utils._kernel import compile_kernel
from ._bits import ONE, find_lowest_bit

#: Equals, overlaps and followed by, in that order.
N_RELATIONS = 3


class PairCounts(NamedTuple):
    """Sparse counts of patterns, in rows: cases or, for a vocabulary, one row of supports.

    A row's patterns with the label ``a`` are at ``offsets[row, a]:offsets[row, a + 1]``, sorted
    by partner. In a vocabulary, that index is the pattern's column.
    """

    offsets: np.ndarray
    partners: np.ndarray
    counts: np.ndarray

    @property
    def n_labels(self) -> int:
        """The number of labels, whether they occur or not."""
        return self.offsets.shape[1] - 1

    def get_patterns(self, columns: np.ndarray | None = None) -> np.ndarray:
        """Return ``(label, other label, relation)`` for all or some patterns of a vocabulary."""
        columns = np.arange(len(self.partners)) if columns is None else columns
        labels = np.searchsorted(self.offsets[0], columns, side="right") - 1
        return np.column_stack([labels, *np.divmod(self.partners[columns], N_RELATIONS)])

    @classmethod
    def from_patterns(cls, patterns: np.ndarray, n_labels: int) -> "PairCounts":
        """Make a vocabulary from sorted ``(label, other label, relation)``."""
        offsets = np.searchsorted(patterns[:, 0], np.arange(n_labels + 1))[None]
        partners = (patterns[:, 1] * N_RELATIONS + patterns[:, 2]).astype(np.int32)
        return cls(offsets, partners, np.ones_like(partners))


@compile_kernel()
def make_accumulator(n_labels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a counter for each partner, and a two-level bitmap of the non-zero counters."""
    n_words = n_labels * N_RELATIONS // 64 + 1
    marks, summary = np.zeros(n_words, np.uint64), np.zeros(n_words // 64 + 1, np.uint64)
    return np.zeros(n_words * 64, np.int32), marks, summary


@compile_kernel(inline="always")
def mark_counter(marks: np.ndarray, summary: np.ndarray, partner: np.uint64) -> None:
    low, six = np.uint64(63), np.uint64(6)
    word = partner >> six
    marks[word] |= ONE << (partner & low)
    summary[word >> six] |= ONE << (word & low)


@compile_kernel(inline="always")
def flush_counters(
    table: np.ndarray,
    marks: np.ndarray,
    summary: np.ndarray,
    minimum: int,
    partners: np.ndarray,
    counts: np.ndarray,
    size: int,
) -> int:
    """Append the marked counts of at least `minimum` in order, clear all, return the new size."""
    for block in range(len(summary)):
        words, summary[block] = summary[block], 0
        while words:
            word = np.uint64(block * 64 + find_lowest_bit(words))
            words &= words - ONE
            bits, marks[word] = marks[word], 0
            while bits:
                partner = np.uint64(np.int64(word) * 64 + find_lowest_bit(bits))
                bits &= bits - ONE
                count, table[partner] = table[partner], 0
                partners[np.uint64(size)], counts[np.uint64(size)] = partner, count
                size += count >= minimum
    return size
