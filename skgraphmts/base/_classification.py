"""The base class of classifiers, which converts scores to classes and probabilities."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from ..training._chunks import apply_in_chunks
from ..training._targets import ClassTarget
from ..training._training_set import TrainingSet
from ..uncertainty._calibration import (
    Calibration,
    expand_binary_scores,
    flatten_binary_scores,
    softmax,
)
from ..uncertainty._evidence import Evidence, limit_confidence
from ._predictor import BasePredictor
from ._state import declare_state
from ._tasks import Classification

# Only a case with almost no valid evidence moves to the class priors. A broader correction would
# reorder the cases of a subject with one dead sensor.
_PRIOR_EXPONENT = 64


class BaseClassifier(ClassifierMixin, BasePredictor):
    """Predicts classes and probabilities from a score for each class."""

    class_weight: Any
    classes_: np.ndarray

    _state = declare_state("classes_", "cv_score_", "temperature_")
    _has_decision_function = True

    @property
    def task(self) -> Classification:
        """The object that reads the labels, computes the accuracy and calibrates the scores."""
        return Classification(self.class_weight)

    def _store_calibration(
        self, calibration: Calibration, training: TrainingSet[ClassTarget]
    ) -> None:
        self.classes_ = training.target.classes
        self.temperature_, self.cv_score_ = calibration.temperature, calibration.cv_score

    def _compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return expand_binary_scores(scores) / self.temperature_

    def _get_predicted_codes(self, scores: np.ndarray) -> np.ndarray:
        return expand_binary_scores(scores).argmax(axis=1)

    def compute_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Convert the scores of an `Evidence` to calibrated probabilities."""
        return softmax(self._compute_logits(scores))

    @apply_in_chunks
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities.

        If a channel is frozen or in other units, the predicted class gets at most the probability
        that the remaining channels support.
        """
        evidence = self.compute_evidence(X)
        probabilities = self.compute_probabilities(evidence.scores)
        if (rows := np.flatnonzero(evidence.invalid_fractions)).size:
            valid = self._compute_valid_probabilities(evidence)[rows]
            probabilities[rows] = limit_confidence(probabilities[rows], valid)
        return probabilities

    def _compute_valid_probabilities(self, evidence: Evidence) -> np.ndarray:
        """Convert the valid scores, so that a case without valid evidence gets the class priors.

        The mean score alone would give a majority class a probability above its prior.
        """
        probabilities, profile = (
            self.compute_probabilities(evidence.valid_scores),
            self._get_profile(),
        )
        if profile is None or profile.class_priors is None or evidence.baseline is None:
            return probabilities
        baseline = self.compute_probabilities(np.reshape(evidence.baseline, (1, -1)))
        ratios = profile.class_priors / np.maximum(baseline, 1e-12)
        probabilities *= ratios ** (evidence.invalid_fractions[:, None] ** _PRIOR_EXPONENT)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    @apply_in_chunks
    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each case."""
        codes = self._get_predicted_codes(self._compute_scores(X)[0])
        return self.classes_[codes]

    @available_if(lambda self: self._has_decision_function)
    @apply_in_chunks
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's score or, for two classes, the score of ``classes_[1]``.

        The graph networks do not have this method.
        """
        return flatten_binary_scores(self._compute_scores(X)[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on `X` and `y`, weighted by `sample_weight`."""
        return self.score_model(self, X, y, sample_weight)
