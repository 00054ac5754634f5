"""The validated input of `evaluate`: cases, targets, groups and folds."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..compose._adapters import supports_labelled_input
from ..data._info import SeriesInfo
from ..data._labels import check_case_order, encode_values
from ..data._reading import CheckedSeries, read_series, wrap_like_input
from ..data._series import Series, get_case_lengths, take_cases
from ..training._kfold import SeriesKFold
from ..training._splits import Fold, HoldOut, compute_time_spans, resolve_groups
from ..training._training_set import get_recordings
from ._study_targets import StudyTargets

_MAX_FOLDS, _MIN_GROUPS = 5, 3


@dataclass(frozen=True)
class Study:
    """The cases of a study, their targets and groups, and the splitter.

    Attributes
    ----------
    group_codes : ndarray of shape (n_cases,), or None
        Each case's group, as an integer from 0.
    cv : splitter, or list of pairs of indices
    """

    series: Series
    info: SeriesInfo
    targets: Any
    group_codes: np.ndarray | None
    cv: Any

    @cached_property
    def folds(self) -> list[Fold]:
        """The folds for the true targets."""
        return self.split_cases(self.targets.codes)

    @property
    def is_stratified(self) -> bool:
        """Whether the folds depend on the targets."""
        if isinstance(self.cv, SeriesKFold):
            return self.targets.is_stratified and not self.cv.forward
        return self.targets.is_stratified and "Stratified" in type(self.cv).__name__

    @cached_property
    def spans(self) -> np.ndarray | None:
        """The start and stop of each case, if the cases are windows of recordings."""
        return compute_time_spans(
            self.info, get_case_lengths(self.series), get_recordings(self.info)
        )

    @cached_property
    def sequences(self) -> list[list[np.ndarray]] | None:
        """For each group and each of its recordings, the case indices in time order.

        It is None if no metadata relates the cases, which are then independent.
        """
        info, n_cases = self.info, len(self.series)
        times = info.timestamps if info.starts is None else info.starts
        has_order = times is not None and (times != times[0]).any()
        if self.group_codes is None and info.recordings is None and not has_order:
            return None
        zeros, recordings = np.zeros(n_cases, int), get_recordings(info)
        groups = zeros if self.group_codes is None else self.group_codes
        codes = zeros if recordings is None else encode_values(recordings, n_cases, "recording")[1]
        order = np.lexsort([zeros if times is None else times, codes, groups])
        return [_split_at_changes(cases, codes) for cases in _split_at_changes(order, groups)]

    def split_cases(self, codes: np.ndarray) -> list[Fold]:
        """Return the folds of `cv` for a labelling."""
        strata, splits = self.targets.get_strata(codes), self.cv
        if isinstance(self.cv, SeriesKFold):
            # The strata are class labels, whatever the type of the target.
            info = replace(self.info, task="classification")
            splits = self.cv.split(CheckedSeries(self.series, info), strata)
        elif hasattr(self.cv, "get_n_splits"):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
                splits = list(self.cv.split(np.zeros(len(codes)), strata, self.group_codes))
        indices = np.arange(len(codes))
        return [(indices[train], indices[test]) for train, test in splits]

    def select_cases(self, indices: np.ndarray, model: Any) -> Any:
        """Return labelled cases if `model` supports labelled input, and arrays otherwise."""
        values = take_cases(self.series, indices)
        X = values if isinstance(values, np.ndarray) else list(values)
        has_metadata = self.info.is_labelled or self.group_codes is not None
        info = replace(self.info.take_cases(indices), is_labelled=has_metadata)
        return wrap_like_input(X, info) if supports_labelled_input(model) else X


def _split_at_changes(indices: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    return np.split(indices, np.flatnonzero(np.diff(keys[indices])) + 1)


def read_study(X: Any, y: Any, groups: Any, cv: Any, targets_type: type[StudyTargets]) -> Study:
    """Validate the arguments of `evaluate`, and reject folds that leak test data."""
    series, info = read_series(X, allow_gaps=True, training=True)
    check_case_order(y, info.ids, "y")
    targets = targets_type.from_y(y, len(series))
    group_codes = resolve_groups(groups, info, len(series))
    if groups is not None:
        distinct, indices = encode_values(groups, len(series), "groups")
        # Alignment and window starts keep referring to the groups stored in X.
        info = replace(info, groups=distinct[indices], domains=info.domains_or_groups)
    domains = info.domains_or_groups
    is_one_recording = info.starts is not None and (
        domains is None or len({*domains.tolist()}) == 1
    )
    if isinstance(cv, int | np.integer | None):
        default_fold_count = _MAX_FOLDS
        if group_codes is not None and not is_one_recording:
            _check_groups(group_codes, targets)
            default_fold_count = min(_MAX_FOLDS, group_codes.max() + 1)
        cv = SeriesKFold(int(default_fold_count if cv is None else cv))
    elif not hasattr(cv, "get_n_splits"):
        if not np.iterable(cv) or isinstance(cv, str):
            raise TypeError(
                f"cv must be a number of folds, a splitter or pairs of indices, got {cv!r}."
            )
        cv = list(cv)
    study = Study(series, info, targets, group_codes, cv)
    _check_folds(study)
    return study


def _check_groups(group_codes: np.ndarray, targets: Any) -> None:
    remedy = "Add groups or, for a single recording, pass cv=SeriesKFold(forward=True)."
    if (n_groups := group_codes.max() + 1) < _MIN_GROUPS:
        raise ValueError(
            f"groups must contain at least {_MIN_GROUPS} groups, got {n_groups}. {remedy}"
        )
    strata = targets.get_strata(targets.codes)
    group_counts = np.bincount(np.unique([strata, group_codes], axis=1)[0])
    if group_counts.min() < 2:
        label = targets.classes.tolist()[group_counts.argmin()]
        raise ValueError(
            f"groups has too few groups for y: the class {label!r} occurs in only one group, so it"
            f" is absent from the training set when that group is tested. {remedy}"
        )


def _check_folds(study: Study) -> None:
    codes, indices = study.targets.codes, np.arange(len(study.series))
    if len(study.folds) < 2 or not all(len(test) for _, test in study.folds):
        raise ValueError(
            "cv must yield at least two splits, each with test cases; got test sets of the sizes"
            f" {[len(test) for _, test in study.folds]}."
        )
    # SeriesKFold splits a group on purpose, in a single recording or forward in time.
    groups = None if isinstance(study.cv, SeriesKFold) else study.group_codes
    keys, key_name = (indices, "case") if groups is None else (groups, "group")
    windows = HoldOut(indices, np.zeros_like(codes), study.spans)
    for number, (train, test) in enumerate(study.folds):
        if len(np.unique(codes[train])) < 2:
            raise ValueError(
                f"The training set of fold {number} of cv has fewer than two classes or distinct"
                f" values of y: got {len(np.unique(codes[train]))} in {len(codes[train])} cases."
                " Use fewer folds in cv."
            )
        if len(np.intersect1d(keys[train], keys[test])):
            raise ValueError(
                f"cv puts a {key_name} in both the training and the test set of fold {number},"
                " which would inflate the score. Omit cv, or use a splitter of groups."
            )
        if windows.find_overlapping(np.isin(indices, test))[train].any():
            raise ValueError(
                f"The test windows of fold {number} of cv overlap its training windows, which would"
                " inflate the score. Omit cv, or use SeriesKFold."
            )
