"""Memory planning: the device that stores the data, and the number of cases in one pass."""

import torch
from torch import Tensor, nn

from ..data._graph_batch import GraphBatch
from ..utils._memory import check_channel_pairs

# Larger micro-batches are no faster on the CPU, since they exceed its caches.
_CPU_STEP_BYTES = 2**27
# Fractions of the free GPU memory, for the data and for one micro-batch. The latter is needed
# twice: captured steps keep their memory while validation runs eagerly.
_DATA_FRACTION = 0.5
_STEP_FRACTION = 0.35
# Gradients and temporaries, on top of what a forward pass keeps.
_BACKWARD_FACTOR = 3
# The minimum number of (n_nodes, n_nodes) matrices that exist during one case's pass.
_MATRICES_PER_PASS = 6


def check_graph_size(model: object, graphs: GraphBatch, n_prepared: int) -> None:
    """Raise if the edges, `n_prepared` prepared cases and one pass exceed the host's memory."""
    bytes_per_pair = 4 * _MATRICES_PER_PASS
    for name, layer in graphs.layers.items():
        if not graphs.layer_facts[name].shared:
            bytes_per_pair += len(layer) * layer.itemsize + 4 * n_prepared
    check_channel_pairs(model, len(graphs), graphs.n_nodes, bytes_per_pair)


def _get_free_bytes(device: torch.device) -> int:
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def choose_storage_device(n_bytes: int, device: torch.device) -> torch.device:
    """Return `device` if `n_bytes` of data fit on it, and otherwise the CPU."""
    fits = device.type == "cpu" or n_bytes <= _DATA_FRACTION * _get_free_bytes(device)
    return device if fits else torch.device("cpu")


def can_fit_in_memory(n_bytes: int, device: torch.device, budget: int) -> bool:
    """Return whether `n_bytes` fit into the host's `budget`, or on the GPU `device`."""
    return n_bytes <= budget or choose_storage_device(n_bytes, device).type != "cpu"


def estimate_case_bytes(module: nn.Module, case: dict[str, Tensor]) -> int:
    """Estimate the memory that one more case adds to a forward and backward pass."""
    doubled = {key: torch.cat([values, values]) for key, values in case.items()}
    return max(
        1,
        _BACKWARD_FACTOR
        * (_measure_saved_bytes(module, doubled) - _measure_saved_bytes(module, case)),
    )


def _measure_saved_bytes(module: nn.Module, inputs: dict[str, Tensor]) -> int:
    """Return the size of the tensors that autograd saves for the backward pass."""
    weights = {parameter.untyped_storage().data_ptr() for parameter in module.parameters()}
    saved: dict[int, int] = {}

    def record_tensor(tensor: Tensor) -> Tensor:
        if tensor.layout == torch.strided:  # Sparse tensors have no storage to measure.
            storage = tensor.untyped_storage()
            if storage.data_ptr() not in weights:
                saved[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(record_tensor, lambda tensor: tensor):
        module.eval()(**inputs)
    return sum(saved.values())


def compute_micro_batch_size(case_bytes: int, device: torch.device) -> int:
    """Return how many cases fit in one pass on a device, given `estimate_case_bytes`."""
    budget = _CPU_STEP_BYTES if device.type == "cpu" else _STEP_FRACTION * _get_free_bytes(device)
    return max(1, int(budget // case_bytes))
