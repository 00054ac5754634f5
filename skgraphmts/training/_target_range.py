"""The range of a regressor's targets, computed once per fit from the training cases."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..stats._case_statistics import compute_features, compute_statistics, is_series
from ..stats._scale import sample_indices
from ..stats._trend import LinearTrend
from ._continuous_target import ContinuousTarget
from ._outliers import compute_predictable_range
from ._splits import HoldOut

_LOG = logging.getLogger("skgraphmts")

# The sample sizes of the auxiliary models, and the size limit of a block of their features.
_MAX_CASES, _MAX_OUTLIERS, _MAX_FEATURE_VALUES = 500, 200, 2**22

#: Takes ascending case indices, and yields the estimator's input arrays for each chunk of them.
ChunkReader = Callable[[np.ndarray], Iterable[list[Any]]]


def _sample_cases(cases: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Return about `size` of `cases`, including the cases with extreme `values`."""
    extremes = [values[cases].argmin(), values[cases].argmax()]
    return cases[np.union1d(sample_indices(len(cases), size), extremes)]


def _include_predictable_outliers(
    target: ContinuousTarget, holdout: HoldOut, read_chunks: ChunkReader
) -> ContinuousTarget:
    low, high = target.scale.low.copy(), target.scale.high.copy()
    is_outlier = (target.values < low) | (target.values > high)
    for i in np.flatnonzero(is_outlier.any(axis=0)):
        values = target.values[:, i]
        cases = np.union1d(
            _sample_cases(np.flatnonzero(~is_outlier[:, i]), values, _MAX_CASES),
            _sample_cases(np.flatnonzero(is_outlier[:, i]), values, _MAX_OUTLIERS),
        )
        max_columns = _MAX_FEATURE_VALUES // len(cases)
        features = np.vstack([compute_features(chunk, max_columns) for chunk in read_chunks(cases)])
        low[i], high[i] = compute_predictable_range(
            features, values[cases], low[i], high[i], holdout[cases]
        )
        if clipped_count := np.count_nonzero((values < low[i]) | (values > high[i])):
            _LOG.warning(
                "%d values of %s are outliers that X does not predict on held-out cases, so they"
                " are clipped to the range %g to %g for training. cv_score_ includes their errors."
                " If they are codes for missing values, drop those cases.",
                *(clipped_count, target.scale.labels[i], low[i], high[i]),
            )
    return target.clip_range(low, high) if is_outlier.any() else target


def fit_target_range(
    target: ContinuousTarget, holdout: HoldOut, read_chunks: ChunkReader
) -> ContinuousTarget:
    """Return `target` with only unpredictable outliers clipped, and with its `LinearTrend`."""
    target = _include_predictable_outliers(target, holdout, read_chunks)
    cases = _sample_cases(np.arange(len(target.values)), target.matrix[:, 0], _MAX_CASES)
    statistics = []
    for arrays in read_chunks(cases):
        if not is_series(arrays[0]):  # A linear model of a feature matrix extrapolates by itself.
            return target
        statistics.append(compute_statistics(arrays[0]))
    trend = LinearTrend.fit(np.vstack(statistics), target.matrix[cases])
    return ContinuousTarget(target.values, replace(target.scale, trend=trend))
