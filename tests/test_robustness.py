"""Class imbalance, outliers, duplicates, varying lengths and memory use."""

import tracemalloc

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV

import skgraphmts as sg

from .conftest import make_rhythms
from .estimators import (
    CLASSIFIERS,
    DISTINCT_LEARNERS,
    compute_output,
    is_network,
    make_small_estimator,
    parametrize_classes,
)

CLOSED_FORM_CLASSIFIERS = [sg.AutoGraphClassifier, sg.ZTimeClassifier]


def make_accurate_classifier(cls, **params):
    """Return a small model that trains long enough to learn an easy task."""
    training_params = {"max_epochs": 30, "hidden_dim": 16} if is_network(cls) else {}
    return make_small_estimator(cls, **training_params | params)


def make_faults(n_normal, n_faults, rng, strength=1.0):
    y = np.repeat([0, 1], [n_normal, n_faults])
    X = rng.normal(size=(len(y), 3, 50))
    X[y == 1, 0] += strength * np.sin(np.arange(50) / 3)
    return X, y


def test_rare_class_is_detected(rng):
    (X, y), (X_new, y_new) = make_faults(500, 10, rng), make_faults(2000, 100, rng)
    plain, equal, balanced = (
        sg.AutoGraphClassifier(n_features=400, class_weight=weight).fit(X, y)
        for weight in (None, {0: 1, 1: 1}, "balanced")
    )
    probabilities, balanced_probabilities = (
        model.predict_proba(X_new)[:, 1] for model in (plain, balanced)
    )
    assert_allclose(equal.predict_proba(X_new[-200:])[:, 1], probabilities[-200:])
    assert np.mean(probabilities[y_new == 1] > 0.5) > 0.6
    assert np.mean(probabilities[y_new == 0] > 0.5) < 0.01
    assert log_loss(y_new, probabilities) < 0.06
    assert np.sum(balanced_probabilities > 0.5) > np.sum(probabilities > 0.5)
    assert roc_auc_score(y_new, balanced_probabilities) == pytest.approx(
        roc_auc_score(y_new, probabilities), abs=0.005
    )
    assert plain.predict(make_faults(0, 20, rng, strength=8)[0]).all()


def test_z_time_subsample_keeps_all_cases_of_a_rare_class(rng, monkeypatch):
    monkeypatch.setattr("skgraphmts.ztime._model_base._MAX_SEARCH_CASES", 150)
    (X, y), (X_new, y_new) = make_faults(1500, 15, rng, 2), make_faults(500, 50, rng, 2)
    predicted = (
        make_small_estimator(sg.ZTimeClassifier, class_weight="balanced").fit(X, y).predict(X_new)
    )
    assert predicted[y_new == 0].mean() < 0.1 < 0.8 < predicted[y_new == 1].mean()


def test_class_weight_affects_an_interpolating_ridge(rng):
    y = np.repeat([0, 1, 0, 1], [90, 10, 200, 200])
    X = rng.normal(size=(500, 1000)) + 0.1 * y[:, None]
    plain, balanced = (
        sg.WideRidgeClassifier([1e-3], class_weight=weight).fit(X[:100], y[:100]).predict(X[300:])
        for weight in (None, "balanced")
    )
    assert balanced.mean() > plain.mean() + 0.2


@parametrize_classes([cls for cls in DISTINCT_LEARNERS if cls in CLASSIFIERS])
def test_accuracy_is_robust_to_one_outlier(cls, rng, new_data):
    X, y = make_rhythms(40, rng)
    X, (X_new, y_new) = X[:, :1].copy(), new_data
    X[3, 0, 7] = -9999
    assert make_accurate_classifier(cls).fit(X, y).score(X_new[:, :1], y_new) > 0.9


@parametrize_classes([sg.ECSSelector, sg.ECPSelector])
def test_selectors_ignore_outliers_and_units(cls, data):
    X, y = data
    expected = cls().fit(X, y).source_channels()
    assert set(expected) <= {0, 1}
    X = X * np.array([1e-13, 1e-13, 1e-5, 1e5])[:, None]
    assert_array_equal(cls().fit(X, y).source_channels(), expected)
    assert set(sg.DSTSegmenter(1, cls()).fit(X, y).segments_[0].channels) == set(expected)
    X[0, 2, 0] = -9999
    assert set(cls().fit(X, y).source_channels()) <= {0, 1}


