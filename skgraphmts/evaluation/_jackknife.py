"""The standard error of any cross-validated score, or of a paired difference of scores."""

from dataclasses import dataclass

import numpy as np

from ._metrics import Metric, Predictions

# A replicate costs one call of the scorer, so more groups than this are merged.
_MAX_CLUSTERS, _N_RANDOM_BLOCKS = 50, 20


@dataclass(frozen=True)
class Jackknife:
    """The scores of the out-of-fold predictions without one subset of the cases at a time.

    Attributes
    ----------
    cluster_scores : ndarray of shape (n_clusters,)
        Clusters are the groups if these are held out whole, and otherwise the folds.
    block_scores : ndarray of shape (n_blocks,)
        Blocks are random subsets of the cases. They give a lower bound of the variance, which a
        few clusters with equal scores would underestimate.
    variance_factor : float
        Nadeau and Bengio's correction for shared training cases, ``1 + n_tested / n_train``.
    """

    cluster_scores: np.ndarray
    block_scores: np.ndarray
    variance_factor: float

    @classmethod
    def from_predictions(cls, predictions: Predictions, metric: Metric) -> "Jackknife":
        """Compute the replicates of a metric."""
        study, cases = predictions.study, predictions.case_indices
        groups, clusters, n_tested = study.group_codes, predictions.fold_indices, len(cases)
        tested, case_ranks = np.unique(cases, return_inverse=True)
        if groups is not None and len(np.unique(groups[cases])) > 1:
            is_split = (np.isin(groups[test], groups[train]).any() for train, test in study.folds)
            if not any(is_split):
                clusters = np.unique(groups[cases], return_inverse=True)[1] % _MAX_CLUSTERS
                n_tested = len(tested)
        blocks = np.random.default_rng(0).permutation(len(tested))[case_ranks] % _N_RANDOM_BLOCKS
        cluster_scores, block_scores = (
            np.array([metric.try_score(predictions, keys != key) for key in np.unique(keys)])
            for keys in (clusters, blocks)
        )
        n_train = float(np.mean([len(train) for train, _ in study.folds]))
        return cls(cluster_scores, block_scores, 1 + n_tested / n_train)

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        return Jackknife(
            self.cluster_scores - other.cluster_scores,
            self.block_scores - other.block_scores,
            self.variance_factor,
        )

    @property
    def degrees_of_freedom(self) -> int:
        """The degrees of freedom of `standard_error`."""
        return len(self.cluster_scores) - 1

    @property
    def standard_error(self) -> float:
        """The standard error. It is infinite if the score is undefined without some cluster."""
        if not np.isfinite(self.cluster_scores).all():
            return np.inf
        variance = self.variance_factor * _estimate_variance(self.cluster_scores)
        return float(np.sqrt(max(variance, _estimate_variance(self.block_scores))))


def _estimate_variance(replicates: np.ndarray) -> float:
    replicates = replicates[np.isfinite(replicates)]
    return float((len(replicates) - 1) * replicates.var()) if len(replicates) else 0.0
