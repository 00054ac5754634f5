"""Discovery of the public estimators, and factories of small instances.

A contract test takes the shortest of these lists that reaches the code under test. All are
discovered, so a new estimator needs no entry.

``ESTIMATORS``
    Every class. For checks that are cheap, or that share one fit.
``DISTINCT_ESTIMATORS``
    Each network architecture for one task only. For the numerical behaviour of each estimator.
``DISTINCT_LEARNERS``
    One network for each task. For what a model does with its targets and weights.
``BASE_REPRESENTATIVES``
    One class for each implementation of ``fit``. For code in base classes, such as validation.
"""

import inspect
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.utils import get_tags

import skgraphmts
from skgraphmts import (
    FixedAdjacency,
    FunctionAdjacency,
    GCNClassifier,
    GraphBatch,
    NodeTransformer,
    Pipeline,
    SegmentBatch,
    WideRidgeClassifier,
    ZTimeTransformer,
)
from skgraphmts.gnn import GNNClassifier


def compute_squared_cosine(case):
    return cosine_similarity(case - case[:, :1]) ** 2


_REQUIRED_PARAMS = {
    NodeTransformer: {"transformer_or_function": partial(np.quantile, q=[0.1, 0.9])},
    skgraphmts.BandpassFilter: {"low": 2, "high": 20, "sfreq": 100},
    FunctionAdjacency: {"function": compute_squared_cosine},
    skgraphmts.DistanceAdjacency: {"positions": [[0, 0], [0, 1], [1, 1], [3, 1]]},
    FixedAdjacency: {"matrix": np.arange(16).reshape(4, 4)},
}


def make_default_estimator(cls):
    """Build an estimator with its default parameters."""
    return cls(**_REQUIRED_PARAMS.get(cls, {}))


_WRAPPERS = (Pipeline, skgraphmts.AeonClassifier, skgraphmts.AeonRegressor)
_PUBLIC = [getattr(skgraphmts, name) for name in skgraphmts.__all__]
_ALL = [
    item
    for item in _PUBLIC
    if isinstance(item, type) and issubclass(item, BaseEstimator) and item not in _WRAPPERS
]
#: Estimators of series. The others take matrices, so scikit-learn's checks apply to them.
LABELLED_ESTIMATORS = [
    cls for cls in _ALL if get_tags(make_default_estimator(cls)).input_tags.three_d_array
]
MATRIX_ESTIMATORS = [cls for cls in _ALL if cls not in LABELLED_ESTIMATORS]
#: The estimators that also accept plain arrays, which have no domains to align.
ESTIMATORS = [
    cls for cls in LABELLED_ESTIMATORS if not make_default_estimator(cls).depends_on_batch
]
CLASSIFIERS = [cls for cls in ESTIMATORS if is_classifier(make_default_estimator(cls))]
REGRESSORS = [cls for cls in ESTIMATORS if is_regressor(make_default_estimator(cls))]
MODELS = CLASSIFIERS + REGRESSORS
NETWORKS = [cls for cls in ESTIMATORS if issubclass(cls, GNNClassifier)]
#: One regressor for each training algorithm.
REGRESSOR_FAMILIES = [
    skgraphmts.AutoGraphRegressor,
    skgraphmts.ZTimeRegressor,
    skgraphmts.GCNRegressor,
]


def is_network(cls):
    return "max_epochs" in make_default_estimator(cls).get_params()


def select_first_by_key(classes, get_key):
    """Return the first of `classes` for each value of ``get_key(cls)``."""
    first_by_key = {}
    for cls in classes:
        first_by_key.setdefault(get_key(cls), cls)
    return list(first_by_key.values())


def _get_implementation_key(cls):
    methods = (getattr(cls, name, None) for name in ("fit", "transform"))
    return *map(inspect.unwrap, methods), cls in CLASSIFIERS, cls in REGRESSORS


DISTINCT_ESTIMATORS = select_first_by_key(
    ESTIMATORS, lambda cls: "network" if is_network(cls) and cls in REGRESSORS else cls
)
DISTINCT_LEARNERS = select_first_by_key(
    MODELS, lambda cls: ("network", cls in REGRESSORS) if is_network(cls) else cls
)
BASE_REPRESENTATIVES = select_first_by_key(ESTIMATORS, _get_implementation_key)

_SMALL_PARAMS = {
    "max_epochs": 3,
    "hidden_dim": 8,
    "max_features": 50,
    "n_segments": 2,
    "n_features": 400,
}
_SMALL_PARAMS |= {"n_trees": 20, "max_rules": 3}
_SMALL_PARAMS |= {"random_state": 0, "device": "cpu"}


def parametrize_classes(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def make_small_estimator(cls, **params):
    """Return a seeded estimator with parameters that make its fit fast."""
    estimator = make_default_estimator(cls)
    names = estimator.get_params().keys() & _SMALL_PARAMS
    return estimator.set_params(**{name: _SMALL_PARAMS[name] for name in names} | params)


def make_accurate_regressor(cls, **params):
    """Return a small regressor that trains long enough to learn an easy target."""
    if is_network(cls):
        params = {"max_epochs": 25, "encoder": "linear", "lr": 0.02} | params
    return make_small_estimator(cls, **params)


def as_model(cls, *, with_network=True):
    """Return a small classifier or regressor that is the estimator, or has it as its first step."""
    if cls in MODELS:
        return make_small_estimator(cls)
    X = make_data_array(np.random.default_rng(0).normal(size=(4, 4, 9)), domain=0)
    result = make_small_estimator(cls).fit_transform(X, [0, 1, 0, 1])
    if isinstance(result, SegmentBatch):
        return Pipeline([make_small_estimator(cls), ZTimeTransformer(), WideRidgeClassifier()])
    if sparse.issparse(result):
        head = WideRidgeClassifier()
    elif with_network or getattr(result, "learned_edges", None) is not None:
        head = make_small_estimator(GCNClassifier, encoder="linear")
    else:
        head = skgraphmts.GraphRidgeClassifier()
    return Pipeline([make_small_estimator(cls), head])


def compute_output(estimator, X):
    """Return a fitted estimator's output for X as a matrix with one row per case."""
    if is_classifier(estimator):
        return estimator.predict_proba(X)
    if is_regressor(estimator):
        return estimator.predict_interval(X).reshape(-1, 2)
    result = estimator.transform(X)
    if sparse.issparse(result):
        return result.toarray()
    if isinstance(result, GraphBatch):
        arrays = [array for array in (result.nodes, *result.layers.values()) if array is not None]
        return np.hstack([array.reshape(len(result), -1) for array in arrays])
    if isinstance(result, SegmentBatch):
        selection = np.hstack([(*s.channels, *sum(s.streams, ())) for s in result.segments])
        return np.array([[*case.sum(axis=1), *selection] for case in result.series])
    return np.array([case.sum(axis=1) for case in result])


def make_data_array(X, names=None, **coords):
    """Return X as a DataArray. Each 1D value in `coords` is a coordinate along ``case``."""
    coords = {
        key: ("case", value) if np.ndim(value) == 1 else value for key, value in coords.items()
    }
    return xr.DataArray(
        X, coords | ({} if names is None else {"channel": list(names)}), ["case", "channel", "time"]
    )
