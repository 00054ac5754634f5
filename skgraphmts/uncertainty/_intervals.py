"""Prediction intervals from held-out residuals (conformal prediction)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

# The maximum number of bins of the prediction, and the minimum of independent cases per bin.
_MAX_BINS, _MIN_BIN_SIZE = 6, 40
# Each bin's error scale is shrunk towards the overall one, weighted as this many cases.
_PRIOR_CASES = 15
_LEVELS = np.linspace(0, 1, 501)
_TINY = 1e-300
# This coverage is available from any number of cases, by the Student's t correction.
_DEFAULT_COVERAGE = 0.9
# Fewer independent errors than this have no tail, so a normal distribution supplies it.
_MIN_TAIL_CASES = 9


@dataclass(frozen=True)
class Residuals:
    """The distribution of one target's held-out errors, relative to the local error scale.

    Attributes
    ----------
    knots, sizes : ndarray
        The error scale, as a piecewise linear function of the prediction.
    quantiles : ndarray
        The quantiles of the errors divided by the error scale, at equally spaced levels from 0 to
        1.
    n_effective : float
        The effective sample size of the held-out cases.
    max_coverage : float
        The highest coverage that the number of held-out cases supports.
    events : Residuals or None
        The residuals of the rare events alone, if the target has any. Intervals also cover these
        residuals.
    max_error : float
        The maximum held-out error, which limits the margin for events.
    """

    knots: np.ndarray
    sizes: np.ndarray
    quantiles: np.ndarray
    n_effective: float
    max_coverage: float = 1.0
    events: "Residuals | None" = None
    max_error: float = np.inf

    @classmethod
    def from_predictions(
        cls,
        predicted: np.ndarray,
        true: np.ndarray,
        weights: np.ndarray,
        cv_groups: np.ndarray,
        is_event: np.ndarray,
    ) -> "Residuals":
        """Fit to held-out predictions. Cases with equal `cv_groups` are not independent."""
        errors = true - predicted
        truncated = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.95))
        overall = np.average(truncated, weights=weights) + _TINY
        n_effective = _estimate_effective_size(
            np.sign(errors) * (truncated / overall), weights, cv_groups
        )
        n_groups = len(np.unique(cv_groups))
        if np.unique([cv_groups, true], axis=1).shape[1] == n_groups:  # One target per group.
            n_effective = min(n_effective, n_groups)
        n_bins = int(np.clip(n_effective // _MIN_BIN_SIZE, 1, _MAX_BINS))
        # The extreme predictions, one for each event, form separate bins.
        order = np.argsort(predicted, kind="stable")
        is_low = is_event & (true < np.median(true))
        cuts = [is_low.sum(), len(order) - (is_event & ~is_low).sum()]
        lowest, central, highest = np.split(order, cuts)
        bins = [lowest, *np.array_split(central, n_bins), highest]
        bins = [cases for cases in bins if len(cases)]
        limit = np.abs(errors[is_event]).max(initial=0)
        extreme = np.append(lowest, highest)
        truncated[extreme] = np.abs(errors[extreme]).clip(max=limit)
        priors = np.array([1 if c is lowest or c is highest else _PRIOR_CASES for c in bins])
        knots = np.array([predicted[cases].mean() for cases in bins])
        sums, counts = np.transpose([(weights[c] @ truncated[c], weights[c].sum()) for c in bins])
        sizes = (sums + priors * overall) / (counts + priors)
        with np.errstate(over="ignore"):
            ratios = np.minimum(np.abs(errors) / np.interp(predicted, knots, sizes), 1 / _TINY)
        events = None
        if is_event.any():
            quantiles = _compute_quantiles(ratios[is_event], weights[is_event])
            signs = np.sign(errors[is_event])
            n_events = _estimate_effective_size(signs, weights[is_event], cv_groups[is_event])
            events = cls(knots, sizes, quantiles, n_events, max_error=float(limit))
        max_coverage = max(len(errors) / (len(errors) + 1), _DEFAULT_COVERAGE)
        quantiles = _compute_quantiles(ratios, weights)
        if n_effective < _MIN_TAIL_CASES:
            relative = truncated / np.interp(predicted, knots, sizes)
            deviation = np.sqrt(np.average(np.square(relative), weights=weights))
            normal_quantiles = special.ndtri((1 + _LEVELS.clip(max=0.999)) / 2)
            quantiles = np.maximum(quantiles, deviation * normal_quantiles)
        return cls(knots, sizes, quantiles, n_effective, max_coverage, events)

    def compute_margins(self, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """Return half the width of each prediction's interval."""
        # With few independent errors, the interval widens as a normal sample's does.
        n, level = self.n_effective, (1 + coverage) / 2
        widening = special.stdtrit(max(n - 1, 1), level) * np.sqrt(1 + 1 / n) / special.ndtri(level)
        ratio = np.interp(coverage, _LEVELS, self.quantiles)
        with np.errstate(over="ignore"):
            margins = ratio * np.interp(predicted, self.knots, self.sizes)
        margins = widening * np.minimum(margins, self.max_error)
        if self.events is None:
            return margins
        return np.maximum(margins, self.events.compute_margins(predicted, coverage))


def _compute_quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted conformal quantiles at `_LEVELS`: a new case ranks among n + 1."""
    order = np.argsort(values, kind="stable")
    ranks = weights[order].cumsum() / (weights.sum() + weights @ weights / weights.sum())
    return np.interp(_LEVELS, ranks, values[order])


def _estimate_effective_size(
    errors: np.ndarray, weights: np.ndarray, cv_groups: np.ndarray
) -> float:
    """Return ``mean(errors**2) / var(mean(errors))``, assuming independent `cv_groups`."""
    fractions = weights / weights.sum()
    mean_variance = np.square(np.bincount(cv_groups, fractions * errors)).sum()
    min_size = 1 / np.square(np.bincount(cv_groups, fractions)).sum()
    return float(
        np.clip(
            fractions @ errors**2 / (mean_variance + _TINY), min_size, 1 / (fractions @ fractions)
        )
    )
