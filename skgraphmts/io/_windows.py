"""Segmentation of continuous recordings into windows."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data._validation import is_all_finite
from ..data._xarray import as_labelled
from ..training._strata import is_drifting_quantity
from ..training._targets import TASKS
from ..utils._memory import check_memory
from ..utils._parameters import check_choice, check_integer
from ._channels import reject_triggers
from ._collections import normalize_key
from ._columns import as_list, as_vector
from ._recordings import Recording, Request, read_recordings
from ._result import LabelledSeries
from ._targets import SUMMARIES, ColumnNames, TargetTrack, infer_task
from ._tracks import Track

_LOG = logging.getLogger("skgraphmts")
# Sized for the CPU cache, so it is independent of working_memory.
_CHUNK_VALUES = 2**16
_EMPTY_LABELS = (
    "labels is empty: every value is missing. Pass the column that contains the labels, or"
    " labels=None for windows without labels."
)
_INSTANT_MARKERS = (
    "Each of the labels %s covers a single time point, as event markers do. Extend the markers"
    " over the time points that they describe: set the other rows to NaN and use column.ffill(), or"
    " column.ffill(limit=%d) for one window per marker."
)


def sliding_windows(
    recording: Any,
    labels: Any,
    length: int,
    step: int | None = None,
    *,
    groups: Any = None,
    time: Any = None,
    channels: Any = None,
    sfreq: float | None = None,
    units: str | Sequence[str] | Mapping[str, str] | None = None,
    label_length: int | None = None,
    label_annotations: Sequence[str] | None = None,
    task: str = "auto",
    summary: str = "last",
) -> LabelledSeries:
    """Segment continuous recordings into windows, with groups that prevent leakage in splits.

    Windows restart in each segment of one label and one group, so no window spans two segments. A
    segment also ends at a time gap and at a boundary between concatenated recordings. Time points
    without a label, bad spans, and windows without any value are excluded.

    In regression, windows continue across changes of the target, and `summary` selects each
    window's target, by default its last value. A window whose target is missing is excluded, with a
    logged warning.

    Parameters
    ----------
    recording : array of shape (n_channels, n_timepoints), DataFrame, DataArray or Raw; or several
        A DataFrame, of pandas or polars, has a row for each time point, in order. Several
        recordings are a list or a dict, and `labels` and `groups` then have an item for each,
        unless they name a column. They must have the same channels and sampling rate.
    labels : array-like of shape (n_timepoints,), "annotations", mne.Annotations, one value or None
        One value names a DataFrame's column, or a channel of a Raw or DataArray. For a Raw,
        ``"annotations"`` selects its annotations, and time points with two different annotations
        have no label. Any other single value labels every time point. Several targets are a list
        of columns, or ``(n_timepoints, n_targets)``.
    length : int
        The number of time points in a window.
    step : int, optional
        The number of time points between the starts of consecutive windows; by default
        `length`.
    groups : array-like of shape (n_timepoints,), a column, or one value, optional
        The group of each time point, such as the subject. By default each of several recordings is
        a group; in a single recording, each segment of one label is a group. Windows of different
        groups never overlap.
    time : column, optional
        A DataFrame's time column. By default, its date column or, if `channels` is passed, another
        column that increases uniformly and has a name such as ``time`` or contains Unix time. No
        window spans a negative time step, or a time gap of more than ten median steps. With dates
        or durations, a segment at another sampling rate is excluded, with a logged warning.
    channels : list of names, optional
        For a DataFrame, as in `from_frame`. For a Raw, names or channel types such as ``"eeg"``;
        by default its data channels, except those that are marked as bad.
    sfreq : float, optional
        The sampling rate in Hz. By default it is read from a Raw, or measured from evenly spaced
        dates or durations, and a passed value must match that rate.
    units : str, list of str, or dict by channel name, optional
        The units of the channels; by default the units of a Raw.
    label_length : int, optional
        The number of time points that each label covers, if there are fewer labels than time
        points. It is not needed for one label every 30 seconds, or for one label per window.
    label_annotations : list of str, optional
        The descriptions of the annotations that are labels, such as the sleep stages. Other
        annotations are ignored, except that bad spans and boundaries still apply.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" is regression for several targets, for non-integers that change within most windows,
        or if `summary` is not "last". Integer targets, such as a count of cycles, need
        "regression".
    summary : {"last", "first", "center", "mean"}, default="last"
        In regression, the reduction of a window's target values to one target.

    Returns
    -------
    LabelledSeries
        ``X, y, groups, channel_names, cases``. A row of ``cases`` is the window's recording, by
        index, and its first time point. The coordinates ``group``, ``recording`` and ``start`` of
        `X` identify dependent windows for models and `SeriesKFold`. If the recording has time
        stamps, the coordinate ``timestamp`` contains the time of each window's first sample.

    Examples
    --------
    >>> data = sliding_windows([np.arange(9)], list("aaaaabbba"), length=3, step=2)
    >>> data.X.values[:, 0].tolist(), data.y.tolist(), data.groups.tolist()
    ([[0.0, 1.0, 2.0], [2.0, 3.0, 4.0], [5.0, 6.0, 7.0]], ['a', 'a', 'b'], [0, 0, 1])
    """
    check_integer("length", length)
    check_integer("step", step, optional=True)
    check_integer("label_length", label_length, optional=True)
    check_choice("task", task, ["auto", *TASKS])
    check_choice("summary", summary, SUMMARIES)
    task = "regression" if task == "auto" and summary != "last" else task
    label_names = None if label_annotations is None else [*map(str, as_list(label_annotations))]
    request = Request(
        time, channels, sfreq, units, length, label_length, task, label_annotations=label_names
    )
    labels = ColumnNames.from_labels(labels, recording)
    recordings, sfreq = read_recordings(recording, labels, groups, request)
    first = recordings[0].signal
    values = [item.signal.read(0, item.signal.shape[1]) for item in recordings]
    if channels is None and first.names and all(item.signal.is_raw for item in recordings):
        reject_triggers(first.names, values)
    starts = [
        _drop_empty(
            compute_window_starts(*item.find_segments()[1:], length, step or length),
            signal_values,
            length,
        )
        for item, signal_values in zip(recordings, values, strict=True)
    ]
    if not sum(map(len, starts)):
        raise _make_no_window_error(recordings, length)
    if tracks := [item.targets for item in recordings if item.targets is not None]:
        starts, y = _compute_targets(tracks, starts, length, summary)
        y = y if tracks[0].names is None else pd.DataFrame(y, columns=tracks[0].names)
    else:
        y = _get_track_values([item.labels for item in recordings], starts)
    X, counts = _extract_windows(values, starts, length), [*map(len, starts)]
    _log_missing_windows(recordings, counts, np.array([None]) if tracks else y, length)
    if absent := set(label_names or ()).difference(*(item.labels.distinct for item in recordings)):
        _LOG.warning("No recording has the label_annotations %s.", sorted(absent))
    recording_indices = np.repeat(range(len(recordings)), counts)
    keys = [normalize_key(0 if item.key is None else item.key) for item in recordings]
    window_keys = as_vector(keys)[recording_indices]
    group_by_segment = recordings[0].groups.distinct == [None] and len(recordings) == 1
    if group_by_segment and task == "auto" and not tracks and is_drifting_quantity(y):
        # Consecutive runs of a quantity such as a heart rate are not independent of each other.
        window_groups = np.searchsorted(first.breaks, starts[0], side="right")
    elif group_by_segment:
        segment_indices, begins, _ = recordings[0].find_segments()
        window_groups = segment_indices[np.searchsorted(begins, starts[0], side="right") - 1]
    else:
        window_groups = _get_track_values([item.groups for item in recordings], starts)
    if task == "auto":
        task = "regression" if tracks else infer_task(y) or task
    info = first.make_info(
        sfreq,
        groups=window_groups,
        domains=window_keys if group_by_segment else None,
        recordings=window_keys,
        starts=np.hstack(starts),
        timestamps=_join_timestamps(recordings, starts, sfreq),
        task=None if labels is None or task == "auto" else task,
    )
    cases = np.column_stack([recording_indices, np.hstack(starts)])
    labelled = as_labelled(X, info)
    return LabelledSeries(
        labelled, None if labels is None else y, window_groups, first.names, cases
    )


def compute_window_starts(
    begins: np.ndarray, ends: np.ndarray, length: int, step: int
) -> np.ndarray:
    """Return the first time point of each window within the segments `begins` to `ends`."""
    counts = np.maximum((ends - begins - length) // step + 1, 0)
    starts = np.repeat(begins - step * (counts.cumsum() - counts), counts)
    return starts + step * np.arange(len(starts))


def _join_timestamps(
    recordings: list[Recording], starts: list[np.ndarray], sfreq: float | None
) -> np.ndarray | None:
    """Return each window's first time stamp, if all recordings have time stamps of one type."""
    arrays = []
    for recording, indices in zip(recordings, starts, strict=True):
        if (timestamps := recording.signal.get_timestamps(indices, sfreq)) is None:
            return None
        arrays.append(timestamps)
    types = {"f" if array.dtype.kind in "iu" else array.dtype.kind for array in arrays}
    return np.concatenate(arrays) if len(types) == 1 else None


