"""Formatting of patterns as text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data._info import SeriesInfo
from ..data._segment_batch import N_STREAMS, Segment
from ..stats._scale import TrainingScale
from ._alphabet import Alphabet
from ._counts import N_RELATIONS

_LEVELS = ("very low", "low", "medium", "high", "very high")
_SLOPES = ("falling fast", "falling", "steady", "rising", "rising fast")
_CURVATURES = ("bending down hard", "bending down", "straight", "bending up", "bending up hard")
_SUBSETS = {2: (1, 3), 3: (1, 2, 3), 4: (0, 1, 3, 4), 5: range(5)}

# For each stream: its symbol names, the noun used with more than five bins, and its suffix.
_STREAM_TERMS = (
    (_LEVELS, "level", ""),
    (_LEVELS, "level", " by rank"),
    (_LEVELS, "level", " by z-score"),
    (_LEVELS, "level", " on average"),
    (_LEVELS, "level", " on average by rank"),
    (_LEVELS, "level", " on average by z-score"),
    (_SLOPES, "slope", ""),
    (_SLOPES, "slope", " by rank"),
    (_CURVATURES, "curvature", ""),
    (_CURVATURES, "curvature", " by rank"),
    (_LEVELS, "level", " for the dataset"),
    (_LEVELS, "level", " on average for the dataset"),
)
_RELATIONS = ("exactly during", "overlapping", "followed by")
_ORDINALS = ("first", "second", "third", "fourth")
_FRACTIONS = {2: "half", 3: "third", 4: "quarter"}


@dataclass(frozen=True)
class PatternFormat:
    """The channel names, metadata and case length with which patterns are formatted.

    Attributes
    ----------
    names : ndarray of str
        The name of each channel.
    info : SeriesInfo
        With a sampling rate, distances are in seconds. With units, absolute levels are in the
        channel's unit.
    length : int or None
        The length of the cases, if all are equal. With a sampling rate, segments are then in
        seconds.
    """

    names: np.ndarray
    info: SeriesInfo
    length: int | None


def _format_level(stream: int, symbol: int, edges: np.ndarray, unit: str) -> str:
    """Format a training-scale bin, including the more extreme bins, by its `edges`."""
    digits = int(np.clip(np.log10(np.abs(edges).max() / (np.ptp(edges) or np.inf) + 1) + 3, 3, 15))
    texts, signed_offset = [f"{edge:.{digits}g}" for edge in edges], 2 * symbol - len(edges)
    if signed_offset == 0:
        bounds = f"between {texts[symbol - 1]} and {texts[symbol]}"
    else:
        bounds = f"above {texts[symbol - 1]}" if signed_offset > 0 else f"below {texts[symbol]}"
    return f"{bounds} {unit}" + " on average" * (stream > N_STREAMS)


def _format_symbol(stream: int, symbol: int, alphabet: Alphabet, open_ended: bool) -> str:
    terms, noun, suffix = _STREAM_TERMS[stream]
    n_bins = alphabet.count_symbols(stream)
    if n_bins in _SUBSETS and symbol < n_bins:
        return terms[_SUBSETS[n_bins][symbol]] + suffix
    signed_offset = 2 * symbol - (n_bins - 1) if open_ended and 0 < symbol < n_bins - 1 else 0
    bound = "" if signed_offset == 0 else " or more" if signed_offset > 0 else " or less"
    return f"at {noun} {symbol + 1}{bound} of {n_bins}{suffix}"


def _format_segment(segment: Segment, pattern_format: PatternFormat) -> str:
    if segment.n_parts == 1:
        return ""
    if pattern_format.info.sfreq and pattern_format.length:
        start, stop = (
            pattern_format.info.tmin
            + np.array(segment.get_bounds(pattern_format.length)) / pattern_format.info.sfreq
        )
        return f" (from {round(start, 9):.4g} s to {round(stop, 9):.4g} s)"
    if segment.n_parts in _FRACTIONS:
        return f" ({_ORDINALS[segment.part]} {_FRACTIONS[segment.n_parts]})"
    return f" (part {segment.part + 1} of {segment.n_parts})"


def get_kept_streams(segment: Segment) -> list[tuple[int, int]]:
    """Return the channel and the stream of each row of a segment's symbols."""
    pairs = zip(segment.channels, segment.streams, strict=True)
    return [(channel, stream) for channel, streams in pairs for stream in streams]


def format_patterns(
    patterns: np.ndarray,
    streams: Sequence[tuple[int, int]],
    segment: Segment,
    alphabet: Alphabet,
    scale: TrainingScale | None,
    pattern_format: PatternFormat,
) -> list[str]:
    """Return the text of each ``(label, other label, relation)`` row of `patterns`.

    A ``relation >= N_RELATIONS`` encodes the time lag ``relation - N_RELATIONS``.
    """
    sfreq, units = pattern_format.info.sfreq, pattern_format.info.units

    def format_state(channel: int, stream: int, symbol: int, is_open: bool) -> str:
        if scale and units and units[channel] and stream >= N_STREAMS and symbol < alphabet.n_bins:
            edges = scale.center[channel] + scale.spread[channel] * alphabet.gaussian_edges
            return _format_level(stream, symbol, edges, units[channel])
        return _format_symbol(stream, symbol, alphabet, is_open)

    exact, open_ended = (
        [
            f"{pattern_format.names[channel]} {format_state(channel, stream, symbol, is_open)}"
            for channel, stream in streams
            for symbol in range(alphabet.size)
        ]
        for is_open in (False, True)
    )
    segment_suffix = _format_segment(segment, pattern_format)

    def format_pattern(a: int, b: int, relation: int) -> str:
        lag = relation - N_RELATIONS
        labels = exact if lag < 0 else open_ended
        if a == b and relation == 0:
            return f"spells of {labels[a]}"
        if lag < 0:
            return f"{labels[a]}, {_RELATIONS[relation]} {labels[b]}"
        if lag == 0:
            return f"time with {labels[a]}" + ("" if a == b else f" and {labels[b]}")
        delay = f"{lag / sfreq:.5g} s" if sfreq else f"{lag} point{'s' * (lag > 1)}"
        return f"{labels[a]}, and {delay} later {labels[b]}"

    return [format_pattern(*pattern) + segment_suffix for pattern in patterns.tolist()]
