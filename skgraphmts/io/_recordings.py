"""Conversion of continuous recordings in any supported container to `Recording` objects."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data._info import check_same_units
from ..data._sampling import is_contiguous
from ..utils._parameters import check_real
from ._channels import TableRows, choose_default_channels, get_named_channels
from ._collections import RecordingInput, list_recordings
from ._columns import as_list, as_pandas_series, get_column, read_numbers
from ._mne import is_annotations, is_raw, read_annotation_track, read_raw_signals
from ._result import read_units
from ._sources import Signal, make_array_signal
from ._targets import (
    ColumnNames,
    TargetTrack,
    check_target_channel,
    is_continuous_label,
    read_target_channels,
)
from ._time_index import (
    TimeIndex,
    attach_time_index,
    detect_time_index,
    find_filled_rows,
    is_time_like,
    read_time_index,
    reject_interleaved,
)
from ._time_steps import compute_time_steps, resolve_common_rate
from ._tracks import Track, count_covering, is_scalar_like, read_track, resolve_label_length


@dataclass(frozen=True)
class Recording:
    """A signal with its labels and groups. `key` is None for a single recording."""

    key: Any
    signal: Signal
    labels: Track
    groups: Track
    #: The continuous targets in regression; `labels` is then constant.
    targets: TargetTrack | None = None

    def find_segments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the index, start and stop of each usable segment of one label and one group."""
        signal, n = self.signal, self.signal.shape[1]
        changes = [self.labels.starts, self.groups.starts, signal.breaks, signal.bad_spans.ravel()]
        edges = np.unique(np.concatenate([*changes, [n]]))
        starts = edges[edges < n]
        is_bad = count_covering(signal.bad_spans, starts) > 0
        is_usable = (self.labels.get_codes(starts) >= 0) & ~is_bad
        return np.flatnonzero(is_usable), starts[is_usable], np.append(starts[1:], n)[is_usable]


@dataclass(frozen=True)
class Request:
    """The options of `read_recordings`. The first seven are arguments of `sliding_windows`.

    Attributes
    ----------
    model_channels : list of str, optional
        A model's channels. They are selected by name from recordings that have names.
    exact_times : bool
        Whether absolute times are required, in addition to the time steps.
    model_sfreq : float, optional
        A model's sampling rate, which the recordings must have.
    label_annotations : list of str, optional
        As in `sliding_windows`.
    """

    time: Any = None
    channels: Any = None
    sfreq: float | None = None
    units: Any = None
    length: int = 1
    label_length: int | None = None
    task: str = "classification"
    model_channels: list[str] | None = None
    exact_times: bool = False
    model_sfreq: float | None = None
    label_annotations: list[str] | None = None

    @property
    def selected_channels(self) -> Any:
        """The channels to select from a recording that has names."""
        return self.model_channels if self.channels is None else self.channels


@dataclass(frozen=True)
class _OpenedRecording:
    """The result of the reading steps that do not depend on the task.

    In `item`, names of label columns or channels are replaced by their values. The signal of a
    table has no channels yet, and `assigned` lists its label, group and time columns.
    """

    item: RecordingInput
    signal: Signal
    groups: Track
    time_index: TimeIndex | None = None
    assigned: list[Hashable] = field(default_factory=list)


def read_recordings(
    recording: Any, labels: Any, groups: Any, request: Request
) -> tuple[list[Recording], float | None]:
    """Validate one or several recordings. Return them with the same channels, and their rate."""
    check_real("sfreq", request.sfreq, brackets="()", optional=True)
    items = list_recordings(recording, labels, groups)
    opened = _open_recordings(items, labels, groups, request)
    if request.task == "auto":
        is_continuous = any(_has_continuous_labels(source, request) for source in opened)
        request = replace(request, task="regression" if is_continuous else "classification")
    tables = [source for source in opened if isinstance(source.item.source, pd.DataFrame)]
    suggest_groups = groups is None and labels is not None and request.task != "regression"
    by_key = {table.key: table for table in _read_tables(tables, request, suggest_groups)}
    recordings = []
    for source in opened:
        with source.item.annotate_errors():
            if (result := by_key.get(source.item.key)) is None:
                if request.task == "regression":
                    check_target_channel(source.item.source, labels)
                result = _attach_labels(source, request)
            _, starts, _ = result.find_segments()
            if (lacks_group := result.groups.get_codes(starts) < 0).any():
                index = starts[lacks_group.argmax()]
                raise ValueError(f"groups is missing at time point {index}. Assign a group to it.")
        recordings.append(result)
    sfreq = _resolve_rate(items, recordings, request)
    return _align_channels(items, recordings, request), sfreq


