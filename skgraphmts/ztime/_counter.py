"""Counting of a fitted model's selected patterns."""

import numpy as np

from ..data._series import Series, map_cases
from ._counts import N_RELATIONS, PairCounts
from ._distance import count_at_distance
from ._patterns import PatternMiner


class PatternCounter:
    """Counts only the selected `patterns` in new cases."""

    def __init__(self, miner: PatternMiner, patterns: np.ndarray) -> None:
        self._miner, self._n_patterns = miner, len(patterns)
        self._plans = []
        for segment_index in np.unique(patterns[:, 0]).tolist():
            columns = np.flatnonzero(patterns[:, 0] == segment_index)
            columns = columns[np.lexsort(patterns[columns].T[::-1])]
            is_published = patterns[columns, 3] < N_RELATIONS
            published_columns, distance_columns = columns[is_published], columns[~is_published]
            vocabulary = PairCounts.from_patterns(
                patterns[published_columns, 1:], miner.count_published_labels(segment_index)
            )
            self._plans.append(
                (
                    segment_index,
                    published_columns,
                    vocabulary,
                    distance_columns,
                    patterns[distance_columns, 1:].copy(),
                )
            )

    def __call__(self, series: Series, n_jobs: int | None = None) -> np.ndarray:
        """Return the counts in `series`, ``(n_cases, n_patterns)``."""
        return map_cases(self._count_chunk, series, n_jobs)

    def _count_chunk(self, chunk: np.ndarray) -> np.ndarray:
        miner = self._miner
        counts = np.zeros((len(chunk), self._n_patterns), np.float32)
        normalized = miner.normalize_cases(chunk)
        for segment_index, published_columns, vocabulary, distance_columns, pairs in self._plans:
            if miner.segments[segment_index].part >= chunk.shape[2]:
                continue  # The case is so short that this segment is empty.
            symbols = miner.compute_symbols(segment_index, *normalized)
            if len(published_columns):
                counts[:, published_columns] = miner.count_published(symbols, vocabulary)
            if len(distance_columns):
                bits = miner.encode_bits(segment_index, symbols, -(-symbols.shape[2] // 64))
                counts[:, distance_columns] = count_at_distance(bits, pairs).T
        return counts
