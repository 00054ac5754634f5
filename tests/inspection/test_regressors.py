"""Explanations of regressors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skgraphmts as sg

from ..estimators import make_small_estimator


@pytest.mark.parametrize(
    "model",
    [
        make_small_estimator(sg.AutoGraphRegressor),
        make_small_estimator(sg.ZTimeRegressor),
        sg.Pipeline(
            [sg.SummaryTransformer(), make_small_estimator(sg.GCNRegressor, max_epochs=25, lr=0.02)]
        ),
    ],
    ids=["auto", "ztime", "network"],
)
def test_contributions_sum_to_the_prediction_in_target_units(
    model, regression_train, regression_test
):
    X, y = regression_train
    targets = pd.DataFrame({"other": X[:, 2].mean(axis=1), "load": y})
    explanation = sg.explain(model.fit(X, targets), regression_test[0], output="load")
    assert (explanation.output, explanation.baseline) == ("load", pytest.approx(y.mean()))
    assert_allclose(explanation.predictions, model.predict(regression_test[0])[:, 1])
    is_in_range = (y.min() < explanation.predictions) & (explanation.predictions < y.max())
    residuals = explanation.predictions - explanation.to_frame(by="case").sum().to_numpy()
    assert residuals[is_in_range].std() < 0.5
    distance = np.abs(explanation.predictions - explanation.baseline).mean()
    assert explanation.channel_importance.sum() == pytest.approx(distance, rel=0.25)
    assert explanation.channel_importance[1] > 3 * explanation.channel_importance[[0, 2]].max()
    by_class = explanation.to_frame(by="class").loc["channel 1"]
    assert by_class["below"] < -5 < 5 < by_class["above"]
    assert sg.explain(model, regression_test[0]).channel_importance.argmax() == 2
    with pytest.raises(ValueError, match="output must be one of"):
        sg.explain(model, regression_test[0], output="speed")


def test_other_regressors_are_explained_by_permutation(regression_train, regression_test):
    model = make_pipeline(FunctionTransformer(np.mean, kw_args={"axis": 2}), Ridge())
    explanation = sg.explain(model.fit(*regression_train), *regression_test)
    assert explanation.channel_importance[1] > 5 > 1 > explanation.channel_importance[[0, 2]].max()
