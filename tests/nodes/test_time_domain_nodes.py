"""Rocket, interval, covariance, Hjorth and user-defined node features."""

import numpy as np
import pytest
from aeon.transformations.collection import Centerer
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, ndimage
from sklearn.covariance import shrunk_covariance
from sklearn.decomposition import PCA

from skgraphmts import (
    CovarianceTransformer,
    EvokedTransformer,
    HjorthTransformer,
    IntervalTransformer,
    NodeTransformer,
    RocketTransformer,
)
from skgraphmts.nodes._covariance import compute_lagged_covariances


def compute_rocket_with_scipy(step, signals):
    """Compute one case's features from ``(n_mixes, n_channels, length)``."""
    length = signals.shape[2]
    times, features = (2 * np.arange(length) + 1) / length - 1, []
    for (signal, dilation, *taps), bias in zip(step.kernels_, step.biases_.T, strict=True):
        x = signals[signal // 2]
        x = np.diff(x, prepend=x[:, :1]) if signal % 2 else x
        weights = np.zeros(8 * dilation + 1)
        weights[::dilation] = np.where(np.isin(np.arange(9), taps), 2, -1)
        above = ndimage.correlate1d(x, weights, mode="constant") > bias[:, None]
        features += [above.mean(axis=1), (above * times).mean(axis=1)]
    return np.column_stack(features)


@given(st.integers(1, 100), st.integers(1, 100), st.sampled_from([None, "correlated"]))
def test_rocket_against_scipy(length, new_length, neighbors):
    rng = np.random.default_rng(length)
    X, case = rng.normal(3, 2, (6, 3, length + 2)), rng.normal(3, 2, (3, new_length))
    step = RocketTransformer(120, neighbors).fit(X)
    z = (case - X.mean((0, 2))[:, None]) / X.std((0, 2))[:, None]
    mean = np.mean([np.corrcoef(x) for x in X], axis=0) * (1 - np.eye(3))
    mixed = mean / np.abs(mean).sum(axis=1, keepdims=True) @ z
    expected = compute_rocket_with_scipy(
        step, np.array([z + mixed, z - mixed] if neighbors else [z])
    )
    assert_allclose(step.transform([case]).nodes[0], expected, atol=1e-5)


@pytest.mark.parametrize("neighbors", [None, "correlated", "random"])
def test_rocket_biases_are_uniform_quantiles(neighbors, rng):
    X = rng.normal(size=(40, 2, 200)).cumsum(axis=2)
    step = RocketTransformer(8000, neighbors).fit(X)
    fractions = step.transform(X).nodes[..., ::2].mean(axis=0)
    assert_allclose(np.quantile(fractions, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.04)
    assert (step.kernels_[:, 1].min(), step.kernels_[:, 1].max()) == (1, 24)
    assert len(np.unique(step.kernels_[:, 2:], axis=0)) == 84


@pytest.mark.parametrize(("neighbors", "mixes"), [(None, False), ("random", True)])
def test_rocket_nodes_depend_on_other_channels_only_with_neighbors(neighbors, mixes, data):
    X = data[0]
    step, changed = RocketTransformer(800, neighbors).fit(X), X * [[1], [-1], [-1], [-1]]
    assert (step.transform(changed).nodes[:, 0] != step.transform(X).nodes[:, 0]).any() == mixes


def test_intervals_against_numpy(rng):
    x = rng.normal(size=64)
    expected = []
    for view in (x, np.diff(x), np.abs(np.fft.rfft(x))[1:] / 64):
        half = (len(view) + 1) // 2
        expected += [
            np.quantile(v, [0, 1 / 3, 2 / 3, 1]) for v in (view, view[:half], view[-half:])
        ]
    assert_allclose(IntervalTransformer(2, 4).fit_transform([[x]]).nodes[0, 0], np.hstack(expected))


def test_covariance_against_scipy(rng):
    X = rng.normal(size=(3, 3)) @ rng.normal(size=(5, 3, 40))
    z = (X - X.mean((0, 2))[:, None]) / X.std((0, 2))[:, None]
    lagged = [[np.r_[[x[0]] * lag, x[: 40 - lag]] for x in case for lag in range(3)] for case in z]
    covariances = np.array([shrunk_covariance(np.cov(c, bias=True), 0.1) for c in lagged])
    whitener = linalg.inv(linalg.sqrtm(covariances.mean(axis=0)))
    expected = [linalg.logm(whitener @ c @ whitener).reshape(3, 27) for c in covariances]
    assert_allclose(
        CovarianceTransformer(shrinkage=0.1).fit_transform(X).nodes, expected, atol=1e-5
    )


@given(st.integers(1, 8), st.integers(1, 6))
def test_lagged_covariances_match_explicitly_delayed_channels(length, n_lags):
    z = np.random.default_rng(length).normal(5, 1, (2, 3, length))
    delayed = z[..., np.maximum(np.arange(length) - np.arange(n_lags)[:, None], 0)]
    expected = [np.cov(case.reshape(-1, length), bias=True) for case in delayed]
    assert_allclose(compute_lagged_covariances(z, n_lags), expected, atol=1e-12)


def test_covariance_is_computed_within_channel_groups(rng):
    X = rng.normal(size=(5, 7, 4))
    nodes = CovarianceTransformer(max_channels=4).fit_transform(X).nodes
    assert_allclose(nodes[:, :4], CovarianceTransformer().fit_transform(X[:, :4]).nodes, atol=1e-5)
    last = CovarianceTransformer().fit_transform(X[:, 3:]).nodes
    assert_allclose(nodes[:, 4:], last[:, 1:], atol=1e-5)


@pytest.mark.parametrize("cls", [CovarianceTransformer, EvokedTransformer])
@pytest.mark.parametrize("n_cases", [9, 600])
def test_whitened_fit_transform_matches_fit_and_transform(cls, n_cases, rng):
    X = [rng.normal(size=(3, 10 + i % 3)) for i in range(n_cases)]
    assert_allclose(cls().fit_transform(X).nodes, cls().fit(X).transform(X).nodes, atol=1e-6)


def test_hjorth_against_its_definition(rng):
    x = rng.normal(5, 3, 50).cumsum()
    mobility, slope_mobility = (np.diff(v).std() / v.std() for v in (x, np.diff(x)))
    features = HjorthTransformer().fit_transform([[x, np.ones(50), np.arange(50)]]).nodes[0]
    assert_allclose(
        features, [[x.var(), mobility, slope_mobility / mobility], [0, 0, 0], [208.25, 0, 0]]
    )


def test_function_receives_a_copy_of_each_channel_without_resampling():
    def get_length_and_max(x):
        x.sort()
        return len(x), x[-1]

    cases = [np.array([[3.0, 1.0]]), np.array([[1.0, 7.0, 2.0]])]
    graphs = NodeTransformer(get_length_and_max).fit_transform(cases)
    assert graphs.blocks["get_length_and_max"].tolist() == [[[2, 3]], [[3, 7]]]
    assert cases[0].tolist() == [[3, 1]]
    with pytest.raises(ValueError, match="fixed number of features"):
        NodeTransformer(np.sort).fit_transform(cases)


def test_transformers_of_aeon_and_scikit_learn(data):
    X = data[0]
    expected = Centerer().fit_transform(X[:, 2:3])[:, 0]
    assert_allclose(NodeTransformer(Centerer()).fit_transform(X).nodes[:, 2], expected)
    pca = PCA(3).fit(X[:10].reshape(-1, 30))
    features = NodeTransformer(PCA(3)).fit(X[:10]).transform(X[10:]).nodes
    assert_allclose(features[:, 1], pca.transform(X[10:, 1]))
