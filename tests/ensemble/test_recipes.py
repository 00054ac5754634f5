import pickle

import numpy as np
import pytest
from sklearn import pipeline
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid

from skgraphmts import (
    DETransformer,
    FixedAdjacency,
    GCNClassifier,
    NodeTransformer,
    PCCAdjacency,
    Pipeline,
    PLVAdjacency,
    make_graph_pipeline,
    variant_grid,
)

from ..estimators import make_small_estimator


def test_unnamed_steps_survive_clone_set_params_and_slicing():
    model = Pipeline([DETransformer(), DETransformer(), "passthrough", ("net", GCNClassifier())])
    names = ["detransformer-1", "detransformer-2", "passthrough", "net"]
    assert list(clone(model).named_steps) == names
    assert list(model[1:].named_steps) == names[1:]
    assert isinstance(model[1:], Pipeline)
    model.set_params(steps=[PCCAdjacency(), GCNClassifier()], gcnclassifier__lr=0.5)
    assert model["gcnclassifier"].lr == 0.5


def test_steps_work_in_a_scikit_learn_pipeline(data):
    steps = [DETransformer(), PCCAdjacency(), make_small_estimator(GCNClassifier)]
    probabilities = Pipeline(steps).fit(*data).predict_proba(data[0])
    expected = pipeline.make_pipeline(*clone(steps)).fit(*data).predict_proba(data[0])
    np.testing.assert_array_equal(probabilities, expected)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.usefixtures("narrow_encoder")
def test_all_60_variants_fit_and_predict(recipe, data):
    X, y = data[0][:8], data[1][:8]
    grid = variant_grid(recipe=recipe, max_epochs=2, hidden_dim=8, n_layers=1, random_state=0)
    variants = ParameterGrid(grid)
    assert len({tuple(map(type, steps.values())) for steps in variants}) == 60
    for steps in variants:
        probabilities = make_graph_pipeline().set_params(**steps).fit(X, y).predict_proba(X)
        assert probabilities.shape == (8, 2)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("model", ["chebnet", "gcn", "gat", "megat", "stgcn"])
def test_the_paper_recipe_is_finite_on_large_unscaled_values(model, data):
    X, y = 200 * data[0], data[1]
    pipeline = make_graph_pipeline(
        "psd", "adaptive", model, recipe="paper", max_epochs=20, random_state=0
    )
    assert np.isfinite(pipeline.fit(X, y).predict_proba(X)).all()


def test_a_pickled_search_keeps_the_recipe_and_the_parameters(data):
    params = {"max_epochs": 1, "hidden_dim": 8, "random_state": 3}
    grid = variant_grid(edges="pcc", model=["gcn", "gat"], recipe="paper", sfreq=20, **params)
    search = GridSearchCV(make_graph_pipeline(), grid, cv=2, error_score="raise")
    search = pickle.loads(pickle.dumps(search))  # As for worker processes.
    best = search.fit(*data).best_estimator_["model"]
    assert len(search.cv_results_["params"]) == 6
    assert (best.optimizer, best.hidden_dim, best.random_state) == ("sgd", 8, 3)
    assert len(best.history_) == 1
    assert [step.sfreq for step in grid["nodes"][1:]] == [20, 20]


def test_paper_recipe(data):
    grid = variant_grid(recipe="paper", sfreq=22)
    assert [step.readout for step in grid["model"]] == ["sum", "sum", "mean", "mean", "mean"]
    for step in grid["model"]:
        assert (step.n_layers, step.hidden_dim, step.max_epochs, step.lr) == (3, 128, 200, 1e-3)
        assert (step.scale, step.edge_rows, step.validation_fraction) == (None, False, None)
    np.testing.assert_allclose(grid["nodes"][1].fit(data[0]).bands_[:, 0], [1, 3, 5, 7, 9])
    assert not grid["nodes"][2].log
    without_rate = make_graph_pipeline("de", recipe="paper")["nodes"].fit(data[0])
    assert without_rate.bands_[0, 0] == 1 / 30


def test_a_parameter_is_set_on_the_models_that_have_it():
    models = variant_grid(model=["gcn", "gat"], n_heads=2)["model"]
    assert [getattr(model, "n_heads", None) for model in models] == [None, 2]


@pytest.mark.parametrize("build", [make_graph_pipeline, variant_grid])
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"nodes": "DE"}, "'raw', 'de', 'psd'"),
        ({"recipe": "best"}, "'default', 'paper'"),
        ({"sfreq": -1}, "sfreq"),
        ({"epochs": 3}, "'epochs'"),
    ],
)
def test_invalid_parameters_raise(build, params, message):
    with pytest.raises(ValueError, match=message):
        build(**params)


@pytest.mark.parametrize(
    ("nodes", "edges", "model"),
    [
        ("rocket", "plv", "gin"),
        ("interval", "wpli", "sage"),
        ("covariance", "coherence", "transformer"),
        ("hjorth", FixedAdjacency(np.ones((4, 4))), "ridge"),
        (NodeTransformer(np.std), PLVAdjacency((2, 5)), GCNClassifier()),
    ],
)
def test_further_keys_and_estimators(nodes, edges, model, data, new_data):
    params = {} if model == "ridge" else {"max_epochs": 30, "hidden_dim": 16, "lr": 0.01}
    pipeline = make_graph_pipeline(nodes, edges, model, sfreq=20, random_state=7, **params)
    assert pipeline.fit(*data).score(*new_data) > 0.9
    params = pipeline.get_params()
    assert {params[key] for key in params if key.endswith("random_state")} <= {7}
    assert {params[key] for key in params if key.endswith("sfreq")} <= {20}
