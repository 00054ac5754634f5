"""Decoding the window predictions of a recording into events of a minimum duration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..training._continuous_target import ContinuousTarget, TargetScale
from ..utils._kernel import compile_kernel

# A class change costs this fraction of `min_run_length` times the median probability margin.
_CHANGE_COST = 0.25
_NOVELTY_ALPHA = 0.01


@compile_kernel()
def _decode_viterbi(scores: np.ndarray, min_run_length: int, cost: float) -> np.ndarray:
    """Maximize the sum of `scores` minus `cost` per class change, over runs of a minimum length.

    This is the Viterbi algorithm, in which entering a class takes `min_run_length` steps at once.
    """
    n_windows, n_classes = scores.shape
    entered = np.zeros((n_windows + 1, n_classes), np.bool_)
    best, best_class = np.full(n_windows + 1, -np.inf), np.zeros(n_windows + 1, np.intp)
    best[0] = 0.0
    totals, trailing_sums = np.full(n_classes, -np.inf), np.zeros(n_classes)
    for stop in range(1, n_windows + 1):
        for k in range(n_classes):
            totals[k] += scores[stop - 1, k]
            trailing_sums[k] += scores[stop - 1, k]
            if stop > min_run_length:
                trailing_sums[k] -= scores[stop - 1 - min_run_length, k]
            if (
                stop >= min_run_length
                and best[stop - min_run_length] - cost + trailing_sums[k] > totals[k]
            ):
                totals[k], entered[stop, k] = (
                    best[stop - min_run_length] - cost + trailing_sums[k],
                    True,
                )
            if totals[k] > best[stop]:
                best[stop], best_class[stop] = totals[k], k
    path, stop, k = np.empty(n_windows, np.intp), n_windows, int(best_class[n_windows])
    while stop > 0:
        size = min_run_length if entered[stop, k] else 1
        path[stop - size : stop] = k
        k = int(best_class[stop - size]) if entered[stop, k] else k
        stop -= size
    return path


def smooth_classes(probabilities: np.ndarray, min_run_length: int) -> np.ndarray:
    """Return each window's class index, with at least `min_run_length` windows in every run.

    Examples
    --------
    >>> second = np.array([0.1, 0.2, 0.9, 0.1, 0.1, 0.8, 0.7, 0.9])
    >>> smooth_classes(np.column_stack([1 - second, second]), 2).tolist()
    [0, 0, 0, 0, 0, 1, 1, 1]
    """
    if min_run_length <= 1 or probabilities.shape[1] < 2:
        return probabilities.argmax(axis=1)
    # The cost scales with the median top-2 margin, so a low-confidence model is not smoothed more.
    margin = np.median(np.ptp(np.partition(probabilities, -2, axis=1)[:, -2:], axis=1))
    scores = np.ascontiguousarray(probabilities, dtype=np.float64)
    return _decode_viterbi(
        scores, min(min_run_length, len(scores)), float(_CHANGE_COST * min_run_length * margin)
    )


@dataclass(frozen=True)
class WindowScores:
    """A model's output for the windows of a recording. Times are in time points.

    Attributes
    ----------
    starts : ndarray of shape (n_windows,)
    length : int
    segment_indices : ndarray of shape (n_windows,)
        The index of the contiguous segment that contains each window.
    probabilities, raw_probabilities : ndarray of shape (n_windows, n_classes)
        After and before invalid channels lowered the confidence. Decoding uses the latter.
    novelties : ndarray of shape (n_windows,)
    classes : ndarray of shape (n_classes,)
    """

    starts: np.ndarray
    length: int
    segment_indices: np.ndarray
    probabilities: np.ndarray
    raw_probabilities: np.ndarray
    novelties: np.ndarray
    classes: np.ndarray

    def make_window_table(self) -> pd.DataFrame:
        """Return a row for each window."""
        columns = {
            "start": self.starts,
            "stop": self.starts + self.length,
            "label": self.classes[self.probabilities.argmax(axis=1)],
            "confidence": self.probabilities.max(axis=1),
            "novelty": self.novelties,
        }
        names = [f"p({label})" for label in self.classes]
        return pd.DataFrame(columns | dict(zip(names, self.probabilities.T, strict=True)))

    def make_event_table(self, min_run_length: int) -> pd.DataFrame:
        """Return a row per run of one class. Only a short segment has a run below the minimum."""
        is_first = np.diff(self.segment_indices, prepend=-1) > 0
        segments = np.split(self.raw_probabilities, np.flatnonzero(is_first)[1:])
        codes = np.concatenate([smooth_classes(segment, min_run_length) for segment in segments])
        run_starts = np.flatnonzero(is_first | (np.diff(codes, prepend=-1) != 0))
        run_lengths = np.diff(run_starts, append=len(codes))
        midpoints = (self.starts[run_starts - 1] + self.starts[run_starts] + self.length) // 2
        starts = np.where(is_first[run_starts], self.starts[run_starts], midpoints)
        ends_segment = np.roll(is_first[run_starts], -1)
        last_stops = self.starts[run_starts + run_lengths - 1] + self.length
        confidences = self.probabilities[np.arange(len(codes)), codes]
        mean_novelties = np.add.reduceat(self.novelties, run_starts, dtype=float) / run_lengths
        max_novelties = np.maximum.reduceat(self.novelties, run_starts)
        # Inliers' novelties are uniform, so the maximum of n has the distribution function x ** n.
        is_significant = max_novelties**run_lengths > 1 - _NOVELTY_ALPHA
        columns = {
            "start": starts,
            "stop": np.where(ends_segment, last_stops, np.roll(starts, -1)),
            "label": self.classes[codes[run_starts]],
            "confidence": np.add.reduceat(confidences, run_starts, dtype=float) / run_lengths,
            "novelty": np.where(is_significant, max_novelties, mean_novelties),
        }
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class WindowValues:
    """A regressor's output for the windows of a recording.

    `values` is ``(n_windows, n_targets, 1)`` or, with the interval bounds, ``(..., 3)``.
    """

    starts: np.ndarray
    length: int
    values: np.ndarray
    novelties: np.ndarray
    scale: TargetScale | None

    def make_window_table(self) -> pd.DataFrame:
        """Return a row for each window."""
        tables = dict(zip(("value", "low", "high"), np.moveaxis(self.values, 2, 0), strict=False))
        scale = self.scale or ContinuousTarget.from_y(tables["value"], len(self.values)).scale
        times = {"start": self.starts, "stop": self.starts + self.length}
        return pd.DataFrame(times | scale.split_columns(tables) | {"novelty": self.novelties})

    def make_event_table(self, min_run_length: int) -> pd.DataFrame:
        """Return the window table, because continuous predictions are not grouped into events."""
        return self.make_window_table()
