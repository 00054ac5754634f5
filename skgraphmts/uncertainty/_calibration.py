"""Calibration of decision thresholds and probabilities on held-out scores."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data._labels import compute_class_weights
from ..training._targets import ClassTarget
from ..training._training_set import TrainingSet
from ._intervals import Residuals

# In logits per standard deviation of the scores. Below the minimum, the offsets would dominate.
_MIN_SLOPE, _MAX_SLOPE = 0.15, 1000.0
# The prior standard deviations of the per-class offset and slope, per unit of class imbalance.
_OFFSET_PRIOR_STD, _SLOPE_PRIOR_STD = 4.0, 2.0
# A test statistic of at most this many standard errors shrinks the slope to `_MIN_SLOPE`.
_CRITICAL_Z = 2.0
_MIN_CLASS_WEIGHT = 1e-12


def expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    """Expand binary scores, a vector or one column, to one column per class."""
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores
    return scores.reshape(-1, 1) * np.array([-1, 1], scores.dtype)


def flatten_binary_scores(scores: np.ndarray) -> np.ndarray:
    """Flatten the scores of a model with one row of weights, as scikit-learn does."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


def compute_class_contrasts(coef: np.ndarray) -> np.ndarray:
    """Return a row of weights for each class, minus their mean, also for a binary model."""
    return np.vstack([-coef, coef]) if len(coef) == 1 else coef - coef.mean(axis=0)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Normalise each row. For small inputs, this is 3 times as fast as SciPy's function."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Calibration:
    """The corrected scores ``scores * gains + offsets``, with one gain and offset per column.

    Attributes
    ----------
    gains, offsets : ndarray of shape (n_outputs,)
    temperature : float
        For classification, ``softmax(corrected_scores / temperature)`` is calibrated.
    cv_score : float
        The accuracy or R² of the corrected scores on the held-out cases, or NaN if there are none.
    scales : ndarray
        For regression, the standard deviation of each target.
    residuals : list of Residuals
        For regression, the held-out errors of each target.
    """

    gains: np.ndarray
    offsets: np.ndarray
    temperature: float = 1.0
    cv_score: float = np.nan
    scales: np.ndarray = field(default_factory=lambda: np.ones(1))
    residuals: list[Residuals] = field(default_factory=list)


