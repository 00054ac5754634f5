"""Ridge regression, with exact held-out predictions for every penalty from one decomposition.

Rows are multiplied by the square roots of their weights. The training residuals are then ``M @ Y``
for a matrix of the form ``c * I + B @ diag(d) @ B.T``, in which only ``d`` depends on the
penalty. The residuals of a group g, under a fit without g, are ``inv(M[g, g]) @ (M @ Y)[g]``.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..training._splits import HoldOut
from ..training._training_set import TrainingSet, compute_mean_shifts
from ..utils._cache import NO_CACHE, FitCache
from ..utils._memory import check_memory, compute_chunk_size
from ._design import Design
from ._validation import RELATIVE_ALPHAS, correct_mean_shift

# All penalties are evaluated from one decomposition, so every grid point up to 100 is used.
_RELATIVE_ALPHAS = RELATIVE_ALPHAS[RELATIVE_ALPHAS < 101]
# CV groups of up to this many cases are solved for all penalties in one call.
_MAX_BATCHED_GROUP_SIZE = 24


@dataclass(frozen=True)
class RidgeSolution:
    """The model ``X @ coef + intercept``, its penalty, its held-out predictions, and X's mean."""

    coef: np.ndarray
    intercept: np.ndarray
    alpha: float
    held_out: np.ndarray
    mean: np.ndarray


class _SampleSpace:
    """The dual solver for wide matrices, from the eigenvectors of the Gram matrix."""

    identity = 0

    def __init__(self, design: Design, sqrt_weights: np.ndarray) -> None:
        self.design, self.sqrt_weights = design, sqrt_weights
        gram = design.compute_gram() * np.outer(sqrt_weights, sqrt_weights)
        # The intercept's direction is not penalised. It gets the largest eigenvalue so that it
        # can be dropped exactly; subtracting it instead would lose digits at small penalties.
        intercept_eigenvalue = 2 * np.trace(gram) or 1.0
        values, vectors = np.linalg.eigh(
            gram
            + intercept_eigenvalue
            / (sqrt_weights @ sqrt_weights)
            * np.outer(sqrt_weights, sqrt_weights)
        )
        self.values, self.basis = np.maximum(values[:-1], 0), vectors[:, :-1]

    def compute_diagonal(self, alpha: float) -> np.ndarray:
        return alpha / (self.values + alpha)

    def compute_coef(self, projected: np.ndarray, alpha: float) -> np.ndarray:
        dual = self.basis @ (projected / (self.values + alpha)[:, None])
        return self.design.compute_transposed_product(self.sqrt_weights[:, None] * dual)


class _FeatureSpace:
    """The primal solver for tall matrices, from the eigenvectors of the covariance matrix."""

    identity = 1

    def __init__(self, design: Design, sqrt_weights: np.ndarray) -> None:
        covariance = np.zeros((design.n_features, design.n_features))
        for indices, block in design.iter_row_blocks():
            block *= sqrt_weights[indices, None]
            covariance += block.T @ block
        values, self.vectors = np.linalg.eigh(covariance)
        self.values = np.maximum(values, 0)
        self.basis = np.empty((design.n_cases, design.n_features + 1))
        self.basis[:, -1] = sqrt_weights / np.linalg.norm(sqrt_weights)
        for indices, block in design.iter_row_blocks():
            self.basis[indices, :-1] = sqrt_weights[indices, None] * (block @ self.vectors)

    def compute_diagonal(self, alpha: float) -> np.ndarray:
        return -np.append(1 / (self.values + alpha), 1)

    def compute_coef(self, projected: np.ndarray, alpha: float) -> np.ndarray:
        return self.vectors @ (projected[:-1] / (self.values + alpha)[:, None])


def _invert_blocks(
    identity: int, basis: np.ndarray, cases: np.ndarray, diagonals: np.ndarray
) -> np.ndarray:
    """Return ``inv(M[g, g])`` for every penalty at once."""
    rows = basis[cases]
    return np.linalg.inv(identity * np.eye(len(cases)) + (rows * diagonals[:, None]) @ rows.T)


