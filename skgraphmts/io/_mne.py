"""Conversion from and to MNE's Raw and Annotations. Only `to_annotations` imports MNE."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd

from ..data._epochs import get_channel_units, get_usable_channels
from ..data._sampling import Rate
from ..utils._parameters import check_real
from ._columns import as_list
from ._sources import Signal
from ._tracks import Track, count_covering

_LOG = logging.getLogger("skgraphmts")
# The annotations that MNE, EEGLAB and BrainVision put where recordings were joined or resumed.
_BOUNDARY = re.compile(r"EDGE.*|(?i:edge|(edge[ _])?boundary|new segment(/.*)?)")
# "BAD_blink", "bad blink" and "BadBlink" mark bad spans, but "badminton" does not.
_BAD = re.compile(r"BAD|[Bb]ad(?![a-z])")


def is_raw(value: Any) -> bool:
    """Return whether `value` is an MNE Raw object."""
    return hasattr(value, "get_data") and hasattr(value, "first_samp")


def is_annotations(value: Any) -> bool:
    """Return whether `value` is an MNE Annotations object."""
    return hasattr(value, "onset") and hasattr(value, "description")


def _resolve_channels(raw: Any, channels: Any) -> list[str]:
    """Expand `channels`, a list of channel names or channel types, to channel names."""
    if channels is None:
        return get_usable_channels(raw)
    channel_types = dict(zip(map(str, raw.ch_names), raw.get_channel_types(), strict=True))
    names = []
    for entry in as_list(channels):
        if entry not in channel_types and entry not in channel_types.values() and entry != "meg":
            raise ValueError(
                f"channels names {entry!r}, which is neither a channel nor a channel type of the"
                f" Raw. It has the types {sorted(set(channel_types.values()))} and the channels"
                f" {list(channel_types)[:20]}."
            )
        types = ("mag", "grad") if entry == "meg" else (entry,)
        of_type = [
            n
            for n, channel_type in channel_types.items()
            if channel_type in types and n not in raw.info["bads"]
        ]
        names += [str(entry)] if entry in channel_types else of_type
    if triggers := [name for name in names if channel_types[name] == "stim"]:
        raise ValueError(
            f"The stimulus channels {triggers} contain the labels, so they would leak them to the"
            " model. Omit them from channels=, or correct their type with raw.set_channel_types."
        )
    return list(dict.fromkeys(names))


def read_raw_signals(raws: list[Any], channels: Any) -> list[Signal]:
    """Convert Raws to signals. Drop channels that are bad in any Raw, unless in `channels`."""
    bads = {name for raw in raws for name in raw.info["bads"]} - set(as_list(channels))
    picks = [_resolve_channels(raw, channels) for raw in raws]
    if dropped := sorted(bads.intersection(name for names in picks for name in names)):
        _LOG.warning(
            "The channels %s are bad in some recordings, and are dropped from all.", dropped
        )
    kept = [[name for name in names if name not in bads] for names in picks]
    if not all(kept):
        raise ValueError(
            f"No channel remains after excluding stimulus channels and the bad channels {dropped}."
            " Repair bad channels with raw.interpolate_bads(), or select other channels with"
            " channels=."
        )
    return [*map(_make_raw_signal, raws, kept)]


def _make_raw_signal(raw: Any, names: list[str]) -> Signal:
    annotations, picks = raw.annotations, [raw.ch_names.index(name) for name in names]
    spans = _compute_spans(
        annotations.onset - raw.first_time, annotations.duration, raw.info["sfreq"], raw.n_times
    )
    applies = np.array(
        [not channels or bool({*channels} & {*names}) for channels in annotations.ch_names], bool
    )
    is_bad, is_boundary = _find_markers(annotations)
    date = raw.info["meas_date"]
    return Signal(
        lambda start, stop: raw.get_data(picks, start, stop, verbose=False),
        (len(names), int(raw.n_times)),
        names,
        list(get_channel_units(raw, names)),
        {"": Rate(float(raw.info["sfreq"]))},
        breaks=spans[is_boundary | (is_bad & applies), 0],
        bad_spans=spans[is_bad & applies],
        is_raw=True,
        start_date=date and pd.Timestamp(date) + pd.Timedelta(seconds=raw.first_time),
    )


def _find_markers(annotations: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the annotations that mark bad spans and recording boundaries."""
    texts = [str(text).strip() for text in annotations.description]
    is_bad = np.array([bool(_BAD.match(text)) for text in texts], bool)
    return is_bad, np.array([bool(_BOUNDARY.fullmatch(text)) for text in texts], bool)


