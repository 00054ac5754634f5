import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MaxAbsScaler

import skgraphmts as sg
from skgraphmts import Pipeline, RuleClassifier, explain, make_graph_pipeline
from skgraphmts.uncertainty._calibration import expand_binary_scores

from ..estimators import (
    CLASSIFIERS,
    DISTINCT_ESTIMATORS,
    REGRESSORS,
    as_model,
    make_data_array,
    make_small_estimator,
    parametrize_classes,
)

NETWORK_KEYS = ["chebnet", "gcn", "gat", "megat", "stgcn"]
FAST_PARAMS = {"max_epochs": 15, "random_state": 0, "device": "cpu"}


def make_informative_channel_data(n_cases=120):
    """Class 1 has a sinusoid in the second half of channel 5. Channel 2 is high-variance noise."""
    X, y = np.random.default_rng(0).normal(size=(n_cases, 8, 40)), np.arange(n_cases) % 2
    X[y == 1, 5, 20:] += 2 * np.sin(np.arange(20))
    X[:, 2] *= 3
    return X, y


@pytest.mark.parametrize("model_key", [*NETWORK_KEYS, "auto"])
def test_coupled_edges_rank_first(model_key):
    X, y, pairs = sg.make_coupled_channels(160, 10, 64, 3, return_pairs=True, random_state=1)
    model = (
        sg.AutoGraphClassifier()
        if model_key == "auto"
        else make_graph_pipeline("de", "pcc", model_key, **FAST_PARAMS)
    )
    model.fit(X[:100], y[:100])
    expected_edges = [tuple(map(str, pair)) for pair in pairs]
    for labels in (y[100:], None):
        explanation = explain(model, X[100:], labels, range(10))
        assert sorted(explanation.to_frame("edges").index[:3]) == expected_edges
        assert explanation.to_frame("edges", by="class").idxmax().tolist() == expected_edges
        assert sorted(np.argsort(-explanation.channel_importance)[:6]) == list(range(6))
        assert explanation.edges_of(0).argmax() == pairs[explanation.targets[0]] @ [10, 1]


ZTIME_STEPS = [sg.DSTSegmenter(2), sg.FDSReducer(), sg.ZTimeTransformer(min_support=5)]
FAMILIES = {
    **{
        model_key: make_graph_pipeline("raw", "pcc", model_key, **FAST_PARAMS)
        for model_key in NETWORK_KEYS
    },
    "adaptive": make_graph_pipeline("de", "adaptive", "gat", **FAST_PARAMS),
    "hops": make_graph_pipeline("raw", "pcc", "ridge", n_hops=2),
    "auto": sg.AutoGraphClassifier(n_features=1000),
    "ztime": sg.ZTimeClassifier(100, n_segments=(1, 2)),
    "published": Pipeline([*ZTIME_STEPS, sg.WideRidgeClassifier()]),
    "forest": Pipeline([*ZTIME_STEPS, RandomForestClassifier(20, random_state=0)]),
}


@pytest.mark.parametrize(
    ("family", "select"),
    # The mapping of selected channels does not depend on the network architecture.
    [(family, False) for family in FAMILIES]
    + [(family, True) for family in FAMILIES if family not in NETWORK_KEYS[1:]],
)
def test_informative_channel_ranks_first(family, select):
    X, y = make_informative_channel_data()
    model = Pipeline(
        [sg.ECSSelector(standardize=False) if select else "passthrough", clone(FAMILIES[family])]
    )
    explanation = explain(model.fit(X[:80], y[:80]), X[80:], y[80:], list("abcdefgh"))
    assert explanation.channel_importance.argmax() == 5
    assert explanation.to_frame().index[0] == "f"
    assert family == "forest" or explanation.edge_importance.shape == (8, 8)
    if select:
        assert model[0].channels_selected_.tolist() == [2, 5]
        assert not explanation.channel_importance[[0, 1, 3, 4, 6, 7]].any()
    if "time" in explanation.parts:
        assert explanation.time_importance[20:].sum() > 2 * explanation.time_importance[:20].sum()


def test_bands_and_views(rng):
    X, y = rng.normal(size=(240, 3, 128)), np.arange(240) % 2
    X[y == 1, 1] += np.sin(2 * np.pi * 10 * np.arange(128) / 128 + rng.random((120, 1)) * 7)
    steps = [sg.RawTransformer(), sg.DETransformer("eeg", 128), sg.GraphRidgeClassifier()]
    explanation = explain(Pipeline(steps).fit(X[:200], y[:200]), X[200:])
    assert explanation.band_importance.idxmax() == "de 8-14 Hz"
    assert explanation.view_importance.index.tolist() == ["de", "raw"]
    model = make_graph_pipeline("psd", "pcc", "gcn", sfreq=128, **FAST_PARAMS).fit(X[:200], y[:200])
    assert explain(model, X[200:]).band_importance.idxmax() == "psd 10 Hz"


