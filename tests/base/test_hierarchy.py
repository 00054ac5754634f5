"""The class hierarchy of the public estimators, and their task objects."""

from inspect import signature

import pytest
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score

import skgraphmts as sg
from skgraphmts.gnn import GNNClassifier, GNNRegressor
from skgraphmts.training._targets import get_task_type

from ..estimators import MODELS, NETWORKS, make_default_estimator, parametrize_classes


def test_no_public_estimator_has_over_14_classes_in_its_mro():
    public = [getattr(sg, name) for name in sg.__all__]
    lengths = {
        cls.__name__: len(cls.__mro__)
        for cls in public
        if isinstance(cls, type) and issubclass(cls, BaseEstimator)
    }
    assert {"Pipeline", "GATClassifier", "PLVAdjacency", "AeonRegressor"} <= lengths.keys()
    assert {name: length for name, length in lengths.items() if length > 14} == {}


def test_the_task_object_agrees_with_the_tags():
    for model in map(make_default_estimator, MODELS):
        assert model.task.name == get_task_type(model), model


@pytest.mark.parametrize(
    ("cls", "metric"), [(sg.WideRidgeClassifier, accuracy_score), (sg.WideRidgeRegressor, r2_score)]
)
def test_score_equals_the_metric_of_scikit_learn(cls, metric, rng):
    X, y, weights = rng.normal(size=(40, 3)), rng.integers(3, size=40), rng.uniform(1, 5, 40)
    model = cls().fit(X, y)
    assert model.score(X, y, weights) == metric(y, model.predict(X), sample_weight=weights)


@parametrize_classes(NETWORKS)
def test_classifier_and_regressor_have_equal_architecture_parameters(cls):
    def get_overrides(subclass, base):
        inherited = signature(base).parameters
        return [p for p in signature(subclass).parameters.values() if p != inherited.get(p.name)]

    regressor = getattr(sg, cls.__name__.replace("Classifier", "Regressor"))
    assert get_overrides(cls, GNNClassifier) == get_overrides(regressor, GNNRegressor)


def test_only_networks_lack_a_decision_function():
    assert not hasattr(sg.GCNClassifier(), "decision_function")
    assert hasattr(sg.AutoGraphClassifier(), "decision_function")


def test_band_precedes_sfreq_among_the_positional_parameters():
    for cls in (sg.PLVAdjacency, sg.CoherenceAdjacency):
        step = cls((8, 14), 100)
        assert (step.band, step.sfreq) == ((8, 14), 100)
