"""Confidence falls where the model's evidence is invalid, and nowhere else."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import skgraphmts as sg
from skgraphmts.uncertainty._evidence import limit_confidence

from ..estimators import make_data_array, make_small_estimator

MODELS = {
    "auto": lambda: make_small_estimator(sg.AutoGraphClassifier),
    "ztime": lambda: make_small_estimator(sg.ZTimeClassifier),
    "rules": lambda: make_small_estimator(sg.RuleClassifier),
    "elastic": lambda: sg.ElasticClassifier(),
    "network": lambda: sg.Pipeline(
        [sg.PCCAdjacency(), make_small_estimator(sg.GCNClassifier, max_epochs=15, lr=0.01)]
    ),
}


def make_cases(labels, seed, amplitude=2.0):
    """Channel 0 has the fault, channel 1 is noise, and channel 2 is a battery voltage."""
    X = np.random.default_rng(seed).normal(size=(len(labels), 3, 100))
    X[:, 0] += amplitude * labels[:, None] * np.sin(np.arange(100) / 3)
    X[:, 2] = 3.7 + 0.001 * X[:, 2]
    return X


LABELS = np.arange(80) % 2
X_TRAIN, X_TEST = make_cases(LABELS, 0), make_cases(LABELS, 1)


def set_channel(channel, values):
    X = X_TEST.copy()
    X[:, channel] = values
    return X


def compute_confidence(model, X):
    probabilities = model.predict_proba(X)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    return probabilities.max(axis=1).mean()


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    sg.save(MODELS[request.param]().fit(X_TRAIN, LABELS), path)
    return sg.load(path)


@pytest.fixture(scope="module")
def interpolating_model():
    return sg.Pipeline([sg.GapInterpolator(), MODELS["auto"]()]).fit(X_TRAIN, LABELS)


@pytest.mark.parametrize(
    ("channel", "values"), [(2, X_TEST[:, 2] - 0.05), (1, 0.3)], ids=["battery", "frozen"]
)
def test_an_unused_channel_does_not_lower_confidence(model, channel, values):
    X = set_channel(channel, values)
    assert compute_confidence(model, X) > model.score(X, LABELS) - 0.15
    assert set(sg.novelty(model, X)["channel"]) == {f"channel {channel}"}


@pytest.mark.parametrize(
    "X",
    [set_channel(0, 0.3), 0 * X_TEST + 0.3, 9.81 * X_TEST, X_TEST / 1000],
    ids=["informative frozen", "all frozen", "times 9.81", "over 1000"],
)
def test_invalid_evidence_lowers_confidence(model, X):
    assert compute_confidence(model, X_TEST) > 0.85
    assert compute_confidence(model, X) < max(model.score(X, LABELS), 0.5) + 0.15
    assert sg.novelty(model, X)["novelty"].min() > 0.97


@pytest.mark.parametrize("name", ["auto", "ztime", "rules"])
def test_a_stronger_fault_raises_the_alarm(name):
    model = MODELS[name]().fit(X_TRAIN, LABELS)
    X = make_cases(np.repeat([0, 1, 0], [100, 40, 100]), 2, amplitude=15)
    events = sg.label_recording(model, np.hstack(X), 100)
    assert events["label"].tolist() == [0, 1, 0]
    assert model.predict_proba(X[100:140])[:, 1].min() >= 0.8
    assert events["novelty"][1] > 0.97


def test_a_stronger_fault_is_not_classified_as_other_units(rng):
    X = rng.normal(size=(80, 2, 50)) * (1 + LABELS[:, None, None])
    model = MODELS["auto"]().fit(X, LABELS)
    amplified = 40 * rng.normal(size=(10, 2, 50))
    assert model.predict_proba(amplified)[:, 1].min() > 0.8
    assert sg.novelty(model, amplified)["novelty"].min() > 0.97


def test_a_new_subject_keeps_the_ranking_of_a_rare_class():
    labels = (np.arange(300) % 12 == 0).astype(int)
    model = MODELS["auto"]().fit(make_cases(labels, 0, 0.6)[:, :2], labels)
    X = make_cases(labels, 1, 0.6)[:, :2]
    X[1::2, 1] = 3 * X[1::2, 1] + 3  # A subject without faults has another gain and offset.
    auc = roc_auc_score(labels, model.predict_proba(X)[:, 1])
    assert auc == pytest.approx(roc_auc_score(labels, model.decision_function(X)), abs=0.002)
    assert auc > 0.9


def test_an_idle_machine_is_not_a_frozen_sensor():
    X = X_TRAIN * LABELS[:, None, None] + np.random.default_rng(0).normal(size=(80, 3, 1))
    model = MODELS["auto"]().fit(X, LABELS)
    assert model.predict_proba(np.full((1, 3, 100), 0.1))[0, 0] > 0.9


def test_both_pipeline_classes_give_equal_probabilities():
    ours, theirs = (
        make([sg.ZTimeTransformer(), sg.WideRidgeClassifier()]).fit(X_TRAIN[:20], LABELS[:20])
        for make in (sg.Pipeline, lambda steps: make_pipeline(*steps))
    )
    assert_allclose(ours.predict_proba(50 * X_TEST[:5]), theirs.predict_proba(50 * X_TEST[:5]))


def test_intervals_widen_only_for_a_channel_that_the_regressor_uses():
    y = np.random.default_rng(0).uniform(0, 2, (2, 80))
    model = make_small_estimator(sg.AutoGraphRegressor).fit(make_cases(y[0], 0), y[0])
    X = make_cases(y[1], 1)
    widths = [
        np.ptp(model.predict_interval(np.where(np.arange(3)[:, None] == channel, 0.3, X)), axis=1)
        for channel in (-1, 1, 0)
    ]
    assert np.median(widths[1]) < 1.3 * np.median(widths[0])
    assert np.median(widths[2]) > 1.8


@pytest.mark.parametrize(("channel", "n_events"), [(0, 2), (1, 1)], ids=["informative", "unused"])
def test_a_missing_channel_leaves_windows_unlabelled_if_used(
    interpolating_model, channel, n_events
):
    X = make_cases(np.zeros(60), 3)
    X[20:40, channel] = np.nan
    events = sg.label_recording(interpolating_model, np.hstack(X), 100)
    expected = [[0, 2000], [4000, 6000]] if n_events == 2 else [[0, 6000]]
    assert events[["start", "stop"]].to_numpy().tolist() == expected


def test_a_short_novel_run_shows_in_its_event(interpolating_model):
    X = make_cases(np.zeros(100), 3)
    baseline = sg.label_recording(interpolating_model, np.hstack(X), 100)
    X[50:54, 1] = 0.3
    events = sg.label_recording(interpolating_model, np.hstack(X), 100)
    assert len(events) == 1
    assert baseline["novelty"][0] < 0.7 < 0.99 < events["novelty"][0]


def test_a_timeline_decodes_the_probabilities_before_they_are_lowered(interpolating_model):
    X = make_cases(np.repeat([0, 1, 0], [20, 3, 20]), 4)
    X[20:23] *= 1000
    events = sg.label_recording(interpolating_model, np.hstack(X), 100)
    assert events["label"].tolist() == [0, 1, 0]
    assert events["confidence"][1] < 0.6


@pytest.mark.parametrize("step", [3, 20, 9000])
def test_alignment_uses_the_whole_recording(step, rng):
    groups, y = np.arange(120) // 20, np.arange(120) % 2
    X = rng.normal(size=(120, 1, 20)) + y[:, None, None] + 5 * rng.normal(size=(6, 1, 1))[groups]
    model = sg.AutoGraphClassifier(views=["summary_trees"], align=True)
    model.fit(make_data_array(X, group=groups), y)
    recording = rng.normal(size=(1, 28_000)) + (np.arange(28_000) >= 14_000) + 7
    windows = sg.label_recording(model, recording, 20, step, return_windows=True)[1]
    assert np.mean(windows["label"] == (windows["start"] >= 14_000)) > 0.9
    assert model.depends_on_batch


@given(st.integers(0, 2**32 - 1), st.integers(2, 6))
def test_limited_confidence_keeps_the_order_of_classes(seed, n_classes):
    probabilities, valid = np.random.default_rng(seed).dirichlet(np.ones(n_classes), (2, 20))
    limited = limit_confidence(probabilities, valid)
    assert_allclose(limited.sum(axis=1), 1)
    assert_array_equal(limited.argsort(axis=1), probabilities.argsort(axis=1))
    assert (limited.max(axis=1) <= probabilities.max(axis=1) + 1e-12).all()


@pytest.mark.parametrize("name", ["auto", "ztime", "rules"])
def test_without_valid_evidence_the_majority_class_gets_its_prior(name):
    labels = (np.arange(150) % 5 == 0).astype(int)
    model = MODELS[name]().fit(make_cases(labels, 0), labels)
    assert model.predict_proba(set_channel(0, 0.0))[:, 0].mean() < 0.87
