import tracemalloc

import numpy as np
import pytest
from sklearn import config_context

import skgraphmts as s
from skgraphmts.edges._base import EdgeStep
from skgraphmts.utils import _memory
from skgraphmts.utils._memory import compute_chunk_size

from ..estimators import (
    ESTIMATORS,
    NETWORKS,
    make_data_array,
    make_default_estimator,
    parametrize_classes,
)

EDGES = [cls for cls in ESTIMATORS if issubclass(cls, EdgeStep)]
UEA_SHAPES = [(267, 963, 144), (50, 1345, 270), (128, 6, 17984), (5890, 144, 62), (278, 64, 3000)]


def set_total_memory(monkeypatch, n_bytes):
    monkeypatch.setattr(_memory, "get_total_memory", lambda: n_bytes)


@parametrize_classes(
    [*EDGES, *NETWORKS, s.AutoGraphClassifier, s.ZTimeClassifier, s.ZTimeTransformer]
)
def test_too_many_channels_raise_before_allocating(cls):
    X = np.zeros((4, 18_000, 6), np.float32)
    X[:, 0, 0] = range(4)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"18,000 channels.* GB.*transpose"):
        make_default_estimator(cls).fit(make_data_array(X), [0, 1, 0, 1])
    assert tracemalloc.get_traced_memory()[1] < 30 * X.nbytes
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (s.PCCAdjacency(), (40, 100, 12)),
        (s.GCNClassifier(), (4, 300, 40)),
        (s.AutoGraphClassifier(), (40, 100, 12)),
        (s.RocketTransformer(), (40, 2, 2000)),
        (s.WideRidgeClassifier(), (300, 300)),
        (s.ZTimeTransformer(), (3000, 10, 100)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_insufficient_memory_error_states_the_required_size(model, shape, rng, monkeypatch):
    set_total_memory(monkeypatch, 10**6)
    with pytest.raises(ValueError, match=r"needs at least [\d.]+ [MG]B.*machine has 1 MB\. \w+"):
        getattr(model, "fit_transform", model.fit)(rng.normal(size=shape), np.arange(shape[0]) % 2)


@pytest.mark.parametrize("shape", UEA_SHAPES)
def test_uea_shapes_fit_in_8_gb(shape, monkeypatch):
    set_total_memory(monkeypatch, 8e9)
    X = np.broadcast_to(0.0, (*shape[:2], 4))
    assert s.PCCAdjacency().fit(make_data_array(X)).n_channels_ == shape[1]


@pytest.mark.parametrize(("working_memory", "n_values"), [(1024, 2**22), (64, 2**18), (0.1, 2**15)])
def test_chunk_size_follows_working_memory(working_memory, n_values):
    with config_context(working_memory=working_memory):
        assert compute_chunk_size(4) == n_values // 4
        assert compute_chunk_size(2 * n_values) == 1
