import itertools
import tracemalloc
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_val_score

import skgraphmts as sg
from skgraphmts.inference._events import _decode_viterbi
from skgraphmts.plotting import plot_events

ARCHIVE = Path(__file__).parents[3] / "shared" / "inputs" / "archive"
STATES = np.repeat(["rest", "walk", "rest"], [400, 600, 500])
EXPECTED = [[0, 400, "rest"], [400, 1000, "walk"], [1000, 1500, "rest"]]
START = pd.Timestamp("2024-03-14 12:00", tz="Europe/Paris")


def make_table(seed, states=STATES):
    values = np.random.default_rng(seed).normal(size=(len(states), 2))
    values[:, 1] += 4 * (states == "walk") * np.sin(np.arange(len(states)))
    return pd.DataFrame(values, columns=["hip", "knee"]).assign(state=states)


def fit_pipeline(*first_steps):
    X, y, *_ = sg.sliding_windows([make_table(i) for i in range(3)], "state", 50, 25, sfreq=50)
    return sg.Pipeline([*first_steps, sg.HjorthTransformer(), sg.GraphRidgeClassifier()]).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fit_pipeline()


def list_events(events):
    return events[["start", "stop", "label"]].to_numpy().tolist()


def as_raw(table):
    info = mne.create_info(["STI", "knee", "hip"], 50, ["stim", "eeg", "eeg"])
    return mne.io.RawArray(
        [np.zeros(len(table)), table["knee"], table["hip"]], info, 300, verbose=False
    )


class SignClassifier(ClassifierMixin, BaseEstimator):
    """Predicts "high" if the mean of a window's first channel is positive."""

    classes_ = np.array(["low", "high"])

    def fit(self, X=None, y=None):
        self.fitted_ = True
        return self

    def predict_proba(self, X):
        high = np.where(X[:, 0].mean(axis=1) > 0, 0.99, 0.01)
        return np.column_stack([1 - high, high])


def test_channels_are_taken_by_name_and_windows_are_available(model):
    table = make_table(7)[["state", "knee", "hip"]].assign(packet=np.arange(1500) % 256)
    events, windows = sg.label_recording(model, table, 50, return_windows=True)
    assert list_events(events) == EXPECTED
    assert list(events) == ["start", "stop", "label", "confidence", "novelty"]
    X = sg.sliding_windows(make_table(7), "state", 50).X
    assert_allclose(windows[["p(rest)", "p(walk)"]], model.predict_proba(X), atol=1e-6)
    assert_allclose(events["confidence"][1], windows["p(walk)"][8:20].mean())
    assert_allclose(events["novelty"][1], sg.novelty(model, X[8:20])["novelty"].mean())
    with pytest.raises(ValueError, match="'knee', which is not a column"):
        sg.label_recording(model, table.drop(columns="knee"), 50)


def test_event_times_use_the_time_index_of_the_recording(model):
    table, seconds = make_table(7), np.arange(1501) / 50
    dates = START + pd.to_timedelta(20 * np.arange(1501), unit="ms")
    values = table[["hip", "knee"]].to_numpy()
    data_array = xr.DataArray(values, {"time": 9 + seconds[:-1], "channel": ["hip", "knee"]})
    for recording, options, time_index in [
        (values.T, {}, np.arange(1501)),
        (values.T, {"sfreq": 50}, seconds),
        (data_array, {}, 9 + seconds),
        (table.set_index(dates[:-1]), {}, dates),
        (table.set_index(7 + seconds[:-1]), {}, 7 + seconds),
        (table.assign(at=dates[:-1] - START), {}, dates - START),
        (table.assign(n=range(1500), ms=range(500, 30500, 20)), {}, np.arange(500, 30501, 20)),
        (
            pl.DataFrame({"hip": values[:, 0], "knee": values[:, 1], "s": seconds[:-1]}),
            {"time": "s"},
            seconds,
        ),
        (as_raw(table), {}, seconds),
    ]:
        events = sg.label_recording(model, recording, 50, **options)
        actual, expected = (
            [*events["start"], events["stop"].iloc[-1]],
            time_index[[0, 400, 1000, 1500]],
        )
        assert actual == (pytest.approx(expected) if expected.dtype.kind == "f" else list(expected))
        ax = plot_events(events, recording)
        left, right = ax.lines[0].get_xdata()[[0, -1]]
        drawn = np.vstack([path.vertices for one in ax.collections for path in one.get_paths()])
        assert_allclose(
            [drawn[:, 0].min(), drawn[:, 0].max()], [left, right], 0, (right - left) / 500
        )


