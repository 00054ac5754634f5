"""Discretisation of series into streams of symbols."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ..data._segment_batch import N_STREAMS, Segment
from ..utils._kernel import compile_kernel

#: The signal and the binning method of each stream of a channel.
STREAMS = (
    ("value", "equal width"),
    ("value", "equal frequency"),
    ("value", "Gaussian"),
    ("window mean", "equal width"),
    ("window mean", "equal frequency"),
    ("window mean", "Gaussian"),
    ("first difference", "equal width"),
    ("first difference", "equal frequency"),
    ("second difference", "equal width"),
    ("second difference", "equal frequency"),
)
N_LEVEL_STREAMS = 6

_MEANS = 1
_STREAM_SIGNALS = (0, 0, 0, 1, 1, 1, 2, 2, 3, 3)
_EQUAL_WIDTH, _EQUAL_FREQUENCY = 0, 1
_STREAM_METHODS = (0, 1, 2, 0, 1, 2, 0, 1, 0, 1)

# In standard deviations. A value that equals an edge to within rounding also takes the lower bin,
# so that symbols do not depend on the units of the data.
_TOLERANCE = 1e-9
# In standard deviations. Smaller differences are rounding errors of float32 data.
_MIN_DIFFERENCE = 1e-5


@compile_kernel()
def _count_windows(length: int, window: int) -> int:
    return (length + window - 1) // window


@compile_kernel()
def _derive_signals(z: np.ndarray, window: int, published: bool) -> np.ndarray:
    """Return values, window means (padded with infinity), and first and second differences."""
    n_cases, n_channels, length = z.shape
    n_windows, size = _count_windows(length, window), min(window, length)
    signals = np.empty((n_cases, n_channels, 4, length))
    for case in range(n_cases):
        for channel in range(n_channels):
            x, out = z[case, channel], signals[case, channel]
            last = last_step = 0.0
            for t in range(length):
                step = x[t] - last
                out[0, t], out[_MEANS, t] = x[t], np.inf
                out[2, t], out[3, t] = step, step - last_step
                last, last_step = x[t], step
            if not published:  # The first points have no predecessor: copy the next difference.
                out[2, 0] = out[2, 1] if length > 1 else 0.0
                out[3, :2] = out[3, 2] if length > 2 else 0.0
            for i in range(n_windows):
                # Windows overlap a little, so that the last one ends with the segment.
                start = i * window - i * (n_windows * window - length) // max(n_windows - 1, 1)
                total = 0.0
                for t in range(start, start + size):
                    total += x[t]
                out[_MEANS, i] = total / size
    return signals


@compile_kernel()
def _find_edges(
    ordered: np.ndarray, window: int, gaussian: np.ndarray, n_slope_bins: int
) -> np.ndarray:
    """Return each stream's inner bin edges from the sorted signals; unused ones are infinite."""
    n_cases, n_channels, _, length = ordered.shape
    edges = np.empty((n_cases, n_channels, N_STREAMS, max(len(gaussian), n_slope_bins - 1)))
    for case in range(n_cases):
        for channel in range(n_channels):
            for stream in range(N_STREAMS):
                x = ordered[case, channel, _STREAM_SIGNALS[stream]]
                out = edges[case, channel, stream]
                last = (
                    _count_windows(length, window) if _STREAM_SIGNALS[stream] == _MEANS else length
                ) - 1
                n_bins = len(gaussian) + 1 if stream < N_LEVEL_STREAMS else n_slope_bins
                for k in range(len(out)):
                    if k >= n_bins - 1:
                        out[k] = np.inf
                    elif _STREAM_METHODS[stream] == _EQUAL_WIDTH:
                        out[k] = x[0] + (x[last] - x[0]) * (k + 1) / n_bins
                    elif _STREAM_METHODS[stream] == _EQUAL_FREQUENCY:
                        below, remainder = divmod(last * (k + 1), n_bins)
                        out[k] = (
                            x[below] + (x[min(below + 1, last)] - x[below]) * remainder / n_bins
                        )
                    else:
                        out[k] = gaussian[k]
    return edges


@compile_kernel()
def _center_edges(ordered: np.ndarray, edges: np.ndarray, n_bins: int, n_slope_bins: int) -> None:
    """Make slope and curvature bins symmetric about 0, and centre the symbol of constants.

    The differences in `ordered` are sorted absolute values.
    """
    n_cases, n_channels, _, length = ordered.shape
    for stream in range(N_STREAMS):
        signal, method = _STREAM_SIGNALS[stream], _STREAM_METHODS[stream]
        is_level = stream < N_LEVEL_STREAMS
        if is_level and method > _EQUAL_FREQUENCY:
            continue
        # The loops over the cases are innermost, so that they make no views and no divisions.
        for k in range((n_bins if is_level else n_slope_bins) - 1):
            signed_offset = 2 * (k + 1) - n_slope_bins
            constant_edge = -np.inf if 2 * (k + 1) < n_bins else np.inf
            rank, fraction = length - 1, abs(signed_offset) / n_slope_bins
            if method == _EQUAL_FREQUENCY and not is_level:
                rank, fraction = (length - 1) * abs(signed_offset) // n_slope_bins, 1.0
            for case in range(n_cases):
                for channel in range(n_channels):
                    if not is_level:
                        # A difference on an edge takes the bin further from 0, unless it is 0.
                        size = max(
                            ordered[case, channel, signal, rank] * fraction - _MIN_DIFFERENCE,
                            _MIN_DIFFERENCE,
                        )
                        edges[case, channel, stream, k] = -size if signed_offset < 0 else size
                    elif (
                        ordered[case, channel, 0, -1] - ordered[case, channel, 0, 0]
                        < _MIN_DIFFERENCE
                    ):
                        edges[case, channel, stream, k] = constant_edge


