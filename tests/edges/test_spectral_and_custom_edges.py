"""Edges in a frequency band, and user-defined edges."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, sparse

from skgraphmts import (
    CoherenceAdjacency,
    FixedAdjacency,
    FunctionAdjacency,
    PLVAdjacency,
    WPLIAdjacency,
)

from ..estimators import parametrize_classes

BAND_STEPS = [PLVAdjacency, WPLIAdjacency, CoherenceAdjacency]


@pytest.mark.parametrize("length", [200, 201])
@pytest.mark.parametrize("band", [None, (8, 14), (30, 99)])
def test_against_scipy_and_the_definitions(band, length, rng):
    X = rng.normal(size=(4, 4)) @ rng.normal(2, 1, size=(2, 4, length))
    low, high = band or (1e-9, 99)
    frequencies = np.fft.rfftfreq(length, 1 / 100)
    filtered = np.fft.irfft(
        np.fft.rfft(signal.detrend(X[1]) if band else X[1])
        * ((frequencies >= low) & (frequencies < high)),
        length,
    )
    analytic = signal.hilbert(filtered)
    steps = (
        PLVAdjacency(band, 100),
        WPLIAdjacency(band, 100),
        CoherenceAdjacency(band, 100, nperseg=25),
    )
    plv, wpli, coherence = (step.fit_transform(X).adjacency[1] for step in steps)
    for i, j in combinations(range(4), 2):
        cross = analytic[i] * analytic[j].conj()
        assert plv[i, j] == plv[j, i] == pytest.approx(abs(np.exp(1j * np.angle(cross)).mean()))
        assert wpli[i, j] == pytest.approx(abs(cross.imag.mean()) / np.abs(cross.imag).mean())
        f, values = signal.coherence(X[1, i], X[1, j], 100, nperseg=25)
        assert coherence[i, j] == pytest.approx(values[(f >= low) & (f < high)].mean())


@parametrize_classes(BAND_STEPS)
def test_coupling_is_detected_only_in_its_band(cls, rng):
    source = signal.sosfilt(
        signal.butter(8, (8, 14), "bandpass", fs=100, output="sos"), rng.normal(size=4002)
    )
    X = 10 * np.array([[source[2:], source[:-2]]]) + rng.normal(size=(1, 2, 4000))
    assert cls((9, 13), 100).fit_transform(X).adjacency[0, 0, 1] > 0.9
    assert cls((25, 45), 100).fit_transform(X).adjacency[0, 0, 1] < 0.15


@parametrize_classes(BAND_STEPS)
def test_constant_channels_have_no_edges_and_invalid_bands_raise(cls, data):
    X = data[0]
    X[:, 0], X[:, 1] = 0.1, 0.7
    assert not cls().fit_transform(X).adjacency[:, :2].any()
    for params, message in [
        ({"band": (8, 14)}, "sfreq"),
        ({"band": (60, 70), "sfreq": 100}, r"\(60, 70\).*Nyquist"),
    ]:
        with pytest.raises(ValueError, match=message):
            cls(**params).fit(X)


def test_fixed_edges_are_copied_and_stored_once(data):
    matrix = np.arange(16.0).reshape(4, 4)
    expected = matrix * (matrix >= 3) * (1 - np.eye(4))
    for form in (matrix, sparse.csr_array(matrix), matrix.tolist()):
        adjacency = FixedAdjacency(form, threshold=3).fit_transform(data[0]).adjacency
        assert adjacency.strides[0] == 0
        assert_array_equal(adjacency[5], expected)
    assert matrix[3, 3] == 15
    with pytest.raises(ValueError, match=r"\(4, 4\).*\(3, 3\)"):
        FixedAdjacency(np.ones((3, 3))).fit(data[0])


def test_function_edges(data):
    X = data[0]
    adjacency = FunctionAdjacency(lambda case: np.cov(case) ** 2).fit_transform(X).adjacency
    assert_allclose(adjacency[7], np.cov(X[7]) ** 2 * (1 - np.eye(4)))
    with pytest.raises(ValueError, match=r"case 0, .* is -.*absolute values"):
        FunctionAdjacency(np.corrcoef).fit_transform(X)


@parametrize_classes([PLVAdjacency, WPLIAdjacency])
def test_drift_is_removed_and_a_single_bin_raises(cls, rng):
    X = rng.normal(size=(20, 4, 256))
    drifting = X + 100 * rng.normal(size=(20, 4, 1)) * np.linspace(0, 1, 256)
    step = cls((8, 13), 128).fit(X)
    assert_allclose(step.transform(drifting).adjacency, step.transform(X).adjacency, atol=1e-9)
    with pytest.raises(ValueError, match="at least 52 time points"):
        step.transform(X[..., :25])
