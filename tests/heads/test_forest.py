"""The trees and the elastic kernel."""

from dataclasses import replace

import numpy as np
import pytest
from aeon.distances import dtw_distance
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier

from skgraphmts import (
    AutoGraphClassifier,
    DETransformer,
    ElasticClassifier,
    GraphForestClassifier,
    GraphRidgeClassifier,
    Pipeline,
    SummaryTransformer,
    explain,
)
from skgraphmts.heads._forest import Forest
from skgraphmts.heads._warping import compute_warping_distances
from skgraphmts.training._splits import HoldOut
from skgraphmts.training._targets import ClassTarget
from skgraphmts.training._training_set import TrainingSet


def make_training_set(codes, cv_groups=None):
    cv_groups = np.arange(len(codes)) if cv_groups is None else cv_groups
    return TrainingSet(
        ClassTarget(np.unique(codes), codes), np.ones(len(codes)), HoldOut(cv_groups, codes)
    )


def fit_forest(X, codes, cv_groups=None, **options):
    return Forest.fit(X, make_training_set(codes, cv_groups), np.random.RandomState(0), **options)


def make_interaction_data(n, rng):
    X = rng.uniform(-1, 1, (n, 6))
    return X, (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 0.5).astype(int)


def test_forest_matches_scikit_learn_and_its_held_out_accuracy(rng):
    (X, y), (X_new, y_new) = make_interaction_data(600, rng), make_interaction_data(2000, rng)
    forest, held_out = fit_forest(X, y)
    accuracy = np.mean(forest.compute_scores(X_new).argmax(axis=1) == y_new)
    assert accuracy > ExtraTreesClassifier(random_state=0).fit(X, y).score(X_new, y_new) - 0.02
    assert np.mean(held_out.argmax(axis=1) == y) == pytest.approx(accuracy, abs=0.05)


def test_held_out_scores_exclude_the_cv_group(rng):
    cv_groups = np.repeat(np.arange(60), 5)
    X, y = rng.normal(size=(60, 10))[cv_groups] + 0.01 * rng.normal(size=(300, 10)), cv_groups % 2
    assert np.mean((fit_forest(X, y)[1][:, 0] > 0) == y) > 0.95
    assert np.mean((fit_forest(X, y, cv_groups)[1][:, 0] > 0) == y) < 0.7


@given(st.integers(0, 1000), st.sampled_from([1e-30, 1.0, 1e30]), st.sampled_from([0, 1e6]))
def test_trees_are_scale_invariant_and_contributions_sum_to_scores(seed, unit, offset):
    X, y = make_interaction_data(40, np.random.default_rng(seed))
    transformed = (X + offset) * unit
    forest, scores = (
        fit_forest(transformed, y, n_trees=10)[0],
        fit_forest(X, y, n_trees=10)[0].compute_scores(X),
    )
    assert_allclose(forest.compute_scores(transformed), scores, atol=1e-6)
    totals = forest.compute_contributions(transformed, np.eye(3) - 1 / 3, np.ones(40, int)).sum(
        axis=1
    )
    assert np.ptp(totals - (scores[:, 1] - scores.mean(axis=1))) < 1e-5


@pytest.mark.parametrize("field", ["children", "roots", "features"])
def test_corrupt_trees_raise(field, rng):
    X, y = make_interaction_data(40, rng)
    forest = fit_forest(X, y, n_trees=5)[0]
    with pytest.raises(ValueError, match="trees"):
        replace(forest, **{field: getattr(forest, field) + 10**6}).compute_scores(X)


def make_level_data(n, rng):
    """The class is whether the pressure lies within a range."""
    X = rng.normal(size=(n, 4, 20)) * 0.1 + rng.uniform(-2, 2, (n, 4, 1))
    return X, np.abs(X[:, 2].mean(axis=1)) < 1


def test_trees_learn_an_interval_that_a_ridge_cannot(rng):
    (X, y), new = make_level_data(200, rng), make_level_data(200, rng)
    assert Pipeline([SummaryTransformer(), GraphRidgeClassifier()]).fit(X, y).score(*new) < 0.7
    model = Pipeline([SummaryTransformer(), GraphForestClassifier()]).fit(X, y)
    assert model.score(*new) > 0.95
    assert explain(model, *new).channel_importance.argmax() == 2
    assert AutoGraphClassifier(n_features=400).fit(X, y).score(*new) > 0.95


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(2, 12), st.booleans())
def test_warping_distances_equal_aeon_dtw(seed, n_channels, length, is_unconstrained):
    cases = np.random.default_rng(seed).normal(size=(5, n_channels, length))
    expected = [
        [dtw_distance(a, b) if is_unconstrained else np.square(a - b).sum() for b in cases[2:]]
        for a in cases[:2]
    ]
    assert_allclose(
        compute_warping_distances(cases[:2], cases[2:], length * is_unconstrained),
        expected,
        rtol=1e-4,
    )


def make_stroke_data(n, rng, n_channels=3):
    """Channel 1 goes up and then down, or the reverse, at any time."""
    y, t = np.arange(n) % 2, np.arange(96)
    first = rng.uniform(10, 70, (n, 1))
    X = 0.05 * rng.normal(size=(n, n_channels, 96))
    bumps = np.exp(-((t - first) ** 2) / 8) - np.exp(
        -((t - first - rng.uniform(6, 20, (n, 1))) ** 2) / 8
    )
    X[:, 1] += (2 * y[:, None] - 1) * bumps
    X[:, 0] += np.sin(t / 9)
    X[:, 2:] += np.cos(t / 7)
    return X, y


def test_elastic_head_classifies_warped_shapes(rng):
    (X, y), new = make_stroke_data(30, rng), make_stroke_data(200, rng)
    model = ElasticClassifier().fit(X, y)
    assert ElasticClassifier(window=0).fit(X, y).score(*new) + 0.08 < model.score(*new) > 0.9
    assert explain(model, *new).channel_importance.argmax() == 1


def test_the_elastic_head_reduces_many_channels(rng):
    (X, y), new = make_stroke_data(100, rng, 20), make_stroke_data(200, rng, 20)
    model = ElasticClassifier().fit(X, y)
    assert model.score(*new) > 0.9
    assert explain(model, *new).channel_importance.argmax() == 1


def test_elastic_head_requires_features_along_time(data):
    with pytest.raises(ValueError, match="RawTransformer"):
        Pipeline([DETransformer(), ElasticClassifier()]).fit(*data)
