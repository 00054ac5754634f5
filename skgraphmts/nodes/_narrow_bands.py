"""Covariances in narrow frequency bands, and supervised selection of those bands.

A spectrum here is complex, ``(n_cases, n_groups, size, n_bins)``.
"""

import numpy as np
from scipy import ndimage

from ..stats._covariances import EIGENVALUE_FLOOR, compute_inverse_root, shrink_covariances
from ..training._targets import compute_target_basis

#: A narrow band has a frequency bin and its two neighbours.
_BIN_OFFSETS = np.arange(-1, 2)

# The mean covariance at a frequency is taken over this many bins, and shrunk with this weight.
_SMOOTHING_BINS, _MEAN_SHRINKAGE = 9, 0.05
# The power at a frequency is compared with that of this many bins around it.
_BACKGROUND_BINS = 21


def _as_real(spectrum: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(spectrum).view(np.float64)


def _group_by_bin(spectrum: np.ndarray) -> np.ndarray:
    """Return ``(n_bins, n_groups, size, 2 * n_cases)``."""
    return _as_real(spectrum.transpose(3, 1, 2, 0))


def compute_bin_whiteners(spectrum: np.ndarray) -> np.ndarray:
    """Return the matrices that whiten each bin, ``(n_bins, n_groups, size, size)``."""
    components = _group_by_bin(spectrum)
    # Cap each case's power at twice the median, to limit the influence of artefacts.
    power = np.square(components).sum(axis=2).reshape(*components.shape[:2], -1, 2).sum(axis=3)
    power = ndimage.uniform_filter1d(power, _SMOOTHING_BINS, axis=0).clip(0) + EIGENVALUE_FLOOR
    case_weights = np.minimum(2 * np.median(power, axis=2, keepdims=True) / power, 1)
    components = components * np.sqrt(case_weights).repeat(2, axis=2)[:, :, None]
    covariances = components @ components.swapaxes(2, 3) / len(spectrum)
    covariances = ndimage.uniform_filter1d(covariances, _SMOOTHING_BINS, axis=0)
    return compute_inverse_root(shrink_covariances(covariances, _MEAN_SHRINKAGE))


def compute_whitened_log_power(spectrum: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """Return each narrow band's whitened log power above its background, ``(n_cases, n_bins)``."""
    components = whiteners @ _group_by_bin(spectrum)
    power = (
        np.einsum("bgcn,bgcn->nb", components, components).reshape(len(spectrum), 2, -1).sum(axis=1)
    )
    logs = np.log(ndimage.uniform_filter1d(power, len(_BIN_OFFSETS)).clip(0) + EIGENVALUE_FLOOR)
    return logs - ndimage.uniform_filter1d(logs, _BACKGROUND_BINS)


def select_bins(log_power: np.ndarray, targets: np.ndarray, n_bands: int) -> np.ndarray:
    """Return the sorted `n_bands` bins whose `log_power` has the highest R² on `targets`.

    Bins are ranked by the fraction of their variance that the targets explain. No two are adjacent,
    and none is at either end of the spectrum.
    """
    centred = log_power - log_power.mean(axis=0)
    explained_variance = len(centred) * np.square(compute_target_basis(targets).T @ centred).sum(
        axis=0
    )
    scores = (explained_variance / (np.square(centred).sum(axis=0) + EIGENVALUE_FLOOR)).round(9)
    scores[[0, 1, -1]] = -1
    selected: list[int] = []
    while len(selected) < n_bands and scores.max() >= 0:
        selected.append(int(scores.argmax()))
        scores[selected[-1] + _BIN_OFFSETS] = -1
    return np.sort(selected)


def compute_narrow_tangents(
    spectrum: np.ndarray, bins: np.ndarray, whiteners: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Return the log-covariances at `bins`, ``(n_cases, n_groups, size, n_bands, size)``.

    Each is whitened and shrunk towards the identity. It has rank 6 at most before shrinking, so
    the logarithm needs only the eigenvectors of a 6 x 6 matrix, for any number of channels.
    """
    band_bins = (bins[:, None] + _BIN_OFFSETS).clip(0, spectrum.shape[3] - 1)
    components = whiteners @ _as_real(spectrum[..., band_bins].transpose(0, 3, 1, 2, 4))
    components *= np.sqrt((1 - shrinkage) / shrinkage / len(_BIN_OFFSETS))
    values, vectors = np.linalg.eigh(components.swapaxes(3, 4) @ components)
    values = np.maximum(values, EIGENVALUE_FLOOR)
    components = components @ (vectors * np.sqrt(np.log1p(values) / values)[..., None, :])
    logs = components @ components.swapaxes(3, 4) + np.log(shrinkage) * np.eye(components.shape[3])
    return logs.transpose(0, 2, 3, 1, 4)
