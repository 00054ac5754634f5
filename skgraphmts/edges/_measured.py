"""The base class of edge steps that compute a measure per frequency band and time window."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import fft

from ..base._state import declare_state
from ..data._graph_batch import GraphBatch
from ..data._series import map_cases
from ..nodes import compute_band_weights, split_spectrum
from ..stats._normalize import standardize_channels
from ..utils._docstrings import fill_doc
from ..utils._memory import check_channel_pairs
from ..utils._parameters import check_bands, check_integer
from ._base import EDGE_PARAMETERS, EdgeStep, sparsify_edges

Band = tuple[float, float]

WHOLE_SPECTRUM = (0.0, 0.5)
#: Amplitudes below this fraction of a channel's standard deviation are rounding noise.
MIN_AMPLITUDE = 1e-6

# With an integer `bands`, each band has at least this many frequency bins of a window.
_BINS_PER_BAND = 4

#: The parameters of `MeasuredEdgeStep`, for docstrings.
LAYER_PARAMETERS = (
    """
    bands : int, "eeg" or list of (low, high), optional
        A layer for each band. An integer splits the spectrum geometrically and requires no sampling
        rate; short cases get fewer bands. Pairs are in Hz, and "eeg" is as in `DETransformer`.
    n_windows : int, default=1
        The number of equal time windows per case. Each window has a layer in each band.
    sfreq : float, optional
        The sampling rate in Hz; by default the rate in the metadata of `X`."""
    + EDGE_PARAMETERS
)
fill_layer_doc = fill_doc(layers=LAYER_PARAMETERS)


def get_band_bins(band: Any, length: int) -> np.ndarray:
    """Return the FFT bins in `band` (cycles per sample), or the nearest bin if it has none."""
    return np.flatnonzero(compute_band_weights(np.array([band], dtype=float), length))


def iter_band_spectra(
    series: np.ndarray, bands: list[Band]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the bins of each band, and the standardised channels' spectrum there, from one FFT.

    If a band starts above 0 the linear trend is removed, since drift would leak into the band with
    the same phase in all channels.
    """
    length, z = series.shape[-1], standardize_channels(series)[0]
    spectrum, ramp = fft.rfft(z), np.linspace(-1, 1, length)
    slopes, trend = (z @ ramp / (ramp @ ramp))[..., None], fft.rfft(ramp)
    for band in bands:
        if len(bins := get_band_bins(band, length)) < 2:
            raise ValueError(
                f"A band contains only one frequency bin for a case of {length} time points (its"
                f" edges are {band[0]:.3g} and {band[1]:.3g} cycles per sample), and a single"
                " sinusoid is always phase-locked. Widen band or bands, or use cases of at least"
                f" {int(np.ceil(2 / (band[1] - band[0])))} time points."
            )
        band_spectrum = spectrum[..., bins[0] : bins[-1] + 1]
        yield bins, band_spectrum - slopes * trend[bins] if band[0] > 0 else band_spectrum


