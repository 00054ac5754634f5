"""The metadata of the channels and cases of labelled data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

#: The fields of `SeriesInfo` that have a value for each case, by the name of their coordinate.
CASE_FIELDS = {
    "case": "ids",
    "group": "groups",
    "domain": "domains",
    "recording": "recordings",
    "start": "starts",
    "timestamp": "timestamps",
}

# Maximum relative difference between two sampling rates that count as equal.
_RATE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class SeriesInfo:
    """The metadata of a collection of series. Unknown fields are None.

    Attributes
    ----------
    channel_names, units : tuple of str
        One for each channel. An unknown unit is the empty string.
    sfreq : float
        The sampling rate in Hz.
    tmin : float
        The time of each case's first point in seconds, such as -0.2 for an epoch with a baseline.
    ids, groups, domains, recordings : ndarray of shape (n_cases,)
    starts : ndarray of shape (n_cases,)
        The first time point of each case within its recording.
    is_labelled : bool
        Whether the input was a labelled container, even one without coordinates.
    timestamps : ndarray of shape (n_cases,)
        The time stamp of each case's first sample: datetime64 (in UTC if the source has a time
        zone), timedelta64, or the value of a numeric time column.
    task : {"classification", "regression"}
        The type of the target that was read with the series. It is None for integer values, unless
        the reader's `task` was passed. A DataArray stores it as ``attrs["task"]``.
    tmax : float
        The time of each case's last point in seconds, if the cases share a time axis.
    is_event_locked : bool
        Whether the time axis is relative to an event, so that new cases must cover the same times.
    """

    channel_names: tuple[str, ...] | None = None
    units: tuple[str, ...] | None = None
    sfreq: float | None = None
    tmin: float = 0.0
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    domains: np.ndarray | None = None
    recordings: np.ndarray | None = None
    starts: np.ndarray | None = None
    is_labelled: bool = False
    timestamps: np.ndarray | None = None
    task: str | None = None
    tmax: float | None = None
    is_event_locked: bool = False

    def get_case_fields(self) -> dict[str, np.ndarray]:
        """Return the per-case fields that are not None."""
        fields = ((name, getattr(self, name)) for name in CASE_FIELDS.values())
        return {name: values for name, values in fields if values is not None}

    @property
    def domains_or_groups(self) -> np.ndarray | None:
        """Each case's domain, which by default is its group."""
        return self.groups if self.domains is None else self.domains

    def take_cases(self, rows: Any) -> "SeriesInfo":
        """Return the metadata of the cases `rows`."""
        changes: dict[str, Any] = {
            name: values[rows] for name, values in self.get_case_fields().items()
        }
        return replace(self, **changes) if changes else self

    def take_channels(self, channels: Any) -> "SeriesInfo":
        """Return the metadata of the channels with the indices `channels`."""
        names, units = (
            None if values is None else tuple(values[i] for i in channels)
            for values in (self.channel_names, self.units)
        )
        return replace(self, channel_names=names, units=units)

    def crop_times(self, time_points: slice) -> "SeriesInfo":
        """Return the metadata of the slice `time_points` of the time axis."""
        period = 1 / (self.sfreq or 1)
        tmin, tmax = (self.tmin + i * period for i in (time_points.start, time_points.stop - 1))
        return replace(self, tmin=tmin, tmax=tmax)

    def drop_case_fields(self) -> "SeriesInfo":
        """Return a copy without ids, groups and other per-case fields, for a fitted estimator."""
        changes: dict[str, Any] = dict.fromkeys(self.get_case_fields())
        return replace(self, **changes) if changes else self

    def format_channel(self, channel: int) -> str:
        """Return a channel's quoted name for a message, or its index if it has no name."""
        return str(channel) if self.channel_names is None else repr(self.channel_names[channel])


#: The metadata of an unlabelled array.
NO_INFO = SeriesInfo()


def is_rate_mismatch(first: float | None, second: float | None) -> bool:
    """Return whether two sampling rates are both set and differ by more than 1%."""
    return bool(first and second and abs(first - second) > _RATE_TOLERANCE * second)


