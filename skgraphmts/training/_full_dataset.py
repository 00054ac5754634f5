"""The input of every fit: a source of all training cases, and a sample of them in memory.

If all cases fit in the memory budget, the source is a single chunk and the sample contains all
cases.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from tqdm.auto import tqdm

from ..data._graph_batch import GraphBatch
from ..data._reading import read_series
from ..data._segment_batch import SegmentBatch
from ..utils._threads import get_blas_thread_count, partition_blas_threads
from ._duplicates import find_equal_hashes
from ._sources import CaseStream, ChunkSource, InMemorySource
from ._targets import Target
from ._training_set import TrainingSet, get_case_arrays, read_training, read_training_batch

# The approximate memory that one thread needs for its chunk and its sums.
_THREAD_BYTES = 2**29


def _uses_threads() -> bool:
    """Return whether tasks run in this process, which is the default joblib backend here."""
    backend = get_active_backend(prefer="threads")[0]
    # The multiprocessing backend cannot yield results one at a time, so threads replace it.
    return getattr(backend, "uses_threads", False) or not backend.supports_return_generator


def _call_sequentially(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` with nested joblib parallelism disabled."""
    with parallel_config("sequential"):
        return function(*arguments)


def _read_arrays(X: Any) -> list[Any]:
    """Return the input arrays of a chunk, which is a batch if earlier steps returned a batch."""
    if isinstance(X, GraphBatch | SegmentBatch):
        return get_case_arrays(X)
    return [read_series(X, allow_gaps=True)[0]]


@dataclass(frozen=True)
class FullDataset[T: Target]:
    """All distinct training cases of a fit, and the sample that the fit holds in memory.

    Attributes
    ----------
    source : ChunkSource
        The values of all cases.
    training : TrainingSet
        The targets, weights and CV groups of all cases.
    sample_indices : ndarray of int
        The ascending indices in `source` of the sampled cases.
    sample : TrainingSet
        The targets, weights and CV groups of the sampled cases.
    """

    source: ChunkSource
    training: TrainingSet[T]
    sample_indices: np.ndarray
    sample: TrainingSet[T]

    @classmethod
    def from_batch(
        cls, batch: GraphBatch | SegmentBatch, training: TrainingSet[T]
    ) -> "FullDataset[T]":
        """Return the dataset of an in-memory `batch`, whose sample is all cases."""
        return cls(InMemorySource(batch), training, np.arange(len(batch)), training)

    def __len__(self) -> int:
        return len(self.training)

    @property
    def is_in_memory(self) -> bool:
        """Whether the sample contains all cases, so that exact solvers apply."""
        return len(self.sample) == len(self)

    def find_in_sample(self, indices: np.ndarray) -> np.ndarray:
        """Convert `indices` of `training` to indices of `sample`, omitting unsampled cases."""
        return np.flatnonzero(np.isin(self.sample_indices, indices))

    def use_default_threads(self) -> AbstractContextManager[Any]:
        """Return a context in which a chunked fit treats ``n_jobs=None`` as the BLAS thread count.

        The memory budget limits the count, and an active `joblib.parallel_config` overrides it.
        """
        if self.is_in_memory or get_active_backend()[1] is not None or not _uses_threads():
            return nullcontext()
        max_threads = max(self.source.budget // _THREAD_BYTES, 1)
        return parallel_config(n_jobs=min(get_blas_thread_count(), max_threads))

    def map_spans[Result](
        self,
        function: Callable[..., Result],
        *per_case: Any,
        n_jobs: int | None,
        progress: bool,
    ) -> Iterator[Result]:
        """Yield ``function(span, *slices of per_case)`` for each span of `source`, in order.

        The calls run in `n_jobs` threads, or on the backend of `joblib.parallel_config`.
        `progress` shows a progress bar.
        """
        sizes: list[int] = []
        n_workers = effective_n_jobs(n_jobs)

        def iter_tasks() -> Iterator[Any]:
            for cases, span in self.source.iter_spans():
                sizes.append(len(span))
                # Dask would scatter unbound arguments to one worker, and lose them if it fails.
                slices = (values[cases] for values in per_case)
                yield delayed(partial(_call_sequentially, function, span, *slices))()

        options = {"return_as": "generator", "batch_size": 1, "pre_dispatch": "n_jobs"}
        if _uses_threads():
            options["backend"] = "threading"
        with (
            tqdm(desc="all cases", total=len(self), unit="case", disable=not progress) as bar,
            partition_blas_threads(n_workers if _uses_threads() else 1),
        ):
            results = Parallel(n_workers, prefer="threads", **options)(iter_tasks())
            for i, result in enumerate(results):
                yield result
                del result  # Free it before the next result arrives.
                bar.update(sizes[i])


def read_training_stream[T: Target](
    read_target: Callable[[Any, int, np.ndarray], T],
    stream: CaseStream,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    rng: np.random.RandomState | None = None,
) -> tuple[CaseStream, FullDataset[T]]:
    """Validate the arguments of a fit on `stream`; return the sample's stream and the dataset.

    The sample is drawn with a copy of `rng` or, if `rng` is None, with the seed 0.
    """

    def read_chunks(cases: np.ndarray) -> Iterator[list[Any]]:
        return (arrays for _, arrays in stream[cases].map_chunks(_read_arrays))

    first_indices, lengths = find_equal_hashes(stream.hashes), stream.lengths
    rows, _, training = read_training(
        read_target, first_indices, stream.info, y, groups, sample_weight, read_chunks, lengths
    )
    # A model accepts the range of lengths in its sample, which must include both extremes.
    extremes = [lengths[rows].argmin(), lengths[rows].argmax()] if np.ptp(lengths) else []
    rng = np.random.RandomState(0) if rng is None else deepcopy(rng)
    sample_indices, sample = training.draw_sample(stream.sample_size, rng, extremes)
    source = stream[rows]
    return source[sample_indices], FullDataset(source, training, sample_indices, sample)


def read_training_sample[T: Target, Batch: (GraphBatch, SegmentBatch)](
    read_target: Callable[[Any, int, np.ndarray], T],
    read_batch: Callable[[Any], Batch],
    feature_bytes: int | None,
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any,
    rng: np.random.RandomState | None = None,
) -> tuple[Batch, FullDataset[T]]:
    """Validate the arguments of a fit, and return the sample's batch and the full dataset.

    Parameters
    ----------
    read_target : callable
        The `Task.read_target` of the estimator.
    read_batch : callable
        Validates an in-memory `X` and converts it to a batch. The source's chunks are such batches.
    feature_bytes : int or None
        The approximate memory for the features of one case. None loads all cases.
    X : any input, or CaseStream
    y, groups, sample_weight
        The arguments of `fit`.
    rng : RandomState, optional
        As in `read_training_stream`.
    """
    stream = None if feature_bytes is None else CaseStream.open_if_large(X, feature_bytes)
    if stream is None:
        batch, training = read_training_batch(read_target, read_batch(X), y, groups, sample_weight)
        return batch, FullDataset.from_batch(batch, training)
    stream = stream.add_preprocessing(read_batch)
    sampled, dataset = read_training_stream(read_target, stream, y, groups, sample_weight, rng)
    batch = sampled.load_and_apply(lambda batch: batch)
    # After dropping duplicates and cases of weight 0, the sample may contain all cases.
    if dataset.is_in_memory:
        dataset = FullDataset.from_batch(batch, dataset.sample)
    return batch, dataset
