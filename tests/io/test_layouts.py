"""Every table layout yields the same cases as the long pandas table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from skgraphmts import from_frame, sliding_windows

IDS = [f"run{i}" for i in range(12)]
VALUES = np.random.default_rng(0).normal(size=(12, 2, 11))
LABELS = pd.Series(list("abc") * 4, IDS)
ORDER = np.argsort(IDS)
LONG = pd.DataFrame(VALUES.swapaxes(1, 2).reshape(-1, 2), columns=["x", "y"]).assign(
    id=np.repeat(IDS, 11), t=np.tile(range(11), 12)
)
FRAMES = {
    name: pd.DataFrame(case.T, columns=["x", "y"]) for name, case in zip(IDS, VALUES, strict=True)
}


def assert_expected_cases(data, names=("x", "y")):
    assert_array_equal(data.X, VALUES[ORDER])
    assert_array_equal(data.y, LABELS.iloc[ORDER])
    assert data.channel_names == data.X["channel"].values.tolist() == list(names)
    assert data.cases.tolist() == data.X["case"].values.tolist() == sorted(IDS)


def as_polars(df):
    return pl.DataFrame({name: column.tolist() for name, column in df.items()})


def make_wide_table(name):
    columns = {
        name(channel, t): VALUES[:, i, t] for i, channel in enumerate("xy") for t in range(11)
    }
    return pd.DataFrame(columns, pd.Index(IDS, name="id"))


@pytest.mark.parametrize(
    "label",
    [
        LABELS,
        LABELS[::-1].astype("category"),
        LABELS.to_dict() | {"unused": "z"},
        LABELS.rename_axis("id").reset_index(name="pose"),
        as_polars(LABELS.rename_axis("id").reset_index(name="pose")),
        LONG["id"].map(LABELS).rename(None),
        np.repeat(LABELS.to_numpy(), 11),
    ],
)
def test_labels_are_aligned_by_id(label):
    assert_expected_cases(from_frame(LONG, "id", "t", label))


def test_labels_by_numeric_ids_and_by_parts_of_ids():
    df = LONG.assign(id=np.repeat(range(12), 11)[::-1], subject=np.repeat(["bo", "ann"], 66))
    assert from_frame(df, "id", "t", pd.Series(range(12))[::-1]).y.tolist() == [*range(12)]
    health = pd.Series({"ann": "ill", "bo": "well"}).rename_axis("subject")
    data = from_frame(df, ["subject", "id"], "t", health, group="subject")
    assert data.y.tolist() == ["ill"] * 6 + ["well"] * 6
    assert data.X["case"].values[0] == ("ann", 0)
    both = pd.Series(range(12), pd.MultiIndex.from_tuples(map(tuple, data.cases)))
    assert from_frame(df, ["subject", "id"], "t", both[::-1]).y.tolist() == [*range(12)]


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (LABELS[1:], "'run0' has no label"),
        (LABELS.reset_index(drop=True), "matched by id"),
        (LABELS.to_numpy(), r"pd.Series\(values, index=ids\)"),
        (pd.concat([LABELS, pd.Series({"run0": "z"})]), "'run0' has two labels"),
    ],
)
def test_labels_that_cannot_be_aligned(label, message):
    with pytest.raises(ValueError, match=message):
        from_frame(LONG, "id", "t", label)


@pytest.mark.parametrize("lazy", [False, True])
def test_polars(lazy):
    df = as_polars(LONG.assign(pose=LONG["id"].map(LABELS)).sample(frac=1, random_state=0))
    times = pl.from_epoch(pl.col("t") * 20, "ms").dt.replace_time_zone("Asia/Tokyo")
    df = df.with_columns(pl.col("pose").cast(pl.Categorical), t=times)
    data = from_frame(df.lazy() if lazy else df, "id", "t", "pose")
    assert_expected_cases(data)
    assert data.X["sfreq"] == 50
    df = df.sort("id", "t")
    windows = sliding_windows(df.lazy() if lazy else df, df["pose"], 11, groups="id")
    assert_array_equal(windows.X, data.X)
    assert_array_equal(windows.y, data.y)


def test_nested_frames():
    cells = {name: [pd.Series(case[i]) for case in VALUES] for i, name in enumerate("xy")}
    assert_expected_cases(from_frame(pd.DataFrame(cells, IDS), label=LABELS[::-1]))
    assert_expected_cases(
        from_frame(pd.DataFrame(cells).assign(id=IDS), "id", None, LABELS.to_numpy())
    )
    arrays = pl.DataFrame({"id": IDS, "x": VALUES[:, 0], "y": VALUES[:, 1].tolist()})
    assert_expected_cases(from_frame(arrays, "id", label=LABELS))
    assert_array_equal(from_frame(pd.DataFrame(cells)).X, VALUES)
    cells["x"][3] = cells["x"][3][:5]
    with pytest.raises(ValueError, match=r"row 3 have the lengths \[5, 11\]"):
        from_frame(pd.DataFrame(cells))


def test_an_index_of_cases_and_times():
    assert_expected_cases(
        from_frame(LONG.set_index(["id", "t"]).rename_axis([None, None])[::-1], label=LABELS)
    )


def test_a_table_for_each_case():
    assert_expected_cases(from_frame(FRAMES, label=LABELS))
    assert_expected_cases(
        from_frame({name: as_polars(df) for name, df in FRAMES.items()}, label=list(LABELS))
    )
    data = from_frame([FRAMES["run0"], FRAMES["run1"][["y", "x"]][:7]], label=["a", "b"])
    assert_array_equal(data.X[1], VALUES[1, :, :7])
    data = from_frame({"bo": LONG, "ann": LONG}, "id", "t", group={"ann": 1, "bo": 2})
    assert data.groups.tolist() == [1] * 12 + [2] * 12


@pytest.mark.parametrize(
    "name",
    [
        lambda channel, t: f"{channel}_{t}",
        lambda channel, t: f"{channel}{t + 1}",
        lambda channel, t: f"{channel}-{t:03}",
        lambda channel, t: f"t{t}_{channel}",
        lambda channel, t: f"{channel} [{t / 50 - 0.1:.2f}]",
        lambda channel, t: f"{channel}.{t}" if t else channel,
        lambda channel, t: (channel, t),
    ],
)
def test_wide_tables(name):
    df = make_wide_table(name)
    assert_expected_cases(from_frame(df, label=LABELS))
    df = df[sorted(df.columns, key=lambda column: ("y" in column, str(column)))]
    df["pose" if df.columns.nlevels == 1 else ("pose", "")] = LABELS
    assert_expected_cases(from_frame(df.reset_index(), "id", None, "pose"))


def test_wide_tables_with_numbered_channels_one_channel_or_short_cases():
    numbered = make_wide_table(lambda channel, t: f"EMG{'xy'.index(channel)}_{t}")
    assert_expected_cases(from_frame(numbered, label=LABELS), ["EMG0", "EMG1"])
    reverse = make_wide_table(lambda channel, t: f"{t}_EMG{'xy'.index(channel)}")
    with pytest.raises(ValueError, match="ambiguous which number is the time"):
        from_frame(reverse)
    assert_expected_cases(
        from_frame(reverse, time="{time}_{channel}", label=LABELS), ["EMG0", "EMG1"]
    )
    assert_array_equal(from_frame(pd.DataFrame(VALUES[:, 0])).X, VALUES[:, :1])
    numbered.loc["run0", ["EMG0_10", "EMG1_10"]] = np.nan
    assert [case.shape for case in from_frame(numbered).X[:2]] == [(2, 10), (2, 11)]


@pytest.mark.parametrize(
    ("df", "message"),
    [
        (LONG, "case= must name the columns that identify a case"),
        (make_wide_table("{}_{}".format).drop(columns="y_4"), "no column for 'y' at the time 4"),
        (make_wide_table("{}_{}".format).assign(age=range(12)), r"'age' is constant within"),
        ([LONG, LONG.drop(columns="y")], r"differ in the columns \['y'\]"),
    ],
)
def test_invalid_layouts_raise(df, message):
    with pytest.raises(ValueError, match=message):
        from_frame(df)
