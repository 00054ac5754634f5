"""Edges from phase and coherence in a frequency band."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import fft
from scipy.signal import get_window

from ..stats._normalize import standardize_channels
from ..utils._docstrings import fill_doc
from ..utils._kernel import compile_kernel
from ..utils._parameters import check_bands, check_integer
from ._base import symmetrize_edges
from ._measured import (
    LAYER_PARAMETERS,
    MIN_AMPLITUDE,
    WHOLE_SPECTRUM,
    Band,
    MeasuredEdgeStep,
    get_band_bins,
    iter_band_spectra,
)


def iter_analytic_signals(series: np.ndarray, bands: list[Band]) -> Iterator[np.ndarray]:
    """Yield the analytic signal of each standardised channel in each band, from one FFT."""
    for bins, spectrum in iter_band_spectra(series, bands):
        masked_spectrum = np.zeros(series.shape, complex)
        masked_spectrum[..., bins[0] : bins[-1] + 1] = spectrum * np.where(
            2 * bins == series.shape[2], 1, 2
        )
        yield fft.ifft(masked_spectrum, overwrite_x=True)


def _compute_plv(analytic: np.ndarray) -> np.ndarray:
    power = analytic.real**2 + analytic.imag**2
    phases = analytic * (1 / np.sqrt(np.where(power > MIN_AMPLITUDE**2, power, np.inf)))
    return symmetrize_edges(np.abs(phases @ phases.conj().swapaxes(1, 2)) / analytic.shape[2])


def phase_locking_value(series: np.ndarray, band: Any = WHOLE_SPECTRUM) -> np.ndarray:
    """Return ``abs(mean(exp(1j * (phase_i - phase_j))))`` over time, for each case."""
    return _compute_plv(next(iter_analytic_signals(series, [band])))


@compile_kernel(fastmath=True)
def _compute_lag_index(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    n_cases, n_channels, length = real.shape
    out = np.zeros((n_cases, n_channels, n_channels))
    for case in range(n_cases):
        x, y = real[case], imaginary[case]
        for i in range(n_channels):
            for j in range(i):
                signed = total = 0.0
                for t in range(length):
                    lag = y[i, t] * x[j, t] - x[i, t] * y[j, t]
                    signed += lag
                    total += abs(lag)
                if total > MIN_AMPLITUDE * length:
                    out[case, i, j] = out[case, j, i] = min(abs(signed) / total, 1.0)
    return out


def _compute_wpli(analytic: np.ndarray) -> np.ndarray:
    return _compute_lag_index(analytic.real.copy(), analytic.imag.copy())


def weighted_phase_lag_index(series: np.ndarray, band: Any = WHOLE_SPECTRUM) -> np.ndarray:
    """Return ``abs(mean(imag(S))) / mean(abs(imag(S)))`` over time, for ``S = a_i * conj(a_j)``."""
    return _compute_wpli(next(iter_analytic_signals(series, [band])))


def _iter_coherences(series: np.ndarray, nperseg: int, bands: list[Band]) -> Iterator[np.ndarray]:
    windows = np.lib.stride_tricks.sliding_window_view(standardize_channels(series)[0], nperseg, 2)
    windows = windows[:, :, :: nperseg - nperseg // 2]
    windows = (windows - windows.mean(axis=3, keepdims=True)) * get_window("hann", nperseg)
    transformed = fft.rfft(windows)
    for band in bands:
        spectra = np.ascontiguousarray(
            np.moveaxis(transformed[..., get_band_bins(band, nperseg)], 3, 0)
        )
        norms = np.linalg.norm(spectra, axis=3, keepdims=True)
        spectra /= np.where(norms > MIN_AMPLITUDE, norms, np.inf)
        total = np.zeros((*series.shape[:2], series.shape[1]))
        for spectrum in spectra:
            cross = spectrum @ spectrum.conj().swapaxes(1, 2)
            total += cross.real**2 + cross.imag**2
        yield symmetrize_edges(total / len(spectra))


def coherence(series: np.ndarray, nperseg: int, band: Any = WHOLE_SPECTRUM) -> np.ndarray:
    """Return Welch's magnitude-squared coherence, averaged over the bins in `band`."""
    return next(_iter_coherences(series, nperseg, [band]))