def _open_recordings(
    items: list[RecordingInput], labels: Any, groups: Any, request: Request
) -> list[_OpenedRecording]:
    roles = {"labels": labels, "groups": groups}
    names = {role: x for role, x in roles.items() if np.isscalar(x) or isinstance(x, ColumnNames)}
    raws = {item.key: item.source for item in items if is_raw(item.source)}
    signals = dict(
        zip(raws, read_raw_signals([*raws.values()], request.selected_channels), strict=True)
    )
    opened = []
    for item in items:
        with item.annotate_errors():
            if isinstance(item.source, pd.DataFrame):
                opened.append(_open_table(item, names, request))
            else:
                opened.append(_open_signal(item, signals.get(item.key), labels, request))
    return opened


def _resolve_rate(
    items: list[RecordingInput], recordings: list[Recording], request: Request
) -> float | None:
    """Return the common sampling rate, which must match that of a fitted model."""
    rates = {
        prefix + item.name: rate
        for item, entry in zip(items, recordings, strict=True)
        for prefix, rate in entry.signal.rates.items()
    }
    sfreq = resolve_common_rate(rates, request.sfreq)
    for name, rate in rates.items():
        if request.model_sfreq and not rate.is_compatible(request.model_sfreq):
            raise ValueError(
                f"The sampling rate (sfreq) of {name} is {rate.hertz:g} Hz, but the model was"
                f" fitted at {request.model_sfreq:g} Hz. Resample the recording to that rate."
            )
    return sfreq


def _align_channels(
    items: list[RecordingInput], recordings: list[Recording], request: Request
) -> list[Recording]:
    """Apply the channel order, names and units of the first recording with names to all."""
    reference = next(
        (recording for recording in recordings if recording.signal.names), recordings[0]
    )
    signal = reference.signal
    units = read_units(request.units, signal.names, signal.shape[0], signal.units)
    shared: dict[str, Any] = {
        "names": signal.names,
        "units": None if units is None else list(units),
    }
    signals = [_match_channel_order(reference, recording) for recording in recordings]
    for item, entry in zip(items, signals, strict=True):
        check_same_units(
            signal.names, entry.units, signal.units, item.name, f"recording {reference.key!r}"
        )
    signals = [replace(entry, **shared) for entry in signals]
    return [
        replace(recording, signal=entry)
        for recording, entry in zip(recordings, signals, strict=True)
    ]


def _get_label_length(source: _OpenedRecording, request: Request) -> int:
    """Return the number of time points per label."""
    labels, signal = source.item.labels, source.signal
    if is_scalar_like(labels):
        return request.label_length or 1
    hertz = resolve_common_rate(signal.rates, None) or request.sfreq
    return resolve_label_length(
        len(labels), signal.shape[1], request.label_length, request.length, hertz
    )


