"""The ridge classifier and regressor of feature matrices."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..base._classification import BaseClassifier
from ..base._estimator import restore_on_error
from ..base._predictor import BasePredictor
from ..base._regression import BaseRegressor
from ..base._state import declare_state
from ..data._reading import get_matrix_info
from ..training._duplicates import find_duplicates
from ..training._training_set import read_training
from ..uncertainty._calibration import flatten_binary_scores
from ..utils._docstrings import fill_doc
from ..utils._parameters import check_flag, check_real
from ._ridge import fit_ridge

_MATRIX_OPTIONS = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32, np.int32]}


_fill_ridge_doc = fill_doc(
    parameters="""
    alphas : float or list of float, optional
        The penalties to choose from. By default, 1e-6 to 100 times the total variance of the
        features, after any scaling.
    scale : bool, default=True
        Standardise the features. Sparse input stays sparse.
    """
)


@dataclass(eq=False, repr=False)
class _WideRidge(BasePredictor):
    alphas: Any = None
    _: KW_ONLY
    scale: bool = True

    _state = declare_state("coef_", "intercept_", "alpha_", "n_features_in_", "feature_names_in_")

    @fill_doc()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Choose the penalty, fit and calibrate.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_cases, n_features)
        $supervision
        """
        check_flag("scale", self.scale)
        alphas, info = self._check_alphas(), get_matrix_info(X)
        with restore_on_error(self):
            X = validate_data(self, X, **_MATRIX_OPTIONS)
            rows, training_indices, training = read_training(
                self.task.read_target,
                find_duplicates([X]),
                info,
                y,
                groups,
                sample_weight,
                lambda cases: [[X[cases]]],
            )
            if np.asarray(y).ndim == 2 and not get_tags(self).target_tags.multi_output:
                column_or_1d(y, warn=True)  # Accepted, with scikit-learn's DataConversionWarning.
            used = X if len(rows) == X.shape[0] else X[rows]
            cache = self.fit_cache.get_child("features", used)
            solution, held_out = fit_ridge(
                used, training, alphas=alphas, scale=self.scale, cache=cache
            )
            calibration = self._calibrate_scores(held_out, training)
            self.alpha_, self.coef_ = solution.alpha, (solution.coef * calibration.gains).T
            self.intercept_ = solution.intercept * calibration.gains + calibration.offsets
            decision = (solution.held_out * calibration.gains + calibration.offsets)[
                training_indices
            ]
            if (unused := np.flatnonzero(training_indices < 0)).size:
                decision[unused] = X[unused] @ self.coef_.T + self.intercept_
            self._store_held_out(decision)
        return self

    def _store_held_out(self, held_out: np.ndarray) -> None:
        """Store the held-out scores of all cases, in scikit-learn's shapes for the task."""
        raise NotImplementedError

    def _check_alphas(self) -> np.ndarray | None:
        if self.alphas is None:
            return None
        alphas = list(self.alphas) if np.ndim(self.alphas) == 1 else [self.alphas]
        for alpha in alphas or [alphas]:
            check_real("Each of alphas", alpha, brackets="()")
        return np.array(alphas, dtype=float)

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, None]:
        """Return the linear scores, ``(n_cases, n_outputs)``."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_MATRIX_OPTIONS)
        return X @ np.atleast_2d(self.coef_).T + self.intercept_, None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@_fill_ridge_doc
@dataclass(eq=False, repr=False, kw_only=True)
class WideRidgeClassifier(BaseClassifier, _WideRidge):
    """Ridge classifier for many features, with scaling and exact leave-one-out built in.

    It regresses targets of ±1 on a dense or sparse ``(n_cases, n_features)`` matrix. One
    eigendecomposition gives the held-out scores for every penalty: of the Gram matrix if there
    are more features than cases, and of the covariance otherwise. The held-out scores are used to
    select the penalty and to calibrate the probabilities.

    Parameters
    ----------
    $parameters
    $class_weight

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        In the units of `X`.
    intercept_ : ndarray of shape (n_classes,), or (1,)
    alpha_ : float
        The chosen penalty.
    cv_decision_ : ndarray of shape (n_cases, n_classes), or (n_cases,)
        Each training case's `decision_function` under a fit that excludes the case or its group.
    cv_score_ : float
        The held-out accuracy.
    temperature_ : float
        Probabilities are the softmax of the classes' scores divided by `temperature_`.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(30, 1000)), np.arange(30) % 3
    >>> X[:, :300] += y[:, None] == np.arange(300) % 3
    >>> WideRidgeClassifier().fit(X, y).cv_score_
    1.0
    """

    class_weight: Any = None

    _state = declare_state("cv_decision_")

    def _store_held_out(self, held_out: np.ndarray) -> None:
        self.cv_decision_ = flatten_binary_scores(held_out)


@_fill_ridge_doc
@dataclass(eq=False, repr=False, kw_only=True)
class WideRidgeRegressor(BaseRegressor, _WideRidge):
    """Ridge regression for many features, with exact leave-one-out and prediction intervals.

    The regression counterpart of `WideRidgeClassifier`. All targets share one penalty.

    Parameters
    ----------
    $parameters
    $clip_wild

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,), or (n_targets, n_features)
        In the units of `X` and `y`.
    intercept_ : float, or ndarray of shape (n_targets,)
    alpha_ : float
        The chosen penalty.
    cv_prediction_ : ndarray of the shape of `y`
        Each training case's prediction under a fit that excludes the case or its group.
    $regression_attributes

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> WideRidgeRegressor().fit(X, X @ [2.0, 1.0, -1.0]).coef_.round(2)
    array([ 2.,  1., -1.])
    """

    _is_bounded = False
    _state = declare_state("cv_prediction_")

    def _store_held_out(self, held_out: np.ndarray) -> None:
        self.cv_prediction_ = self.target_scale_.reshape_like_y(held_out)
        if self.target_scale_.is_vector:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
