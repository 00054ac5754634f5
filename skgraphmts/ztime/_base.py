"""The base class of the estimators that discretise series into symbols."""

from typing import Any

import numpy as np

from ..base._estimator import SeriesTransformer
from ..base._state import declare_state
from ..data._segment_batch import Segment, SegmentBatch, as_segment_batch
from ..stats._normalize import standardize_channels
from ..stats._scale import TrainingScale
from ..utils._parameters import check_flag, check_integer, check_real
from ._alphabet import Alphabet

_MAX_BINS = 100


def make_alphabet(n_bins: Any, n_slope_bins: Any, window: Any, published: bool = True) -> Alphabet:
    """Validate `n_bins`, `n_slope_bins` and `window`, and return their `Alphabet`."""
    for name, value in (("n_bins", n_bins), ("n_slope_bins", n_slope_bins)):
        check_integer(name, value, 2)
        check_real(name, value, 2, _MAX_BINS, brackets="[]")
    check_integer("window", window)
    return Alphabet(int(n_bins), int(n_slope_bins), int(window), published)


class SymbolEstimator(SeriesTransformer):
    """Base of steps that take a `SegmentBatch`, or series, and normalise it as Z-Time does."""

    normalize: bool

    _state = declare_state(plan="_input_segments", scale="_scale")

    def _record_segments(self, batch: SegmentBatch) -> None:
        check_flag("normalize", self.normalize)
        self._check_lengths(batch.series, max(segment.n_parts for segment in batch.segments))
        self._input_segments: tuple[Segment, ...] = batch.segments
        self._scale = None if self.normalize else TrainingScale.from_series(batch.series)

    def _check_batch(self, X: Any) -> SegmentBatch:
        batch = as_segment_batch(X, self.training_info, type(self).__name__)
        self._check_input(batch.series, batch.info)
        if batch.segments != self._input_segments:
            raise ValueError(
                "The segments, channels or streams of X differ from those that"
                f" {type(self).__name__} was fitted on. Pass X through the same steps as the"
                " training data, for instance in a Pipeline."
            )
        self._check_lengths(batch.series, max(segment.n_parts for segment in batch.segments))
        return batch

    def _normalize_cases(self, chunk: np.ndarray) -> np.ndarray:
        return (
            standardize_channels(chunk)[0]
            if self._scale is None
            else self._scale.standardize_values(chunk)
        )
