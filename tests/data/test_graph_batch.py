import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict, train_test_split

from skgraphmts import (
    AdaptiveAdjacency,
    CompleteAdjacency,
    DETransformer,
    GATClassifier,
    GCNClassifier,
    GraphBatch,
    PCCAdjacency,
    Pipeline,
    RawTransformer,
)

from ..estimators import make_small_estimator


def apply_steps(X, *steps):
    return Pipeline(list(steps)).fit_transform(X)


@pytest.fixture
def graphs(data):
    return apply_steps(data[0], DETransformer(), PCCAdjacency())


def test_edges_come_from_the_series_in_either_order(data, graphs):
    other = apply_steps(data[0], PCCAdjacency(), DETransformer())
    assert_array_equal(other.nodes, graphs.nodes)
    assert_array_equal(other.adjacency, graphs.adjacency)
    assert_array_equal(apply_steps(data[0], PCCAdjacency()).adjacency, graphs.adjacency)


def test_node_steps_and_edge_steps_append(data):
    steps = DETransformer(2), AdaptiveAdjacency(), RawTransformer(), DETransformer(3)
    graphs = apply_steps(data[0], *steps)
    assert list(graphs.blocks) == ["de", "raw", "de_2"]
    assert_array_equal(graphs.nodes[..., 2:32], data[0])
    assert graphs.learned_edges is not None
    assert list(apply_steps(graphs, PCCAdjacency()).layers) == ["adaptive", "pcc"]
    assert list(apply_steps(graphs, PCCAdjacency(replace=True)).layers) == ["pcc"]


def test_immutable_also_after_indexing_and_pickling(graphs):
    for batch in (graphs, graphs[[1, 0]], pickle.loads(pickle.dumps(graphs))):
        for name in ("series", "nodes", "adjacency"):
            assert not getattr(batch, name).flags.writeable
            with pytest.raises(AttributeError):
                setattr(batch, name, None)


@pytest.mark.parametrize(
    "key", [slice(2, 9, 3), [4, 1, 1], np.arange(24) % 5 == 0, (np.array([3, 2]), ...), -1]
)
def test_indexing(graphs, key):
    subset = graphs[key]
    index = np.atleast_1d(np.arange(24)[key])
    assert subset.shape == (len(index),)
    for name in ("series", "nodes", "adjacency"):
        assert_array_equal(getattr(subset, name), getattr(graphs, name)[index])


@pytest.mark.parametrize("key", [24, (0, 1), slice(0, 0), [[0, 1]]])
def test_invalid_index_raises(graphs, key):
    with pytest.raises(IndexError):
        graphs[key]


def test_unequal_cases_are_indexed(data):
    cases = [case[:, : 10 + i] for i, case in enumerate(data[0])]
    assert [case.shape[1] for case in GraphBatch(cases)[[5, 0]].series] == [15, 10]


def test_a_constant_adjacency_is_stored_once():
    graphs = apply_steps(GraphBatch(np.zeros((500, 100, 1), np.float32)), CompleteAdjacency())
    assert len(pickle.dumps(graphs)) < 300_000
    for batch in (graphs, graphs[[3, 7]], pickle.loads(pickle.dumps(graphs))):
        assert batch.adjacency.shape == (len(batch), 100, 100)
        assert batch.adjacency.strides[0] == 0


def test_is_not_an_array(graphs):
    with pytest.raises(TypeError, match=r"\.nodes"):
        np.asarray(graphs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nodes": np.zeros((3, 3, 1))}, r"\(3, 2, n_features\)"),
        ({"nodes": np.full((3, 2, 1), np.nan)}, "not finite in case 0"),
        ({"adjacency": np.zeros((3, 3))}, "shape"),
        ({"adjacency": np.ones((2, 2))}, "zero diagonal"),
        ({"adjacency": [[0, -1], [1, 0]]}, "channels 0 and 1"),
        ({"adjacency": [[0, 1], [np.nan, 0]]}, "channels 1 and 0"),
    ],
)
def test_invalid_arrays_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        GraphBatch(np.zeros((3, 2, 5)), **arguments)


def test_to_pyg_sends_from_columns_to_rows(data):
    adjacency = np.zeros((4, 4))
    adjacency[2, 0] = 0.5
    graph = GraphBatch(data[0], adjacency=adjacency).to_pyg(data[1])[3]
    assert graph.validate()
    assert graph.edge_index.tolist() == [[0], [2]]
    assert (graph.edge_weight.tolist(), graph.y.tolist()) == ([0.5], [1])
    assert_allclose(graph.x, data[0][3], rtol=1e-6)
    with pytest.raises(ValueError, match="LabelEncoder"):
        GraphBatch(data[0]).to_pyg(data[1].astype(str))


def test_precomputed_graphs_equal_the_pipeline(data, graphs, tmp_path):
    X, y = data
    model = Pipeline(
        [DETransformer(), PCCAdjacency(), make_small_estimator(GCNClassifier)], memory=str(tmp_path)
    )
    expected = cross_val_predict(model[-1], graphs, y, cv=2, method="predict_proba")
    for _ in ("computed", "cached"):
        assert_allclose(cross_val_predict(model, X, y, cv=2, method="predict_proba"), expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda pair: CalibratedClassifierCV(pair[0][1], cv=2),
        lambda pair: VotingClassifier(pair, voting="soft"),
        lambda pair: StackingClassifier(pair, cv=2),
    ],
)
def test_meta_estimators(wrap, data, graphs):
    pair = [
        (cls.__name__, make_small_estimator(cls, max_epochs=30))
        for cls in (GCNClassifier, GATClassifier)
    ]
    y = data[1]
    train, test, y_train, y_test = train_test_split(graphs, y, stratify=y, random_state=0)
    assert wrap(pair).fit(train, y_train).score(test, y_test) == 1
