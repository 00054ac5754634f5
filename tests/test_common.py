"""The scikit-learn contract, for every public estimator."""

import inspect
import pickle
import random
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils import estimator_checks

from .conftest import make_rhythms
from .estimators import (
    BASE_REPRESENTATIVES,
    DISTINCT_ESTIMATORS,
    DISTINCT_LEARNERS,
    ESTIMATORS,
    LABELLED_ESTIMATORS,
    MATRIX_ESTIMATORS,
    NETWORKS,
    REGRESSORS,
    as_model,
    compute_output,
    is_network,
    make_default_estimator,
    make_small_estimator,
    parametrize_classes,
)

pytestmark = pytest.mark.usefixtures("narrow_encoder")

# A grid search varies the first of these parameters that its model has.
SEARCH_GRIDS = {
    "class_weight": [{0: 3}, "balanced"],
    "max_epochs": [1, 3],
    "n_features": [100, 400],
    "max_features": [5, 50],
    "n_hops": [0, 1],
    "n_trees": [2, 20],
    "window": [0.01, 0.5],
}


def make_training_data():
    """Return cases that are rounded to one decimal, so that their values have ties."""
    X, y = make_rhythms(24, np.random.default_rng(0))
    return X.round(1), y


@cache
def fit_reference(cls):
    """Return an estimator fitted on `make_training_data`, and its output. Do not modify them."""
    X, y = make_training_data()
    estimator = make_small_estimator(cls).fit(X, y)
    return estimator, compute_output(estimator, X)


def get_global_random_state():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return pickle.dumps((random.getstate(), numpy_state, torch.get_rng_state().numpy()))


def test_discovery_finds_the_estimators():
    assert len(ESTIMATORS) >= 43
    assert len(REGRESSORS) >= 12
    assert len(NETWORKS) >= 5
    assert set(NETWORKS) <= set(DISTINCT_ESTIMATORS)
    assert sum(map(is_network, DISTINCT_LEARNERS)) == 2
    assert 12 <= len(BASE_REPRESENTATIVES) < len(ESTIMATORS) / 2


@parametrize_classes(LABELLED_ESTIMATORS + MATRIX_ESTIMATORS)
def test_constructor_only_stores_parameters(cls):
    markers = {name: object() for name in make_default_estimator(cls).get_params(deep=False)}
    assert vars(cls(**markers)) == markers
    assert repr(make_default_estimator(cls)).startswith(f"{cls.__name__}(")
    estimator_checks.check_parameters_default_constructible(
        cls.__name__, make_default_estimator(cls)
    )


@parametrize_classes(LABELLED_ESTIMATORS + MATRIX_ESTIMATORS)
def test_every_parameter_is_documented(cls):
    docstring = inspect.getdoc(cls)
    assert [
        name
        for name in make_default_estimator(cls).get_params(deep=False)
        if f"\n{name} : " not in docstring
    ] == []


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_seeded_fit_is_reproducible_and_has_no_side_effects(cls):
    expected = fit_reference(cls)[1]
    X, y = make_training_data()
    estimator = make_small_estimator(cls)
    params = estimator.get_params()
    # Advance the global generators, so that they differ from those of the reference fit.
    torch.rand(1)
    np.random.random()  # noqa: NPY002
    random_state = get_global_random_state()

    assert estimator.fit(X, y) is estimator
    assert_array_equal(compute_output(estimator, X), expected)

    assert get_global_random_state() == random_state
    assert all(value is params[name] for name, value in estimator.get_params().items())
    for actual, original in zip((X, y), make_training_data(), strict=True):
        assert_array_equal(actual, original)
        assert actual.flags.writeable


@parametrize_classes(ESTIMATORS)
def test_pickle_round_trip(cls):
    estimator, expected = fit_reference(cls)
    restored = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(compute_output(restored, make_training_data()[0]), expected)


@parametrize_classes(ESTIMATORS)
def test_output_for_a_case_is_independent_of_its_batch(cls):
    estimator, expected = fit_reference(cls)
    X, _ = make_training_data()
    assert_allclose(compute_output(estimator, X[5:6]), expected[5:6], atol=1e-6)


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_clone_is_unfitted_and_refit_discards_the_previous_fit(cls):
    fitted, expected = fit_reference(cls)
    X, y = make_training_data()
    estimator = clone(fitted)
    with pytest.raises(NotFittedError):
        compute_output(estimator, X)
    estimator.fit(X[:, :, :11] + 5, np.arange(len(y)) % 3).fit(X, y)
    assert_array_equal(compute_output(estimator, X), expected)


@parametrize_classes(NETWORKS)
def test_different_seeds_give_different_networks(cls):
    X, y = make_training_data()
    network = make_small_estimator(cls, random_state=1).fit(X, y)
    assert not np.array_equal(compute_output(network, X), fit_reference(cls)[1])


@parametrize_classes(
    [cls for cls in ESTIMATORS if "n_jobs" in make_default_estimator(cls).get_params()]
)
def test_output_is_independent_of_n_jobs(cls, data):
    X, y = data[0].round(), data[1]
    assert_array_equal(
        *(compute_output(make_small_estimator(cls, n_jobs=n).fit(X, y), X) for n in (1, 2))
    )


@parametrize_classes(ESTIMATORS)
def test_invalid_parameter_raises_and_preserves_the_fitted_state(cls):
    estimator, expected = deepcopy(fit_reference(cls))
    X, y = make_training_data()
    for name, value in estimator.get_params(deep=False).items():
        if name in ("verbose", "random_state"):
            continue
        with pytest.raises((TypeError, ValueError), match=name):
            estimator.set_params(**{name: "invalid"}).fit(X[..., :9], y)
        estimator.set_params(**{name: value})
    assert_array_equal(compute_output(estimator, X), expected)


@parametrize_classes(BASE_REPRESENTATIVES)
def test_grid_search_applies_each_candidate(cls, data):
    model = as_model(cls, with_network=False)
    name, values = next(
        (name, values)
        for suffix, values in SEARCH_GRIDS.items()
        for name in model.get_params()
        if name.rpartition("__")[2] == suffix
    )
    scoring = "neg_mean_squared_error" if cls in REGRESSORS else "neg_log_loss"
    search = GridSearchCV(model, {name: values}, scoring=scoring, cv=2, error_score="raise")
    scores = search.fit(*data).cv_results_["mean_test_score"]
    assert scores[0] != scores[1]
    best = clone(model).set_params(**{name: values[scores.argmax()]}).fit(*data)
    assert_array_equal(
        compute_output(search.best_estimator_, data[0]), compute_output(best, data[0])
    )


@parametrize_classes(BASE_REPRESENTATIVES)
def test_pandas_output_and_metadata_routing(cls, data):
    groups = np.arange(24) // 4
    model = as_model(cls, with_network=False)
    key = f"{model.steps[-1][0]}__groups" if hasattr(model, "steps") else "groups"
    expected = cross_val_score(model, *data, cv=GroupKFold(2), groups=groups, params={key: groups})
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        scores = cross_val_score(
            model, *data, cv=GroupKFold(2), params={"groups": groups}, error_score="raise"
        )
    assert_array_equal(scores, expected)


@estimator_checks.parametrize_with_checks(
    [make_default_estimator(cls) for cls in MATRIX_ESTIMATORS]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