@parametrize_classes(CLOSED_FORM_CLASSIFIERS)
def test_class_in_one_segment_is_held_out_in_blocks(cls, rng):
    labels = np.repeat(["rest", "walk", "rest", "run"], 600)
    frequencies = {"rest": 0, "walk": 0.3, "run": 1.2}
    signal = 3 * np.sin(np.array([frequencies[label] for label in labels]) * np.arange(2400))
    train, new = (sg.sliding_windows(signal + rng.normal(size=(2, 2400)), labels, 40) for _ in "ab")
    model = make_small_estimator(cls).fit(np.asarray(train.X), train.y, train.groups)
    assert model.cv_score_ > 0.9
    assert model.predict_proba(np.asarray(new.X)).max(axis=1).mean() > 0.85
    assert model.score(np.asarray(new.X), new.y) > 0.9


@parametrize_classes(DISTINCT_LEARNERS)
@pytest.mark.usefixtures("narrow_encoder")
def test_duplicates_are_equivalent_to_sample_weights(cls, data, new_data):
    (X, y), X_new = data, new_data[0]
    unweighted = compute_output(make_small_estimator(cls).fit(X, y), X_new)
    assert_allclose(
        compute_output(make_small_estimator(cls).fit(X.repeat(3, 0), y.repeat(3)), X_new),
        unweighted,
        atol=1e-6,
    )
    counts = np.arange(24) % 3
    weighted = compute_output(make_small_estimator(cls).fit(X, y, sample_weight=counts), X_new)
    repeated = compute_output(
        make_small_estimator(cls).fit(X.repeat(counts, 0), y.repeat(counts)), X_new
    )
    assert_allclose(weighted, repeated, atol=1e-5)
    assert not np.allclose(weighted, unweighted)


@parametrize_classes(CLOSED_FORM_CLASSIFIERS)
def test_overlapping_windows_are_held_out_together(cls, rng):
    recordings = {i: rng.normal(size=(2, 200)).cumsum(axis=1) for i in range(16)}
    X, y, *_ = sg.sliding_windows(recordings, np.arange(16) % 2, 100, 10)
    assert make_small_estimator(cls).fit(X, y).cv_score_ < 0.85


def make_moving_averages(n, length, rng):
    noise, y = rng.normal(size=(n, 1, length + 1)), np.arange(n) % 2
    return noise[..., 1:] + 0.5 * y[:, None, None] * noise[..., :-1], y


def test_z_time_on_other_lengths(rng):
    model = sg.ZTimeClassifier(300).fit(*make_moving_averages(100, 100, rng))
    for length, min_accuracy in [(50, 0.75), (100, 0.9), (500, 0.95), (2000, 0.95)]:
        assert model.score(*make_moving_averages(60, length, rng)) >= min_accuracy


@parametrize_classes([sg.STGCNClassifier, sg.GraphRidgeClassifier, sg.ElasticClassifier])
def test_length_far_from_the_training_length_raises(cls, data):
    with pytest.raises(ValueError, match=r"60 time points.*sliding_windows"):
        make_small_estimator(cls).fit(*data).predict(np.tile(data[0], 2))


@pytest.mark.parametrize("cls", [sg.GraphRidgeClassifier, sg.MEGATClassifier, "patterns"], ids=str)
def test_novelty_detects_sensor_faults_and_names_the_channel(cls, rng, new_data):
    patterns = sg.Pipeline([sg.ZTimeTransformer(), sg.WideRidgeClassifier()])
    model, X = (
        (patterns if cls == "patterns" else make_small_estimator(cls)).fit(*make_rhythms(60, rng)),
        new_data[0],
    )
    assert 0.35 < sg.novelty(model, X)["novelty"].mean() < 0.65
    is_faulty = np.arange(4)[:, None] == 2
    for faulty in (9.81 * X, X + 200 * is_faulty, np.where(is_faulty, 0.1, X)):
        result = sg.novelty(model, faulty)
        assert result["novelty"].min() > 0.97
    assert set(result["channel"]) == {"channel 2"}


def test_increasing_series_has_no_falling_pattern(rng):
    y = np.arange(20) % 2
    ramps = np.linspace(0, 1, 40) ** (1 + y[:, None, None] + 0.1 * rng.random((20, 1, 1)))
    model = sg.ZTimeClassifier(200).fit(ramps, y)
    occurring = model.patterns_.index[model.count_patterns(ramps).any(axis=0)]
    assert occurring.str.contains("rising").any()
    assert not occurring.str.contains("falling").any()


