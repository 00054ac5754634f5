"""The dependence of a prediction on invalid channels, and the resulting confidence limits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..training._continuous_target import TargetScale

# Keeps the predicted class the most probable one.
_MIN_CONFIDENCE_WEIGHT = 0.01


@dataclass(frozen=True)
class Evidence:
    """A model's scores, each ``(n_cases, n_outputs)``, with and without the invalid channels.

    Attributes
    ----------
    scores : ndarray
        The scores from all channels.
    valid_scores : ndarray
        The scores with the terms of invalid channels replaced by their training means.
    invalid_fractions : ndarray of shape (n_cases,)
        The fraction of each case's squared score that comes from invalid channels.
    baseline : ndarray of shape (n_outputs,), or None
        The scores of a case with no valid channel; None if no channel is invalid.
    """

    scores: np.ndarray
    valid_scores: np.ndarray
    invalid_fractions: np.ndarray
    baseline: np.ndarray | None = None

    @classmethod
    def from_scores(
        cls, scores: np.ndarray, valid_scores: np.ndarray, baseline: np.ndarray
    ) -> "Evidence":
        """Compute the fractions, given the `baseline` scores of a case with no valid channel."""
        invalid = np.square(scores - valid_scores).sum(axis=1)
        total = invalid + np.square(valid_scores - baseline).sum(axis=1)
        return cls(scores, valid_scores, invalid / np.where(total > 0, total, 1), baseline)


def limit_confidence(probabilities: np.ndarray, valid_probabilities: np.ndarray) -> np.ndarray:
    """Lower each case's highest probability to that class's entry in `valid_probabilities`.

    The row is mixed with the uniform distribution, which preserves the order of its classes.

    Examples
    --------
    >>> limit_confidence(np.array([[0.9, 0.1], [0.9, 0.1]]), np.array([[0.7, 0.3], [1.0, 0.0]]))
    array([[0.7, 0.3],
           [0.9, 0.1]])
    """
    uniform, predicted = 1 / probabilities.shape[1], probabilities.argmax(axis=1)[:, None]
    margin, valid_margin = (
        np.take_along_axis(p, predicted, 1) - uniform for p in (probabilities, valid_probabilities)
    )
    weights = (valid_margin / np.maximum(margin, 1e-12)).clip(_MIN_CONFIDENCE_WEIGHT, 1)
    return weights * probabilities + (1 - weights) * uniform


def widen_intervals(intervals: np.ndarray, fractions: np.ndarray, scale: TargetScale) -> np.ndarray:
    """Move ``(n_cases, n_targets, 2)`` bounds towards the training range by `fractions`."""
    (low, high), fractions = np.moveaxis(intervals, 2, 0), fractions[:, None]
    low = low - fractions * np.maximum(low - scale.low, 0)
    return np.stack([low, high + fractions * np.maximum(scale.high - high, 0)], axis=2)


def estimate_channel_dependence(
    scores: np.ndarray, baseline: np.ndarray, replaced_scores: Iterable[np.ndarray]
) -> np.ndarray:
    """Return the fraction of ``scores - baseline`` that is lost by replacing each channel.

    `replaced_scores` yields the scores of the same cases with one channel replaced, and `baseline`
    is the score with all channels replaced. For an additive model the fractions sum to 1.
    """
    total = scores - baseline
    losses = [np.vdot(scores - replaced, total) for replaced in replaced_scores]
    return (np.array(losses) / max(np.vdot(total, total), 1e-300)).clip(0, 1)


def shrink_scores(
    scores: np.ndarray, baseline: np.ndarray, invalid_mask: np.ndarray, dependence: np.ndarray
) -> np.ndarray:
    """Move `scores` towards `baseline` by the `dependence` on each case's invalid channels."""
    fractions = np.maximum((invalid_mask * dependence).sum(axis=1), invalid_mask.all(axis=1))
    return scores - fractions.clip(0, 1)[:, None] * (scores - baseline)
