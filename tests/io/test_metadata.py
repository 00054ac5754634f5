"""The time stamps and the task that the readers attach to cases."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from skgraphmts import from_frame, sliding_windows
from skgraphmts.data._reading import split_labelled

from .helpers import make_raw


def make_table(times):
    return pd.DataFrame({"t": times, "x": np.random.default_rng(0).normal(size=len(times))})


def get_info(X):
    return split_labelled(X)[1]


def test_windows_keep_the_timestamp_of_their_first_sample():
    dates = pd.date_range("2024-05-01 12:00", periods=40, freq="s", tz="Europe/Paris")
    X = sliding_windows({"a": make_table(dates), "b": make_table(dates[20:])}, None, 10).X
    expected = np.datetime64("2024-05-01T10:00:00") + np.array([0, 10, 20, 30, 20, 30])
    np.testing.assert_array_equal(X["timestamp"], expected)
    np.testing.assert_array_equal(get_info(X[[4, 1]]).timestamps, expected[[4, 1]])
    assert get_info(X).drop_case_fields().timestamps is None

    X = sliding_windows(make_table(500 + 20 * np.arange(30)), None, 10, time="t").X
    assert get_info(X).timestamps.tolist() == [500, 700, 900]
    assert get_info(sliding_windows(np.ones((2, 30)), None, 10).X).timestamps is None


def test_raw_windows_are_dated_by_meas_date():
    raw = make_raw(first_samp=200).set_meas_date(datetime(2024, 5, 1, tzinfo=UTC))
    expected = np.datetime64("2024-05-01T00:00:00") + np.array([2, 7])
    np.testing.assert_array_equal(sliding_windows(raw, None, 500).X["timestamp"], expected)


def test_from_frame_keeps_dates_and_task():
    dates = pd.date_range("2024-05-01", periods=20, freq="s")
    table = make_table(dates).assign(id=[2] * 8 + [1] * 12)
    info = get_info(from_frame(table, "id", "t", label={1: 0.5, 2: 1.0}).X)
    np.testing.assert_array_equal(info.timestamps, dates[[8, 0]])
    assert info.task == "regression"


@pytest.mark.parametrize(
    ("labels", "task", "expected"),
    [
        (np.repeat(["a", "b"], 20), "auto", "classification"),
        (np.repeat([60, 70], 20), "auto", None),
        (np.repeat([60, 70], 20), "classification", "classification"),
        (np.repeat([60, 70], 20), "regression", "regression"),
        (np.linspace(0, 1, 40), "auto", "regression"),
        (None, "regression", None),
    ],
)
def test_windows_record_the_task(labels, task, expected):
    X = sliding_windows(np.ones((2, 40)), labels, 10, task=task).X
    assert get_info(X[[0, 3]]).task == expected
