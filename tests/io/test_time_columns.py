"""Time gaps, sampling rates, and format variants of times and labels."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skgraphmts import from_frame, sliding_windows

START = pd.Timestamp("2024-03-14 23:59:30")


def make_table(seconds, start=START):
    noise = np.random.default_rng(0).normal(size=(len(seconds), 2)).round(3)
    times = start + pd.to_timedelta(seconds, unit="s")
    return pd.DataFrame({"at": times, "pose": "Sit", "x": noise[:, 0], "y": noise[:, 1]})


STAMPS = {
    "exact": lambda t, rng: t,
    "rounded to milliseconds": lambda t, rng: t.round(3),
    "whole seconds": lambda t, rng: np.floor(t),
    "jittered": lambda t, rng: t + rng.normal(0, 0.4 * (t[1] - t[0]), len(t)),
    "packets": lambda t, rng: np.repeat(t[::12], 12),
    "bursts": lambda t, rng: np.repeat(t[::12], 12) + np.arange(len(t)) % 12 * 1e-5,
    "long bursts": lambda t, rng: (
        np.repeat(t[::60], 60) + rng.exponential(2e-5, (60, 60)).cumsum(1).ravel()
    ),
}


@given(
    stamps=st.sampled_from(list(STAMPS)),
    sfreq=st.sampled_from([25, 50, 128, 256]),
    seed=st.integers(0, 99),
)
def test_rate_and_time_gaps_are_inferred_from_timestamps(stamps, sfreq, seed):
    seconds = STAMPS[stamps](np.arange(3600) / sfreq, np.random.default_rng(seed))
    df = make_table(seconds + 600 * (np.arange(3600) >= 1860))
    data = sliding_windows(df, "pose", 100)
    assert data.cases[:, 1].tolist() == [*range(0, 1800, 100), *range(1860, 3501, 100)]
    assert float(data.X["sfreq"]) == pytest.approx(sfreq, rel=0.01)
    assert sliding_windows(df, "pose", 100, sfreq=sfreq).X["sfreq"] == sfreq
    with pytest.raises(ValueError, match="contradicts"):
        sliding_windows(df, "pose", 100, sfreq=1.2 * sfreq)


def test_short_sessions_are_not_detected_as_bursts():
    seconds = np.arange(600) / 50 + np.arange(600) // 60 * 300
    assert sliding_windows(make_table(seconds), "pose", 50).cases[:, 1].tolist() == [
        *range(0, 600, 60)
    ]


def test_a_rate_requires_uniform_dates_or_durations(rng):
    df = make_table(np.arange(400) / 50)
    assert sliding_windows(df.drop(index=range(5, 400, 20)), "pose", 10).X["sfreq"] == 50
    assert sliding_windows(df.assign(at=df["at"] - START), "pose", 10).X["sfreq"] == 50
    for other in (
        df.assign(at=np.arange(400) / 50),
        make_table(np.cumsum(rng.exponential(size=400) ** 2)),
        make_table(np.arange(400) // 40 * 86400),
    ):
        assert "sfreq" not in sliding_windows(other, "pose", 5, time="at").X.coords
    cases = df.assign(case=np.arange(400) // 100).sample(frac=1, random_state=0)
    X = from_frame(cases, "case", "at", units={"x": "g"}, group="pose").X
    assert (X["sfreq"], X["unit"].values.tolist(), X["group"][0]) == (50, ["g", ""], "Sit")
    with pytest.raises(ValueError, match="sfreq=100 contradicts the times of the table"):
        from_frame(cases, "case", "at", sfreq=100)


def test_different_rates_raise():
    tables = {"ann": make_table(np.arange(200) / 50), "bo": make_table(np.arange(900) / 100)}
    with pytest.raises(ValueError, match="'ann' has 50 Hz and recording 'bo' has 100 Hz"):
        sliding_windows(tables, "pose", 10)
    joined = pd.concat(tables, names=["subject", None])
    with pytest.raises(ValueError, match=r"group 'ann' .* 50 Hz"):
        sliding_windows(joined, "pose", 10, groups="subject")


def test_rows_that_share_a_time_keep_their_order():
    df = make_table(np.arange(90) // 3 * 0.06).assign(case=np.arange(90) // 45)
    expected = df[["x", "y"]].to_numpy().reshape(2, 45, 2).swapaxes(1, 2)
    for table in (df, pd.concat([df[45:], df[:45]])):
        data = from_frame(table, "case", "at")
        assert_array_equal(data.X, expected)
        assert float(data.X["sfreq"]) == pytest.approx(50)
    with pytest.raises(ValueError, match="not in order of time"):
        from_frame(df.sample(frac=1, random_state=0), "case", "at")
    by_sensor = df.assign(sensor=np.arange(90) % 3)
    with pytest.raises(ValueError, match="pivot the table with columns='sensor'"):
        from_frame(by_sensor, "case", "at")
    assert_array_equal(from_frame(by_sensor, "case", None, channels=["x", "y"]).X, expected)


CLEAN = make_table(np.arange(60) + 600 * (np.arange(60) >= 45))
TEXT = CLEAN.to_csv(index=False)
FIRST, SECOND, REST = TEXT.split("\n", 2)
DATES = [
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%d.%m.%y %H:%M:%S",
    "%Y/%m/%d %H:%M:%S",
    "%d %b %Y %H:%M:%S",
    "%B %d, %Y %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S+02:00",
]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.to_csv(index=False, date_format=date_format) for date_format in DATES),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace(",", ", "),
        TEXT.replace("\n", ",\n"),
        TEXT.replace("pose", "POSE "),
        TEXT.replace("Sit", " Sit ", 1),
        f"{FIRST}\n{SECOND}\n,,,\n{REST},,,\n,,,\n",
        TEXT.replace("at,", "day,hour,").replace(" ", ","),
    ],
)
def test_csv_format_variants_are_equivalent(text):
    data = sliding_windows(pd.read_csv(io.StringIO(text)), "pose", 10)
    expected = sliding_windows(CLEAN, "pose", 10)
    assert data.X.drop_vars("timestamp").identical(expected.X.drop_vars("timestamp"))
    assert_array_equal(data.y, expected.y)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("Sit", "sit", 1), "'sit' is also spelled 'Sit'"),
        (
            make_table(np.arange(60), pd.Timestamp("2024-03-04 23:59:30")).to_csv(
                date_format=DATES[0]
            ),
            "day and month could be swapped",
        ),
        (CLEAN.to_csv(index=False, decimal=","), "'x' contains '0,126' in row 0.*decimal="),
        (CLEAN.to_csv(index=False, date_format="day %j at %H:%M:%S"), "pd.to_datetime"),
        (TEXT + "Total,,1,2\n", "contains 'Total', which is not in the format of '2024"),
        (CLEAN[::-1].to_csv(index=False), r"descending order.*df\[::-1\]"),
    ],
)
def test_ambiguous_files_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        sliding_windows(pd.read_csv(io.StringIO(text)), "pose", 10)


def test_whitespace_around_an_id_is_ignored():
    df = CLEAN.assign(id=["run a "] + ["run a"] * 29 + ["run b"] * 30)
    assert from_frame(df, "id", "at").cases.tolist() == ["run a", "run b"]
    with pytest.raises(ValueError, match="'Run A' is also spelled 'run a'"):
        from_frame(df.replace({"run a ": "Run A"}), "id", "at")