def resolve_rate(argument: float | None, info: SeriesInfo) -> float | None:
    """Return `argument`, or ``info.sfreq`` if it is None; raise `ValueError` if they differ."""
    if is_rate_mismatch(argument, info.sfreq):
        raise ValueError(
            f"sfreq={argument:g} contradicts the data, whose sampling rate is {info.sfreq:g} Hz."
            " Omit sfreq, or correct the rate of the data."
        )
    return argument or info.sfreq


def match_channels(info: SeriesInfo, fitted: SeriesInfo, estimator_name: str) -> list[int] | None:
    """Return the index in `info` of each fitted channel, or None if the order is unchanged.

    Raises
    ------
    ValueError
        If a channel is missing or has another unit, or if the sampling rate differs.
    """
    if is_rate_mismatch(info.sfreq, fitted.sfreq):
        raise ValueError(
            f"X has the sampling rate (sfreq) {info.sfreq:g} Hz, but {estimator_name} was fitted at"
            f" {fitted.sfreq:g} Hz. Resample X to that rate."
        )
    names, expected, order = info.channel_names, fitted.channel_names, None
    if names is not None and expected is not None and names != expected:
        indices = {name: i for i, name in enumerate(names)}
        if missing := [name for name in expected if name not in indices]:
            raise ValueError(
                f"X lacks the channels {_format_names(missing)}, which {estimator_name} was fitted"
                f" on. It has {_format_names(names)}. Add or rename them; in MNE, repair a bad"
                " channel with interpolate_bads."
            )
        order = [indices[name] for name in expected]
        info = info.take_channels(order)
    for channel, (unit, fitted_unit) in enumerate(
        zip(info.units or (), fitted.units or (), strict=False)
    ):
        if unit and fitted_unit and unit != fitted_unit:
            raise ValueError(
                f"The channel {info.format_channel(channel)} of X is in {unit}, but"
                f" {estimator_name} was fitted on {fitted_unit}. Convert the values, and set the"
                " coordinate 'unit'."
            )
    return order


def match_time_axis(info: SeriesInfo, fitted: SeriesInfo, estimator_name: str) -> slice | None:
    """Return the slice of time points on the fitted event-locked axis, or None for all.

    The new axis may end one time point early, as it does after MNE's ``resample``.

    Raises
    ------
    ValueError
        If the new data does not cover the fitted axis.
    """
    if not (fitted.is_event_locked and info.sfreq) or info.tmax is None or fitted.tmax is None:
        return None
    start, last, last_available = (
        round((time - info.tmin) * info.sfreq) for time in (fitted.tmin, fitted.tmax, info.tmax)
    )
    if start < 0 or last > last_available + 1:
        raise ValueError(
            f"X covers {info.tmin:g} to {info.tmax:g} s, but {estimator_name} was fitted on epochs"
            f" from {fitted.tmin:g} to {fitted.tmax:g} s. Create the Epochs with"
            f" tmin={fitted.tmin:g}, tmax={fitted.tmax:g}, or fit on epochs that are cropped to the"
            " common times."
        )
    if start == 0 and last >= last_available:
        return None
    return slice(start, min(last, last_available) + 1)


def check_same_tmin(tmins: list[float], n_timepoints: int, sfreq: float) -> None:
    """Raise `ValueError` unless all `tmins` are within half a sample of each other."""
    early, late = int(np.argmin(tmins)), int(np.argmax(tmins))
    if (tmins[late] - tmins[early]) * sfreq > 0.5:
        raise ValueError(
            f"Item {early} of X has tmin={tmins[early]:g} s, but item {late} has"
            f" tmin={tmins[late]:g} s. Crop all epochs to their common times, with"
            f" epochs.crop({tmins[late]:g}, {tmins[early] + (n_timepoints - 1) / sfreq:g})."
        )


def check_same_units(
    names: Any, units: Any, reference_units: Any, source: str, reference_source: str
) -> None:
    """Raise `ValueError` if a channel has different known units in two sources of one dataset."""
    for name, unit, reference in zip(names or (), units or (), reference_units or (), strict=False):
        if unit and reference and unit != reference:
            raise ValueError(
                f"The channel {name!r} is in {unit} in {source}, but in {reference} in"
                f" {reference_source}. Convert all sources to one unit."
            )


def _format_names(names: Any) -> str:
    return f"{list(names[:20])}" + (f" and {len(names) - 20} more" if len(names) > 20 else "")
