"""Column diagnostics depend on the values, not on the column names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skgraphmts import from_frame, sliding_windows

from .helpers import get_column_diagnostics

FIELD = Path(__file__).parents[3] / "shared" / "field"
N = 1200
NAMES = st.text(min_size=1, max_size=8).map(lambda text: f"c{text!a}")


def make_table(seed=0, **columns):
    noise = np.random.default_rng(seed).normal(size=(N, 2))
    pose = np.repeat(["sit", "run"] * 2, N // 4)
    return pd.DataFrame(noise, columns=["x", "y"]).assign(pose=pose, **columns)


def assert_column_rejected(name, values):
    df = make_table().assign(**{name: values})
    long = df.assign(case=np.arange(N) // 100, t=np.arange(N) % 100)
    for message, arguments in (
        get_column_diagnostics(sliding_windows, df, "pose", 20),
        get_column_diagnostics(from_frame, long, "case", "t", "pose"),
    ):
        assert repr(name) in message
        assert arguments["channels"] == ["x", "y"]


@given(
    name=NAMES,
    sign=st.sampled_from([1, -1]),
    step=st.integers(1, 40),
    wrap=st.sampled_from([None, 4, 10, 16, 100, 256, 1000]),
    repeat=st.sampled_from([1, 3, 12]),
    loss_rate=st.sampled_from([0, 0.05]),
    start=st.integers(0, 10**6),
)
def test_counters_are_rejected(name, sign, step, wrap, repeat, loss_rate, start):
    ticks = start + np.cumsum(1 + (np.random.default_rng(start).random(N) < loss_rate))
    values = np.repeat(sign * ticks % wrap if wrap else sign * ticks, repeat)[:N]
    assert_column_rejected(name, step * values)


@given(
    name=NAMES,
    sign=st.sampled_from([1, -1]),
    step=st.floats(1e-3, 1e3),
    origin=st.sampled_from([0, -50, 45_000, 1.7e9]),
    jitter=st.floats(0, 1),
    time_gap=st.sampled_from([0, 5000]),
    wrap=st.sampled_from([None, 500]),
    seed=st.integers(0, 99),
)
def test_time_columns_are_rejected(name, sign, step, origin, jitter, time_gap, wrap, seed):
    ticks = np.arange(N) + np.random.default_rng(seed).normal(0, jitter, N)
    ticks += time_gap * (np.arange(N) > 450)
    assert_column_rejected(name, origin + sign * step * (ticks % wrap if wrap else ticks))


@given(
    name=NAMES,
    baseline=st.sampled_from([0, -1, 65280, np.nan]),
    codes=st.lists(st.integers(1, 255), min_size=1, max_size=6),
    width=st.integers(1, 8),
    n_pulses=st.integers(1, 12),
    seed=st.integers(0, 99),
)
def test_triggers_are_rejected(name, baseline, codes, width, n_pulses, seed):
    rng, values = np.random.default_rng(seed), np.full(N, float(baseline))
    for start in rng.choice(np.arange(5, N - 10, 20), n_pulses, replace=False):
        values[start : start + width] = rng.choice(codes)
    assert_column_rejected(name, values)


def make_sensor_columns(rng):
    t, noise = np.arange(N), rng.normal(size=N)
    return {
        "drift": 20 + 0.01 * t + 0.05 * noise,
        "walk": np.cumsum(0.2 + noise),
        "slow wave": np.sin(t / 90),
        "coarse": np.round(20 + t / 400 + 0.3 * noise),
        "flicker": 21.0 + (noise > 1.5),
        "force": np.maximum(np.sin(t / 15) - 0.8, 0),
        "force in counts": np.round(900 * np.maximum(np.sin(t / 15) - 0.8, 0)),
        "rain": np.where(noise > 1.7, rng.exponential(size=N), 0),
        "bursts": np.where(t % 200 < 30, rng.poisson(40, N), 0),
        "runoff": np.convolve((noise > 2.2) * rng.exponential(size=N), 0.95 ** t[:300])[:N],
        "slow sensor": np.where(t % 11, np.nan, np.round(90 + 30 * np.sin(t / 80))),
        "valve": (np.sin(t / 23) > 0).astype(int),
        "dead": np.zeros(N),
    }


@given(seed=st.integers(0, 999))
def test_drifting_and_sparse_sensors_are_accepted(seed):
    columns = make_sensor_columns(np.random.default_rng(seed))
    assert sliding_windows(make_table(**columns), "pose", 20).channel_names == ["x", "y", *columns]


@pytest.mark.skipif(not FIELD.is_dir(), reason="The recordings are not part of the project.")
def test_real_channels_are_accepted():
    for path in sorted(FIELD.glob("*.npz")):
        with np.load(path) as arrays:
            X = arrays["X" if "X" in arrays else "X_train"][:300]
        n_cases, n_channels, length = X.shape
        df = pd.DataFrame(X.swapaxes(1, 2).reshape(-1, n_channels))
        assert len(sliding_windows(df, None, length).channel_names) == n_channels
        long = df.assign(case=np.repeat(range(n_cases), length))
        assert len(from_frame(long, "case").channel_names) == n_channels


def test_one_error_lists_all_columns_and_suggests_valid_arguments():
    t = np.arange(N)
    columns = {
        "PacketCounter": t + 17,
        "Sample Index": t % 256,
        "Marker Channel": (t % 250 == 100) * 2.0,
        "water_level": np.cumsum(np.random.default_rng(1).exponential(size=N)),
        "Zeit": 1.7e9 + t / 50 + 300 * (t >= 130),
        "subject": np.where(t < 450, "ann", "bo"),
        "note": np.where(t == 77, "tripped", None),
    }
    df = make_table(**columns)
    message, arguments = get_column_diagnostics(sliding_windows, df, "pose", 100)
    assert all(repr(name) in message for name in columns)
    assert arguments == {"channels": ["x", "y"], "time": "Zeit", "groups": "subject"}
    starts = sliding_windows(df, "pose", 100, **arguments).cases[:, 1]
    assert starts.tolist() == [0, 130, 300, 450, 600, 700, 800, 900, 1000, 1100]
    kept = sliding_windows(df, "pose", 100, channels=["x", "water_level"])
    assert_array_equal(kept.X[1, 1], columns["water_level"][130:230])  # The time gap still applies.


@pytest.mark.parametrize(
    ("values", "is_time"),
    [
        (np.arange(N) % 256, False),
        (np.arange(N) % 100, False),
        (np.cumsum(np.random.default_rng(0).exponential(size=N) ** 3), False),
        (np.arange(N) % 700 * 20, True),
        (np.arange(N) * 20 + 90_000 * (np.arange(N) > 500), True),
    ],
)
def test_only_a_valid_time_column_is_suggested(values, is_time):
    assert (
        "time" in get_column_diagnostics(sliding_windows, make_table(n=values), "pose", 20)[1]
    ) == is_time


def test_an_integer_subject_column_is_suggested_as_groups():
    _, arguments = get_column_diagnostics(
        sliding_windows, make_table(person=1 + (np.arange(N) > 450)), "pose", 20
    )
    assert arguments == {"channels": ["x", "y"], "groups": "person"}


def test_diagnostics_use_the_values_of_all_tables():
    warming = [make_table(i, heat=np.sin(np.arange(N) / (100 if i else 900))) for i in range(3)]
    assert sliding_windows(warming, "pose", 20).channel_names == ["x", "y", "heat"]
    tables = [make_table(i, n=np.arange(N), flag=(np.arange(N) == 9) * i) for i in range(3)]
    message, arguments = get_column_diagnostics(sliding_windows, tables, "pose", 20)
    assert "'flag'" in message
    assert len(sliding_windows(tables, "pose", 20, **arguments).X) == 3 * N // 20


def test_a_table_with_only_monotonic_columns():
    df = pd.DataFrame({"ms": 20 * np.arange(N), "kWh": np.cumsum(make_table()["x"] ** 2)})
    assert get_column_diagnostics(sliding_windows, df, None, 20)[1] == {
        "channels": ["kWh"],
        "time": "ms",
    }
    assert sliding_windows(df, None, 20, time="ms").channel_names == ["kWh"]


def test_suggested_channels_omit_numbers_formatted_as_text():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=N), "load": "1,234"})
    message, arguments = get_column_diagnostics(sliding_windows, table, None, 10)
    assert "Convert the columns ['load']" in message
    assert sliding_windows(table, None, 10, **arguments).channel_names == ["x"]


def test_no_channels_are_suggested_if_all_numbers_are_formatted_as_text():
    table = pd.DataFrame({"load": ["1,234"] * N, "speed": "5,678"})
    with pytest.raises(ValueError, match=r"Convert the columns \['load', 'speed'\]") as caught:
        sliding_windows(table, None, 10)
    assert "channels=" not in str(caught.value)