class _LogisticModel:
    """Multinomial logistic regression with a shared slope, and a slope and offset for each class.

    As in Platt's method, the targets are smoothed by half a case. Otherwise scores without any
    error would give probabilities of 1, regardless of the number of cases.
    """

    def __init__(
        self, z: np.ndarray, valid_mask: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> None:
        n_cases, n_classes = z.shape
        smoothing = 0.5 / (n_cases + 1)
        is_true = codes[:, None] == np.arange(n_classes)
        targets = valid_mask * np.where(is_true, 1 - smoothing, smoothing / (n_classes - 1))
        self.z, self.mass = z, targets * weights[:, None]
        self._totals, self._mask_offsets = (
            self.mass.sum(axis=1, keepdims=True),
            np.where(valid_mask, 0, -1e30),
        )

    def _compute_loss(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, offsets = theta[1:].reshape(2, -1)
        logs = self.z * (theta[0] + slopes) + offsets + self._mask_offsets
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return -float((self.mass * logs).sum()), np.exp(logs)

    def compute_residuals(self, theta: np.ndarray) -> np.ndarray:
        """Return the weighted targets minus their probabilities."""
        return self.mass - self._compute_loss(theta)[1] * self._totals

    def fit(self, theta: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Run Newton's method from the prior mean `theta`. A deviation of 0 fixes a parameter."""
        free = np.flatnonzero(deviations)
        precision, prior, theta = deviations[free] ** -2.0, theta[free], theta.copy()
        z, n_classes = self.z, self.z.shape[1]
        # Maps the free parameters to each class's slope and offset.
        is_slope = np.arange(2 * n_classes) < n_classes
        design = np.column_stack([is_slope, np.eye(2 * n_classes)])[:, free]
        loss, p = self._compute_loss(theta)
        for _ in range(50 if len(free) else 0):
            expected = p * self._totals
            errors = expected - self.mass
            gradient = np.append((errors * z).sum(axis=0), errors.sum(axis=0)) @ design
            gradient += precision * (theta[free] - prior)
            diagonal, cross = (
                (expected * z * z).sum(axis=0),
                np.diag((expected * z).sum(axis=0), n_classes),
            )
            means = np.hstack([p * z, p]) @ design
            hessian = np.diag(np.append(diagonal, expected.sum(axis=0))) + cross + cross.T
            hessian = design.T @ hessian @ design - means.T @ (means * self._totals)
            step = np.linalg.lstsq(hessian + np.diag(precision), gradient, rcond=1e-14)[0]
            if step @ gradient < 1e-12 * len(z):
                break
            for size in 0.5 ** np.arange(30):
                trial = theta.copy()
                trial[free] -= size * step
                value, p = self._compute_loss(trial)
                value += precision @ (trial[free] - prior) ** 2 / 2
                if value <= loss:
                    break
            theta, loss = trial, value
        return theta


def _estimate_credibility(
    residuals: np.ndarray, scores: np.ndarray, cv_groups: np.ndarray
) -> float:
    """Return the fraction of the slope to retain, from a score test of ``slope > 0``.

    Cases of one CV group are not independent. The variance of the test statistic is the maximum of
    the variance between the groups' sums and the null variance, in which a group with one label
    counts as a single observation.
    """
    cv_groups = np.unique(cv_groups, return_inverse=True)[1]
    evidence, sizes = (residuals * scores).sum(axis=1), np.bincount(cv_groups)
    if (total := evidence.sum()) <= 0:
        return 0.0
    between = np.square(np.bincount(cv_groups, evidence) - total * sizes / len(cv_groups)).sum()
    between *= len(sizes) / max(len(sizes) - 1, 1)
    means = np.column_stack([np.bincount(cv_groups, column) / sizes for column in residuals.T])[
        cv_groups
    ]
    shared = (means * scores).sum(axis=1)
    null_variance = (
        np.square(np.bincount(cv_groups, shared)).sum() + np.square(evidence - shared).sum()
    )
    return max(1 - (_CRITICAL_Z**2 * max(between, null_variance) / total**2) ** 2, 0)


def _compute_log_priors(training: TrainingSet[ClassTarget]) -> tuple[np.ndarray, float]:
    """Return ``log(n_classes * class_fraction)``, shrunk towards 0, and the shrinkage.

    The shrinkage discounts imbalance within sampling error, such as 7 patients and 6 controls.
    """
    codes, cv_groups = training.target.codes, training.holdout.cv_groups
    totals = np.zeros(training.holdout.counts.shape)
    np.add.at(totals, (cv_groups, codes), training.weights / len(codes))
    fractions = totals.sum(axis=0)
    null_variance = np.square(totals - totals.sum(axis=1, keepdims=True) * fractions).sum()
    imbalance = np.square(fractions - 1 / len(fractions)).sum()
    null_variance *= len(fractions) / (len(fractions) - 1)
    shrinkage = min(null_variance / imbalance, 1) if imbalance > 1e-20 else 0.0
    return np.log(len(fractions) * fractions) * (1 - shrinkage), shrinkage


def fit_calibration(
    scores: np.ndarray,
    training: TrainingSet[ClassTarget],
    class_weight: Any = None,
    valid_mask: np.ndarray | None = None,
) -> Calibration:
    """Fit the decision and the temperature to held-out scores.

    This is a logistic regression on the scores. Classes of equal size have a common slope and no
    offset. The prior variance of a class's slope and offset grows with its imbalance. The slope
    shrinks if few independent CV groups support it. `class_weight` multiplies the probabilities.

    Parameters
    ----------
    scores : ndarray of shape (n_cases, n_classes), or (n_cases, 1) for two classes
        The scores of each case from a model fitted without that case.
    training : TrainingSet
    class_weight : dict, "balanced" or None
    valid_mask : bool ndarray of shape (n_cases, n_classes), optional
        The classes in the training set of each case's model; by default
        `TrainingSet.find_seen_strata`. A case is used only if `valid_mask` is True for its true
        class.
    """
    classes, codes = training.target.classes, training.target.codes
    class_weights = compute_class_weights(class_weight, classes, codes, training.weights)
    n_classes, valid_mask = (
        len(classes),
        training.find_seen_strata() if valid_mask is None else valid_mask,
    )
    log_priors, shrinkage = _compute_log_priors(training)
    counted = valid_mask[np.arange(len(codes)), codes]
    scores, valid_mask, codes = (
        expand_binary_scores(scores)[counted].astype(float),
        valid_mask[counted],
        codes[counted],
    )
    weights, scores = training.weights[counted], np.where(valid_mask, scores, 0)

    score_std, slopes, offsets = 1.0, np.ones(n_classes), np.zeros(n_classes)
    shift = np.zeros(n_classes)
    if len(codes):
        # The scores include the class priors, which are removed in proportion to `shrinkage`.
        balanced = valid_mask * (weights / np.bincount(codes, weights)[codes])[:, None]
        shift = (
            shrinkage * (balanced * scores).sum(axis=0) / np.maximum(balanced.sum(axis=0), 1e-30)
        )
        scores = np.where(valid_mask, scores - shift, 0)
        centred = (scores - scores.sum(axis=0) / np.maximum(valid_mask.sum(axis=0), 1)) * valid_mask
        # Scores that hardly vary would otherwise make the fit singular.
        min_std = max(1e-3 * np.abs(scores).max(), 1e-9)
        score_std = max(np.sqrt(np.square(centred).sum() / valid_mask.sum()), min_std)
        model = _LogisticModel(scores / score_std, valid_mask, codes, weights)
        # The score of a class without held-out cases could only decrease, so it is held fixed.
        imbalance = np.abs(log_priors).round(9) * np.isin(np.arange(n_classes), codes)
        class_stds = np.maximum(centred.std(axis=0) / score_std, 1e-3)
        slope_stds = _SLOPE_PRIOR_STD * imbalance / class_stds * (n_classes > 2)
        fixed, prior = np.zeros(n_classes), np.concatenate([np.zeros(1 + n_classes), log_priors])
        # An offset must also be free to undo what the slope does to the class's mean score.
        levels = np.abs(scores.mean(axis=0) - scores.mean()) / score_std
        offset_stds = _OFFSET_PRIOR_STD * imbalance * (1 + levels / class_stds)
        theta = model.fit(prior, np.concatenate([[_MAX_SLOPE], slope_stds, offset_stds]))
        credibility = _estimate_credibility(
            model.compute_residuals(prior), centred, training.holdout.cv_groups[counted]
        )
        slopes = np.maximum(credibility * (theta[0] + theta[1 : 1 + n_classes]), _MIN_SLOPE)
        prior[1 : 1 + n_classes] = slopes
        offsets = model.fit(prior, np.concatenate([[0], fixed, offset_stds]))[1 + n_classes :]

    temperature = float(score_std / slopes.mean())
    gains = slopes / slopes.mean()
    offsets = temperature * (offsets + np.log(np.maximum(class_weights, _MIN_CLASS_WEIGHT)))
    is_correct = np.where(valid_mask, scores * gains + offsets, -np.inf).argmax(axis=1) == codes
    offsets -= shift * gains
    offsets -= offsets.mean()
    accuracy = float(np.average(is_correct, weights=weights)) if len(is_correct) else np.nan
    columns = slice(1, None) if n_classes == 2 else slice(None)
    return Calibration(gains[columns], offsets[columns], temperature, accuracy)
