"""Held-out validation that all heads share: the penalty grid, mean-shift correction and folds."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..training._targets import Target
from ..training._training_set import TrainingSet

#: Ridge penalties in half decades, relative to the total feature variance so as to suit any width.
RELATIVE_ALPHAS = np.logspace(-6, 3, 19)
_N_FOLDS = 5


def correct_mean_shift(scores: np.ndarray, shift: np.ndarray, target: Target) -> np.ndarray:
    """Return held-out `scores` plus `shift`, if the type of `target` requires that correction.

    `shift` is the mean target of all cases minus the mean target of the training cases. A held-out
    class is rarer in that fit, so uninformative features would otherwise score below chance.
    """
    return scores + shift if target.corrects_mean_shift else scores


def cross_validate_head(
    fit_head: Callable[[np.ndarray, TrainingSet], tuple[Any, np.ndarray]],
    refit_features: Callable[[list[np.ndarray]], Iterable[np.ndarray]],
    training: TrainingSet,
) -> np.ndarray:
    """Return held-out scores for which both supervised features and head are refitted per fold.

    Parameters
    ----------
    fit_head : callable
        Maps features and their training set to a fitted head and its held-out scores.
    refit_features : callable
        Takes the training indices of all folds, and yields the features of all cases as fitted on
        each fold.
    training : TrainingSet
    """
    targets, weights = training.target.matrix, training.weights
    mean = np.average(targets, axis=0, weights=weights)
    scores = np.tile(mean, (len(targets), 1))
    folds = training.holdout.make_folds(_N_FOLDS, np.random.RandomState(0))
    fold_features = refit_features([train for train, _ in folds])
    for (train, test), features in zip(folds, fold_features, strict=True):
        head, _ = fit_head(features[train], training[train])
        shift = mean - np.average(targets[train], axis=0, weights=weights[train])
        fold_scores = head.compute_scores(features[test])
        scores[test] = correct_mean_shift(fold_scores, shift, training.target)
    return scores
