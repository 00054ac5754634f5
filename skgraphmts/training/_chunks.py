"""Slicing any form of `X` by case, and predicting in chunks so that memory stays bounded."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ..data._graph_batch import GraphBatch
from ..data._segment_batch import SegmentBatch
from ..data._xarray import DIMS
from ..utils._errors import map_case_indices
from ..utils._memory import get_memory_budget

# Small cases can still have many features: Rocket computes 10,000 for any input size.
_MAX_CHUNK_SIZE = 512
# The fraction of the budget for a chunk's series and edges in float64, or for an unconverted span.
_MEMORY_FRACTION = 1 / 16
_MAX_SPAN_SIZE = 2**15


def get_case_shape(X: Any) -> tuple[int, ...] | None:
    """Return the number of cases, channels and time points, or None if `X` cannot be sliced."""
    if isinstance(X, GraphBatch | SegmentBatch):
        X = X.series
    if isinstance(X, list | tuple):
        return (len(X), *X[0].shape) if X and getattr(X[0], "ndim", 0) == 2 else None
    if hasattr(X, "isel"):
        sizes = tuple(X.sizes.get(dim) for dim in DIMS)
        return None if None in sizes or getattr(X, "ndim", 0) != 3 else sizes
    return tuple(X.shape) if getattr(X, "ndim", 0) == 3 else None


def slice_cases(X: Any, cases: slice | np.ndarray) -> Any:
    """Select `cases` by slice or ascending indices. Lazy Dask or xarray input stays lazy."""
    if hasattr(X, "isel"):
        return X.isel(case=cases)
    if isinstance(X, list | tuple) and not isinstance(cases, slice):
        return [X[case] for case in cases.tolist()]
    return X[cases]


def load_cases(X: Any, cases: slice | np.ndarray) -> Any:
    """Select `cases` by slice or ascending indices, and load them without converting the dtype."""
    selection = slice_cases(X, cases)
    if hasattr(selection, "compute"):
        selection = selection.compute()
    return (
        selection.values
        if hasattr(selection, "isel") and not hasattr(selection, "coords")
        else selection
    )


def compute_span_size(X: Any, budget: int) -> int:
    """Return the number of cases to read from storage at a time.

    A span covers many chunks, since Dask and Zarr decode a whole storage block on any access to it.
    """
    _, n_channels, length = get_case_shape(X) or (0, 1, 1)
    return int(
        np.clip(budget * _MEMORY_FRACTION // (4 * max(n_channels * length, 1)), 1, _MAX_SPAN_SIZE)
    )


def compute_prediction_chunk_size(X: Any) -> int | None:
    """Return the number of cases to predict at a time, or None if `X` is a single chunk."""
    if (shape := get_case_shape(X)) is None or shape[0] < 2:
        return None
    n_cases, n_channels, length = shape
    budget = get_memory_budget() * _MEMORY_FRACTION
    size = int(
        min(max(budget // (8 * max(n_channels * (n_channels + length), 1)), 1), _MAX_CHUNK_SIZE)
    )
    return size if size < n_cases else None


def predict_in_chunks(predict: Callable[[Any], np.ndarray], X: Any) -> np.ndarray:
    """Apply `predict`, which must treat cases independently, to chunks of `X`, and concatenate.

    `X` is sliced before it is converted, so a memory map of any dtype is never fully loaded.
    """
    size, shape = compute_prediction_chunk_size(X), get_case_shape(X)
    if size is None or shape is None:
        return predict(X)
    results, step = [], max(compute_span_size(X, get_memory_budget()) // size, 1) * size
    for first in range(0, shape[0], step):
        span = load_cases(X, slice(first, first + step))
        for start in range(first, min(first + step, shape[0]), size):
            with map_case_indices(range(start, start + size)):
                results.append(
                    predict(slice_cases(span, slice(start - first, start - first + size)))
                )
    return np.concatenate(results)


def apply_in_chunks[Method: Callable[..., Any]](method: Method) -> Method:
    """Decorate an estimator method whose first argument is `X` with `predict_in_chunks`."""

    @wraps(method)
    def call_in_chunks(self: Any, X: Any, *args: Any, **options: Any) -> np.ndarray:
        if getattr(self, "depends_on_batch", False):
            return method(self, X, *args, **options)
        return predict_in_chunks(lambda cases: method(self, cases, *args, **options), X)

    return call_in_chunks  # type: ignore[return-value]
