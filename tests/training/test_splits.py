"""SeriesKFold, and the scale of training data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgraphmts import SeriesKFold
from skgraphmts.stats._scale import TrainingScale

from ..estimators import make_data_array

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(2, 5), st.booleans())
def test_folds_cover_all_cases_and_keep_groups_and_duplicates_together(seed, n_splits, has_groups):
    rng = np.random.default_rng(seed)
    originals = np.append(np.arange(20), rng.integers(20, size=20))
    X, y, groups = rng.normal(size=(20, 1, 16))[originals], originals % 2, originals % 7
    folds = list(
        SeriesKFold(n_splits).split(make_data_array(X, group=groups) if has_groups else X, y)
    )
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(40))
    cv_groups = groups if has_groups else originals
    for train, test in folds:
        assert not set(cv_groups[train]) & set(cv_groups[test])
        assert set(y[train]) == {0, 1}


@given(seeds, st.integers(1, 10), st.booleans())
def test_no_training_window_overlaps_a_test_window(seed, step, forward):
    rng, starts = np.random.default_rng(seed), step * np.arange(120)
    X, y = make_data_array(rng.normal(size=(120, 1, 10)), start=starts), np.arange(120) // 60
    for train, test in SeriesKFold(3, forward).split(X, y):
        gaps = starts[test][:, None] - starts[train]
        assert (gaps if forward else np.abs(gaps)).min() >= 10


def test_groups_with_one_label_are_stratified(rng):
    groups = np.repeat(np.arange(12), 3)
    for _, test in SeriesKFold(3).split(rng.normal(size=(36, 1, 4)), groups < 6, groups):
        assert np.mean(groups[test] < 6) == 0.5


def test_too_few_groups_raise(rng):
    with pytest.raises(ValueError, match="at least 5 groups, but the data has 2"):
        list(SeriesKFold().split(rng.normal(size=(10, 1, 4)), None, np.arange(10) % 2))


@given(seeds, st.integers(-200, 200), st.sampled_from([0, 1e6]), st.integers(0, 5))
def test_scale_is_mean_and_std_without_outliers(seed, power, offset, n_outliers):
    rng, unit = np.random.default_rng(seed), 10.0**power
    X = rng.normal(size=(20, 2, 50))
    contaminated = X + offset
    contaminated[:n_outliers, 0, 3] = offset - 9999
    scale, tolerance = TrainingScale.from_series(contaminated * unit), 0.03 if n_outliers else 1e-6
    assert_allclose(scale.spread / unit, X.std(axis=(0, 2)), atol=tolerance)
    assert_allclose(scale.center / unit - offset, X.mean(axis=(0, 2)), atol=tolerance)
