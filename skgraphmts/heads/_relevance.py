"""Relevance scaling: giving each feature a variance equal to its R² with the targets.

Among thousands of features selected from millions, most correlate with the training targets by
chance. At equal variance they would dominate the informative features in a ridge fit.
"""

from collections.abc import Sequence

import numpy as np

from ..training._targets import compute_target_basis


def compute_explained_fractions(covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the R² of each feature's linear regression on the targets.

    Parameters
    ----------
    covariances : ndarray of shape (..., n_outputs)
        The covariances of the features with the whitened targets.
    variances : ndarray of shape (...)
        The variances of the features; infinite for features that are treated as constant.
    """
    return np.clip(np.einsum("...c,...c->...", covariances, covariances) / variances, 0, 1)


def compute_relevance_factors(explained_fractions: np.ndarray, stds: np.ndarray) -> np.ndarray:
    """Return the factors that rescale features from `stds` to a variance equal to their R²."""
    return np.sqrt(explained_fractions) / np.where(stds > 0, stds, 1)


def make_target_projections(
    targets: np.ndarray, weights: np.ndarray, subsets: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the weights that give a feature's mean and target covariances in each subset.

    The shape is ``(n_cases, n_subsets, 1 + n_outputs)``. Column 0 holds the normalised case
    weights, and the other columns hold the subset's `compute_target_basis`.
    """
    projections = np.zeros((len(targets), len(subsets), 1 + targets.shape[1]), np.float32)
    for i, cases in enumerate(subsets):
        if len(cases):
            basis = compute_target_basis(targets[cases], weights[cases])
            projections[cases, i, 0] = weights[cases] / weights[cases].sum()
            projections[cases, i, 1 : 1 + basis.shape[1]] = basis
    return projections


def score_features(values: np.ndarray, projections: np.ndarray) -> np.ndarray:
    """Return the R², ``(n_features, n_subsets)``, of `values`, ``(n_features, n_cases)``."""
    offsets = values - values[:, :1]
    sums = (offsets @ projections.reshape(len(projections), -1)).reshape(-1, *projections.shape[1:])
    squares = np.square(offsets, out=offsets) @ np.ascontiguousarray(projections[..., 0])
    variances = squares - np.square(sums[..., 0])
    # The variance of a feature that is constant within a subset consists of rounding errors.
    variances = np.where(variances > 1e-4 * squares, variances, np.inf)
    return compute_explained_fractions(sums[..., 1:], variances)


def compute_relevance_scaling(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the relevance factor of each row of ``(n_features, n_cases)`` values."""
    projections = make_target_projections(targets, weights, [np.arange(len(targets))])
    normalized_weights = (weights / weights.sum()).astype(values.dtype)
    mean = values @ normalized_weights
    stds = np.sqrt(np.square(values - mean[:, None]) @ normalized_weights)
    return mean, compute_relevance_factors(score_features(values, projections)[:, 0], stds)
