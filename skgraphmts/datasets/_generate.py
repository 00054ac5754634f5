"""Synthetic datasets with known ground truth."""

from itertools import chain, combinations, islice
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..utils._parameters import check_integer, check_real


def make_coupled_channels(
    n_cases: int = 200,
    n_channels: int = 8,
    n_timepoints: int = 128,
    n_classes: int = 4,
    *,
    correlation: float = 0.7,
    return_pairs: bool = False,
    random_state: Any = None,
) -> tuple[np.ndarray, ...]:
    """Generate cases whose class determines only which two channels are correlated.

    Every channel is white Gaussian noise of variance 1, so no feature of a single channel
    depends on the class. Class 0 couples channels 0 and 1, class 1 channels 2 and 3,
    and so on; pairs share channels only after all disjoint pairs are used.

    Parameters
    ----------
    n_cases, n_channels, n_timepoints : int
        The shape of `X`.
    n_classes : int, default=4
        At most the number of pairs of channels. Classes are balanced and shuffled.
    correlation : float in [-1, 1], default=0.7
        The correlation between the two coupled channels.
    return_pairs : bool, default=False
        Also return each class's two channels.
    random_state : int, RandomState or None

    Returns
    -------
    X : ndarray of shape (n_cases, n_channels, n_timepoints)
    y : ndarray of shape (n_cases,)
    pairs : ndarray of shape (n_classes, 2)
        Returned only if `return_pairs` is True.

    Examples
    --------
    >>> X, y = make_coupled_channels(n_timepoints=10_000, random_state=0)
    >>> case = X[y == 1][0]
    >>> np.corrcoef(case[2], case[3])[0, 1].round(1)
    np.float64(0.7)
    """
    check_integer("n_cases", n_cases)
    check_integer("n_channels", n_channels, 2)
    check_integer("n_timepoints", n_timepoints)
    check_integer("n_classes", n_classes)
    check_real("correlation", correlation, -1, 1, brackets="[]")
    disjoint = [(i, i + 1) for i in range(0, n_channels - 1, 2)]
    others = (pair for pair in combinations(range(n_channels), 2) if pair not in disjoint)
    pairs = np.array(list(islice(chain(disjoint, others), n_classes)))
    if len(pairs) < n_classes:
        raise ValueError(
            f"n_classes must be at most {len(pairs)}, the number of pairs among {n_channels}"
            f" channels, got {n_classes}."
        )

    rng = check_random_state(random_state)
    y = rng.permutation(np.arange(n_cases) % n_classes)
    X = rng.standard_normal((n_cases, n_channels, n_timepoints))
    cases, (source, target) = np.arange(n_cases), pairs[y].T
    independent_noise = np.sqrt(1 - correlation**2) * X[cases, target]
    X[cases, target] = correlation * X[cases, source] + independent_noise
    return (X, y, pairs) if return_pairs else (X, y)