def test_gaps_stay_unlabelled(model):
    table = make_table(7).assign(unix=1.7e9 + np.arange(1500) / 50 + 60 * (np.arange(1500) >= 200))
    table.loc[600:699, "hip"] = np.nan
    events = sg.label_recording(model, table, 50)
    spans = events[["start", "stop"]].to_numpy() - 1.7e9
    assert_allclose(spans, [[0, 4], [64, 68], [68, 72], [74, 80], [80, 90]], atol=1e-3)
    raw = as_raw(make_table(7)).set_annotations(mne.Annotations([12], [2], ["BAD_move"]))
    assert list_events(sg.label_recording(model, raw, 50))[1:3] == [
        [8, 12, "walk"],
        [14, 20, "walk"],
    ]


@pytest.mark.parametrize("max_gap", [None, 3])
def test_interpolator_fills_only_short_gaps(max_gap, model, monkeypatch):
    monkeypatch.setattr("skgraphmts.inference._gaps.compute_chunk_size", lambda *_: 605)
    table = make_table(7)
    table.loc[::17, "hip"] = table.loc[600:699, ["hip", "knee"]] = np.nan
    events = sg.label_recording(fit_pipeline(sg.GapInterpolator(max_gap)), table, 50)
    assert list_events(events)[1:3] == [[400, 600, "walk"], [700, 1000, "walk"]]
    with pytest.raises(ValueError, match="GapInterpolator"):
        sg.label_recording(model, table, 50)


def test_a_frozen_sensor_is_novel(model):
    healthy, frozen = make_table(7), make_table(7).assign(hip=0.3)
    events = sg.label_recording(model, {"healthy": healthy, "frozen": frozen}, 50)
    novelty = events.groupby("recording")["novelty"].mean()
    assert novelty["healthy"] < 0.8 < 0.95 < novelty["frozen"]


def test_no_event_spans_two_groups(model):
    table = make_table(7).assign(subject=np.repeat(["ann", "bo"], [700, 800]))
    events = sg.label_recording(model, table, 50, groups="subject")
    assert events["group"].tolist() == ["ann", "ann", "bo", "bo"]


@given(
    sizes=st.lists(st.integers(6, 12), min_size=1, max_size=5),
    step=st.sampled_from([2, 5, 10]),
    glitch_index=st.integers(0, 4),
)
def test_short_runs_are_smoothed_and_boundaries_are_within_half_a_window(sizes, step, glitch_index):
    edges = 10 * np.cumsum([0, *sizes])
    levels = np.repeat((-1.0) ** np.arange(len(sizes)), np.diff(edges))
    start = edges[glitch_index % len(sizes)] + 30
    levels[start : start + 10] *= -0.5
    events = sg.label_recording(SignClassifier().fit(), levels, 10, step)
    assert events["label"].tolist() == (["high", "low"] * 3)[: len(sizes)]
    assert_allclose([*events["start"], events["stop"].iloc[-1]], edges, atol=5)
    assert_array_equal(events["start"][1:], events["stop"][:-1])
    assert events["novelty"].isna().all()
    assert (
        len(sg.label_recording(SignClassifier().fit(), levels, 10, step, min_duration=0))
        == len(sizes) + 2
    )


@given(seed=st.integers(0, 999), min_run_length=st.integers(1, 4), cost=st.floats(0, 1))
def test_viterbi_equals_exhaustive_search(seed, min_run_length, cost):
    scores = np.random.default_rng(seed).random((6, 3))

    def score_path(path):
        sizes = [len(list(run)) for _, run in itertools.groupby(path)]
        return (
            scores[range(6), path].sum() - cost * len(sizes)
            if min(sizes) >= min_run_length
            else -99
        )

    best = max(map(score_path, itertools.product(range(3), repeat=6)))
    assert score_path(_decode_viterbi(scores, min_run_length, cost)) == pytest.approx(best)


