"""Random convolutions as node features."""

from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from ..base._state import declare_state
from ..data._metadata import BlockMetadata
from ..data._series import Series, map_cases, map_chunks
from ..stats._normalize import standardize_channels
from ..stats._scale import TrainingScale
from ..utils._memory import check_channel_pairs
from ..utils._parameters import check_choice, check_integer, check_n_jobs
from ._base import NodeStep
from ._convolution import N_TAPS, pool_responses

_TAPS = np.array(list(combinations(range(N_TAPS), 3)))
_MAX_DILATIONS = 12
_MIN_KERNELS = 4
_N_RANDOM_MIXES = 8
_MAX_MIXED_CHANNELS = 9
_BIAS_CASES = 64
# In standard deviations. Added to a bias, so that a response equal to it to rounding is below it.
_TOLERANCE = 1e-4


def _make_correlated_mixes(series: Series) -> list[Any]:
    """Return ``I + A`` and ``I - A``, for the mean signed correlation A with rows normalised."""

    def sum_correlations(chunk: np.ndarray) -> np.ndarray:
        z = standardize_channels(chunk)[0].swapaxes(0, 1).reshape(chunk.shape[1], -1)
        return z @ z.T / chunk.shape[2]

    weights = np.asarray(sum(chunk_sum for _, chunk_sum in map_chunks(sum_correlations, series)))
    np.fill_diagonal(weights, 0)
    weights /= np.maximum(np.abs(weights).sum(axis=1, keepdims=True), 1e-9)
    return [np.eye(len(weights)) + sign * weights for sign in (1, -1)]


def _draw_random_mix(n_channels: int, rng: np.random.RandomState) -> sparse.csr_array:
    """Return a matrix that adds a random subset of other channels to each, with random signs."""
    max_channels = min(n_channels, _MAX_MIXED_CHANNELS)
    mix = np.eye(n_channels)
    for node in range(n_channels if max_channels > 1 else 0):
        n_others = int(max_channels ** rng.random_sample())
        others = (node + 1 + rng.permutation(n_channels - 1)[:n_others]) % n_channels
        mix[node, others] = rng.choice([-1, 1], n_others)
    return sparse.csr_array(mix)


