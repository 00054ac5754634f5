"""A fitted model's patterns: their channels, names and occurrences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..data._info import SeriesInfo
from ._counts import N_RELATIONS
from ._formatting import PatternFormat
from ._lengths import compute_chunk_bounds
from ._pairs import extract_intervals
from ._patterns import PatternMiner


@dataclass(frozen=True)
class PatternTable:
    """Patterns in the order of a model's features.

    Attributes
    ----------
    miner : PatternMiner
    patterns : ndarray of shape (n_patterns, 4)
    normalize : callable
        Maps cases to the arguments of `PatternMiner.compute_symbols`.
    mean_values : ndarray of shape (n_patterns,)
        The mean value of each pattern in the training cases.
    lengths : (int, int)
        The lengths of the shortest and of the longest training case.
    """

    miner: PatternMiner
    patterns: np.ndarray
    normalize: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]
    mean_values: np.ndarray
    lengths: tuple[int, int]

    def format_names(self, names: np.ndarray, info: SeriesInfo) -> np.ndarray:
        """Return each pattern's text, with the channel `names` and the rate and units of `info`."""
        length = self.lengths[0] if self.lengths[0] == self.lengths[1] else None
        return self.miner.format_names(self.patterns, PatternFormat(names, info, length))

    def get_channels(self) -> np.ndarray:
        """Return the channels of each pattern's two labels, ``(n_patterns, 2)``."""
        channels = np.empty((len(self.patterns), 2), np.intp)
        for segment_index in range(len(self.miner.segments)):
            in_segment = self.patterns[:, 0] == segment_index
            row_channels = np.array(
                [channel for channel, _ in self.miner.get_streams(segment_index)]
            )
            channels[in_segment] = row_channels[
                self.patterns[in_segment, 1:3] // self.miner.alphabet.size
            ]
        return channels

    def locate_pattern(self, row: int, case: np.ndarray) -> np.ndarray:
        """Return the occurrences of pattern `row`: ``(start, stop, other start, other stop)``.

        A published pattern has a row for each time that it is counted. A distance pattern has a row
        for each run of matches, and the run lengths sum to its count.
        """
        chunk_bounds = compute_chunk_bounds(case.shape[1], self.lengths)
        return np.vstack(
            [
                start + self._locate_in_chunk(row, case[:, start:stop])
                for start, stop in chunk_bounds
            ]
        )

    def _locate_in_chunk(self, row: int, case: np.ndarray) -> np.ndarray:
        segment_index, label, other, relation = self.patterns[row].tolist()
        start, stop = self.miner.segments[segment_index].get_bounds(case.shape[1])
        if start == stop:
            return np.empty((0, 4), np.intp)
        symbols = self.miner.compute_symbols(segment_index, *self.normalize(case[None]))
        if relation < N_RELATIONS:
            return start + self._locate_published(symbols[0], segment_index, label, other, relation)
        bits = self.miner.encode_bits(segment_index, symbols, -(-(stop - start) // 64))[
            [label, other], :, 0
        ]
        label_masks = np.unpackbits(
            bits.astype("<u8", order="C").view(np.uint8), axis=1, bitorder="little"
        )
        lag = relation - N_RELATIONS
        is_match = label_masks[0, : max(label_masks.shape[1] - lag, 0)] & label_masks[1, lag:]
        runs = np.flatnonzero(np.diff(is_match, prepend=0, append=0)).reshape(-1, 2)
        return start + np.hstack([runs, runs + lag])

    def _locate_published(
        self, symbols: np.ndarray, segment_index: int, label: int, other: int, relation: int
    ) -> np.ndarray:
        size = self.miner.alphabet.size
        intervals = extract_intervals(
            symbols[: self.miner.count_published_labels(segment_index) // size], size
        )
        occurrences = []
        for i in np.flatnonzero(intervals[:, 2] == label):
            (start, end, _), partners = intervals[i], intervals[i : i + self.miner.step]
            differs = (partners[:, 0] != start) | (partners[:, 1] != end)
            relations = differs.astype(int) + (partners[:, 0] > end)
            matches = partners[(partners[:, 2] == other) & (relations == relation)]
            if len(matches):
                occurrences.append((start, end + 1, matches[0, 0], matches[0, 1] + 1))
        return np.array(occurrences, np.intp).reshape(-1, 4)


@runtime_checkable
class PatternSource(Protocol):
    """An estimator whose features are patterns, which `skgraphmts.explain` can name and locate."""

    def pattern_table(self) -> PatternTable:
        """Return the patterns, in the order of the features."""

    def pattern_values(self, X: Any) -> tuple[Any, Any]:
        """Return each pattern's count and its value as a feature, ``(n_cases, n_patterns)``."""
