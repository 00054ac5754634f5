"""The container that is passed between Z-Time steps."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ._info import NO_INFO, SeriesInfo, match_channels
from ._reading import CheckedSeries, read_series
from ._series import Series, read_only_series
from ._validation import select_cases

#: The number of symbol streams that Z-Time computes per channel.
N_STREAMS = 10


@dataclass(frozen=True)
class Segment:
    """A time interval of each case, with the channels and streams that are kept in it.

    Attributes
    ----------
    part, n_parts : int
        The segment has the index `part` among `n_parts` equal intervals, for any case length.
    channels : tuple of int
        The kept channels, by their index in the batch's series.
    streams : tuple of tuple of int
        The stream indices of each kept channel. Streams 0-2 discretise the values and 3-5 the
        window means, with equal-width, equal-frequency and Gaussian bins. Streams 6-7 discretise
        the first differences and 8-9 the second, with equal-width and equal-frequency bins.
    """

    part: int
    n_parts: int
    channels: tuple[int, ...]
    streams: tuple[tuple[int, ...], ...]

    @classmethod
    def from_channels(cls, channels: Iterable[int], part: int = 0, n_parts: int = 1) -> "Segment":
        """Return a segment that keeps all streams of `channels`."""
        kept = tuple(sorted(map(int, channels)))
        return cls(part, n_parts, kept, (tuple(range(N_STREAMS)),) * len(kept))

    def get_bounds(self, n_timepoints: int) -> tuple[int, int]:
        """Return the start and stop in a case of `n_timepoints`, as in `np.array_split`."""
        size, extra = divmod(n_timepoints, self.n_parts)
        start = self.part * size + min(self.part, extra)
        return start, start + size + (self.part < extra)

    def cut(self, values: np.ndarray) -> np.ndarray:
        """Return the kept channels of ``(..., n_channels, n_timepoints)`` within the bounds."""
        sliced = values[..., slice(*self.get_bounds(values.shape[-1]))]
        return sliced if len(self.channels) == values.shape[-2] else sliced[..., self.channels, :]


class SegmentBatch:
    """Unmodified series, with a plan of the segments, channels and streams to use.

    Steps restrict the plan and copy no data. Like a `GraphBatch`, it is immutable and can be
    indexed by case and pickled.

    Parameters
    ----------
    series : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
        Cases of unequal length are a list of 2D arrays.
    segments : list of Segment, optional
        By default, one segment with all channels and streams.

    Examples
    --------
    >>> SegmentBatch(np.zeros((5, 3, 20)))
    SegmentBatch(n_cases=5, n_channels=3, streams_per_segment=[30])
    """

    __slots__ = ("_info", "_segments", "_series")

    def __init__(self, series: Any, segments: Iterable[Segment] | None = None) -> None:
        self._series, self._info = read_series(series)
        n_channels = len(self._series[0])
        self._segments = (
            (Segment.from_channels(range(n_channels)),) if segments is None else tuple(segments)
        )
        if not self._segments or not all(_is_valid(s, n_channels) for s in self._segments):
            raise ValueError(
                "segments must be one or more Segment, each with ascending channels below"
                f" {n_channels} and ascending streams below {N_STREAMS} for each channel, got"
                f" {reprlib.repr(self._segments)}."
            )

    @property
    def series(self) -> Series:
        """The raw cases: a 3D array, or a tuple of 2D arrays if their lengths differ."""
        return self._series

    @property
    def info(self) -> SeriesInfo:
        """The channel names, sampling rate and groups of labelled series."""
        return self._info

    @property
    def segments(self) -> tuple[Segment, ...]:
        """The segments, each with the channels and streams to use in it."""
        return self._segments

    @property
    def shape(self) -> tuple[int]:
        """``(n_cases,)``."""
        return (len(self),)

    def with_segments(self, segments: Iterable[Segment]) -> "SegmentBatch":
        """Return a batch of the same series with other `segments`, without validation."""
        return _make_batch(self._series, self._info, tuple(segments))

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, key: Any) -> "SegmentBatch":
        """Select cases by integer, slice, index array or mask. The result is a batch."""
        series, rows = select_cases(self._series, key)
        return _make_batch(series, self._info.take_cases(rows), self._segments)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "A SegmentBatch is not an array: only FDSReducer and ZTimeTransformer accept it. The"
            " order is channel selection, DSTSegmenter, FDSReducer, ZTimeTransformer, and then a"
            " linear model. The cases are in its .series."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _make_batch, (self._series, self._info, self._segments)

    def __repr__(self) -> str:
        counts = [sum(map(len, segment.streams)) for segment in self._segments]
        return (
            f"SegmentBatch(n_cases={len(self)}, n_channels={len(self._series[0])},"
            f" streams_per_segment={counts})"
        )


def _is_valid(segment: Any, n_channels: int) -> bool:
    def is_ascending(values: tuple[int, ...], stop: int) -> bool:
        return bool(values) and list(values) == sorted({v for v in values if 0 <= v < stop})

    return (
        isinstance(segment, Segment)
        and 0 <= segment.part < segment.n_parts
        and is_ascending(segment.channels, n_channels)
        and len(segment.streams) == len(segment.channels)
        and all(is_ascending(streams, N_STREAMS) for streams in set(segment.streams))
    )


def _make_batch(series: Series, info: SeriesInfo, segments: tuple[Segment, ...]) -> SegmentBatch:
    batch = SegmentBatch.__new__(SegmentBatch)
    batch._series, batch._info, batch._segments = read_only_series(series), info, segments
    return batch


def as_segment_batch(
    X: Any, fitted: SeriesInfo = NO_INFO, estimator_name: str = "", *, training: bool = False
) -> SegmentBatch:
    """Wrap the result of `read_series`, or check the channels of an existing batch."""
    if not isinstance(X, SegmentBatch):
        series, info = read_series(X, fitted, estimator_name, training=training)
        return SegmentBatch(CheckedSeries(series, info))
    if match_channels(X.info, fitted, estimator_name) is not None:
        raise ValueError(
            f"The segments of X refer to other channels than {estimator_name} was fitted on."
            " Compute them with the steps that were fitted in training."
        )
    return X
