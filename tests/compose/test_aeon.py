import numpy as np
import pytest
from aeon.classification.compose import ClassifierEnsemble
from aeon.testing.estimator_checking import check_estimator
from aeon.transformations.collection.convolution_based import MiniRocket
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from skgraphmts import (
    AeonClassifier,
    AeonRegressor,
    AutoGraphClassifier,
    AutoGraphRegressor,
    DETransformer,
    Pipeline,
    WideRidgeClassifier,
    ZTimeClassifier,
    ZTimeRegressor,
    ZTimeTransformer,
    make_graph_pipeline,
)

from ..estimators import make_small_estimator

SEARCH = GridSearchCV(make_graph_pipeline("de", "pcc", "ridge"), {"nodes__bands": [2, 3]}, cv=2)


@pytest.mark.parametrize(
    "estimator",
    [
        make_graph_pipeline(max_epochs=2),
        make_small_estimator(AutoGraphClassifier),
        make_small_estimator(ZTimeClassifier),
        SEARCH,
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_aeons_checks(estimator):
    results = check_estimator(AeonClassifier(estimator), raise_exceptions=True)
    assert len(results) > 15
    assert set(results.values()) == {"PASSED"}


@pytest.mark.parametrize(
    "estimator",
    [
        make_graph_pipeline(task="regression", max_epochs=2),
        make_small_estimator(AutoGraphRegressor),
        make_small_estimator(ZTimeRegressor),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_aeons_checks_of_regressors(estimator):
    results = check_estimator(AeonRegressor(estimator), raise_exceptions=True)
    assert len(results) > 12
    assert set(results.values()) == {"PASSED"}


def test_adapter_predictions_equal_the_estimators(data):
    X, y = data[0] * 1e-13, np.array(["a", "b"])[data[1]]
    cases = [case[:, : 20 + i % 5] for i, case in enumerate(X)]
    model = make_small_estimator(AutoGraphClassifier)
    wrapped = AeonClassifier(model).fit(cases, y)
    assert not hasattr(model, "classes_")
    assert_array_equal(wrapped.predict_proba(X), model.fit(cases, y).predict_proba(X))
    assert wrapped.fit_predict_proba(cases, y, cv_size=2).shape == (24, 2)


def test_tags_follow_the_steps():
    wrapped = AeonClassifier(SEARCH)
    assert wrapped.get_tag("capability:unequal_length")
    assert not wrapped.get_tag("capability:missing_values")
    wrapped.set_params(estimator=Pipeline([MiniRocket(), WideRidgeClassifier()]))
    assert wrapped.get_tag("capability:multivariate")
    assert not wrapped.get_tag("capability:unequal_length")


def test_in_an_aeon_ensemble_and_without_probabilities(data, new_data):
    members = [AeonClassifier(Pipeline([ZTimeTransformer(), LinearSVC()])), AeonClassifier(SEARCH)]
    assert ClassifierEnsemble(members).fit(*data).score(*new_data) > 0.9


def test_transformer_raises(data):
    with pytest.raises(TypeError, match="must be a classifier"):
        AeonClassifier(DETransformer()).fit(*data)
