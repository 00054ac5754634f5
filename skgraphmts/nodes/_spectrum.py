"""The power spectrum as node features."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from ..base._state import declare_state
from ..data._metadata import BlockMetadata
from ..data._series import Series, cast_saturating, map_cases
from ..stats._normalize import standardize_channels
from ..utils._kernel import compile_kernel
from ..utils._parameters import check_flag
from ._base import NodeStep

#: Power below this fraction of a channel's variance is rounding noise in float32 data.
POWER_FLOOR = 1e-12
_FLOAT_MAX = float(np.finfo(float).max)


def compute_reference_std(std: np.ndarray) -> np.ndarray:
    """Return the standard deviation to which each channel's `POWER_FLOOR` refers.

    A constant channel uses the largest `std` of its case. Its logarithmic features are then finite,
    and still scale with the unit of measurement.
    """
    if std.all():
        return std
    max_std = std.max(axis=-1, keepdims=True)
    return np.where(std > 0, std, np.where(max_std > 0, max_std, 1.0))


def _make_averaging_matrix(source_length: int, target_length: int) -> sparse.csr_array:
    """Map the bins above 0 Hz of `source_length` to those of `target_length`, by overlap."""
    source, target = (
        np.r_[0, np.arange(1.5, n // 2) / n, 0.5] for n in (source_length, target_length)
    )
    all_edges = np.union1d(source, target)
    rows, columns = (
        np.searchsorted(edges, all_edges[:-1], side="right") - 1 for edges in (source, target)
    )
    overlaps = np.diff(all_edges) / np.diff(target)[columns]
    return sparse.csr_array(
        (overlaps, (rows, columns)), shape=(source_length // 2, target_length // 2)
    )


@compile_kernel()
def _compute_power(
    spectra: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
    gains: np.ndarray,
    length: int,
    n_target: int,
) -> np.ndarray:
    """Return the density of standardised rows times `gains`; the 0 Hz bin comes from the mean."""
    power = np.empty((len(spectra), spectra.shape[1] // 2))
    for i in range(len(power)):
        components, out, gain = spectra[i], power[i], gains[i] / np.sqrt(length)
        for k in range(len(out)):
            out[k] = min(
                (components[2 * k] * gain) ** 2 + (components[2 * k + 1] * gain) ** 2, _FLOAT_MAX
            )
        out[0] = min(n_target * (means[i] / stds[i] * gains[i]) ** 2, _FLOAT_MAX)
    return power


def power_spectral_density(
    series: np.ndarray,
    sfreq: float | None = None,
    *,
    log: bool = False,
    n_timepoints: int | None = None,
) -> np.ndarray:
    """Return the periodogram ``|rfft(x)|**2 / (N * sfreq)`` of each channel, in float64.

    Parameters
    ----------
    series : ndarray of shape (n_cases, n_channels, N)
        Finite floats.
    sfreq : float, optional
        The sampling rate in Hz; 1 if None.
    log : bool, default=False
        Return the natural logarithm, with power floored 120 dB below the channel's mean power.
    n_timepoints : int, optional
        Average the result onto the frequencies of a series of this length; N if None.

    Returns
    -------
    ndarray of shape (n_cases, n_channels, n_timepoints // 2 + 1)
    """
    length = series.shape[-1]
    n_timepoints = n_timepoints or length
    z, mean, std = standardize_channels(series)
    reference_std = compute_reference_std(std).ravel()
    spectra = fft.rfft(z.reshape(-1, length), overwrite_x=True).view(np.float64)
    # Logarithms are taken of standardised channels, so they are finite at any scale.
    gains = (
        np.ones_like(reference_std)
        if log
        else np.minimum(reference_std, 1e200) / np.sqrt(sfreq or 1)
    )
    power = _compute_power(spectra, mean.ravel(), reference_std, gains, length, n_timepoints)
    if n_timepoints != length:
        power = np.hstack(
            [
                power[:, :1],
                cast_saturating(power[:, 1:] @ _make_averaging_matrix(length, n_timepoints)),
            ]
        )
    if log:
        np.log(np.maximum(power, POWER_FLOOR, out=power), out=power)
        power += (2 * np.log(reference_std) - np.log(sfreq or 1))[:, None]
    return power.reshape(*series.shape[:-1], -1)


@dataclass(eq=False, repr=False)
class PSDTransformer(NodeStep):
    """Use each channel's power spectral density as its node features.

    The density is ``|rfft(x)|**2 / (N * sfreq)`` (equation 2 of Yang et al., 2025). A case of
    another length than the training median is not resampled; its density is averaged onto the
    training frequencies.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate in Hz; by default the rate in the metadata of `X`, or 1 if `X` has no
        rate.
    log : bool, default=False
        Take the natural logarithm, which improves the training of networks.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_timepoints // 2 + 1,)
        The frequency of each feature, in Hz or, without `sfreq`, in cycles per sample.

    References
    ----------
    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> PSDTransformer().fit_transform([[[1.0, 0.0, -1.0, 0.0]]]).nodes.round(6)
    array([[[0., 1., 0.]]])
    """

    sfreq: float | None = None
    log: bool = False

    _block_name = "psd"
    _min_timepoints = 2
    _state = declare_state("frequencies_")

    def _fit(self, series: Series) -> None:
        check_flag("log", self.log)
        self.frequencies_ = fft.rfftfreq(self.n_timepoints_, 1 / (self.sfreq_ or 1))

    def _compute_features(self, series: Series) -> np.ndarray:
        return map_cases(
            lambda chunk: power_spectral_density(
                chunk, self.sfreq_, log=self.log, n_timepoints=self.n_timepoints_
            ),
            series,
        )

    def _get_metadata(self) -> BlockMetadata:
        cycles = self.frequencies_[:, None] / (self.sfreq_ or 1)
        return BlockMetadata(bands=cycles.repeat(2, axis=1), sfreq=self.sfreq_)
