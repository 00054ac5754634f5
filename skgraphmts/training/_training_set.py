"""The targets, weights and CV groups of the training cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..data._graph_batch import GraphBatch
from ..data._info import SeriesInfo
from ..data._labels import check_case_order
from ..data._segment_batch import SegmentBatch
from ..data._series import get_case_lengths
from ..data._validation import as_floats
from ._continuous_target import ContinuousTarget
from ._duplicates import find_duplicates, restrict_duplicates
from ._splits import HoldOut, compute_time_spans, resolve_groups
from ._target_range import ChunkReader, fit_target_range
from ._targets import ClassTarget, Target

# A case with this many times the mean weight is sampled like one of a rare class.
_HIGH_WEIGHT = 10
# With at most this many CV groups, a model fitted without one differs much from the full model.
_FEW_CV_GROUPS = 3


@dataclass(frozen=True)
class TrainingSet[T: Target]:
    """The targets, weights and CV groups of the distinct training cases.

    Attributes
    ----------
    target : Target
    weights : ndarray of shape (n_cases,)
        Positive, with a mean of 1.
    holdout : HoldOut
    """

    target: T
    weights: np.ndarray
    holdout: HoldOut

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, cases: np.ndarray) -> "TrainingSet[T]":
        subset = self.take_cases(cases)
        return replace(subset, holdout=subset.holdout.split_into_blocks())

    def take_cases(self, cases: np.ndarray) -> "TrainingSet[T]":
        """Select `cases` in their CV groups. Indexing additionally calls `split_into_blocks`."""
        weights = self.weights[cases]
        return TrainingSet(self.target[cases], weights / weights.mean(), self.holdout[cases])

    def draw_sample(
        self, size: int, rng: np.random.RandomState, include: Any = ()
    ) -> tuple[np.ndarray, "TrainingSet[T]"]:
        """Return the ascending indices of about `size` cases, and their training set.

        Each stratum (class or rare target, by high or normal weight) gets at least
        ``size / (4 * n_strata)`` cases, limited by its size; the weights compensate for the
        oversampling. The indices in `include` are added. For equal states of `rng`, samples are
        nested by `size`.
        """
        if len(self) <= size:
            return np.arange(len(self)), self
        keys = 2 * self.target.sampling_strata + (self.weights > _HIGH_WEIGHT)
        strata = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        counts = np.bincount(strata)
        quotas = counts * size // len(self)
        quotas = np.maximum(quotas, np.minimum(counts, max(size // (4 * len(counts)), 1)))
        order = rng.permutation(len(self))
        drawn = [order[strata[order] == s][:n] for s, n in enumerate(quotas)]
        cases = np.union1d(np.concatenate(drawn), np.array(include, np.intp))
        subset, quotas = self[cases], np.bincount(strata[cases], minlength=len(counts))
        weights = subset.weights * (counts / np.maximum(quotas, 1))[strata[cases]]
        return cases, TrainingSet(subset.target, weights / weights.mean(), subset.holdout)

    def split_few_cv_groups(self) -> "TrainingSet[T] | None":
        """Return the same cases with each CV group split into blocks, if there are 2 or 3 groups.

        Returns None otherwise, and if at least half of the target variance is between the groups,
        since a block's targets could then be predicted by identifying its group.
        """
        cv_groups, targets, weights = self.holdout.cv_groups, self.target.matrix, self.weights
        if not 1 <= cv_groups.max() < _FEW_CV_GROUPS:
            return None
        centered = targets - np.average(targets, axis=0, weights=weights)
        sums = np.array([np.bincount(cv_groups, weights * column) for column in centered.T])
        between_groups = (np.square(sums) / np.bincount(cv_groups, weights)).sum()
        if 2 * between_groups >= (weights @ np.square(centered)).sum():
            return None
        return replace(self, holdout=self.holdout.split_cv_groups())

    def find_seen_strata(self) -> np.ndarray:
        """Return a mask, ``(n_cases, n_strata)``, of the strata outside each case's CV group."""
        counts = self.holdout.counts
        return (counts < counts.sum(axis=0))[self.holdout.cv_groups]


