"""The statistics of a case on which rules set conditions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..nodes import compute_band_weights, split_spectrum
from ..stats._normalize import standardize_channels
from ..stats._scale import TrainingScale
from ..utils._memory import compute_chunk_size
from ..utils._parameters import EEG_BANDS
from ._rounding import find_shortest_decimal

INTERVAL_STATISTICS = ("mean", "deviation", "minimum", "maximum", "trend", "step")
#: The times of a channel's maximum and minimum.
EVENTS = ("peak", "trough")

_MIN_INTERVAL_LENGTH, _MAX_INTERVALS = 3, 8
# Statistics of pairs grow with the square of the channels, and are omitted above these counts.
_MAX_PAIR_CHANNELS, _MAX_PATTERN_CHANNELS = 64, 16
# Z-Time's outer bins, of five, begin this many standard deviations from the mean.
_OUTER_BIN = 0.84
# Values beyond this would overflow in differences.
_MAX_MAGNITUDE = 1e300


class Statistic(NamedTuple):
    """A scalar statistic of some `channels` of a case.

    ============================  ==============================================================
    name                          parameters
    ============================  ==============================================================
    any of `INTERVAL_STATISTICS`  the start and the stop of the interval
    "band"                        its edges in cycles per sample
    "correlation"                 none
    "time"                        the index in `EVENTS`
    "order"                       that index per channel; the value is second minus first time
    "pattern"                     a sign (±1) and a level for each channel, and then the lag
    ============================  ==============================================================
    """

    name: str
    channels: tuple[int, ...]
    parameters: tuple[float, ...] = ()


def _compute_interval_statistic(X: np.ndarray, name: str, start: int, stop: int) -> np.ndarray:
    interval = X[..., start:stop]
    match name:
        case "mean" | "deviation":
            return standardize_channels(np.ascontiguousarray(interval))[1 + (name == "deviation")]
        case "minimum" | "maximum":
            return interval.min(axis=2) if name == "minimum" else interval.max(axis=2)
        case "trend":
            time = np.linspace(-0.5, 0.5, stop - start)
            return (interval - interval[..., :1]) @ (time / (time @ time))
    return np.abs(np.diff(interval)).mean(axis=2)


def _compute_band_rms(X: np.ndarray, _: str, low: float, high: float) -> np.ndarray:
    z, _mean, std = standardize_channels(X)
    weights = compute_band_weights(np.array([[low, high]]), X.shape[2])[:, 0]
    return std * np.sqrt(np.square(np.abs(fft.rfft(z))) @ weights)


def _find_event_times(X: np.ndarray, _: str, event: int) -> np.ndarray:
    return X.argmin(axis=2) if event else X.argmax(axis=2)


def _compute_correlations(X: np.ndarray, _: str) -> np.ndarray:
    z = standardize_channels(X)[0]
    return z @ z.swapaxes(1, 2) / X.shape[2]


def _compute_event_lags(X: np.ndarray, _: str, first: int, second: int) -> np.ndarray:
    return _find_event_times(X, _, second)[:, None] - _find_event_times(X, _, first)[:, :, None]


#: Each maps cases to the statistic of every channel, or of every pair.
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = dict.fromkeys(
    INTERVAL_STATISTICS, _compute_interval_statistic
) | {
    "band": _compute_band_rms,
    "time": _find_event_times,
    "correlation": _compute_correlations,
    "order": _compute_event_lags,
}


def find_pattern_starts(X: np.ndarray, statistic: Statistic) -> np.ndarray:
    """Return the mask of times at which a pattern starts, ``(n_cases, n_timepoints - lag)``."""
    (first, second), (sign, level, other_sign, other_level, lag) = statistic[1:]
    before, after = X[:, first, : X.shape[2] - int(lag)], X[:, second, int(lag) :]
    first_matches = before > level if sign > 0 else before < level
    return first_matches & (after > other_level if other_sign > 0 else after < other_level)


def compute_rule_statistics(X: np.ndarray, statistics: Sequence[Statistic]) -> np.ndarray:
    """Return ``(n_statistics, n_cases)`` in float64, batched by name and parameters."""
    X = np.clip(X, -_MAX_MAGNITUDE, _MAX_MAGNITUDE, dtype=np.float64)
    out = np.empty((len(statistics), len(X)))
    grouped_rows: dict[tuple[str, tuple[float, ...]], list[int]] = {}
    for row, statistic in enumerate(statistics):
        if statistic.name == "pattern":
            out[row] = np.count_nonzero(find_pattern_starts(X, statistic), axis=1)
        else:
            grouped_rows.setdefault((statistic.name, statistic.parameters), []).append(row)
    for (name, parameters), rows in grouped_rows.items():
        channels = np.array([statistics[row].channels for row in rows])
        used, indices = np.unique(channels, return_inverse=True)
        values = _FUNCTIONS[name](
            X if len(used) == X.shape[1] else X.take(used, 1), name, *parameters
        )
        out[rows] = values[:, *indices.reshape(channels.shape).T].T
    return out


def compute_statistics_in_chunks(X: np.ndarray, statistics: Sequence[Statistic]) -> np.ndarray:
    """Return `compute_rule_statistics` of `X`, in chunks that fit the memory budget."""
    n_chunks = min(-(-X.size // compute_chunk_size()), len(X))
    chunks = np.array_split(X, n_chunks)
    return np.hstack([compute_rule_statistics(chunk, statistics) for chunk in chunks])


@dataclass(frozen=True)
class StatisticPlan:
    """Lists the candidate statistics for a case `length`, training `scale` and `sfreq`."""

    length: int
    scale: TrainingScale
    sfreq: float | None

    def __iter__(self) -> Iterator[Statistic]:
        channels = [int(channel) for channel in np.flatnonzero(self.scale.spread)] or [0]
        for channel in channels:
            channel_tuple = (channel,)
            yield from (
                Statistic(k, channel_tuple, interval)
                for interval, k in product(self._list_intervals(), INTERVAL_STATISTICS)
            )
            yield from (Statistic("band", channel_tuple, band) for band in self._list_bands())
            yield from (Statistic("time", channel_tuple, (event,)) for event in range(len(EVENTS)))
        if len(channels) <= _MAX_PAIR_CHANNELS:
            yield from (Statistic("correlation", pair) for pair in combinations(channels, 2))
            events = product(channels, range(len(EVENTS)))
            for (first, event), (second, other) in combinations(events, 2):
                yield Statistic("order", (first, second), (event, other))
        if len(channels) <= _MAX_PATTERN_CHANNELS:
            yield from self._iter_patterns(channels)

    def _list_intervals(self) -> list[tuple[int, int]]:
        counts = [n for n in (2, 4, _MAX_INTERVALS) if self.length >= _MIN_INTERVAL_LENGTH * n]
        bounds = [np.arange(n + 1) * self.length // n for n in [1, *counts]]
        return [pair for edges in bounds for pair in pairwise(edges.tolist())]

    def _list_bands(self) -> list[tuple[float, float]]:
        """Return octaves with rounded edges, plus `EEG_BANDS` if `sfreq` is 100 to 5000 Hz."""
        if self.length < 16:
            return []
        rate, bin_width = self.sfreq or 1, 1 / self.length
        starts = split_spectrum(int(np.log2(self.length)) - 1, self.length, "geometric", None)[:, 0]
        edges = [
            find_shortest_decimal(0.85 * start * rate, 1.15 * start * rate) / rate
            for start in starts
        ]
        bands = list(pairwise([*edges, 0.5]))
        if 100 <= rate <= 5000:
            bands += [(low / rate, high / rate) for low, high in EEG_BANDS]
        return [(low, high) for low, high in dict.fromkeys(bands) if high - low >= bin_width]

    def _iter_patterns(self, channels: list[int]) -> Iterator[Statistic]:
        """Yield Z-Time's pairs of extreme levels at doubling lags, with rounded levels."""
        symbols = []
        for channel, sign in product(channels, (1, -1)):
            center, std = self.scale.center[channel], self.scale.spread[channel]
            edge = center + sign * _OUTER_BIN * std
            symbols.append(
                (channel, sign, find_shortest_decimal(edge - 0.15 * std, edge + 0.15 * std))
            )
        lags = sorted({0, *(self.length // 2**i for i in range(1, 6))})
        for (first, *symbol), (second, *other), lag in product(symbols, symbols, lags):
            if lag or first < second or (first, symbol) == (second, other):
                yield Statistic("pattern", (first, second), (*symbol, *other, lag))
