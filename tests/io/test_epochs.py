"""The time axis, events, units and sensor positions of MNE objects."""

from datetime import UTC, datetime

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skgraphmts as sg
from skgraphmts.data._reading import split_labelled

from .helpers import make_raw

Y = np.arange(20) % 2


def make_epochs(tmin=-0.2, tmax=0.5, interval=200, count=20, raw=None, **options):
    events = np.column_stack([100 + interval * np.arange(count), [0] * count, np.arange(count) % 2])
    raw = make_raw(500 + interval * count) if raw is None else raw
    return mne.Epochs(raw, events, None, tmin, tmax, None, preload=True, verbose="error", **options)


def get_info(X):
    return split_labelled(X)[1]


@pytest.mark.parametrize("tmin", [-0.2, 0])
@pytest.mark.parametrize(
    "convert", [lambda epochs: epochs, lambda epochs: sg.from_epochs(epochs).X]
)
def test_new_epochs_are_cropped_to_the_fitted_times(tmin, convert):
    X = convert(make_epochs(tmin))
    model = sg.make_graph_pipeline("raw", "complete", "ridge").fit(X, Y)
    longer = convert(make_epochs(tmin - 0.1, 0.6))
    assert_allclose(model.predict_proba(longer), model.predict_proba(X))
    assert_allclose(sg.novelty(model, longer)["novelty"], sg.novelty(model, X)["novelty"])
    assert sg.explain(model, longer).time_importance.equals(sg.explain(model, X).time_importance)
    for times in ((tmin + 0.1, 0.6), (tmin, 0.4)):
        with pytest.raises(ValueError, match=f"tmin={tmin}, tmax=0.5"):
            model.predict(convert(make_epochs(*times)))


def test_subjects_with_different_tmin_raise():
    subjects = [make_epochs(-0.2, 0.5), make_epochs(-0.1, 0.6)]
    with pytest.raises(ValueError, match=r"epochs.crop\(-0.1, 0.5\)"):
        sg.from_epochs(subjects)
    assert sg.from_epochs([epochs.crop(-0.1, 0.5) for epochs in subjects]).X.shape == (40, 2, 61)


EPOCH_VARIANTS = {
    "decim": lambda create: create(decim=4),
    "resample": lambda create: create().resample(64),
    "detrend": lambda create: create(detrend=1),
    "filter": lambda create: create().filter(8, 30, verbose="error"),
    "concatenate": lambda create: mne.concatenate_epochs([create().resample(50)], verbose="error"),
}


@pytest.mark.parametrize("variant", EPOCH_VARIANTS)
def test_epoch_overlap_follows_the_events(variant):
    epochs = EPOCH_VARIANTS[variant](lambda **options: make_epochs(0, 1.99, 25, 90, **options))
    samples = epochs.events[:, 0]
    for X in (epochs, sg.from_epochs(epochs).X):
        for train, test in sg.SeriesKFold(3).split(X, np.arange(90) % 2):
            assert np.abs(samples[train, None] - samples[test]).min() >= 200


@pytest.mark.parametrize("interval", [1, 10])
def test_arbitrary_events_of_an_epochs_array_are_ignored(interval):
    epochs = make_epochs()
    events = epochs.events.copy()
    events[:, 0] = interval * np.arange(20)
    array = mne.EpochsArray(epochs.get_data(), epochs.info, events, verbose="error")
    assert get_info(array).starts is None


def test_epochs_keep_their_events_and_dates():
    raw = make_raw(4500).set_meas_date(datetime(2024, 5, 1, tzinfo=UTC))
    info = get_info(sg.from_epochs([make_epochs(raw=raw)] * 2).X[[1, 22]])
    assert (info.starts.tolist(), info.recordings.tolist()) == ([300, 500], [0, 1])
    assert_array_equal(
        info.timestamps, np.datetime64("2024-05-01T00:00:00.000") + np.array([2800, 4800])
    )


def test_current_source_density_is_not_in_volts():
    volts, csd = make_epochs(), make_epochs()
    for channel in csd.info["chs"]:
        channel["unit"] = mne.io.constants.FIFF.FIFF_UNIT_V_M2
    with pytest.raises(ValueError, match=r"is in V/m², but .* was fitted on V"):
        sg.DETransformer().fit(volts).transform(csd)
    with pytest.raises(ValueError, match="V/m² in item 1"):
        sg.from_epochs([volts, csd])


def test_meg_positions_come_from_the_channel_info(rng):
    info = mne.create_info(["MEG1", "MEG2", "MEG3", "STI"], 100, ["mag"] * 3 + ["stim"])
    positions = rng.normal(size=(3, 3))
    for channel, position in zip(info["chs"], positions, strict=False):
        channel["loc"][:3] = position
    epochs = mne.EpochsArray(rng.normal(size=(4, 4, 20)), info, verbose="error")
    assert_allclose(sg.DistanceAdjacency(info).fit(epochs).positions_, positions)


def test_spectra_are_rejected():
    with pytest.raises(TypeError, match=r"EpochsSpectrum.*Pass the Epochs"):
        sg.DETransformer().fit(make_epochs().compute_psd("welch", verbose="error"))
