"""A linear model of the targets that detects cases beyond the training range.

Trees, binned patterns and clipped features saturate, so a regressor's prediction does not
distinguish a case at the maximum of the training targets from one far above it.
"""

from dataclasses import dataclass

import numpy as np

from ._scale import TrainingScale

_N_SELECTED_FEATURES, _RELATIVE_PENALTY = 8, 0.01
# This fraction of the training cases is outside each of the `limits`.
_TAIL_FRACTION = 0.02
# A target is capped at a value that is this many times as frequent as the others are on average.
_CAP_RATIO, _MIN_CAPPED_CASES = 4, 5
# The linear model underestimates a concave trend, so the excess over a limit is added again.
_EXCESS_FACTOR = 2
# An interval is open beyond this fraction of the range between the limits.
_OPEN_FRACTION = 0.15


def select_features(features: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` standardised features most correlated with `target`."""
    centered = features - features.mean(axis=0)
    norms = np.linalg.norm(centered, axis=0) + 1e-12
    return np.argsort(-np.abs(target @ centered / norms).round(9), kind="stable")[:count]


def fit_sparse_ridge(features: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the coefficients and intercept of a ridge model of selected standardised features."""
    selected, means = select_features(features, target, _N_SELECTED_FEATURES), features.mean(axis=0)
    design, coef = features[:, selected] - means[selected], np.zeros(features.shape[1])
    gram = design.T @ design
    penalty = np.diag(_RELATIVE_PENALTY * np.diag(gram) + 1e-9)
    coef[selected] = np.linalg.solve(gram + penalty, design.T @ target)
    return coef, float(target.mean() - means @ coef)


def _find_caps(column: np.ndarray) -> np.ndarray:
    """Return whether the target accumulates at its minimum, and at its maximum."""
    counts = np.unique(column, return_counts=True)[1]
    if len(counts) < 3:
        return np.ones(2, bool)
    return counts[[0, -1]] >= max(_CAP_RATIO * counts[1:-1].mean(), _MIN_CAPPED_CASES)


@dataclass(frozen=True)
class LinearTrend:
    """A ridge model from `compute_statistics` to the standardised targets.

    Attributes
    ----------
    feature_scale : TrainingScale
    coef : ndarray of shape (n_features, n_targets)
    intercept, rmse : ndarray of shape (n_targets,)
    limits : ndarray of shape (n_targets, 2)
        The range of the predictions for the training cases, excluding the tails.
    is_capped : ndarray of bool, of shape (n_targets, 2)
        Whether the target is capped at its minimum and its maximum, and so never exceeds them.
    """

    feature_scale: TrainingScale
    coef: np.ndarray
    intercept: np.ndarray
    rmse: np.ndarray
    limits: np.ndarray
    is_capped: np.ndarray

    @classmethod
    def fit(cls, statistics: np.ndarray, targets: np.ndarray) -> "LinearTrend":
        """Fit on the statistics and the standardised targets of a sample of training cases."""
        feature_scale = TrainingScale.from_features(statistics)
        features = feature_scale.standardize_values(statistics)
        models = [fit_sparse_ridge(features, column) for column in targets.T]
        coef, intercept = (np.transpose(values) for values in zip(*models, strict=True))
        predicted = features @ coef + intercept
        rmse = np.sqrt(np.square(predicted - targets).mean(axis=0))
        limits = np.quantile(predicted, [_TAIL_FRACTION, 1 - _TAIL_FRACTION], axis=0).T
        is_capped = np.array([_find_caps(column) for column in targets.T])
        return cls(feature_scale, coef, intercept, rmse, limits, is_capped)

    def compute_bounds(self, statistics: np.ndarray) -> np.ndarray:
        """Return standardised values that the intervals must reach, ``(n_cases, n_targets, 2)``.

        A bound is NaN if the prediction is within that side of `limits`, and infinite if it exceeds
        the limit by ``2 * rmse`` plus `_OPEN_FRACTION` of the range.
        """
        predicted = (
            self.feature_scale.standardize_values(statistics) @ self.coef + self.intercept
        )[..., None]
        signs, margins = np.array([-1, 1]), 2 * self.rmse[:, None]
        excess = signs * (predicted - self.limits)
        is_open = excess > margins + _OPEN_FRACTION * np.diff(self.limits)
        distances = np.where(is_open, np.inf, margins + _EXCESS_FACTOR * excess)
        return np.where((excess > 0) & ~self.is_capped, predicted + signs * distances, np.nan)
