"""The strata of `SeriesKFold`, also for integer targets of unknown task."""

import logging
from typing import Any

import numpy as np

from ..data._labels import encode_values, find_fractional_values, is_quantity_like

_LOG = logging.getLogger("skgraphmts")

# With more distinct integers than this, stratified folds consist of short segments.
_MAX_FEW_VALUES = 10


def compute_strata(y: Any, task: str | None, time_order: np.ndarray) -> np.ndarray:
    """Return each case's class index, or zeros if `y` is not a class target.

    Parameters
    ----------
    y : array-like or None
    task : {"classification", "regression"} or None
        Used only if `y` holds integers. For any other `y`, its dtype determines the task.
    time_order : ndarray of shape (n_cases,)
        The indices of the cases in order of time.
    """
    single_stratum = np.zeros(len(time_order), np.intp)
    if y is None or np.ndim(y) != 1:
        return single_stratum
    distinct, codes = encode_values(y, len(time_order), "y")
    if distinct.dtype.kind not in "iuf":
        return codes
    if task == "regression" or len(find_fractional_values(distinct)):
        return single_stratum
    if task == "classification":
        return codes
    is_class_target = _is_class_sequence(distinct, codes[time_order])
    if not is_class_target or len(distinct) > _MAX_FEW_VALUES:
        _LOG.warning(
            "y holds %d distinct integers and its task is unknown. SeriesKFold treats them as"
            " %s. Pass task='classification' or task='regression' to SeriesKFold to specify it.",
            len(distinct),
            "classes, and stratifies" if is_class_target else "continuous, and does not stratify",
        )
    return codes if is_class_target else single_stratum


def _is_class_sequence(distinct: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether to stratify by integers of unknown task, given in order of time.

    Stratifying by a continuous target that drifts separates neighbouring cases, which inflates the
    score. Unstratified folds cannot inflate the score, and degrade a classifier mainly if the cases
    are sorted by class. Folds are therefore stratified only if the values are sorted, or have low
    cardinality and no drift.
    """
    value_count = len(distinct)
    if value_count <= 2:
        return True
    if 2 * value_count > len(codes) or is_quantity_like(distinct, len(codes)):
        return False
    runs = codes[np.diff(codes, prepend=-1) != 0]
    steps = np.diff(runs)
    if value_count > _MAX_FEW_VALUES and abs(steps.sum()) == np.abs(steps).sum():
        return distinct[runs[0]] in (0, 1)  # Class codes start there; other monotone values drift.
    transition_count = len(np.unique(runs[:-1] * value_count + runs[1:]))
    if transition_count == len(np.unique(runs[:-1])):  # One successor each: sorted or cyclic.
        return True
    return value_count <= _MAX_FEW_VALUES and not _has_small_steps(codes, value_count)


def _has_small_steps(codes: np.ndarray, value_count: int) -> bool:
    """Return whether `codes` change by at most half the mean step of a random order."""
    steps = np.abs(np.diff(codes))
    return bool(steps[steps > 0].mean() <= max(1, (value_count + 1) / 6))


def is_drifting_quantity(y: np.ndarray) -> bool:
    """Return whether targets, in order of time, are numbers that move between adjacent values."""
    if y.ndim != 1 or y.dtype.kind not in "iuf":
        return False
    distinct, codes = np.unique(y, return_inverse=True)
    return not _is_class_sequence(distinct, codes) and _has_small_steps(codes, len(distinct))