@parametrize_classes(DISTINCT_ESTIMATORS)
@pytest.mark.usefixtures("narrow_encoder")
def test_every_estimator_can_be_explained(cls, data):
    X, y = [case[:, : 20 + i % 7] for i, case in enumerate(data[0])], np.arange(24) % 3
    model = as_model(cls).fit(X, y)
    before = pickle.dumps(model)
    explanation = explain(model, X)
    assert pickle.dumps(model) == before
    assert_array_equal(explanation.predictions, model.predict(X))
    has_edges = cls is not RuleClassifier
    if has_edges:
        assert_array_equal(explanation.edge_importance, explanation.edge_importance.T)
        assert not explanation.edge_importance.diagonal().any()
    single_case = explain(model, X[3:4]).to_frame(by="case")[0]
    assert_allclose(
        single_case.sort_index(), explanation.to_frame(by="case")[3].sort_index(), atol=1e-5
    )
    for part in ("channels", "edges" if has_edges else "rules"):
        signs = np.where(explanation.targets == "below", -1, 1) if cls in REGRESSORS else 1
        mean = (
            (explanation.to_frame(part, by="case") * signs).mean(axis=1).clip(lower=0).sort_index()
        )
        assert_allclose(explanation.to_frame(part)["importance"].sort_index(), mean, atol=1e-5)
    assert_allclose(
        explanation.to_frame()["importance"][explanation.channel_names],
        explanation.channel_importance,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    "model",
    [sg.AutoGraphClassifier(n_features=100), make_graph_pipeline("de", "pcc", "ridge", n_hops=2)],
    ids=["auto", "hops"],
)
def test_ridge_contributions_sum_to_the_decision(model, data):
    X, y = data
    model = clone(model).fit(X, y)
    totals = explain(model, X, np.ones(24)).to_frame(by="case").sum()
    assert np.ptp(totals - model.decision_function(X)) < 1e-4


@pytest.mark.parametrize("edges", ["pcc", "complete", "adaptive"])
def test_network_contributions_sum_to_the_logit(edges, data):
    X, y = data
    model = make_graph_pipeline("raw", edges, "gat", **FAST_PARAMS).fit(X, y)
    explanation = explain(model, X, np.ones(24))
    logits = np.log(model.predict_proba(X)) @ [-0.5, 0.5]
    assert np.ptp(explanation.to_frame(by="case").sum() - logits) < 0.1 * np.ptp(logits)
    assert_allclose(explanation.attention.sum(axis=1), 1, atol=1e-5)
    assert (explanation.learned_adjacency is not None) == (edges == "adaptive")
    assert explanation.edge_importance.any()
    with pytest.raises(TypeError, match="requires a linear model"):
        explanation.activation_patterns()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        FAMILIES["ztime"],
        FAMILIES["published"],
        Pipeline(
            [sg.ZTimeTransformer(), SelectKBest(chi2, k=50), MaxAbsScaler(), LogisticRegression()]
        ),
    ],
    ids=["ready-made", "published", "scikit-learn"],
)
def test_pattern_contributions_sum_to_the_decision(model, n_classes, data):
    X, y = data[0], np.arange(24) % n_classes
    model = clone(model).fit(X[:18], y[:18])
    explanation, decision = explain(model, X), model.decision_function(X)
    assert_allclose(
        explanation.contributions.sum(axis=-1) + explanation.intercept, decision, atol=1e-10
    )
    scores = expand_binary_scores(decision) - expand_binary_scores(
        explanation.intercept[None] if n_classes > 2 else explanation.intercept
    )
    margin = (scores - scores.mean(axis=1, keepdims=True))[np.arange(24), explanation.targets]
    for part in ("channels", "patterns"):
        assert_allclose(explanation.to_frame(part, by="case").sum(), margin, atol=1e-10)
    assert_allclose(explain(model, X[5:6]).contributions[0], explanation.contributions[5])
    assert_allclose(explanation.patterns_of(5, top=None)["contribution"].sum(), margin[5])


@settings(max_examples=6)
@given(seed=st.integers(0, 99), length=st.sampled_from([3, 40, 150]), published=st.booleans())
def test_occurrences_sum_to_the_counts(seed, length, published):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(12, 3, 70)).cumsum(axis=2), np.arange(12) % 2
    model = clone(FAMILIES["published" if published else "ztime"]).fit(X, y)
    explanation = explain(model, rng.normal(size=(1, 3, length)).cumsum(axis=2))
    for name, row in explanation.patterns_of(0, top=40).iterrows():
        occurrences = explanation.occurrences(0, name)
        counts_points = name.startswith("time with") or " later " in name
        assert row["count"] == (
            (occurrences.stop - occurrences.start).sum() if counts_points else len(occurrences)
        )
        assert (occurrences.other_stop <= length).all()


