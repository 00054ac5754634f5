"""Functions of covariance matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

#: Lower bound on eigenvalues, so that the logarithm of a constant case is finite.
EIGENVALUE_FLOOR = 1e-10


def map_eigenvalues(
    function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray
) -> np.ndarray:
    """Apply a function to the eigenvalues of symmetric positive definite matrices."""
    values, vectors = np.linalg.eigh(matrices)
    return (
        vectors * function(np.maximum(values, EIGENVALUE_FLOOR))[..., None, :]
    ) @ vectors.swapaxes(-1, -2)


def compute_inverse_root(matrices: np.ndarray) -> np.ndarray:
    """Return the symmetric matrices that whiten data with the given covariances."""
    return map_eigenvalues(lambda values: values**-0.5, matrices)


def shrink_covariances(covariances: np.ndarray, shrinkage: float) -> np.ndarray:
    """Set each C, in place, to ``(1 - shrinkage) * C + shrinkage * mean(diag(C)) * I``."""
    diagonal = np.einsum("...ii->...i", covariances)
    mean_variance = diagonal.mean(axis=-1, keepdims=True)
    covariances *= 1 - shrinkage
    diagonal += shrinkage * mean_variance + EIGENVALUE_FLOOR
    return covariances


def make_channel_groups(n_channels: int, max_channels: int) -> np.ndarray:
    """Return ``(n_groups, size)`` consecutive channel indices; adjacent groups may overlap."""
    n_groups = -(-n_channels // max_channels)
    size = -(-n_channels // n_groups)
    starts = np.linspace(0, n_channels - size, n_groups).round().astype(np.intp)
    return starts[:, None] + np.arange(size)


def split_channel_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Reshape ``(n_cases, n_channels, ...)`` to ``(n_cases, n_groups, size, ...)``."""
    return values[:, None] if len(groups) == 1 else values.take(groups, axis=1)


def merge_channel_groups(
    values: np.ndarray, groups: np.ndarray, dtype: Any = np.float32
) -> np.ndarray:
    """Reshape ``(n_cases, n_groups, size, ...)`` to ``(n_cases, n_channels, n_features)``.

    A channel that is in two `groups` takes its rows from the first group.
    """
    rows = values.reshape(len(values), groups.size, -1).astype(dtype, copy=False)
    return rows if len(groups) == 1 else rows[:, np.unique(groups, return_index=True)[1]]