def _check_weights(sample_weight: Any, n_cases: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_cases)
    weights = as_floats(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape not in ((), (n_cases,)):
        raise ValueError(f"sample_weight must have the shape {(n_cases,)}, got {weights.shape}.")
    weights = np.broadcast_to(weights, n_cases)
    if (invalid := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise ValueError(
            f"sample_weight is {weights[invalid[0]]} for case {invalid[0]}. Weights must be finite"
            " and non-negative."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for every case. At least one weight must be non-zero."
        )
    return weights / weights.max()


def get_recordings(info: SeriesInfo) -> np.ndarray | None:
    """Return the recording that each case's start refers to: by default its domain or group."""
    return next((v for v in (info.recordings, info.domains, info.groups) if v is not None), None)


def get_case_arrays(batch: GraphBatch | SegmentBatch) -> list[Any]:
    """Return the arrays in which a batch's cases must all be equal to count as duplicates."""
    if isinstance(batch, SegmentBatch):
        return [batch.series]
    layers = [
        batch.layers[name] for name, metadata in batch.layer_facts.items() if not metadata.shared
    ]
    return [batch.series, *batch.blocks.values(), *layers]


def read_training[T: Target](
    read_target: Callable[[Any, int, np.ndarray], T],
    first_indices: np.ndarray,
    info: SeriesInfo,
    y: Any,
    groups: Any,
    sample_weight: Any,
    read_chunks: ChunkReader,
    lengths: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, TrainingSet[T]]:
    """Validate the arguments of a fit, drop cases of weight 0, and merge equal-target duplicates.

    A merged case has the sum of its duplicates' weights, so the fit is invariant to repeating all
    cases. `first_indices` comes from `find_duplicates`; merging also requires equal groups and
    times. `read_chunks` reads the cases from which `fit_target_range` detects target outliers.

    Returns
    -------
    rows : ndarray of int
        The indices in `X` of the cases to train on.
    training_indices : ndarray of shape (n_cases,)
        The index in `rows` of each case of `X`, or -1 if its weight is 0.
    training : TrainingSet
    """
    n_cases = len(first_indices)
    for name, values in (("y", y), ("sample_weight", sample_weight)):
        check_case_order(values, info.ids, name)
    weights = _check_weights(sample_weight, n_cases)
    rows = np.flatnonzero(weights)
    target, codes = read_target(y, n_cases, rows), resolve_groups(groups, info, n_cases)
    spans = compute_time_spans(info, lengths, get_recordings(info))
    first_indices = restrict_duplicates(first_indices, codes, spans)
    training_indices = np.full(n_cases, -1)
    training_indices[rows] = np.arange(len(rows))
    if (first_indices != np.arange(n_cases)).any():
        keys = first_indices[rows] * n_cases + target.codes
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        kept, training_indices[rows] = np.unique(first[inverse], return_inverse=True)
        rows, target = rows[kept], target[kept]
    if len(rows) < 2:
        raise ValueError(
            "X and y contain only 1 sample, excluding duplicates; at least 2 are required."
        )
    weights = np.bincount(training_indices[training_indices >= 0], weights[training_indices >= 0])

    _, first, inverse = np.unique(first_indices[rows], return_index=True, return_inverse=True)
    holdout = HoldOut.from_groups(
        target.strata,
        None if codes is None else codes[rows],
        first[inverse],
        None if spans is None else spans[rows],
    )
    holdout = holdout.split_into_blocks()
    if isinstance(target, ContinuousTarget):
        target = cast(T, fit_target_range(target, holdout, lambda cases: read_chunks(rows[cases])))
    return rows, training_indices, TrainingSet(target, weights / weights.mean(), holdout)


def make_unlabelled_training_set(batch: GraphBatch | SegmentBatch) -> "TrainingSet[ClassTarget]":
    """Return the training set of a step that takes no targets, with all cases in one class."""
    n_cases, info = len(batch), batch.info
    target = ClassTarget(np.zeros(1), np.zeros(n_cases, np.intp))
    spans = compute_time_spans(info, get_case_lengths(batch.series), get_recordings(info))
    groups = resolve_groups(None, info, n_cases)
    first_indices = restrict_duplicates(find_duplicates(get_case_arrays(batch)), groups, spans)
    holdout = HoldOut.from_groups(target.strata, groups, first_indices, spans).split_into_blocks()
    return TrainingSet(target, np.ones(n_cases), holdout)


def read_training_batch[T: Target, Batch: (GraphBatch, SegmentBatch)](
    read_target: Callable[[Any, int, np.ndarray], T],
    batch: Batch,
    y: Any,
    groups: Any,
    sample_weight: Any,
) -> tuple[Batch, TrainingSet[T]]:
    """Apply `read_training` to a batch, and return the cases to train on."""

    def read_chunks(cases: np.ndarray) -> list[list[Any]]:
        return [get_case_arrays(batch if len(cases) == len(batch) else batch[cases])]

    first_indices, lengths = find_duplicates(get_case_arrays(batch)), get_case_lengths(batch.series)
    rows, _, training = read_training(
        read_target, first_indices, batch.info, y, groups, sample_weight, read_chunks, lengths
    )
    return batch if len(rows) == len(batch) else batch[rows], training


def compute_mean_shifts(training: TrainingSet) -> np.ndarray:
    """Return, for each case, the mean target minus the mean without the case's CV group."""
    targets, weights, cv_groups = (
        training.target.matrix,
        training.weights,
        training.holdout.cv_groups,
    )
    offsets = weights[:, None] * (targets - np.average(targets, axis=0, weights=weights))
    sums = np.column_stack([np.bincount(cv_groups, column) for column in offsets.T])
    remaining_weights = weights.sum() - np.bincount(cv_groups, weights)
    return (sums / np.where(remaining_weights > 1e-9, remaining_weights, np.inf)[:, None])[
        cv_groups
    ]
