"""Smoothed and spatially whitened waveforms as node features."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import fft

from ..base._state import declare_state
from ..data._metadata import BlockMetadata
from ..data._series import Series, resample_series
from ..stats._covariances import (
    EIGENVALUE_FLOOR,
    compute_inverse_root,
    make_channel_groups,
    merge_channel_groups,
    shrink_covariances,
    split_channel_groups,
)
from ..stats._scale import TrainingScale, subsample_cases
from ..utils._parameters import check_integer, check_real
from ._whitened import WhitenedNodeStep

_MAX_FIT_CASES, _MAX_CHANNELS = 512, 128
_FIRST_COEFFICIENT = 2


@dataclass(eq=False, repr=False)
class EvokedTransformer(WhitenedNodeStep):
    """Use each channel's low-frequency waveform as node features, for stimulus-locked responses.

    The features are the first coefficients of the discrete cosine transform, without the two that
    represent the offset and the drift. A case with more energy than the median training case, as
    from a blink, is scaled down to the median energy. The channels are then whitened with the
    symmetric matrix, so each node remains maximally correlated with its channel. Cases of another
    length are resampled.

    Parameters
    ----------
    n_coefficients : int, default=48
        The number of coefficients. In a case of one second, 48 cover 1 to 25 Hz.
    shrinkage : float in (0, 1], default=0.05
        The weight of the scaled identity matrix in the covariance of the channels. 1 disables
        whitening.

    References
    ----------
    Blankertz, Lemm, Treder, Haufe and Müller (2011). Single-trial analysis and classification of
    ERP components: a tutorial. NeuroImage 56.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(10, 4, 200))
    >>> EvokedTransformer().fit_transform(X).nodes.shape
    (10, 4, 48)
    """

    n_coefficients: int = 48
    _: KW_ONLY
    shrinkage: float = 0.05

    _block_name = "evoked"
    _min_timepoints = 3
    _state = declare_state(
        scale="_scale", stop="_stop", norm="_norm", groups="_groups", whitener="_whitener"
    )

    def _fit_layout(self, series: Series) -> None:
        check_integer("n_coefficients", self.n_coefficients)
        check_real("shrinkage", self.shrinkage, 0, 1, brackets="(]")
        self._scale = TrainingScale.from_series(series)
        self._stop = _FIRST_COEFFICIENT + self.n_coefficients
        self._groups = make_channel_groups(self.n_channels_, _MAX_CHANNELS)

    def _select_fit_cases(self, series: Series) -> Series:
        return subsample_cases(series, _MAX_FIT_CASES)

    def _can_cache_chunks(self, n_cases: int) -> bool:
        return n_cases <= _MAX_FIT_CASES

    def _fit_whitener(self, chunks: Iterable[np.ndarray], n_cases: int) -> None:
        coefficients = np.concatenate(list(chunks))
        self._norm = max(
            float(np.median(np.linalg.norm(coefficients, axis=(1, 2)))), EIGENVALUE_FLOOR
        )
        points = np.concatenate(list(self._clip_norms(coefficients)), axis=-1)
        covariance = points @ points.swapaxes(1, 2) / points.shape[2]
        self._whitener = compute_inverse_root(shrink_covariances(covariance, self.shrinkage))

    def _compute_unwhitened(self, chunk: np.ndarray) -> np.ndarray:
        z = resample_series(self._scale.standardize_values(chunk), self.n_timepoints_)
        coefficients = fft.dct(z, norm="ortho", overwrite_x=True)
        return coefficients[..., _FIRST_COEFFICIENT : self._stop].copy()

    def _clip_norms(self, coefficients: np.ndarray) -> np.ndarray:
        norms = np.linalg.norm(coefficients, axis=(1, 2), keepdims=True)
        return split_channel_groups(
            coefficients * (self._norm / np.maximum(norms, self._norm)), self._groups
        )

    def _apply_whitener(self, coefficients: np.ndarray) -> np.ndarray:
        return merge_channel_groups(self._whitener @ self._clip_norms(coefficients), self._groups)

    def _compute_features(self, series: Series) -> np.ndarray:
        self._check_resampling(series)
        return super()._compute_features(series)

    def _get_metadata(self) -> BlockMetadata:
        return BlockMetadata(same_unit=True)
