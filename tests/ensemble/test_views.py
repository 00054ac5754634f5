"""GraphRidgeClassifier and AutoGraphClassifier."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from skgraphmts import (
    AdaptiveAdjacency,
    AutoGraphClassifier,
    DETransformer,
    GraphBatch,
    GraphRidgeClassifier,
    GraphVoteClassifier,
    PCCAdjacency,
    Pipeline,
    PSDTransformer,
    WideRidgeClassifier,
    load,
    load_dataset,
    make_coupled_channels,
    save,
)
from skgraphmts.ensemble import _auto
from skgraphmts.ensemble._lazy_graphs import FeatureStep
from skgraphmts.heads import _view

from ..estimators import make_small_estimator, parametrize_classes

VOTE_CLASSES = [GraphRidgeClassifier, AutoGraphClassifier]


def make_vote(cls, **params):
    """Return a small vote. Auto gets a view for each head type."""
    if cls is AutoGraphClassifier:
        params["views"] = ["rocket", "summary_trees", "raw", "elastic"]
    return make_small_estimator(cls, **params)


def test_one_view_is_the_wide_ridge(data):
    X, y = data
    ridge, model = WideRidgeClassifier().fit(X.reshape(24, -1), y), GraphRidgeClassifier().fit(X, y)
    assert_allclose(model.predict_proba(X), ridge.predict_proba(X.reshape(24, -1)))
    assert model.view_scores_.loc["raw"].tolist() == [ridge.cv_score_, 1, 120]


def test_complementary_views_get_equal_weights(rng):
    y = np.arange(600) % 2
    strengths = {"a": 0.5, "b": 0.5, "noise": 0}
    blocks = {
        name: rng.normal(size=(600, 3, 4)) + strengths[name] * y[:, None, None]
        for name in strengths
    }
    graphs = GraphBatch(np.zeros((600, 3, 1)), blocks)
    model = GraphRidgeClassifier().fit(graphs[:300], y[:300])
    assert_allclose(model.view_scores_["weight"], [0.5, 0.5, 0], atol=0.15)
    loss = log_loss(y[300:], model.predict_proba(graphs[300:]))
    for block in blocks.values():
        alone = GraphRidgeClassifier().fit(block[:300], y[:300])
        assert loss < log_loss(y[300:], alone.predict_proba(block[300:]))


def test_hops_learn_features_of_neighbors(rng):
    # The class is the sign of whichever node is connected to node 0.
    nodes, partner = rng.normal(size=(600, 4, 1)), rng.integers(1, 4, 600)
    adjacency = np.zeros((600, 4, 4))
    adjacency[np.arange(600), 0, partner] = 1
    y, graphs = nodes[np.arange(600), partner, 0] > 0, GraphBatch(nodes, nodes, adjacency)
    plain, hopping = (GraphRidgeClassifier(n_hops=n).fit(graphs[:400], y[:400]) for n in (0, 1))
    assert plain.score(graphs[400:], y[400:]) < 0.8 < 0.85 < hopping.score(graphs[400:], y[400:])
    assert hopping.view_scores_["n_features"].to_dict() == {
        "nodes": 4,
        "nodes (hop 1)": 4,
        "adjacency": 12,
    }


def test_nearly_constant_feature_does_not_dominate_predictions(data, new_data):
    data[0][:, 3, 0] *= 1e-9
    new_data[0][:, 3, 0] = 1
    assert GraphRidgeClassifier().fit(*data).score(*new_data) == 1


def test_view_with_many_cases_and_features_is_subsampled(data, new_data, monkeypatch):
    monkeypatch.setattr(_view, "_MAX_RANK", 20)
    monkeypatch.setattr(_view, "_SUBSAMPLED_FEATURE_COUNT", 15)
    model = GraphRidgeClassifier().fit(*data)
    assert model.view_scores_["n_features"].tolist() == [15]
    assert model.score(*new_data) > 0.9


def test_learned_edges_and_mismatched_graphs_raise(data):
    with pytest.raises(ValueError, match="Only a network"):
        Pipeline([AdaptiveAdjacency(), GraphRidgeClassifier()]).fit(*data)
    model = Pipeline([DETransformer(), PCCAdjacency(), GraphRidgeClassifier()]).fit(*data)
    with pytest.raises(ValueError, match="same steps"):
        model[-1].predict(data[0])


@parametrize_classes(VOTE_CLASSES)
def test_groups_keep_cv_score_unbiased(cls, rng):
    groups, scores, confidences = np.repeat(np.arange(24), 5), [], []
    for _ in range(6):
        X = rng.normal(size=(24, 3, 40))[groups] + 0.05 * rng.normal(size=(120, 3, 40))
        model = make_vote(cls).fit(X, groups % 2, groups=groups)
        scores.append(model.cv_score_)
        confidences.append(model.predict_proba(rng.normal(size=(50, 3, 40))).max(axis=1).mean())
    assert make_vote(cls).fit(X, groups % 2).cv_score_ == 1
    assert max(np.mean(scores), np.mean(confidences)) < 0.67


@parametrize_classes(VOTE_CLASSES)
def test_class_weights_raise_the_recall_of_a_rare_class(cls, rng):
    y = np.repeat([1, 0, 0], [90, 10, 100])
    X = rng.normal(size=(200, 3, 60)) + 0.15 * y[:, None, None]
    plain, balanced = (
        np.mean(make_vote(cls, class_weight=weight).fit(X[:100], y[:100]).predict(X[100:]) == 0)
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.2


def test_auto_weights_covariance_views_for_coupled_channels():
    X, y = make_coupled_channels(300, random_state=0)
    model = make_small_estimator(AutoGraphClassifier).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) == 1
    table = model.view_scores_
    alone = table.loc[["rocket", "interval_trees", "summary_trees", "psd", "raw"]]
    assert alone["weight"].sum() < 0.1
    assert alone["accuracy"].max() < 0.5
    assert table["weight"].idxmax().startswith("covariance")
    model.set_params(views=["raw", "rocket"]).fit(X, y)
    assert model.view_scores_.index.tolist() == ["rocket", "raw"]
    model.set_params(views=["adjacency"]).fit(X, y)
    assert model.view_scores_.index.tolist() == ["adjacency"]
    with pytest.raises(ValueError, match="no view"):
        model.fit(X[:, :1], y)


def test_auto_on_unequal_lengths():
    X, y, X_test, y_test = load_dataset("JapaneseVowels")
    assert AutoGraphClassifier().fit(X, y).score(X_test, y_test) >= 0.96


def test_auto_prunes_views_on_a_sample(monkeypatch):
    monkeypatch.setattr(_auto, "_LARGE_CASE_COUNT", 150)
    monkeypatch.setattr(_auto, "_SCREENING_CASES", 120)
    X, y = make_coupled_channels(300, random_state=0)
    sizes, fit = [], PSDTransformer._fit
    monkeypatch.setattr(PSDTransformer, "_fit", lambda s, x: sizes.append(len(x)) or fit(s, x))
    model = AutoGraphClassifier().fit(X[:200], y[:200])
    assert max(sizes) <= 120
    assert model.view_scores_.loc["rocket", "n_features"] == 2000
    assert model.view_scores_.loc["psd", "weight"] == 0
    assert model.score(X[200:], y[200:]) == 1


def test_auto_computes_no_view_of_weight_0():
    X, y = make_coupled_channels(120, random_state=0)
    model = make_small_estimator(AutoGraphClassifier).fit(X[:100], y[:100])
    used = set(model.view_scores_.query("weight > 0").index.str.removesuffix("_trees"))
    used = {"raw" if name == "elastic" else name for name in used}
    assert set(model.pipeline_[:-1].transform(X[100:]).blocks) == used
    assert "psd" not in used
    assert_allclose(model.pipeline_.predict_proba(X[100:]), model.predict_proba(X[100:]))


def test_auto_holds_the_features_of_one_step_at_a_time(data, monkeypatch):
    references, fit_transform = [], FeatureStep.fit_transform

    def record_blocks(*arguments):
        assert all(reference() is None for reference in references)
        output = fit_transform(*arguments)
        references.extend(map(weakref.ref, output.blocks.values()))
        return output

    monkeypatch.setattr(FeatureStep, "fit_transform", record_blocks)
    AutoGraphClassifier(views=["summary_trees", "covariance", "psd"]).fit(*data)
    assert len(references) == 3


def test_a_loaded_auto_reports_the_attributes_of_its_latest_vote(data, tmp_path):
    X, y = data
    model = AutoGraphClassifier(views=["raw"])
    assert not hasattr(model, "classes_")
    save(model.fit(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.classes_.tolist() == [0, 1]
    assert model.fit(X, y + 5).classes_.tolist() == [5, 6]


def test_view_selection_does_not_inflate_cv_score(rng):
    groups, scores = np.repeat(np.arange(12), 4), []
    for _ in range(25):
        blocks = {f"view {i}": rng.normal(size=(12, 1, 50))[groups] for i in range(15)}
        graphs = GraphBatch(rng.normal(size=(48, 1, 2)), blocks)
        scores.append(GraphRidgeClassifier().fit(graphs, groups % 2, groups).cv_score_)
    assert np.mean(scores) < 0.6


@pytest.mark.parametrize(
    ("heads", "message"),
    [({"de": ["ridge"]}, "key of heads"), ({"raw": "trees"}, "list"), ({"raw": ["svm"]}, "svm")],
)
def test_invalid_heads_raise(heads, message, data):
    with pytest.raises((TypeError, ValueError), match=message):
        GraphVoteClassifier(heads).fit(*data)
