"""The ridge model of one view of the cases."""

from dataclasses import dataclass

import numpy as np

from ..stats._scale import compute_feature_range, sample_indices
from ..training._training_set import TrainingSet
from ..utils._cache import NO_CACHE, FitCache
from ..utils._memory import compute_chunk_size
from ._ridge import fit_ridge

# Time is cubic in the smaller of cases and features. If both exceed this, fewer features are used.
_MAX_RANK = 6000
_SUBSAMPLED_FEATURE_COUNT = 4000


@dataclass
class View:
    """A linear model that clips each feature to its training range, so that it never extrapolates.

    Attributes
    ----------
    columns : slice or ndarray of int
        The indices of the used features.
    low, high, mean : ndarray of shape (n_used,)
        The training range, excluding outliers, and the training mean of each used feature.
    coef : ndarray of shape (n_used, n_outputs)
    intercept : ndarray of shape (n_outputs,)
    """

    columns: slice | np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        training: TrainingSet,
        scale: bool = True,
        cache: FitCache = NO_CACHE,
    ) -> tuple["View", np.ndarray]:
        """Return the model fitted to `features`, ``(n_cases, ...)``, and its held-out scores.

        `cache` must be specific to `features`.
        """
        features = features.reshape(len(features), -1)
        columns: slice | np.ndarray = slice(None)
        if min(features.shape) > _MAX_RANK:
            columns = np.unique(sample_indices(features.shape[1], _SUBSAMPLED_FEATURE_COUNT))
        features = features[:, columns]
        low, high, has_outliers = cache.get_result("range", lambda: compute_feature_range(features))
        if has_outliers:
            features = features.clip(low, high)
        solution, held_out = fit_ridge(features, training, scale=scale, cache=cache)
        mean = solution.mean.astype(features.dtype)
        return cls(columns, low, high, mean, solution.coef, solution.intercept), held_out

    def build_design(self, features: np.ndarray) -> np.ndarray:
        """Return the matrix that `coef` multiplies."""
        return features.reshape(len(features), -1)[:, self.columns].clip(self.low, self.high)

    def limit_features(self, limit: int) -> "View":
        """Return a model subsampled to at most `limit` features, whose `coef` must be refitted."""
        if self.n_features <= limit:
            return self
        kept = np.unique(sample_indices(self.n_features, limit))
        columns = kept if isinstance(self.columns, slice) else self.columns[kept]
        low, high, mean, coef = (a[kept] for a in (self.low, self.high, self.mean, self.coef))
        return View(columns, low, high, mean, coef, self.intercept)

    def scale_outputs(self, gains: np.ndarray) -> None:
        """Multiply each output by its entry of `gains`."""
        self.coef, self.intercept = self.coef * gains, self.intercept * gains

    def compute_scores(self, features: np.ndarray) -> np.ndarray:
        """Return the scores, ``(n_cases, n_outputs)``."""
        step = compute_chunk_size(len(self.low))
        chunks = (features[i : i + step] for i in range(0, len(features), step))
        return (
            np.vstack([self.build_design(chunk) @ self.coef for chunk in chunks]) + self.intercept
        )

    def score_valid_features(
        self, features: np.ndarray, invalid: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores with the `invalid` fraction of each feature masked, and a baseline."""
        valid = 1 - np.broadcast_to(invalid, features.shape).reshape(len(features), -1)
        baseline = self.mean @ self.coef + self.intercept
        deviations = (self.build_design(features) - self.mean) * valid[:, self.columns]
        return baseline + deviations @ self.coef, baseline

    @property
    def n_features(self) -> int:
        """The number of used features."""
        return len(self.low)

    def compute_slopes(
        self, shape: tuple[int, ...], contrasts: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return the coefficients for each case's row of `contrasts`, as an array of `shape`."""
        slopes = np.zeros(shape)
        slopes.reshape(shape[0], -1)[:, self.columns] = (contrasts @ self.coef.T)[targets]
        return slopes

    def compute_contributions(
        self, features: np.ndarray, contrasts: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return ``coefficient * (feature - mean)`` for each case's row of `contrasts`."""
        terms = self.compute_slopes(features.shape, contrasts, targets)
        terms.reshape(len(terms), -1)[:, self.columns] *= self.build_design(features) - self.mean
        return terms
