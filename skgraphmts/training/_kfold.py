"""The public splitter, for ``cv=``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from ..data._graph_batch import GraphBatch
from ..data._info import SeriesInfo
from ..data._labels import check_case_order, encode_values
from ..data._reading import get_matrix_info, read_series
from ..data._segment_batch import SegmentBatch
from ..data._series import get_case_lengths
from ..data._xarray import is_data_array
from ..utils._parameters import check_choice, check_flag, check_integer
from ._duplicates import find_duplicates, restrict_duplicates
from ._splits import Fold, HoldOut, compute_time_spans, resolve_groups
from ._strata import compute_strata
from ._targets import TASKS
from ._training_set import get_case_arrays, get_recordings


class SeriesKFold(BaseCrossValidator):
    """Stratified folds that keep groups, duplicates and overlapping windows together.

    Unlike scikit-learn's splitters, it reads the groups of labelled data, so ``cv=SeriesKFold()``
    is sufficient for subject-wise validation. The skgraphmts classifiers also use it internally.

    No training case duplicates a test case or overlaps one in time. If all cases are windows of
    one recording, a class that occurs in only one segment of it is held out in contiguous blocks.
    Otherwise a group is never split.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    forward : bool, default=False
        Validate forward in time: split the cases into ``n_splits + 1`` consecutive blocks, and test
        each block after the first with a model fitted on all earlier blocks. Time is the coordinate
        ``timestamp``, which all recordings share. Without ``timestamp``, time is the coordinate
        ``start``, with recordings concatenated. Without either coordinate, time is the case index.
    task : {"auto", "classification", "regression"}, default="auto"
        Whether integers in `y` are classes, by which the folds are stratified. "auto" uses
        the task that a reader recorded in `X`; `evaluate` uses the task of its model. If neither is
        known, the folds are stratified by up to 10 values that do not drift in time, and by fewer
        than 50 that are sorted like class codes. Otherwise the folds are not stratified, as in
        regression, and a warning is logged.

    Examples
    --------
    >>> import xarray as xr
    >>> values = np.random.default_rng(0).normal(size=(6, 2, 20))
    >>> subjects = {"group": ("case", ["a", "a", "b", "b", "c", "c"])}
    >>> X = xr.DataArray(values, subjects, ["case", "channel", "time"])
    >>> [test.tolist() for _, test in SeriesKFold(3).split(X, [0, 1] * 3)]
    [[0, 1], [2, 3], [4, 5]]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    task = "auto"  # For stored splitters that lack the attribute.

    def __init__(self, n_splits: int = 5, forward: bool = False, task: str = "auto") -> None:
        check_choice("task", task, ["auto", *TASKS])
        check_integer("n_splits", n_splits, 2)
        check_flag("forward", forward)
        self.n_splits = n_splits
        self.forward = forward
        self.task = task

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds. The arguments are ignored."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the indices of the training cases and of the test cases of each fold.

        Parameters
        ----------
        X : series in any form, GraphBatch, SegmentBatch or matrix
        y : array-like of shape (n_cases,), optional
            Class labels, by which the folds are stratified. Regression targets are ignored.
        groups : array-like of shape (n_cases,), optional
            By default, the groups of labelled data.
        """
        arrays, info, lengths = _read_split_input(X)
        first_indices = find_duplicates(arrays)
        check_case_order(y, info.ids, "y")
        codes = resolve_groups(groups, info, len(first_indices))
        spans = compute_time_spans(info, lengths, get_recordings(info))
        first_indices = restrict_duplicates(first_indices, codes, spans)
        if self.forward:
            folds = self._iter_forward_folds(
                codes, *_compute_time_bounds(info, lengths, len(first_indices))
            )
        else:
            domains = codes if info.domains is None else info.domains
            is_one_recording = spans is not None and (
                domains is None or len({*domains.tolist()}) < 2
            )
            order = (
                np.arange(len(first_indices))
                if spans is None
                else spans[:, 0].argsort(kind="stable")
            )
            strata = compute_strata(y, info.task if self.task == "auto" else self.task, order)
            holdout = HoldOut.from_groups(strata, codes, first_indices, spans)
            folds = self._iter_stratified_folds(holdout, is_one_recording, codes)
        for train, test in folds:
            train = train[~np.isin(first_indices[train], first_indices[test])]
            if not len(train):
                raise ValueError(
                    f"With n_splits={self.n_splits}, a fold has an empty training set after"
                    f" excluding the cases that duplicate or overlap its {len(test)} test cases."
                    " Add cases to X, or reduce the window overlap."
                )
            yield train, test

    def _iter_stratified_folds(
        self, holdout: HoldOut, is_one_recording: bool, groups: np.ndarray | None
    ) -> Iterator[Fold]:
        if is_one_recording:
            holdout = holdout.split_into_blocks(self.n_splits)
            if len(holdout.counts) < self.n_splits:
                holdout = holdout.split_into_blocks(
                    self.n_splits, min_cv_groups=len(holdout.cv_groups)
                )
        self._check_count(
            len(holdout.counts), self.n_splits, "distinct cases" if groups is None else "groups"
        )
        folds = holdout.assign_folds(self.n_splits, None)
        for fold in range(self.n_splits):
            is_test = folds == fold
            yield (
                np.flatnonzero(~(is_test | holdout.find_overlapping(is_test))),
                np.flatnonzero(is_test),
            )

    def _iter_forward_folds(
        self, groups: np.ndarray | None, starts: np.ndarray, ends: np.ndarray
    ) -> Iterator[Fold]:
        steps = np.unique(starts, return_inverse=True)[1]
        if groups is not None:
            # Groups that are consecutive in time are not split, if there are enough of them.
            order = np.argsort(starts, kind="stable")
            runs = np.cumsum(np.diff(groups[order], prepend=groups[order[0]]) != 0)
            if self.n_splits <= runs[-1] == groups.max():
                steps[order] = runs
        self._check_count(int(steps.max()) + 1, self.n_splits + 1, "points in time")
        blocks = steps * (self.n_splits + 1) // (steps.max() + 1)
        for block in range(1, self.n_splits + 1):
            test = np.flatnonzero(blocks == block)
            yield np.flatnonzero((blocks < block) & (ends < starts[test].min())), test

    def _check_count(self, count: int, min_count: int, description: str) -> None:
        if count < min_count:
            raise ValueError(
                f"n_splits={self.n_splits} needs at least {min_count} {description}, but the data"
                f" has {count}. Lower n_splits, or add data."
            )


def _read_split_input(X: Any) -> tuple[list[Any], SeriesInfo, np.ndarray | None]:
    """Return the arrays that identify the cases, their metadata, and their lengths."""
    if is_data_array(X) and "case" in X.dims[1:]:
        raise ValueError(
            f"To split X, 'case' must be its first dimension, got X.dims={X.dims}. Use"
            " X.transpose('case', ...)."
        )
    if isinstance(X, GraphBatch | SegmentBatch):
        return get_case_arrays(X), X.info, get_case_lengths(X.series)
    if len(getattr(X, "shape", ())) == 2:
        return [X if hasattr(X, "toarray") else np.asarray(X, float)], get_matrix_info(X), None
    series, info = read_series(X, allow_gaps=True)
    return [series], info, get_case_lengths(series)


def _compute_time_bounds(
    info: SeriesInfo, lengths: np.ndarray | None, case_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the times of each case's first and last sample, on one axis for all recordings."""
    if (timestamps := info.timestamps) is None:
        spans = compute_time_spans(info, lengths, info.recordings)
        return (np.arange(case_count),) * 2 if spans is None else (spans[:, 0], spans[:, 1] - 1)
    if (missing := np.flatnonzero(timestamps != timestamps)).size:
        raise ValueError(
            "forward=True requires a timestamp for every case, but the coordinate 'timestamp' of X"
            f" is missing for case {missing[0]}. Set the missing timestamps, or pass"
            " X.drop_vars('timestamp') to split in recording order."
        )
    is_temporal = timestamps.dtype.kind in "mM"
    starts = (timestamps - timestamps.min()) / (np.timedelta64(1, "s") if is_temporal else 1.0)
    if lengths is None:
        return starts, starts
    interval = 1 / info.sfreq if info.sfreq and is_temporal else 0.0
    ends = starts + (lengths - 1) * interval
    if (spans := compute_time_spans(info, lengths, recordings := get_recordings(info))) is None:
        return starts, ends
    # Numeric time stamps have no unit, and the rate may be unknown or irregular. So the time of a
    # last sample is extrapolated from the latest window of its recording that starts before it.
    codes = np.zeros(case_count, np.intp)
    if recordings is not None:
        codes = encode_values(recordings, case_count, "recording")[1]
    order = np.lexsort([spans[:, 0], codes])
    for cases in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        first_samples, last_samples = spans[cases, 0], spans[cases, 1] - 1
        if np.ptp(first_samples):
            sample_steps, time_steps = np.diff(first_samples), np.diff(starts[cases])
            interval = np.median(time_steps[sample_steps > 0] / sample_steps[sample_steps > 0])
            latest = np.searchsorted(first_samples, last_samples, "right") - 1
            ends[cases] = starts[cases][latest] + (last_samples - first_samples[latest]) * max(
                interval, 0
            )
    return starts, ends
