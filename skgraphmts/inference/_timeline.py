"""Labelling a continuous recording with a fitted model."""

import logging
import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from ..compose._structure import flatten_steps, get_training_info
from ..data._info import SeriesInfo
from ..io._recordings import Recording, Request, read_recordings
from ..io._sources import Signal
from ..io._windows import compute_window_starts
from ..training._targets import get_task_type
from ..utils._parameters import check_flag, check_integer
from ._events import WindowScores, WindowValues
from ._gaps import find_usable_segments
from ._window_outputs import WindowReader, predict_windows

_LOG = logging.getLogger("skgraphmts")


def label_recording(
    model: Any,
    recording: Any,
    length: int,
    step: int | None = None,
    *,
    min_duration: int | None = None,
    groups: Any = None,
    time: Any = None,
    channels: Any = None,
    sfreq: float | None = None,
    units: Any = None,
    return_windows: bool = False,
) -> Any:
    """Apply a fitted model to a continuous recording, and return its events or predicted values.

    The recording is split into windows, which are predicted a batch at a time, so a memory map or a
    Raw that is not preloaded is never read whole. Neighbouring windows of one class form an event.
    The decoded class sequence has the highest sum of probabilities among all sequences whose events
    last at least `min_duration`, minus a small cost per change. The boundary of two events is the
    midpoint between the centres of their windows.

    A regressor gives a row for each window, without smoothing.

    Gaps in the time index, bad spans and missing values stay unlabelled. If the model has a
    `GapInterpolator`, it fills gaps of up to a quarter of a window, or of its ``max_gap``.
    Without ``max_gap``, a longer gap in some channels leaves windows unlabelled only if those
    channels carry most of the model's evidence.

    A model that aligns domains takes its statistics from the whole of each recording or group.

    Parameters
    ----------
    model : fitted classifier, regressor, pipeline or search
        If it was fitted on named channels, these channels are selected from `recording` by name.
    recording : array of shape (n_channels, n_timepoints), DataFrame, DataArray or Raw; or several
        In any form that `sliding_windows` takes.
    length : int
        The number of time points in a window, normally the length of the training cases.
    step : int, optional
        The number of time points between the starts of consecutive windows; by default
        `length`. A smaller step gives finer event boundaries.
    min_duration : int, optional
        The minimum number of time points of an event, by default ``1.5 * length``. Pass 0 to
        disable smoothing, as for brief events such as falls.
    groups, time, channels, sfreq, units : optional
        As in `sliding_windows`. No event spans two groups.
    return_windows : bool, default=False
        Also return the table of the windows.

    Returns
    -------
    events : pandas.DataFrame
        A row for each event, with its ``start``, ``stop`` and ``label``. ``confidence`` is the mean
        probability of that label in its windows, and ``novelty`` the mean of their `novelty`: the
        maximum replaces the mean if it is statistically significant, and the value is NaN if
        `model` does not measure novelty. Times are in the recording's time index. Without a time
        index, times are seconds if the recording has a sampling rate, and time points otherwise.
        ``stop`` is exclusive. Several recordings add the column ``recording``, and `groups` adds
        ``group``. For a regressor, ``label`` and ``confidence`` are replaced by ``value`` and, if
        it has intervals, the ``low`` and ``high`` bound of the 90% interval. With several targets,
        these column names end in the target name, as in ``value(speed)``.
    windows : pandas.DataFrame
        Only if `return_windows`. It has the same columns for each window, before smoothing, and
        then the probability of each class, as ``p(class)``.

    See Also
    --------
    to_annotations : Convert the events to MNE annotations.
    plotting.plot_events : Draw the events under the signal.

    Examples
    --------
    >>> from skgraphmts import AutoGraphClassifier, load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> recording = np.hstack([*X_test[y_test == "Walking"], *X_test[y_test == "Running"]])
    >>> events = label_recording(AutoGraphClassifier().fit(X, y), recording, 100, sfreq=10)
    >>> events[["start", "stop", "label"]]
       start   stop    label
    0    0.0  100.0  Walking
    1  100.0  200.0  Running
    """
    _check_model(model)
    check_integer("length", length)
    check_integer("step", step, optional=True)
    check_integer("min_duration", min_duration, 0, optional=True)
    check_flag("return_windows", return_windows)
    step, training_info = step or length, get_training_info(model)
    min_run_length = math.ceil((1.5 * length if min_duration is None else min_duration) / step)
    channel_names = (
        None if training_info.channel_names is None else list(training_info.channel_names)
    )
    options: Any = {
        "task": get_task_type(model) or "auto",
        "model_channels": channel_names,
        "exact_times": True,
    }
    request = Request(time, channels, sfreq, units, model_sfreq=training_info.sfreq, **options)
    recordings, recording_rate = read_recordings(recording, None, groups, request)

    events, windows = [], []
    for item in recordings:
        segment_starts, segment_stops = find_usable_segments(item, model, length)
        starts = compute_window_starts(segment_starts, segment_stops, length, step)
        if not len(starts):
            _LOG.warning("No window of length=%d fits in recording %r.", length, item.key or 0)
            continue
        rate = (
            _resolve_model_rate(training_info, item.signal, recording_rate)
            if sfreq is None
            else sfreq
        )
        outputs = predict_windows(WindowReader(model, item, length, rate), starts)
        if not (is_supported := outputs.find_supported_windows()).any():
            continue
        segment_indices = np.searchsorted(segment_starts, starts, side="right")
        segment_indices += np.cumsum(~is_supported)  # A dropped window ends its segment.
        starts, segment_indices = starts[is_supported], segment_indices[is_supported]
        predictions, raw_predictions, novelties, _ = (rows[is_supported] for rows in outputs)
        scores: WindowScores | WindowValues
        if is_regressor(model):
            scale = getattr(flatten_steps(model, fitted=True)[-1], "target_scale_", None)
            scores = WindowValues(starts, length, predictions, novelties, scale)
        else:
            scores = WindowScores(
                starts,
                length,
                segment_indices,
                predictions,
                raw_predictions,
                novelties,
                model.classes_,
            )
        table = scores.make_event_table(min_run_length)
        events.append(_convert_times(table, item, recording_rate, groups))
        if return_windows:
            windows.append(_convert_times(scores.make_window_table(), item, recording_rate, groups))
    if not events:
        raise ValueError(
            f"No window of length={length} fits between the recording's time gaps, bad spans and"
            " missing values. In an array, time is the last axis. To fill short gaps, fit a"
            " pipeline that starts with GapInterpolator."
        )
    signal = recordings[0].signal
    unit = "clock" if signal.times is not None else "seconds" if recording_rate else "time points"
    tables = [pd.concat(rows, ignore_index=True) for rows in (events, windows) if rows]
    for table in tables:  # With these, plot_events and to_annotations need no further arguments.
        table.attrs = {"unit": unit, "time": time, "channels": signal.names, "sfreq": sfreq}
    return tuple(tables) if return_windows else tables[0]


