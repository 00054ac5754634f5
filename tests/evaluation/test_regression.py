"""`evaluate` with regressors."""

import numpy as np
import pandas as pd
import pytest
from aeon.regression import DummyRegressor
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skgraphmts as sg

from ..conftest import make_levels
from ..estimators import make_data_array

RIDGE = sg.GraphRidgeRegressor()


def test_evaluate(rng):
    X, y = make_levels(120, rng)
    X = make_data_array(X, list("abc"), group=np.arange(120) // 10)
    result = sg.evaluate(RIDGE, X, y, n_permutations=19)
    table = result.predictions
    assert result.score == pytest.approx(root_mean_squared_error(y, table["prediction"]))
    assert result.interval[0] < result.score < result.interval[1] < 5 < 13 < result.chance
    assert result.p_value == 0.05
    assert 0.8 < result.coverage <= 1
    assert table.groupby("group")["fold"].nunique().max() == 1
    assert result.importances().index[0] == "b"
    assert str(result).startswith("RMSE")
    assert len(result.plot().axes) == 3

    models = {"ridge": GridSearchCV(RIDGE, {"n_hops": [0]}, cv=2), "mean": DummyRegressor()}
    comparison = sg.evaluate(models, X, y, metric="r2")
    assert comparison["ridge"].coverage > 0.8 > comparison["mean"].score
    assert comparison.comparisons["p_value"].item() < 0.01
    assert comparison.plot().axes[0].get_xlim()[1] == 1
    with pytest.raises(TypeError, match="one task type"):
        sg.evaluate({"a": RIDGE, "b": sg.GraphRidgeClassifier()}, X, y)
    with pytest.raises(ValueError, match="metric"):
        sg.evaluate(RIDGE, X, y, metric="accuracy")


def test_evaluate_takes_regression_scorers(regression_train):
    metrics = ["neg_mean_absolute_error", "mae", lambda model, X, y: model.score(X, y)]
    scores = sg.evaluate(RIDGE, *regression_train, n_permutations=4, metric=metrics).scores
    assert_allclose(scores.iloc[0, :4], -scores.loc["mae", ["score", "high", "low", "chance"]])
    assert scores["score"].iloc[2] > 0.9 > 0.1 > scores["chance"].iloc[2]
    assert (scores["p_value"] == 0.2).all()


def test_nearly_constant_group_targets_are_tested_like_constant_ones(rng):
    groups = np.repeat(np.arange(12), 6)
    age = rng.uniform(20, 80, 12)[groups]
    X = (age + 3 * rng.normal(size=12)[groups])[:, None, None] + rng.normal(size=(72, 1, 20))
    model = make_pipeline(FunctionTransformer(np.mean, kw_args={"axis": 2}), Ridge())
    constant, growing = (
        sg.evaluate(model, X, y, groups, 3, 19) for y in (age, age + 0.1 * (np.arange(72) % 6 > 2))
    )
    assert constant.p_value == growing.p_value == 0.05
    assert_allclose(growing.interval, constant.interval, atol=0.1)


def test_evaluate_several_targets(regression_train):
    X, y = regression_train
    result = sg.evaluate(RIDGE, X, pd.DataFrame({"load": y, "noise": np.sin(np.arange(100) ** 2)}))
    assert result.target_scores.loc["load", "r2"] > 0.9 > 0.1 > result.target_scores["r2"].min()
    assert {"error(load)", "high(noise)"} <= set(result.predictions)


def test_targets_that_only_drift_are_not_significant(rng):
    def compute_p_value():
        drift = rng.normal(size=(2, 4, 30)).cumsum(axis=2)
        x, y = (drift - drift.mean(axis=2, keepdims=True)).reshape(2, -1)
        X = x[:, None, None] + 0.1 * rng.normal(size=(120, 1, 4))
        return sg.evaluate(RIDGE, X, y, np.arange(120) // 30, 3, 9).p_value

    assert np.mean([compute_p_value() <= 0.1 for _ in range(12)]) < 0.4
