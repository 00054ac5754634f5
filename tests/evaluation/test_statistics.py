"""The metrics, intervals and permutation tests of evaluate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score, fbeta_score, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score

import skgraphmts as sg


class NearestMeanClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of the channel means that fits in microseconds."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=(0, 2)) for label in self.classes_])
        return self

    def predict_proba(self, X):
        weights = np.exp(-np.square(X.mean(axis=2)[:, None] - self.means_).sum(axis=2) / 2)
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class ThresholdClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose prediction is the sign of one channel, whatever the training data."""

    def __init__(self, channel=0):
        self.channel = channel

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, self.channel].mean(axis=1) > 0).astype(int)


MODEL = NearestMeanClassifier()


def make_cases(levels, rng, noise=0.1):
    levels = np.reshape(levels, (len(levels), -1, 1))
    return levels + noise * rng.normal(size=(*levels.shape[:2], 16))


def test_blocks_with_drift_are_significant_only_with_an_effect(rng):
    groups, y = np.arange(120) // 20, np.arange(120) // 10 % 2
    # Five of six subjects drift in one direction, which happens in 19% of such studies.
    drift = np.outer([1, 1, 1, 1, 1, -1], np.linspace(-1, 1, 20)).ravel()
    null = sg.evaluate(MODEL, make_cases(drift, rng), y, groups, n_permutations=39)
    assert null.score > 0.8
    assert null.p_value > 0.15
    assert null.interval[0] < 0.5
    effect = sg.evaluate(MODEL, make_cases(0.3 * drift + y, rng), y, groups, n_permutations=39)
    assert effect.p_value == 1 / 32
    assert effect.interval[0] > 0.5
    assert effect.permutation_scores.shape == (39,)


def test_the_interval_covers_chance_if_all_subjects_score_below_it(rng):
    groups, y = np.arange(120) // 20, np.arange(120) // 10 % 2
    drift = np.outer([1, -1] * 3, np.linspace(-1, 1, 20)).ravel()
    result = sg.evaluate(MODEL, make_cases(drift, rng), y, groups, cv=6)
    assert result.score < 0.1 < 0.5 <= result.interval[1]


@pytest.mark.parametrize("n_subjects", [10, 20])
def test_one_relabelled_case_changes_little(n_subjects, rng):
    groups = np.arange(200) * n_subjects // 200
    y = groups % 2
    X = make_cases(y + 0.1 * rng.normal(size=n_subjects)[groups], rng)
    unchanged, relabelled = (
        sg.evaluate(MODEL, X, labels, groups, n_permutations=39)
        for labels in (y, np.where(np.arange(200) == 3, 1, y))
    )
    assert unchanged.p_value == 0.025
    assert relabelled.p_value <= 0.05
    assert_allclose(relabelled.interval, unchanged.interval, atol=0.05)


def test_intervals_and_comparisons_are_over_subjects(rng):
    groups, y = np.arange(500) // 50, np.arange(500) % 2
    correct_counts = np.array([40, 24, 30, 38, 26, 32, 39, 25, 31, 36])[groups]
    is_correct = np.arange(500)[:, None] % 50 < correct_counts[:, None] - [0, 5]
    X = make_cases(np.where(is_correct, 1, -1) * (2 * y - 1)[:, None], rng)
    models = {"better": ThresholdClassifier(0), "worse": ThresholdClassifier(1)}
    results = sg.evaluate(models, X, y, groups, cv=3)
    low, high = results["better"].interval
    # The t-interval of the ten scores is 0.556 to 0.728, before the correction for shared training.
    assert 0.5 < low < 0.556 < 0.728 < high < 0.8
    assert results.comparisons["p_value"].item() < 0.001


@pytest.fixture
def rare_targets(rng):
    y = (rng.random(300) < 0.17).astype(int)
    return make_cases(y, rng, noise=3), y, np.arange(300) // 50


def test_rare_classes_add_balanced_accuracy_and_auc(rare_targets):
    X, y, groups = rare_targets
    result = sg.evaluate(MODEL, X, y, groups, cv=3, n_permutations=19)
    assert "Balanced accuracy 0." in str(result)
    assert f"AUC {roc_auc_score(y, result.predictions['p(1)']):.3f}" in str(result)
    assert result.scores["chance"].tolist() == pytest.approx([1 - y.mean(), 0.5, 0.5])
    assert result.scores.loc["roc_auc", "p_value"] == 0.05
    assert result.scores.loc["roc_auc", "low"] > 0.5
    assert list(result.group_scores) == ["accuracy", "balanced_accuracy", "roc_auc", "n_cases"]
    models = {"mean": MODEL, "sign": ThresholdClassifier()}
    assert "balanced_accuracy" in str(sg.evaluate(models, X, y, groups, cv=3))


def test_names_scorers_and_functions_agree_with_scikit_learn(rare_targets):
    X, y, groups = rare_targets

    def score_residuals(model, X, y):
        return -np.abs(X.mean(axis=2) - model.means_[y]).mean()

    metrics = ["f1", "neg_log_loss", make_scorer(fbeta_score, beta=2), score_residuals]
    result = sg.evaluate(MODEL, X, y, groups, GroupKFold(3), 4, metric=metrics)
    table = result.predictions
    expected = {
        "f1": f1_score(y, table["prediction"]),
        "neg_log_loss": -log_loss(y, table["p(1)"]),
        "fbeta": fbeta_score(y, table["prediction"], beta=2),
        "score_residuals": cross_val_score(
            MODEL, X, y, groups=groups, cv=GroupKFold(3), scoring=score_residuals
        ).mean(),
    }
    assert result.scores["score"].to_dict() == pytest.approx(expected)
    assert (result.metric, result.score) == ("f1", pytest.approx(expected["f1"]))
    assert result.scores.eval("low < score < high").all()
    assert (result.scores["p_value"] == 0.2).all()


def test_auc_with_one_label_in_each_test_fold(rng):
    groups = np.arange(60) // 10
    y = np.array(["control", "patient"])[groups % 2]
    result = sg.evaluate(MODEL, make_cases(groups % 2, rng), y, groups, cv=6, metric="roc_auc")
    assert result.interval[0] < result.score == 1
    assert np.isnan(result.fold_scores).all()
    assert len(result.plot().axes) == 2
