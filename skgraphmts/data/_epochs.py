"""Conversion of MNE Epochs, without importing MNE."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._info import SeriesInfo, check_same_tmin, check_same_units, is_rate_mismatch

# Unit symbols by FIF unit code.
_UNITS = {
    1: "m",
    3: "s",
    6: "M",
    7: "rad",
    107: "V",
    110: "S",
    112: "T",
    114: "°C",
    117: "V/m²",
    118: "s²",
    201: "T/m",
    202: "Am",
    210: "px",
}
# Minimum correlation of the overlapping samples of two epochs, also after filtering.
_MIN_OVERLAP_CORRELATION = 0.7


def is_epochs(value: Any) -> bool:
    """Return whether `value` is an MNE Epochs object."""
    return hasattr(value, "get_data") and hasattr(value, "events")


def get_usable_channels(instance: Any) -> list[str]:
    """Return the data channels of an MNE Raw or Epochs object that are not marked as bad.

    Stimulus channels contain the labels, and EOG or ECG can leak them. If MNE reports no data
    channel, as for EMG, all channels except stimulus channels are used.
    """
    channel_types = instance.get_channel_types()
    try:
        data_types = set(instance.get_channel_types(only_data_chs=True))
    except ValueError:
        data_types = set()
    data_types = data_types or set(channel_types) - {"stim"}
    pairs = zip(instance.ch_names, channel_types, strict=True)
    return [
        str(name)
        for name, channel_type in pairs
        if channel_type in data_types and name not in instance.info["bads"]
    ]


def get_channel_units(instance: Any, names: list[str]) -> tuple[str, ...]:
    """Return the SI units of the channels `names` of an MNE object."""
    units = {
        channel["ch_name"]: _UNITS.get(channel["unit"], "") for channel in instance.info["chs"]
    }
    return tuple(units[name] for name in names)


def _read_metadata_column(epochs_list: list[Any], *columns: str) -> np.ndarray | None:
    """Return the first of `columns` that all metadata tables have, ignoring letter case."""
    tables = [epochs.metadata for epochs in epochs_list]
    if any(table is None for table in tables):
        return None
    for column in columns:
        matches = [[name for name in table if str(name).lower() == column] for table in tables]
        if all(matches):
            pairs = zip(tables, matches, strict=True)
            return np.concatenate([table[names[0]].to_numpy() for table, names in pairs])
    return None


def _get_event_times(epochs: Any) -> np.ndarray:
    """Return the events' times in seconds. MNE keeps their samples at the original rate."""
    original_rate = np.ravel(getattr(epochs, "_raw_sfreq", epochs.info["sfreq"]))[0]
    return epochs.events[:, 0] / float(original_rate)


def _is_cut_from_raw(epochs: Any) -> bool:
    """Return whether `epochs` is an ``mne.Epochs``, whose events are samples of a recording."""
    return any(cls.__name__ == "Epochs" for cls in type(epochs).__mro__)


def _has_overlap(values: np.ndarray, starts: np.ndarray) -> bool:
    """Return whether epochs correlate where their fractional `starts` imply an overlap."""
    order = np.argsort(starts, kind="stable")
    pairs = np.vstack([np.column_stack([order[:-lag], order[lag:]]) for lag in range(1, 5)])
    shifts = starts[pairs[:, 1]] - starts[pairs[:, 0]]
    offsets = shifts.round().astype(int)
    # After resampling, only some pairs are an integer number of time points apart.
    ranking = np.lexsort([offsets, np.abs(shifts - offsets).round(1)])
    correlations = []
    for i in ranking[((offsets > 0) & (offsets < values.shape[2] - 2))[ranking]][:9]:
        first, second = np.diff(values[pairs[i]])  # Baselines and trends may differ.
        tail, head = first[:, offsets[i] :], second[:, : -offsets[i]]
        if (norm := np.linalg.norm(tail) * np.linalg.norm(head)) > 0:
            correlations.append(np.sum(tail * head) / norm)
    return bool(correlations and np.median(correlations) > _MIN_OVERLAP_CORRELATION)


