"""Run-length encoded labels and groups along a recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._columns import read_categories

# Sleep is scored in epochs of this many seconds.
_SCORING_EPOCH = 30


@dataclass(frozen=True)
class Track:
    """A value at each time point.

    Attributes
    ----------
    starts : ndarray
        The first time point of each run. The first run starts at 0.
    codes : ndarray
        The index of each run's value in `distinct`, or -1 if it is missing.
    distinct : list
    """

    starts: np.ndarray
    codes: np.ndarray
    distinct: list[Any]

    @classmethod
    def from_runs(cls, starts: np.ndarray, codes: np.ndarray, distinct: list[Any]) -> "Track":
        """Merge adjacent runs with equal codes."""
        is_new = np.append(True, codes[1:] != codes[:-1])
        return cls(starts[is_new], codes[is_new], distinct)

    @classmethod
    def from_spans(cls, spans: np.ndarray, values: list[Any]) -> "Track":
        """Encode `values` with one span each. Overlaps of different values become missing."""
        codes, distinct = read_categories(pd.Series(values, dtype=object), "label")
        starts = np.unique(np.append(spans, 0))
        n_values, run_codes = np.zeros(len(starts), int), np.full(len(starts), -1)
        for code in range(len(distinct)):
            is_covered = count_covering(spans[codes == code], starts) > 0
            n_values += is_covered
            run_codes[is_covered] = code
        return cls.from_runs(starts, np.where(n_values == 1, run_codes, -1), distinct)

    def get_codes(self, indices: np.ndarray) -> np.ndarray:
        """Return the codes at the time points `indices`."""
        return self.codes[np.searchsorted(self.starts, indices, side="right") - 1]


def count_covering(spans: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Count the rows ``start, stop`` that contain each of `indices`."""
    starts, stops = np.sort(spans, axis=0).T
    return np.searchsorted(starts, indices, "right") - np.searchsorted(stops, indices, "right")


def is_scalar_like(source: Any) -> bool:
    """Return whether `source` is a single value, as opposed to a sequence."""
    return np.isscalar(source) or not hasattr(source, "__len__")


def read_track(source: Any, shape: tuple[int, int], name: str, label_length: int = 1) -> Track:
    """Read one value for all time points, or one for each run of `label_length` time points."""
    if is_scalar_like(source):
        is_missing = source is not None and bool(pd.isna(source))
        return Track(np.zeros(1, int), np.array([-int(is_missing)]), [source])
    if not isinstance(source, pd.Series | pd.Categorical | list | tuple):
        source = np.asarray(source)
    if getattr(source, "ndim", 1) == 2 and source.shape[1] == 1:
        source = source[:, 0]
    check_track_length(source, shape, name, label_length)
    # Values rarely change, so only the first of each run is factorized.
    values, rows = pd.Series(source, copy=False), np.arange(0)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iub":
        array = values.to_numpy()
        rows = np.flatnonzero(np.append(True, array[1:] != array[:-1]))
        values = pd.Series(array[rows])
    codes, distinct = read_categories(values, name.removesuffix("s"))
    starts = (rows if len(rows) else np.arange(len(codes))) * label_length
    if len(source) * label_length < shape[1]:
        starts, codes = np.append(starts, len(source) * label_length), np.append(codes, -1)
    return Track.from_runs(starts, codes, distinct)


def check_track_length(
    source: Any, shape: tuple[int, int], name: str, label_length: int, max_ndim: int = 1
) -> None:
    """Raise `ValueError` unless `source` has one value per `label_length` time points."""
    if getattr(source, "ndim", 1) > max_ndim or not _is_matching_length(
        len(source), label_length, shape[1]
    ):
        hint = " Time is the last axis: pass recording.T." if len(source) == shape[0] else ""
        interval = "each" if label_length == 1 else f"every {label_length}"
        raise ValueError(
            f"{name} needs one value for {interval} of the {shape[1]} time points, but has the"
            f" shape {np.shape(source)}.{hint}"
        )


def _is_matching_length(n_values: int, label_length: int, n_timepoints: int) -> bool:
    """Return whether the values cover `n_timepoints`; an incomplete last run is optional."""
    return n_values > 0 and abs(n_values * label_length - n_timepoints) < label_length


def resolve_label_length(
    n_labels: int, n_timepoints: int, label_length: int | None, length: int, sfreq: float | None
) -> int:
    """Return the number of time points that each label covers.

    If `label_length` is None, the result is 1, the window `length`, or the 30 s of sleep scoring.

    Raises
    ------
    ValueError
        If the labels and the recording have different durations.
    """
    scoring_length = round(_SCORING_EPOCH * (sfreq or 0))
    if label_length is None and not 1 < n_labels < n_timepoints:
        return 1
    candidates = {label_length} if label_length else {length, scoring_length}
    matches = [size for size in candidates if _is_matching_length(n_labels, size, n_timepoints)]
    if len(matches) == 1:
        return matches[0]
    if label_length is None and n_labels > n_timepoints / 2:
        return 1  # check_track_length reports it.

    def format_duration(count: int) -> str:
        return f"{count / sfreq:.10g} s" if sfreq else f"{count} time points"

    assumed_length = label_length or scoring_length or length
    remedy = "" if label_length else " If a label covers another duration, pass label_length=."
    raise ValueError(
        f"labels has {n_labels} values. At {format_duration(assumed_length)} each they cover"
        f" {format_duration(n_labels * assumed_length)}, but the recording has"
        f" {format_duration(n_timepoints)}. Crop labels or recording to the shorter duration, or"
        f" pad labels with None where the recording is not labelled.{remedy}"
    )
