"""`evaluate` with classifiers: folds, permutations and comparisons."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skgraphmts as sg
from skgraphmts.evaluation._labellings import draw_labellings
from skgraphmts.evaluation._study import read_study
from skgraphmts.evaluation._study_targets import ClassTargets

from ..conftest import make_rhythms
from ..estimators import make_data_array

NAMES = ["C3", "C4", "O1", "O2"]
RIDGE = sg.make_graph_pipeline("de", "pcc", "ridge")
STD_RIDGE = make_pipeline(FunctionTransformer(np.std, kw_args={"axis": 2}), RidgeClassifier())


def draw_permutations(X, y, groups, cv, count):
    study = read_study(X, y, groups, cv, ClassTargets)
    return draw_labellings(study, count, np.random.RandomState(0))


def draw_codes(*arguments):
    return np.array([labelling.codes for labelling in draw_permutations(*arguments)])


@pytest.fixture
def study(rng):
    X, y = make_rhythms(60, rng)
    return make_data_array(X, NAMES, sfreq=100, group=np.repeat(list("abcdef"), 10)), y


def test_the_result_agrees_with_scikit_learn(study):
    X, y = study
    y = np.where(np.arange(60) % 7, y, 1 - y)
    result = sg.evaluate(RIDGE, X, y, n_permutations=19)
    expected = cross_val_predict(RIDGE, X, y, cv=sg.SeriesKFold())
    assert_array_equal(result.predictions["prediction"], expected)
    assert result.interval[0] < result.score == pytest.approx(np.mean(expected == y))
    assert_array_equal(result.confusion, pd.crosstab(y, expected))
    assert result.group_scores.loc["b", "accuracy"] == np.mean((expected == y)[10:20])
    assert (result.p_value, result.chance) == (0.05, max(y.mean(), 1 - y.mean()))
    top = result.importances().iloc[:2]
    assert (set(top.index), top["stability"].sum()) == ({"C3", "C4"}, 1)
    assert f"{result.score:.3f}" in str(result)
    assert len(result.plot().axes) == 3


@pytest.mark.parametrize(
    "model", [RIDGE, sg.AutoGraphClassifier(n_features=40)], ids=["de", "auto"]
)
def test_cached_steps_give_the_same_permutation_scores(model, study):
    X, y = study
    result = sg.evaluate(model, X, y, cv=2, n_permutations=3)
    expected = [
        np.mean(cross_val_predict(model, X, labelling.codes, cv=labelling.folds) == labelling.codes)
        for labelling in draw_permutations(X, y, None, 2, 3)
    ]
    assert_allclose(result.permutation_scores, expected)


def test_whole_groups_are_permuted_if_each_has_one_label(rng):
    groups, X = np.repeat(np.arange(20), 4), rng.normal(size=(80, 1, 20))
    for y, is_whole in ((groups % 2, True), (np.arange(80) % 2, False)):
        shuffled = draw_codes(X, y, groups, None, 10)
        by_group = shuffled.reshape(10, 20, 4).mean(axis=2)
        assert set(by_group.ravel()) == ({0, 1} if is_whole else {0.5})
        assert len(np.unique(shuffled, axis=0)) > 8


def test_the_windows_of_a_run_keep_one_label(rng):
    recordings = {name: rng.normal(size=(1, 240)) for name in "abcd"}
    X, y, *_ = sg.sliding_windows(recordings, dict.fromkeys("abcd", np.arange(240) // 120), 40, 10)
    shuffled = draw_codes(X, y, None, 2, 20)
    assert set(shuffled.reshape(7, 8, -1).mean(axis=2).ravel()) == {0, 1}
    assert "of them differ" in str(sg.evaluate(RIDGE, X, y, cv=2, n_permutations=25))
    with pytest.raises(ValueError, match="overlap"):
        sg.evaluate(RIDGE, X.drop_vars("group"), y, cv=KFold(3, shuffle=True, random_state=0))


def test_recordings_of_unequal_lengths_keep_one_label(rng):
    y = np.tile([0] * 6 + [1] * 2, 5)
    groups = np.arange(40) // 8
    X = make_data_array(rng.normal(size=(40, 1, 20)), group=groups, recording=2 * groups + y)
    codes = draw_codes(X, y, None, None, 15).reshape(15, 5, 8)
    assert (codes[..., :6] == 1 - codes[..., 7:]).all()


@pytest.mark.parametrize("coordinate", ["start", "timestamp"])
def test_runs_follow_the_time_coordinate_and_not_the_row_order(coordinate, rng):
    order = rng.permutation(40)
    times = {coordinate: order % 8 * 20}
    X = make_data_array(rng.normal(size=(40, 1, 20)), group=order // 8, **times)
    codes = draw_codes(X, order // 4 % 2, None, None, 15)[:, np.argsort(order)]
    assert set(codes.reshape(15, 10, 4).mean(axis=2).ravel()) == {0, 1}


def test_sorted_cases_are_shuffled_individually_unless_they_have_a_time_order(rng):
    X, y = rng.normal(size=(20, 1, 20)), np.arange(20) // 10
    for independent in (X, make_data_array(X, timestamp=np.zeros(20))):
        assert len(draw_codes(independent, y, None, 2, 19)) == 19
    with pytest.raises(ValueError, match="more runs of each label"):
        draw_codes(make_data_array(X, timestamp=np.arange(20.0)), y, None, 2, 19)


def test_studies_without_an_effect(rng):
    groups, results = np.repeat(np.arange(20), 3), []
    for _ in range(12):
        X = rng.normal(size=(60, 3, 16)) * rng.lognormal(size=(20, 3, 1))[groups]
        results.append(sg.evaluate(STD_RIDGE, X, groups % 2, groups, n_permutations=9))
    assert np.mean([result.p_value for result in results]) > 0.3
    assert sum(result.interval[0] <= 0.5 <= result.interval[1] for result in results) >= 10


def test_models_of_any_library_are_compared(study):
    uninformed = sg.Pipeline([FunctionTransformer(lambda X: X[:, 2:]), clone(RIDGE)])
    results = sg.evaluate({"std": STD_RIDGE, "blind": uninformed}, *study, cv=LeaveOneGroupOut())
    row = results.comparisons.loc["std", "blind"]
    assert 0 < row["low"] < row["difference"] == results["std"].score - results["blind"].score
    assert row["p_value"] < 0.05
    assert results["std"].importances().index[0] in ("C3", "C4")
    assert "blind" in str(results)
    assert len(results.plot().axes) == 1


def test_forward_validation_leaves_the_first_block_untested(study):
    result = sg.evaluate(
        RIDGE, *study, cv=sg.SeriesKFold(5, forward=True), metric="balanced_accuracy"
    )
    assert result.predictions.index.tolist() == list(range(10, 60))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(60) // 30}, "at least 3 groups"),
        ({"y": np.arange(60) < 10}, "occurs in only one"),
        ({"cv": KFold(4)}, "group in both the training and the test set"),
        ({"cv": "many"}, "cv must"),
        ({"metric": "auc"}, "get_scorer_names"),
        ({"metric": []}, "at least one scorer"),
        ({"metric": "f1", "y": ["a", "b"] * 30}, "'f1' cannot score.*make_scorer"),
        ({"metric": "neg_log_loss", "model": STD_RIDGE}, "requires the method predict_proba"),
        ({"model": sg.DETransformer()}, "classifier"),
    ],
)
def test_invalid_parameters_raise(options, message, study):
    with pytest.raises((TypeError, ValueError), match=message):
        sg.evaluate(**{"model": RIDGE, "X": study[0], "y": study[1]} | options)
