"""The training statistics with which a network standardises its inputs."""

import numpy as np
import torch
from scipy import special, stats

from ..nn import ConvEncoder, GraphNetwork
from ..stats._scale import TrainingScale, sample_indices
from ..training._targets import compute_target_basis
from ._inputs import GraphArrays

# A nearly constant training feature must not be amplified in new cases: its standard deviation
# has a lower bound of this fraction of the node's median standard deviation.
_MIN_STD_FRACTION = 0.05
# The same for edges, as a fraction of the standard deviation of all edges.
_MIN_EDGE_STD_FRACTION = 0.2
# The minimum relevance factor: an edge that is uninformative alone may matter in combination.
_MIN_RELEVANCE = 0.1
_CHANGE_CASES = 256


def _compute_block_statistics(values: np.ndarray, per_channel: bool) -> np.ndarray:
    """Return the centre and the scale of a block, ``(2, n_nodes, n_features)``."""
    scale = (
        TrainingScale.from_series(values) if per_channel else TrainingScale.from_features(values)
    )
    center, std = (v.reshape(values.shape[1], -1) for v in (scale.center, scale.spread))
    std = np.maximum(std, _MIN_STD_FRACTION * np.median(std, axis=1, keepdims=True))
    return np.broadcast_to(np.stack([center, std]), (2, *values.shape[1:]))


def _compute_row_statistics(layer: np.ndarray, targets: np.ndarray) -> np.ndarray:
    scale = TrainingScale.from_features(layer)
    overall = np.sqrt(np.mean(scale.spread**2))
    # Edges that differ by rounding alone, as those of duplicated channels do, are uninformative.
    floor = max(_MIN_EDGE_STD_FRACTION * overall, 1e-4 * scale.center.max())
    std = np.maximum(scale.spread, floor) / _compute_relevance(layer, scale, targets)
    return np.stack([scale.center, std])


def _compute_relevance(layer: np.ndarray, scale: TrainingScale, targets: np.ndarray) -> np.ndarray:
    """Return a factor for each edge: near 1 if its association with `targets` is significant.

    The factor is derived from the false discovery rate of the edge's F-test within its layer.
    Without the factors, the informative edges would be masked by the noise of many bands or
    windows.
    """
    basis, varies = compute_target_basis(targets), scale.spread > 0
    rank = np.count_nonzero(basis.any(axis=0))
    if not (varies.any() and 0 < rank < len(targets) - 1):
        return np.ones(varies.shape)
    explained = np.square(np.einsum("nk,nij->kij", basis, layer)).sum(axis=0)
    r2 = (explained[varies] / np.square(scale.spread[varies])).clip(0, 1)
    p_values = special.betaincc(rank / 2, (len(targets) - rank - 1) / 2, r2)
    factors = np.ones(varies.shape)
    factors[varies] = (1 - stats.false_discovery_control(p_values)) ** 4
    return np.maximum(factors, _MIN_RELEVANCE)


def fit_scalers(
    network: GraphNetwork,
    arrays: GraphArrays,
    index: np.ndarray,
    scale: str | None,
    targets: np.ndarray,
) -> None:
    """Set the network's scalers from the cases in `index`, which is ascending."""

    def select_cases(values: np.ndarray) -> np.ndarray:
        return values if len(values) == len(index) else values[index]

    layers, n_nodes = (
        list(zip(arrays.layers.values(), arrays.shared, strict=True)),
        network.shape.n_nodes,
    )
    if network.row_scaler is not None:
        rows = [
            _compute_row_statistics(select_cases(layer), select_cases(targets))
            for layer, is_shared in layers
            if not is_shared
        ]
        # Learned weights change, but each node's sum to 1.
        if arrays.series is not None and not network.shape.static:
            rows.append(np.full((2, n_nodes, n_nodes), 1 / n_nodes))
        network.row_scaler.set_statistics(*torch.tensor(np.concatenate(rows, axis=2)))
    if network.mixer is not None:
        for i, (layer, is_shared) in enumerate(layers):
            typical = (
                layer[0] if is_shared else TrainingScale.from_features(select_cases(layer)).center
            )
            network.mixer.factors[i] = 1 / max(float(typical.max()), 1)
    if scale is None:
        return
    blocks, start, encoder = [], 0, network.encoder
    for block in arrays.blocks.values():
        # A convolution needs one scale for all time points.
        is_convolved = isinstance(encoder, ConvEncoder) and start == encoder.times.start
        blocks.append(
            _compute_block_statistics(select_cases(block), is_convolved or scale == "channel")
        )
        start += block.shape[2]
    network.node_scaler.set_statistics(*torch.tensor(np.concatenate(blocks, axis=2)))
    if isinstance(encoder, ConvEncoder) and len(encoder.times) > 1:
        sample = arrays.load_nodes(
            index[sample_indices(len(index), _CHANGE_CASES)], torch.device("cpu")
        )
        series = network.node_scaler(sample)[..., encoder.times.start : encoder.times.stop]
        std = TrainingScale.from_series(series.diff().numpy()).spread
        encoder.temporal.change_factors[:, 0] = torch.tensor(1 / np.maximum(std, 1e-3))
    if arrays.series is not None:
        network.series_scaler.set_statistics(
            *torch.tensor(_compute_block_statistics(select_cases(arrays.series), True)[..., :1])
        )
