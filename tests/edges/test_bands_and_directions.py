"""Layers by band and window, Granger causality, and distances."""

from itertools import product

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

import skgraphmts as sg
from skgraphmts.edges import granger_causality

from ..estimators import NETWORKS, make_data_array, make_small_estimator, parametrize_classes

MEASURES = [
    getattr(sg, f"{name}Adjacency") for name in ("PCC", "MI", "PLV", "WPLI", "Coherence", "Granger")
]


def make_coupled_cases(coupling, n_cases, rng):
    """Return cases whose class is the band, the window or the direction in which a and b couple."""
    X, y = rng.normal(size=(n_cases, 4, 256)), np.arange(n_cases) % 2
    if coupling == "direction":
        for case, target in zip(X, y, strict=True):
            case[target] = 0.6 * np.roll(case[1 - target], 3) + 0.8 * case[target]
    elif coupling == "window":
        is_coupled = (np.arange(256) // 128) == y[:, None]
        X[:, 1] = np.where(is_coupled, 0.7 * X[:, 0] + 0.51**0.5 * X[:, 1], X[:, 1])
    else:
        spectra, hz = np.fft.rfft(X), np.arange(129) / 2
        is_coupled = np.abs(hz - np.where(y, 40, 22)[:, None]) < 7
        spectra[:, 1] = np.where(
            is_coupled, 0.9 * spectra[:, 0] + 0.19**0.5 * spectra[:, 1], spectra[:, 1]
        )
        X = np.fft.irfft(spectra)
    return make_data_array(X, "abcd", sfreq=128), y


STEPS = {
    "band": (sg.PCCAdjacency(bands="eeg"), {"pcc 14-31 Hz", "pcc 31-50 Hz"}),
    "window": (sg.PCCAdjacency(n_windows=2), {"pcc 0 to 1 s", "pcc 1 to 2 s"}),
    "direction": (sg.GrangerAdjacency(), {"granger"}),
}


# All networks mix layers with the same code, but each handles directed edges separately.
@pytest.mark.parametrize(
    ("cls", "coupling"),
    [
        *product([sg.GraphRidgeClassifier, sg.GCNClassifier], ["band", "window"]),
        *product([sg.GraphRidgeClassifier, *NETWORKS], ["direction"]),
    ],
)
def test_synthetic_coupling_is_learned_and_explained(cls, coupling, rng):
    (X, y), test_data = (
        make_coupled_cases(coupling, 240, rng),
        make_coupled_cases(coupling, 100, rng),
    )
    head = (
        cls()
        if cls is sg.GraphRidgeClassifier
        else cls(device="cpu", random_state=0, max_epochs=12)
    )
    model = sg.Pipeline([sg.DETransformer(), STEPS[coupling][0], head]).fit(X, y)
    assert model.score(*test_data) >= 0.9
    top = sg.explain(model, *test_data).top_edges(2)
    assert set(top["layer"]) == STEPS[coupling][1]
    assert {*top["source"], *top["target"]} == {"a", "b"}


@parametrize_classes(MEASURES)
def test_window_layers_match_sliced_input_and_bands_are_independent(cls, rng):
    X = rng.normal(size=(3, 3, 128))
    halves = cls(n_windows=2).fit_transform(X).layers
    assert len(halves) == 2
    if cls not in (sg.PLVAdjacency, sg.WPLIAdjacency):  # Phases come from the whole case.
        assert_allclose([*halves.values()][1], cls().fit_transform(X[..., 64:]).adjacency)
    two_bands = cls(bands=[(8, 20), (20, 40)], n_windows=2, sfreq=100).fit_transform(X)
    single_band = cls(bands=[(20, 40)], n_windows=2, sfreq=100).fit_transform(X)
    for name, layer in single_band.layers.items():
        assert_allclose(two_bands.layers[name], layer)
    metadata = [*two_bands.layer_facts.values()][2]
    assert (metadata.band, metadata.window) == ((0.2, 0.4), (0, 0.5))
    with pytest.raises(ValueError, match="n_windows=100"):
        cls(n_windows=100).fit(X)


def test_band_correlation_equals_that_of_filtered_series(rng):
    X = rng.normal(size=(3, 3)) @ rng.normal(size=(1, 3, 4096))
    filtered = signal.sosfiltfilt(signal.butter(8, (10, 30), "band", fs=100, output="sos"), X[0])
    adjacency = sg.PCCAdjacency(bands=[(10, 30)], sfreq=100).fit_transform(X).adjacency[0]
    assert_allclose(adjacency + np.eye(3), np.abs(np.corrcoef(filtered)), atol=0.02)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_granger_equals_two_least_squares_fits(seed, n_lags):
    x = np.random.default_rng(seed).normal(size=(3, 80)).cumsum(axis=1)

    def compute_residual(channels):
        past = [x[c, n_lags - lag : -lag] for c in channels for lag in range(1, n_lags + 1)]
        return np.linalg.lstsq(np.column_stack([*past, np.ones(80 - n_lags)]), x[2, n_lags:])[1][0]

    expected = np.log(compute_residual([2]) / compute_residual([2, 0]))
    assert granger_causality(x[None], n_lags)[0, 2, 0] == pytest.approx(expected, abs=1e-5)


def test_spectral_granger_averages_to_the_time_domain_value_and_peaks_in_the_band(rng):
    X = rng.normal(size=(1, 2, 20_000))
    X[0, 0] = signal.lfilter([1], [1, 0, 0.8], X[0, 0])  # It resonates at a quarter of the rate.
    X[0, 1, 1:] += 0.3 * X[0, 0, :-1]
    by_band = granger_causality(X, 10, [(i / 10, (i + 1) / 10) for i in range(5)])[:, 0]
    assert by_band[:, 1, 0].mean() == pytest.approx(granger_causality(X, 10)[0, 1, 0], rel=0.05)
    assert by_band[:, 1, 0].argmax() == 2
    assert by_band[:, 0, 1].max() < 0.01


def test_distances_from_a_montage_are_matched_by_name_and_saved(data, tmp_path):
    X, montage = (
        make_data_array(data[0], ["o1", "Fp1", "O2", "EEG FP2"]),
        mne.channels.make_standard_montage("biosemi32"),
    )
    info = mne.create_info(montage.ch_names, 100, "eeg").set_montage(montage)
    for positions in (montage, info, "standard_1020"):
        sg.save(sg.DistanceAdjacency(positions).fit(X), tmp_path / "step")
        weights = sg.load(tmp_path / "step").fit_transform(X).adjacency[0]
        assert weights.argmax(axis=1).tolist() == [2, 3, 0, 1]
    with pytest.raises(ValueError, match="without names"):
        sg.DistanceAdjacency(montage).fit(data[0])


@parametrize_classes(NETWORKS)
def test_a_static_graph_is_learned_for_all_cases(cls, data, new_data, tmp_path):
    steps = [
        sg.DETransformer(),
        sg.AdaptiveAdjacency(static=True),
        make_small_estimator(cls, max_epochs=30, hidden_dim=32),
    ]
    sg.save(sg.Pipeline(steps).fit(*data), tmp_path / "model")
    model = sg.load(tmp_path / "model")
    first, second = (sg.explain(model, new_data[0][i : i + 1]).learned_adjacency for i in (0, 1))
    assert_allclose(first, second)
    assert np.ptp(first[~np.eye(4, dtype=bool)]) > 0.01
    assert model.score(*new_data) > 0.85
