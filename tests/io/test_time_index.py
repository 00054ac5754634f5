"""Time gaps, rate changes, repeated hours and columns that only look like time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skgraphmts as sg


def make_table(seconds):
    times = pd.Timestamp("2024-03-14") + pd.to_timedelta(seconds, unit="s")
    noise = np.random.default_rng(0).normal(size=(len(seconds), 2))
    return pd.DataFrame({"at": times, "x": noise[:, 0], "y": noise[:, 1]})


@pytest.fixture(scope="module")
def model():
    X = sg.sliding_windows(make_table(np.arange(1000) / 50), None, 50).X
    return sg.make_graph_pipeline("raw", "complete", "ridge").fit(X, np.arange(20) % 2)


def test_adjacent_time_gaps_do_not_set_the_rate():
    gap_rows = 2000 + 3 * np.arange(5)
    seconds = np.arange(4000) / 100 + 150 * np.searchsorted(gap_rows, np.arange(4000), "right")
    data = sg.sliding_windows(make_table(seconds), None, 200)
    assert data.X["sfreq"] == 100
    assert data.cases[:, 1].tolist() == [*range(0, 2000, 200), *range(2012, 3801, 200)]


@pytest.mark.parametrize("normal_count", [500, 2000])
@pytest.mark.parametrize("defect", ["half rate", "missing rows"])
def test_a_segment_at_another_rate_is_unlabelled(defect, normal_count, model, rng, caplog):
    rows = np.arange(normal_count + 4000)
    is_kept = rows % 2 == 0 if defect == "half rate" else rng.random(len(rows)) > 0.45
    frame = make_table(rows[is_kept | (rows < normal_count)] / 50)
    events = sg.label_recording(model, frame, 50)
    assert frame["at"][normal_count - 100] <= events["stop"].max() <= frame["at"][normal_count]
    assert "resample" in caplog.text


@pytest.mark.parametrize("container", ["table", "DataArray"])
def test_a_rate_change_is_logged_once_when_regression_is_inferred(container, caplog):
    rows = np.arange(4000)
    table = make_table(rows[(rows < 3000) | (rows % 2 == 0)] / 50).set_index("at")
    recording = table.rename_axis("time")
    if container == "DataArray":
        recording = recording.to_xarray().to_dataarray("channel")
    data = sg.sliding_windows(recording, "y", 50)
    assert data.X.attrs["task"] == "regression"
    assert_array_equal(data.y, table["y"].iloc[data.cases[:, 1] + 49])
    assert caplog.text.count("sampling rate differs") == 1


def test_rows_missing_throughout_raise(model, rng):
    frame = make_table(np.flatnonzero(rng.random(1500) > 0.45) / 50)
    with pytest.raises(ValueError, match=r"fitted at 50 Hz\. Resample"):
        sg.label_recording(model, frame, 50)


def test_irregular_and_periodic_steps_are_not_rate_changes(rng, caplog):
    for seconds in (
        rng.exponential(size=3000).cumsum(),
        np.flatnonzero(np.arange(4200) % 7 < 5) * 86400,
        np.flatnonzero(rng.random(3400) > 0.05)[:3000] / 50,
    ):
        assert len(sg.sliding_windows(make_table(seconds), None, 1).X) == 3000
    assert not caplog.text


def test_a_distance_column_is_not_the_time(model):
    frame = make_table(np.arange(500)).drop(columns="at").assign(distance_m=0.03 * np.arange(500))
    assert sg.label_recording(model, frame, 50, sfreq=50)["stop"].max() == 10


@pytest.mark.parametrize(
    ("zone", "date", "hour"),
    [("Europe/Berlin", "2024-10-27", "02:00"), ("America/New_York", "2023-11-05", "01:00")],
)
def test_a_repeated_local_hour_raises(zone, date, hour):
    times = pd.date_range(date, periods=360, freq="min", tz=zone)
    frame = make_table(np.arange(360)).assign(at=times.tz_localize(None))
    with pytest.raises(ValueError, match=f"{date} {hour} occurs twice"):
        sg.sliding_windows(frame.sort_values("at", kind="stable"), None, 30)
    assert len(sg.sliding_windows(frame, None, 30).X) == 12
    localized = frame.assign(at=frame["at"].dt.tz_localize(zone, ambiguous="infer")).sort_values(
        "at"
    )
    assert_array_equal(sg.sliding_windows(localized, None, 360).X[0, 0], frame["x"])


def test_a_table_of_tags_and_values_raises_with_a_pivot_remedy():
    wide = make_table(np.arange(200))
    df = wide.melt("at", var_name="tag").sort_values("at", kind="stable")
    remedy = r"df.pivot\(index=\['at'\], columns='tag', values='value'\).reset_index\(\)"
    with pytest.raises(ValueError, match=remedy):
        sg.sliding_windows(df, None, 20)
    pivoted = df.pivot(index=["at"], columns="tag", values="value").reset_index()
    assert sg.sliding_windows(pivoted, None, 20).X.identical(sg.sliding_windows(wide, None, 20).X)
    with pytest.raises(ValueError, match=r"pivot the table .* columns='tag'"):
        sg.sliding_windows(df.sort_values(["tag", "at"]), np.zeros(400, int), 20)