_fill_band_doc = fill_doc(
    band="""
    band : (low, high), optional
        A single band in Hz, with ``low <= f < high``; by default all frequencies above 0 Hz.
    """,
    layers=LAYER_PARAMETERS,
)


@_fill_band_doc
@dataclass(eq=False, repr=False)
class BandEdgeStep(MeasuredEdgeStep):
    """Base of edge steps in a frequency band. A channel without power in it has weights of 0.

    Parameters
    ----------
    $band
    $layers
    """

    band: Any = None  # type: ignore[misc]
    sfreq: float | None = None

    _min_timepoints = 4

    def _resolve_bands(self) -> np.ndarray:
        if self.band is None:
            return super()._resolve_bands()
        expected = f"band must be (low, high) in Hz or None, got {self.band!r}."
        band_edges = check_bands([self.band], self.sfreq_, expected)
        if self.bands is not None:
            raise ValueError(
                f"Pass either band or bands, not both; got band={self.band!r} and"
                f" bands={self.bands!r}."
            )
        return band_edges


@_fill_band_doc
class PLVAdjacency(BandEdgeStep):
    """Weight each edge by the phase-locking value of its channels over time (Lachaux et al., 1999).

    It is 1 for a constant phase difference. Phases come from the analytic signal of the band.

    Parameters
    ----------
    $band
    $layers

    References
    ----------
    Lachaux, Rodriguez, Martinerie and Varela (1999). Measuring phase synchrony in brain signals.
    Human Brain Mapping 8.

    Examples
    --------
    >>> t = np.arange(100) / 100
    >>> X = [[np.sin(20 * np.pi * t), np.cos(20 * np.pi * t), np.sin(24 * np.pi * t)]]
    >>> PLVAdjacency(band=(8, 14), sfreq=100).fit_transform(X).adjacency[0, 0].round(1)
    array([0., 1., 0.])
    """

    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        for analytic in iter_analytic_signals(chunk, self._bands):
            yield from map(_compute_plv, self._split_windows(analytic))


@_fill_band_doc
class WPLIAdjacency(BandEdgeStep):
    """Weight each edge by the weighted phase lag index over time (Vinck et al., 2011).

    It is 1 if one channel always leads, and ignores coupling without lag, such as volume
    conduction.

    Parameters
    ----------
    $band
    $layers

    References
    ----------
    Vinck et al. (2011). An improved index of phase-synchronization for electrophysiological data in
    the presence of volume-conduction, noise and sample-size bias. NeuroImage 55.

    Examples
    --------
    >>> t = np.arange(100) / 100
    >>> X = [[np.sin(20 * np.pi * t), np.cos(20 * np.pi * t), 3 * np.sin(20 * np.pi * t)]]
    >>> WPLIAdjacency(band=(8, 14), sfreq=100).fit_transform(X).adjacency[0, 0].round(1)
    array([0., 1., 0.])
    """

    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        for analytic in iter_analytic_signals(chunk, self._bands):
            yield from map(_compute_wpli, self._split_windows(analytic))


@_fill_band_doc
@dataclass(eq=False, repr=False)
class CoherenceAdjacency(BandEdgeStep):
    """Weight each edge by the mean coherence of its channels in a band.

    This is `scipy.signal.coherence`, with Hann-windowed segments that overlap by half.

    Parameters
    ----------
    $band
    $layers
    nperseg : int, optional
        The length of Welch's segments; by default a quarter of a training case or window, up to
        256. It is at most half of a case or window, since a single segment always gives a coherence
        of 1.

    References
    ----------
    Welch (1967). The use of the fast Fourier transform for the estimation of power spectra. IEEE
    Transactions on Audio and Electroacoustics 15.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=400)
    >>> CoherenceAdjacency().fit_transform([[x, -2 * x]]).adjacency[0, 0].round(6)
    array([0., 1.])
    """

    _: KW_ONLY
    nperseg: int | None = None

    def _fit(self) -> None:
        super()._fit()
        check_integer("nperseg", self.nperseg, 2, optional=True)

    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        nperseg = self.nperseg or min(max(self.n_timepoints_ // self._n_windows // 4, 2), 256)
        window_weights = (
            _iter_coherences(window, min(nperseg, window.shape[2] // 2), self._bands)
            for window in self._split_windows(chunk)
        )
        for band_weights in zip(*window_weights, strict=True):
            yield from band_weights
