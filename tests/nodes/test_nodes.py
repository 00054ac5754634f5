import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose
from scipy import signal, stats

from skgraphmts import DETransformer, PSDTransformer, RawTransformer


def compute_band_variances(step, X):
    return 4 ** step.transform(X).nodes / (2 * np.pi * np.e)


def test_raw_resamples_to_the_training_median():
    ramps = [np.linspace(0, 1, n)[None] for n in (5, 9, 40)]
    assert_allclose(RawTransformer().fit_transform(ramps).nodes, [ramps[1]] * 3)


def test_de_of_one_band_is_the_gaussian_entropy(rng):
    X = rng.normal(3, 2, size=(4, 3, 51))
    expected = stats.norm(scale=X.std(axis=2, keepdims=True)).entropy() / np.log(2)
    assert_allclose(DETransformer(1).fit_transform(X).nodes, expected)


@pytest.mark.parametrize("length", [256, 301])
def test_de_bands_against_the_periodogram(length, rng):
    X = rng.normal(5, 1, size=(3, 2, length))
    step = DETransformer("eeg", sfreq=128).fit(X)
    frequencies, power = signal.periodogram(X, 128, scaling="spectrum")
    bands = [(1, 4), (4, 8), (8, 14), (14, 31), (31, 50)]
    expected = [power[..., (frequencies >= a) & (frequencies < b)].sum(-1) for a, b in bands]
    assert_allclose(compute_band_variances(step, X), np.stack(expected, -1))
    assert_allclose(step.bands_, bands)


@given(st.integers(2, 200), st.integers(1, 40))
def test_de_geometric_bands_partition_the_variance(length, n_bands):
    X = np.random.default_rng(length).normal(size=(2, 2, length))
    band_variances = compute_band_variances(DETransformer(n_bands).fit(X), X)
    assert band_variances.shape[2] == min(n_bands, length // 2)
    assert_allclose(band_variances.sum(axis=2), X.var(axis=2))


def test_de_geometric_and_linear_band_edges():
    X = np.zeros((1, 1, 2046))
    assert_allclose(DETransformer().fit(X).bands_[:, 0] * 2046 + 0.5, [1, 4, 16, 64, 256])
    linear = DETransformer(sfreq=22, spacing="linear", fmin=1).fit(X)
    assert_allclose(linear.bands_, [(1, 3), (3, 5), (5, 7), (7, 9), (9, 11)])


def test_de_detects_a_sinusoid_at_any_length():
    tones = [np.sin(2 * np.pi * 10 * np.arange(n) / 100)[None] for n in (100, 250, 1000)]
    band_variances = compute_band_variances(DETransformer("eeg", sfreq=100).fit(tones), tones)
    assert_allclose(band_variances[:, 0], [[0, 0, 0.5, 0, 0]] * 3, atol=1e-9)


def test_de_band_between_two_bins_weights_the_nearest_by_its_width(rng):
    X = rng.normal(size=(2, 1, 10))
    band_variances = compute_band_variances(
        DETransformer([(2.1, 2.35), (1.5, 2.5)], sfreq=10).fit(X), X
    )
    assert_allclose(band_variances[..., 0], band_variances[..., 1] / 4)


def test_de_clips_a_band_at_nyquist(rng):
    X = rng.normal(size=(2, 1, 64))
    step = DETransformer([(0, 500)], sfreq=64).fit(X)
    assert step.bands_.tolist() == [[0, 32]]
    assert_allclose(compute_band_variances(step, X)[..., 0], X.var(axis=2))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bands": "eeg"}, r"\(1, 4\).*sfreq"),
        ({"bands": "eeg", "sfreq": 50}, r"\(31, 50\).*Nyquist"),
        ({"bands": [(8, 4)], "sfreq": 50}, r"\(8, 4\)"),
        ({"bands": (4, 8), "sfreq": 50}, "list of"),
        ({"bands": 0}, "at least 1"),
        ({"sfreq": 0}, "sfreq"),
        ({"fmin": 1, "sfreq": 2}, "Nyquist"),
    ],
)
def test_de_invalid_bands_raise(params, message, data):
    with pytest.raises(ValueError, match=message):
        DETransformer(**params).fit(data[0])


@given(st.integers(-60, 60))
def test_de_increases_one_bit_per_doubling_even_in_a_constant_channel(power):
    X = np.random.default_rng(0).normal(size=(2, 3, 40))
    X[:, 1] = 0
    step = DETransformer().fit(X)
    assert_allclose(step.transform(X * 2.0**power).nodes, step.transform(X).nodes + power)


@pytest.mark.parametrize("length", [2, 31, 64])
@pytest.mark.parametrize("sfreq", [None, 250])
def test_psd_against_scipy(length, sfreq, rng):
    X = rng.normal(1, 3, size=(3, 2, length))
    frequencies, power = signal.periodogram(X, sfreq or 1, detrend=False, return_onesided=False)
    step = PSDTransformer(sfreq).fit(X)
    expected = power[..., : length // 2 + 1]
    assert_allclose(step.transform(X).nodes, expected)
    assert_allclose(step.frequencies_, np.abs(frequencies[: length // 2 + 1]))
    assert_allclose(PSDTransformer(sfreq, log=True).fit_transform(X).nodes, np.log(expected))


@pytest.mark.parametrize("length", [40, 77, 400])
def test_psd_of_other_lengths_keeps_level_and_peak(length, rng):
    step = PSDTransformer().fit(np.zeros((1, 1, 100)))
    noise = step.transform(rng.normal(7, 2, size=(4000, 1, length))).nodes.mean(axis=(0, 1))
    assert_allclose(noise, [100 * 7**2] + [4] * 50, rtol=0.1)
    tone = step.transform(np.sin(2 * np.pi * 0.2 * np.arange(length))[None, None]).nodes
    assert abs(step.frequencies_[tone.argmax()] - 0.2) < 1 / length + 1e-9


@given(
    hnp.arrays(
        np.float64,
        hnp.array_shapes(min_dims=3, max_dims=3, min_side=2, max_side=9),
        elements=st.floats(-1e300, 1e300),
    )
)
def test_logarithmic_features_are_finite(X):
    for step in (DETransformer(), PSDTransformer(log=True)):
        assert np.isfinite(step.fit_transform(X).nodes).all()
