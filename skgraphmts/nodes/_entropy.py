"""Differential entropy of frequency bands as node features."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from scipy import fft, signal, stats

from ..base._state import declare_state
from ..data._metadata import BlockMetadata
from ..data._series import Series, map_cases
from ..stats._normalize import standardize_channels
from ..utils._parameters import check_bands, check_choice, check_integer, check_real
from ._bands import compute_band_weights, split_spectrum
from ._base import NodeStep
from ._spectrum import POWER_FLOOR, compute_reference_std

_FILTER_ORDER = 4
_MIN_SPACING_POINTS = 5


@lru_cache(maxsize=8)
def _get_interleaved_weights(bands: tuple[float, ...], n_timepoints: int) -> np.ndarray:
    """Return `compute_band_weights` for a spectrum of interleaved real and imaginary parts."""
    return np.repeat(compute_band_weights(np.reshape(bands, (-1, 2)), n_timepoints), 2, axis=0)


def differential_entropy(series: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Return ``0.5 * log2(2 * pi * e * variance)`` of each channel in each band.

    The variances come from one FFT, by Parseval's theorem. They are floored 120 dB below
    the channel's variance, so the result is finite.

    Parameters
    ----------
    series : ndarray of shape (n_cases, n_channels, n_timepoints)
        Finite floats.
    bands : ndarray of shape (n_bands, 2)
        Lower and upper edges in cycles per sample, that is Hz divided by the sampling rate.

    Returns
    -------
    ndarray of shape (n_cases, n_channels, n_bands)
        Bits, in float64.
    """
    z, _, std = standardize_channels(series)
    components = fft.rfft(z.reshape(-1, z.shape[-1])).view(np.float64)
    components *= components
    variance_fractions = components @ _get_interleaved_weights(tuple(np.ravel(bands)), z.shape[-1])
    bits = 0.5 * np.log2(2 * math.pi * math.e * np.maximum(variance_fractions, POWER_FLOOR))
    return bits.reshape(*std.shape, -1) + np.log2(compute_reference_std(std))[..., None]


def compute_spacing_entropy(series: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Return SciPy's spacing estimate of the entropy of each band-pass filtered channel, in nats.

    The arguments and the result shape are the same as in `differential_entropy`.
    """
    z, _, std = standardize_channels(series)
    # A tiny ramp breaks ties, which would give minus infinity, as for a constant channel.
    ramp, entropies = POWER_FLOOR**0.5 * np.linspace(-1, 1, z.shape[-1]), []
    for low, high in bands:
        filtered = z
        if cutoffs := [edge for edge in (low, high) if 0 < edge < 0.5]:
            filter_type = "bandpass" if len(cutoffs) == 2 else "highpass" if low > 0 else "lowpass"
            sos = signal.butter(_FILTER_ORDER, np.squeeze(cutoffs), filter_type, fs=1, output="sos")
            filtered = signal.sosfiltfilt(sos, z, padlen=min(6 * len(sos) + 3, z.shape[-1] - 1))
        entropies.append(stats.differential_entropy(np.sort(filtered) + ramp, axis=-1))
    return np.stack(entropies, axis=-1) + np.log(compute_reference_std(std))[..., None]


@dataclass(eq=False, repr=False)
class DETransformer(NodeStep):
    """Use each channel's differential entropy in frequency bands as its node features.

    A band's entropy is the entropy of a Gaussian with the band's variance,
    ``0.5 * log2(2 * pi * e * variance)`` (equation 1 of Yang et al., 2025). The channel's
    mean is ignored, and doubling a signal adds one bit.

    Parameters
    ----------
    bands : int, "eeg" or list of (low, high), default=5
        An integer splits the whole spectrum into that many bands and requires no `sfreq`; a series
        with fewer than `bands` frequency bins gets fewer bands. Pairs are in Hz, and are clipped at
        the Nyquist frequency. ``"eeg"`` is 1-4, 4-8, 8-14, 14-31 and 31-50 Hz.
    sfreq : float, optional
        The sampling rate in Hz; by default the rate in the metadata of `X`.
    spacing : {"geometric", "linear"}, default="geometric"
        Whether an integer `bands` gives bands of equal ratio or of equal width.
    fmin : float, optional
        The lowest frequency for an integer `bands`, in Hz. By default, the first bin above 0.
    estimator : {"gaussian", "spacing"}, default="gaussian"
        "spacing" matches the implementation of Yang et al.: `scipy.stats.differential_entropy`, in
        nats, of the series after a zero-phase Butterworth filter. It is much slower.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 2)
        The lower and upper edge of each band, in Hz or, without `sfreq`, in cycles per sample.

    References
    ----------
    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(10, 3, 256))
    >>> step = DETransformer(bands="eeg", sfreq=128).fit(X)
    >>> step.transform(X).nodes.shape
    (10, 3, 5)
    >>> np.allclose(step.transform(2 * X).nodes, step.transform(X).nodes + 1)
    True
    """

    bands: Any = 5
    sfreq: float | None = None
    _: KW_ONLY
    spacing: str = "geometric"
    fmin: float | None = None
    estimator: str = "gaussian"

    _block_name = "de"
    _min_timepoints = 2
    _state = declare_state("bands_", relative_bands="_relative_bands", estimator="_estimator")

    def _fit(self, series: Series) -> None:
        check_choice("spacing", self.spacing, ["geometric", "linear"])
        check_choice("estimator", self.estimator, ["gaussian", "spacing"])
        self._estimator = self.estimator
        if isinstance(self.bands, Integral):
            check_integer("bands", self.bands)
            bands = split_spectrum(
                int(self.bands), self.n_timepoints_, self.spacing, self._get_relative_fmin()
            )
        else:
            expected = "bands must be an integer, 'eeg' or a list of (low, high) in Hz"
            bands = check_bands(self.bands, self.sfreq_, f"{expected}, got {self.bands!r}.")
        self._relative_bands = bands
        self.bands_ = bands * (self.sfreq_ or 1)

    def _get_relative_fmin(self) -> float | None:
        if self.fmin is None:
            return None
        if self.sfreq_ is None:
            raise ValueError(f"fmin={self.fmin!r} is in Hz and requires the sampling rate sfreq.")
        check_real(
            "fmin (below the Nyquist frequency)", self.fmin, 0, self.sfreq_ / 2, brackets="()"
        )
        return self.fmin / self.sfreq_

    def _compute_features(self, series: Series) -> np.ndarray:
        estimate = differential_entropy
        if self._estimator == "spacing":
            self._check_lengths(series, _MIN_SPACING_POINTS)
            estimate = compute_spacing_entropy
        return map_cases(lambda chunk: estimate(chunk, self._relative_bands), series)

    def _get_metadata(self) -> BlockMetadata:
        return BlockMetadata(bands=self._relative_bands, sfreq=self.sfreq_)