def _read_events(epochs_list: list[Any], values: np.ndarray, recordings: Any) -> dict[str, Any]:
    """Return the fields of `SeriesInfo` that locate each epoch in its recording.

    The events of an ``EpochsArray``, or of a file that may contain one, can be arbitrary numbers.
    They are used only if they are not consecutive integers and the values confirm their overlap.
    """
    seconds = [_get_event_times(epochs) for epochs in epochs_list]
    starts = np.concatenate(seconds) * epochs_list[0].info["sfreq"]
    fields = {"starts": np.floor(starts + 0.5).astype(np.int64), "recordings": recordings}
    if not all(map(_is_cut_from_raw, epochs_list)):
        samples = np.unique(np.concatenate([epochs.events[:, 0] for epochs in epochs_list]))
        if len(samples) < 2 or np.median(np.diff(samples)) == 1:
            return {}
        if recordings is not None:
            starts = starts + recordings * np.ceil(np.ptp(starts) + values.shape[2])
        return fields if _has_overlap(values, starts) else {}
    if all(epochs.info["meas_date"] is not None for epochs in epochs_list):
        fields["timestamps"] = np.concatenate(
            [
                np.datetime64(epochs.info["meas_date"].replace(tzinfo=None), "us")
                + np.round(1e6 * (event_times + epochs.tmin)).astype("timedelta64[us]")
                for epochs, event_times in zip(epochs_list, seconds, strict=True)
            ]
        )
    return fields


def read_epochs(X: Any) -> tuple[np.ndarray, SeriesInfo]:
    """Read an Epochs object, a list of them, or a dict of them by subject.

    Groups come from the metadata column ``group`` or ``subject``. Without that column, each
    item of a dict is a group. Each item of a list is also a group, unless every item contains a
    single epoch, as after indexing by scikit-learn's splitters.
    """
    keys = list(X) if isinstance(X, Mapping) else None
    epochs_list = [X] if is_epochs(X) else list(X.values() if isinstance(X, Mapping) else X)
    first = epochs_list[0]
    for i, epochs in enumerate(epochs_list):
        if not is_epochs(epochs):
            raise TypeError(
                f"Item 0 of X is an Epochs object, but item {i} is not: its type is"
                f" {type(epochs).__name__}. Use one type."
            )
        if hasattr(epochs, "freqs"):
            raise TypeError(
                f"X is an {type(epochs).__name__}, which has a frequency axis, but must contain"
                " time series. Pass the Epochs that it was computed from; DETransformer and"
                " PSDTransformer compute band features from them."
            )
        if is_rate_mismatch(epochs.info["sfreq"], first.info["sfreq"]) or len(epochs.times) != len(
            first.times
        ):
            raise ValueError(
                f"Item {i} of X has {len(epochs.times)} time points at {epochs.info['sfreq']:g} Hz,"
                f" but item 0 has {len(first.times)} at {first.info['sfreq']:g} Hz. Resample and"
                " crop all Epochs to the same rate and length."
            )
    check_same_tmin([epochs.tmin for epochs in epochs_list], len(first.times), first.info["sfreq"])
    names = get_usable_channels(first)
    units = get_channel_units(first, names)
    for i, epochs in enumerate(epochs_list):
        if missing := [name for name in names if name not in epochs.ch_names]:
            raise ValueError(
                f"Item {i} of X lacks the channels {missing}. Select the same channels in all"
                " items."
            )
        check_same_units(names, get_channel_units(epochs, names), units, f"item {i} of X", "item 0")
    bads = {name for epochs in epochs_list for name in epochs.info["bads"]}
    if not (names := [name for name in names if name not in bads]):
        raise ValueError(
            "The Epochs have only stimulus channels and bad channels: the channels are"
            f" {first.ch_names[:20]}, and info['bads'] contains {sorted(bads)}."
        )

    arrays = []
    for epochs in epochs_list:
        picks = [epochs.ch_names.index(name) for name in names]
        arrays.append(epochs.get_data(verbose=False, copy=False)[:, picks])
    values, sizes = arrays[0] if len(arrays) == 1 else np.concatenate(arrays), [*map(len, arrays)]
    groups = _read_metadata_column(epochs_list, "group", "subject")
    are_recordings = keys is not None or (len(epochs_list) > 1 and max(sizes) > 1)
    recordings = np.repeat(range(len(epochs_list)), sizes) if are_recordings else None
    if groups is None and are_recordings:
        groups = np.repeat([str(key) for key in keys or range(len(epochs_list))], sizes)
    return values, SeriesInfo(
        tuple(names),
        get_channel_units(first, names),
        float(first.info["sfreq"]),
        float(first.tmin),
        groups=groups,
        domains=_read_metadata_column(epochs_list, "domain"),
        is_labelled=True,
        tmax=float(first.times[-1]),
        is_event_locked=True,
        **_read_events(epochs_list, values, recordings),
    )
