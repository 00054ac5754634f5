import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

from skgraphmts import make_graph_pipeline, sliding_windows

TABLE = pd.DataFrame({"x": np.sin(np.arange(6)), "pose": "sit"})


@given(
    segments=st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.integers(1, 9)), min_size=1),
    length=st.integers(1, 6),
    step=st.integers(1, 7),
)
def test_windows_have_one_label_and_groups_never_overlap(segments, length, step):
    labels = [label for label, size in segments for _ in range(size)]
    expected, begin = [], 0
    for t, label in enumerate(labels):
        begin = begin if label == labels[t - 1] else t
        if label and (t - begin) % step == 0 and labels[t : t + length] == [label] * length:
            expected.append(t)
    assume(expected)
    data = sliding_windows(np.arange(len(labels))[None], labels, length, step)
    assert_array_equal(data.X[:, 0], np.add.outer(expected, np.arange(length)))
    assert data.y.tolist() == [labels[t] for t in expected]
    assert data.cases.tolist() == [[0, t] for t in expected]
    assert (np.diff(expected)[np.diff(data.groups) != 0] >= length).all()


def test_groups_prevent_leakage_in_cross_validation(rng):
    recordings = {f"s{i}": rng.normal(size=(3, 400)).cumsum(axis=1) for i in range(12)}
    X, y, groups, *_ = sliding_windows(recordings, rng.permutation(12) % 2, 100, 10)
    assert set(groups) == set(recordings)
    model = make_graph_pipeline("rocket", "pcc", "ridge")
    leaky = KFold(4, shuffle=True, random_state=0)
    assert cross_val_score(model, np.asarray(X), y, cv=leaky).mean() > 0.9
    assert cross_val_score(model, X, y, groups=groups, cv=GroupKFold(4)).mean() < 0.75


def test_a_table_with_subjects():
    df = pd.DataFrame({"x": np.arange(8.0), "z": 0.5, "pose": "sit", "subject": [7] * 3 + [9] * 5})
    for labels, groups in (("pose", "subject"), (df["pose"], df["subject"])):
        data = sliding_windows(df, labels, 2, groups=groups)
        assert data.X.values[:, 0].tolist() == [[0, 1], [3, 4], [5, 6]]
        assert (data.groups.tolist(), data.channel_names) == ([7, 9, 9], ["x", "z"])
    assert sliding_windows(df, None, 4, channels="x").y is None


def test_tables_are_matched_by_their_column_names():
    df = pd.DataFrame({"x": [1.0, 2.0], "z": [3.0, 4.0]})
    data = sliding_windows([df, df[["z", "x"]]], ["ill", "well"], 2)
    assert_array_equal(data.X[0], data.X[1])
    assert (data.y.tolist(), data.groups.tolist()) == (["ill", "well"], [0, 1])


def test_bad_spans_bad_channels_and_stimulus_channels_are_excluded(rng):
    info = mne.create_info(["C3", "STI", "C4", "Oz"], 100, ["eeg", "stim", "eeg", "eeg"])
    raw = mne.io.RawArray(rng.normal(size=(4, 70)), info, verbose=False)
    raw.info["bads"] = ["Oz"]
    raw.set_annotations(mne.Annotations([0.3], [0.1], ["BAD_move"]))
    data = sliding_windows(raw, "rest", 25)
    assert data.channel_names == ["C3", "C4"]
    assert_array_equal(data.X[1], raw.get_data()[::2, 40:65])
    assert sliding_windows(raw, None, 25, channels=["Oz"]).channel_names == ["Oz"]


def test_labels_are_matched_by_key_and_labels_without_windows_are_logged(caplog):
    labels = pd.Series({"bo": "ill", "cy": "rare", "ann": "well"})
    recordings = {"ann": np.ones((1, 4)), "bo": np.ones((1, 4)), "cy": np.ones((1, 3))}
    assert sliding_windows(recordings, labels, 4).y.tolist() == ["well", "ill"]
    assert "rare" in caplog.text


def test_no_window_spans_a_time_gap():
    times = pd.to_datetime([0, 1, 2, 500, 501, 502, 503], unit="s")
    df = pd.DataFrame({"x": np.arange(7.0)})
    for table in (df.set_index(times), df.assign(at=times.astype(str))):
        assert sliding_windows(table, None, 2).cases[:, 1].tolist() == [0, 3, 5]


def test_all_nan_windows_are_excluded():
    assert sliding_windows([1, np.nan, np.nan, np.nan, 5, 6], 0, 2).cases[:, 1].tolist() == [0, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((9, 2)), [0] * 9, 2), r"recording\.T"),
        ((np.zeros((2, 9)), [0] * 4 + [1] * 5, 6), "longest segment with one label has 5"),
        ((np.zeros((2, 9)), 0, 0), "length"),
        (([np.zeros((2, 9))] * 3, [0, 1], 2), "each of the 3 recordings"),
        (([np.zeros((2, 9)), np.zeros((3, 9))], [0, 1], 2), "Recording 1 has the channels 3"),
        ((pd.DataFrame({"time": np.arange(20) / 10, "x": 1.0}), None, 1), "may be a time index"),
        ((TABLE, "posse", 2), "not a column.*'pose'"),
        ((TABLE.assign(subject=list("aaabbb")), "pose", 2), "groups='subject'"),
        (([TABLE.assign(age=30), TABLE.assign(age=50)], "pose", 2), "'age'.*may be an id"),
        ((np.broadcast_to(0.0, (100, 10**6)), 0, 10**5, 1), "GB of memory.*Increase step"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        sliding_windows(*arguments)
