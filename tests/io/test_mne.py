from datetime import UTC, datetime, timedelta

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skgraphmts import from_epochs, sliding_windows, to_annotations

from .helpers import get_column_diagnostics, make_raw

DATE = datetime(2024, 1, 1, tzinfo=UTC)


def test_no_window_spans_the_boundary_of_concatenated_recordings():
    raw = mne.concatenate_raws([make_raw(150), make_raw(250, seed=1)], verbose=False)
    data = sliding_windows(raw, "rest", 100)
    assert data.cases[:, 1].tolist() == [0, 150, 250]
    assert (data.X["sfreq"], data.X["unit"].values.tolist()) == (100, ["V", "V"])


def test_rates_must_agree():
    with pytest.raises(ValueError, match=r"128 Hz and .* 160 Hz.*raw.resample\(128\)"):
        sliding_windows([make_raw(sfreq=160), make_raw(sfreq=128)], ["a", "b"], 100)
    with pytest.raises(ValueError, match="sfreq=50 contradicts"):
        sliding_windows(make_raw(), "a", 100, sfreq=50)


def test_channel_selection_by_type_excludes_bad_channels(caplog):
    raw, other = make_raw(), make_raw()
    assert sliding_windows(raw, None, 100, channels="eeg").channel_names == ["C3", "C4"]
    assert sliding_windows(raw, None, 100, channels=["eog", "C4"]).channel_names == ["EOG", "C4"]
    other.info["bads"] = ["C3"]
    for channels in (None, "eeg"):
        assert sliding_windows([raw, other], None, 100, channels=channels).channel_names == ["C4"]
    assert "['C3'] are bad in some" in caplog.text
    for channels, message in ((raw.ch_names, "stimulus"), ("ecg", "neither a channel nor")):
        with pytest.raises(ValueError, match=message):
            sliding_windows(raw, None, 100, channels=channels)


def test_a_trigger_channel_that_is_typed_as_eeg():
    raw = make_raw()
    raw[2] = 1e-9 + 3e-6 * (np.arange(1000) % 200 == 50)
    assert get_column_diagnostics(sliding_windows, raw, None, 100)[1] == {"channels": ["C3"]}


@pytest.mark.parametrize("date", [None, DATE])
@pytest.mark.parametrize("first_samp", [0, 777])
def test_annotations_label_the_windows(date, first_samp):
    raw = make_raw(first_samp=first_samp).set_meas_date(date)
    annotations = mne.Annotations(
        [1, 3, 5, 6, 7.5], [2, 4, 1, 3, 0], ["a", "b", "BAD_x", "c", "click"]
    )
    plain = raw.copy()
    raw.set_annotations(annotations)
    sources = [
        (raw, "annotations"),
        (raw, raw.annotations[:]),
        (raw, annotations),
        ([raw], [annotations]),
    ]
    if date:
        onsets = annotations.onset + first_samp / 100 + 60
        early = mne.Annotations(
            onsets, annotations.duration, annotations.description, date - timedelta(0, 60)
        )
        sources.append((raw, early))
    for recording, labels in sources:
        data = sliding_windows(recording, labels, 100)
        assert data.cases[:, 1].tolist() == [100, 200, 300, 400, 700, 800]
        assert data.y.tolist() == list("aabbcc")
    assert_array_equal(data.X[0], plain.get_data(["C3", "C4"])[:, 100:200])


def test_annotations_label_arrays_and_tables(rng):
    annotations, values = mne.Annotations([1, 3], [2, 1], ["a", "b"]), rng.normal(size=(2, 500))
    table = pd.DataFrame(values.T, pd.date_range("2024", periods=500, freq="10ms"))
    for data in (
        sliding_windows(values, annotations, 100, sfreq=100),
        sliding_windows(table, annotations, 100),
    ):
        assert (data.cases[:, 1].tolist(), data.y.tolist()) == ([100, 200, 300], list("aab"))


def test_annotations_that_cannot_be_labels():
    raw = make_raw()
    with pytest.raises(ValueError, match=r"Recording 'ann': .*no annotation"):
        sliding_windows({"ann": raw}, "annotations", 100)
    raw.set_annotations(mne.Annotations([1, 5], 0, ["a", "b"]))
    with pytest.raises(ValueError, match="set_durations"):
        sliding_windows(raw, "annotations", 100)
    raw.annotations.set_durations(2, verbose=False)
    assert sliding_windows(raw, "annotations", 100).y.tolist() == list("aabb")


@pytest.mark.parametrize(("length", "n"), [(3000, 9000), (3000, 9500), (1000, 9000), (700, 9100)])
def test_one_label_every_30_seconds(length, n):
    data = sliding_windows(make_raw(n), ["W", "N1", "N2"], length)
    assert len(data.y) == 3 * (3000 // length)
    assert_array_equal(data.y, np.array(["W", "N1", "N2"])[data.cases[:, 1] // 3000])


def test_other_label_durations_require_label_length():
    with pytest.raises(ValueError, match="label_length="):
        sliding_windows(make_raw(), list("abc"), 100)
    assert sliding_windows(make_raw(), list("abc"), 200, label_length=400).y.tolist() == [*"aabbc"]


def test_epochs_of_several_subjects():
    def make_epochs(codes):
        events = np.array([[100, 0, codes[0]], [300, 0, codes[1]], [990, 0, codes[0]]])
        names, metadata = dict(zip("ab", codes, strict=True)), pd.DataFrame({"hand": list("LRL")})
        return mne.Epochs(make_raw(), events, names, 0, 0.5, None, metadata=metadata, verbose=False)

    subjects = {"ann": make_epochs([1, 2]), "bo": make_epochs([2, 1])}
    data = from_epochs(subjects)
    assert (data.y.tolist(), data.channel_names) == (list("abab"), ["C3", "C4"])
    assert data.X["group"].values.tolist() == ["ann", "ann", "bo", "bo"]
    assert data.cases.tolist() == [[0, 100], [0, 300], [1, 100], [1, 300]]
    assert from_epochs(subjects["bo"], "hand").y.tolist() == ["L", "R"]
    with pytest.raises(TypeError, match="sliding_windows"):
        from_epochs(make_raw())


def test_events_with_dates_become_annotations():
    starts = pd.Timestamp(DATE).tz_convert("Asia/Tokyo") + pd.to_timedelta([2, 5], unit="s")
    events = pd.DataFrame({"start": starts, "stop": starts + pd.Timedelta("3s"), "label": [1, 2]})
    annotations = make_raw().set_meas_date(DATE).set_annotations(to_annotations(events)).annotations
    assert (annotations.onset.tolist(), annotations.description.tolist()) == ([2, 5], ["1", "2"])