def _draw_kernels(
    n_kernels: int, n_signals: int, length: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return sorted rows of a signal, a dilation and three taps, each evenly distributed."""
    max_dilation = max((length - 1) / (N_TAPS - 1), 1)
    dilations = np.geomspace(1, max_dilation, _MAX_DILATIONS).astype(int)
    step, signal = np.divmod(rng.permutation(_MAX_DILATIONS * n_signals), n_signals)
    columns = (
        np.resize(signal, n_kernels),
        np.resize(dilations[step], n_kernels),
        _TAPS[rng.permutation(max(n_kernels, len(_TAPS)))[:n_kernels] % len(_TAPS)],
    )
    kernels = np.column_stack(columns)
    return kernels[np.lexsort(kernels.T[::-1])]


@dataclass(frozen=True)
class _MixSources:
    """The sources of features that convolve weighted sums of channels."""

    mixes: list[Any]
    kernels: np.ndarray

    def add_contributions(
        self, contributions: np.ndarray, channels: np.ndarray, edges: np.ndarray
    ) -> None:
        """Distribute each feature's contribution over its mix's channels, by squared weight."""
        for i, mix in enumerate(self.mixes):
            by_node = contributions @ np.repeat(self.kernels[:, 0] // 2 == i, 2)
            power = mix * mix
            channels += (by_node / power.sum(axis=1)) @ power

    def propagate_mask(self, channel_mask: np.ndarray, n_features: int) -> np.ndarray:
        """Return the fraction of the power of each feature's mix that is in `channel_mask`."""
        powers = [mix * mix for mix in self.mixes]
        fractions = [(power @ channel_mask.T).T / power.sum(axis=1) for power in powers]
        return np.stack(fractions, axis=2)[..., np.repeat(self.kernels[:, 0] // 2, 2)]


@dataclass(eq=False, repr=False)
class RocketTransformer(NodeStep):
    """Use the responses of random convolutions as each channel's node features.

    As in MiniRocket (Dempster, Schmidt and Webb, 2021), a kernel has nine taps, three of weight 2
    and six of -1, and the dilations are spaced geometrically. Kernels are applied to the series and
    its first difference. Each has a bias at a random quantile of its training responses, and gives
    two features: the fraction of time points above the bias, and their first moment in time. All
    channels have the same kernels, so a network can share weights between them. Cases are not
    resampled.

    Parameters
    ----------
    n_features : int, default=10000
        The total number of features over all channels; at least 8 per channel.
    neighbors : {None, "correlated", "random"}, default=None
        The signal that is convolved for a node, after standardising each channel on the training
        data. None is the node's channel. "correlated" is ``X + AX`` and ``X - AX``, where A is the
        mean signed training correlation with rows normalised. "random" is signed sums of the
        channel and up to 8 other channels.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        The number of threads; -1 uses all cores.

    Attributes
    ----------
    kernels_ : ndarray of shape (n_kernels, 5)
        The signal (twice the mix, plus 1 for the difference), the dilation and the three taps of
        weight 2.
    biases_ : ndarray of shape (n_channels, n_kernels)

    References
    ----------
    Dempster, Schmidt and Webb (2021). MiniRocket: a very fast (almost) deterministic transform for
    time series classification. KDD.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(10, 4, 50))
    >>> RocketTransformer(n_features=400).fit_transform(X).nodes.shape
    (10, 4, 100)
    """

    n_features: int = 10_000
    neighbors: str | None = None
    _: KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = None

    _state = declare_state("kernels_", "biases_", scale="_scale", mixes="_mixes")

    @property
    def feature_bytes(self) -> int:
        """The approximate size of one case's features in bytes, for memory planning."""
        return 4 * self.n_features if isinstance(self.n_features, int) else 0

    @property
    def _block_name(self) -> str:
        return "rocket" if self.neighbors is None else f"rocket_{self.neighbors}"

    def _fit(self, series: Series) -> None:
        check_integer("n_features", self.n_features)
        check_choice("neighbors", self.neighbors, [None, "correlated", "random"])
        check_n_jobs(self.n_jobs)
        if self.neighbors is not None:
            check_channel_pairs(self, len(series), self.n_channels_, 32)
        rng = check_random_state(self.random_state)
        self._scale, self._mixes = TrainingScale.from_series(series), []
        if self.neighbors == "correlated":
            self._mixes = _make_correlated_mixes(series)
        elif self.neighbors == "random":
            self._mixes = [_draw_random_mix(self.n_channels_, rng) for _ in range(_N_RANDOM_MIXES)]
        n_kernels = max(_MIN_KERNELS, self.n_features // (2 * self.n_channels_))
        n_signals = 2 * max(len(self._mixes), 1)
        self.kernels_ = _draw_kernels(n_kernels, n_signals, self.n_timepoints_, rng)
        self.biases_ = self._draw_biases(series, rng)

    def _draw_biases(self, series: Series, rng: np.random.RandomState) -> np.ndarray:
        """Sample each response at a random case and time, which gives a random quantile."""
        biases = np.empty((self.n_channels_, len(self.kernels_)), np.float32)
        cases = rng.permutation(len(series))[: min(_BIAS_CASES, len(self.kernels_))]
        groups = np.array_split(rng.permutation(len(self.kernels_)), len(cases))
        for case, group in zip(cases, groups, strict=True):
            signals, kernels = self._compute_signals(series[case][None])[0], self.kernels_[group]
            length = signals.shape[2]
            times = rng.randint(length, size=(len(group), 1))
            times = times + kernels[:, 1:2] * (np.arange(N_TAPS) - N_TAPS // 2)
            taps = signals[:, kernels[:, :1], times.clip(0, length - 1)] * (
                (times >= 0) & (times < length)
            )
            doubled = np.take_along_axis(taps, kernels[None, :, 2:], axis=2)
            biases[:, group] = 3 * doubled.sum(axis=2) - taps.sum(axis=2) + _TOLERANCE
        return biases

    def _compute_signals(self, chunk: np.ndarray) -> np.ndarray:
        """Return each mix and its difference, ``(n_cases, n_channels, n_signals, length)``."""
        z = self._scale.standardize_values(chunk)
        n_cases, n_channels, length = z.shape
        signals = np.zeros((n_cases, n_channels, max(len(self._mixes), 1), 2, length), np.float32)
        if not self._mixes:
            signals[:, :, 0, 0] = z
        else:
            flat = z.swapaxes(0, 1).reshape(n_channels, -1)
            for i in set((self.kernels_[:, 0] // 2).tolist()):  # Skip mixes without a kernel.
                mixed = self._mixes[i] @ flat
                signals[:, :, i, 0] = mixed.reshape(n_channels, n_cases, -1).swapaxes(0, 1)
        np.subtract(signals[..., 0, 1:], signals[..., 0, :-1], out=signals[..., 1, 1:])
        return signals.reshape(n_cases, n_channels, -1, length)

    def _compute_features(self, series: Series) -> np.ndarray:
        return map_cases(
            lambda chunk: pool_responses(self._compute_signals(chunk), self.kernels_, self.biases_),
            series,
            self.n_jobs,
        )

    def _get_metadata(self) -> BlockMetadata:
        return BlockMetadata(
            sources=_MixSources(self._mixes, self.kernels_) if self._mixes else None
        )
