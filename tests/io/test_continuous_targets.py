"""Continuous targets in tables, recordings and files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import skgraphmts as sg


def make_engine_table(rng, row_count=600):
    life = np.arange(row_count)[::-1]
    noise = rng.normal(size=(2, row_count))
    return pd.DataFrame({"heat": noise[0] - life / 100, "hum": noise[1], "life": life})


@given(st.integers(1, 9), st.integers(1, 5), st.sampled_from(["last", "first", "center", "mean"]))
def test_window_target_is_the_summary_of_its_values(length, step, summary):
    values = np.sqrt(np.arange(40.0))
    data = sg.sliding_windows(
        values[None], values, length, step, task="regression", summary=summary
    )
    windows = np.asarray(data.X)[:, 0]
    expected = {"last": windows[:, -1], "first": windows[:, 0], "center": windows[:, length // 2]}
    assert len(windows) == (40 - length) // step + 1
    assert_allclose(data.y, expected.get(summary, windows.mean(axis=1)))


def test_integer_targets_require_task_and_floats_do_not(rng):
    table = make_engine_table(rng)
    with pytest.raises(ValueError, match="task='regression'"):
        sg.sliding_windows(table, "life", 20)
    data = sg.sliding_windows({"a": table, "b": table}, "life", 20, task="regression")
    assert (data.channel_names, data.y[0], set(data.groups)) == (["heat", "hum"], 580, {"a", "b"})
    table["life"] = table["life"] / 7
    assert_allclose(sg.sliding_windows(table, "life", 20).y, data.y[:30] / 7)
    both = sg.sliding_windows(table, ["life", "hum"], 20)
    assert_array_equal(both.y, table[["life", "hum"]][19::20])
    assert (both.channel_names, list(both.y)) == (["heat"], ["life", "hum"])
    with pytest.raises(ValueError, match="'hun', which is not a column"):
        sg.sliding_windows([table] * 3, ["life", "hun"], 20)


def test_piecewise_constant_float_target_splits_the_recording():
    data = sg.sliding_windows([np.arange(20)], np.repeat([0.5, 1.5], 10), 4)
    assert data.cases[:, 1].tolist() == [0, 4, 10, 14]


def test_missing_and_text_targets_of_a_recording(rng, caplog):
    table = make_engine_table(rng).astype({"life": object})
    table.loc[19, "life"] = None
    assert len(sg.sliding_windows(table, "life", 20, task="regression").y) == 29
    assert "target is missing" in caplog.text
    with pytest.raises(ValueError, match="missing"):
        sg.sliding_windows(table.assign(life=np.nan), "life", 20, task="regression")
    table.loc[30, "life"] = "4,5"
    with pytest.raises(ValueError, match="'4,5' in row 30"):
        sg.sliding_windows(table, "life", 20, task="regression")


def test_one_recording_is_validated_in_blocks(rng):
    X, y, *_ = sg.sliding_windows(make_engine_table(rng), "life", 20, 5, task="regression")
    for train, test in sg.SeriesKFold().split(X, y):
        assert np.ptp(test) == len(test) - 1
        assert np.abs(train[:, None] - test).min() == 4
    assert sg.evaluate(sg.GraphRidgeRegressor(), X, y, metric="r2").score > 0.8


def test_label_recording_gives_a_value_for_each_window(rng):
    X, y, *_ = sg.sliding_windows(
        [make_engine_table(rng) for _ in range(4)], "life", 20, task="regression"
    )
    table = make_engine_table(rng)
    result = sg.label_recording(sg.GraphRidgeRegressor().fit(X, y), table, 20, 10)
    expected = table["life"].to_numpy()[result["stop"] - 1]
    assert list(result) == ["start", "stop", "value", "low", "high", "novelty"]
    assert np.abs(result["value"] - expected).mean() < 30
    assert np.mean((result["low"] <= expected) & (expected <= result["high"])) > 0.75
    assert len(sg.plotting.plot_events(result, table).collections) == 1
    with pytest.raises(ValueError, match="values are continuous"):
        sg.to_annotations(result, sfreq=1)


def test_increasing_target_is_not_read_as_a_time_index(rng):
    table = make_engine_table(rng).assign(life=np.arange(600) / 300)
    model = sg.GraphRidgeRegressor().fit(*sg.sliding_windows(table, "life", 20)[:2])
    assert sg.label_recording(model, table, 20)["stop"][0] == 20
    assert sg.label_recording(model, table.assign(time=np.arange(600) / 2), 20)["stop"][0] == 10


def test_from_frame(rng):
    table = pd.DataFrame({"id": np.repeat([1, 2], 3), "x": rng.normal(size=6)})
    table = table.assign(age=np.repeat([30.5, 41], 3), bmi=np.repeat([20, 25], 3))
    data = sg.from_frame(table, "id", label=["age", "bmi"])
    assert data.y.to_dict() == {"age": {1: 30.5, 2: 41}, "bmi": {1: 20, 2: 25}}
    assert data.channel_names == ["x"]
    assert sg.from_frame(table, "id", label="age", channels=["x"]).y.tolist() == [30.5, 41]
    with pytest.raises(ValueError, match="has no 'bmi' label"):
        sg.from_frame(table.assign(bmi=[20] * 3 + [np.nan] * 3), "id", label=["age", "bmi"])
    with pytest.raises(ValueError, match="text 'tall'"):
        sg.from_frame(table.assign(bmi="tall"), "id", label=["age", "bmi"])


@pytest.mark.parametrize("target", ["?", "NaN", "high"])
def test_invalid_target_in_ts_file_raises(target, tmp_path):
    (path := tmp_path / "a.ts").write_text(f"@targetLabel true\n@data\n1,2:0.5\n3,4:{target}")
    with pytest.raises(ValueError, match=r"line 4: the target .* is missing or not a number"):
        sg.read_ts(path)


def test_bundled_regression_dataset_loads():
    X, y, _, _ = sg.load_dataset("Covid3Month")
    assert (X.shape, y.dtype) == ((140, 1, 84), float)
