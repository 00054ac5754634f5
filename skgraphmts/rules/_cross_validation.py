"""Cross-validation of the rule search: the number of rules, held-out scores and precisions."""

from collections.abc import Sequence

import numpy as np

from ..uncertainty._calibration import softmax
from ._search import RulePath, RuleSearch
from ._statistics import Statistic


class CrossValidatedSearch:
    """Repeats the rule search in `folds`, selects the number of rules, and refits on all cases.

    Rules are selected and weighted with equal total weight per class. Calibration corrects that.

    Parameters
    ----------
    statistics : list of Statistic
    values : ndarray of shape (n_statistics, n_cases)
    one_hot : ndarray of shape (n_cases, n_classes)
        The class of each case.
    weights : ndarray of shape (n_cases,)
    folds : list of (train, test)
    rule_counts : sequence of int
        The candidate numbers of rules, in ascending order.

    Attributes
    ----------
    path : RulePath
        The rules from all cases.
    intercept : ndarray of shape (n_classes,)
    rule_weights : ndarray of shape (n_rules,)
    valid_mask : ndarray of bool, of shape (n_cases, n_classes)
        Whether the case was held out from a fold whose training cases include the class.
    held_out_scores : ndarray of shape (n_cases, n_classes)
        Centred on the mean of each case's valid scores.
    """

    def __init__(
        self,
        statistics: list[Statistic],
        values: np.ndarray,
        one_hot: np.ndarray,
        weights: np.ndarray,
        folds: list[tuple[np.ndarray, np.ndarray]],
        rule_counts: Sequence[int],
    ) -> None:
        self._codes, self._weights, self._folds = one_hot.argmax(axis=1), weights, folds
        balanced = weights / np.bincount(self._codes, weights)[self._codes]
        labels = one_hot * (balanced * balanced.sum() / (balanced @ balanced))[:, None]
        self._fold_paths = [
            RuleSearch(statistics, values, train, labels).find_rules(rule_counts[-1])
            for train, _ in folds
        ]
        scores, self.valid_mask = self._score_folds(labels, rule_counts)
        best = _select_within_standard_error(scores, one_hot, balanced) if folds else -1
        self._n_rules, all_cases = rule_counts[best], np.arange(len(labels))
        self.path = RuleSearch(statistics, values, all_cases, labels).find_rules(self._n_rules)
        self.intercept, self.rule_weights, _ = self.path.fit(self._n_rules, all_cases, labels)
        totals = (scores[best] * self.valid_mask).sum(1, keepdims=True)
        self.held_out_scores = scores[best] - totals / self.valid_mask.sum(1, keepdims=True).clip(1)

    def _score_folds(
        self, labels: np.ndarray, rule_counts: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the held-out scores for each of `rule_counts`, and the mask of valid scores."""
        scores = np.zeros((len(rule_counts), *labels.shape))
        valid_mask = np.zeros(labels.shape, bool)
        for (train, test), path in zip(self._folds, self._fold_paths, strict=True):
            valid_mask[np.ix_(test, np.unique(self._codes[train]))] = True
            for i, n_rules in enumerate(rule_counts):
                scores[i, test] = path.fit(n_rules, train, labels)[2][test]
        return scores, valid_mask

    def compute_precisions(self) -> np.ndarray:
        """Return the held-out precision of each rule's most similar rule in the folds, or NaN."""
        correct, total = np.zeros((2, len(self.path.rules)))
        for (train, test), path in zip(self._folds, self._fold_paths, strict=True):
            for i, rule in enumerate(self.path.rules):
                if (index := self._find_similar_rule(i, path, train)) is not None:
                    cases = test[path.matches[test, index]]
                    correct[i] += self._weights[cases] @ (self._codes[cases] == rule.target)
                    total[i] += self._weights[cases].sum()
        return correct / np.where(total > 0, total, np.nan)

    def _find_similar_rule(self, index: int, path: RulePath, cases: np.ndarray) -> int | None:
        """Return the same-class rule of `path` most similar to rule `index` on `cases`."""
        target = self.path.rules[index].target
        same_class = [
            i for i, rule in enumerate(path.rules[: self._n_rules]) if rule.target == target
        ]
        if not same_class:
            return None
        differs = path.matches[cases][:, same_class] != self.path.matches[cases, index, None]
        return same_class[differs.sum(axis=0).argmin()]


def _select_within_standard_error(
    scores: np.ndarray, one_hot: np.ndarray, weights: np.ndarray
) -> int:
    """Return the first index whose Brier loss is within one standard error of the minimum."""
    errors = np.array([np.square(softmax(logits) - one_hot).sum(axis=1) for logits in scores])
    means = errors @ weights / weights.sum()
    margin = np.linalg.norm((errors[means.argmin()] - means.min()) * weights) / weights.sum()
    return int(np.argmax(means <= means.min() + margin))
