"""Feature selection: univariate screening in bounded memory, then recursive ridge elimination.

Values are laid out ``(n_features, n_cases)``, so that dropping a feature drops a row.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve

from ..heads._relevance import compute_relevance_scaling, make_target_projections, score_features

# The fraction of the features that each round of elimination keeps.
_KEPT_FRACTION = 0.6
# The penalty during elimination, relative to the mean eigenvalue of the Gram matrix.
_PENALTY = 0.1


def _sort_descending(scores: np.ndarray) -> np.ndarray:
    """Return the stable descending order of each row of non-negative float32 scores.

    Sorting 64-bit keys of score and index is several times as fast as a stable sort.
    """
    bits = np.ascontiguousarray(np.abs(scores), np.float32).view(np.int32).astype(np.int64)
    return np.sort((-bits << 32) | np.arange(scores.shape[-1])) & 0xFFFFFFFF


class Screen:
    """Selects, from a stream of feature blocks, the `size` with the highest univariate R².

    The selection is made for each of `subsets` at once, using only the targets of that subset.
    Memory is proportional to `size`, independent of the number of features added.

    Parameters
    ----------
    targets : ndarray of shape (n_cases, n_outputs)
    weights : ndarray of shape (n_cases,)
    subsets : list of ndarray of int
    size : int
    """

    def __init__(
        self, targets: np.ndarray, weights: np.ndarray, subsets: Sequence[np.ndarray], size: int
    ) -> None:
        self._projections = make_target_projections(targets, weights, subsets)
        self._size = size
        self._thresholds = np.full(len(subsets), -1.0)
        self._blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._n_new = 0

    def add_features(self, names: np.ndarray, values: np.ndarray) -> None:
        """Score a block of features. `names` has a row for each; duplicate names count once."""
        scores = score_features(values, self._projections)
        is_above_threshold = (scores > self._thresholds).any(axis=1)
        self._blocks.append(
            (names[is_above_threshold], values[is_above_threshold], scores[is_above_threshold])
        )
        self._n_new += int(is_above_threshold.sum())
        if self._n_new > 2 * self._size:
            self._prune_features()

    def _prune_features(self) -> None:
        names, values, scores = (
            np.concatenate(arrays) for arrays in zip(*self._blocks, strict=True)
        )
        self._blocks.clear()
        # In 16 bits, NumPy sorts by radix.
        order = np.lexsort(names.T[::-1].astype(np.min_scalar_type(names.max(initial=0))))
        distinct = np.sort(order[np.append(True, np.diff(names[order], axis=0).any(axis=1))])
        ranks = _sort_descending(scores[distinct].T)[:, : self._size].T
        if len(ranks) == self._size:
            self._thresholds = scores[distinct[ranks[-1]], np.arange(scores.shape[1])]
        kept = distinct[np.flatnonzero(np.bincount(ranks.ravel()))]
        self._blocks, self._n_new = [(names[kept], values[kept], scores[kept])], 0

    def get_selection(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return the names and values of the selected features, and each subset's row indices."""
        self._prune_features()
        names, values, scores = self._blocks[0]
        return names, values, list(_sort_descending(scores.T)[:, : self._size])


def select_by_elimination(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray, size: int
) -> np.ndarray:
    """Return the indices of at most `size` features, by recursive elimination with a ridge.

    Parameters
    ----------
    values : ndarray of shape (n_features, n_cases)
    targets : ndarray of shape (n_cases, n_outputs)
    weights : ndarray of shape (n_cases,)
    size : int
    """
    mean, factor = compute_relevance_scaling(values, targets, weights)
    # Drop features without any information first, unless that is all of them.
    kept = np.flatnonzero(factor) if factor.any() else np.arange(1)
    sqrt_weights = np.sqrt(weights).astype(values.dtype)
    rows = (values[kept] - mean[kept, None]) * factor[kept, None] * sqrt_weights
    targets = sqrt_weights[:, None] * (targets - np.average(targets, 0, weights))
    gram = (rows.T @ rows).astype(np.float64)
    while len(kept) > size:
        penalty = _PENALTY * np.trace(gram) / len(gram)
        dual = solve(
            gram + penalty * np.eye(len(gram)), targets, assume_a="pos", check_finite=False
        )
        importance = np.square(rows @ dual.astype(rows.dtype)).sum(axis=1)
        importance *= np.einsum("fn,fn->f", rows, rows)
        ranking = _sort_descending(importance)
        retained, dropped = np.split(ranking, [max(size, int(_KEPT_FRACTION * len(kept)))])
        dropped_rows = rows[dropped]
        gram -= dropped_rows.T @ dropped_rows
        kept, rows = kept[retained], rows[retained]
    return kept
