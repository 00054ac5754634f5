"""The kernels that grow and apply extremely randomised trees.

A tree is a slice of flat node arrays. An inner node sends a case to the node ``child`` if its
feature is at most the threshold, and to ``child + 1`` otherwise. A leaf has the feature -1.
"""

import numpy as np

from ..utils._kernel import compile_kernel

_ZERO, _TINY = np.float32(0), np.float32(1e-20)
_REGRESSION_LEAF_SIZE = 4


@compile_kernel(fastmath=True)
def _draw_thresholds(
    X: np.ndarray, cases: np.ndarray, first: int, draws: np.ndarray, work: np.ndarray
) -> None:
    """Write a uniform threshold within each candidate feature's range to ``work[0]``."""
    low, high, n = work[0], work[1], work.shape[1]
    row = X[cases[0], first:]
    for j in range(n):
        low[j] = high[j] = row[j]
    for case in cases[1:]:
        row = X[case, first:]
        for j in range(n):
            low[j], high[j] = min(low[j], row[j]), max(high[j], row[j])
    for j in range(n):
        low[j] += draws[j] * (high[j] - low[j])


@compile_kernel(fastmath=True)
def _sum_classes(
    X: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    cases: np.ndarray,
    first: int,
    work: np.ndarray,
) -> None:
    """Write each child's total weight and its sum of squared class weights to `work`.

    The cases are sorted by class, so one class at a time is counted for all candidates at once.
    """
    thresholds, left, right, n = work[0], work[1], work[2], work.shape[1]
    left_sum, right_sum, left_squares, right_squares = work[3], work[4], work[5], work[6]
    for j in range(n):
        left[j] = right[j] = left_sum[j] = right_sum[j] = left_squares[j] = right_squares[j] = 0
    for i in range(len(cases)):
        row, weight = X[cases[i], first:], weights[cases[i]]
        for j in range(n):
            left_weight = weight if row[j] <= thresholds[j] else _ZERO
            left[j] += left_weight
            right[j] += weight - left_weight
        if i + 1 == len(cases) or codes[cases[i + 1]] != codes[cases[i]]:
            for j in range(n):
                left_sum[j] += left[j]
                left_squares[j] += left[j] * left[j]
                left[j] = 0
            for j in range(n):
                right_sum[j] += right[j]
                right_squares[j] += right[j] * right[j]
                right[j] = 0


@compile_kernel(fastmath=True)
def _sum_targets(
    X: np.ndarray,
    targets: np.ndarray,
    mean: np.ndarray,
    weights: np.ndarray,
    cases: np.ndarray,
    first: int,
    work: np.ndarray,
) -> None:
    """Write each child's total weight and its squared sums of ``targets - mean`` to `work`."""
    thresholds, left, n = work[0], work[1], work.shape[1]
    left_sum, right_sum, left_squares, right_squares = work[3], work[4], work[5], work[6]
    for j in range(n):
        left_squares[j] = right_squares[j] = _TINY
    for k in range(targets.shape[1]):
        for j in range(n):
            left[j] = left_sum[j] = right_sum[j] = 0
        for case in cases:
            row, weight = X[case, first:], weights[case]
            offset = np.float32(targets[case, k] - mean[k])
            for j in range(n):
                left_weight = weight if row[j] <= thresholds[j] else _ZERO
                left[j] += left_weight * offset
                left_sum[j] += left_weight
                right_sum[j] += weight - left_weight
        for j in range(n):  # The sums of the two children differ only in sign.
            right_squares[j] = left_squares[j] = left_squares[j] + left[j] * left[j]


@compile_kernel(fastmath=True)
def _find_best_split(work: np.ndarray) -> int:
    """Return the candidate with the minimum squared error, or -1 if none splits the node.

    For classes, the squared error is the Gini impurity.
    """
    left, n = work[1], work.shape[1]
    left_sum, right_sum, left_squares, right_squares = work[3], work[4], work[5], work[6]
    for j in range(n):
        purity = left_squares[j] / (left_sum[j] + _TINY) + right_squares[j] / (right_sum[j] + _TINY)
        left[j] = purity if min(left_sum[j], right_sum[j]) > 0 else _ZERO
    best, highest = -1, _ZERO
    for j in range(n):
        if left[j] > highest:
            best, highest = j, left[j]
    return best


@compile_kernel()
def _partition_cases(
    X: np.ndarray, cases: np.ndarray, column: int, threshold: float, scratch: np.ndarray
) -> int:
    """Stably move the cases with values <= `threshold` to the front, and return their count."""
    n_left = n_right = 0
    for case in cases:
        is_left = X[case, column] <= threshold
        cases[n_left] = scratch[n_right] = case
        n_left += is_left
        n_right += not is_left
    for i in range(n_right):
        cases[n_left + i] = scratch[i]
    return n_left


