"""Validation, standardization and clipping of continuous targets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import special

import skgraphmts as sg
from skgraphmts.training._continuous_target import ContinuousTarget

from ..estimators import (
    make_small_estimator,
)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["1.5", "2", "3", "4"], "text '1.5' for case 0"),
        (pd.Series([1, 2, "n/a", 4]), "text 'n/a' for case 2"),
        ([1, None, 3, 4], "missing .* case 1"),
        (pd.array([1, 2, 3, pd.NA]), "missing .* case 3"),
        ([[1, 2], [3, np.nan]] * 2, "missing .* case 1"),
        ([1, 2, np.inf, 4], "infinity for case 2"),
        (pd.to_timedelta([1, 2, 3, 4], "h"), "Divide by a unit"),
        ([1, 2, 3], "4 cases but y has 3"),
        (np.zeros((4, 2, 2)), "shape"),
        (None, "y is None"),
    ],
)
def test_invalid_targets_raise(y, message, regression_train):
    with pytest.raises(ValueError, match=message):
        sg.GraphRidgeRegressor().fit(regression_train[0][:4], y)


@given(
    hnp.arrays(
        float, st.tuples(st.integers(2, 40), st.integers(1, 2)), elements=st.floats(-1e300, 1e300)
    )
)
def test_finite_targets_are_standardized_and_levels_are_monotonic(y):
    target = ContinuousTarget.from_y(y, len(y))
    assert np.isfinite(target.matrix).all()
    for values, codes in zip(y.T, target.levels.T, strict=True):
        assert (np.diff(codes[np.argsort(values)]) >= 0).all()
        assert np.bincount(codes).all()


def test_long_tail_is_not_clipped():
    y = np.exp(2 * np.sqrt(2) * special.erfinv(np.linspace(-0.99, 0.99, 500)))
    assert ContinuousTarget.from_y(y, 500).scale.high == y.max()
    assert ContinuousTarget.from_y(np.append(y, 1e5), 501).scale.high == y.max()


def test_unpredictable_outliers_are_clipped_unless_clip_wild_is_false(rng, caplog):
    z = rng.normal(size=300)
    X, y = z[:, None, None] + np.zeros((1, 1, 3)), np.where(z > 1.4, 100 + z, 0.1 * np.sin(99 * z))
    assert make_small_estimator(sg.GraphForestRegressor).fit(X, y).predict(X * 0 + 2.0).min() > 90
    y = np.where(z > np.sort(z)[-5], y, np.sin(99 * z))
    assert make_small_estimator(sg.GraphForestRegressor).fit(X, y).predict(X).max() > 50
    assert not caplog.text
    y = rng.permutation(y)
    assert make_small_estimator(sg.GraphForestRegressor).fit(X, y).predict(X).max() <= 1
    assert "4 values of y" in caplog.text
    model = make_small_estimator(sg.GraphForestRegressor, clip_wild=False).fit(X, y)
    assert model.target_scale_.high == y.max()
    # Calibration shrinks the predictions of unpredictable targets to a tenth.
    assert model.predict(X).max() > 5


def test_a_missing_value_code_is_clipped_beside_many_real_peaks(rng):
    y = np.where(np.arange(600) % 14, rng.uniform(0, 5, 600), rng.uniform(80, 120, 600))
    X = rng.normal(size=(600, 1, 8)) + y[:, None, None]
    y[1] = -9999
    assert sg.GraphRidgeRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95