def test_a_memory_map_and_a_file_are_never_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("skgraphmts.utils._memory.get_memory_budget", lambda: 0)
    values = np.lib.format.open_memmap(tmp_path / "day.npy", "w+", np.int16, (4, 10**6))
    values[:, 400_000:] = 1
    info = mne.create_info(4, 1000, "eeg")
    mne.io.RawArray(values, info, verbose=False).save(tmp_path / "day_raw.fif", verbose=False)
    raw = mne.io.read_raw(tmp_path / "day_raw.fif", verbose=False)
    for recording, change in ((values, 400_000), (raw, 400)):
        sg.label_recording(SignClassifier().fit(), values[:, :5000], 1000)  # Loads the kernel.
        tracemalloc.start()
        events = sg.label_recording(SignClassifier().fit(), recording, 1000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (events["start"].tolist(), peak < values.nbytes / 3) == ([0, change], True)


def test_events_become_annotations_that_label_the_same_windows(model):
    raw = as_raw(make_table(7))
    raw.set_annotations(sg.to_annotations(sg.label_recording(model, raw, 50)))
    assert_array_equal(sg.sliding_windows(raw, "annotations", 50).y, STATES[::50])
    with pytest.raises(ValueError, match="Pass sfreq="):
        sg.to_annotations(sg.label_recording(model, make_table(7), 50))


def test_invalid_recordings_raise(model):
    raw = as_raw(make_table(7))
    with pytest.raises(ValueError, match="25 Hz"):
        sg.label_recording(model, raw.copy().resample(25, verbose=False), 50)
    raw.info["bads"] = ["hip"]
    with pytest.raises(ValueError, match="interpolate_bads"):
        sg.label_recording(model, raw, 50)
    with pytest.raises(TypeError, match="first argument"):
        sg.label_recording(raw, model, 50)
    with pytest.raises(ValueError, match="time is the last axis"):
        sg.label_recording(model, np.ones((1500, 2)), 50)


def test_windows_need_no_further_arguments_to_be_validated(rng):
    recordings = {f"s{i}": rng.normal(size=(3, 400)).cumsum(axis=1) for i in range(12)}
    X, y, *_ = sg.sliding_windows(recordings, rng.permutation(12) % 2, 100, 10)
    for train, test in sg.SeriesKFold(4).split(X, y):
        assert not set(X["recording"].values[train]) & set(X["recording"].values[test])
    X, y, *_ = sg.sliding_windows(make_table(0), "state", 50, 10)
    model = sg.Pipeline([sg.HjorthTransformer(), sg.GraphRidgeClassifier()])
    assert cross_val_score(model, X, y, cv=sg.SeriesKFold(3)).min() > 0.9


@pytest.mark.skipif(not ARCHIVE.is_dir(), reason="The dataset is not part of the project.")
def test_four_concatenated_activities_give_four_events():
    X, y, X_test, y_test = sg.load_dataset("Epilepsy", ARCHIVE)
    model, length = sg.AutoGraphClassifier().fit(X, y), X.shape[2]
    recording = np.hstack(
        [case for label in model.classes_ for case in X_test[y_test == label][:6]]
    )
    for step in (length, length // 2, 20):
        events = sg.label_recording(model, recording, length, step)
        assert_array_equal(events["label"], model.classes_)
        assert_allclose(events["stop"], 6 * length * np.arange(1, 5), atol=length / 2)


def test_interleaved_groups_raise(rng):
    log = pd.DataFrame({"unix": np.repeat(np.arange(300), 2), "m": ["A", "B"] * 300})
    log["x"] = rng.normal(size=600) * np.tile([1, 5], 300)
    ordered, columns = log.sort_values(["m", "unix"]), {"time": "unix", "channels": ["x"]}
    X, y, *_ = sg.sliding_windows(ordered, ordered["m"].to_numpy(), 20, groups="m", **columns)
    model = sg.make_graph_pipeline("de", "complete", "ridge").fit(X, y)
    with pytest.raises(ValueError, match="groups='m'"):
        sg.label_recording(model, log, 20, time="unix")
    events = sg.label_recording(model, ordered, 20, time="unix", groups="m")
    assert events["label"].tolist() == ["A", "B"]
