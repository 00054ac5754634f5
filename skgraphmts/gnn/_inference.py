"""Running a trained network, and measuring the baselines that confidence and attribution use."""

import numpy as np
import torch

from ..nn import GraphNetwork
from ..stats._scale import sample_indices
from ..uncertainty._evidence import estimate_channel_dependence
from ._context import use_full_precision
from ._inputs import GraphArrays
from ._net import GraphNet

_MEAN_CHUNK_SIZE = 256
# The dependence on the channels is measured with about this many single-case forward passes.
_DEPENDENCE_PASSES, _MIN_PROBES, _MAX_PROBES = 512, 8, 64
# A pass takes time quadratic in the channels, so blocks * channels is limited to this.
_MAX_BLOCK_CHANNELS, _MIN_BLOCKS = 2**12, 4


def run_network(
    net: GraphNet,
    arrays: GraphArrays,
    indices: np.ndarray,
    device: torch.device,
    method: str = "__call__",
) -> np.ndarray:
    """Return the result of the torch module's `method` for the cases at `indices`."""
    with torch.no_grad(), use_full_precision(device):
        network, chunk_size = net.module_, net.move_to_device(device, arrays)
        chunks = arrays.iter_prepared(network, indices, device, chunk_size)
        return torch.cat([getattr(network, method)(**inputs) for inputs in chunks]).cpu().numpy()


def measure_channel_dependence(
    net: GraphNet, arrays: GraphArrays, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean outputs, and their sensitivity to swapping each channel between cases.

    Above 64 channels, blocks of channels are swapped, and each channel gets its block's value.
    """
    n_channels = net.module_.shape.n_nodes
    n_blocks = min(n_channels, max(_MAX_BLOCK_CHANNELS // n_channels, _MIN_BLOCKS))
    blocks = np.array_split(np.arange(n_channels), n_blocks)
    n_probes = int(np.clip(_DEPENDENCE_PASSES // n_channels, _MIN_PROBES, _MAX_PROBES))
    probes = sample_indices(len(arrays), n_probes)
    order = np.random.RandomState(0).permutation(len(probes))

    def score_with_swap(channels: np.ndarray) -> np.ndarray:
        swapped = arrays.swap_channels(probes, probes[order], channels)
        return run_network(net, swapped, np.arange(len(probes)), device)

    outputs = run_network(net, arrays, probes, device).astype(np.float64)
    swapped_outputs = map(score_with_swap, blocks)
    dependence = estimate_channel_dependence(outputs, outputs[order], swapped_outputs)
    return outputs.mean(axis=0), dependence.repeat([len(block) for block in blocks])


def compute_mean_inputs(
    network: GraphNetwork, arrays: GraphArrays, indices: np.ndarray, device: torch.device
) -> tuple[np.ndarray, list[np.ndarray | None]]:
    """Return the mean scaled nodes at `indices`, and each layer's mean edges (None if shared)."""
    chunks = np.array_split(indices, 1 + len(indices) // _MEAN_CHUNK_SIZE)
    sums = [network.node_scaler(arrays.load_nodes(chunk, device)).sum(0) for chunk in chunks]
    return torch.stack(sums).sum(0).cpu().numpy() / len(indices), [
        None if is_shared else layer.mean(0).astype(np.float32)
        for layer, is_shared in zip(arrays.layers.values(), arrays.shared, strict=True)
    ]