@compile_kernel()
def grow_tree(
    X: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    cases: np.ndarray,
    is_regression: bool,
    n_candidates: int,
    draws: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Split the cases until each leaf has one target, or cases with identical features.

    A node's candidates are neighbouring columns from a random start, so that the loops over them
    are vectorised. The caller shuffles the columns.

    Parameters
    ----------
    X : float32 ndarray of shape (n_cases, n_features + n_candidates)
        The last `n_candidates` columns repeat the first columns, so that every feature is drawn
        equally often.
    codes : int ndarray of shape (n_cases,)
    weights : float32 ndarray of shape (n_cases,)
    targets : ndarray of shape (n_cases, n_outputs)
    cases : int ndarray
        The training row indices, sorted by `codes`. The array is reordered in place.
    is_regression : bool
        Whether the targets are continuous. A node of up to 4 cases is then also a leaf.
    n_candidates : int
    draws : float32 ndarray
        A pool of uniform numbers, from which each node takes a slice for its thresholds.
    starts : ndarray of shape (2 * len(cases), 2)
        Uniform numbers that set the offset of each node's slice of columns and of `draws`.

    Returns
    -------
    features, thresholds, children : ndarray of shape (n_nodes,)
    values : ndarray of shape (n_nodes, n_outputs)
        The weighted mean of the targets of the node's cases.
    """
    size, n_features = 2 * len(cases), X.shape[1] - n_candidates
    features, children = np.empty(size, np.int32), np.empty(size, np.int32)
    thresholds, values = np.zeros(size, np.float32), np.zeros((size, targets.shape[1]), np.float32)
    begins, ends, scratch = np.empty(size, np.int32), np.empty(size, np.int32), cases.copy()
    work = np.empty((7, n_candidates), np.float32)
    begins[0], ends[0], node, n_nodes = 0, len(cases), 0, 1
    while node < n_nodes:
        members, total = cases[begins[node] : ends[node]], 0.0
        for case in members:
            total += weights[case]
        for case in members:
            for k in range(targets.shape[1]):
                values[node, k] += targets[case, k] * (weights[case] / total)
        features[node] = children[node] = -1
        first = int(starts[node, 0] * n_features)
        node_draws = draws[int(starts[node, 1] * (len(draws) - n_candidates)) :]
        n_untried = n_features if codes[members[0]] != codes[members[-1]] else 0
        while n_untried > 0 and not (is_regression and len(members) <= _REGRESSION_LEAF_SIZE):
            _draw_thresholds(X, members, first, node_draws, work)
            if is_regression:
                _sum_targets(X, targets, values[node], weights, members, first, work)
            else:
                _sum_classes(X, codes, weights, members, first, work)
            best = _find_best_split(work)
            if best >= 0:
                middle = begins[node] + _partition_cases(
                    X, members, first + best, work[0, best], scratch
                )
                features[node], thresholds[node] = (first + best) % n_features, work[0, best]
                children[node] = n_nodes
                begins[n_nodes], ends[n_nodes] = begins[node], middle
                begins[n_nodes + 1], ends[n_nodes + 1] = middle, ends[node]
                n_nodes += 2
                break
            first, n_untried = (first + n_candidates) % n_features, n_untried - n_candidates
        node += 1
    return features[:node], thresholds[:node], children[:node], values[:node]


@compile_kernel()
def sum_leaves(
    X: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Return the sum over trees of the values in each case's leaf."""
    out = np.zeros((len(X), values.shape[1]))
    for root in roots:
        for case in range(len(X)):
            node = root
            while features[node] >= 0:
                node = root + children[node] + (X[case, features[node]] > thresholds[node])
            for k in range(values.shape[1]):
                out[case, k] += values[node, k]
    return out


@compile_kernel()
def sum_paths(
    X: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """Return the contribution of each feature's splits to the value of each case's target."""
    out = np.zeros(X.shape)
    for root in roots:
        for case in range(len(X)):
            node, target = root, targets[case]
            while features[node] >= 0:
                child = root + children[node] + (X[case, features[node]] > thresholds[node])
                out[case, features[node]] += values[child, target] - values[node, target]
                node = child
    return out


@compile_kernel()
def sum_weighted_splits(
    X: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return the sum of the changes in value along each case's paths, weighted by feature."""
    out = np.zeros((len(X), values.shape[1]))
    for root in roots:
        for case in range(len(X)):
            node = root
            while features[node] >= 0:
                feature = features[node]
                child = root + children[node] + (X[case, feature] > thresholds[node])
                for k in range(values.shape[1]):
                    out[case, k] += weights[case, feature] * (values[child, k] - values[node, k])
                node = child
    return out
