"""Labels from channels, annotations, scoring epochs and markers."""

import mne
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skgraphmts import from_frame, sliding_windows

from .helpers import make_raw


@pytest.mark.parametrize("channel_type", ["eeg", "emg"])
@pytest.mark.parametrize("task", ["auto", "regression"])
def test_a_raw_channel_is_the_target(channel_type, task, rng):
    info = mne.create_info(["a", "force", "b"], 100, [channel_type, "misc", channel_type])
    values = rng.normal(size=(3, 500))
    raw = mne.io.RawArray(values, info, verbose=False)
    data = sliding_windows(raw, "force", 100, task=task)
    assert data.channel_names == ["a", "b"]
    assert_allclose(data.y, values[1, 99::100])
    assert list(sliding_windows(raw, ["force", "b"], 100).y) == ["force", "b"]
    with pytest.raises(ValueError, match=r"labels names \['torque'\]"):
        sliding_windows(raw, "torque", 100, task="regression")


def test_one_continuous_recording_sets_the_task_of_all():
    labels = [np.full(1000, 2), np.linspace(0, 1, 1000)]
    data = sliding_windows([make_raw(), make_raw()], labels, 500)
    assert_allclose(data.y, [2, 2, labels[1][499], 1])
    with pytest.raises(ValueError, match=r"Recording 1: labels names \['EOG'\]"):
        sliding_windows([make_raw(), make_raw().drop_channels("EOG")], "EOG", 500)


def test_a_brainvision_segment_marker_ends_a_segment():
    raw = make_raw(400).set_annotations(mne.Annotations([0, 1.5], [4, 0.01], ["a", "New Segment/"]))
    for labels in ("annotations", "rest"):
        assert sliding_windows(raw, labels, 100).cases[:, 1].tolist() == [0, 150, 250]


def test_labels_that_start_like_markers_are_kept_or_logged(caplog):
    names = ["badminton", "boundary_walk", "edge_trimming", "bad_posture", "BAD_blink"]
    raw = make_raw(500).set_annotations(mne.Annotations(range(5), 1, names))
    assert sliding_windows(raw, "annotations", 100).y.tolist() == names[:3]
    assert "['bad_posture'] mark bad spans" in caplog.text


def test_label_annotations_selects_among_overlapping_annotations(caplog):
    raw = make_raw(900).set_annotations(
        mne.Annotations([0, 6, 1], [6, 3, 0.5], ["N2", "W", "spindle"])
    )
    data = sliding_windows(raw, "annotations", 300, label_annotations=["N2", "W"])
    assert (data.cases[:, 1].tolist(), data.y.tolist()) == ([0, 300, 600], ["N2", "N2", "W"])
    assert not caplog.text
    sliding_windows(raw, "annotations", 300)
    assert "['N2', 'spindle'] overlap" in caplog.text
    with pytest.raises(ValueError, match="matches none"):
        sliding_windows(raw, "annotations", 300, label_annotations=["REM"])


@pytest.mark.parametrize("label_length", [None, 300])
@pytest.mark.parametrize("seconds", [1500, 2400])
def test_a_duration_mismatch_gives_both_durations(seconds, label_length):
    raw = make_raw(10 * seconds, sfreq=10)
    with pytest.raises(ValueError, match=f"cover 1200 s, but the recording has {seconds} s"):
        sliding_windows(raw, ["W", "N1"] * 20, 300, label_length=label_length)


def test_instant_markers_and_empty_labels_name_the_cause(rng):
    table = pd.DataFrame({"x": rng.normal(size=200), "marker": np.nan})
    for task in ("auto", "regression"):
        with pytest.raises(ValueError, match="labels is empty"):
            sliding_windows(table, "marker", 20, task=task)
    table["marker"] = pd.Series({10: "left", 100: "right"})
    with pytest.raises(ValueError, match=r"event marker.*ffill\(limit=19\)"):
        sliding_windows(table, "marker", 20)
    table["marker"] = table["marker"].ffill(limit=19)
    assert sliding_windows(table, "marker", 20).y.tolist() == ["left", "right"]


def test_polars_integer_labels_with_a_null_stay_integers(rng):
    labels = pl.Series("label", [1, 1, 1, None, 2, 2, 2, 2])
    table = pl.DataFrame({"x": rng.normal(size=8), "label": labels, "id": [0] * 4 + [1] * 4})
    for source in ("label", labels):
        for y in (
            sliding_windows(table, source, 3, channels=["x"]).y,
            from_frame(table, "id", label=source, channels=["x"]).y,
        ):
            assert (y.tolist(), y.dtype.kind) == ([1, 2], "i")
