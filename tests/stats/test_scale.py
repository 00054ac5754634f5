"""The outlier-resistant training scale, and per-case standardisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skgraphmts.stats._normalize import standardize_channels
from skgraphmts.stats._scale import TrainingScale, compute_feature_range, sample_indices


@pytest.fixture
def X(rng):
    return rng.normal([[0], [5], [-300]], [[1], [0.1], [20]], size=(30, 3, 50))


def test_scale_without_outliers_equals_the_mean_and_std(X):
    scale = TrainingScale.from_series(X)
    assert_allclose(scale.center, X.mean(axis=(0, 2)))
    assert_allclose(scale.spread, X.std(axis=(0, 2)))
    assert_allclose(scale.standardize_values(X), stats.zscore(X, axis=(0, 2)), atol=1e-9)


@pytest.mark.parametrize("outlier", [-1e6, 1e300])
def test_outliers_are_ignored_and_clipped(outlier, X):
    expected = TrainingScale.from_series(X)
    X[3, :, 7] = outlier
    scale = TrainingScale.from_series(X)
    assert_allclose((scale.center - expected.center) / expected.spread, 0, atol=0.01)
    assert_allclose(scale.spread, expected.spread, rtol=0.01)
    assert_array_equal(scale.standardize_values(X)[3, :, 7], np.sign(outlier) * scale.limit)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_standardization_is_invariant_to_gain_and_offset(factor, X):
    transformed = (X + 1000) * factor
    expected = TrainingScale.from_series(X).standardize_values(X)
    actual = TrainingScale.from_series(transformed).standardize_values(transformed)
    assert_allclose(actual, expected, atol=1e-9)
    assert_allclose(standardize_channels(transformed)[0], stats.zscore(X, axis=2), atol=1e-9)


def test_chunks_and_unequal_lengths_use_all_values(X):
    chunked = TrainingScale.from_series(X[:10], [X[:17], X[17:]])
    assert_allclose(chunked.spread, X.std(axis=(0, 2)))
    cases = tuple(case[:, : 20 + i] for i, case in enumerate(X))
    assert_allclose(TrainingScale.from_series(cases).spread, np.hstack(cases).std(axis=1))


def test_channel_that_is_constant_in_training_becomes_zero(X):
    training = X.copy()
    training[:, 1] = 0.1
    assert not TrainingScale.from_series(training).standardize_values(X)[:, 1].any()


def test_feature_range_excludes_outliers(rng):
    features = rng.normal(size=(100, 2))
    low, high, has_outliers = compute_feature_range(features)
    assert_array_equal([low, high], [features.min(axis=0), features.max(axis=0)])
    assert not has_outliers
    features[0, 0] = 1e9
    _, high, has_outliers = compute_feature_range(features)
    assert has_outliers
    assert high[0] < 100


@pytest.mark.parametrize("period", [2, 5, 10])
def test_sample_indices_cover_every_phase_of_a_period(period):
    counts = np.bincount(sample_indices(10_000, 500) % period, minlength=period)
    assert_allclose(counts, 500 / period, rtol=0.3)
