"""Covariances in frequency bands, in the tangent space, as node features."""

from collections.abc import Iterator
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import fft
from sklearn.utils import Tags

from ..base._estimator import GraphStep
from ..base._state import declare_state
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._labels import check_case_order
from ..data._metadata import BlockMetadata
from ..data._series import Series, map_cases
from ..stats._covariances import (
    compute_inverse_root,
    make_channel_groups,
    map_eigenvalues,
    merge_channel_groups,
    shrink_covariances,
    split_channel_groups,
)
from ..stats._scale import TrainingScale, subsample_cases
from ..training._targets import TASKS, read_target
from ..utils._docstrings import fill_doc
from ..utils._parameters import check_bands, check_choice, check_integer, check_real
from ._bands import compute_band_weights, make_octave_bands
from ._narrow_bands import (
    compute_bin_whiteners,
    compute_narrow_tangents,
    compute_whitened_log_power,
    select_bins,
)
from ._pairs import PairSources

_MAX_FIT_CASES = 256
_SHRINKAGE = {"wide": 0.01, "narrow": 0.5}
# The tapered fraction of a case. The taper limits spectral leakage from slow drifts.
_TAPER_FRACTION = 0.1
_MIN_NARROW_POINTS = 8


@lru_cache(maxsize=64)
def _make_taper(length: int) -> np.ndarray:
    relative_time = (np.arange(length) + 0.5) / length
    return (
        np.sin(
            np.pi
            / 2
            * np.minimum(np.minimum(relative_time, 1 - relative_time) * 2 / _TAPER_FRACTION, 1)
        )
        ** 2
    )


@lru_cache(maxsize=256)
def _get_band_columns(low: float, high: float, length: int) -> tuple[slice, float]:
    """Return a band's slice of an interleaved complex spectrum, and its variance factor."""
    weights = compute_band_weights(np.array([[low, high]]), length)[:, 0]
    first, last = np.flatnonzero(weights)[[0, -1]]
    return slice(2 * first, 2 * last + 2), weights[first] * length


