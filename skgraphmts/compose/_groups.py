"""Fitting of any estimator with group-aware inner cross-validation."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ._structure import EstimatorAdapter, iter_estimators

# The meta-estimators whose parameter `cv` splits the cases.
_CROSS_VALIDATING = (
    BaseSearchCV,
    CalibratedClassifierCV,
    StackingClassifier,
    StackingRegressor,
    TunedThresholdClassifierCV,
)


def fit_with_groups(model: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> Any:
    """Fit `model`, and pass `groups` to every nested estimator and splitter that accepts it."""
    if groups is None:
        return model.fit(X, y)
    if isinstance(model, EstimatorAdapter):  # aeon's fit has no `groups` parameter.
        model = model.estimator
    if has_fit_parameter(model, "groups"):
        return model.fit(X, y, groups=groups)
    for estimator in iter_estimators(model):
        if isinstance(estimator, _CROSS_VALIDATING) and isinstance(estimator.cv, Integral | None):
            estimator.cv = (GroupKFold if is_regressor(model) else StratifiedGroupKFold)(
                min(estimator.cv or 5, len(np.unique(groups)))
            )
    with config_context(enable_metadata_routing=True):
        if _is_requesting_groups(model):
            return model.fit(X, y, groups=groups)
    return model.fit(X, y)


def _is_requesting_groups(model: Any) -> bool:
    try:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # aeon's estimators do not support metadata routing.
        return False
