"""The base class of regressors, which converts scores to predictions and intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..data._series import Series
from ..stats._case_statistics import compute_statistics
from ..training._chunks import apply_in_chunks
from ..training._continuous_target import ContinuousTarget
from ..training._training_set import TrainingSet
from ..uncertainty._calibration import Calibration
from ..uncertainty._evidence import widen_intervals
from ..utils._parameters import check_real
from ._predictor import BasePredictor
from ._state import declare_state
from ._tasks import Regression


@dataclass(eq=False, repr=False, kw_only=True)
class BaseRegressor(RegressorMixin, BasePredictor):
    """Predicts values and intervals from scores in the units of the targets."""

    clip_wild: bool = True

    _state = declare_state("target_scale_", "cv_score_", residuals="_residuals")
    #: Whether predictions are clipped to the range of the training targets.
    _is_bounded = True

    @property
    def task(self) -> Regression:
        """The object that reads the targets, computes the R² and calibrates the scores."""
        return Regression(self.clip_wild, self._is_bounded)

    def _store_calibration(
        self, calibration: Calibration, training: TrainingSet[ContinuousTarget]
    ) -> None:
        self.target_scale_ = training.target.scale
        self.cv_score_, self._residuals = calibration.cv_score, calibration.residuals

    @property
    def has_intervals(self) -> bool:
        """Whether the model is fitted, and has residuals of held-out cases."""
        return bool(getattr(self, "_residuals", None))

    def _clip_scores(self, scores: np.ndarray) -> np.ndarray:
        scale = self.target_scale_
        return scores.clip(scale.low, scale.high) if self._is_bounded else scores

    @apply_in_chunks
    def predict(self, X: Any) -> np.ndarray:
        """Return ``(n_cases,)``, or ``(n_cases, n_targets)`` if the training targets were 2D."""
        predicted = self._clip_scores(self._compute_scores(X)[0])
        return self.target_scale_.reshape_like_y(predicted)

    @apply_in_chunks
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return the lower and upper bounds of each prediction's interval.

        The width is estimated from the errors on held-out training cases with similar predictions,
        so with groups it is valid for a new group. The interval widens towards the range of the
        training targets in proportion to the prediction's dependence on channels that are frozen or
        in other units. If the series indicate a target outside that range, the bound on that side
        is extended, and for a large extrapolation it is infinite.

        Parameters
        ----------
        X : array-like
            As in `predict`.
        coverage : float in (0, 1), default=0.9
            The expected fraction of new targets within their intervals. Above 0.9, `coverage` must
            be at most ``n / (n + 1)`` for ``n`` held-out training cases.

        Returns
        -------
        ndarray of shape (n_cases, 2), or (n_cases, n_targets, 2)
            The lower and the upper bound.
        """
        check_real("coverage", coverage, 0, 1, brackets="()")
        scores, series = self._compute_scores(X)
        if not self.has_intervals:
            raise ValueError(
                f"{type(self).__name__} has no held-out residuals (has_intervals=False), which"
                " predict_interval requires. Fit on more cases and, for a network, with"
                " interval_fraction > 0."
            )
        self._check_coverage(coverage)
        predicted = self._clip_scores(scores)
        pairs = zip(self._residuals, predicted.T, strict=True)
        margins = np.column_stack(
            [errors.compute_margins(column, coverage) for errors, column in pairs]
        )
        intervals = np.stack([predicted - margins, predicted + margins], axis=2)
        if series is not None:
            fractions = self._validate_scores(X, scores, series).invalid_fractions
            intervals = widen_intervals(intervals, fractions, self.target_scale_)
            intervals = self._extend_intervals(intervals, predicted, series)
        if self._is_bounded:
            intervals = intervals.clip(np.where(self.target_scale_.low < 0, -np.inf, 0)[:, None])
        return self.target_scale_.reshape_like_y(intervals)

    def _check_coverage(self, coverage: float) -> None:
        max_coverage = self._residuals[0].max_coverage
        if coverage > max_coverage:
            required_count = int(np.ceil(coverage / (1 - coverage) - 1e-6))
            scale = 10 ** int(3 - np.log10(1 - max_coverage))
            raise ValueError(
                f"coverage={coverage} needs at least {required_count} held-out training cases, but"
                f" {type(self).__name__} has fewer. The maximum supported coverage is"
                f" {np.floor(max_coverage * scale) / scale}. Lower coverage, or fit on more cases."
            )

    def _extend_intervals(
        self, intervals: np.ndarray, predicted: np.ndarray, series: Series
    ) -> np.ndarray:
        """Extend the intervals of cases that are outside the range of the training targets."""
        scale = self.target_scale_
        if scale.trend is None:
            return intervals
        bounds = scale.trend.compute_bounds(compute_statistics(series))
        # The model must agree on the side, since the trend may use a channel that it ignores.
        bounds[np.stack([predicted >= scale.center, predicted <= scale.center], axis=2)] = np.nan
        bounds = bounds * scale.spread[:, None] + scale.center[:, None]
        low = np.fmin(intervals[..., 0], bounds[..., 0])
        return np.stack([low, np.fmax(intervals[..., 1], bounds[..., 1])], axis=2)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² on `X` and `y`, weighted by `sample_weight`."""
        return self.score_model(self, X, y, sample_weight)

    def score_model(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score `model`, this estimator or its pipeline. Columns of `y` are matched by name."""
        names = getattr(getattr(self, "target_scale_", None), "names", None) or ()
        if names and sorted(columns := [*map(str, getattr(y, "columns", ()))]) == sorted(names):
            y = y[[y.columns[columns.index(name)] for name in names]]
        return super().score_model(model, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
