import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skgraphmts import from_frame

CLEAN = """id,t,pose,x,y
b,9,sit,1.5,10
b,10,sit,2.5,20
a,9,run,3.5,30
a,10,run,,40
"""
X = [[[3.5, np.nan], [30, 40]], [[1.5, 2.5], [10, 20]]]


def read_table(text=CLEAN, **options):
    return pd.read_csv(io.StringIO(text), **options)


TIMES = {
    "integers": lambda t: t,
    "text": lambda t: t.astype(str),
    "dates": lambda t: pd.to_datetime(t, unit="h", utc=True),
    "dates as text": lambda t: pd.to_datetime(t, unit="h").astype(str),
    "durations as text": lambda t: pd.to_timedelta(t, unit="s").astype(str),
    "categories": lambda t: t.astype(str).astype("category"),
}


@given(
    ids=st.one_of(
        *(
            st.lists(strategy, min_size=1, max_size=5, unique=True)
            for strategy in (st.integers(-99, 99), st.text("ab1 é"), st.dates())
        )
    ),
    lengths=st.lists(st.integers(1, 12), min_size=5, max_size=5),
    times=st.sampled_from(list(TIMES)),
    seed=st.integers(0, 99),
)
def test_row_order_does_not_affect_the_cases(ids, lengths, times, seed):
    rng, ids = np.random.default_rng(seed), sorted(ids)
    cases = [rng.normal(size=(2, length)) for length in lengths[: len(ids)]]
    df = pd.concat(
        pd.DataFrame(
            {"id": name, "t": np.arange(case.shape[1]), "y": i % 2, 0: case[0], 1: case[1]}
        )
        for i, (name, case) in enumerate(zip(ids, cases, strict=True))
    ).reset_index(drop=True)
    df = df.assign(t=TIMES[times](df["t"]))
    for rows in (df, df.sample(frac=1, random_state=seed)):
        data = from_frame(rows, case="id", time="t", label="y")
        assert [case.values.tolist() for case in data.X] == [case.tolist() for case in cases]
        assert data.y.tolist() == [i % 2 for i in range(len(ids))]
        assert (data.cases.tolist(), data.channel_names) == (ids, ["0", "1"])


@pytest.mark.parametrize(
    "df",
    [
        read_table(),
        read_table(dtype=str),
        read_table().convert_dtypes(),
        read_table().astype({"id": "category", "pose": "category"}),
        read_table().set_index(["id", "t"]),
        read_table(read_table().to_csv()),
        read_table(CLEAN.replace("\n", ",\n")),
        read_table(CLEAN + ",,,,\n"),
        read_table(CLEAN.replace("10,sit", "10,")),
        read_table().assign(
            site="lab", day=pd.Timestamp(2020, 1, 1), text="2024-03-01", build="1.2.3"
        ),
    ],
)
def test_dtype_and_format_variants_are_equivalent(df):
    data = from_frame(df, case="id", time="t", label="pose")
    assert_array_equal(data.X, X)
    assert (data.y.tolist(), data.channel_names) == (["run", "sit"], ["x", "y"])


def test_several_keys_groups_and_chosen_channels():
    df = pd.concat([read_table().assign(subject=2), read_table().assign(subject=1)]).astype(
        {"y": "float32"}
    )
    data = from_frame(df, ["subject", "id"], None, channels=["y"], group="subject")
    assert data.cases.tolist() == [[1, "a"], [1, "b"], [2, "a"], [2, "b"]]
    assert (data.groups.tolist(), data.y, data.X.dtype) == ([1, 1, 2, 2], None, np.float32)
    assert data.X.values[:, 0, 0].tolist() == [30, 10, 30, 10]


@pytest.mark.parametrize(
    ("df", "message"),
    [
        (pd.concat([read_table()] * 2), "case 'a' has several rows at the time 9"),
        (read_table(CLEAN.replace("10,run", "10,sit")), "case 'a' has two labels"),
        (read_table(CLEAN.replace("run", "")), "case 'a' has no label"),
        (read_table(CLEAN.replace("b,10", ",10")), "'id' is empty in row 1"),
        (read_table(CLEAN.replace("2.5", '"2,5"')), "'x' contains '2,5' in row 1"),
        (read_table(CLEAN.replace(",", ";")), "not a column.*separator"),
        (read_table().assign(t=["01/02/2024", "02/01/2024"] * 2), "order is ambiguous"),
        (read_table().assign(subject=[1, 1, 2, 2]), "'subject'.*may be an id"),
        (
            read_table().assign(kg=[70.5, 70.5, 80, 80], wall=1.7e12 + np.arange(4)),
            "'kg'.*id.\n.*'wall'",
        ),
        (read_table()[["id", "t", "pose"]], "no channel"),
        (read_table().rename(columns={"y": "x"}), "2 columns 'x'"),
        (read_table()[:0], "no rows"),
        (CLEAN, "DataFrame"),
    ],
)
def test_invalid_tables_raise(df, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_frame(df, case="id", time="t", label="pose")
