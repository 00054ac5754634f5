"""Extremely randomised trees on one view of the cases, stored as plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data._series import read_only
from ..stats._scale import compute_feature_range
from ..training._continuous_target import ContinuousTarget
from ..training._training_set import TrainingSet
from ..utils._threads import map_in_threads
from ._tree_kernels import grow_tree, sum_leaves, sum_paths, sum_weighted_splits
from ._validation import correct_mean_shift

# Each tree leaves out one of this many folds, and new folds are drawn this many times.
_N_FOLDS, _N_REPEATS = 5, 4
# A node tries this fraction of the n features, but at least sqrt(n) and at most _MAX_CANDIDATES.
# For regression, the fraction is Breiman's 1/3.
_CLASSIFICATION_FRACTION, _REGRESSION_FRACTION, _MAX_CANDIDATES = 0.1, 1 / 3, 256
_MAX_CASES, _MAX_FEATURES = 8000, 30_000
_N_DRAWS = 2**14


@dataclass
class Forest:
    """Trees (Geurts, Ernst and Wehenkel, 2006) whose nodes are concatenated in flat arrays.

    Attributes
    ----------
    roots : ndarray of shape (n_trees,)
        The index of each tree's first node.
    features, thresholds, children : ndarray of shape (n_nodes,)
        A case is routed to the node ``root + child`` if its feature is at most the threshold, and
        to the next node otherwise. A leaf has the feature -1.
    values : ndarray of shape (n_nodes, n_outputs)
        The mean target of the node's training cases.
    """

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray

    @cached_property
    def _width(self) -> int:
        """The minimum feature count. Validates node indices, as kernels have no bounds checks."""
        n_nodes, sizes = len(self.values), np.diff(self.roots, append=len(self.values))
        is_valid = len(sizes) and self.roots[0] == 0 and sizes.min() > 0
        if is_valid and len(self.features) == len(self.thresholds) == len(self.children) == n_nodes:
            local_indices = np.arange(n_nodes) - np.repeat(self.roots, sizes)
            is_inside = (local_indices < self.children) & (
                self.children < np.repeat(sizes, sizes) - 1
            )
            if (is_inside | (self.features < 0)).all():
                return int(self.features.max()) + 1
        raise ValueError(
            "The arrays roots, features and children of a Forest do not form valid trees: expected"
            f" increasing roots from 0, {n_nodes} entries per node array, and child indices after"
            f" their parent and within its tree. Got roots={self.roots} and lengths"
            f" {len(self.features)} (features), {len(self.thresholds)} (thresholds) and"
            f" {len(self.children)} (children)."
        )

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        training: TrainingSet,
        rng: np.random.RandomState,
        n_trees: int = 200,
        n_jobs: int | None = None,
    ) -> tuple["Forest", np.ndarray]:
        """Return the forest of ``(n_cases, ...)``, and its held-out scores.

        Each tree is grown without one fold of the CV groups, and a case's held-out score is the
        mean of the trees that exclude its group. No tree is grown only for validation.
        """
        features, targets = features.reshape(len(features), -1), training.target.matrix
        rows, sample = training.draw_sample(_MAX_CASES, rng)
        grower = _TreeGrower(
            features if len(rows) == len(features) else features[rows], sample, rng
        )
        folds = [
            fold for _ in range(_N_REPEATS) for fold in training.holdout.make_folds(_N_FOLDS, rng)
        ] or [(np.arange(len(features)), rows[:0])]
        seeds = rng.randint(2**31 - 1, size=max(n_trees, min(len(folds), _N_FOLDS)))

        mean = np.average(targets, axis=0, weights=training.weights)

        def grow_fold_trees(i: int) -> tuple[list[tuple[np.ndarray, ...]], np.ndarray]:
            train, test = folds[i]
            cases = train if len(rows) == len(features) else np.flatnonzero(np.isin(rows, train))
            trees = [grower.grow_tree(cases, seed) for seed in seeds[i :: len(folds)]]
            if not len(test):
                return trees, targets[:0]
            fold_forest = cls._concatenate_trees(trees)
            scores, shift = fold_forest.compute_scores(features[test]), mean - fold_forest.values[0]
            return trees, len(trees) * (correct_mean_shift(scores, shift, training.target) - mean)

        sums, counts, trees = np.zeros(targets.shape), np.zeros((len(targets), 1)), []
        results = map_in_threads(grow_fold_trees, range(min(len(folds), len(seeds))), n_jobs)
        for (_, test), (grown, scores) in zip(folds, results, strict=False):
            trees += grown
            sums[test] += scores
            counts[test] += len(grown)
        return cls._concatenate_trees(trees), mean + sums / np.maximum(counts, 1)

    @classmethod
    def _concatenate_trees(cls, trees: list[tuple[np.ndarray, ...]]) -> "Forest":
        roots = np.cumsum([0] + [len(tree[0]) for tree in trees[:-1]])
        forest = cls(roots, *map(np.concatenate, zip(*trees, strict=True)))
        forest._width = int(forest.features.max()) + 1  # Only trees from a file need the check.
        return forest

    @property
    def n_features(self) -> int:
        """The number of distinct features used in splits."""
        return len(np.unique(self.features[self.features >= 0]))

    def scale_outputs(self, gains: np.ndarray) -> None:
        """Multiply each output by its entry of `gains`."""
        fits_float32 = ((np.abs(gains) > 1e-30) & (np.abs(gains) < 1e30)).all()
        self.values = (self.values * gains).astype(np.float32 if fits_float32 else np.float64)

    def _get_kernel_arguments(self, features: np.ndarray) -> tuple[np.ndarray, ...]:
        flat = np.ascontiguousarray(features).reshape(len(features), -1)
        if flat.shape[1] < self._width:
            raise ValueError(
                f"features must have at least {self._width} columns for the fitted trees, got"
                f" {flat.shape[1]}."
            )
        return read_only(flat), self.roots, self.features, self.thresholds, self.children

    def compute_scores(self, features: np.ndarray) -> np.ndarray:
        """Return the scores, ``(n_cases, n_outputs)``."""
        return sum_leaves(*self._get_kernel_arguments(features), self.values) / len(self.roots)

    def score_valid_features(
        self, features: np.ndarray, invalid: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores without the splits on `invalid` features, and the baseline scores."""
        valid = 1 - np.broadcast_to(invalid, features.shape).reshape(len(features), -1)
        baseline = self.values[self.roots].mean(axis=0)
        changes = sum_weighted_splits(*self._get_kernel_arguments(features), self.values, valid)
        return baseline + changes / len(self.roots), baseline

    def compute_contributions(
        self, features: np.ndarray, contrasts: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return the contribution of each feature's splits to the score of each case's target."""
        changes = sum_paths(
            *self._get_kernel_arguments(features),
            self.values @ contrasts.T,
            targets.astype(np.intp),
        )
        return changes.reshape(features.shape) / len(self.roots)


class _TreeGrower:
    """Grows trees on the non-constant features, shuffled and min-max scaled to float32."""

    def __init__(self, features: np.ndarray, training: TrainingSet, rng: np.random.RandomState):
        columns = rng.permutation(features.shape[1])[:_MAX_FEATURES]
        features = features.take(columns, axis=1)
        low, high, _ = compute_feature_range(features)
        half_range = high.astype(np.float64) / 2 - low / 2
        is_variable = half_range > 4 * np.finfo(features.dtype).eps * np.abs(high)
        kept = np.flatnonzero(is_variable) if is_variable.any() else np.arange(1)
        n = len(kept)
        self.is_regression = isinstance(training.target, ContinuousTarget)
        fraction = _REGRESSION_FRACTION if self.is_regression else _CLASSIFICATION_FRACTION
        self.n_candidates = int(min(max(fraction * n, np.ceil(n**0.5)), _MAX_CANDIDATES))
        kept = np.append(kept, kept[: self.n_candidates])
        self.columns, self.low, self.half_range = columns[kept], low[kept], half_range[kept]
        values = features.take(kept, axis=1).clip(self.low, high[kept])
        values /= 2
        values -= self.low / 2
        values /= np.where(is_variable[kept], self.half_range, np.inf).astype(values.dtype)
        self.X = values.astype(np.float32, copy=False)
        self.codes, self.targets = training.target.codes, training.target.matrix.copy()
        self.weights = np.maximum(training.weights, 1e-6).astype(np.float32)
        self.draws = rng.uniform(0.001, 0.999, _N_DRAWS).astype(np.float32)

    def grow_tree(self, cases: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
        """Return the arrays of one tree, with thresholds on the original feature scale."""
        cases = cases[np.argsort(self.codes[cases], kind="stable")]
        starts = np.random.default_rng(seed).random((2 * len(cases), 2))
        data = self.X, self.codes, self.weights, self.targets, cases
        choices = self.n_candidates, self.draws, starts
        used, thresholds, children, values = grow_tree(*data, self.is_regression, *choices)
        half = thresholds * self.half_range[used]
        columns = np.where(used < 0, -1, self.columns[used]).astype(np.int32)
        return columns, self.low[used] + half + half, children.copy(), values.copy()
