"""Removal of redundant streams of symbols."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..base._state import declare_state
from ..data._segment_batch import Segment, SegmentBatch, as_segment_batch
from ..data._series import map_chunks
from ..selection import find_elbow_index
from ._alphabet import N_LEVEL_STREAMS
from ._base import SymbolEstimator, make_alphabet


def _select_above_elbow(scores: np.ndarray) -> list[int]:
    """Return the indices of `scores` above the elbow, at least one; ties go to the lower index."""
    ranking = np.argsort(-scores.round(9), kind="stable")
    return sorted(ranking[: max(find_elbow_index(scores.round(9)[ranking]), 1)].tolist())


@dataclass(eq=False, repr=False)
class FDSReducer(SymbolEstimator):
    """Select level streams by the mean distance between their bin edges (FDS; Lee, 2024).

    In each segment and channel, the distance between two of Z-Time's six level streams is the
    root mean square difference of their bin edges on the training cases. Streams are ranked by
    their mean distance to all level streams, and the streams above the elbow (at least one) are
    kept. The slope and curvature streams are always kept. `n_bins`, `window` and `normalize` should
    match the following `ZTimeTransformer`.

    Parameters
    ----------
    n_bins : int, default=5
        The number of symbols for the values and for the window means.
    window : int, default=5
        The number of time points in a window mean.
    normalize : bool, default=True
        Z-normalise each channel of each case. False uses the channel's training mean and standard
        deviation.

    Attributes
    ----------
    segments_ : tuple of Segment
        The input segments, with the selected streams of each channel.
    scores_ : list of ndarray of shape (n_kept_channels, 6)
        The mean distances, for each segment.

    References
    ----------
    Lee (2024). Enhancing interpretability in multivariate time series classification through
    dimension and feature selection. CEUR Workshop Proceedings 3841.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20, 1, 100))
    >>> FDSReducer().fit(X).segments_[0].streams
    ((0, 6, 7, 8, 9),)
    """

    n_bins: int = 5
    window: int = 5
    normalize: bool = True

    _state = declare_state("segments_", "scores_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Compare the bin edges of the training cases. `y` is ignored."""
        alphabet = make_alphabet(self.n_bins, self.n_bins, self.window)
        batch = as_segment_batch(X, training=True)

        def sum_squared_differences(chunk: np.ndarray) -> np.ndarray:
            z = self._normalize_cases(chunk)
            edges = np.hstack(
                [alphabet.compute_level_edges(segment.cut(z)) for segment in self._input_segments]
            )
            differences = edges[:, :, :, None] - edges[:, :, None]
            return np.einsum("ncabe,ncabe->cab", differences, differences)

        with self._begin_fit(batch.series, batch.info):
            self._record_segments(batch)
            total = sum(
                chunk_sum for _, chunk_sum in map_chunks(sum_squared_differences, batch.series)
            )
            scores = np.sqrt(total / (len(batch) * (self.n_bins - 1))).mean(axis=2)
            self.scores_ = np.split(
                scores, np.cumsum([len(s.channels) for s in self._input_segments[:-1]])
            )
            self.segments_ = tuple(map(self._reduce_streams, self._input_segments, self.scores_))
        return self

    def _reduce_streams(self, segment: Segment, scores: np.ndarray) -> Segment:
        channel_streams = []
        for streams, channel_scores in zip(segment.streams, scores, strict=True):
            levels = [stream for stream in streams if stream < N_LEVEL_STREAMS]
            selected = _select_above_elbow(channel_scores[levels]) if levels else []
            channel_streams.append((*(levels[i] for i in selected), *streams[len(levels) :]))
        return replace(segment, streams=tuple(channel_streams))

    def transform(self, X: Any) -> SegmentBatch:
        """Return `X` as a `SegmentBatch` with the reduced streams of `segments_`."""
        return self._check_batch(X).with_segments(self.segments_)
