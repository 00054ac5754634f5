"""Lagged covariance, in the tangent space, as node features."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..base._state import declare_state
from ..data._metadata import BlockMetadata
from ..data._series import Series
from ..stats._covariances import (
    compute_inverse_root,
    make_channel_groups,
    map_eigenvalues,
    merge_channel_groups,
    shrink_covariances,
    split_channel_groups,
)
from ..stats._scale import TrainingScale
from ..utils._kernel import compile_kernel
from ..utils._memory import get_memory_budget
from ..utils._parameters import check_integer, check_real
from ._pairs import PairSources
from ._whitened import WhitenedNodeStep


def compute_lagged_covariances(z: np.ndarray, n_lags: int) -> np.ndarray:
    """Return the covariances of the channels of float64 `z` at delays below `n_lags`.

    A delayed channel is padded with its first value. `z` is centred in place. Only the products
    with the undelayed channels are computed, since delaying both factors changes one term at each
    end.
    """
    z -= z.mean(axis=2, keepdims=True)
    length = z.shape[2]
    products = [z[..., lag:] @ z[..., : max(length - lag, 0)].mT for lag in range(n_lags)]
    return _expand_lags(z, np.stack(products, axis=1))


@compile_kernel(error_model="numpy")
def _expand_lags(z: np.ndarray, products: np.ndarray) -> np.ndarray:
    (n_cases, n_lags, size, _), length = products.shape, z.shape[2]
    out = np.empty((n_cases, size * n_lags, size * n_lags))
    heads, tails = np.zeros((n_lags, size)), np.zeros((n_lags, size))
    means = np.zeros((n_lags, size))
    for case in range(n_cases):
        for i in range(size):
            for lag in range(n_lags):
                tails[lag, i] = z[case, i, max(length - 1 - lag, 0)]
                if lag:
                    heads[lag, i] = heads[lag - 1, i] + (
                        z[case, i, lag - 1] if lag <= length else 0
                    )
                    means[lag, i] = means[lag - 1, i] + (z[case, i, 0] - tails[lag - 1, i]) / length
        for i in range(size):
            for j in range(size):
                for delta in range(n_lags):
                    total = products[case, delta, i, j] + heads[delta, i] * z[case, j, 0]
                    for lag in range(n_lags - delta):
                        row, column = i * n_lags + lag, j * n_lags + lag + delta
                        value = total / length - means[lag, i] * means[lag + delta, j]
                        out[case, row, column] = out[case, column, row] = value
                        total += (
                            z[case, i, 0] * z[case, j, 0] - tails[lag, i] * tails[lag + delta, j]
                        )
    return out


@dataclass(eq=False, repr=False)
class CovarianceTransformer(WhitenedNodeStep):
    """Use each channel's rows of the log-covariance of the case as its node features.

    C is the covariance of the standardised channels and their delayed versions, shrunk towards
    a multiple of the identity. The features are ``logm(M**-0.5 @ C @ M**-0.5)``, with M its
    training mean: the tangent space of Barachant et al. (2012), which suits motor imagery. Cases
    are not resampled.

    Parameters
    ----------
    max_lag : int, default=2
        Channels are delayed by 0 to `max_lag` time points, or fewer if the cases are too short.
    shrinkage : float in (0, 1], default=0.01
        The weight of the scaled identity matrix, which keeps a singular covariance invertible.
    max_channels : int, default=32
        The maximum group size. More channels are split into groups of consecutive channels, and
        covariances are computed within each group, so the cost is linear in the channels.

    References
    ----------
    Barachant, Bonnet, Congedo and Jutten (2012). Multiclass brain-computer interface classification
    by Riemannian geometry. IEEE Transactions on Biomedical Engineering 59.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(10, 4, 50))
    >>> CovarianceTransformer().fit_transform(X).nodes.shape
    (10, 4, 36)
    """

    max_lag: int = 2
    _: KW_ONLY
    shrinkage: float = 0.01
    max_channels: int = 32

    _block_name = "covariance"
    _min_timepoints = 2
    _state = declare_state(scale="_scale", n_lags="_n_lags", groups="_groups", whitener="_whitener")

    def _fit_layout(self, series: Series) -> None:
        check_integer("max_lag", self.max_lag, 0)
        check_integer("max_channels", self.max_channels)
        check_real("shrinkage", self.shrinkage, 0, 1, brackets="(]")
        self._scale = TrainingScale.from_series(series)
        self._n_lags = 1 + min(self.max_lag, self.n_timepoints_ - 2)
        self._groups = make_channel_groups(self.n_channels_, self.max_channels)

    def _can_cache_chunks(self, n_cases: int) -> bool:
        n_values = self._groups.size * self._groups.shape[1] * self._n_lags**2
        return 8 * n_cases * n_values <= get_memory_budget() / 4

    def _fit_whitener(self, chunks: Iterable[np.ndarray], n_cases: int) -> None:
        mean = sum(covariances.sum(axis=0) for covariances in chunks) / n_cases
        self._whitener = compute_inverse_root(np.asarray(mean))

    def _compute_unwhitened(self, chunk: np.ndarray) -> np.ndarray:
        """Return ``(n_cases, n_groups, size, size)``, with the lags of a channel adjacent."""
        z = split_channel_groups(self._scale.standardize_values(chunk), self._groups)
        covariances = compute_lagged_covariances(z.reshape(-1, *z.shape[2:]), self._n_lags)
        return shrink_covariances(
            covariances.reshape(len(chunk), -1, *covariances.shape[1:]), self.shrinkage
        )

    def _apply_whitener(self, covariances: np.ndarray) -> np.ndarray:
        whitened = self._whitener @ covariances @ self._whitener
        return merge_channel_groups(map_eigenvalues(np.log, whitened), self._groups)

    def _get_metadata(self) -> BlockMetadata:
        return BlockMetadata(sources=PairSources(self._groups, self._n_lags))