@fill_doc()
@dataclass(eq=False, repr=False)
class BandCovarianceTransformer(GraphStep):
    """Use each channel's rows of the log-covariance in frequency bands as its node features.

    The covariance C of the standardised channels in a band comes from one FFT of the case. The
    features are ``logm(M**-0.5 @ C @ M**-0.5)``, with M its training mean. Wide bands suit motor
    imagery and mental states, and each is a separate block, such as "covariance 8-32 Hz". Narrow
    bands suit steady-state responses and tonal machine vibration, and form the one block
    "narrow_bands". Cases are not resampled.

    Parameters
    ----------
    bands : "wide", "narrow", "eeg" or list of (low, high), default="wide"
        "wide" is up to seven overlapping bands of two octaves, such as 2-8, 4-16 and 8-32 Hz.
        Without a sampling rate they are fractions of the spectrum. "narrow" uses `y` to select the
        bands of three frequency bins whose power has the highest class separation; the ridge and
        forest estimators repeat that selection in each fold of their held-out scores. Pairs are in
        Hz, and "eeg" is as in `DETransformer`.
    sfreq : float, optional
        The sampling rate in Hz; by default the rate in the metadata of `X`.
    n_narrow : int, default=12
        The number of narrow bands.
    shrinkage : float in (0, 1], optional
        The weight of the scaled identity matrix in each covariance. By default 0.01, and 0.5 for
        narrow bands, which are shrunk towards their training mean.
    max_channels : int, default=64
        The maximum group size. More channels are split into groups of consecutive channels, and
        covariances are computed within each group.
    $task

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 2)
        The lower and upper edge of each band, in Hz or, without a sampling rate, in cycles per
        sample.
    $input_attributes

    References
    ----------
    Barachant, Bonnet, Congedo and Jutten (2012). Multiclass brain-computer interface
    classification by Riemannian geometry. IEEE Transactions on Biomedical Engineering 59.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(10, 4, 256))
    >>> graphs = BandCovarianceTransformer([(8, 13), (13, 30)], sfreq=128).fit_transform(X)
    >>> {name: block.shape for name, block in graphs.blocks.items()}
    {'covariance 8-13 Hz': (10, 4, 4), 'covariance 13-30 Hz': (10, 4, 4)}
    """

    bands: Any = "wide"
    sfreq: float | None = None
    _: KW_ONLY
    n_narrow: int = 12
    shrinkage: float | None = None
    max_channels: int = 64
    task: str = "auto"

    _min_timepoints = 2
    _state = declare_state(
        "bands_",
        scale="_scale",
        groups="_groups",
        whiteners="_whiteners",
        shrinkage_used="_shrinkage",
        is_narrow="_is_narrow",
    )

    @fill_doc()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Select the bands, and estimate the mean covariance in each.

        Parameters
        ----------
        $X
            A `GraphBatch` is accepted too.
        y : array-like of shape (n_cases,), optional
            Class labels or continuous targets. Required only for ``bands="narrow"``.
        """
        check_choice("task", self.task, ["auto", *TASKS])
        check_integer("n_narrow", self.n_narrow)
        check_integer("max_channels", self.max_channels)
        check_real("shrinkage", self.shrinkage, 0, 1, brackets="(]", optional=True)
        graphs = as_graph_batch(X, training=True)
        with self._begin_fit(graphs.series, graphs.info):
            self._is_narrow = self._uses_preset("narrow")
            self._shrinkage = self.shrinkage or _SHRINKAGE["narrow" if self._is_narrow else "wide"]
            self._scale = TrainingScale.from_series(graphs.series)
            self._groups = make_channel_groups(self.n_channels_, self.max_channels)
            if self._is_narrow:
                self._fit_narrow_bands(graphs, y)
            else:
                self._fit_wide_bands(graphs.series)
        return self

    def transform(self, X: Any) -> GraphBatch:
        """Return the cases as a `GraphBatch`, with this step's blocks appended."""
        graphs, size = self._read_graphs(X), self._groups.shape[1]
        bands, sources = self.bands_ / (self.sfreq_ or 1), PairSources(self._groups, 1)

        def make_metadata(block_bands: np.ndarray, refit: Any = None) -> BlockMetadata:
            return BlockMetadata(
                False, block_bands.repeat(size, axis=0), self.sfreq_, sources, True, refit
            )

        if self._is_narrow:
            features = self._compute_narrow_features(
                graphs.series, bands.mean(axis=1), self._whiteners
            )
            return graphs.with_nodes(
                "narrow_bands", features, make_metadata(bands, copy(self)._refit_subsets)
            )
        blocks = map_cases(self._compute_wide_features, graphs.series)
        for i, name in enumerate(self._get_block_names()):
            graphs = graphs.with_nodes(name, blocks[:, i], make_metadata(bands[i : i + 1]))
        return graphs

    def restricted(self, blocks: Any) -> Self:
        """Return a fitted copy that computes only the blocks named in `blocks`."""
        step = copy(self)
        if not self._is_narrow:
            is_selected = [name in blocks for name in self._get_block_names()]
            step.bands_, step._whiteners = self.bands_[is_selected], self._whiteners[is_selected]
        return step

    def _uses_preset(self, preset: str) -> bool:
        return isinstance(self.bands, str) and self.bands == preset

    def _get_block_names(self) -> list[str]:
        frequency_unit = "Hz" if self.sfreq_ else "cycles/sample"
        return [f"covariance {low:.3g}-{high:.3g} {frequency_unit}" for low, high in self.bands_]

    def _compute_spectrum(self, chunk: np.ndarray) -> np.ndarray:
        """Return ``(n_cases, n_groups, size, n_bins)``, scaled as a density."""
        z = self._scale.standardize_values(chunk)
        z -= z.mean(axis=-1, keepdims=True)
        z *= _make_taper(z.shape[-1])
        return split_channel_groups(fft.rfft(z, norm="ortho"), self._groups)

    def _fit_wide_bands(self, series: Series) -> None:
        if self._uses_preset("wide"):
            bands = make_octave_bands(self.n_timepoints_, self.sfreq_)
        else:
            expected = "bands must be 'wide', 'narrow', 'eeg' or a list of (low, high) in Hz"
            bands = check_bands(self.bands, self.sfreq_, f"{expected}, got {self.bands!r}.")
        self.bands_ = bands * (self.sfreq_ or 1)
        covariances = map_cases(self._compute_covariances, subsample_cases(series, _MAX_FIT_CASES))
        # Each case is rescaled to the median trace, so that artefacts do not bias the mean.
        traces = np.einsum("...ii->...", covariances)
        factors = np.median(traces, axis=0) / traces / len(traces)
        self._whiteners = compute_inverse_root(np.einsum("nbgij,nbg->bgij", covariances, factors))

    def _compute_covariances(self, chunk: np.ndarray) -> np.ndarray:
        """Return ``(n_cases, n_bands, n_groups, size, size)``."""
        components, size = self._compute_spectrum(chunk).view(np.float64), self._groups.shape[1]
        covariances = np.empty((len(chunk), len(self.bands_), len(self._groups), size, size))
        for i, (low, high) in enumerate((self.bands_ / (self.sfreq_ or 1)).tolist()):
            columns, factor = _get_band_columns(low, high, chunk.shape[2])
            band = components[..., columns]
            covariances[:, i] = band @ band.swapaxes(-1, -2) * factor
        return shrink_covariances(covariances, self._shrinkage)

    def _compute_wide_features(self, chunk: np.ndarray) -> np.ndarray:
        logs = map_eigenvalues(
            np.log, self._whiteners @ self._compute_covariances(chunk) @ self._whiteners
        )
        rows = merge_channel_groups(logs.reshape(-1, *logs.shape[2:]), self._groups)
        return rows.reshape(*logs.shape[:2], *rows.shape[1:])

    def _fit_narrow_bands(self, graphs: GraphBatch, y: Any) -> None:
        if y is None:
            raise ValueError(
                "bands='narrow' selects bands by the target, so fit requires y, got y=None."
            )
        self._check_lengths(graphs.series, _MIN_NARROW_POINTS)
        check_case_order(y, graphs.info.ids, "y")
        whiteners, log_power = self._scan_bins(graphs.series)
        target = read_target(self.task, y, len(graphs), graphs.info.task)
        bins = select_bins(log_power, target.matrix, self.n_narrow)
        self._whiteners = whiteners[bins]
        self.bands_ = (bins[:, None] + [-1.5, 1.5]) / self.n_timepoints_ * (self.sfreq_ or 1)

    def _scan_bins(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the whitener and the cases' log power at each bin of the median length."""

        def compute_aligned_spectrum(chunk: np.ndarray) -> np.ndarray:
            spectrum, length = self._compute_spectrum(chunk), chunk.shape[2]
            if length == self.n_timepoints_:
                return spectrum
            bins = np.arange(self.n_timepoints_ // 2 + 1) * length / self.n_timepoints_
            return spectrum[..., bins.round().astype(np.intp).clip(0, length // 2)]

        whiteners = compute_bin_whiteners(
            map_cases(compute_aligned_spectrum, subsample_cases(series, _MAX_FIT_CASES))
        )
        return whiteners, map_cases(
            lambda c: compute_whitened_log_power(compute_aligned_spectrum(c), whiteners), series
        )

    def _compute_narrow_features(
        self, series: Series, centres: np.ndarray, whiteners: np.ndarray
    ) -> np.ndarray:
        def compute_chunk_features(chunk: np.ndarray) -> np.ndarray:
            bins = np.round(centres * chunk.shape[2]).astype(np.intp)
            logs = compute_narrow_tangents(
                self._compute_spectrum(chunk), bins, whiteners, self._shrinkage
            )
            return merge_channel_groups(logs, self._groups)

        return map_cases(compute_chunk_features, series)

    def _refit_subsets(
        self, series: Series, targets: np.ndarray, subsets: list[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Implement `BlockMetadata.refit`, computing each distinct selected band once."""
        if not subsets:
            return
        whiteners, log_power = self._scan_bins(series)
        subset_bins = [select_bins(log_power[s], targets[s], len(self.bands_)) for s in subsets]
        bins = np.unique(np.concatenate(subset_bins))
        features = self._compute_narrow_features(series, bins / self.n_timepoints_, whiteners[bins])
        by_band = features.reshape(*features.shape[:2], len(bins), -1)
        for selected_bins in subset_bins:
            yield by_band.take(np.searchsorted(bins, selected_bins), axis=2).reshape(
                *features.shape[:2], -1
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._uses_preset("narrow")
        return tags