def test_occurrences_refer_to_input_channels_and_times():
    X, y = make_informative_channel_data()
    X[y == 1, 5, 30:35] += 9
    model = Pipeline(
        [sg.ECSSelector(), sg.DSTSegmenter(2), sg.ZTimeTransformer(2), sg.WideRidgeClassifier()]
    )
    explanation = explain(model.fit(X, y), X[1:2], channel_names=list("abcdefgh"))
    occurrences = explanation.occurrences(0, "spells of f high (second half)")
    assert occurrences[["channel", "start", "stop"]].to_numpy().tolist() == [["f", 30, 35]]


def test_wrappers_batches_and_votes(data):
    X, y = data[0], np.array(["a", "b"])[data[1]]
    model = make_graph_pipeline("de", "pcc", "ridge")
    expected = explain(clone(model).fit(X, y), X).channel_importance
    wrapped = sg.AeonClassifier(GridSearchCV(model, {"nodes__bands": [5]}, cv=2)).fit(X, y)
    assert_allclose(explain(wrapped, X).channel_importance, expected)
    graphs = model[:-1].fit_transform(X)
    assert_allclose(explain(model[-1].fit(graphs, y), graphs).channel_importance, expected)
    explanation = explain(VotingClassifier([("m", model)], voting="soft").fit(X, y), X)
    assert explanation.parts == ["channels"]
    with pytest.raises(ValueError, match="part must be one of"):
        explanation.to_frame("edges")


def test_a_vote_on_spectra_with_a_rare_class(rng):
    X, y = rng.normal(size=(200, 6, 64)), np.arange(200) % 5 == 0
    X[y, 2] += 2 * np.sin(np.arange(64) + rng.uniform(0, 6, (40, 1)))
    members = [(nodes, make_graph_pipeline(nodes, "pcc", "ridge")) for nodes in ("de", "psd")]
    model = VotingClassifier(members, voting="soft").fit(X[:120], y[:120])
    assert (
        explain(model, X[120:], y[120:]).to_frame(by="class").idxmax().tolist() == ["channel 2"] * 2
    )
    with pytest.raises(ValueError, match="two classes"):
        explain(model, X[:1])


def test_explanation_is_unchanged_by_a_refit(data):
    X, y = data
    model = make_graph_pipeline("de", "pcc", "ridge").fit(X, y)
    explanation = explain(model, X, sfreq=30)
    before = explanation.edges_of(0)
    model.fit(X[::-1, ::-1], y)
    assert_array_equal(explanation.edges_of(0), before)
    assert explanation.band_importance.index[-1].endswith("-15 Hz")


def test_many_channels(rng):
    n_channels = 1000
    X, y = make_data_array(rng.normal(size=(8, n_channels, 12))), np.arange(8) % 2
    model = make_graph_pipeline("de", "pcc", "gcn", max_epochs=1, hidden_dim=4).fit(X, y)
    explanation = explain(model, X[:4])
    assert explanation.to_frame("edges").shape == (n_channels * (n_channels - 1) // 2, 1)
    assert len(explanation.plot("edges").texts) <= 22


@parametrize_classes(CLASSIFIERS[:3])
def test_invalid_arguments_raise(cls, data):
    X, y = data
    with pytest.raises(NotFittedError):
        explain(make_small_estimator(cls), X)
    model = make_small_estimator(cls).fit(X, y)
    for arguments, message in [
        ((X[:, :3],), "same channels"),
        ((X, y + 1), "y contains 2"),
        ((X, y[:5]), "24 cases"),
        ((X, y, ["a"]), "list of 4"),
        ((X, y, list("aabb")), "unique"),
    ]:
        with pytest.raises(ValueError, match=message):
            explain(model, *arguments)
    with pytest.raises(ValueError, match="below n_cases=24"):
        explain(model, X).edges_of(24)
    with pytest.raises(TypeError, match="classifier"):
        explain(sg.PCCAdjacency().fit(X), X)


def test_patterns_show_the_source_and_not_the_channel_that_cancels_noise(rng):
    y, X = np.arange(600) % 2, 0.1 * rng.normal(size=(600, 4, 1))
    X[:, :2] += 3 * rng.normal(size=(600, 1, 1))
    X[:, 0, 0] += y
    model = sg.GraphRidgeClassifier().fit(
        make_data_array(X[:200], ["C3", "C4", "O1", "O2"]), y[:200]
    )
    pattern = sg.explain(model, X[200:]).activation_patterns()["raw"]
    assert pattern["C3"] - pattern["C4"] == pytest.approx(0.5, abs=0.05)
    assert abs(pattern["C4"]) < 0.3 < pattern["C3"]
