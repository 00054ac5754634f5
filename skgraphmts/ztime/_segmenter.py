"""Segmentation in time, with channel selection per segment."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ..base._estimator import SeriesEstimator, SeriesTransformer
from ..base._state import declare_state
from ..data._info import SeriesInfo
from ..data._labels import check_case_order
from ..data._reading import CheckedSeries, read_series
from ..data._segment_batch import Segment, SegmentBatch
from ..data._series import Series
from ..data._validation import check_series
from ..training._continuous_target import ContinuousTarget
from ..training._targets import TASKS, resolve_task
from ..utils._parameters import check_choice, check_integer


def check_segment_counts(n_segments: Any) -> list[int]:
    """Return `n_segments` as a list of distinct counts."""
    counts = list(n_segments) if np.iterable(n_segments) else [n_segments]
    for count in counts:
        check_integer("n_segments", count)
    if not counts or len(set(counts)) < len(counts):
        raise ValueError(
            "n_segments must be an integer or a non-empty list of distinct integers, got"
            f" {n_segments!r}."
        )
    return [int(count) for count in counts]


@dataclass(eq=False, repr=False)
class DSTSegmenter(SeriesTransformer):
    """Split time into equal segments, and select channels in each (DST; Lee, 2024).

    Each case is split according to its length, as by `np.array_split`. The result is a
    `SegmentBatch` for `FDSReducer` or `ZTimeTransformer`.

    Parameters
    ----------
    n_segments : int or list of int, default=2
        The number of segments. A list concatenates several segmentations.
    selector : estimator, optional
        A clone is fitted on each segment, and its ``channels_selected_`` are kept there. None keeps
        all channels.
    task : {"auto", "classification", "regression"}, default="auto"
        The target type of `y`, as in `ECSSelector`. A selector that has no parameter `task` gets
        the quartiles of the first numeric target as its classes.

    Attributes
    ----------
    segments_ : tuple of Segment
        The time range and the channels of each segment.
    selectors_ : list of estimators
        The fitted selector of each segment; empty if `selector` is None.

    References
    ----------
    Lee (2024). Enhancing interpretability in multivariate time series classification through
    dimension and feature selection. CEUR Workshop Proceedings 3841.

    Examples
    --------
    >>> from skgraphmts import ECSSelector
    >>> X, y = np.random.default_rng(0).normal(size=(40, 6, 30)), np.arange(40) % 2
    >>> X[y == 1, 4, :15] += 3
    >>> X[y == 1, 1, 15:] += 3
    >>> [segment.channels for segment in DSTSegmenter(2, ECSSelector()).fit(X, y).segments_]
    [(4,), (1,)]
    """

    n_segments: Any = 2
    selector: Any = None
    task: str = "auto"

    _state = declare_state("segments_", "selectors_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Select each segment's channels on `X`; `y` is required only with a `selector`."""
        counts = check_segment_counts(self.n_segments)
        check_choice("task", self.task, ["auto", *TASKS])
        if self.selector is not None and not hasattr(self.selector, "fit"):
            raise TypeError(f"selector must be an estimator or None, got {self.selector!r}.")
        series, info = read_series(X, training=True)
        check_case_order(y, info.ids, "y")
        with self._begin_fit(series, info):
            self._check_lengths(series, max(counts))
            full_segment = Segment.from_channels(range(self.n_channels_))
            segments = [replace(full_segment, part=i, n_parts=n) for n in counts for i in range(n)]
            self.selectors_ = []
            if self.selector is not None:
                self.selectors_ = [
                    self._fit_selector(segment, series, info, y) for segment in segments
                ]
                segments = [
                    Segment.from_channels(
                        selector.channels_selected_, segment.part, segment.n_parts
                    )
                    for segment, selector in zip(segments, self.selectors_, strict=True)
                ]
            self.segments_ = tuple(segments)
        return self

    def _fit_selector(self, segment: Segment, series: Series, info: SeriesInfo, y: Any) -> Any:
        cases: Any = (
            segment.cut(series) if isinstance(series, np.ndarray) else [*map(segment.cut, series)]
        )
        if isinstance(self.selector, SeriesEstimator):
            cases = CheckedSeries(check_series(cases), info)
        selector = clone(self.selector)
        if hasattr(selector, "task"):
            selector.task = selector.task if self.task == "auto" else self.task
        elif resolve_task(self.task, y, info.task) == "regression":
            y = ContinuousTarget.from_y(y, len(series)).levels[:, 0]
        selector = selector.fit(cases, y)
        if not len(getattr(selector, "channels_selected_", [])):
            raise ValueError(
                "selector must keep at least one channel in channels_selected_, as ECSSelector"
                f" does, but the attribute is missing or empty after fitting {selector!r}."
            )
        return selector

    def transform(self, X: Any) -> SegmentBatch:
        """Return `X` as a `SegmentBatch` with `segments_`."""
        batch = SegmentBatch(CheckedSeries(*self._read_input(X)))
        self._check_lengths(batch.series, max(segment.n_parts for segment in self.segments_))
        return batch.with_segments(self.segments_)