def _drop_empty(starts: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    if not len(starts) or is_all_finite(values[0]):
        return starts
    n_observed = np.append(0, np.isfinite(values).any(axis=0).cumsum())
    return starts[n_observed[starts + length] > n_observed[starts]]


def _compute_targets(
    tracks: list[TargetTrack], starts: list[np.ndarray], length: int, summary: str
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the starts of the windows whose targets are finite, and those targets."""
    if len(tracks) < len(starts) or len({track.values.shape[1] for track in tracks}) > 1:
        raise ValueError(
            "labels must contain the same number of targets for every recording, but"
            f" {len(tracks)} of the {len(starts)} recordings have targets, with the target counts"
            f" {[track.values.shape[1] for track in tracks]}."
        )
    targets = [
        t.get_window_targets(first, length, summary)
        for t, first in zip(tracks, starts, strict=True)
    ]
    valid_masks = [np.isfinite(entry).all(axis=1) for entry in targets]
    is_valid = np.concatenate(valid_masks)
    if not is_valid.any():
        if not np.any([np.isfinite(track.values).any(axis=0) for track in tracks], axis=0).all():
            raise ValueError(_EMPTY_LABELS)
        raise ValueError(
            f"The target is missing at the {summary} time point of every window. Fill the missing"
            " values in labels, or pass summary='mean'."
        )
    if not is_valid.all():
        _LOG.warning("%d windows are excluded, since their target is missing.", (~is_valid).sum())
    y = np.concatenate(targets)[is_valid]
    kept = [first[entry] for first, entry in zip(starts, valid_masks, strict=True)]
    return kept, y[:, 0] if tracks[0].is_vector else y


def _find_instant_markers(recordings: list[Recording], length: int) -> list[Any]:
    """Return the labels that last one time point, in recordings whose labels change rarely."""
    max_lengths: dict[Any, int] = {}
    for recording in recordings:
        track = recording.labels
        run_lengths = np.diff(track.starts, append=recording.signal.shape[1])
        if run_lengths.mean() >= 2:
            by_code = pd.Series(run_lengths).groupby(track.codes).max().drop(-1, errors="ignore")
            for code, run_length in by_code.items():
                label = track.distinct[code]
                max_lengths[label] = max(run_length, max_lengths.get(label, 0))
    return [label for label, run_length in max_lengths.items() if run_length == 1 < length]


def _make_no_window_error(recordings: list[Recording], length: int) -> ValueError:
    if all(not recording.labels.distinct for recording in recordings):
        return ValueError(_EMPTY_LABELS)
    if markers := _find_instant_markers(recordings, length):
        return ValueError(
            f"No window of length={length} fits. " + _INSTANT_MARKERS % (markers[:20], length - 1)
        )
    longest = max(
        np.subtract(*recording.find_segments()[:0:-1]).max(initial=0) for recording in recordings
    )
    return ValueError(
        f"No window of length={length} fits: the longest segment with one label has {longest} time"
        " points. In an array, time is the last axis. In a table, the rows of each group must be"
        " consecutive and sorted by time. If the labels are continuous, pass task='regression'."
    )


def _log_missing_windows(
    recordings: list[Recording], counts: list[int], y: np.ndarray, length: int
) -> None:
    all_labels = {label for recording in recordings for label in recording.labels.distinct}
    if missing := all_labels - set(y.tolist()):
        _LOG.warning("No window of length=%d fits in the labels %s.", length, [*missing])
        if markers := _find_instant_markers(recordings, length):
            _LOG.warning(_INSTANT_MARKERS, markers[:20], length - 1)
    if empty := [
        recording.key for recording, count in zip(recordings, counts, strict=True) if not count
    ]:
        _LOG.warning("No window of length=%d fits in the recordings %s.", length, empty)


def _extract_windows(values: list[np.ndarray], starts: list[np.ndarray], length: int) -> np.ndarray:
    dtype = np.result_type(*{signal_values.dtype for signal_values in values})
    shape = (sum(map(len, starts)), len(values[0]), length)
    job = f"Making {shape[0]:,} windows of {shape[1]:,} channels and {length:,} time points"
    check_memory(np.prod(shape, dtype=float) * dtype.itemsize, job, "Increase step")
    X = np.empty(shape, dtype)
    outs = np.split(X, np.cumsum([*map(len, starts)])[:-1])
    for signal_values, first, out in zip(values, starts, outs, strict=True):
        copy_windows(signal_values, first, out)
    return X


def copy_windows(values: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, of shape ``(n_windows, n_channels, length)``, with the windows at `starts`."""
    if not len(starts):
        return
    windows = np.lib.stride_tricks.sliding_window_view(values, out.shape[2], axis=1).swapaxes(0, 1)
    size = _CHUNK_VALUES // out[0].size
    if size < 8:  # A large window is copied without a temporary.
        for window, start in zip(out, starts, strict=True):
            window[:] = windows[start]
    else:
        for i in range(0, len(starts), size):
            out[i : i + size] = windows[starts[i : i + size]]


def _get_track_values(tracks: list[Track], starts: list[np.ndarray]) -> np.ndarray:
    offsets = np.cumsum([0] + [len(track.distinct) for track in tracks])
    codes = [
        track.get_codes(first) + offset
        for track, first, offset in zip(tracks, starts, offsets, strict=False)
    ]
    return as_vector([value for track in tracks for value in track.distinct])[np.hstack(codes)]
