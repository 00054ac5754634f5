"""The task objects: how targets are read, how scores are evaluated, and how they are calibrated.

A model fits least-squares scores of ``training.target.matrix`` and never branches on its task.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from ..training._continuous_target import ContinuousTarget
from ..training._targets import ClassTarget, Target
from ..training._training_set import TrainingSet, compute_mean_shifts
from ..uncertainty._calibration import (
    Calibration,
    compute_class_contrasts,
    expand_binary_scores,
    fit_calibration,
)
from ..uncertainty._intervals import Residuals
from ..utils._parameters import check_flag

# The slope that corrects held-out predictions has a prior of 1, weighted as this many cases.
_PRIOR_CASES, _MAX_SLOPE = 10, 1.5
# Standardised outliers are clipped to this magnitude, so that their squares are finite.
_MAX_DEVIATIONS = 1e100


class Task(Protocol):
    """The operations that differ between classification and regression."""

    #: One of `TASKS`.
    name: ClassVar[str]
    #: The column name of the metric in result tables.
    metric_name: ClassVar[str]

    def read_target(self, y: Any, n_cases: int, used: np.ndarray) -> Target:
        """Validate the `n_cases` targets in `y`, and return the subset at the indices `used`."""

    def score_predictions(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        """Return the metric of the output of ``predict`` against `y`."""

    def score_held_out(self, scores: np.ndarray, training: TrainingSet) -> float:
        """Return the metric of uncalibrated `scores`, ``(n_cases, n_outputs)``."""

    def fit_calibration(
        self, scores: np.ndarray, training: TrainingSet, valid_mask: np.ndarray | None
    ) -> Calibration:
        """Fit the affine correction of held-out `scores`, using the entries in `valid_mask`."""

    def make_contrasts(self, n_outputs: int) -> np.ndarray:
        """Return a row of output weights for each target that ``attribute`` can explain."""


@dataclass(frozen=True)
class Classification:
    """The `Task` of predicting class labels. `class_weight` shifts the decision thresholds."""

    class_weight: Any

    name: ClassVar[str] = "classification"
    metric_name: ClassVar[str] = "accuracy"

    def read_target(self, y: Any, n_cases: int, used: np.ndarray) -> ClassTarget:
        """Validate and encode the labels."""
        return ClassTarget.from_y(y, n_cases, used)

    def score_predictions(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        """Return the accuracy of the predicted labels."""
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def score_held_out(self, scores: np.ndarray, training: TrainingSet) -> float:
        """Return the weighted accuracy of the class with the highest score."""
        is_correct = expand_binary_scores(scores).argmax(axis=1) == training.target.codes
        return float(np.average(is_correct, weights=training.weights))

    def fit_calibration(
        self, scores: np.ndarray, training: TrainingSet, valid_mask: np.ndarray | None
    ) -> Calibration:
        """Fit the decision thresholds and the softmax temperature."""
        return fit_calibration(scores, training, self.class_weight, valid_mask)

    def make_contrasts(self, n_outputs: int) -> np.ndarray:
        """Return, for each class, the weights that give its score minus the mean of all classes."""
        return compute_class_contrasts(np.eye(n_outputs))


@dataclass(frozen=True)
class Regression:
    """The `Task` of predicting continuous targets.

    Attributes
    ----------
    clip_outliers : bool
        The estimator's ``clip_wild``.
    is_bounded : bool
        Whether predictions are clipped to the range of the training targets.
    """

    clip_outliers: bool
    is_bounded: bool

    name: ClassVar[str] = "regression"
    metric_name: ClassVar[str] = "r2"

    def read_target(self, y: Any, n_cases: int, used: np.ndarray) -> ContinuousTarget:
        """Validate and standardise the targets."""
        check_flag("clip_wild", self.clip_outliers)
        return ContinuousTarget.from_y(y, n_cases, used, self.clip_outliers)

    def score_predictions(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        """Return the R² of the predictions, averaged over the targets."""
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def score_held_out(self, scores: np.ndarray, training: TrainingSet) -> float:
        """Return the weighted R² of `scores` against the standardised targets."""
        return _compute_r2(training.target.matrix, scores, training.weights)

    def fit_calibration(
        self,
        scores: np.ndarray,
        training: TrainingSet[ContinuousTarget],
        valid_mask: np.ndarray | None,
    ) -> Calibration:
        """Correct the slope of the scores, and convert them to the units of the targets."""
        scale, matrix = training.target.scale, training.target.matrix
        mean, indices = np.average(matrix, 0, training.weights), np.arange(len(scores))
        if valid_mask is not None and valid_mask.any():
            indices = np.flatnonzero(valid_mask.all(axis=1))
        elif valid_mask is not None:  # Too few cases for folds: predict the other groups' mean.
            scores = mean - compute_mean_shifts(training)
        predicted, expected = scores[indices] - mean, matrix[indices] - mean
        weights = training.weights[indices]
        prior = _PRIOR_CASES * np.square(predicted).mean(axis=0) + 1e-12
        covariance, variance = weights @ (predicted * expected), weights @ np.square(predicted)
        slopes = ((covariance + prior) / (variance + prior)).clip(0.1, _MAX_SLOPE)
        gains, offsets = slopes * scale.spread, scale.center + (1 - slopes) * mean * scale.spread
        # A held-out case must shrink towards the mean of the other groups, excluding its own.
        shifts = np.maximum(1 - slopes, 0) * compute_mean_shifts(training)[indices] * scale.spread
        corrected = scores[indices] * gains + offsets - shifts
        r2, residuals = self.measure_errors(corrected, training, indices)
        return Calibration(gains, offsets, cv_score=r2, scales=scale.spread, residuals=residuals)

    def measure_errors(
        self, scores: np.ndarray, training: TrainingSet[ContinuousTarget], indices: np.ndarray
    ) -> tuple[float, list[Residuals]]:
        """Return the R² and each target's residuals for the held-out cases at `indices`.

        `scores` are in the units of the targets. If `indices` is empty, the R² is NaN.
        """
        if not len(indices):
            return np.nan, []
        scale, held_out = training.target.scale, training.take_cases(indices)
        predicted = scores.clip(scale.low, scale.high) if self.is_bounded else scores
        values, is_event = held_out.target.values, training.target.find_events()[indices]
        # Clipped outliers count with their original values, as they do in `score`.
        with np.errstate(over="ignore"):
            expected = scale.standardize_values(values).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        weights, cv_groups = held_out.weights, held_out.holdout.cv_groups
        return _compute_r2(expected, scale.standardize_values(predicted), weights), [
            Residuals.from_predictions(column, true, weights, cv_groups, mask)
            for column, true, mask in zip(predicted.T, values.T, is_event.T, strict=True)
        ]

    def make_contrasts(self, n_outputs: int) -> np.ndarray:
        """Return two rows of weights per target: its negative and its positive unit vector."""
        return np.kron(np.eye(n_outputs), [[-1], [1]])


def _compute_r2(expected: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean R² of standardised targets, where a constant target scores 0."""
    total = weights @ np.square(expected - np.average(expected, 0, weights))
    errors = weights @ np.square(expected - predicted)
    return float(np.mean(np.where(total > 1e-12, 1 - errors / np.maximum(total, 1e-12), 0)))
