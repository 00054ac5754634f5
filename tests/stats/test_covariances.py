"""The functions of covariance matrices, against SciPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn.covariance import shrunk_covariance

from skgraphmts.stats._covariances import (
    compute_inverse_root,
    make_channel_groups,
    map_eigenvalues,
    merge_channel_groups,
    shrink_covariances,
    split_channel_groups,
)


@pytest.fixture
def covariances(rng):
    return np.array([np.cov(case) for case in rng.normal(size=(3, 4, 20))])


def test_inverse_root_is_symmetric_and_whitens(covariances):
    whiteners = compute_inverse_root(covariances)
    assert_allclose(whiteners, whiteners.mT, atol=1e-12)
    assert_allclose(whiteners @ covariances @ whiteners, [np.eye(4)] * 3, atol=1e-12)


def test_matrix_logarithm_inverts_expm_and_is_finite_for_singular_matrices(covariances):
    assert_allclose(linalg.expm(map_eigenvalues(np.log, covariances)), covariances, atol=1e-12)
    assert np.isfinite(map_eigenvalues(np.log, np.zeros((4, 4)))).all()


@pytest.mark.parametrize("shrinkage", [0.01, 0.5, 1])
def test_shrinkage_matches_scikit_learn(shrinkage, covariances):
    expected = shrunk_covariance(covariances, shrinkage)
    assert_allclose(shrink_covariances(covariances, shrinkage), expected, atol=1e-9)


@given(st.integers(1, 40), st.integers(1, 12))
def test_merging_channel_groups_inverts_splitting(n_channels, max_channels):
    groups = make_channel_groups(n_channels, max_channels)
    assert groups.shape[1] <= max_channels
    values = np.arange(6.0 * n_channels).reshape(2, n_channels, 3)
    assert_array_equal(merge_channel_groups(split_channel_groups(values, groups), groups), values)