def _compute_spans(onsets: np.ndarray, durations: np.ndarray, hertz: float, n: int) -> np.ndarray:
    seconds = np.column_stack([onsets, onsets + np.nan_to_num(durations)])
    return np.clip(np.round(seconds * hertz), 0, n).astype(int)


def _compute_onsets(raw: Any, annotations: Any) -> np.ndarray:
    """Return onsets in seconds from a Raw's first sample, as `raw.set_annotations` would."""
    raw_annotations = {*zip(raw.annotations.onset, raw.annotations.description, strict=True)}
    if raw_annotations.issuperset(zip(annotations.onset, annotations.description, strict=True)):
        return annotations.onset - raw.first_time  # They were taken from this Raw.
    if annotations.orig_time is None or raw.info["meas_date"] is None:
        return annotations.onset
    delay = (annotations.orig_time - raw.info["meas_date"]).total_seconds()
    return annotations.onset + delay - raw.first_time


def _select_labels(annotations: Any, label_names: list[str] | None) -> np.ndarray:
    """Return a mask of the annotations that are labels: `label_names`, or all but the markers."""
    descriptions = annotations.description.tolist()
    is_bad, is_boundary = _find_markers(annotations)
    if label_names is None:
        bad_names = {text for text, bad in zip(descriptions, is_bad, strict=True) if bad}
        if ambiguous := sorted(text for text in bad_names if not re.match(r"BAD(?![A-Z])", text)):
            _LOG.warning(
                "The annotations %s mark bad spans, which are excluded. If they are labels, rename"
                " them with raw.annotations.rename.",
                ambiguous,
            )
        return ~(is_bad | is_boundary)
    is_label = np.array([text in label_names for text in descriptions], bool)
    if not is_label.any():
        raise ValueError(
            f"label_annotations={label_names} matches none of the annotations"
            f" {sorted(set(descriptions))[:20]}."
        )
    return is_label


def _log_overlaps(track: Track, spans: np.ndarray, descriptions: list[str]) -> None:
    """Warn about annotations that `track` leaves unlabelled because different labels overlap."""
    conflicts = track.starts[(track.codes < 0) & (count_covering(spans, track.starts) > 1)]
    has_conflict = np.diff(np.searchsorted(conflicts, spans))[:, 0] > 0
    if names := {text for text, flag in zip(descriptions, has_conflict, strict=True) if flag}:
        _LOG.warning(
            "The annotations %s overlap %d times. The overlaps have no label, and windows restart"
            " after each. Select the labels with label_annotations=[...].",
            sorted(names),
            len(conflicts),
        )


