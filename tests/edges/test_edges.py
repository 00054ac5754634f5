from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.feature_selection import mutual_info_regression

from skgraphmts import CompleteAdjacency, MIAdjacency, PCCAdjacency

from ..estimators import parametrize_classes

MEASURES = [PCCAdjacency, MIAdjacency]


def compute_adjacency(step, X):
    return step.fit_transform(X).adjacency


def make_dependent_channels(rng, length):
    x, a, b = rng.normal(size=(3, length))
    return np.array([[x, a - x, x**2 + 0.1 * b, rng.standard_cauchy(length)]])


def test_pcc_against_scipy(rng):
    X = make_dependent_channels(rng, 50)
    adjacency = compute_adjacency(PCCAdjacency(), X)[0]
    for i, j in combinations(range(4), 2):
        assert adjacency[i, j] == pytest.approx(abs(stats.pearsonr(X[0, i], X[0, j]).statistic))


@pytest.mark.parametrize("length", [4, 5, 51, 64, 65, 144, 1500])
def test_mi_against_scikit_learn(length, rng):
    X = make_dependent_channels(rng, length)
    adjacency = compute_adjacency(MIAdjacency(), X)[0]
    for i, j in combinations(range(4), 2):
        (expected,) = mutual_info_regression(X[0, i, :, None], X[0, j], random_state=0)
        assert adjacency[i, j] == pytest.approx(expected, abs=1e-12)


def test_mi_is_not_inflated_by_ties(rng):
    a, b = rng.integers(2, size=(2, 2000))
    adjacency = compute_adjacency(MIAdjacency(), [[a, b, a]])[0]
    assert adjacency[0, 1] < 0.03
    assert adjacency[0, 2] == pytest.approx(np.log(2), abs=0.03)
    assert adjacency[0, 2] != compute_adjacency(MIAdjacency(random_state=1), [[a, b, a]])[0, 0, 2]


@parametrize_classes(MEASURES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_channels_have_no_edges(cls, dtype, rng):
    X = rng.normal(size=(2, 5, 49)).astype(dtype)
    X[:, 0], X[:, 1], X[:, 2] = 0.1, 0.7, 0
    X[:, 1, ::2] = np.nextafter(dtype(0.7), dtype(1))
    adjacency = compute_adjacency(cls(), X)
    assert adjacency.dtype == dtype
    assert not adjacency[:, :3].any()


@parametrize_classes(MEASURES)
@given(
    X=hnp.arrays(
        np.float64,
        st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(4, 80)),
        elements=st.floats(-1e300, 1e300),
    )
)
def test_weights_are_finite_non_negative_symmetric_and_without_self_loops(cls, X):
    adjacency = compute_adjacency(cls(), X)
    assert np.isfinite(adjacency).all()
    assert (adjacency >= 0).all()
    assert_array_equal(adjacency, adjacency.transpose(0, 2, 1))
    assert not np.diagonal(adjacency, axis1=1, axis2=2).any()


@parametrize_classes(MEASURES)
@given(order=st.permutations(range(4)), exponents=hnp.arrays(int, 4, elements=st.integers(-13, 9)))
def test_edges_are_permutation_equivariant_and_scale_invariant(cls, order, exponents):
    X = make_dependent_channels(np.random.default_rng(1), 40)
    changed = (X * -(10.0 ** exponents[:, None]))[:, order]
    expected = compute_adjacency(cls(top_k=2), X)[:, order][:, :, order]
    assert_allclose(compute_adjacency(cls(top_k=2), changed), expected, atol=1e-12)


@parametrize_classes(MEASURES)
def test_cases_of_unequal_length_are_not_resampled(cls, rng):
    cases = [make_dependent_channels(rng, length)[0] for length in (30, 12, 30, 50)]
    assert_allclose(
        compute_adjacency(cls(), cases), [compute_adjacency(cls(), [case])[0] for case in cases]
    )


def test_threshold_and_top_k(rng):
    X = rng.normal(size=(3, 7, 12))
    full = compute_adjacency(PCCAdjacency(), X)
    assert_array_equal(
        compute_adjacency(PCCAdjacency(threshold=0.3), X), np.where(full >= 0.3, full, 0)
    )
    assert_array_equal(compute_adjacency(PCCAdjacency(top_k=99), X), full)
    is_top_k = stats.rankdata(-full, axis=2) <= 2
    is_kept = is_top_k | is_top_k.transpose(0, 2, 1)
    assert_array_equal(compute_adjacency(PCCAdjacency(top_k=2), X), full * is_kept)


def test_complete_adjacency_connects_all_pairs(data):
    assert_array_equal(compute_adjacency(CompleteAdjacency(top_k=1), data[0]), [1 - np.eye(4)] * 24)
    assert not compute_adjacency(CompleteAdjacency(threshold=2), data[0]).any()
