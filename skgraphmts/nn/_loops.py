"""Self-loops, which models add to an adjacency with a zero diagonal."""

import torch
from torch import Tensor


def make_self_loops(adjacency: Tensor) -> Tensor:
    """Return the identity matrix with the size, dtype and device of an adjacency."""
    return torch.eye(adjacency.shape[-1], dtype=adjacency.dtype, device=adjacency.device)