def _has_continuous_labels(source: _OpenedRecording, request: Request) -> bool:
    labels = source.item.labels
    if is_annotations(labels) or request.label_annotations is not None:
        return False
    with source.item.annotate_errors():
        return is_continuous_label(labels, request.length // _get_label_length(source, request))


def _attach_labels(source: _OpenedRecording, request: Request) -> Recording:
    """Read the class labels or, in regression, the continuous targets."""
    item, signal, labels = source.item, source.signal, source.item.labels
    hertz = resolve_common_rate(signal.rates, None) or request.sfreq
    if isinstance(labels, str) and labels == "annotations":
        if not is_raw(item.source):
            raise ValueError(
                "labels='annotations' needs an MNE Raw, but recording is not a Raw. Pass an"
                " mne.Annotations object as labels."
            )
        labels = item.source.annotations
    if is_annotations(labels):
        if request.task == "regression":
            raise ValueError(
                "labels contains annotations, which are text, but regression needs a number for"
                " each time point. Pass numeric labels, or task='classification'."
            )
        track = read_annotation_track(labels, item.source, signal, hertz, request.label_annotations)
        return Recording(item.key, signal, track, source.groups)
    if request.label_annotations is not None:
        raise ValueError(
            "label_annotations needs labels='annotations' or an mne.Annotations, got"
            f" label_annotations={request.label_annotations!r} with labels of type"
            f" {type(labels).__name__}."
        )
    label_length, targets = _get_label_length(source, request), None
    if labels is not None and request.task == "regression":
        labels, targets = None, TargetTrack.from_values(labels, signal.shape, label_length)
    track = read_track(labels, signal.shape, "labels", label_length)
    return Recording(item.key, signal, track, source.groups, targets)


def _open_signal(
    item: RecordingInput, signal: Signal | None, labels: Any, request: Request
) -> _OpenedRecording:
    """Open an array, a DataArray, or a Raw with its `signal`. `labels` may name channels."""
    if request.time is not None:
        raise ValueError(
            "time names a column of a table, but this recording is not a table; got"
            f" time={request.time!r}. Omit time."
        )
    if signal is None:
        signal = item.source if isinstance(item.source, Signal) else make_array_signal(item.source)
        if signal.names is None and request.channels is not None:
            raise ValueError(
                "channels selects by name, but an array has no channel names; got"
                f" channels={request.channels!r}. Omit channels, and index the array instead."
            )
        if signal.names is not None and request.selected_channels is not None:
            signal = signal.select_channels([*map(str, as_list(request.selected_channels))])
    elif bad_channels := [n for n in request.model_channels or () if n in item.source.info["bads"]]:
        raise ValueError(
            f"The model needs the channels {bad_channels}, which are marked as bad. Repair them"
            " with raw.interpolate_bads(), or fit a model without them."
        )
    if (columns := read_target_channels(item.source, labels)) is not None:
        item = replace(item, labels=columns if isinstance(labels, ColumnNames) else columns[labels])
        if duplicates := [name for name in as_list(request.channels) if name in columns]:
            raise ValueError(f"The channel {duplicates[0]!r} is in both labels and channels.")
        if not (names := [name for name in signal.names or () if name not in columns]):
            raise ValueError(f"The recording has no channel besides the labels {list(columns)}.")
        signal = signal.select_channels(names)
    groups = read_track(as_pandas_series(item.groups), signal.shape, "groups")
    if signal.times is not None and signal.times.dtype.kind in "mM":
        declared_rate = resolve_common_rate(signal.rates, None)
        time_index = TimeIndex(signal.times, is_contiguous(compute_time_steps(signal.times)))
        expected_rate = declared_rate or request.sfreq or request.model_sfreq
        measured = attach_time_index(signal, time_index, groups, expected_rate, item.name)
        resolve_common_rate(
            {prefix + item.name: rate for prefix, rate in measured.rates.items()}, declared_rate
        )
        signal = replace(measured, rates=signal.rates or measured.rates)
    return _OpenedRecording(replace(item, labels=as_pandas_series(item.labels)), signal, groups)


def _drop_empty_rows(item: RecordingInput, has_roles: bool) -> RecordingInput:
    if 0 in item.source.shape:
        raise ValueError(
            f"The table has no {'columns' if len(item.source) else 'rows'}: recording has the"
            f" shape {item.source.shape}."
        )
    if (is_filled := find_filled_rows(item.source, has_roles)) is None:
        return item

    def filter_rows(values: Any) -> Any:
        if is_scalar_like(values) or is_annotations(values) or len(values) != len(is_filled):
            return values
        return (pd.DataFrame if np.ndim(values) == 2 else pd.Series)(values)[is_filled]

    return RecordingInput(
        item.key, item.source[is_filled], filter_rows(item.labels), filter_rows(item.groups)
    )


def _get_columns(table: pd.DataFrame, names: Any, role: str) -> Any:
    if isinstance(names, ColumnNames):
        return pd.concat([get_column(table, name, role) for name in names.names], axis=1)
    return get_column(table, names, role)


def _open_table(item: RecordingInput, names: dict[str, Any], request: Request) -> _OpenedRecording:
    """Read the time index and groups of a table. `names` are the label and group columns."""
    item = _drop_empty_rows(item, bool(names) or request.time is not None)
    table = item.source
    item = replace(item, **{role: _get_columns(table, name, role) for role, name in names.items()})
    assigned = [getattr(source, "name", None) for source in (item.labels, item.groups)]
    assigned += list(getattr(item.labels, "columns", ()))
    time_index = read_time_index(table, request.time, assigned, request.exact_times)
    if request.time is not None:
        assigned.append(get_column(table, request.time, "time").name)
    groups = read_track(as_pandas_series(item.groups), table.shape[::-1], "groups")
    if time_index is not None:
        reject_interleaved(
            table, time_index, groups, assigned, request.selected_channels is not None
        )
    signal = Signal(_raise_unread, table.shape[::-1])
    expected_rate = request.sfreq or request.model_sfreq
    signal = attach_time_index(signal, time_index, groups, expected_rate, item.name)
    item = replace(item, labels=as_pandas_series(item.labels))
    return _OpenedRecording(item, signal, groups, time_index, assigned)


def _split_table(source: _OpenedRecording, request: Request) -> tuple[Recording, TableRows]:
    """Read the labels of a table, and split its rows at label changes, groups and time gaps."""
    recording = _attach_labels(source, request)
    table, signal, time_index = source.item.source, source.signal, source.time_index
    same_segment = np.ones(len(table) - 1, bool)
    for starts in (recording.labels.starts[1:], recording.groups.starts[1:]):
        same_segment[starts[starts < len(table)] - 1] = False
    rows = TableRows(table, slice(None), same_segment, source.assigned)
    if time_index is None and request.time is None:
        time_index = detect_time_index(rows, request.selected_channels, request.task)
        if time_index and is_time_like(time_index.times):
            signal = replace(signal, times=time_index.times)
    if time_index:
        signal = replace(signal, breaks=np.flatnonzero(~time_index.contiguous) + 1)
        rows = replace(rows, same_segment=same_segment & time_index.contiguous)
    return replace(recording, signal=signal), rows


def _raise_unread(start: int, stop: int) -> np.ndarray:
    raise RuntimeError(
        f"Signal.read(start={start}, stop={stop}) was called before _attach_columns set the"
        " channel columns."
    )


def _read_tables(
    sources: list[_OpenedRecording], request: Request, suggest_groups: bool
) -> list[Recording]:
    """Read all tables together, so that one error lists the ambiguous columns of all of them."""
    recordings, tables, columns = [], [], []
    for source in sources:
        with source.item.annotate_errors():
            recording, rows = _split_table(source, request)
            recordings.append(recording)
            tables.append(rows)
            if request.selected_channels is not None:
                columns.append(get_named_channels(rows, request.selected_channels))
    if request.selected_channels is None and sources:
        needs_time = request.time is None and all(
            recording.signal.times is None for recording in recordings
        )
        codes = None
        if suggest_groups:
            codes = [
                recording.labels.get_codes(np.arange(recording.signal.shape[1]))
                for recording in recordings
            ]
        columns = choose_default_channels(tables, needs_time=needs_time, labels=codes)
    for i, (source, recording) in enumerate(zip(sources, recordings, strict=True)):
        with source.item.annotate_errors():
            recordings[i] = replace(recording, signal=_attach_columns(recording.signal, columns[i]))
    return recordings


def _attach_columns(signal: Signal, columns: dict[str, pd.Series]) -> Signal:
    values = [*map(read_numbers, columns.values())]
    return replace(
        signal,
        read=lambda start, stop: np.stack([column[start:stop] for column in values]),
        shape=(len(values), signal.shape[1]),
        names=list(columns),
    )


def _match_channel_order(first: Recording, recording: Recording) -> Signal:
    """Reorder named channels to match the first recording that has names."""
    signal, expected = recording.signal, first.signal
    names_differ = signal.names and expected.names and set(signal.names) != set(expected.names)
    if names_differ or signal.shape[0] != expected.shape[0]:
        shared = [name for name in expected.names or () if name in (signal.names or ())]
        remedy = f"pass channels={shared}" if shared else "in an array, time is the last axis"
        raise ValueError(
            f"Recording {recording.key!r} has the channels {signal.names or signal.shape[0]}, but"
            f" recording {first.key!r} has {expected.names or expected.shape[0]}. All recordings"
            f" need the same channels: {remedy}."
        )
    return signal.select_channels(expected.names) if signal.names and expected.names else signal
