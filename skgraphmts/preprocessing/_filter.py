"""Zero-phase filtering."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import signal

from ..base._estimator import SeriesTransformer
from ..base._state import declare_state
from ..data._reading import read_series, wrap_like_input
from ..data._series import cast_saturating, transform_cases
from ..stats._normalize import standardize_channels
from ..utils._kernel import compile_kernel
from ..utils._parameters import check_bands, check_integer, check_real

# The number of rows per SIMD block. The recursion in time cannot use vector instructions.
_LANES = 16


@compile_kernel(fastmath={"contract"})
def _filter_lanes(lanes: np.ndarray, sos: np.ndarray, steady: np.ndarray, backwards: bool) -> None:
    """Filter ``(n_timepoints, n_lanes)`` in place, from the steady state of its first values."""
    length, n_lanes = lanes.shape
    first, state = (length - 1) * backwards, np.empty((2 * len(sos), n_lanes))
    for row in range(len(state)):
        for i in range(n_lanes):
            state[row, i] = steady[row // 2, row % 2] * lanes[first, i]
    for step in range(length):
        x = lanes[first - step if backwards else step]
        for k in range(len(sos)):
            b0, b1, b2, a1, a2 = sos[k, 0], sos[k, 1], sos[k, 2], sos[k, 4], sos[k, 5]
            delay_1, delay_2 = state[2 * k], state[2 * k + 1]
            for i in range(n_lanes):
                value = x[i]
                x[i] = result = b0 * value + delay_1[i]
                delay_1[i] = b1 * value - a1 * result + delay_2[i]
                delay_2[i] = b2 * value - a2 * result


@compile_kernel()
def _filter_rows(rows: np.ndarray, sos: np.ndarray, steady: np.ndarray, n_padded: int) -> None:
    n_rows, length = rows.shape
    n_lanes = min(_LANES, (n_rows + 7) // 8 * 8)
    lanes, last = np.zeros((length + 2 * n_padded, n_lanes)), n_padded + length - 1
    for start in range(0, n_rows, n_lanes):
        block = rows[start : start + n_lanes]
        for t in range(length):
            for i in range(len(block)):
                lanes[n_padded + t, i] = block[i, t]
        for t in range(1, n_padded + 1):  # Each end is mirrored through its last point.
            for i in range(n_lanes):
                lanes[n_padded - t, i] = 2 * lanes[n_padded, i] - lanes[n_padded + t, i]
                lanes[last + t, i] = 2 * lanes[last, i] - lanes[last - t, i]
        for direction in range(2):
            _filter_lanes(lanes, sos, steady, direction == 1)
        for t in range(length):
            for i in range(len(block)):
                block[i, t] = lanes[n_padded + t, i]


def filter_zero_phase(
    series: np.ndarray, sos: np.ndarray, steady: np.ndarray, keeps_mean: bool
) -> np.ndarray:
    """Compute `scipy.signal.sosfiltfilt` at any length and scale; `steady` is its ``zi``."""
    z, mean, deviation = standardize_channels(series)
    n_taps = 2 * len(sos) + 1 - min((sos[:, 2] == 0).sum(), (sos[:, 5] == 0).sum())
    _filter_rows(z.reshape(-1, z.shape[-1]), sos, steady, min(3 * int(n_taps), z.shape[-1] - 1))
    with np.errstate(over="ignore"):
        z *= deviation[..., None]
        return cast_saturating(z + mean[..., None] if keeps_mean else z, series.dtype)


@dataclass(eq=False, repr=False)
class BandpassFilter(SeriesTransformer):
    """Keep a band of frequencies, with a zero-phase Butterworth filter.

    Each case is filtered independently, as by `scipy.signal.sosfiltfilt`. Its first and last cycles
    of `low` are distorted, so filter a long recording before segmenting it into short windows.

    Parameters
    ----------
    low : float, optional
        The lower cutoff in Hz, where the amplitude is halved. None or 0 selects a low-pass filter.
    high : float, optional
        The upper cutoff in Hz. None, or the Nyquist frequency or more, selects a high-pass filter.
    sfreq : float, optional
        The sampling rate in Hz, required with `low`, `high` or `notch`; by default the sampling
        rate of labelled data.
    notch : float or list of float, optional
        Frequencies to remove as well, such as 50 or ``[60, 120]`` for mains hum.
    notch_quality : float, default=30
        A notch's frequency divided by its width.
    order : int, default=4
        The order of the Butterworth filter, in each direction.

    Attributes
    ----------
    sos_ : ndarray of shape (n_sections, 6)
        SciPy's second-order sections.

    Examples
    --------
    >>> t = np.arange(1000) / 250
    >>> alpha, hum = np.sin(2 * np.pi * 10 * t), np.sin(2 * np.pi * 50 * t)
    >>> clean = BandpassFilter(4, 30, sfreq=250).fit_transform([[alpha + hum + 3]])
    >>> np.allclose(clean[0, 0, 200:800], alpha[200:800], atol=0.01)
    True
    """

    low: float | None = None
    high: float | None = None
    sfreq: float | None = None
    _: KW_ONLY
    notch: Any = None
    notch_quality: float = 30
    order: int = 4

    _state = declare_state("sos_", keeps_mean="_keeps_mean")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Design the filter. `y` is ignored."""
        check_real("low", self.low, optional=True)
        check_real("high", self.high, brackets="(]", optional=True)
        check_real("notch_quality", self.notch_quality, 1)
        check_integer("order", self.order)
        with self._begin_fit(*read_series(X, training=True)):
            self.sos_ = np.vstack([self._make_band_sections(), *self._make_notch_sections()])
            self._keeps_mean = not self.low
            self._derive_attributes()
        return self

    def _derive_attributes(self) -> None:
        self._steady = signal.sosfilt_zi(self.sos_) if len(self.sos_) else np.empty((0, 2))

    def _make_band_sections(self) -> np.ndarray:
        if self.low is None and self.high is None:
            return np.empty((0, 6))
        low, high = check_bands([(self.low or 0, self.high or np.inf)], self.sfreq_, "")[0]
        if low == 0 and high == 0.5:
            return np.empty((0, 6))
        filter_type = "lowpass" if low == 0 else "highpass" if high == 0.5 else "bandpass"
        cutoffs = {"lowpass": high, "highpass": low, "bandpass": [low, high]}[filter_type]
        return signal.butter(self.order, cutoffs, filter_type, fs=1, output="sos")

    def _make_notch_sections(self) -> list[np.ndarray]:
        if self.notch is None:
            return []
        if self.sfreq_ is None:
            raise ValueError(
                f"notch={self.notch!r} is in Hz and requires sfreq, the sampling rate, but sfreq"
                " is None and X has no sampling rate. Pass sfreq=."
            )
        sections = []
        for hz in self.notch if np.ndim(self.notch) == 1 else [self.notch]:
            check_real("notch", hz, brackets="()")
            if hz >= self.sfreq_ / 2:
                raise ValueError(
                    f"notch={hz:g} is at or above the Nyquist frequency, {self.sfreq_ / 2:g} Hz at"
                    f" sfreq={self.sfreq_:g}. Remove it from notch, or check sfreq."
                )
            sections.append(np.hstack(signal.iirnotch(hz, self.notch_quality, self.sfreq_)))
        return sections

    def transform(self, X: Any) -> Any:
        """Return the filtered cases, labelled if `X` is, and as a list if lengths differ."""
        series, info = self._read_input(X)
        design = self.sos_, self._steady, self._keeps_mean
        return wrap_like_input(
            transform_cases(lambda chunk: filter_zero_phase(chunk, *design), series), info
        )

    def source_channels(self) -> np.ndarray:
        """Return the input index of each output channel: the identity mapping."""
        return np.arange(self.n_channels_)