def _check_model(model: Any) -> None:
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            "model, the first argument, must be a fitted classifier or regressor, got"
            f" {type(model).__name__}."
        )
    check_is_fitted(model)
    if not (is_regressor(model) or hasattr(model, "classes_")):
        raise TypeError(
            f"model must be a classifier or a regressor, got {type(model).__name__}. For other"
            " models, call predict on sliding_windows(recording, None, length, step).X."
        )


def _resolve_model_rate(
    training_info: SeriesInfo, signal: Signal, measured_rate: float | None
) -> float | None:
    """Return the training rate if the signal's time index is compatible, else `measured_rate`."""
    is_compatible = training_info.sfreq and all(
        rate.is_compatible(training_info.sfreq) for rate in signal.rates.values()
    )
    return training_info.sfreq if is_compatible else measured_rate


def _convert_times(
    table: pd.DataFrame, recording: Recording, sfreq: float | None, groups: Any
) -> pd.DataFrame:
    """Convert ``start`` and ``stop`` to the recording's time, and add its group and key."""
    starts, stops = table["start"].to_numpy(), table["stop"].to_numpy()
    table = table.assign(
        start=recording.signal.get_time_at(starts, sfreq),
        stop=recording.signal.get_time_after(stops, sfreq),
    )
    if groups is not None:
        table.insert(
            0,
            "group",
            [recording.groups.distinct[code] for code in recording.groups.get_codes(starts)],
        )
    if recording.key is not None:
        table.insert(0, "recording", [recording.key] * len(table))
    return table
