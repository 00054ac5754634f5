"""Traversal of nested estimators.

`get_inner_steps` and `flatten_steps` follow the data through pipelines, searches and adapters.
`iter_estimators` follows the parameters.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from ..base._protocols import Composite
from ..data._info import NO_INFO, SeriesInfo
from ..utils._description import is_estimator


class EstimatorAdapter:
    """Mixin that marks an adapter, which fits a clone of ``estimator`` as ``estimator_``."""

    estimator: Any


def get_inner_steps(model: Any, *, fitted: bool = False) -> list[Any] | None:
    """Return the direct steps of a pipeline, search or adapter, or None for any other model.

    The only step of a search or an adapter is its `estimator` or, if `fitted`, the fitted clone.
    """
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps if not isinstance(step, str | None)]
    if not isinstance(model, BaseSearchCV | EstimatorAdapter):
        return None
    attribute = "best_estimator_" if isinstance(model, BaseSearchCV) else "estimator_"
    attribute = attribute if fitted else "estimator"
    return [getattr(model, attribute)] if hasattr(model, attribute) else None


def flatten_steps(model: Any, *, fitted: bool = False) -> list[Any]:
    """Return the leaves of `get_inner_steps`, in the order in which they are applied."""
    if isinstance(model, str | None):
        return []
    if (steps := get_inner_steps(model, fitted=fitted)) is None:
        return [model]
    return [leaf for step in steps for leaf in flatten_steps(step, fitted=fitted)]


def expand_steps(model: Any, *, first_member: bool = False) -> list[Any]:
    """Return a fitted model's `flatten_steps`, with a final `Composite` replaced by its steps.

    With `first_member`, a final meta-estimator is replaced by the steps of its first member.
    """
    steps = flatten_steps(model, fitted=True)
    if steps and isinstance(steps[-1], Composite):
        return [*steps[:-1], *steps[-1].unfold()]
    if steps and first_member and (member := _get_first_member(steps[-1])) is not None:
        return [*steps[:-1], *expand_steps(member, first_member=True)]
    return steps


def _get_first_member(model: Any) -> Any:
    """Return the first fitted member of a meta-estimator, or None if `model` has none."""
    if hasattr(model, "calibrated_classifiers_"):
        return model.calibrated_classifiers_[0].estimator
    if isinstance(members := getattr(model, "estimators_", None), list):
        return members[0] if members else None
    return getattr(model, "estimator" if isinstance(model, FrozenEstimator) else "estimator_", None)


def get_leading_steps(model: Any, predicate: Callable[[Any], bool]) -> list[Any]:
    """Return the longest prefix of a pipeline's non-final steps that satisfies `predicate`."""
    steps = model.steps[:-1] if isinstance(model, Pipeline) else []
    return list(takewhile(predicate, (step for _, step in steps)))


def get_training_info(model: Any) -> SeriesInfo:
    """Return the channel names, units and sampling rate of the training data of `model`."""
    while model is not None:
        if (info := getattr(model, "training_info", NO_INFO)).is_labelled:
            return info
        steps = get_inner_steps(model, fitted=True)
        # A search from another library is not a BaseSearchCV.
        model = steps[0] if steps else getattr(model, "best_estimator_", _get_first_member(model))
    return NO_INFO


def find_final_estimator(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the last step of a fitted model, and `X` transformed by the preceding steps."""
    while steps := get_inner_steps(model, fitted=True):
        if isinstance(model, Pipeline) and len(model) > 1:
            X = model[:-1].transform(X)
        model = steps[-1]
    return model, X


def predict_default_intervals(model: Any, X: Any) -> np.ndarray | None:
    """Return the 90% intervals, ``(n_cases, n_targets, 2)``, or None if `model` has none."""
    if not getattr(flatten_steps(model, fitted=True)[-1], "has_intervals", False):
        return None
    final_estimator, X = find_final_estimator(model, X)
    intervals = final_estimator.predict_interval(X)
    return intervals.reshape(len(intervals), -1, 2)


def find_estimators(value: Any) -> list[Any]:
    """Return the outermost estimators and splitters in `value`, such as a parameter grid."""
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return [member for item in items for member in find_estimators(item)]
    return [value] if is_estimator(value) or hasattr(value, "get_n_splits") else []


def iter_estimators(value: Any) -> Iterator[Any]:
    """Yield the estimators and splitters in `value`, at any depth."""
    for member in find_estimators(value):
        yield member
        if is_estimator(member):
            yield from iter_estimators(member.get_params(deep=False))
