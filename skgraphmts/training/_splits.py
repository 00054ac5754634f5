"""CV groups: the sets of cases that every validation holds out together.

The CV groups are `groups` or, if `groups` is None, the sets of duplicates and of overlapping
windows. A class confined to one CV group is split into contiguous blocks, since a model fitted
without that group would lack the class. Windows that overlap held-out windows are excluded from
training.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..data._info import SeriesInfo
from ..data._labels import check_case_order, check_groups, encode_values

_N_BLOCKS = 5
# With a single stratum, a CV group with more than this fraction of the cases is split into blocks.
_MAX_GROUP_FRACTION = 0.8

Fold = tuple[np.ndarray, np.ndarray]


def resolve_groups(groups: object, info: SeriesInfo, n_cases: int) -> np.ndarray | None:
    """Return `groups` or, if it is None, ``info.groups``, encoded as integers from 0.

    `groups` may merge the groups of the data, such as a subject's recordings, but not split them.
    """
    check_case_order(groups, info.ids, "groups")
    provided, recorded = check_groups(groups, n_cases), check_groups(info.groups, n_cases)
    if provided is None or recorded is None or info.groups is None:
        return recorded if provided is None else provided
    first = np.unique(recorded, return_index=True)[1][recorded]
    if (split := np.flatnonzero(provided != provided[first])).size:
        raise ValueError(
            f"groups contradicts the data: it separates the cases {first[split[0]]} and {split[0]},"
            f" which have the group {info.groups.tolist()[split[0]]!r} in X. Omit groups, or"
            " set the coordinate with X.assign_coords(group=('case', groups))."
        )
    return provided


def compute_time_spans(
    info: SeriesInfo, lengths: np.ndarray | None, recordings: object
) -> np.ndarray | None:
    """Return each case's start and stop on a time axis that concatenates the `recordings`."""
    if info.starts is None:
        return None
    starts = info.starts.astype(np.int64)
    spans = np.column_stack([starts, starts + (1 if lengths is None else lengths)]) - starts.min()
    if recordings is not None:
        spans += spans.max() * encode_values(recordings, len(spans), "recording")[1][:, None]
    return spans


def _encode_consecutive(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _find_linked_cases(first_indices: np.ndarray, spans: np.ndarray | None) -> np.ndarray:
    """Label the connected components of cases that are duplicates or overlap in time."""
    if spans is None:
        return _encode_consecutive(first_indices)
    order = np.argsort(spans[:, 0], kind="stable")
    overlaps = spans[order[1:], 0] < np.maximum.accumulate(spans[order[:-1], 1])
    ends = (
        np.append(np.arange(len(first_indices)), order[1:][overlaps]),
        np.append(first_indices, order[:-1][overlaps]),
    )
    graph = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (len(first_indices),) * 2)
    return connected_components(graph, directed=False)[1]


