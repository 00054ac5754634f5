"""The models with their default parameters, including the full-width encoder."""

import numpy as np

import skgraphmts as sg

from .estimators import CLASSIFIERS, MODELS, is_network, make_default_estimator, parametrize_classes


@parametrize_classes([cls for cls in MODELS if not is_network(cls)])
def test_default_model_learns_an_easy_task(cls, data, new_data):
    model = make_default_estimator(cls)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    X_new, y_new = new_data
    predictions = model.fit(*data).predict(X_new)
    labels = predictions if cls in CLASSIFIERS else predictions > 0.5
    assert np.mean(labels == y_new) > 0.9


def test_default_graph_pipeline_learns_an_easy_task(data, new_data):
    # The default number of epochs with the convolutional encoder is slow, so the input is small.
    (X, y), (X_new, y_new) = data, new_data
    model = sg.make_graph_pipeline(random_state=0).fit(X[:12, 1:3, :16], y[:12])
    assert model.score(X_new[:, 1:3, :16], y_new) > 0.9


def test_default_network_regressor_learns_an_easy_task(regression_train, regression_test):
    X, y = regression_train
    model = sg.Pipeline([sg.SummaryTransformer(), sg.GCNRegressor(random_state=0)])
    assert model.fit(X[:32], y[:32]).score(*regression_test) > 0.7
