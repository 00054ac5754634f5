"""Candidate patterns of both pairings.

A pattern is a row ``(segment, label, other label, relation)``. Relations below `N_RELATIONS`
belong to the published pairing; higher values encode the time lag ``relation - N_RELATIONS``.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from joblib import effective_n_jobs

from ..data._segment_batch import N_STREAMS, Segment
from ..data._series import Series, get_case_lengths, map_chunks, take_cases
from ..stats._normalize import standardize_channels
from ..stats._scale import TrainingScale
from ..utils._threads import map_in_threads
from ._alphabet import N_LEVEL_STREAMS, Alphabet, get_stream_rows
from ._counts import PairCounts
from ._distance import (
    count_at_distance,
    draw_random_pairs,
    iter_ordered_pairs,
    make_duration_patterns,
    to_bits,
)
from ._formatting import PatternFormat, format_patterns, get_kept_streams
from ._pairs import count_pairs, count_vocabulary
from ._vocabulary import build_vocabulary, merge_vocabularies

# The Gaussian streams, the only ones that differ between training and per-case normalisation.
_ABSOLUTE_STREAMS = (2, 5)
# The streams whose lowest and highest symbols mark bursts: equal-width values and window means.
_BURST_STREAMS = (0, 3)

# The maximum number of candidates per segmentation, divided among its segments.
_N_FREQUENT = 10_000
_N_RANDOM = 20_000
# Frequent patterns are estimated from a sample: at most this many cases, and about this many
# symbols.
_MAX_SAMPLE_CASES = 32
_MAX_SAMPLE_SYMBOLS = 4_000_000
# Counts per block of candidates. Fixed, so that tied scores resolve alike for any working_memory.
_BLOCK_COUNTS = 2**20
_FREQUENT_COUNTS = 2**24


class PatternMiner:
    """Generates, counts and formats the patterns of a list of segments.

    Parameters
    ----------
    segments : list of Segment
    alphabet : Alphabet
    step : int
        The number of partners of an interval in the published pairing.
    scale : TrainingScale, optional
        Adds two streams per channel, standardised with this scale, for the pairing by distance.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        alphabet: Alphabet,
        step: int,
        scale: TrainingScale | None,
    ) -> None:
        self.segments, self.alphabet, self.step, self.scale = segments, alphabet, step, scale
        self._rows = [get_stream_rows(segment) for segment in segments]
        self._n_bins = [
            np.array(
                [alphabet.count_symbols(stream) for _, stream in self.get_streams(segment_index)]
            )
            for segment_index in range(len(segments))
        ]

    def iter_candidates(
        self,
        series: Series,
        pairings: Sequence[str],
        rng: np.random.RandomState,
        n_jobs: int | None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of patterns with their counts in `series`, ``(n_patterns, n_cases)``.

        Candidates do not depend on the targets. A block has a bounded size, and a pattern may
        occur in two blocks.
        """
        for segment_index in range(len(self.segments)):
            for patterns, counts in self._iter_segment_candidates(
                segment_index, series, pairings, rng, n_jobs
            ):
                yield np.insert(patterns, 0, segment_index, axis=1), counts

    def format_names(self, patterns: np.ndarray, pattern_format: PatternFormat) -> np.ndarray:
        """Return the text of each row of `patterns`."""
        names = np.empty(len(patterns), dtype=object)
        for segment_index, segment in enumerate(self.segments):
            in_segment = patterns[:, 0] == segment_index
            streams = self.get_streams(segment_index)
            names[in_segment] = format_patterns(
                patterns[in_segment, 1:],
                streams,
                segment,
                self.alphabet,
                self.scale,
                pattern_format,
            )
        return names

    def get_streams(self, segment_index: int) -> list[tuple[int, int]]:
        """Return the channel and stream of each row of symbols; absolute streams come last."""
        segment = self.segments[segment_index]
        absolute_streams = range(
            N_STREAMS, N_STREAMS + len(_ABSOLUTE_STREAMS) * (self.scale is not None)
        )
        return get_kept_streams(segment) + [
            (c, stream) for c in segment.channels for stream in absolute_streams
        ]

    def count_published_labels(self, segment_index: int) -> int:
        """Return the number of labels that the published pairing uses; they come first."""
        return len(self._rows[segment_index]) * self.alphabet.size

    def normalize_cases(self, chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `chunk` standardised per case, and standardised with `scale` if it is set."""
        absolute = None if self.scale is None else self.scale.standardize_values(chunk)
        return standardize_channels(chunk)[0], absolute

    def compute_symbols(
        self, segment_index: int, z: np.ndarray, absolute: np.ndarray | None
    ) -> np.ndarray:
        """Return a segment's symbols, from the result of `normalize_cases`."""
        segment = self.segments[segment_index]
        symbols = self.alphabet.compute_symbols(segment.cut(z), self._rows[segment_index])
        if absolute is None:
            return symbols
        rows = np.add.outer(N_STREAMS * np.arange(len(segment.channels)), _ABSOLUTE_STREAMS)
        return np.hstack(
            [symbols, self.alphabet.compute_gaussian_symbols(segment.cut(absolute), rows.ravel())]
        )

    def encode_bits(self, segment_index: int, symbols: np.ndarray, n_words: int) -> np.ndarray:
        """Return a segment's symbols as the bit sets that the pairing by distance takes."""
        return to_bits(symbols, self._n_bins[segment_index], self.alphabet.size, n_words)

    def count_published(self, symbols: np.ndarray, vocabulary: PairCounts) -> np.ndarray:
        """Count a vocabulary in a segment's symbols: ``(n_cases, n_patterns)``."""
        n_rows = vocabulary.n_labels // self.alphabet.size
        published_symbols = np.ascontiguousarray(symbols[:, :n_rows])
        vocabulary_arrays = vocabulary.offsets[0], vocabulary.partners
        return count_vocabulary(
            published_symbols,
            self.alphabet.size,
            min(self.step, published_symbols[0].size),
            *vocabulary_arrays,
        )

    def _iter_segment_candidates(
        self,
        segment_index: int,
        series: Series,
        pairings: Sequence[str],
        rng: np.random.RandomState,
        n_jobs: int | None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield one segment's blocks of candidates and counts, discretising `series` once."""
        functions: dict[str, Callable[[np.ndarray], np.ndarray]] = {}
        if "published" in pairings:
            frequent = self._find_frequent_patterns(segment_index, series, rng, n_jobs)
            vocabulary = PairCounts.from_patterns(
                frequent, self.count_published_labels(segment_index)
            )
            functions["counts"] = lambda symbols: self.count_published(symbols, vocabulary).T
        if "distance" in pairings:
            n_words = -(
                -int(get_case_lengths(series).max()) // (64 * self.segments[segment_index].n_parts)
            )
            functions["bits"] = partial(self.encode_bits, segment_index, n_words=n_words)
        arrays = self._map_symbols(segment_index, series, functions, n_jobs)
        if "published" in pairings:
            yield frequent, arrays["counts"]
        if "distance" in pairings:
            count_block = partial(count_at_distance, arrays["bits"])
            for patterns in self._iter_distance_patterns(segment_index, series, rng):
                blocks = np.array_split(patterns, effective_n_jobs(n_jobs))
                yield patterns, np.vstack(list(map_in_threads(count_block, blocks, n_jobs)))

    def _find_frequent_patterns(
        self, segment_index: int, series: Series, rng: np.random.RandomState, n_jobs: int | None
    ) -> np.ndarray:
        """Return the published patterns that are most frequent in a sample of the cases."""
        segment = self.segments[segment_index]

        def build_chunk_vocabulary(chunk: np.ndarray) -> PairCounts:
            symbols = self.compute_symbols(segment_index, standardize_channels(chunk)[0], None)
            return build_vocabulary(count_pairs(symbols, self.alphabet.size, self.step))

        symbols_per_case = (
            len(self._rows[segment_index]) * get_case_lengths(series).mean() / segment.n_parts
        )
        n_cases = int(np.clip(_MAX_SAMPLE_SYMBOLS // symbols_per_case, 4, _MAX_SAMPLE_CASES))
        sample = take_cases(series, rng.permutation(len(series))[:n_cases])
        vocabulary = merge_vocabularies(
            [
                chunk_vocabulary
                for _, chunk_vocabulary in map_chunks(build_chunk_vocabulary, sample, n_jobs)
            ]
        )
        limit = min(_N_FREQUENT // segment.n_parts, _FREQUENT_COUNTS // len(series))
        # Break ties in support at random, so that the first channels are not favoured.
        rank = vocabulary.counts + rng.random_sample(len(vocabulary.counts))
        return vocabulary.get_patterns(
            np.sort(np.argpartition(-rank, min(limit, len(rank) - 1))[:limit])
        )

    def _map_symbols(
        self,
        segment_index: int,
        series: Series,
        functions: dict[str, Callable[[np.ndarray], np.ndarray]],
        n_jobs: int | None,
    ) -> dict[str, np.ndarray]:
        """Apply `functions` to a segment's symbols; each result has the cases on its last axis."""

        def process_chunk(chunk: np.ndarray) -> dict[str, np.ndarray]:
            symbols = self.compute_symbols(segment_index, *self.normalize_cases(chunk))
            return {name: function(symbols) for name, function in functions.items()}

        arrays: dict[str, np.ndarray] = {}
        for cases, results in map_chunks(process_chunk, series, n_jobs):
            for name, result in results.items():
                if name not in arrays:
                    arrays[name] = np.empty((*result.shape[:-1], len(series)), result.dtype)
                arrays[name][..., cases] = result
        return arrays

    def _iter_distance_patterns(
        self, segment_index: int, series: Series, rng: np.random.RandomState
    ) -> Iterator[np.ndarray]:
        """Yield blocks of patterns of the pairing by distance."""
        segment, size = self.segments[segment_index], self.alphabet.size
        channels, streams = np.array(self.get_streams(segment_index)).T
        length = -(-int(np.median(get_case_lengths(series))) // segment.n_parts)
        block_size = max(1, _BLOCK_COUNTS // len(series))
        drawn = draw_random_pairs(
            np.repeat(channels, size), length, _N_RANDOM // segment.n_parts, rng
        )
        drawn = np.vstack([make_duration_patterns(len(streams) * size), drawn])
        yield from np.array_split(drawn, -(-len(drawn) // block_size))
        if segment.n_parts == min(other.n_parts for other in self.segments):
            for rows in _find_burst_rows(channels, streams):
                extremes = np.add.outer(rows * size, [0, self.alphabet.n_bins - 1]).ravel()
                yield from iter_ordered_pairs(extremes, length, block_size)


def _find_burst_rows(channels: np.ndarray, streams: np.ndarray) -> list[np.ndarray]:
    """Return each channel's row for each of `_BURST_STREAMS`, or its nearest kept level stream."""
    rows = []
    for burst_stream in _BURST_STREAMS:
        distance = np.where(streams < N_LEVEL_STREAMS, np.abs(streams - burst_stream), N_STREAMS)
        order = np.lexsort([distance, channels])
        rows.append(order[np.unique(channels[order], return_index=True)[1]])
    return rows
