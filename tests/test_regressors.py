"""Targets, predictions and intervals of the regressors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score

import skgraphmts as sg

from .conftest import make_levels
from .estimators import (
    DISTINCT_LEARNERS,
    REGRESSOR_FAMILIES,
    REGRESSORS,
    make_accurate_regressor,
    make_data_array,
    make_small_estimator,
    parametrize_classes,
)


@parametrize_classes([cls for cls in DISTINCT_LEARNERS if cls in REGRESSORS])
def test_multiple_targets_with_extreme_scales_and_outliers(cls, regression_train, regression_test):
    def make_targets(X, y):
        return pd.DataFrame({"tiny": 1e-40 * y, "huge": 1e40 * X[:, 0].mean(axis=1) - 1e42})

    y = make_targets(*regression_train)
    y.iloc[[3, 50], 0] = [1.0, -1e-30]
    model = make_accurate_regressor(cls).fit(regression_train[0], y)
    predicted, intervals = (
        model.predict(regression_test[0]),
        model.predict_interval(regression_test[0]),
    )
    expected = make_targets(*regression_test).to_numpy()
    assert r2_score(expected[:, 0] * 1e40, predicted[:, 0] * 1e40) > 0.7
    assert np.corrcoef(expected[:, 1], predicted[:, 1])[0, 1] > 0.2
    assert intervals.shape == (300, 2, 2)
    is_covered = (intervals[..., 0] <= expected) & (expected <= intervals[..., 1])
    assert is_covered.mean(axis=0).min() > 0.75
    assert model.target_scale_.labels == ["tiny", "huge"]


@parametrize_classes(REGRESSOR_FAMILIES)
@pytest.mark.usefixtures("narrow_encoder")
def test_predictions_have_the_shape_of_y_and_follow_its_unit(
    cls, regression_train, regression_test
):
    X, y = regression_train
    expected = make_small_estimator(cls).fit(X, y).predict(regression_test[0])
    assert expected.shape == (300,)
    assert_allclose(
        make_small_estimator(cls).fit(X, y[:, None]).predict(regression_test[0]), expected[:, None]
    )
    assert_allclose(
        make_small_estimator(cls).fit(X, 1024 * y).predict(regression_test[0]),
        1024 * expected,
        rtol=1e-4,
    )
    assert_array_equal(
        make_small_estimator(cls).fit(X, np.full(100, 7)).predict_interval(regression_test[0]), 7
    )


@parametrize_classes(REGRESSOR_FAMILIES)
def test_intervals_cover_new_groups(cls, rng):
    def make_study(n_groups):
        # The per-group offset is a confounder, which a model can memorize for training groups only.
        X, y = make_levels(8 * n_groups, rng)
        groups = np.arange(len(y)) // 8
        X[:, 0] += 3 * rng.normal(size=(n_groups, 20))[groups]
        return make_data_array(X, group=groups), y + 10 * rng.normal(size=n_groups)[groups]

    model, (X, y) = make_accurate_regressor(cls).fit(*make_study(50)), make_study(150)
    for coverage, (min_coverage, max_coverage) in {0.5: (0.35, 0.68), 0.9: (0.82, 0.99)}.items():
        low, high = model.predict_interval(X, coverage).T
        assert min_coverage < np.mean((low <= y) & (y <= high)) < max_coverage
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(X, 90)


def test_intervals_are_wider_where_errors_are_larger(rng):
    x = rng.uniform(0, 1, (600, 1))
    model = sg.WideRidgeRegressor().fit(x, x[:, 0] * (10 + rng.normal(size=600)))
    narrow, wide = np.diff(model.predict_interval([[0.1], [0.9]]))[:, 0]
    assert wide > 3 * narrow


@parametrize_classes(REGRESSOR_FAMILIES)
def test_interval_spans_the_target_range_if_all_channels_are_invalid(
    cls, regression_train, regression_test
):
    model, X = make_accurate_regressor(cls).fit(*regression_train), regression_test[0][:20]
    low, high = model.predict_interval(1000 * X).T
    assert low.max() < 102 < 148 < high.min()
    assert set(sg.novelty(model, X * [[1], [1], [1000]])["channel"]) == {"channel 2"}


def test_novelty_of_a_pattern_regressor_names_the_channel(regression_train, regression_test):
    model = sg.Pipeline([sg.ZTimeTransformer(), sg.WideRidgeRegressor()]).fit(*regression_train)
    X = regression_test[0][:20] * [[1], [1], [1000]]
    assert set(sg.novelty(model, X)["channel"]) == {"channel 2"}


def test_a_network_without_held_out_cases_has_no_intervals(regression_train):
    model = make_small_estimator(sg.GCNRegressor, interval_fraction=None).fit(*regression_train)
    assert_array_equal(
        model.predict(regression_train[0]),
        make_small_estimator(sg.GCNRegressor).fit(*regression_train).predict(regression_train[0]),
    )
    with pytest.raises(ValueError, match="interval_fraction"):
        model.predict_interval(regression_train[0])
    model.set_params(validation_fraction=0.2).fit(*regression_train)
    assert model.predict_interval(regression_train[0]).shape == (100, 2)


def test_fit_with_one_dominant_group(regression_train, regression_test):
    assert (
        sg.GraphRidgeRegressor()
        .fit(*regression_train, groups=np.arange(100) < 2)
        .score(*regression_test)
        > 0.9
    )


@pytest.mark.parametrize("n_groups", [2, 3, 6])
def test_intervals_reach_coverage_with_few_constant_target_groups(n_groups, rng):
    def measure_coverage():
        groups = np.arange(10 * n_groups) // 10
        X = rng.normal(size=(n_groups, 5))[groups] + rng.normal(size=(len(groups), 5))
        model = sg.WideRidgeRegressor().fit(X, rng.normal(size=n_groups)[groups], groups)
        (low, high), y = (
            model.predict_interval(1.4 * rng.normal(size=(50, 5))).T,
            rng.normal(size=50),
        )
        return np.mean((low <= y) & (y <= high))

    assert np.mean([measure_coverage() for _ in range(40)]) > 0.88


def test_targets_are_scored_by_name(regression_train):
    X, y = regression_train[0], pd.DataFrame({"a": regression_train[1], "b": -regression_train[1]})
    model = sg.GraphRidgeRegressor().fit(X, y)
    assert model.score(X, y[["b", "a"]]) == model.score(X, y)


def test_narrow_bands_are_selected_by_a_continuous_target(rng):
    y, t = rng.integers(0, 100, 120), np.arange(64)
    X = rng.normal(size=(120, 2, 64))
    X[:, 0] += y[:, None] / 40 * np.sin(2 * np.pi * t / 4 + rng.uniform(0, 7, (120, 1)))
    step = sg.BandCovarianceTransformer("narrow", n_narrow=1)
    model = sg.make_graph_pipeline(step, "complete", "ridge", task="regression").fit(X[:80], y[:80])
    assert model[0].bands_[0, 0] < 0.25 < model[0].bands_[0, 1]
    assert model.score(X[80:], y[80:]) > 0.7


def test_keys_resolve_to_regressors_in_both_recipes(regression_train):
    for recipe in ("default", "paper"):
        grid = sg.variant_grid(recipe=recipe, task="regression")
        assert all(type(model).__name__.endswith("Regressor") for model in grid["model"])
    model = sg.make_graph_pipeline("de", recipe="paper", task="regression", max_epochs=1)
    assert model.fit(*regression_train).predict_interval(regression_train[0]).shape == (100, 2)
    with pytest.raises(ValueError, match="task"):
        sg.make_graph_pipeline(task="numbers")


def test_z_time_prediction_equals_its_linear_formula(regression_train, regression_test):
    model = make_small_estimator(sg.ZTimeRegressor, head=Ridge()).fit(*regression_train)
    formula = (
        np.sqrt(model.count_patterns(regression_test[0])) @ model.coef_[0] + model.intercept_[0]
    )
    assert_allclose(model.predict(regression_test[0]), formula)
    assert model.score(*regression_test) > 0.8
    assert "channel 1" in model.patterns_.index[0]
    with pytest.raises((TypeError, ValueError), match=r"linear regressor|continuous"):
        make_small_estimator(sg.ZTimeRegressor, head=LogisticRegression()).fit(*regression_train)
