"""The greedy search for rules under a logistic model.

Each step adds the rule with the largest Newton gain, and refits all weights. During the search, a
threshold is smoothed over its neighbouring bins. A split in the middle of a wide margin then has a
larger gain than a split that separates the same cases by a narrow margin, especially in small
samples.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from ..uncertainty._calibration import softmax
from ..utils._kernel import compile_kernel
from ._rounding import find_shortest_decimal
from ._rule import Condition, Rule
from ._statistics import INTERVAL_STATISTICS, Statistic

_N_EDGES = 32
# A case's soft membership above an edge, from six bins below the edge to six above.
_SMOOTH_STEP = 1 / (1 + np.exp(-(np.arange(12) - 5.5) / 1.5))
_SMOOTH_STEP_INCREMENTS = np.diff(_SMOOTH_STEP, prepend=0, append=1)
# A split shifts by up to _MAX_SHIFT bins if its unsmoothed gain rises by the factor _SHIFT_GAIN.
_MAX_SHIFT, _SHIFT_GAIN = 3, 1.05
_MAX_CONDITIONS = 3
# A further condition must multiply a rule's gain by this.
_CONDITION_GAIN = 1.1
_PENALTY, _FINAL_PENALTY = 1.5, 1.0
_N_CANDIDATE_CLASSES = 3
# For each pairwise statistic name, only this many with the best class separation are searched.
_MAX_PAIR_STATISTICS = 500
# Gain multipliers that penalise the names with many more candidate statistics.
_PREFERENCES = {"correlation": 0.9, "time": 0.9, "order": 0.85, "pattern": 0.8}
_INTERVAL_PENALTY = 0.05
_INTEGER_STATISTICS = ("time", "order", "pattern")

# The statistic's row, whether it must be above the edge, and the edge's index.
_Split = tuple[int, bool, int]


@compile_kernel(fastmath=True, error_model="numpy")
def _find_best_split(
    bins: np.ndarray, preferences: np.ndarray, cases: np.ndarray, sums: np.ndarray, total: float
) -> tuple[float, int, bool, int]:
    """Return the gain and the split of `cases` with the maximum gain for a class's score.

    `sums` contains each case's residual and curvature. `total` is the curvature of all cases, from
    which the component that the intercept explains is subtracted.
    """
    radius, best = len(_SMOOTH_STEP) // 2, (0.0, 0, True, 0)
    histogram = np.empty((_N_EDGES + 2 * radius, 2))
    # The sums from each bin on, and above each edge, are stored in rows so that the loops use SIMD.
    tails, smoothed = np.empty((2, len(histogram))), np.empty((2, _N_EDGES))
    gains = np.empty(_N_EDGES)
    all_residuals, all_curvatures = sums[:, 0].sum(), sums[:, 1].sum()
    for row in range(len(bins)):
        if preferences[row] == 0:
            continue
        histogram[:] = 0
        for i in range(len(cases)):
            bin_index = np.uint64(bins[row, np.uint64(cases[i])] + radius - 1)
            histogram[bin_index, 0] += sums[i, 0]
            histogram[bin_index, 1] += sums[i, 1]
        residual = curvature = 0.0
        for k in range(_N_EDGES + 2 * radius - 1, -1, -1):
            residual, curvature = residual + histogram[k, 0], curvature + histogram[k, 1]
            tails[0, k], tails[1, k] = residual, curvature
        for column in range(2):
            for edge in range(_N_EDGES):
                total_above = 0.0
                for k in range(len(_SMOOTH_STEP_INCREMENTS)):
                    total_above += _SMOOTH_STEP_INCREMENTS[k] * tails[column, edge + k]
                smoothed[column, edge] = total_above
        n_better = 0
        for edge in range(_N_EDGES):
            residual, curvature = smoothed[0, edge], smoothed[1, edge]
            if residual <= all_residuals - residual:
                residual, curvature = all_residuals - residual, all_curvatures - curvature
            denominator = curvature * (1 - curvature / total) + _PENALTY
            gains[edge] = preferences[row] * residual * abs(residual) / denominator
            n_better += gains[edge] > best[0]
        for edge in range(_N_EDGES - 1 if n_better else -1, -1, -1):
            if gains[edge] > best[0] * (1 + 1e-9):
                best = gains[edge], row, smoothed[0, edge] > all_residuals - smoothed[0, edge], edge
    return best


def fit_weights(
    values: np.ndarray,
    targets: np.ndarray,
    labels: np.ndarray,
    start: np.ndarray,
    penalty: float,
) -> np.ndarray:
    """Return each class's intercept and then each rule's weight, which is not negative.

    Parameters
    ----------
    values : ndarray of shape (n_cases, n_rules)
    targets : ndarray of shape (n_rules,)
        The class index of each rule.
    labels : ndarray of shape (n_cases, n_classes)
        Each case's weight, in the column of its class.
    start : ndarray
        Initial values of the leading parameters; the others start at 0.
    penalty : float
    """
    n_classes, weights = labels.shape[1], labels.sum(axis=1, keepdims=True)
    class_indicators = np.eye(n_classes)[targets]
    penalties = np.append(np.full(n_classes, 1e-3), np.full(len(targets), penalty))

    def compute_loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        p = softmax(theta[:n_classes] + (values * theta[n_classes:]) @ class_indicators)
        errors = p * weights - labels
        gradient = np.append(errors.sum(axis=0), np.einsum("nr,nr->r", values, errors[:, targets]))
        log_loss = -(labels * np.log(p + 1e-300)).sum()
        return log_loss + penalties @ theta**2 / 2, gradient + penalties * theta

    bounds = [(None, None)] * n_classes + [(0, None)] * len(targets)
    initial = np.pad(start, (0, len(penalties) - len(start)))
    options = {"ftol": 1e-10}
    return optimize.minimize(
        compute_loss, initial, method="L-BFGS-B", jac=True, bounds=bounds, options=options
    ).x


@dataclass
class RulePath:
    """Rules in order of selection, and the cases that they match, ``(n_cases, n_rules)``."""

    rules: list[Rule] = field(default_factory=list)
    matches: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def fit(self, size: int, cases: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """Fit the first `size` rules on `cases`; return intercepts, weights and all scores."""
        values, n_classes = self.matches[:, :size].astype(float), labels.shape[1]
        targets = np.array([rule.target for rule in self.rules[:size]], int)
        theta = fit_weights(values[cases], targets, labels[cases], np.zeros(0), _FINAL_PENALTY)
        intercept, weights = theta[:n_classes], theta[n_classes:]
        return intercept, weights, intercept + (values * weights) @ np.eye(n_classes)[targets]


class RuleSearch:
    """Greedy search for rules on a subset of the cases.

    Parameters
    ----------
    statistics : list of Statistic
    values : ndarray of shape (n_statistics, n_cases)
    cases : ndarray of int
        The indices of the training cases.
    labels : ndarray of shape (n_cases, n_classes)
        Each case's weight, in the column of its class.
    """

    def __init__(
        self, statistics: list[Statistic], values: np.ndarray, cases: np.ndarray, labels: np.ndarray
    ) -> None:
        self.labels = labels[cases]
        rows = _screen_statistics(statistics, values[:, cases], self.labels)
        self.statistics, self.values = [statistics[row] for row in rows], values[rows]
        train_values = self.values[:, cases]
        self.edges = _compute_bin_edges(train_values)
        self.bins = np.zeros(train_values.shape, np.uint8)
        for edge in self.edges.T:
            self.bins += train_values > edge[:, None]
        length = max(s.parameters[1] for s in statistics if s.name in INTERVAL_STATISTICS)
        self.preferences = np.array([_get_preference(s, length) for s in self.statistics])
        # Statistics of one family differ only in their interval, their band or their lag.
        families: dict[tuple[str, tuple[int, ...]], int] = {}
        self.families = np.array(
            [families.setdefault(s[:2], len(families)) for s in self.statistics]
        )

    def find_rules(self, n_rules: int) -> RulePath:
        """Return up to `n_rules` rules."""
        n_cases, n_classes = self.labels.shape
        weights, theta = self.labels.sum(axis=1, keepdims=True), np.zeros(0)
        smoothed, targets = np.zeros((n_cases, 0)), np.zeros(0, int)
        selected: list[list[_Split]] = []
        while len(selected) < n_rules:
            theta = fit_weights(smoothed, targets, self.labels, theta, _PENALTY)
            terms = (smoothed * theta[n_classes:]) @ np.eye(n_classes)[targets]
            p = softmax(theta[:n_classes] + terms)
            sums = np.stack([self.labels - p * weights, weights * p * (1 - p)], axis=2)
            gain, splits, target = self._find_next_rule(sums, selected, targets)
            if gain < 1e-3:
                break
            selected.append(self._shift_splits(splits, sums[:, target]))
            smoothed = np.column_stack([smoothed, self._compute_soft_matches(splits)])
            targets = np.append(targets, target)
        path = RulePath([], np.ones((self.values.shape[1], len(selected)), bool))
        for i, (splits, target) in enumerate(zip(selected, targets.tolist(), strict=True)):
            conditions = tuple(map(self._make_condition, splits))
            path.rules.append(Rule(conditions, target))
            for (row, is_above, _), condition in zip(splits, conditions, strict=True):
                path.matches[:, i] &= (self.values[row] > condition.threshold) == is_above
        return path

    def _find_next_rule(
        self, sums: np.ndarray, selected: list[list[_Split]], targets: np.ndarray
    ) -> tuple[float, list[_Split], int]:
        """Return the gain, splits and class of the maximum-gain rule of underfitted classes."""
        priorities = np.square(sums[..., 0].clip(0).sum(axis=0)) / (sums[..., 1].sum(axis=0) + 1)
        candidates = []
        for target in np.argsort(-priorities.round(9), kind="stable")[:_N_CANDIDATE_CLASSES]:
            earlier = [splits for splits, k in zip(selected, targets, strict=True) if k == target]
            candidates.append((*self._grow_rule(sums[:, target], earlier), target))
        return max(candidates, key=lambda candidate: round(candidate[0], 6))

    def _compute_soft_matches(self, splits: list[_Split]) -> np.ndarray:
        soft_matches, steps = np.ones(self.bins.shape[1]), np.concatenate([[0], _SMOOTH_STEP, [1]])
        for row, is_above, edge in splits:
            above_fraction = steps.take(
                self.bins[row].astype(int) - edge + len(_SMOOTH_STEP) // 2, mode="clip"
            )
            soft_matches *= above_fraction if is_above else 1 - above_fraction
        return soft_matches

    def _grow_rule(
        self, sums: np.ndarray, earlier: list[list[_Split]]
    ) -> tuple[float, list[_Split]]:
        """Return the maximum-gain rule for a class, and its gain.

        No two rules of a class share a family of statistics, so that none nearly duplicates
        another.
        """
        used_families = [self.families[row] for splits in earlier for row, _, _ in splits]
        allowed = self.preferences * ~np.isin(self.families, used_families)

        def extend_rule(splits: list[_Split]) -> tuple[float, list[_Split]]:
            soft_matches = self._compute_soft_matches(splits)
            cases = np.flatnonzero(soft_matches)
            weighted_sums = sums[cases] * soft_matches[cases, None]
            gain, *split = _find_best_split(
                self.bins, allowed, cases, weighted_sums, sums[:, 1].sum() + 1e-12
            )
            preference = np.prod([self.preferences[row] for row, _, _ in splits])
            return gain * preference, [*splits, tuple(split)]

        gain, splits = extend_rule([])
        while len(splits) < _MAX_CONDITIONS:
            new_gain, new_splits = extend_rule(splits)
            # The first condition was chosen alone, so it is chosen again given the others.
            if (reselected := extend_rule(new_splits[1:]))[0] > new_gain * (1 + 1e-9):
                new_gain, new_splits = reselected
            has_duplicates = len({split[:2] for split in new_splits}) < len(new_splits)
            if new_gain <= _CONDITION_GAIN * gain or has_duplicates:
                break
            gain, splits = new_gain, new_splits
        return gain, splits

    def _shift_splits(self, splits: list[_Split], sums: np.ndarray) -> list[_Split]:
        """Shift each of `splits` by up to `_MAX_SHIFT` bins if that raises the unsmoothed gain."""

        def compute_gain(trial: list[_Split]) -> float:
            matches = np.all(
                [(self.bins[row] > edge) == is_above for row, is_above, edge in trial], axis=0
            )
            residual, curvature = sums[matches].sum(axis=0)
            denominator = curvature * (1 - curvature / (sums[:, 1].sum() + 1e-12)) + _PENALTY
            return float(max(residual, 0) ** 2 / denominator)

        for i, (row, is_above, start) in enumerate(splits):
            edges = range(max(start - _MAX_SHIFT, 0), min(start + _MAX_SHIFT + 1, _N_EDGES))
            nearest_edges = sorted(edges, key=lambda edge: abs(edge - start))
            trials = [
                [*splits[:i], (row, is_above, edge), *splits[i + 1 :]] for edge in nearest_edges
            ]
            best = max(trials, key=lambda trial: round(compute_gain(trial), 9))
            splits = best if compute_gain(best) > _SHIFT_GAIN * compute_gain(splits) else splits
        return splits

    def _make_condition(self, split: _Split) -> Condition:
        """Return the `Condition` of `split`, with the shortest decimal threshold near its edge."""
        row, is_above, edge_index = split
        statistic, edges = self.statistics[row], self.edges[row]
        if statistic.name in _INTEGER_STATISTICS:
            near = edges[max(edge_index - 1, 0) : edge_index + 2]
            is_plain_order = statistic.name == "order" and near[0] <= 0 <= near[-1]
            threshold = is_above - 1 if is_plain_order else np.floor(edges[edge_index])
            return Condition(statistic, is_above, float(threshold))
        edge = edges[edge_index]
        lower, higher = edges[edges < edge], edges[edges > edge]
        gaps = 0.6 * np.abs([*lower[-1:], *higher[:1]] - edge) if len(lower) + len(higher) else [0]
        threshold = find_shortest_decimal(float(edge - gaps[0]), float(edge + gaps[-1]))
        return Condition(statistic, is_above, threshold)


def _get_preference(statistic: Statistic, length: float) -> float:
    if statistic.name not in INTERVAL_STATISTICS:
        return _PREFERENCES.get(statistic.name, 1 - _INTERVAL_PENALTY)
    start, stop = statistic.parameters
    return 1 - _INTERVAL_PENALTY * round(np.log2(length / (stop - start)))


def _compute_bin_edges(values: np.ndarray) -> np.ndarray:
    """Return each row's sorted edges: half evenly spaced between its tails, half at quantiles."""
    ordered, n_cases, half = np.sort(values), values.shape[1], _N_EDGES // 2
    steps, tail = (np.arange(half) + 0.5) / half, min(n_cases // 100, 3) + (n_cases > 20)
    low, high = ordered[:, tail, None], ordered[:, -1 - tail, None]
    ranks = (steps * (n_cases - 1)).astype(int)
    quantiles = ordered[:, ranks] / 2 + ordered[:, ranks + 1] / 2
    return np.sort(np.hstack([low * (1 - steps) + high * steps, quantiles]))


def _screen_statistics(
    statistics: list[Statistic], values: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return the non-constant rows, at most `_MAX_PAIR_STATISTICS` per pairwise name."""
    spans, names = np.ptp(values, axis=1), np.array([statistic.name for statistic in statistics])
    is_kept = spans > 1e-9 * np.abs(values).max(axis=1)
    for name in ("correlation", "order", "pattern"):
        rows = np.flatnonzero(is_kept & (names == name))
        z = values[rows] - values[rows].mean(axis=1, keepdims=True)
        scores = (np.square(z @ labels) / (labels.sum(axis=0) + 1e-9)).max(axis=1) / z.var(axis=1)
        is_kept[rows[np.argsort(-scores.round(6), kind="stable")[_MAX_PAIR_STATISTICS:]]] = False
    return np.flatnonzero(is_kept) if is_kept.any() else np.arange(1)