def read_annotation_track(
    annotations: Any,
    source: Any,
    signal: Signal,
    hertz: float | None,
    label_names: list[str] | None,
) -> Track:
    """Return the label track of `annotations`, restricted to `label_names` if that is set."""
    onsets = _compute_onsets(source, annotations) if is_raw(source) else annotations.onset
    if signal.times is not None and signal.times.dtype.kind in "mM":
        dated = signal.times.dtype.kind == "M" and annotations.orig_time is not None
        origin = pd.Timestamp(annotations.orig_time) if dated else signal.times[0]
        origin = origin.tz_localize(None) if dated and signal.times.tz is None else origin
        elapsed = (signal.times - origin).total_seconds().to_numpy()
        ends = np.column_stack([onsets, onsets + annotations.duration])
        spans = np.searchsorted(np.fmax.accumulate(elapsed), ends - 1e-6)
    elif hertz is None:
        raise ValueError(
            "Annotations are in seconds, so the recording needs a sampling rate, but sfreq is"
            " None. Pass sfreq=."
        )
    else:
        spans = _compute_spans(onsets, annotations.duration, hertz, signal.shape[1])
    is_label = _select_labels(annotations, label_names)
    if is_label.any() and not annotations.duration[is_label].any():
        raise ValueError(
            f"The annotations {sorted(set(annotations.description[is_label].tolist()))[:20]} have"
            " no duration, so they label no time point. Set their durations with"
            " raw.annotations.set_durations(seconds), or create mne.Epochs at their onsets and"
            " pass the Epochs to from_epochs."
        )
    if not is_label.any():
        raise ValueError(
            "The recording has no annotation that could be a label: its annotations are"
            f" {sorted(set(annotations.description.tolist()))[:20]}. Add label annotations with"
            " raw.set_annotations; mne.annotations_from_events creates them from a stimulus"
            " channel."
        )
    descriptions = annotations.description[is_label].tolist()
    track = Track.from_spans(spans[is_label], descriptions)
    _log_overlaps(track, spans[is_label], descriptions)
    return track


def to_annotations(events: pd.DataFrame, sfreq: float | None = None) -> Any:
    """Convert the events of `label_recording` to MNE annotations, for ``raw.set_annotations``.

    Parameters
    ----------
    events : pandas.DataFrame
        The events of one recording, with the columns ``start``, ``stop`` and ``label``.
    sfreq : float, optional
        The number of units of ``start`` and ``stop`` per second, if they are neither seconds, dates
        nor durations: the sampling rate for time points, or 1000 for milliseconds.

    Returns
    -------
    mne.Annotations
        The descriptions are the labels. Dates set ``orig_time``, and are interpreted as UTC if
        they have no time zone. Other onsets are relative to the recording's first sample.

    Examples
    --------
    >>> events = pd.DataFrame({"start": [0, 150], "stop": [150, 400], "label": ["rest", "walk"]})
    >>> annotations = to_annotations(events, sfreq=50)
    >>> annotations.onset.tolist(), annotations.duration.tolist()
    ([0.0, 3.0], [3.0, 5.0])
    """
    import mne

    check_real("sfreq", sfreq, brackets="()", optional=True)
    if "label" not in events:
        raise ValueError(
            f"events needs the column 'label', but has the columns {list(events)}. A regressor's"
            " values are continuous; bin them first, as in"
            " events.assign(label=pandas.cut(events['value'], 3))."
        )
    if "recording" in events and events["recording"].nunique() > 1:
        raise ValueError(
            f"events contains several recordings ({events['recording'].nunique()}), but"
            " annotations belong to one recording. Select one, as in events[events['recording']"
            f" == {events['recording'].tolist()[0]!r}]."
        )
    starts, durations, origin = events["start"], events["stop"] - events["start"], None
    if starts.dtype.kind == "M":
        starts = pd.to_datetime(starts, utc=True)
        origin = starts.min().floor("us")
        starts, origin = starts - origin, origin.to_pydatetime() if len(starts) else None
    if starts.dtype.kind == "m":
        starts, durations = starts.dt.total_seconds(), durations.dt.total_seconds()
    elif sfreq is not None:
        starts, durations = starts / sfreq, durations / sfreq
    elif events.attrs.get("unit") == "time points":
        raise ValueError(
            "The columns 'start' and 'stop' of events are in time points, but MNE needs seconds."
            " Pass sfreq=."
        )
    return mne.Annotations(starts, durations, events["label"].astype(str).tolist(), origin)
