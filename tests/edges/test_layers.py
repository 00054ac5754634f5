"""Several edge steps in one pipeline."""

from itertools import product

import numpy as np
import pytest
from sklearn.base import clone

from skgraphmts import (
    DETransformer,
    GraphBatch,
    GraphRidgeClassifier,
    PCCAdjacency,
    Pipeline,
    WPLIAdjacency,
    explain,
    make_coupled_channels,
)

from ..estimators import NETWORKS, make_small_estimator, parametrize_classes


@pytest.fixture(scope="module")
def coupled_data():
    X, y = make_coupled_channels(300, n_channels=4, n_classes=2, random_state=0)
    return X[:100], y[:100], X[100:], y[100:]


# All networks stack layers with the same code, so one of them covers the reverse order.
@pytest.mark.parametrize(
    ("cls", "order"),
    [
        *product([GraphRidgeClassifier, *NETWORKS], [1]),
        (GraphRidgeClassifier, -1),
        (NETWORKS[0], -1),
    ],
)
def test_both_layers_are_used_in_either_order(cls, order, coupled_data):
    X, y, X_new, y_new = coupled_data
    head = (
        make_small_estimator(cls)
        if cls is GraphRidgeClassifier
        else make_small_estimator(cls, max_epochs=25, hidden_dim=32)
    )
    model = Pipeline([DETransformer(), *[PCCAdjacency(), WPLIAdjacency()][::order], head])
    assert model.fit(X, y).score(X_new, y_new) >= 0.95
    explanation = explain(model, X_new[:40], y_new[:40])
    by_layer = explanation.edge_importance_by_layer
    assert by_layer["pcc"].sum() > 2 * by_layer["wpli"].sum()
    assert explanation.view_importance.idxmax() == "pcc"


@parametrize_classes([GraphRidgeClassifier, NETWORKS[0]])
def test_layers_that_differ_from_training_raise(cls, data):
    X, y = data
    pcc, wpli = (step.fit_transform(X) for step in (PCCAdjacency(), WPLIAdjacency()))
    model = make_small_estimator(cls).fit(pcc, y)
    for other in (wpli, WPLIAdjacency().fit_transform(pcc), PCCAdjacency(top_k=1).fit_transform(X)):
        with pytest.raises(ValueError, match=r"fitted on .*\[pcc\]"):
            model.predict(other)


@parametrize_classes([GraphRidgeClassifier, NETWORKS[0]])
def test_a_block_may_be_named_adjacency(cls, data):
    X, y = data
    graphs = PCCAdjacency().fit_transform(GraphBatch(X, {"adjacency": X[..., :5]}))
    views = explain(clone(make_small_estimator(cls)).fit(graphs, y), graphs).view_importance
    assert sorted(views.index) == ["adjacency", "adjacency_2"]
    assert np.isfinite(views).all()
