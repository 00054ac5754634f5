"""SeriesKFold splits by the task and the time stamps."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skgraphmts as sg

from ..estimators import make_data_array


def get_test_folds(X, y, **params):
    return [test.tolist() for _, test in sg.SeriesKFold(**params).split(X, y)]


def make_drifting_integers(rng, amplitude=12, noise=0.0):
    drift = amplitude * np.sin(np.arange(400) / 45) + noise * rng.normal(size=400)
    return 75 + drift.round().astype(int)


@pytest.mark.parametrize("has_starts", [False, True])
@pytest.mark.parametrize("target", ["smooth", "few values", "noisy", "independent", "countdown"])
def test_an_integer_quantity_gets_the_folds_of_regression(target, has_starts, rng, caplog):
    y = {
        "smooth": make_drifting_integers(rng),
        "few values": make_drifting_integers(rng, 2),
        "noisy": make_drifting_integers(rng, noise=2),
        "independent": rng.integers(60, 100, 400),
        "countdown": np.arange(400)[::-1] // 10,
    }[target]
    X = rng.normal(size=(400, 1, 16))
    X = make_data_array(X, start=16 * np.arange(400)) if has_starts else X
    assert get_test_folds(X, y) == get_test_folds(X, y + 0.5)
    assert "task='classification'" in caplog.text


@pytest.mark.parametrize("target", ["sorted", "sorted twice", "shuffled", "blocks"])
def test_integer_classes_are_stratified(target, rng):
    y = {
        "sorted": np.arange(200) // 10 + 1,
        "sorted twice": np.arange(200) // 5 % 20,
        "shuffled": rng.choice([769, 770, 771, 772], 200, p=[0.05, 0.15, 0.4, 0.4]),
        "blocks": rng.permutation(20).repeat(10),
    }[target]
    X = rng.normal(size=(200, 1, 16))
    assert get_test_folds(X, y) == get_test_folds(X, np.char.zfill(y.astype(str), 3))


def test_the_task_overrides_the_values(rng, caplog):
    X, y = make_data_array(rng.normal(size=(400, 1, 16))), np.arange(400) // 100
    unstratified, stratified = get_test_folds(X, y + 0.5), get_test_folds(X, y.astype(str))
    X.attrs["task"] = "regression"
    assert get_test_folds(X, y) == unstratified
    assert get_test_folds(X, y, task="classification") == stratified
    assert get_test_folds(X.values, y, task="regression") == unstratified
    assert not caplog.text


def test_memory_is_linear_in_distinct_integers(rng):
    X, y = rng.normal(size=(10_000, 1, 2)), rng.permutation(10_000)
    tracemalloc.start()
    try:
        get_test_folds(X, y)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10 * 2**20


@pytest.mark.parametrize("is_dated", [True, False])
@pytest.mark.parametrize("step", [4, 10])
def test_forward_folds_follow_the_time_stamps_of_all_machines(step, is_dated, rng):
    minutes = np.concatenate([np.arange(300) + offset for offset in (0, 3, 47)])
    origin, unit = (np.datetime64("2025-01-01"), np.timedelta64(1, "m")) if is_dated else (5, 60)
    table = pd.DataFrame({"time": origin + minutes * unit, "machine": np.repeat([*"abc"], 300)})
    table = table.assign(minute=minutes.astype(float), load=rng.normal(size=900), state="on")
    X, y, *_ = sg.sliding_windows(
        table, "state", 10, step, time="time", groups="machine", channels=["minute", "load"]
    )
    first, last = X.values[:, 0, 0], X.values[:, 0, -1]
    for train, test in sg.SeriesKFold(3, forward=True).split(X, y):
        assert_array_equal(train, np.flatnonzero(last < first[test].min()))
        assert len(set(X["group"].values[test])) == 3


def test_forward_folds_reject_a_missing_time_stamp(rng):
    X = make_data_array(rng.normal(size=(8, 1, 4)), timestamp=np.append(np.arange(7), np.nan))
    with pytest.raises(ValueError, match="missing for case 7"):
        get_test_folds(X, None, forward=True)
    assert len(get_test_folds(X.drop_vars("timestamp"), None, forward=True)) == 5
