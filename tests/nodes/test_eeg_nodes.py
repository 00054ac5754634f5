"""Band covariances, evoked responses and summary statistics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats

from skgraphmts import (
    AutoGraphClassifier,
    BandCovarianceTransformer,
    CovarianceTransformer,
    EvokedTransformer,
    GraphForestClassifier,
    GraphRidgeClassifier,
    Pipeline,
    SummaryTransformer,
    explain,
    load,
    save,
)
from skgraphmts.nodes._narrow_bands import compute_narrow_tangents

from ..estimators import make_data_array, parametrize_classes

NAMES = ["C3", "C4", "O1", "O2"]


def make_band_coupling(n_cases, rng):
    """Correlate C3 and C4 at 10-14 Hz and, with the opposite sign, at 40-44 Hz, by class."""
    X, y = rng.normal(size=(n_cases, 4, 256)), np.arange(n_cases) % 2
    for band, sign in (((10, 14), 1), ((40, 44), -1)):
        sos = signal.butter(4, band, "bandpass", fs=128, output="sos")
        source = 2 * signal.sosfiltfilt(sos, rng.normal(size=(n_cases, 256)))
        X[:, 0] += source
        X[:, 1] += sign * (2 * y[:, None] - 1) * source
    return make_data_array(X, NAMES, sfreq=128), y


def make_ssvep(n_cases, rng, length=512):
    """Add a weak sinusoid of 13, 17 or 21 Hz and random phase to O1 and O2."""
    X, y = rng.normal(size=(n_cases, 4, length)), np.arange(n_cases) % 3
    phase = 2 * np.pi * ((13 + 4 * y[:, None]) * np.arange(length) / 128 + rng.random((n_cases, 1)))
    X[:, 2:] += 0.25 * np.sin(phase)[:, None]
    return make_data_array(X, NAMES, sfreq=128), y


def test_wide_bands_detect_couplings_that_cancel_in_the_full_covariance(rng):
    (X, y), test_data = make_band_coupling(80, rng), make_band_coupling(200, rng)
    assert (
        Pipeline([CovarianceTransformer(0), GraphRidgeClassifier()]).fit(X, y).score(*test_data)
        < 0.7
    )
    model = Pipeline([BandCovarianceTransformer(), GraphRidgeClassifier()]).fit(X, y)
    assert model.score(*test_data) > 0.95
    explanation = explain(model, *test_data)
    assert explanation.to_frame("edges").index[0] == ("C3", "C4")
    assert explanation.band_importance.idxmax() in ("covariance 4-16 Hz", "covariance 8-32 Hz")


def test_bands_are_in_cycles_per_sample_without_sfreq(rng):
    step = BandCovarianceTransformer().fit(rng.normal(size=(5, 2, 64)))
    assert_allclose(step.bands_, [[1 / 32, 1 / 8], [1 / 16, 1 / 4], [1 / 8, 1 / 2]])
    with pytest.raises(ValueError, match="sampling rate"):
        BandCovarianceTransformer("eeg").fit(rng.normal(size=(5, 2, 64)))


def test_band_distances_match_filtered_covariances(rng):
    X = rng.normal(size=(9, 3, 3)) @ rng.normal(size=(9, 3, 8192))
    X[1:] = X[1]
    rows = BandCovarianceTransformer([(10, 30)], 128, shrinkage=1e-6).fit_transform(X).nodes
    sos = signal.butter(8, (10, 30), "bandpass", fs=128, output="sos")
    covariance, reference = (np.cov(signal.sosfiltfilt(sos, case)) for case in X[:2])
    step = BandCovarianceTransformer([(10, 30)], 128, shrinkage=1e-6).fit(X[1:])
    expected = np.linalg.norm(np.log(linalg.eigvalsh(covariance, reference)))
    assert np.linalg.norm(step.transform(X[:1]).nodes) == pytest.approx(expected, rel=0.03)
    assert_allclose(rows, rows.swapaxes(1, 2), atol=1e-5)


@given(st.integers(0, 1000), st.integers(1, 9), st.floats(0.05, 0.95))
def test_narrow_tangents_equal_the_matrix_logarithm(seed, size, shrinkage):
    rng = np.random.default_rng(seed)
    spectrum, whitener = rng.normal(size=(1, 1, size, 10)).view(complex), rng.random((size, size))
    whitened = whitener @ spectrum[0, 0, :, 1:4]
    shrunk = (1 - shrinkage) * (whitened @ whitened.conj().T).real / 3 + shrinkage * np.eye(size)
    values, vectors = np.linalg.eigh(shrunk)
    tangents = compute_narrow_tangents(spectrum, np.array([2]), whitener[None, None], shrinkage)
    assert_allclose(tangents[0, 0, :, 0], vectors * np.log(values) @ vectors.T, atol=1e-6)


def test_narrow_bands_select_the_stimulus_frequencies(rng, tmp_path):
    (X, y), test_data = make_ssvep(90, rng), make_ssvep(150, rng)
    model = Pipeline([BandCovarianceTransformer("narrow"), GraphRidgeClassifier()]).fit(X, y)
    save(model, tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(*test_data) > 0.9
    assert model.score(*make_ssvep(150, rng, length=640)) > 0.9
    centres = model[0].bands_.mean(axis=1)
    explanation = explain(model, *test_data)
    distances = np.abs(centres[:, None] - [13, 17, 21])
    assert distances.min(axis=0).max() < 0.3
    assert (
        explanation.band_importance[distances.min(axis=1) < 0.6].sum()
        > 0.8 * explanation.band_importance.sum()
    )
    assert set(explanation.to_frame().index[:2]) == {"O1", "O2"}
    assert AutoGraphClassifier(n_features=400).fit(X, y).score(*test_data) > 0.9


@parametrize_classes([GraphRidgeClassifier, GraphForestClassifier])
def test_narrow_band_selection_is_repeated_in_each_fold(cls, rng):
    unbiased, leaky, y = [], [], np.arange(40) % 2
    for _ in range(4):
        graphs = BandCovarianceTransformer("narrow").fit_transform(
            rng.normal(size=(40, 1, 2000)), y
        )
        unbiased.append(cls().fit(graphs, y).cv_score_)
        leaky.append(cls().fit(graphs.nodes, y).cv_score_)
    assert np.mean(unbiased) < 0.65 < 0.75 < np.mean(leaky)


def test_narrow_bands_require_y(data):
    with pytest.raises(ValueError, match="requires y"):
        BandCovarianceTransformer("narrow").fit(data[0])


@pytest.mark.parametrize("bands", ["wide", "narrow"])
def test_covariances_are_computed_within_channel_groups(bands, rng):
    X, y = rng.normal(size=(6, 7, 64)), np.arange(6) % 2
    graphs = BandCovarianceTransformer(bands, n_narrow=20, max_channels=4).fit_transform(X, y)
    assert all(block.shape[2] % 4 == 0 for block in graphs.blocks.values())
    assert np.isfinite(graphs.nodes).all()


def make_evoked_responses(n_cases, rng):
    """Add a small deflection to O1, under common noise, offsets and blink artefacts."""
    y, t = np.arange(n_cases) % 2, np.arange(200)
    X = rng.normal(size=(n_cases, 4, 200)) + rng.normal(size=(n_cases, 1, 200)).cumsum(axis=2)
    X[:, 2] += y[:, None] * np.exp(-((t - 90) ** 2) / 200)
    X[rng.random(n_cases) < 0.1, 0] += 200 * np.exp(-((t - 50) ** 2) / 300)
    return X + 50 * rng.normal(size=(n_cases, 4, 1)), y


def test_evoked_responses_are_detected_under_common_noise(rng):
    (X, y), test_data = make_evoked_responses(120, rng), make_evoked_responses(300, rng)
    model = Pipeline([EvokedTransformer(), GraphRidgeClassifier()]).fit(X, y)
    assert GraphRidgeClassifier().fit(X, y).score(*test_data) + 0.1 < model.score(*test_data) > 0.8
    assert explain(model, *test_data).channel_importance.argmax() == 2


@given(st.integers(0, 1000), st.integers(3, 50))
def test_summary_statistics_match_scipy(seed, length):
    X = np.random.default_rng(seed).gamma(2, size=(2, 1, length))
    x, steps = X[0, 0], [SummaryTransformer(statistics) for statistics in ("summary", "shape")]
    summary, shape = (step.fit_transform(X).nodes[0, 0] for step in steps)
    slope = np.polyfit(np.linspace(0, 1, length), x, 1)[0]
    expected = [x.mean(), x.std(), np.abs(np.diff(x)).mean(), slope]
    assert_allclose(summary, [*expected, *np.quantile(x, np.linspace(0, 1, 5))], atol=1e-9)
    z = stats.zscore(x)
    expected = [stats.skew(x), stats.kurtosis(x, fisher=False), z[1:] @ z[:-1] / length]
    assert_allclose(shape[[0, 1, 5]], expected, atol=1e-9)