@dataclass(frozen=True)
class HoldOut:
    """The assignment of cases to CV groups, and the splits that respect it.

    Attributes
    ----------
    cv_groups : ndarray of shape (n_cases,)
        Each case's CV group, as an integer from 0.
    strata : ndarray of shape (n_cases,)
        Each case's class, as an integer from 0. Folds are stratified by `strata`.
    spans : ndarray of shape (n_cases, 2), or None
        The start and stop of each case, if windows of different CV groups may overlap.
    """

    cv_groups: np.ndarray
    strata: np.ndarray
    spans: np.ndarray | None = None

    @classmethod
    def from_groups(
        cls,
        strata: np.ndarray,
        groups: np.ndarray | None,
        first_indices: np.ndarray,
        spans: np.ndarray | None,
    ) -> "HoldOut":
        """Use `groups` as CV groups or, if it is None, link duplicates and overlapping windows."""
        return cls(
            _find_linked_cases(first_indices, spans)
            if groups is None
            else _encode_consecutive(groups),
            strata,
            spans,
        )

    def __getitem__(self, cases: np.ndarray) -> "HoldOut":
        spans = None if self.spans is None else self.spans[cases]
        return HoldOut(_encode_consecutive(self.cv_groups[cases]), self.strata[cases], spans)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of cases in each CV group and stratum, ``(n_cv_groups, n_strata)``."""
        shape = self.cv_groups.max() + 1, self.strata.max() + 1
        return np.bincount(
            self.cv_groups * shape[1] + self.strata, minlength=shape[0] * shape[1]
        ).reshape(shape)

    @property
    def is_by_case(self) -> bool:
        """Whether validation is leave-one-out: each CV group is one case, without overlaps."""
        return len(self.counts) == len(self.cv_groups) and self.spans is None

    def split_into_blocks(self, n_blocks: int = _N_BLOCKS, min_cv_groups: int = 2) -> "HoldOut":
        """Split each stratum with fewer than `min_cv_groups` CV groups into contiguous blocks.

        With a single stratum, as in regression, a CV group with over 80% of the cases is split too,
        since a model of the remaining cases would not represent the model of all cases.
        """
        sizes = self.counts.sum(axis=1)
        is_dominated = self.counts.shape[1] == 1 and sizes.max() > _MAX_GROUP_FRACTION * sizes.sum()
        is_confined = (np.count_nonzero(self.counts, axis=0) < min_cv_groups) & (
            self.counts.sum(axis=0) > 1
        )
        if not (is_confined.any() or is_dominated):
            return self
        cv_groups = self.cv_groups.copy()
        masks = [self.strata == stratum for stratum in np.flatnonzero(is_confined)]
        for cases in map(np.flatnonzero, masks or [self.cv_groups == sizes.argmax()]):
            if self.spans is not None:
                cases = cases[np.argsort(self.spans[cases, 0], kind="stable")]
            cv_groups[cases] = len(self.counts) + np.arange(len(cases)) * n_blocks // len(cases)
        return replace(self, cv_groups=_encode_consecutive(cv_groups))

    def split_cv_groups(self, n_blocks: int = _N_BLOCKS) -> "HoldOut":
        """Split each CV group into blocks that each take a contiguous range of every stratum."""
        keys = self.cv_groups * self.counts.shape[1] + self.strata
        order = np.lexsort([keys] if self.spans is None else [self.spans[:, 0], keys])
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
        blocks = ranks * n_blocks // self.counts[self.cv_groups, self.strata]
        return replace(self, cv_groups=_encode_consecutive(self.cv_groups * n_blocks + blocks))

    def find_overlapping(self, is_held_out: np.ndarray) -> np.ndarray:
        """Return a mask of the cases outside `is_held_out` that overlap a held-out case in time."""
        if self.spans is None:
            return np.zeros_like(is_held_out)
        starts, stops = np.sort(self.spans[is_held_out], axis=0).T
        started_counts = np.searchsorted(starts, self.spans[:, 1])
        return (started_counts > np.searchsorted(stops, self.spans[:, 0], "right")) & ~is_held_out

    def iter_held_out(self) -> Iterator[Fold]:
        """Yield the case indices of each CV group, and the indices of the overlapping cases."""
        order = np.argsort(self.cv_groups, kind="stable")
        has_neighbors = np.zeros(len(self.counts), bool)
        if self.spans is not None:
            chains = _find_linked_cases(np.arange(len(order)), self.spans)
            pairs = np.unique([chains, self.cv_groups], axis=1)
            has_neighbors[pairs[1][np.bincount(pairs[0])[pairs[0]] > 1]] = True
        for cv_group, members in enumerate(
            np.split(order, np.cumsum(self.counts.sum(axis=1))[:-1])
        ):
            overlapping = order[:0]
            if has_neighbors[cv_group]:
                overlapping = np.flatnonzero(self._find_excluded(self.cv_groups == cv_group))
            yield members, overlapping

    def _find_excluded(self, is_held_out: np.ndarray) -> np.ndarray:
        """Return `find_overlapping`, except in strata whose training set would become empty."""
        is_excluded = self.find_overlapping(is_held_out)
        return is_excluded & np.isin(self.strata, self.strata[~(is_held_out | is_excluded)])

    def split(self, is_held_out: np.ndarray) -> Fold:
        """Return the indices of the training cases and of the cases in the mask `is_held_out`."""
        return np.flatnonzero(~(is_held_out | self._find_excluded(is_held_out))), np.flatnonzero(
            is_held_out
        )

    def assign_folds(self, n_folds: int, rng: np.random.RandomState | None) -> np.ndarray:
        """Return each case's stratified fold. Without `rng`, single cases form contiguous folds."""
        counts, sizes = self.counts, self.counts.sum(axis=1)
        order = np.arange(len(counts)) if rng is None else rng.permutation(len(counts))
        folds = np.empty(len(counts), np.intp)
        if sizes.max() == 1:
            strata = counts.argmax(axis=1)
            order = order[np.argsort(strata[order], kind="stable")]
            round_robin = np.arange(len(order)) % n_folds
            folds[order] = (
                round_robin if rng else round_robin[np.lexsort([round_robin, strata[order]])]
            )
            return folds[self.cv_groups]
        # Each CV group, largest first, goes to the fold with the fewest cases of its strata.
        filled, totals = np.zeros((n_folds, counts.shape[1])), np.maximum(counts.sum(axis=0), 1)
        for cv_group in order[np.argsort(-sizes[order], kind="stable")]:
            load = (filled * (counts[cv_group] / totals)).sum(axis=1).round(9)
            folds[cv_group] = np.lexsort([filled.sum(axis=1), load])[0]
            filled[folds[cv_group]] += counts[cv_group]
        return folds[self.cv_groups]

    def make_folds(self, n_folds: int, rng: np.random.RandomState) -> list[Fold]:
        """Return stratified folds, except folds that train on only one case or stratum."""
        folds, min_strata = self.assign_folds(n_folds, rng), min(2, self.counts.shape[1])
        splits = (self.split(folds == fold) for fold in np.unique(folds))
        splits = (split for split in splits if len(split[0]) > 1)
        return [split for split in splits if len(np.unique(self.strata[split[0]])) >= min_strata]

    def split_validation(self, fraction: float, rng: np.random.RandomState) -> Fold:
        """Hold out about `fraction` of the cases, and keep a training case of every stratum."""
        counts = self.counts
        remaining, sizes = counts.sum(axis=0), counts.sum(axis=1)
        # A CV group is added if that brings the size closer to the target, which is at least the
        # size of the smallest eligible group.
        eligible = sizes[(remaining > counts).all(axis=1)]
        target_size = max(fraction * len(self.cv_groups), eligible.min() if len(eligible) else 0)
        held_groups = []
        for cv_group in _draw_stratified_order(counts.argmax(axis=1), rng):
            if sizes[cv_group] < 2 * target_size and (remaining > counts[cv_group]).all():
                remaining -= counts[cv_group]
                target_size -= sizes[cv_group]
                held_groups.append(cv_group)
        if not held_groups:
            raise ValueError(
                f"No case or group can be held out for validation_fraction={fraction}: each of the"
                f" {len(sizes)} CV groups contains all cases of a class. Set"
                " validation_fraction=None."
            )
        return self.split(np.isin(self.cv_groups, held_groups))


def _draw_stratified_order(strata: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return a random order in which every prefix is approximately stratified."""
    order = rng.permutation(len(strata))
    progress = np.empty(len(order))
    for stratum in np.unique(strata):
        members = strata[order] == stratum
        progress[members] = (np.arange(members.sum()) + 0.5) / members.sum()
    return order[np.argsort(progress, kind="stable")]
