"""Votes of views that are trained on two or three groups."""

import numpy as np

import skgraphmts as sg

VIEWS = ["summary_trees", "raw"]


def make_cases(rng, groups):
    """Return cases whose class is the level of channel 0 in group 0, and of 1 in group 1."""
    y = np.arange(len(groups)) % 2
    X = rng.normal(size=(len(groups), 2, 8))
    X[np.arange(len(groups)), groups] += 3 * rng.choice([-1, 1], (len(y), 1)) * y[:, None]
    return X, y


def test_passing_two_groups_costs_no_accuracy(rng):
    groups = np.arange(160) // 80
    (X, y), test_cases = make_cases(rng, groups), make_cases(rng, groups)
    model = sg.AutoGraphClassifier(views=VIEWS).fit(X, y, groups)
    assert model.score(*test_cases) > 0.95
    assert model.cv_score_ < 0.75  # Neither group predicts the other.


def test_cv_score_ignores_an_effect_that_differs_between_groups(rng):
    groups, y, cv_scores = np.arange(80) // 40, np.arange(80) % 2, []
    for _ in range(6):
        patterns = rng.normal(size=(2, 2, 8, 32))
        X = patterns[groups, y] + 3 * rng.normal(size=(80, 8, 32))
        cv_scores.append(sg.AutoGraphClassifier(views=VIEWS).fit(X, y, groups).cv_score_)
    assert np.mean(cv_scores) < 0.6
