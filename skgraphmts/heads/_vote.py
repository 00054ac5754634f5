"""Weighting several views of the cases by their held-out scores."""

from typing import Any

import numpy as np
from scipy.optimize import nnls

from ..training._training_set import TrainingSet
from ._validation import correct_mean_shift

# The prior weights follow this power of the views' correlations with the targets.
_PRIOR_POWER = 6
# The prior has the weight of this many cases.
_PRIOR_CASES = 40
_MIN_WEIGHT, _MAX_SLOPE = 0.01, 50
_N_FOLDS = 6
# A view is pruned if its correlation is below this ratio of the best view's, even with a margin of
# this many standard errors on both.
_PRUNING_RATIO, _PRUNING_MARGIN = 0.9, 2


def _center_scores(scores: np.ndarray, training: TrainingSet) -> tuple[np.ndarray, ...]:
    """Return centred and weighted scores and targets, and the weights of the cases.

    All classes have the same total weight. Otherwise a view would be scored on the majority class
    alone, and trees, whose scores are constant there, would outweigh more accurate linear views.
    """
    targets, strata = training.target.matrix, training.target.strata
    balanced = training.weights / np.bincount(strata, training.weights)[strata]
    case_weights = balanced * training.find_seen_strata()[np.arange(len(strata)), strata]
    case_weights = case_weights if case_weights.any() else balanced
    case_weights = case_weights / case_weights.mean()
    targets = targets - np.average(targets, axis=0, weights=case_weights)
    scores = scores - np.average(scores, axis=1, weights=case_weights)[:, None]
    sqrt_weights = np.sqrt(case_weights[:, None])
    return sqrt_weights * scores, sqrt_weights * targets, case_weights


def _compute_moments(design: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the inner products of the views' scores and, in the last row, of the targets."""
    rows = np.vstack([design.reshape(len(design), -1), targets.ravel()])
    return rows @ rows.T


def _compute_correlations(moments: np.ndarray) -> np.ndarray:
    squares = np.diag(moments)
    return (moments[-1, :-1] / np.sqrt(squares[:-1] * squares[-1] + 1e-30)).clip(0, 1)


def _pool_moments(designs: list[np.ndarray], targets: np.ndarray, cases: Any) -> np.ndarray:
    """Return the moments of `cases`, averaged over the `designs` of each validation scheme."""
    return np.mean(
        [_compute_moments(design[:, cases], targets[cases]) for design in designs], axis=0
    )


def _build_designs(
    scores: np.ndarray, training: TrainingSet, block_scores: np.ndarray | None
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Apply `_center_scores` to `scores` and, if there are any, to `block_scores`."""
    design, targets, case_weights = _center_scores(scores, training)
    block_designs = [] if block_scores is None else [_center_scores(block_scores, training)[0]]
    return [design, *block_designs], targets, case_weights


def find_pruned_views(
    scores: np.ndarray, training: TrainingSet, block_scores: np.ndarray | None = None
) -> np.ndarray:
    """Mask the views with weight 0 and a correlation significantly below the maximum."""
    designs, targets, case_weights = _build_designs(scores, training, block_scores)
    moments = _pool_moments(designs, targets, slice(None))
    correlations = _compute_correlations(moments)
    margins = _PRUNING_MARGIN * (1 - correlations**2) / np.sqrt(len(training))
    is_inferior = correlations + margins < _PRUNING_RATIO * (correlations - margins).max()
    return is_inferior & (_solve_weights(moments, case_weights) == 0)


def _solve_weights(moments: np.ndarray, weights: np.ndarray) -> np.ndarray:
    prior = _compute_correlations(moments) ** _PRIOR_POWER + 1e-15
    prior /= prior.sum()
    gram, products, total = moments[:-1, :-1], moments[-1, :-1], moments[-1, -1]
    # Scores for a rare class are small. They are scaled up, so that weights still sum to about 1.
    slope = np.clip(prior @ products / (prior @ gram @ prior + 1e-30), 1, _MAX_SLOPE)
    gram, products = gram * slope**2, products * slope
    n_cases = weights.sum() ** 2 / (weights @ weights + 1e-30) + 1e-9
    error = max(np.mean(np.diag(gram) - 2 * products + total), 1e-6 * total, 1e-12)
    prior_strength = _PRIOR_CASES * error / n_cases
    cholesky_factor = np.linalg.cholesky(gram + prior_strength * np.eye(len(prior)))
    view_weights = nnls(
        cholesky_factor.T, np.linalg.solve(cholesky_factor, products + prior_strength * prior)
    )[0]
    view_weights = view_weights if view_weights.any() else prior
    # A view with negligible weight is dropped, which saves computing it at prediction time.
    view_weights[view_weights < min(_MIN_WEIGHT * view_weights.sum(), view_weights.max())] = 0
    return view_weights / view_weights.sum()


def _remove_leakage(
    train_moments: np.ndarray, test_moments: np.ndarray, test_fraction: float
) -> np.ndarray:
    """Return `train_moments` corrected for the leakage of the test labels into them.

    Similar cases predict each other, so a view that fits the test cases by chance also scores
    better on the training cases, which inflates the score of view selection. For a symmetric
    learner without signal, the leakage is a multiple of `test_moments` that depends only on
    `test_fraction`, the fraction of the cases that are held out.
    """
    leakage = min(
        (1 - test_fraction) / (1 + test_fraction), 0.5 * (1 - test_fraction) / test_fraction
    )
    moments = train_moments.copy()
    moments[-1, :-1] -= leakage * test_moments[-1, :-1]
    moments[-1, :-1] /= 1 - leakage * test_fraction / (1 - test_fraction)
    return moments


def fit_view_weights(
    scores: np.ndarray, training: TrainingSet, block_scores: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights that sum to 1, and held-out scores of the vote.

    The weights are the non-negative least-squares fit of the targets, with balanced classes. They
    are shrunk towards a prior proportional to a power of each view's correlation, which is more
    reliable with few cases. Each case's held-out vote uses weights fitted without its CV group.

    Parameters
    ----------
    scores : ndarray of shape (n_views, n_cases, n_outputs)
        Each view's held-out predictions of ``training.target.matrix``.
    training : TrainingSet
    block_scores : ndarray of the same shape, optional
        The held-out predictions under `TrainingSet.split_few_cv_groups`. These predictions are
        pooled with `scores` to fit the weights. In classification they also set the mean of the
        held-out vote.
    """
    if block_scores is not None:
        # Models fitted without one of few groups have a bias that the model of all groups lacks.
        # Uncorrected, it would make calibration move the decision threshold.
        shift = np.average(block_scores - scores, 1, training.weights)[:, None]
        scores = correct_mean_shift(scores, shift, training.target)
    if len(scores) == 1:
        return np.ones(1), scores[0]
    designs, targets, case_weights = _build_designs(scores, training, block_scores)
    weights = _solve_weights(_pool_moments(designs, targets, slice(None)), case_weights)
    vote = np.tensordot(weights, scores, 1)
    for train, test in training.holdout.make_folds(_N_FOLDS, np.random.RandomState(0)):
        train_moments = _pool_moments(designs, targets, train)
        test_moments = _compute_moments(designs[0][:, test], targets[test])
        moments = _remove_leakage(train_moments, test_moments, len(test) / (len(train) + len(test)))
        vote[test] = np.tensordot(_solve_weights(moments, case_weights[train]), scores[:, test], 1)
    return weights, vote
