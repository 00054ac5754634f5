import pickle

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

from skgraphmts import DETransformer, GraphBatch, PCCAdjacency, Pipeline, PyGClassifier
from skgraphmts.nn._pyg import to_sparse

from ..estimators import make_small_estimator

pytestmark = pytest.mark.filterwarnings("ignore:.*([Ss]parse|scatter):UserWarning")


def fit(data, **params):
    model = make_small_estimator(PyGClassifier, max_epochs=30, lr=0.02, **params)
    return Pipeline([DETransformer(), PCCAdjacency(top_k=2), model]).fit(*data)


def test_sparse_edges_equal_the_dense_ones():
    adjacency, h = torch.rand(3, 5, 5).triu(1), torch.randn(3, 5, 4)
    actual = pyg.SimpleConv()(h.flatten(0, 1), *to_sparse(adjacency))
    torch.testing.assert_close(actual.view_as(h), adjacency @ h)


@pytest.mark.parametrize(
    ("conv", "params", "weighted"),
    [
        ("gin", None, True),
        ("sage", None, True),
        ("transformer", {"heads": 2, "concat": False}, True),
        (pyg.GCNConv, None, True),
        (pyg.ChebConv, {"K": 2}, True),
        (pyg.GATv2Conv, None, True),
        (pyg.GINEConv, None, True),
        (pyg.GINConv, None, False),
        (pyg.SAGEConv, None, False),
        (pyg.GeneralConv, None, False),
        (pyg.CGConv, None, False),
    ],
)
def test_convolutions_learn_and_get_the_weights_if_they_take_any(
    conv, params, weighted, data, new_data
):
    model = fit(data, conv=conv, conv_params=params, edge_rows=False)
    assert model.score(*new_data) > 0.75
    graphs = model[:-1].transform(data[0])
    reweighted = GraphBatch(graphs.series, graphs.blocks, graphs.adjacency**3)
    expected = model[-1].predict_proba(graphs)
    assert (model[-1].predict_proba(reweighted) != expected).any() == weighted
    np.testing.assert_allclose(model[-1].predict_proba(graphs[3]), expected[3:4], atol=1e-6)


@pytest.mark.parametrize(
    ("pool", "params"),
    [
        (pyg.TopKPooling, {"ratio": 0.75}),
        (pyg.SAGPooling, None),
        (pyg.EdgePooling, None),
        (pyg.ASAPooling, None),
        (pyg.aggr.SoftmaxAggregation, None),
        (pyg.Set2Set, {"processing_steps": 2}),
        (pyg.aggr.StdAggregation, None),
    ],
)
def test_pooling_layers(pool, params, data, new_data):
    model = fit(data, pool=pool, pool_params=params)
    assert model.score(*new_data) > 0.75
    probabilities = pickle.loads(pickle.dumps(model)).predict_proba(data[0])
    np.testing.assert_allclose(model.predict_proba(data[0][3:4]), probabilities[3:4], atol=1e-5)


def test_a_function_builds_the_layers(data, new_data):
    model = fit(data, conv=lambda n_in, n_out: pyg.TransformerConv(n_in, n_out // 2, heads=2))
    assert model.score(*new_data) > 0.75


class RenamedSizes(pyg.MessagePassing):
    def __init__(self, n_in, n_out):
        super().__init__()
        self.linear = torch.nn.Linear(n_in, n_out)

    def forward(self, x, edge_index, edge_attr):
        return self.propagate(edge_index, x=self.linear(x), weight=edge_attr)

    def message(self, x_j, weight):
        return x_j * weight


class ForwardedArguments(pyg.GCNConv):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, improved=True, **kwargs)


class DenseWithDefaults(torch.nn.Linear):
    def __init__(self, in_channels=3, out_channels=5):
        super().__init__(in_channels, out_channels)

    def forward(self, x, adjacency):
        return adjacency @ super().forward(x)


def forward(self, x, edge_index, edge_weight):
    return self.propagate(edge_index, x=x, weight=edge_weight[:, None])


# As for a class of the interactive interpreter, PyG finds no source for it.
WithoutSource = type(
    "WithoutSource", (pyg.MessagePassing,), {"forward": forward, "message": RenamedSizes.message}
)


@pytest.mark.parametrize(
    "conv", [RenamedSizes, ForwardedArguments, DenseWithDefaults, WithoutSource]
)
def test_custom_layer_classes_train_and_receive_the_weights(conv, data):
    model = fit(data, conv=conv, edge_rows=False)
    assert model.score(*data) > 0.9
    graphs = model[:-1].transform(data[0])
    reweighted = GraphBatch(graphs.series, graphs.blocks, graphs.adjacency**3)
    assert (model[-1].predict_proba(reweighted) != model[-1].predict_proba(graphs)).any()


def test_invalid_layers_raise(data):
    with pytest.raises(ValueError, match=r"EdgeConv.*conv_params"):
        fit(data, conv=pyg.EdgeConv)
    with pytest.raises(ValueError, match="'concat': False"):
        fit(data, conv="transformer", conv_params={"heads": 2})
    with pytest.raises(TypeError, match="a class or a function"):
        fit(data, conv=pyg.GCNConv(8, 8))