def iter_band_signals(series: np.ndarray, bands: list[Band]) -> Iterator[np.ndarray]:
    """Yield the series within each band. A channel without power in a band is 0 there."""
    if bands == [WHOLE_SPECTRUM]:
        yield series
        return
    for bins, spectrum in iter_band_spectra(series, bands):
        masked_spectrum = np.zeros((*series.shape[:2], series.shape[2] // 2 + 1), complex)
        masked_spectrum[..., bins[0] : bins[-1] + 1] = spectrum
        signals = fft.irfft(masked_spectrum, series.shape[2], overwrite_x=True)
        signals[np.abs(spectrum).max(axis=2) < MIN_AMPLITUDE * series.shape[2]] = 0
        yield signals


@fill_layer_doc
@dataclass(eq=False, repr=False, kw_only=True)
class MeasuredEdgeStep(EdgeStep):
    """Base of steps that measure edges in each case, as a layer for each band and window.

    Layers are named as "pcc", "pcc 8-14 Hz" or "pcc 8-14 Hz 0.5 to 1 s".

    Parameters
    ----------
    $layers
    """

    # Not a parameter here: it orders the positional `band` of `BandEdgeStep` before `sfreq`.
    band: ClassVar[Any]
    bands: Any = None
    n_windows: int = 1
    sfreq: float | None = None

    _directed = False
    _state = declare_state(bands="_bands", n_windows="_n_windows", names="_layer_names")

    @abstractmethod
    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the adjacencies of `chunk` for each time window within each of `_bands`."""

    def _split_windows(self, values: np.ndarray) -> list[np.ndarray]:
        length, n_windows = values.shape[-1], self._n_windows
        return [
            values[..., i * length // n_windows : (i + 1) * length // n_windows]
            for i in range(n_windows)
        ]

    def _fit(self) -> None:
        check_integer("n_windows", self.n_windows)
        self._n_windows = int(self.n_windows)
        self._check_windows(self._lengths[0])
        self._bands = [(low, high) for low, high in self._resolve_bands().tolist()]
        bands, windows = [""], [""]
        if self.bands is not None:
            unit = "Hz" if self.sfreq_ else "cycles/sample"
            band_edges = np.array(self._bands) * (self.sfreq_ or 1)
            bands = [f" {low:.3g}-{high:.3g} {unit}" for low, high in band_edges]
        if self._n_windows > 1:
            windows = [f" window {i + 1}" for i in range(self._n_windows)]
        if self._n_windows > 1 and self.sfreq_ and self._lengths[0] == self._lengths[1]:
            points = np.arange(self._n_windows + 1) * self.n_timepoints_ // self._n_windows
            times = (self._info.tmin + points / self.sfreq_).round(9)
            windows = [f" {start:.4g} to {stop:.4g} s" for start, stop in pairwise(times)]
        self._layer_names = [
            self._layer_name + band + window for band, window in product(bands, windows)
        ]

    def _resolve_bands(self) -> np.ndarray:
        if self.bands is None:
            return np.array([WHOLE_SPECTRUM])
        if isinstance(self.bands, Integral):
            check_integer("bands", self.bands)
            effective_length = max(self._lengths[0] // self._n_windows // _BINS_PER_BAND, 2)
            return split_spectrum(int(self.bands), effective_length, "geometric", None)
        expected = "bands must be an integer, 'eeg' or a list of (low, high) in Hz"
        return check_bands(self.bands, self.sfreq_, f"{expected}, got {self.bands!r}.")

    def _check_windows(self, min_length: int) -> None:
        if min_length < self._n_windows * self._min_timepoints:
            raise ValueError(
                f"n_windows={self._n_windows} requires cases of at least"
                f" {self._n_windows * self._min_timepoints} time points, got {min_length}."
            )

    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        def compute_layers(chunk: np.ndarray) -> np.ndarray:
            self._check_windows(chunk.shape[2])
            layer_weights = [*self._iter_weights(chunk)]
            stacked = (
                layer_weights[0][:, None]
                if len(layer_weights) == 1
                else np.stack(layer_weights, axis=1)
            )
            sparsified = sparsify_edges(stacked, self.threshold, self.top_k, self._directed)
            return sparsified.astype(chunk.dtype, copy=False)

        bytes_per_pair = len(self._layer_names) * len(graphs) * graphs.series[0].itemsize
        check_channel_pairs(self, len(graphs), graphs.n_nodes, bytes_per_pair)
        weights = map_cases(compute_layers, graphs.series, getattr(self, "n_jobs", None))
        n_windows = self._n_windows
        for i, (band, window) in enumerate(product(self._bands, range(n_windows))):
            graphs = self._append_layer(
                graphs,
                weights[:, i],
                self._layer_names[i],
                band=None if band == WHOLE_SPECTRUM else band,
                window=None if n_windows == 1 else (window / n_windows, (window + 1) / n_windows),
                directed=self._directed,
            )
        return graphs
