"""Channel selection for regression."""

import numpy as np
import pytest

import skgraphmts as sg

from ..estimators import (
    make_small_estimator,
    parametrize_classes,
)


@parametrize_classes([sg.ECSSelector, sg.ECPSelector])
def test_selectors_accept_continuous_targets(cls, regression_train):
    X, y = regression_train
    assert cls().fit(X, y).channels_selected_.tolist() == [1]
    integer_targets = np.arange(100)[y.argsort().argsort()]
    assert cls(task="regression").fit(X, integer_targets).class_pairs_.shape == (6, 2)
    with pytest.warns(UserWarning, match="task='regression'"):
        cls().fit(X, integer_targets)
    segments = sg.DSTSegmenter(2, cls(), task="regression").fit(X, integer_targets).segments_
    assert [segment.channels for segment in segments] == [(1,), (1,)]
    model = make_small_estimator(sg.ZTimeRegressor, selector=cls()).fit(X, integer_targets)
    assert {segment.channels for segment in model.segments_} == {(1,)}
