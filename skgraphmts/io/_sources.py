"""A continuous signal whose values are read in chunks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data._info import SeriesInfo
from ..data._sampling import Rate, is_contiguous
from ..data._validation import as_floats
from ._time_steps import compute_time_steps
from ._times import to_timestamps


@dataclass(frozen=True)
class Signal:
    """A recording's lazily read values, and its metadata.

    Attributes
    ----------
    read : callable
        Maps ``start, stop`` to floats of shape ``(n_channels, stop - start)``.
    shape : tuple
        The number of channels and of time points.
    names, units : list of str, or None
    rates : dict
        The sampling rates. A key is the message prefix of a group, or "" for the whole signal.
    times : pandas.Index or None
        The time of each point, if the recording has a time index.
    breaks : ndarray
        The first time point after each time gap or recording boundary.
    bad_spans : ndarray of shape (n_spans, 2)
        The start and stop of each span that is marked as bad.
    is_raw : bool
        Whether the source is an MNE Raw.
    start_date : pandas.Timestamp or None
        The date of the first sample, if it is known although `times` is None.
    """

    read: Callable[[int, int], np.ndarray]
    shape: tuple[int, int]
    names: list[str] | None = None
    units: list[str] | None = None
    rates: dict[str, Rate] = field(default_factory=dict)
    times: pd.Index | None = None
    breaks: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    bad_spans: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))
    is_raw: bool = False
    start_date: pd.Timestamp | None = None

    def select_channels(self, channels: list[str]) -> "Signal":
        """Return a signal with the named `channels`, in that order."""
        names = self.names or []
        if missing := [name for name in channels if name not in names]:
            raise ValueError(f"The recording lacks the channels {missing}. It has {names[:20]}.")
        if channels == names:
            return self
        order = [names.index(name) for name in channels]
        return replace(
            self,
            read=lambda start, stop: self.read(start, stop)[order],
            shape=(len(order), self.shape[1]),
            names=channels,
            units=self.units and [self.units[i] for i in order],
        )

    def make_info(self, sfreq: float | None, **per_case: Any) -> SeriesInfo:
        """Return the metadata of windows of this signal."""
        names, units = (
            None if values is None else tuple(values) for values in (self.names, self.units)
        )
        return SeriesInfo(names, units, sfreq, **per_case)

    def get_timestamps(self, indices: np.ndarray, sfreq: float | None) -> np.ndarray | None:
        """Return the time stamps of the samples at `indices`, or None if the signal has none."""
        if self.times is not None:
            return to_timestamps(self.times[indices])
        if self.start_date is None or sfreq is None:
            return None
        return to_timestamps(self.start_date + pd.to_timedelta(indices / sfreq, unit="s"))

    def get_time_at(self, points: np.ndarray, sfreq: float | None) -> Any:
        """Convert indices to values of `times`, else to seconds; unchanged without `sfreq`."""
        if self.times is not None:
            return self.times[points]
        return points / sfreq if sfreq else points

    def get_time_after(self, stops: np.ndarray, sfreq: float | None) -> Any:
        """Like `get_time_at` for exclusive `stops`; before a time gap, extrapolate one step."""
        if self.times is None:
            return self.get_time_at(stops, sfreq)
        is_end = np.isin(stops, self.breaks) | (stops == self.shape[1])
        step: Any = (
            1 / sfreq if sfreq and self.times.dtype.kind in "mM" else self._compute_median_step()
        )
        if self.times.dtype.kind in "mM":
            step = pd.Timedelta(seconds=step).round("us")
        elif self.times.dtype.kind in "iu":
            step = round(step)
        last = self.times[stops - 1] + step
        return last.where(is_end, self.times[np.minimum(stops, self.shape[1] - 1)])

    def _compute_median_step(self) -> float:
        steps = compute_time_steps(pd.Index(self.times)[:10_000])
        return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def make_array_signal(source: Any) -> Signal:
    """Wrap an array as a signal. A memory map is converted lazily."""
    values = np.atleast_2d(
        source if isinstance(source, np.ndarray) else as_floats(source, "recording")
    )
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(f"recording must be (n_channels, n_timepoints), got {values.shape}.")
    return Signal(lambda start, stop: as_floats(values[:, start:stop], "recording"), values.shape)


def make_labelled_signal(values: Any, info: SeriesInfo, times: pd.Index | None = None) -> Signal:
    """Wrap an array as a signal with the channel names, units and rate of `info`."""
    signal = replace(
        make_array_signal(values),
        names=None if info.channel_names is None else list(info.channel_names),
        units=None if info.units is None else list(info.units),
        rates={"": Rate(info.sfreq)} if info.sfreq else {},
    )
    if times is None:
        return signal
    return replace(
        signal, times=times, breaks=np.flatnonzero(~is_contiguous(compute_time_steps(times))) + 1
    )
