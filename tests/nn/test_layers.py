"""Each layer against PyG's sparse layer, or against its equation written as loops."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric import nn as pyg

from skgraphmts import nn
from skgraphmts.edges import sparsify_edges
from skgraphmts.nn import _adaptive
from skgraphmts.nn._noise import apply_dropout, warp_time
from skgraphmts.nn._pyg_compat import patch_pyg

patch_pyg()

N_NODES, WIDTH = 6, 8


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def h():
    return torch.randn(3, N_NODES, WIDTH)


@pytest.fixture
def adjacency():
    """Symmetric weights with missing edges, and one node without any."""
    upper = (torch.rand(3, N_NODES, N_NODES) - 0.2).relu().triu(1)
    upper[0, 0] = 0
    return upper + upper.mT


def to_edge_list(weights):
    target, source = weights.nonzero().T
    return torch.stack([source, target]), weights[target, source]


def test_gcn_matches_pyg(h, adjacency):
    layer, oracle = nn.GCNLayer(WIDTH), pyg.GCNConv(WIDTH, WIDTH)
    oracle.lin.weight, oracle.bias = layer.linear.weight, layer.linear.bias
    expected = [oracle(x, *to_edge_list(a)) for x, a in zip(h, adjacency, strict=True)]
    assert_close(layer(h, nn.normalized_adjacency(adjacency)), torch.stack(expected))


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("lambda_max", [None, 2.0])
def test_chebnet_matches_pyg(order, lambda_max, h, adjacency):
    layer, oracle = nn.ChebLayer(WIDTH, order), pyg.ChebConv(WIDTH, WIDTH, order)
    oracle.bias = layer.linear.bias
    for linear, weight in zip(oracle.lins, layer.linear.weight.chunk(order, 1), strict=True):
        linear.weight.data = weight.detach()
    output = layer(h, nn.scaled_laplacian(adjacency, lambda_max))
    for x, a, case_output in zip(h, adjacency, output, strict=True):
        root = np.sqrt(np.maximum(a.sum(1).numpy(), 1e-30))
        largest = np.linalg.eigvalsh(np.eye(N_NODES) - a.numpy() / np.outer(root, root))[-1]
        expected = oracle(x, *to_edge_list(a), lambda_max=float(lambda_max or largest))
        assert_close(case_output, expected, atol=1e-4, rtol=1e-4)


def test_spectral_operators_symmetrize_the_adjacency():
    directed = torch.rand(2, 4, 4).triu(1)
    for operator in (nn.normalized_adjacency, nn.scaled_laplacian):
        assert_close(operator(directed), operator((directed + directed.mT) / 2))


@pytest.mark.parametrize("n_heads", [1, 4])
def test_gat_on_unit_weights(n_heads, h):
    adjacency = (torch.rand(3, N_NODES, N_NODES) < 0.5) * (1 - torch.eye(N_NODES))
    layer, oracle = nn.GATLayer(WIDTH, n_heads), pyg.GATConv(WIDTH, WIDTH // n_heads, n_heads)
    torch.nn.init.normal_(layer.bias)
    oracle.lin.weight, oracle.bias = layer.linear.weight, layer.bias
    oracle.att_dst.data, oracle.att_src.data = layer.score.detach()[None].unbind(2)
    expected = [oracle(x, to_edge_list(a)[0]) for x, a in zip(h, adjacency, strict=True)]
    assert_close(layer(h, nn.log_weights(adjacency)), torch.stack(expected))


def test_gat_attention_is_proportional_to_edge_weights(h, adjacency):
    layer = nn.GATLayer(WIDTH, 1)
    output = layer(h, nn.log_weights(adjacency))
    values = layer.linear(h[0])
    for i in range(N_NODES):
        pairs = torch.cat([values[i].expand_as(values), values], 1)
        weights = functional.leaky_relu(pairs @ layer.score.flatten(), 0.2).exp()
        weights = weights * (adjacency[0, i] + torch.eye(N_NODES)[i])
        assert_close(output[0, i], weights / weights.sum() @ values)


def test_strongest_neighbors():
    weights = torch.rand(2, 9, 9) * (1 - torch.eye(9))
    neighbors = nn.strongest_neighbors(weights, 3)
    assert (neighbors[..., 0] == torch.arange(9)).all()
    assert_close(neighbors[..., 1:], weights.topk(3).indices)
    tied = nn.strongest_neighbors(1 - torch.eye(9)[None], 3)
    assert tied.flatten().bincount().tolist() == [4] * 9


def compute_attention(query, key, value):
    return functional.scaled_dot_product_attention(query[None], key[None], value[None])[0]


@pytest.mark.parametrize("max_neighbors", [2, 32])
def test_megat_edge_vectors(max_neighbors, h, adjacency):
    encoder = nn.EdgeEncoder(N_NODES, WIDTH, edge_dim=4, n_tokens=3)
    neighbors = nn.strongest_neighbors(adjacency, max_neighbors)
    output = encoder(h, neighbors)[1]
    global_tokens = functional.conv1d(
        h[1], encoder.over_nodes.weight[..., None], encoder.over_nodes.bias
    )
    projections = []
    for local_tokens in encoder.node_tokens(h[1]).view(N_NODES, 3, 4):
        tokens = local_tokens + compute_attention(
            local_tokens, *encoder.global_key_value(global_tokens).chunk(2, 1)
        )
        projections.append(encoder.query_key_value(tokens).chunk(3, 1))
    for i in range(N_NODES):
        for slot, j in enumerate(neighbors[1, i]):
            assert_close(
                output[i, slot], compute_attention(projections[i][0], *projections[j][1:]).mean(0)
            )


@pytest.mark.parametrize("max_neighbors", [2, 32])
def test_megat_layer(max_neighbors, h, adjacency):
    layer = nn.MEGATLayer(WIDTH, edge_dim=3, n_heads=2, updates_edges=True)
    neighbors = nn.strongest_neighbors(adjacency, max_neighbors)
    edges = torch.randn(*neighbors.shape, 3)
    nodes, updated = layer(h, edges, neighbors, nn.log_weights(adjacency).gather(2, neighbors))
    joint_weight = torch.cat([*layer.from_nodes.weight.chunk(2), layer.from_edge.weight], 1)
    for i, others in enumerate(neighbors[2]):
        triples = torch.cat([h[2, i].expand(len(others), -1), h[2, others], edges[2, i]], 1)
        scores = functional.leaky_relu(triples @ joint_weight.T + layer.from_edge.bias, 0.2)
        weights = scores[:, :2].exp() * (adjacency[2, i, others] + (others == i))[:, None]
        values = layer.linear(h[2, others]).view(-1, 2, WIDTH // 2)
        assert_close(nodes[2, i], ((weights / weights.sum(0))[..., None] * values).sum(0).flatten())
        assert_close(updated[2, i], edges[2, i] + scores[:, 2:])


def test_temporal_gate():
    gate, h = nn.TemporalGate(WIDTH, 3), torch.randn(2, N_NODES, 7, WIDTH)
    taps = gate.convolution.weight[:, :, 0]
    for t in range(7):
        past = sum(h[:, :, t - lag] @ taps[..., 2 - lag].T for lag in range(3) if lag <= t)
        p, q = (past + gate.convolution.bias).chunk(2, -1)
        assert_close(gate(h)[:, :, t], (p + h[:, :, t]) * q.sigmoid())


def test_stgcn_block_convolves_the_graph_at_each_step(adjacency):
    block, h = nn.STGCNBlock(WIDTH, 3), torch.randn(3, N_NODES, 5, WIDTH)
    oracle = pyg.GCNConv(WIDTH, WIDTH)
    oracle.lin.weight, oracle.bias = block.spatial.linear.weight, block.spatial.linear.bias
    gated = block.before(h)[1]
    mixed = torch.stack([oracle(step, *to_edge_list(adjacency[1])) for step in gated.unbind(1)], 1)
    expected = block.after((gated + mixed.relu())[None])[0]
    assert_close(block(h, nn.normalized_adjacency(adjacency))[1], expected)


@pytest.mark.parametrize("chunk", [1, 100, 700, 10**6])
def test_adaptive_edges_and_their_gradients(chunk, monkeypatch):
    monkeypatch.setattr(_adaptive, "_CPU_CHUNK", chunk)
    layer = nn.AdaptiveEdges(7).double()
    torch.nn.init.normal_(layer.weight, mean=0.3)
    x = torch.randn(5, N_NODES, 7, dtype=torch.float64, requires_grad=True)
    expected = ((x[:, :, None] - x[:, None]).abs() @ (layer.weight / 7)).relu().softmax(2)
    assert_close(layer(x), expected)
    upstream = torch.randn_like(expected)
    grads = (torch.autograd.grad(out, [x, layer.weight], upstream) for out in (layer(x), expected))
    assert_close(*grads)


def test_adaptive_edges_are_sparsified_like_fixed_edges(h):
    full = nn.AdaptiveEdges(WIDTH).compute_adjacency(h).detach().numpy()
    sparsified = (
        nn.AdaptiveEdges(WIDTH, threshold=0.17, top_k=2).compute_adjacency(h).detach().numpy()
    )
    assert 0 < np.count_nonzero(sparsified) < np.count_nonzero(full) == 3 * 6 * 5
    np.testing.assert_array_equal(sparsified, sparsify_edges(full, 0.17, 2))


@pytest.mark.parametrize("method", ["mean", "sum", "max", "attention"])
def test_pooling_readouts(method, h):
    readout = nn.Readout(method, N_NODES, WIDTH)
    if method == "attention":
        oracle = pyg.aggr.AttentionalAggregation(torch.nn.Identity())
        oracle.gate_nn = readout.gate
    else:
        oracle = pyg.resolver.aggregation_resolver(method)
    assert_close(readout(h), oracle(h.flatten(0, 1), torch.arange(3).repeat_interleave(N_NODES)))


def test_flatten_concatenates_the_nodes(h):
    assert_close(nn.Readout("flatten", N_NODES, WIDTH)(h)[:, WIDTH : 2 * WIDTH], h[:, 1])


@pytest.mark.parametrize("rate", [0.1, 0.7])
def test_dropout_rate_and_scaling(rate):
    ones = torch.ones(50_001, 4)[:, :3]
    dropped = apply_dropout(ones, rate, training=True)
    assert_close((dropped == 0).float().mean(0), torch.full((3,), rate), atol=0.01, rtol=0)
    assert dropped.max() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert apply_dropout(ones, rate, training=False) is ones


def test_time_warp_shifts_only_time_features_equally_in_all_channels():
    nodes = torch.arange(105.0).expand(200, 3, -1)
    shifts = warp_time(nodes, range(2, 102), 0.05) - nodes
    assert not shifts[..., :2].any()
    assert not shifts[..., 102:].any()
    assert (shifts == shifts[:, :1]).all()
    assert shifts[..., 52].unique().tolist() == list(range(-5, 6))
    assert 8 <= shifts.abs().max() <= 10
    assert ((shifts + nodes).diff() >= 0).all()
