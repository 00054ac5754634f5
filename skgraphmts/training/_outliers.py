"""Held-out evidence on whether outlying targets are valid peaks or error codes such as -9999."""

from collections.abc import Iterator

import numpy as np

from ..stats._scale import TrainingScale
from ..stats._trend import fit_sparse_ridge, select_features
from ._splits import HoldOut

_N_FOLDS, _N_TREES, _N_TREE_FEATURES = 5, 20, 32
# Outliers whose distances from the median differ by this factor are tested separately.
_CLUSTER_GAP = 2
# Predictions must explain this fraction of the variance that clipping would remove. The threshold
# is _CHANCE_CASES / outlier_count, clipped to this range: few outliers may be predicted by chance.
_R2_THRESHOLD_RANGE, _CHANCE_CASES = (0.1, 0.5), 1.5


def _split_cases(holdout: HoldOut, is_outlier: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield train and test indices of folds that are stratified by `is_outlier`."""
    stratified = HoldOut(holdout.cv_groups, is_outlier.astype(np.intp))
    folds = stratified.assign_folds(_N_FOLDS, np.random.RandomState(0))
    splits = (holdout.split(folds == fold) for fold in np.unique(folds))
    return (split for split in splits if len(split[0]) > 1)


def _is_excess_predictable(features: np.ndarray, target: np.ndarray, holdout: HoldOut) -> bool:
    """Return whether trees or a linear model predict ``max(target, 0)`` on held-out cases.

    Trees predict recurring peaks. The linear model extrapolates to an isolated peak.
    """
    from sklearn.ensemble import ExtraTreesRegressor  # Slow to import, and rarely needed.

    excess, predicted = np.maximum(target, 0), np.zeros((2, len(target)))
    for train, test in _split_cases(holdout, excess > 0):
        coef, intercept = fit_sparse_ridge(features[train], target[train])
        predicted[0, test] = np.maximum(features[test] @ coef + intercept, 0)
        if excess[train].any():
            selected = features[
                :, select_features(features[train], excess[train], _N_TREE_FEATURES)
            ]
            forest = ExtraTreesRegressor(_N_TREES, random_state=0, n_jobs=1)
            predicted[1, test] = forest.fit(selected[train], excess[train]).predict(selected[test])
    r2 = 1 - np.square(predicted - excess).mean(axis=1).min() / excess.var()
    return bool(r2 > np.clip(_CHANCE_CASES / np.count_nonzero(excess), *_R2_THRESHOLD_RANGE))


def _extend_maximum(
    features: np.ndarray, values: np.ndarray, low: float, high: float, holdout: HoldOut
) -> float:
    """Return the maximum of `high` and of the outlier clusters that `features` predict."""
    outliers = np.unique(values[values > high])
    distances = outliers / 2 - np.median(values.clip(low, high) / 2)
    is_cluster_end = np.append(distances[1:], np.inf) / _CLUSTER_GAP > distances
    for maximum in outliers[is_cluster_end]:
        target = (values.clip(low, maximum) / 2 - high / 2) / (maximum / 2 - low / 2)
        if target.max() > 1e-100 and _is_excess_predictable(features, target, holdout):
            high = maximum
    return high


def compute_predictable_range(
    features: np.ndarray, values: np.ndarray, low: float, high: float, holdout: HoldOut
) -> tuple[float, float]:
    """Extend the range `low` to `high` of one target over the outliers that `features` predict."""
    features = TrainingScale.from_features(features).standardize_values(features)
    return (
        -_extend_maximum(features, -values, -high, -low, holdout),
        _extend_maximum(features, values, low, high, holdout),
    )
