"""The sources from which a fit reads its cases a chunk at a time."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from ..data._graph_batch import GraphBatch
from ..data._info import SeriesInfo
from ..data._reading import read_series, split_lazily, wrap_like_input
from ..data._segment_batch import SegmentBatch
from ..data._series import get_case_lengths
from ..utils._errors import map_case_indices
from ..utils._memory import get_memory_budget
from ._chunks import compute_span_size, get_case_shape, load_cases, slice_cases
from ._duplicates import hash_cases

# A sample has as many cases as fit into the budget, within these bounds.
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 2000, 8000
_MAX_CHUNK_SIZE = 4096


class ChunkSource(Protocol):
    """Cases that can be read in chunks. A span is a range of chunks that is loaded at once."""

    @property
    def budget(self) -> int:
        """The number of bytes that a fit may allocate for data derived from the cases."""

    def __len__(self) -> int:
        """Return the number of cases."""

    def __getitem__(self, cases: np.ndarray) -> Self:
        """Select cases by ascending index."""

    def iter_spans(self) -> Iterator[tuple[slice, Self]]:
        """Yield the index range and the source of each span."""

    def map_chunks[T](self, function: Callable[[Any], T]) -> Iterator[tuple[slice, T]]:
        """Yield the index range of each chunk, and the result of `function` for its `X`."""


@dataclass(frozen=True)
class InMemorySource:
    """The `ChunkSource` of a batch that is already in memory, which is a single chunk."""

    batch: GraphBatch | SegmentBatch
    budget: int = sys.maxsize

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, cases: np.ndarray) -> Self:
        return self if len(cases) == len(self) else replace(self, batch=self.batch[cases])

    def iter_spans(self) -> Iterator[tuple[slice, Self]]:
        """Yield the index range of all cases, and this source."""
        yield slice(0, len(self)), self

    def map_chunks[T](self, function: Callable[[Any], T]) -> Iterator[tuple[slice, T]]:
        """Yield the index range of all cases, and ``function(batch)``."""
        yield slice(0, len(self)), function(self.batch)


@dataclass(frozen=True)
class CaseStream:
    """The `ChunkSource` of cases that are loaded on demand from an array, a list, Dask or Zarr.

    Attributes
    ----------
    values : any input of `slice_cases`
    info : SeriesInfo
    rows : ndarray of int
        The ascending indices in `values` of the stream's cases.
    input_indices : ndarray of int
        The indices of the stream's cases in the input `X`, for error messages.
    case_bytes : int
        The memory that a fit needs for each case, including its features.
    budget : int
        The `get_memory_budget` of the process that started the fit.
    preprocessors : tuple of callable
        Applied to every chunk: the earlier steps of a pipeline, and the model's input validation.
    hashes, lengths : ndarray or None
        The hash and the length of each case. Both are None in a selection of a stream.
    """

    values: Any
    info: SeriesInfo
    rows: np.ndarray
    input_indices: np.ndarray
    case_bytes: int
    budget: int
    preprocessors: tuple[Callable[[Any], Any], ...] = ()
    hashes: Any = None
    lengths: Any = None

    @classmethod
    def open_if_large(
        cls, X: Any, feature_bytes: int, allow_gaps: bool = False
    ) -> "CaseStream | None":
        """Return the validated stream of `X`, or None if all cases fit in the memory budget."""
        if isinstance(X, CaseStream):
            return X
        if isinstance(X, GraphBatch | SegmentBatch) or (shape := get_case_shape(X)) is None:
            return None
        n_cases, n_channels, length = shape
        case_bytes = feature_bytes + 16 * n_channels * (n_channels + length)
        budget = get_memory_budget()
        if n_cases * case_bytes <= budget or n_cases <= 2 * _MIN_SAMPLE_SIZE:
            return None
        values, info = split_lazily(X)
        rows = np.arange(n_cases)
        return cls(values, info, rows, rows, case_bytes, budget)._scan_cases(allow_gaps)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, cases: Any) -> Self:
        """Select cases by slice or ascending indices, without loading them."""
        return replace(
            self,
            rows=self.rows[cases],
            input_indices=self.input_indices[cases],
            info=self.info.take_cases(cases),
            hashes=None,
            lengths=None,
        )

    @property
    def sample_size(self) -> int:
        """The number of cases on which a fit selects its features and hyperparameters."""
        return int(np.clip(self.budget // self.case_bytes, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))

    def add_preprocessing(self, function: Callable[[Any], Any]) -> Self:
        """Return a stream that applies `function` to every chunk, after `preprocessors`."""
        return replace(self, preprocessors=(*self.preprocessors, function))

    def iter_spans(self) -> Iterator[tuple[slice, Self]]:
        """Yield the index range and the stream of each span, which pickles no other cases."""
        n_spans = -(-len(self) // compute_span_size(self.values, self.budget))
        size = -(-len(self) // n_spans)
        for start in range(0, len(self), size):
            cases = slice(start, start + size)
            yield cases, self[cases]._restrict_values(slice_cases)

    def map_chunks[T](self, function: Callable[[Any], T]) -> Iterator[tuple[slice, T]]:
        """Yield the index range of each chunk, and the result of `function` for its `X`."""
        size = int(np.clip(self.budget // (4 * self.case_bytes), 16, _MAX_CHUNK_SIZE))
        for cases, span in self.iter_spans():
            span = span._restrict_values(load_cases)
            for start in range(0, len(span), size):
                chunk, first = span[start : start + size], cases.start + start
                yield slice(first, first + len(chunk)), chunk.load_and_apply(function)

    def load_and_apply[T](self, function: Callable[[Any], T]) -> T:
        """Load and preprocess all cases of this stream, and return ``function(X)``."""
        with map_case_indices(self.input_indices):
            X = wrap_like_input(self._restrict_values(load_cases).values, self.info)
            for preprocess in self.preprocessors:
                X = preprocess(X)
            return function(X)

    def _restrict_values(self, select: Callable[[Any, Any], Any]) -> Self:
        """Return an equivalent stream whose `values` are ``select(values, rows)``."""
        first, last = int(self.rows[0]), int(self.rows[-1])
        cases = slice(first, last + 1) if last - first + 1 == len(self) else self.rows
        return replace(self, values=select(self.values, cases), rows=np.arange(len(self)))

    def _scan_cases(self, allow_gaps: bool) -> Self:
        """Validate the values of all cases, and return the stream with `hashes` and `lengths`."""

        def scan_chunk(X: Any) -> tuple[np.ndarray, np.ndarray]:
            series = read_series(X, allow_gaps=allow_gaps)[0]
            return hash_cases(series), get_case_lengths(series)

        hashes, lengths = zip(*(result for _, result in self.map_chunks(scan_chunk)), strict=True)
        return replace(self, hashes=np.concatenate(hashes), lengths=np.concatenate(lengths))
