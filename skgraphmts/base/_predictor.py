"""The base class of classifiers and regressors."""

from typing import Any

import numpy as np

from ..data._graph_batch import GraphBatch
from ..data._labels import check_case_order
from ..data._reading import is_labelled, split_lazily
from ..data._segment_batch import SegmentBatch
from ..data._series import Series
from ..training._chunks import get_case_shape, slice_cases
from ..training._training_set import TrainingSet
from ..uncertainty._calibration import Calibration
from ..uncertainty._evidence import Evidence
from ..uncertainty._profile import TrainingProfile
from ..uncertainty._validity import InvalidChannels
from ..utils._cache import NO_CACHE, FitCache
from ._state import StatefulEstimator
from ._tasks import Task


class BasePredictor(StatefulEstimator):
    """Base of models that compute a score for each output and delegate task logic to `task`.

    A model family implements `fit`, `_compute_scores` and `_score_valid_channels` once. Its public
    classes add `BaseClassifier` or `BaseRegressor`, which convert the scores to predictions.
    """

    # With metadata routing enabled, these arguments reach the model without being requested.
    __metadata_request__fit = {"groups": True, "sample_weight": True}  # noqa: RUF012
    __metadata_request__score = {"sample_weight": True}  # noqa: RUF012

    # `evaluate` assigns one cache to all clones that it fits on a fold with permuted targets.
    fit_cache: FitCache = NO_CACHE

    @property
    def task(self) -> Task:
        """The object that reads the targets, computes the metric and calibrates the scores."""
        raise NotImplementedError

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, Series | None]:
        """Return the scores, ``(n_cases, n_outputs)``, and the series if `X` contains any."""
        raise NotImplementedError

    def _score_valid_channels(
        self, X: Any, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores without the `invalid` channels, and the scores without any channel."""
        raise NotImplementedError

    def _store_calibration(self, calibration: Calibration, training: TrainingSet) -> None:
        """Set the fitted attributes that the prediction methods need."""
        raise NotImplementedError

    def _calibrate_scores(
        self, scores: np.ndarray, training: TrainingSet, valid_mask: np.ndarray | None = None
    ) -> Calibration:
        """Fit and store the calibration of held-out `scores`. The caller applies the result."""
        calibration = self.task.fit_calibration(scores, training, valid_mask)
        self._store_calibration(calibration, training)
        return calibration

    def _get_profile(self) -> TrainingProfile | None:
        return getattr(self, "profile_", None)

    def _get_predicted_codes(self, scores: np.ndarray) -> np.ndarray | None:
        return None

    def contrasts(self, n_outputs: int) -> np.ndarray:
        """Return a row of output weights for each target that ``attribute`` can explain."""
        return self.task.make_contrasts(n_outputs)

    def score_model(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score `model`, which is this estimator or a pipeline that ends with it.

        Raises ValueError if the index of `y` does not match the case identifiers of `X`.
        """
        if isinstance(X, GraphBatch | SegmentBatch):
            check_case_order(y, X.info.ids, "y")
        elif hasattr(y, "iloc") and is_labelled(X) and getattr(X, "ndim", 3) == 3:
            check_case_order(y, split_lazily(X)[1].ids, "y")
        return self.task.score_predictions(y, model.predict(X), sample_weight)

    def compute_evidence(self, X: Any) -> Evidence:
        """Score cases with and without their invalid (constant or differently scaled) channels."""
        return self._validate_scores(X, *self._compute_scores(X))

    def _validate_scores(self, X: Any, scores: np.ndarray, series: Series | None) -> Evidence:
        profile, invalid = self._get_profile(), None
        if series is not None and profile is not None:
            invalid = profile.find_invalid_channels(series, self._get_predicted_codes(scores))
        if invalid is None:
            return Evidence(scores, scores, np.zeros(len(scores)))
        is_affected, rows = invalid.mask.any(axis=1), np.arange(len(scores))
        if get_case_shape(X) is not None and not getattr(self, "depends_on_batch", False):
            rows = np.flatnonzero(is_affected)
            X, invalid = slice_cases(X, rows), InvalidChannels(*(mask[rows] for mask in invalid))
        valid_scores = scores.astype(np.float64)
        valid_scores[rows], baseline = self._score_valid_channels(X, invalid)
        valid_scores[~is_affected] = scores[~is_affected]
        return Evidence.from_scores(scores, valid_scores, baseline)
