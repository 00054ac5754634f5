"""`GapInterpolator` and `BandpassFilter`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from skgraphmts import AeonClassifier, BandpassFilter, GapInterpolator, Pipeline, ZTimeClassifier


@given(seed=st.integers(0, 999), missing_fraction=st.floats(0, 0.8))
def test_gaps_are_filled_as_pandas_would(seed, missing_fraction):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3, 2, 12))
    X[..., :-1][rng.random((3, 2, 11)) < missing_fraction] = np.nan
    X[:, 0, -1], X[:, 0, 3] = np.nan, 1.0
    expected = [pd.DataFrame(case.T).interpolate(limit_direction="both").T for case in X]
    assert_allclose(GapInterpolator().fit_transform(X), expected)
    assert_allclose(GapInterpolator().fit_transform(np.nan_to_num(X, nan=-np.inf)), expected)


def test_a_missing_channel_gets_its_training_mean_and_padding_is_removed():
    step = GapInterpolator().fit([[[1, 3], [0, 0]], [[np.nan, 6], [0, 0]]])
    filled = step.transform(np.float32([[[np.nan] * 3, [1, 2, np.nan]], [[1, 1, 1], [2, 2, 2]]]))
    assert [case.tolist() for case in filled] == [[[4, 4], [1, 2]], [[1, 1, 1], [2, 2, 2]]]
    assert filled[0].dtype == np.float32


def test_max_gap():
    X = [[[1, 2, 3, 4, 5], [np.nan, 2, np.nan, np.nan, 5]]]
    assert_array_equal(GapInterpolator(max_gap=2).fit_transform(X)[0, 1], [2, 2, 3, 4, 5])
    with pytest.raises(ValueError, match="2 time points in case 0, channel 1, from time point 2"):
        GapInterpolator(max_gap=1).fit_transform(X)


def test_aeon_passes_gaps_on_to_an_interpolator(data, new_data):
    X, y = data
    X[3, 1, 5] = new_data[0][7, 0, 9] = np.nan
    model = AeonClassifier(Pipeline([GapInterpolator(), ZTimeClassifier(20, n_segments=1)]))
    assert model.fit(X, y).score(*new_data) > 0.9


@pytest.mark.parametrize(
    ("low", "high", "filter_type", "cutoffs"),
    [(4, 30, "bandpass", [4, 30]), (None, 30, "lowpass", 30), (4, 80, "highpass", 4)],
)
def test_the_filter_equals_sosfiltfilt(low, high, filter_type, cutoffs, rng):
    X = rng.normal(size=(3, 2, 200)) + 7
    expected = signal.sosfiltfilt(signal.butter(3, cutoffs, filter_type, fs=128, output="sos"), X)
    assert_allclose(BandpassFilter(low, high, 128, order=3).fit_transform(X), expected, atol=1e-9)


def test_notches_remove_only_their_frequencies():
    tones = np.sin(2 * np.pi * np.outer([45, 60, 120], np.arange(5000) / 500))
    clean = BandpassFilter(sfreq=500, notch=[60, 120]).fit_transform(tones.sum(axis=0)[None, None])
    assert_allclose(clean[0, 0, 1000:-1000], tones[0, 1000:-1000], atol=0.02)
    with pytest.raises(ValueError, match="notch=50 is at or above the Nyquist"):
        BandpassFilter(sfreq=100, notch=50).fit(tones[None])