@compile_kernel()
def _discretize_signals(
    signals: np.ndarray, edges: np.ndarray, rows: np.ndarray, window: int
) -> np.ndarray:
    n_cases, _, _, length = signals.shape
    symbols = np.zeros((n_cases, len(rows), length), np.uint8)
    for case in range(n_cases):
        for row in range(len(rows)):
            channel, stream = divmod(rows[row], N_STREAMS)
            x, out = signals[case, channel, _STREAM_SIGNALS[stream]], symbols[case, row]
            is_means = _STREAM_SIGNALS[stream] == _MEANS
            n_values = _count_windows(length, window) if is_means else length
            for k in range(edges.shape[3]):
                edge = edges[case, channel, stream, k] + _TOLERANCE
                for t in range(n_values):
                    out[t] += x[t] > edge
            if is_means:
                for i in range(n_values - 1, -1, -1):
                    symbol = out[i]
                    for t in range(i * window, min((i + 1) * window, length)):
                        out[t] = symbol
    return symbols


def get_stream_rows(segment: Segment) -> np.ndarray:
    """Return ``channel_index * N_STREAMS + stream`` for each stream of `segment`, in order."""
    return np.array(
        [i * N_STREAMS + s for i, streams in enumerate(segment.streams) for s in streams]
    )


@dataclass(frozen=True)
class Alphabet:
    """The bins that map normalised values to the symbols of `STREAMS`.

    Equal-width and equal-frequency edges come from the values being binned, within one case
    and segment. A value on an edge takes the lower bin.

    If `published`, the first difference of the first point is taken against 0, and the bins of
    differences span their range regardless of its sign. Otherwise the bins of differences are
    symmetric about 0, so that "falling" always means a negative difference.
    """

    n_bins: int = 5
    n_slope_bins: int = 5
    window: int = 5
    published: bool = True

    @property
    def size(self) -> int:
        """The maximum number of symbols per stream. A label is ``stream_row * size + symbol``."""
        return max(self.n_bins, self.n_slope_bins)

    def count_symbols(self, stream: int) -> int:
        """Return the number of bins of `stream`; streams after `STREAMS` have `n_bins`."""
        return self.n_slope_bins if N_LEVEL_STREAMS <= stream < N_STREAMS else self.n_bins

    @cached_property
    def gaussian_edges(self) -> np.ndarray:
        """The edges of the Gaussian bins, in standard deviations."""
        return ndtri(np.arange(1, self.n_bins) / self.n_bins)

    def _compute_signals_and_edges(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        signals = _derive_signals(np.ascontiguousarray(z), self.window, self.published)
        ordered = signals.copy()
        if not self.published:
            np.abs(ordered[:, :, 2:], out=ordered[:, :, 2:])
        ordered.sort()
        edges = _find_edges(ordered, self.window, self.gaussian_edges, self.n_slope_bins)
        if not self.published:
            _center_edges(ordered, edges, self.n_bins, self.n_slope_bins)
        return signals, edges

    def compute_level_edges(self, z: np.ndarray) -> np.ndarray:
        """Return the edges of the level streams, ``(n_cases, n_channels, 6, n_bins - 1)``."""
        return self._compute_signals_and_edges(z)[1][:, :, :N_LEVEL_STREAMS, : self.n_bins - 1]

    def compute_symbols(self, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Discretise float64 ``(n_cases, n_channels, length)`` to ``(n_cases, len(rows), length)``.

        Examples
        --------
        >>> z = np.array([[[0.0, 1.0, 2.0, 9.0]]])
        >>> Alphabet(n_bins=3).compute_symbols(z, np.array([0, 1]))
        array([[[0, 0, 0, 2],
                [0, 0, 1, 2]]], dtype=uint8)
        """
        return _discretize_signals(*self._compute_signals_and_edges(z), rows, self.window)

    def compute_gaussian_symbols(self, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return `compute_symbols` for Gaussian `rows` only, whose edges need no sorting."""
        edges = np.tile(self.gaussian_edges, (*z.shape[:2], N_STREAMS, 1))
        signals = _derive_signals(np.ascontiguousarray(z), self.window, self.published)
        return _discretize_signals(signals, edges, rows, self.window)
