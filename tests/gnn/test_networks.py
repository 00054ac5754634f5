"""The inputs that the networks learn from."""

from itertools import cycle, product

import numpy as np
import pytest
import torch

from skgraphmts import (
    AdaptiveAdjacency,
    CompleteAdjacency,
    DETransformer,
    GATClassifier,
    GCNClassifier,
    GraphBatch,
    MEGATClassifier,
    PCCAdjacency,
    Pipeline,
    RawTransformer,
    STGCNClassifier,
    make_coupled_channels,
    make_graph_pipeline,
)
from skgraphmts.nn import READOUTS

from ..estimators import NETWORKS, make_small_estimator, parametrize_classes


@parametrize_classes(NETWORKS)
def test_classes_that_differ_only_in_the_edges_are_learned(cls):
    X, y = make_coupled_channels(600, 8, n_classes=4, correlation=0.7, random_state=0)

    def score_edges(edges):
        model = Pipeline(
            [DETransformer(), edges, cls(hidden_dim=16, max_epochs=15, lr=0.01, random_state=0)]
        )
        return model.fit(X[:200], y[:200]).score(X[200:], y[200:])

    assert score_edges(PCCAdjacency()) >= 0.95
    assert score_edges(CompleteAdjacency()) < 0.40


@parametrize_classes(NETWORKS)
def test_messages_depend_on_the_weights(cls, data):
    X, y = data
    graphs = PCCAdjacency().fit_transform(X)
    model = make_small_estimator(cls, edge_rows=False, max_epochs=10).fit(graphs, y)
    assert np.count_nonzero(graphs.adjacency) == np.count_nonzero(graphs.adjacency**3)
    reweighted = GraphBatch(X, adjacency=graphs.adjacency**3)
    assert np.abs(model.predict_proba(reweighted) - model.predict_proba(graphs)).max() > 1e-4


@parametrize_classes(NETWORKS)
@pytest.mark.parametrize("sparsity", [{}, {"top_k": 1}, {"threshold": 0.25}])
def test_adaptive_edges_are_trained(cls, sparsity, data):
    steps = [DETransformer(), AdaptiveAdjacency(**sparsity)]
    model = Pipeline([*steps, make_small_estimator(cls, edge_rows=False, weight_decay=0)]).fit(
        *data
    )
    weight = model[-1].net_.module_.adaptive.weight
    assert weight.shape == (30,)
    assert torch.isfinite(weight).all()
    assert (weight != 1).all()


@parametrize_classes(NETWORKS)
@pytest.mark.parametrize("params", [{}, {"readout": "attention", "n_layers": 3}])
def test_every_weight_gets_a_gradient(cls, params, data):
    check_all_weights_learn(make_small_estimator(cls, **params), data)


def test_every_weight_gets_a_gradient_with_mean_pooling_in_time(data):
    check_all_weights_learn(make_small_estimator(STGCNClassifier, time_pool="mean"), data)


def check_all_weights_learn(model, data):
    graphs = PCCAdjacency().fit_transform(data[0])
    network = model.fit(graphs, data[1]).net_.module_
    inputs = network.prepare_inputs(torch.tensor(graphs.series), torch.tensor(graphs.adjacency))
    network(**inputs).square().sum().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []


# The readout is shared code: one network tests every readout, and the others one each.
@pytest.mark.parametrize(
    ("cls", "readout"),
    [*dict.fromkeys([*product([GCNClassifier], READOUTS), *zip(NETWORKS, cycle(READOUTS))])],
)
def test_readouts_learn(cls, readout, data, new_data):
    model = Pipeline(
        [DETransformer(), make_small_estimator(cls, readout=readout, max_epochs=40, lr=0.02)]
    )
    assert model.fit(*data).score(*new_data) > 0.75


@parametrize_classes([cls for cls in NETWORKS if cls is not MEGATClassifier])
def test_without_node_identity_the_order_of_channels_is_irrelevant(cls, data):
    X, y = data
    invariant = make_small_estimator(
        cls, readout="mean", edge_rows=False, encoder="linear", node_embedding=False, scale=None
    )
    model = Pipeline([PCCAdjacency(), invariant]).fit(X, y)
    model[-1].profile_ = None  # The profile depends on the channel order.
    np.testing.assert_allclose(model.predict_proba(X[:, ::-1]), model.predict_proba(X), atol=1e-6)


@parametrize_classes(NETWORKS)
def test_missing_steps_default_to_raw_nodes_and_the_complete_graph(cls, data):
    explicit = Pipeline([RawTransformer(), CompleteAdjacency(), make_small_estimator(cls)]).fit(
        *data
    )
    expected = explicit.predict_proba(data[0])
    np.testing.assert_array_equal(
        make_small_estimator(cls).fit(*data).predict_proba(data[0]), expected
    )


def test_graphs_with_another_layout_raise(data):
    X, y = data
    model = Pipeline(
        [DETransformer(), RawTransformer(), PCCAdjacency(), make_small_estimator(GATClassifier)]
    )
    model.fit(X, y)
    for steps in (
        [DETransformer(), PCCAdjacency()],
        [DETransformer(), RawTransformer()],
        [RawTransformer(), DETransformer(), PCCAdjacency()],
        [DETransformer(), RawTransformer(), AdaptiveAdjacency()],
    ):
        with pytest.raises(ValueError, match="same steps"):
            model[-1].predict(Pipeline(steps).fit_transform(X))


def test_other_features_of_the_same_width_raise(data):
    model = Pipeline([DETransformer(), make_small_estimator(GATClassifier)]).fit(*data)
    with pytest.raises(ValueError, match="same steps"):
        model[-1].predict(RawTransformer().fit_transform(data[0][..., :5]))


def test_the_papers_deep_stgcn_learns_with_sgd(data, new_data):
    model = make_graph_pipeline(
        model="stgcn", recipe="paper", hidden_dim=16, max_epochs=100, random_state=0
    )
    assert model.fit(*data).score(*new_data) > 0.9


def test_inputs_are_clipped_at_eight_standard_deviations(data):
    X, y = data
    model = make_small_estimator(GATClassifier, encoder="linear").fit(X, y)
    at_limit, spiked = X.copy(), X.copy()
    at_limit[:, 2, 5], spiked[:, 2, 5] = X[:, 2, 5].mean() + 8 * X[:, 2, 5].std(), 1e12
    model.profile_ = None  # This tests the network itself, without the response to novelty.
    np.testing.assert_allclose(model.predict_proba(spiked), model.predict_proba(at_limit), 1e-5)
