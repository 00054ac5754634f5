"""Ridge regression from sums over chunks of cases, without a feature matrix of all cases.

For each fold, the sums are the inner products of the standardised features, a column of
ones and the targets. The sums determine the fit that excludes each fold, and its exact error on the
excluded fold.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import linalg

from ..training._full_dataset import FullDataset
from ..training._sources import ChunkSource
from ..training._targets import Target
from ..training._training_set import TrainingSet
from ..utils._kernel import compile_kernel
from ._relevance import compute_explained_fractions, compute_relevance_factors
from ._validation import RELATIVE_ALPHAS, correct_mean_shift

_N_FOLDS = 3
# Each penalty costs a Cholesky factorisation per fold, so only whole decades are tried, in
# descending order until the error rises.
_RELATIVE_ALPHAS = RELATIVE_ALPHAS[::-2]
# Wider views are summed in float32 within a span, which is twice as fast.
_MAX_FLOAT64_WIDTH = 512
# The sums of all views, in float64, take at most this fraction of the memory budget.
_MEMORY_FRACTION = 0.45
_MIN_FEATURE_LIMIT, _MAX_FEATURE_LIMIT = 2000, 4000

#: Yields the name and the features, ``(n_cases, n_features)``, of each view of a chunk.
type Features = Callable[[Any], Iterable[tuple[str, np.ndarray]]]


def compute_feature_limit(widths: list[int], budget: int) -> int:
    """Return the maximum features per view for which the sums of all views fit in `budget`."""
    limits = np.arange(_MIN_FEATURE_LIMIT, _MAX_FEATURE_LIMIT + 1, 100)
    n_bytes = 8 * _N_FOLDS * np.square(np.minimum(limits[:, None], widths)).sum(axis=1)
    return int(limits[max(int(np.sum(n_bytes <= _MEMORY_FRACTION * budget)) - 1, 0)])


@dataclass(frozen=True)
class ChunkedRidge:
    """The ridge models of one view: the last on all cases, and one without each fold.

    Attributes
    ----------
    coefs : ndarray of shape (n_folds + 1, n_features, n_outputs)
    intercepts : ndarray of shape (n_folds + 1, n_outputs)
        The intercepts of the fold models are corrected by `correct_mean_shift`.
    mean : ndarray of shape (n_features,)
    folds : ndarray of int
        The fold of each case of the sample.
    """

    coefs: np.ndarray
    intercepts: np.ndarray
    mean: np.ndarray
    folds: np.ndarray

    def compute_held_out_scores(self, features: np.ndarray) -> np.ndarray:
        """Return the held-out scores of the sample, given its features."""
        scores = self.intercepts[self.folds]
        for fold in np.unique(self.folds):
            scores[self.folds == fold] += features[self.folds == fold] @ self.coefs[fold]
        return scores


def fit_chunked_ridges(
    features: Features,
    scalings: dict[str, tuple[np.ndarray, np.ndarray]],
    dataset: FullDataset,
    *,
    by_relevance: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Iterator[tuple[str, ChunkedRidge]]:
    """Fit a ridge to each view in one pass over all cases, and yield them by name.

    Parameters
    ----------
    features : callable
        See `Features`.
    scalings : dict
        For each view, an approximate mean of its features, and the factors that standardise them.
    dataset : FullDataset
    by_relevance : bool, default=False
        Apply `compute_relevance_factors` to the features before penalising their coefficients.
    n_jobs, progress
        As in `FullDataset.map_spans`.
    """
    training = dataset.training
    folds, sum_indices = _assign_folds(training)
    sum_span = partial(_sum_span, features, scalings)
    totals: dict[tuple[str, int], np.ndarray] = {}
    per_case = training.target, training.weights, sum_indices
    for sums in dataset.map_spans(sum_span, *per_case, n_jobs=n_jobs, progress=progress):
        while sums:
            key, products = sums.popitem()
            if key in totals:
                totals[key] += products
            else:
                totals[key] = products.astype(np.float64)
    for name, (center, factor) in scalings.items():
        fold_sums = {fold: totals.pop((name, fold)) for view, fold in list(totals) if view == name}
        if by_relevance:
            factor = factor * _scale_by_relevance(fold_sums, len(center))
        coefs, intercepts, mean = _solve_with_best_alpha(fold_sums, len(center), training.target)
        coefs *= factor[:, None]
        mean = center + mean / np.where(factor > 0, factor, np.inf)
        yield (
            name,
            ChunkedRidge(coefs, intercepts - center @ coefs, mean, folds[dataset.sample_indices]),
        )


def _assign_folds(training: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """Return each case's fold, and a copy that is -1 for windows that overlap another fold."""
    folds = training.holdout.assign_folds(_N_FOLDS, np.random.RandomState(0))
    sum_indices = folds.copy()
    for fold in range(_N_FOLDS):
        sum_indices[training.holdout.find_overlapping(folds == fold)] = -1
    return folds, sum_indices


