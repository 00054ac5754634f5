"""The linear model over the values of the selected patterns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ..data._segment_batch import SegmentBatch
from ..heads._chunked_ridge import fit_chunked_ridges
from ..heads._relevance import compute_relevance_scaling
from ..heads._ridge import fit_ridge
from ..training._full_dataset import FullDataset
from ..training._targets import ClassTarget
from ..training._training_set import TrainingSet
from ..uncertainty._calibration import expand_binary_scores, flatten_binary_scores


def fit_linear_head(
    head: Any, values: np.ndarray, training: TrainingSet
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the intercept for ``(n_patterns, n_cases)`` values.

    Both have a row for each numeric target or each class that occurs, or one row for two classes.
    `head` is a linear model, or None for the ridge.
    """
    if isinstance(training.target, ClassTarget):
        training = replace(
            training, target=ClassTarget(*np.unique(training.target.codes, return_inverse=True))
        )
    target = training.target
    mean, factor = compute_relevance_scaling(values, target.matrix, training.weights)
    features = (values.T - mean.astype(np.float64)) * factor
    if head is None:
        solution = fit_ridge(features, training, scale=False)[0]
        coef, intercept = solution.coef.T, solution.intercept
    else:
        fitted, fit_params = clone(head), {}
        if has_fit_parameter(fitted, "groups"):
            fit_params["groups"] = training.holdout.cv_groups
        if np.ptp(training.weights) > 0 and has_fit_parameter(fitted, "sample_weight"):
            fit_params["sample_weight"] = training.weights
        if isinstance(target, ClassTarget):
            is_linear = _is_one_versus_rest(
                fitted.fit(features, target.codes, **fit_params), features
            )
            expected = "classifier with a row of coef_ for each class, such as LogisticRegression"
        else:
            fitted.fit(features, flatten_binary_scores(target.matrix), **fit_params)
            is_linear, expected = (
                is_linear_regressor(fitted, features),
                "regressor, such as Ridge or Lasso",
            )
        if not is_linear:
            raise TypeError(f"head must be a linear {expected}, got {head!r}.")
        coef, intercept = np.atleast_2d(fitted.coef_), fitted.intercept_
    return coef * factor, intercept - (coef * factor) @ mean


def fit_final_head(
    head: Any,
    values: np.ndarray,
    compute_values: Callable[[SegmentBatch], np.ndarray],
    dataset: FullDataset,
    cv_scores: np.ndarray,
    searched: np.ndarray,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the coefficients and intercept for all cases, and the held-out scores to calibrate.

    The default ridge is solved exactly if the sample contains all cases, and in chunks otherwise.

    Parameters
    ----------
    head : linear model or None
        A custom model is always fitted on the sample.
    values : ndarray of shape (n_patterns, n_sampled)
    compute_values : callable
        Returns the values, ``(n_cases, n_patterns)``, of a chunk.
    dataset : FullDataset
    cv_scores : ndarray of shape (n_sampled, n_columns)
        The held-out scores from the pattern search.
    searched : ndarray of int
        The indices in the sample of the cases on which the patterns were selected.
    **options
        For `fit_chunked_ridges`.
    """
    if dataset.is_in_memory or head is not None:
        return *fit_linear_head(head, values, dataset.sample), cv_scores
    mean, std = values.mean(axis=1, dtype=float), values.std(axis=1, dtype=float)
    ((_, ridge),) = fit_chunked_ridges(
        lambda batch: [("patterns", compute_values(batch))],
        {"patterns": (mean, 1 / np.where(std > 0, std, 1))},
        dataset,
        by_relevance=True,
        **options,
    )
    # CV groups that were not used to select the patterns can calibrate the final head itself.
    cv_groups = dataset.sample.holdout.cv_groups
    if (is_unseen := ~np.isin(cv_groups, cv_groups[searched])).mean() > 0.25:
        scores = expand_scores(ridge.compute_held_out_scores(values.T), cv_scores.shape[1])
        cv_scores = np.where(is_unseen[:, None], scores, -np.inf)
    return ridge.coefs[-1].T, ridge.intercepts[-1], cv_scores


def expand_scores(scores: np.ndarray, n_columns: int) -> np.ndarray:
    """Return `scores` with `n_columns` columns, by expanding the single score of two classes."""
    return scores if scores.shape[1] == n_columns else expand_binary_scores(scores)


def is_linear_regressor(head: Any, features: Any) -> bool:
    """Return whether the fitted `head` predicts ``features @ coef_.T + intercept_``."""
    if not hasattr(head, "coef_"):
        return False
    scores = features @ np.atleast_2d(head.coef_).T + head.intercept_
    errors = scores - np.reshape(head.predict(features), scores.shape)
    return bool(np.abs(errors).max() <= 1e-4 * np.abs(scores).max())


def _is_one_versus_rest(head: Any, features: np.ndarray) -> bool:
    """Return whether the fitted `head` predicts the class whose row of weights scores highest."""
    if not hasattr(head, "coef_"):
        return False
    scores = expand_binary_scores(features @ np.atleast_2d(head.coef_).T + head.intercept_)
    if scores.shape[1] != len(head.classes_):
        return False
    predicted_scores = scores[
        np.arange(len(scores)), np.searchsorted(head.classes_, head.predict(features))
    ]
    return bool(np.allclose(predicted_scores, scores.max(axis=1), atol=1e-6))
