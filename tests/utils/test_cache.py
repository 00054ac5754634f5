from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import skgraphmts as s
from skgraphmts.heads import _ridge
from skgraphmts.utils._cache import NO_CACHE, FitCache

X = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("first", "second", "is_hit"),
    [
        (X, X.copy(), True),
        (X, X + 1, False),
        (X, X.astype(np.float32), False),
        (X, tuple(X), False),
        (tuple(X), tuple(X.copy()), True),
        (tuple(X), tuple(X[:1]), False),
        (1.5, 3 / 2, True),
        (object(), object(), False),
    ],
)
def test_results_are_reused_only_for_equal_inputs(first, second, is_hit):
    cache = FitCache()
    result = cache.get_child("key", first).get_result("name", list)
    assert (cache.get_child("key", second).get_result("name", list) is result) == is_hit


def test_disabled_cache_stores_nothing():
    first, second = (NO_CACHE.get_child("key").get_result("name", list) for _ in range(2))
    assert first is not second


@pytest.mark.parametrize(
    "model",
    [s.GraphRidgeClassifier(), s.WideRidgeClassifier(), s.AutoGraphClassifier(views=["psd"])],
    ids=lambda model: type(model).__name__,
)
def test_cached_fits_share_one_decomposition_and_predict_equally(model, data, rng, monkeypatch):
    X = data[0][:, 0].copy() if isinstance(model, s.WideRidgeClassifier) else data[0]
    labellings, groups, cache = [data[1], rng.permutation(data[1])], np.arange(24) // 4, FitCache()
    expected = [clone(model).fit(X, y, groups).predict_proba(X) for y in labellings]
    monkeypatch.setattr(_ridge, "Design", design_class := Mock(wraps=_ridge.Design))
    for y, probabilities in zip(labellings, expected, strict=True):
        cached_model = clone(model)
        cached_model.fit_cache = cache
        assert_array_equal(cached_model.fit(X, y, groups).predict_proba(X), probabilities)
    assert design_class.call_count == 1
