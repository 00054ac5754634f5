"""Outlier targets, rare events, unsupported coverage and cases beyond the training range."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context

import skgraphmts as sg

from ..estimators import REGRESSOR_FAMILIES, make_accurate_regressor, parametrize_classes


def make_series(levels, rng, noise=1.0):
    X = noise * rng.normal(size=(len(levels), 3, 12))
    X[:, 1] += levels[:, None]
    return X


def make_peaks(case_count, rng, fraction=0.08, peak_range=(100, 100)):
    y = rng.uniform(0, 5, case_count)
    is_peak = rng.permutation(case_count) < fraction * case_count
    y[is_peak] = rng.uniform(*peak_range, is_peak.sum())
    return make_series(y, rng), y


def compute_coverage(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


@parametrize_classes(REGRESSOR_FAMILIES)
@pytest.mark.parametrize("peaks", [(0.08, (100, 100)), (0.04, (80, 120))], ids=["equal", "varied"])
def test_predictable_peaks_are_kept(cls, peaks, rng, caplog):
    model = make_accurate_regressor(cls).fit(*make_peaks(200, rng, *peaks))
    assert model.score(*make_peaks(300, rng, *peaks)) > 0.95
    assert not caplog.text


def test_only_unpredictable_outliers_are_clipped(rng, caplog):
    X, y = make_peaks(300, rng, 0.04)
    y[[y.argmax(), 7, 8]] = 9999, -9999, -9999
    model = sg.GraphForestRegressor().fit(X, y)
    assert model.score(*make_peaks(300, rng)) > 0.95
    assert "3 values of y" in caplog.text


def test_cv_score_includes_the_errors_of_clipped_outliers(rng):
    y = rng.uniform(0, 5, 200)
    X = make_series(y, rng)
    y[::15] = 100
    assert sg.GraphRidgeRegressor().fit(X, y).cv_score_ < 0.1


def test_a_single_peak_on_a_linear_trend_is_kept(rng):
    X = rng.normal(size=(100, 5))
    X[0, 0] = 30
    model = sg.WideRidgeRegressor().fit(sparse.csr_array(X), 2 * X[:, 0])
    assert model.predict([[25, 0, 0, 0, 0]]) == pytest.approx(50, rel=0.05)


def test_a_large_fit_keeps_predictable_peaks(rng):
    model = sg.Pipeline([sg.SummaryTransformer(), sg.GraphRidgeRegressor()])
    with config_context(working_memory=8):
        model.fit(*make_peaks(4100, rng))
    assert model.score(*make_peaks(300, rng)) > 0.95


@parametrize_classes(REGRESSOR_FAMILIES)
@pytest.mark.parametrize("is_visible", [True, False])
def test_intervals_cover_rare_events(cls, is_visible, rng):
    def make_events(case_count):
        is_event = rng.permutation(case_count) < 0.05 * case_count
        y = is_event * rng.uniform(5, 15, case_count)
        return make_series(is_visible * is_event * (y + rng.normal(0, 2, case_count)), rng), y

    model, (X, y) = make_accurate_regressor(cls).fit(*make_events(300)), make_events(1000)
    intervals = model.predict_interval(X)
    assert compute_coverage(intervals[y > 0], y[y > 0]) >= 0.8
    assert compute_coverage(intervals, y) >= 0.8
    assert not is_visible or np.median(np.diff(intervals[y == 0])) < 3


@parametrize_classes(REGRESSOR_FAMILIES)
@pytest.mark.parametrize("case_count", [15, 40])
def test_unsupported_coverage_is_an_error_that_gives_the_maximum(cls, case_count, regression_train):
    X, y = regression_train
    model = make_accurate_regressor(cls).fit(X[:case_count], y[:case_count])
    with pytest.raises(ValueError, match=r"coverage=0\.999 needs at least 999") as error:
        model.predict_interval(X, 0.999)
    max_coverage = float(re.search(r"supported coverage is (0\.\d+)", str(error.value))[1])
    assert 0.9 <= max_coverage <= case_count / (case_count + 1)
    assert np.isfinite(model.predict_interval(X[:case_count], max_coverage)).all()


@parametrize_classes(REGRESSOR_FAMILIES)
@pytest.mark.parametrize("signal", ["level", "amplitude"])
def test_intervals_extend_beyond_the_training_range(cls, signal, rng):
    def make_wear(low, high):
        y = rng.uniform(low, high, 150)
        X = make_series(y / 10 * (signal == "level"), rng, 0.3)
        X[:, 1] += (1 + y[:, None] / 20) * np.sin(np.arange(12)) * (signal == "amplitude")
        return X, y

    model = make_accurate_regressor(cls).fit(*make_wear(0, 100))
    X, y = make_wear(120, 150)
    assert compute_coverage(model.predict_interval(X), y) > 0.9
    widths = np.diff(model.predict_interval(make_wear(0, 100)[0]))
    assert np.isfinite(widths).all()
    assert widths.mean() < 50


def test_a_capped_target_keeps_finite_intervals(rng):
    life = rng.uniform(0, 200, 150)
    model = sg.GraphForestRegressor().fit(make_series(life / 10, rng), life.clip(max=125))
    assert model.predict_interval(make_series(np.full(20, 30), rng)).max() < 150


@pytest.mark.parametrize("subject_count", [2, 3, 5])
def test_intervals_cover_new_subjects_after_training_on_few(subject_count, rng):
    def make_study(subject_count, case_count):
        groups = np.repeat(np.arange(subject_count), case_count)
        y = rng.normal(size=subject_count)[groups]
        X = 0.5 * rng.normal(size=(subject_count, 3))[groups] + rng.normal(0, 0.3, (len(y), 3))
        X[:, 0] += 2 * y
        return X, y, groups

    def measure_coverage():
        model = sg.WideRidgeRegressor().fit(*make_study(subject_count, 12))
        X, y, _ = make_study(100, 1)
        return compute_coverage(model.predict_interval(X), y)

    assert np.mean([measure_coverage() for _ in range(80)]) > 0.88