def _sum_span(
    features: Features,
    scalings: dict[str, tuple[np.ndarray, np.ndarray]],
    span: ChunkSource,
    target: Target,
    weights: np.ndarray,
    sum_indices: np.ndarray,
) -> dict[tuple[str, int], np.ndarray]:
    sums: dict[tuple[str, int], np.ndarray] = {}
    n_done = 0

    def add_chunk(X: Any) -> None:
        for name, values in features(X):
            cases = slice(n_done, n_done + len(values))
            order = np.argsort(sum_indices[cases], kind="stable")
            rows = _build_rows(values, *scalings[name], target[cases].matrix, weights[cases], order)
            present_folds, starts = np.unique(sum_indices[cases][order], return_index=True)
            for fold, block in zip(present_folds.tolist(), np.split(rows, starts[1:]), strict=True):
                if (name, fold) in sums:
                    sums[name, fold] += block.T @ block
                else:
                    sums[name, fold] = block.T @ block

    for cases, _ in span.map_chunks(add_chunk):
        n_done = cases.stop
    return sums


def _build_rows(
    values: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """Return the weighted rows ``[standardised features, 1, targets]``, permuted by `order`."""
    width = len(center)
    dtype = np.float64 if width <= _MAX_FLOAT64_WIDTH else np.float32
    rows, sqrt_weights = (
        np.empty((len(values), width + 1 + targets.shape[1]), dtype),
        np.sqrt(weights),
    )
    _standardize_rows(values, center, factor, sqrt_weights, order, rows)
    rows[:, width], rows[:, width + 1 :] = (
        sqrt_weights[order],
        (sqrt_weights[:, None] * targets)[order],
    )
    return rows


@compile_kernel(fastmath=True)
def _standardize_rows(
    values: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
    sqrt_weights: np.ndarray,
    order: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(order)):
        row, result, sqrt_weight = values[order[i]], out[i], sqrt_weights[order[i]]
        for j in range(len(center)):
            result[j] = (row[j] - center[j]) * factor[j] * sqrt_weight


def _scale_by_relevance(fold_sums: dict[int, np.ndarray], width: int) -> np.ndarray:
    """Apply relevance scaling to the features in `fold_sums` in place, and return the factors."""
    total = reduce(np.add, fold_sums.values())
    means = total[width] / total[width, width]
    variances = np.diag(total)[:width] / total[width, width] - means[:width] ** 2
    variances = np.where(variances > 1e-6, variances, np.inf)
    covariances = total[width + 1 :] / total[width, width] - np.outer(means[width + 1 :], means)
    eigenvalues, eigenvectors = np.linalg.eigh(covariances[:, width + 1 :])
    is_kept = eigenvalues > max(1e-5 * eigenvalues[-1], 0)
    whitener = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
    fractions = compute_explained_fractions(covariances[:, :width].T @ whitener, variances)
    factors = compute_relevance_factors(fractions, np.sqrt(variances))
    for sums in fold_sums.values():
        sums[:width] *= factors[:, None]
        sums[:, :width] *= factors
    return factors


def _solve_normal_equations(
    sums: np.ndarray, width: int, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients with the intercept as their last row, and the mean target."""
    means = sums[width] / sums[width, width]
    centred = np.outer(-sums[width, :width], means)
    centred += sums[:width]
    centred[np.arange(width), np.arange(width)] += alpha
    factors = linalg.cho_factor(centred[:, :width].T, check_finite=False)
    coef = linalg.cho_solve(factors, centred[:, width + 1 :], check_finite=False)
    return np.vstack([coef, means[width + 1 :] - means[:width] @ coef]), means[width + 1 :]


def _solve_with_best_alpha(
    fold_sums: dict[int, np.ndarray], width: int, target: Target
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `coefs`, `intercepts` and `mean` of a `ChunkedRidge` of standardised features."""
    total = reduce(np.add, fold_sums.values())
    non_overlapping = total - fold_sums.pop(-1) if -1 in fold_sums else total
    means = total[width] / total[width, width]
    variances = np.maximum(np.diag(total) / total[width, width] - means**2, 1e-12)
    # With a single fold, the fit on all cases replaces the held-out fit.
    folds = fold_sums if len(fold_sums) > 1 else {}
    alphas = _RELATIVE_ALPHAS * variances[:width].sum()
    best_alpha, errors, fits = alphas[0], [np.inf], {}
    for alpha in alphas:
        try:
            candidate_fits = {
                fold: _solve_normal_equations(non_overlapping - sums, width, alpha)
                for fold, sums in folds.items()
            }
        except linalg.LinAlgError:  # The penalty is below the rounding error of the sums.
            break
        error = 0.0
        for fold, sums in folds.items():
            residual = np.vstack([candidate_fits[fold][0], -np.eye(len(total) - width - 1)])
            error += np.einsum("ik,ik->k", residual, sums @ residual) @ (1 / variances[width + 1 :])
        if error >= errors[-1]:
            if len(errors) > 2:  # The minimum of the parabola through the last three errors.
                decrease, increase = errors[-2] - errors[-1], error - errors[-1]
                best_alpha *= 10 ** ((increase - decrease) / (increase + decrease) / 2)
            break
        best_alpha, fits = alpha, candidate_fits
        errors.append(error)
    full_fit = _solve_normal_equations(total, width, best_alpha)
    fold_fits = [fits.get(fold, full_fit) for fold in range(_N_FOLDS)] + [full_fit]
    intercepts = np.array(
        [correct_mean_shift(fit[-1], full_fit[1] - mean, target) for fit, mean in fold_fits]
    )
    return np.array([fit[:-1] for fit, _ in fold_fits]), intercepts, means[:width]
