"""Numeric columns and names that resemble a class label, a time index or a channel."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skgraphmts as sg
from skgraphmts.io._time_index import is_time_like


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"])


def test_runs_of_a_drifting_integer_are_not_groups(table):
    heart_rate = np.round(70 + 8 * np.sin(np.arange(4000) / 200)).astype(int)
    assert len(set(sg.sliding_windows(table, heart_rate, 10).groups)) == 1
    assert len(set(sg.sliding_windows(table, heart_rate, 10, task="classification").groups)) > 50
    assert len(set(sg.sliding_windows(table, np.arange(4000) // 500 % 4, 10).groups)) == 8


def test_integer_tags_get_the_advice_to_pivot(table):
    times = pd.date_range("2025-05-06", periods=2000, freq="s").repeat(2)
    log = pd.DataFrame({"time": times, "tag": np.tile([101, 102], 2000), "value": table["a"]})
    with pytest.raises(ValueError, match=r"df\.pivot\(index=\['time'\], columns='tag'"):
        sg.sliding_windows(log, None, 10)
    pivoted = log.pivot(index=["time"], columns="tag", values="value").reset_index()
    assert sg.sliding_windows(pivoted, None, 10).X.shape == (200, 2, 10)


@pytest.mark.parametrize("unit", [1, 1000], ids=["seconds", "milliseconds"])
def test_a_numeric_time_index_must_keep_the_declared_rate(table, unit):
    table["time"] = unit * np.arange(4000) / 80
    table = pd.concat([table[:3000], table[3000::2]])
    windows = sg.sliding_windows(table, None, 100, time="time", sfreq=80)
    assert 28 <= len(windows.X) <= 30
    assert_array_equal(windows.X["start"], 100 * np.arange(len(windows.X)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, True) for name in ("t", "Time (s)", "elapsedSeconds", "TIMESTAMP", "time_ms")),
        *((name, False) for name in ("section_distance_m", "lifetime_km", "distance_m")),
    ],
)
def test_time_names_are_whole_words(name, expected):
    assert is_time_like(pd.Index(0.37 * np.arange(100), name=name)) is expected


def test_a_channel_name_in_another_case_is_not_a_class_label(table):
    info = mne.create_info(["Cz", "torque"], 100, ["eeg", "misc"])
    raw = mne.io.RawArray(table.to_numpy().T, info, verbose=False)
    with pytest.raises(ValueError, match="the channels are"):
        sg.sliding_windows(raw, "Torque", 10)