def _compute_held_out_residuals(
    identity: int,
    basis: np.ndarray,
    diagonals: np.ndarray,
    residuals: np.ndarray,
    holdout: HoldOut | None,
    cache: FitCache,
) -> np.ndarray:
    """Convert training residuals, ``(n_alphas, n_cases, n_targets)``, to held-out residuals."""
    held_out, is_single_case = np.empty_like(residuals), np.ones(len(basis), bool)
    cache = cache.get_child("penalties", diagonals)
    is_by_case = holdout is None or holdout.is_by_case or len(holdout.counts) == 1
    cv_groups = () if holdout is None or is_by_case else holdout.iter_held_out()
    for index, (members, overlapping) in enumerate(cv_groups):
        if len(members) + len(overlapping) == 1:
            continue
        is_single_case[members], cases = False, np.append(members, overlapping)
        if len(cases) <= _MAX_BATCHED_GROUP_SIZE:
            invert = partial(_invert_blocks, identity, basis, cases, diagonals)
            inverses = cache.get_child((index, len(cases)), cases).get_result("inverses", invert)
            held_out[:, members] = inverses[:, : len(members)] @ residuals[:, cases]
            continue
        rows = basis[cases]
        inner = rows.T @ rows if len(cases) > basis.shape[1] and identity else None
        for diagonal, residual, out in zip(diagonals, residuals[:, cases], held_out, strict=True):
            if inner is None:
                block = identity * np.eye(len(cases)) + (rows * diagonal) @ rows.T
                residual = np.linalg.solve(block, residual)
            else:  # With Woodbury's identity, the cost is not cubic in the size of a large group.
                residual -= rows @ np.linalg.solve(np.diag(1 / diagonal) + inner, rows.T @ residual)
            out[members] = residual[: len(members)]
    for indices in np.array_split(
        np.flatnonzero(is_single_case), 1 + basis.size // compute_chunk_size(1, 1 / 64)
    ):
        leverages = identity + diagonals @ np.square(basis[indices]).T
        held_out[:, indices] = residuals[:, indices] / leverages[..., None]
    return held_out


def solve_ridge(
    X: Any,
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    alphas: np.ndarray | None = None,
    holdout: HoldOut | None = None,
    scale: bool = True,
    cache: FitCache = NO_CACHE,
) -> RidgeSolution:
    """Fit ridge regression with the penalty whose held-out squared error is lowest.

    Each target's error is divided by its variance, so rare and frequent classes have equal weight.

    Parameters
    ----------
    X : ndarray or sparse matrix of shape (n_cases, n_features)
    targets : ndarray of shape (n_cases, n_targets)
    weights : ndarray of shape (n_cases,)
        Positive weights of the cases.
    alphas : ndarray, optional
        Positive penalties. By default, 1e-6 to 100 times the features' total variance.
    holdout : HoldOut, optional
        The CV groups to hold out; by default single cases.
    scale : bool, default=True
        Penalise the coefficients of the features as standardised over all cases.
    cache : FitCache, optional
        Stores the decomposition, which does not depend on `targets`. It must be specific to `X`.
    """
    rank = min(X.shape)
    description = f"A ridge fit on {X.shape[0]:,} cases of {X.shape[1]:,} features"
    check_memory(
        8 * rank * (3 * rank + X.shape[0]), description, "Use fewer cases or fewer features"
    )
    sqrt_weights = np.sqrt(weights)

    def decompose_design() -> tuple[Design, _SampleSpace | _FeatureSpace]:
        design = Design(X, weights, scale)
        is_wide = design.n_features >= design.n_cases - 1
        return design, _SampleSpace(design, sqrt_weights) if is_wide else _FeatureSpace(
            design, sqrt_weights
        )

    cache = cache.get_child("ridge", scale, weights)
    design, space = cache.get_result("decomposition", decompose_design)
    if alphas is None:
        alphas = _RELATIVE_ALPHAS * (design.total_variance * weights.mean() or 1)

    weighted = sqrt_weights[:, None] * targets
    projected = space.basis.T @ weighted
    diagonals = np.array([space.compute_diagonal(alpha) for alpha in alphas])
    shrunk = np.hstack(diagonals[..., None] * projected)
    residuals = np.stack(np.hsplit(space.basis @ shrunk, len(alphas))) + space.identity * weighted
    residuals = _compute_held_out_residuals(
        space.identity, space.basis, diagonals, residuals, holdout, cache
    )

    variances = design.normalized_weights @ np.square(targets - design.normalized_weights @ targets)
    errors = np.square(residuals) @ (1 / np.maximum(variances, 1e-12))
    best = int(np.argmin(errors.sum(axis=1)))
    # Each CV group's held-out predictions use the penalty that is best for the other groups.
    cv_groups = np.arange(len(targets)) if holdout is None else holdout.cv_groups
    group_errors = np.array([np.bincount(cv_groups, row) for row in errors])
    alpha_indices = (group_errors.sum(axis=1, keepdims=True) - group_errors).argmin(axis=0)[
        cv_groups
    ]
    coef = space.compute_coef(projected, alphas[best])
    coef *= design.factor[:, None]
    intercept = design.normalized_weights @ targets - design.mean @ coef
    held_out = targets - residuals[alpha_indices, np.arange(len(cv_groups))] / sqrt_weights[:, None]
    return RidgeSolution(coef, intercept, float(alphas[best]), held_out, design.mean)


def fit_ridge(
    X: Any,
    training: TrainingSet,
    *,
    alphas: np.ndarray | None = None,
    scale: bool = True,
    cache: FitCache = NO_CACHE,
) -> tuple[RidgeSolution, np.ndarray]:
    """Return the ridge solution for `training`, and held-out scores corrected for mean shift."""
    targets, holdout = training.target.matrix, training.holdout
    solution = solve_ridge(
        X, targets, training.weights, alphas=alphas, holdout=holdout, scale=scale, cache=cache
    )
    shifts = compute_mean_shifts(training)
    return solution, correct_mean_shift(solution.held_out, shifts, training.target)
