"""The patterns that occur in a set of cases."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..utils._kernel import compile_kernel
from ..utils._threads import map_in_threads
from ._counts import PairCounts, flush_counters, make_accumulator, mark_counter

_MERGE_PATTERNS = 2**17


@compile_kernel()
def _merge_rows(
    offsets: np.ndarray,
    partners: np.ndarray,
    counts: np.ndarray,
    n_labels: int,
    add_counts: bool,
    minimum: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge the rows into one, for the labels that `offsets` covers."""
    merged_offsets = np.zeros((1, offsets.shape[1]), np.int64)
    merged_partners, supports = np.empty(len(partners), np.int32), np.empty(len(partners), np.int32)
    table, marks, summary = make_accumulator(n_labels)
    size = 0
    for label in range(offsets.shape[1] - 1):
        for row in range(len(offsets)):
            for i in range(np.uint64(offsets[row, label]), np.uint64(offsets[row, label + 1])):
                partner = np.uint64(partners[i])
                table[partner] += counts[i] if add_counts else 1
                mark_counter(marks, summary, partner)
        size = flush_counters(table, marks, summary, minimum, merged_partners, supports, size)
        merged_offsets[0, label + 1] = size
    return merged_offsets, merged_partners[:size], supports[:size]


def build_vocabulary(cases: PairCounts) -> PairCounts:
    """Return the patterns that occur, with the number of cases that have each."""
    return PairCounts(*_merge_rows(*cases, cases.n_labels, False, 1))


def merge_vocabularies(
    vocabularies: Sequence[PairCounts], min_support: int = 1, n_jobs: int | None = None
) -> PairCounts:
    """Sum the supports of `vocabularies`, and keep patterns with at least `min_support`."""
    n_labels = vocabularies[0].n_labels

    def merge_labels(labels: tuple[int, int]) -> PairCounts:
        offsets = np.array(
            [vocabulary.offsets[0, labels[0] : labels[1] + 1] for vocabulary in vocabularies]
        )
        spans = [
            (vocabulary, slice(row[0], row[-1]))
            for vocabulary, row in zip(vocabularies, offsets, strict=True)
        ]
        offsets += (np.cumsum(offsets[:, -1] - offsets[:, 0]) - offsets[:, -1])[:, None]
        partners = np.concatenate([vocabulary.partners[span] for vocabulary, span in spans])
        supports = np.concatenate([vocabulary.counts[span] for vocabulary, span in spans])
        return PairCounts(*_merge_rows(offsets, partners, supports, n_labels, True, min_support))

    # Ranges of labels are independent, and small ones are merged within the cache.
    n_ranges = min(
        n_labels,
        1 + sum(len(vocabulary.partners) for vocabulary in vocabularies) // _MERGE_PATTERNS,
    )
    boundaries = np.linspace(0, n_labels, n_ranges + 1).astype(int).tolist()
    ranges = list(map_in_threads(merge_labels, pairwise(boundaries), n_jobs))
    sizes = np.concatenate([[0], *(np.diff(merged.offsets[0]) for merged in ranges)])
    _, partners, supports = zip(*ranges, strict=True)
    return PairCounts(np.cumsum(sizes)[None], np.concatenate(partners), np.concatenate(supports))