@parametrize_classes(CLOSED_FORM_CLASSIFIERS)
def test_continuous_labels_warn_and_fractional_groups_raise(cls, rng):
    X = rng.normal(size=(60, 1, 8))
    with pytest.warns(UserWarning, match="regress"):
        make_small_estimator(cls).fit(X, rng.permutation(60) // 1.5)
    with pytest.raises(ValueError, match="sample_weight"):
        make_small_estimator(cls).fit(X, np.arange(60) % 2, rng.random(60))


class ChannelReverser(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None, side=None):
        self.side_ = side
        return self

    def transform(self, X):
        return X[:, ::-1]


def test_custom_step_that_reorders_channels_and_requests_metadata(data, new_data):
    with sklearn.config_context(enable_metadata_routing=True):
        model = sg.Pipeline(
            [ChannelReverser().set_fit_request(side=True), sg.GraphRidgeClassifier()]
        )
        model.fit(*data, side="left", groups=np.arange(24) // 2)
        assert model[0].side_ == "left"
        explanation = sg.explain(model, *new_data)
        assert set(explanation.channel_importance.argsort()[-2:]) == {0, 1}
        assert "time" in explanation.parts  # A permutation explanation would have channels only.


@parametrize_classes([sg.AutoGraphClassifier, sg.ZTimeClassifier, sg.GCNClassifier])
@pytest.mark.parametrize(
    ("wrapper", "routing"),
    [
        (CalibratedClassifierCV, False),
        (CalibratedClassifierCV, True),
        (TunedThresholdClassifierCV, True),
    ],
)
def test_scikit_learns_wrappers_pass_sample_weights(cls, wrapper, routing, rng, new_data):
    X, y = make_rhythms(40, rng)
    weights = np.where(np.arange(40) < 8, 0.0, 1.0)
    y = np.where(weights, y, 1 - y)
    with sklearn.config_context(enable_metadata_routing=routing):
        params = {"encoder": "linear"} if is_network(cls) else {}
        model = wrapper(make_accurate_classifier(cls, **params), cv=2)
        if wrapper is TunedThresholdClassifierCV:
            scorer = sklearn.metrics.make_scorer(sklearn.metrics.balanced_accuracy_score)
            model.set_params(scoring=scorer.set_score_request(sample_weight=True))
        assert model.fit(X, y, sample_weight=weights).score(*new_data) > 0.85


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    "model",
    [
        sg.ZTimeClassifier(300),
        sg.AutoGraphClassifier(n_features=2000),
        sg.Pipeline([sg.RocketTransformer(2000), sg.GraphRidgeClassifier()]),
        sg.Pipeline([sg.ZTimeTransformer(), sg.WideRidgeClassifier()]),
    ],
    ids=["ztime", "auto", "rocket", "patterns"],
)
def test_prediction_memory_is_independent_of_the_case_count(model, rng, tmp_path):
    np.save(tmp_path / "X.npy", rng.integers(-99, 99, (6000, 2, 8), np.int16))
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), np.arange(6000) % 2
    model = clone(model).fit(X[:40], y[:40])
    baseline_bytes = measure_peak_bytes(lambda: model.predict_proba(X[:1024]))
    assert measure_peak_bytes(lambda: model.predict_proba(X)) < 1.2 * baseline_bytes + 300_000
    assert measure_peak_bytes(lambda: model.score(X, y)) < 1.2 * baseline_bytes + 300_000


def test_error_in_a_later_chunk_names_the_global_case_index(data):
    X = np.tile(data[0], (50, 1, 1))
    X[1111, 2, 5] = np.nan
    with pytest.raises(ValueError, match="case 1111"):
        sg.Pipeline([sg.DETransformer(), sg.GraphRidgeClassifier()]).fit(*data).predict(X)


def test_edited_function_invalidates_the_pipeline_cache(data, new_data, tmp_path, monkeypatch):
    import __main__

    scores = []
    for body in ("0 * x[:1]", "x.std(keepdims=True)"):
        namespace = {"__name__": "__main__"}
        exec(f"def feature(x): return {body}", namespace)
        monkeypatch.setattr(__main__, "feature", namespace["feature"], raising=False)
        steps = [sg.NodeTransformer(namespace["feature"]), sg.GraphRidgeClassifier()]
        scores.append(sg.Pipeline(steps, memory=str(tmp_path)).fit(*data).score(*new_data))
    assert scores[0] < 0.6 < 0.95 < scores[1]
