"""Validation of node features and edge weights."""

from typing import Any

import numpy as np

from ..utils._errors import CaseError
from ..utils._memory import compute_chunk_size
from ._series import read_only
from ._validation import as_floats, is_all_finite


def check_block(name: str, features: Any, n_cases: int, n_nodes: int) -> np.ndarray:
    """Return finite node features as a read-only array."""
    block = as_floats(features, f"The node features {name!r}")
    if block.ndim != 3 or block.shape[:2] != (n_cases, n_nodes) or block.size == 0:
        raise ValueError(
            f"The node features {name!r} must have the shape ({n_cases}, {n_nodes}, n_features),"
            f" got {block.shape}."
        )
    if not is_all_finite(block):
        case, channel, _ = np.argwhere(~np.isfinite(block))[0]
        raise CaseError(
            f"The node features {name!r} are not finite in case ",
            case,
            f", channel {channel}. The step that computes them must replace such values, for"
            " instance for a constant channel.",
        )
    return read_only(block)


def check_layer(values: Any, n_cases: int, n_nodes: int) -> tuple[np.ndarray, bool]:
    """Return edge weights as a read-only 3D array, and whether all cases share one matrix.

    A shared matrix is stored once, with a first axis of length 1.
    """
    weights, square = as_floats(values, "adjacency"), (n_nodes, n_nodes)
    if weights.shape not in (square, (n_cases, *square)):
        raise ValueError(
            f"adjacency must have the shape {(n_cases, *square)} or {square}, got {weights.shape}."
        )
    is_shared = weights.ndim == 2 or (n_cases > 1 and weights.strides[0] == 0)
    if is_shared:
        weights = weights[None] if weights.ndim == 2 else weights[:1]
    if not (weights.min() >= 0 and np.isfinite(weights.max())):
        case, i, j = np.argwhere(~np.isfinite(weights) | (weights < 0))[0]
        raise CaseError(
            f"adjacency is {weights[case, i, j]} in case ",
            case,
            f", between channels {i} and {j}. Weights must be finite and not negative; take"
            " absolute values.",
        )
    if np.diagonal(weights, axis1=1, axis2=2).any():
        raise ValueError(
            "adjacency must have a zero diagonal: models add self-loops internally. Its maximum"
            f" diagonal entry is {np.diagonal(weights, axis1=1, axis2=2).max():g}."
        )
    return read_only(weights), is_shared


def is_symmetric(weights: np.ndarray) -> bool:
    """Return whether a matrix, or every matrix of a stack, equals its transpose."""
    weights = weights.reshape(-1, *weights.shape[-2:])
    chunks = np.array_split(weights, 1 + weights.size // compute_chunk_size())
    return all(np.array_equal(chunk, chunk.swapaxes(1, 2)) for chunk in chunks)
