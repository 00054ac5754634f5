"""Adapters that expose skgraphmts estimators through aeon's interface."""

import warnings
from typing import Any

import numpy as np
from aeon.base import BaseAeonEstimator, BaseCollectionEstimator
from aeon.classification import BaseClassifier
from aeon.regression import BaseRegressor
from sklearn.base import clone
from sklearn.utils import get_tags

from ..base._estimator import SeriesEstimator
from ..data._info import NO_INFO, SeriesInfo
from ..data._labels import check_case_order
from ..data._reading import is_labelled, split_labelled
from ..data._validation import check_series
from ..data._xarray import as_labelled
from ..heads._wide_ridge import WideRidgeClassifier, WideRidgeRegressor
from ..training._targets import get_task_type
from ..ztime._transformer import ZTimeTransformer
from ._adapters import supports_labelled_input
from ._pipeline import Pipeline
from ._structure import EstimatorAdapter, flatten_steps

_SHAPE_TAGS = ("capability:univariate", "capability:multivariate", "capability:unequal_length")


class _Adapter(EstimatorAdapter, BaseCollectionEstimator):
    """Base of the adapters. It precedes aeon's base class in the MRO, and extends its methods."""

    _tags = {"X_inner_type": ["np-list", "numpy3D"], **dict.fromkeys(_SHAPE_TAGS, True)}  # noqa: RUF012

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        super().__init__()

    def get_tags(self) -> dict[str, Any]:
        """Return aeon's tags, with the capabilities of the current `estimator`."""
        return super().get_tags() | _get_capability_tags(self.estimator) | self._tags_dynamic

    def _check_X(self, X: Any) -> dict[str, Any]:
        with warnings.catch_warnings():
            # skgraphmts estimators support constant channels and small units, such as teslas.
            warnings.filterwarnings("ignore", ".*very little variation")
            return super()._check_X(X)

    @property
    def training_info(self) -> SeriesInfo:
        """The channel names, units and sampling rate of the training data, if available."""
        return getattr(self, "training_info_", NO_INFO)

    def _fit_setup(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        if is_labelled(X):
            check_case_order(y, split_labelled(X)[1].ids, "y")
        return super()._fit_setup(X, y)

    def _preprocess_collection(self, X: Any, store_metadata: bool = True) -> Any:
        values, info = split_labelled(X, self.training_info, type(self).__name__)
        if not info.is_labelled:
            return super()._preprocess_collection(X, store_metadata)
        if store_metadata:
            self.training_info_ = info.drop_case_fields()
        series = check_series(values, allow_gaps=True)  # This removes any padding.
        values = (
            values
            if isinstance(series, np.ndarray) and series.shape == np.shape(values)
            else [*map(np.array, series)]
        )
        values = super()._preprocess_collection(values, store_metadata)
        return as_labelled(values, info) if supports_labelled_input(self.estimator) else values

    def _check_shape(self, X: Any) -> None:
        super()._check_shape(split_labelled(X)[0])

    def score(self, X: Any, y: Any, *args: Any, **kwargs: Any) -> float:
        """Return aeon's score, by default the accuracy or R²."""
        if is_labelled(X):
            values, info = split_labelled(X)
            check_case_order(y, info.ids, "y")
            X = as_labelled(values, info)
        return super().score(X, y, *args, **kwargs)

    def _fit(self, X: Any, y: np.ndarray) -> None:
        if get_task_type(self.estimator) != get_task_type(self):
            raise TypeError(
                f"estimator must be a {get_tags(self).estimator_type}, or a pipeline or search that"
                f" ends in one, got {self.estimator!r}."
            )
        self.estimator_ = clone(self.estimator).fit(X, y)

    def _predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X)


class AeonClassifier(_Adapter, BaseClassifier):
    """Adapt a skgraphmts classifier, pipeline or search to aeon's classifier interface.

    aeon's ensembles accept only aeon classifiers. Wrap the outermost estimator. aeon's ``fit`` has
    no ``groups`` parameter, but the groups, channel names and sampling rate of labelled data are
    passed to `estimator`.

    The capability tags are derived from the steps: missing values are accepted if the first step
    is a `GapInterpolator`, and the limits of any aeon step apply.

    Parameters
    ----------
    estimator : classifier
        The estimator to clone and fit. Set its seed with ``estimator__random_state``, or
        with aeon's ``clone(seed)``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone.

    Examples
    --------
    >>> from skgraphmts import AutoGraphClassifier, load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> AeonClassifier(AutoGraphClassifier()).fit(X, y).score(X_test, y_test)
    1.0
    """

    def _predict_proba(self, X: Any) -> np.ndarray:
        if hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.predict_proba(X)
        return super()._predict_proba(X)

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"estimator": Pipeline([ZTimeTransformer(), WideRidgeClassifier()])}


class AeonRegressor(_Adapter, BaseRegressor):
    """Adapt a skgraphmts regressor, pipeline or search to aeon's regressor interface.

    The regression counterpart of `AeonClassifier`. aeon supports only one target.

    Parameters
    ----------
    estimator : regressor
        The estimator to clone and fit.

    Attributes
    ----------
    estimator_ : regressor
        The fitted clone, which also has ``predict_interval``.

    Examples
    --------
    >>> from skgraphmts import GraphRidgeRegressor, load_dataset
    >>> X, y, X_test, _ = load_dataset("CardanoSentiment")
    >>> AeonRegressor(GraphRidgeRegressor()).fit(X, y).predict(X_test).shape
    (33,)
    """

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"estimator": Pipeline([ZTimeTransformer(), WideRidgeRegressor()])}


def _get_capability_tags(estimator: Any) -> dict[str, bool]:
    steps = [step for step in flatten_steps(estimator) if hasattr(step, "__sklearn_tags__")]
    if not steps:
        return {}
    aeon_steps = [step for step in steps if isinstance(step, BaseAeonEstimator)]
    tags = {tag: all(step.get_tag(tag) for step in aeon_steps) for tag in _SHAPE_TAGS}
    tags["capability:unequal_length"] &= isinstance(steps[0], SeriesEstimator | BaseAeonEstimator)
    tags["capability:missing_values"] = get_tags(steps[0]).input_tags.allow_nan
    tags["non_deterministic"] = any(get_tags(step).non_deterministic for step in steps)
    return tags
