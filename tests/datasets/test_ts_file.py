import numpy as np
import pytest
from aeon.datasets import save_to_ts_file
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from skgraphmts import read_ts

CLEAN = """\
@problemName Fruit
@timeStamps false
@dimensions 2
@equalLength true
@seriesLength 3
@classLabel true Banana 01A
@data
1,2,3:4,5,6:Banana
0.5,?,-70:8,9,10:01A
"""
VALUES = [[[1, 2, 3], [4, 5, 6]], [[0.5, np.nan, -70], [8, 9, 10]]]
HEADER = CLEAN[: CLEAN.index("1,2,3")]


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("ts") / "fruit.ts"

    def read_text(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_ts(path)

    return read_text


def make_timestamped_file(stamps):
    text = HEADER.replace("Stamps false", "Stamps true")
    for case, label in zip(VALUES, ["Banana", "01A"], strict=True):
        channels = (zip(stamps, channel, strict=True) for channel in case)
        text += "".join(",".join(f"({t},{v})" for t, v in pairs) + ":" for pairs in channels)
        text += label + "\n"
    return text


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n\t"),
        CLEAN.replace("\n", "\n# note: 1,2\n% more\n"),
        ("# Menéndez\n" + CLEAN).encode("latin-1"),
        CLEAN.rstrip(),
        CLEAN.replace("@data", "@DATA").replace("@classLabel true", "@CLASSLABEL\tTrue"),
        CLEAN.replace("?", "NaN").replace("-70", "-7E+1").replace("0.5", "5e-1"),
        CLEAN.replace(",", " , ").replace(":", " : "),
        CLEAN.replace(":Banana", ":BANANA").replace(":01A", ":01a"),
        CLEAN.replace("@classLabel true Banana 01A\n", ""),
        make_timestamped_file([8, 9, 10]).replace("@classLabel true Banana 01A\n", ""),
        make_timestamped_file([8, 9, 10]),
        make_timestamped_file([f"2026-01-01 00:00:0{second}" for second in range(3)]),
    ],
)
def test_variants_read_like_the_clean_file(content, read_content):
    X, y = read_content(content)
    assert_array_equal(X, VALUES)
    assert y.tolist() == ["Banana", "01A"]


@pytest.mark.parametrize("y", [None, ["sit down", "Walk", "sit up", "a, b"], [1.0, 2.0, 1.0, 3.0]])
@pytest.mark.parametrize("shape", [(4, 1, 5), (4, 3, 5)])
def test_files_that_aeon_writes(y, shape, rng, tmp_path):
    X = rng.normal(size=shape)
    save_to_ts_file(X, y and np.array(y), label_type="classification", path=tmp_path)
    loaded, labels = read_ts(tmp_path / "data.ts")
    assert_array_equal(loaded, X)
    assert labels is None if y is None else labels.tolist() == [*map(str, y)]


def test_numbers_as_labels(read_content):
    assert read_content("@classLabel true 1 2\n@data\n5,6:1.0\n5,6:2\n5,6:1")[1].tolist() == list(
        "121"
    )
    assert read_content("@data\n5,6:1\n5,6:2")[1].tolist() == ["1", "2"]
    assert read_content("@dimensions 2\n@data\n5:6:1")[1].tolist() == ["1"]


def test_no_labels_targets_and_unequal_lengths(read_content):
    X, y = read_content("@classLabel false\n@data\n1,2:3,4\n5:6\n")
    assert [case.tolist() for case in X] == [[[1, 2], [3, 4]], [[5], [6]]]
    assert y is None
    assert read_content("@targetLabel true\n@data\n1,2:0.25\n")[1].tolist() == [0.25]


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (CLEAN[:-9], 9, "truncated"),
        (CLEAN[:-4], 9, "truncated"),
        (CLEAN[:-2], 9, "'01' is not among"),
        (CLEAN[:30], 2, "true or false"),
        (HEADER, 7, "before any case"),
        ("", 1, "before @data"),
        (CLEAN.replace("@data\n", ""), 7, "@data"),
        (CLEAN + "1,2,3:4,x,6:01A\n\n1,2,3:4,5,6:01A\n", 10, "channel 1 contains 'x'"),
        (CLEAN.replace(":4,5,6", ""), 8, "1 channels where the file has 2"),
        (CLEAN.replace(":Banana", ":Cherry"), 8, "'Cherry' is not among"),
        (CLEAN.replace("Banana 01A", "banana BANANA 01A"), 8, "'Banana' is not among"),
        ("@relation r\n@attribute t0 numeric\n@attribute y {1,2}\n@data\n0.5,1\n", 2, "ARFF"),
        (CLEAN.replace("8,9,10", "8,9"), 9, r"lengths \[2, 3\]"),
        (CLEAN.replace("Length 3", "Length 4"), 8, "3 time points"),
        (CLEAN.replace("8,9", "8,x"), 9, "channel 1 contains 'x'"),
        (CLEAN.replace("4,5,6", ""), 8, "channel 1 contains ''"),
        (CLEAN.replace("Label true", "Label false"), 8, "@classLabel true"),
        (CLEAN.encode("utf-16"), 1, "UTF-8"),
        (CLEAN.replace("Banana", "Café").encode("latin-1"), 8, "UTF-8"),
        (make_timestamped_file([3, 2, 1]), 8, "out of order"),
        (make_timestamped_file([1, 2, 3]).replace("(3,6)", "(4,6)"), 8, "different time stamps"),
    ],
)
def test_errors_name_the_malformed_line(content, line, message, read_content):
    with pytest.raises(ValueError, match=rf"fruit\.ts, line {line}: .*{message}"):
        read_content(content)


@given(X=hnp.arrays(np.float64, hnp.array_shapes(min_dims=3, max_dims=3)))
def test_written_values_read_back(X, read_content):
    lines = (":".join(",".join(map(repr, channel)) for channel in case) for case in X.tolist())
    assert_array_equal(read_content("@data\n" + "\n".join(lines))[0], X)


@given(
    text=st.sampled_from([CLEAN, make_timestamped_file([1, 2, 3])]),
    start=st.integers(0, 200),
    length=st.integers(0, 9),
    replacement=st.text(",:()@#?\n e1é\0", max_size=4),
)
def test_corrupt_files_raise_only_located_value_errors(
    text, start, length, replacement, read_content
):
    try:
        X, y = read_content(text[:start] + replacement + text[start + length :])
    except ValueError as error:
        assert "fruit.ts, line " in str(error)  # noqa: PT017
    else:
        assert y is None or len(y) == len(X)
