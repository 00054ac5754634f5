"""The mapping from covariance features to pairs of channels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PairSources:
    """The sources of rows of covariance matrices: each feature relates a pair of channels.

    Attributes
    ----------
    groups : ndarray of shape (n_groups, size)
        The channels of each matrix. A channel in two groups uses the rows of the first group.
    n_lags : int
        The number of rows and columns of each channel in a matrix.
    """

    groups: np.ndarray
    n_lags: int

    def get_variance_indices(self) -> np.ndarray:
        """Return, for each channel, the feature index of its variance at lag 0."""
        return np.unique(self.groups, return_index=True)[1] % self.groups.shape[1] * self.n_lags

    def add_contributions(
        self, contributions: np.ndarray, channels: np.ndarray, edges: np.ndarray
    ) -> None:
        """Add each feature's contribution to the entry of `edges` for its pair of channels."""
        size, n_lags = self.groups.shape[1], self.n_lags
        by_partner = contributions.reshape(*channels.shape, -1, size, n_lags).sum(axis=(2, 4))
        edges[:, np.arange(channels.shape[1])[:, None], self._get_partners()] += by_partner

    def propagate_mask(self, channel_mask: np.ndarray, n_features: int) -> np.ndarray:
        """Return the mask of features for which either channel is in `channel_mask`."""
        by_partner = channel_mask[..., None] | channel_mask[:, self._get_partners()]
        row = by_partner.repeat(self.n_lags, axis=2)
        return np.tile(row, n_features // row.shape[2])

    def _get_partners(self) -> np.ndarray:
        """Return the channels of each channel's matrix, ``(n_channels, size)``."""
        return self.groups[np.unique(self.groups, return_index=True)[1] // self.groups.shape[1]]
