"""Loading, validation and splitting of benchmark datasets."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from ..compose._adapters import supports_labelled_input
from ..data._info import NO_INFO, SeriesInfo, resolve_rate
from ..data._labels import check_case_order, check_groups, encode_labels
from ..data._reading import CheckedSeries, read_series, wrap_like_input
from ..data._series import Series, take_cases
from ..data._validation import join_series
from ..datasets import CATALOGUE, find_datasets, load_dataset
from ..io._result import LabelledSeries
from ..training._continuous_target import encode_continuous_target
from ..training._kfold import SeriesKFold
from ..training._splits import resolve_groups
from ..training._targets import resolve_task
from ..utils._description import compute_digest
from ._migrations import find_legacy_resamples
from ._models import seed_splitter

_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class DatasetCases:
    """All cases of a dataset. In regression, `classes` are the distinct targets."""

    series: Series
    classes: np.ndarray
    codes: np.ndarray
    groups: np.ndarray | None
    info: SeriesInfo = NO_INFO
    task: str = "classification"

    @classmethod
    def from_arrays(
        cls, series: Series, y: Any, groups: Any, info: SeriesInfo, task: str
    ) -> "DatasetCases":
        """Validate and encode the targets `y` for `task`."""
        if task != "regression" and resolve_task("auto", y) == "regression":
            raise ValueError(
                "y is continuous, but the models are classifiers. Pass task='regression', or"
                " --task regression on the command line."
            )
        encode = encode_continuous_target if task == "regression" else encode_labels
        return cls(series, *encode(y, len(series)), groups, info, task)

    @property
    def strata(self) -> np.ndarray:
        """The codes by which folds are stratified; all zero in regression."""
        return np.zeros_like(self.codes) if self.task == "regression" else self.codes

    def take_cases(self, indices: np.ndarray, estimator: Any) -> Any:
        """Return a copy of the cases at `indices`, labelled if `estimator` supports that."""
        cases = take_cases(self.series, indices)
        X = np.asarray(cases) if isinstance(cases, np.ndarray) else [*map(np.array, cases)]
        return (
            wrap_like_input(X, self.info.take_cases(indices))
            if supports_labelled_input(estimator)
            else X
        )

    @property
    def n_bytes(self) -> int:
        """The total size of the series in bytes."""
        return sum(case.nbytes for case in self.series)


@dataclass(frozen=True)
class Split:
    """The training and test indices of one resample, and a hash of them and of the data."""

    train: np.ndarray
    test: np.ndarray
    fingerprint: str


@dataclass(frozen=True)
class Dataset:
    """The source of a dataset: `arrays` or, if that is None, `name` in `data_dir`."""

    name: str
    arrays: Any
    data_dir: str | os.PathLike[str] | None
    sfreq: float | None
    task: str

    def is_available(self) -> bool:
        """Return whether `name` is in the catalogue or in `data_dir`."""
        return self.name in CATALOGUE or (
            self.data_dir is not None and self.name in find_datasets(self.data_dir)
        )

    def load(
        self, resamples: int, cv: Any, stored_splits: Collection[tuple[int, str]]
    ) -> tuple[DatasetCases, list[Split]]:
        """Read, validate and split the cases.

        `stored_splits` has the index and the fingerprint of each split with results.
        """
        arrays = load_dataset(self.name, self.data_dir) if self.arrays is None else self.arrays
        if isinstance(arrays, LabelledSeries):
            arrays = arrays.X, arrays.y, arrays.groups
        if not isinstance(arrays, tuple | list) or len(arrays) not in (2, 3, 4):
            received = (
                f"{len(arrays)} items"
                if isinstance(arrays, tuple | list)
                else type(arrays).__name__
            )
            raise TypeError(
                "A value of datasets must be (X, y), (X, y, groups) or (X_train, y_train, X_test,"
                f" y_test), got {received}."
            )
        if len(arrays) == 4:
            cases, n_train = _concatenate_sets(*arrays, task=self.task)
            if cv is None:
                if resamples != 1 and cases.groups is not None:
                    raise ValueError(
                        f"resamples={resamples} would split the groups between the training and the"
                        " test set. Pass resamples=1, and use cv to repeat a run."
                    )
                return cases, self._make_resample_splits(cases, n_train, resamples, stored_splits)
        else:
            series, info = read_series(arrays[0], allow_gaps=True)
            check_case_order(arrays[1], info.ids, "y")
            groups = resolve_groups(arrays[2] if len(arrays) == 3 else None, info, len(series))
            cases = DatasetCases.from_arrays(series, arrays[1], groups, info, self.task)
        if resamples != 1:
            raise ValueError(
                f"resamples={resamples} requires a training and a test set, but the dataset has no"
                " test set. To repeat folds, use RepeatedStratifiedKFold as cv."
            )
        return cases, self._make_splits(cases, _make_fold_indices(cases, cv))

    def _make_resample_splits(
        self,
        cases: DatasetCases,
        n_train: int,
        resamples: int,
        stored_splits: Collection[tuple[int, str]],
    ) -> list[Split]:
        if cases.task == "regression":
            return self._make_splits(
                cases, _make_resample_indices(cases.strata, n_train, resamples, stratify=False)
            )
        # Classes are shuffled in sorted order, and tsml-eval reads labels in lower case.
        strata = cases.codes
        if cases.classes.dtype.kind == "U":
            strata = np.unique(np.strings.lower(cases.classes), return_inverse=True)[1][strata]
        if not np.array_equal(strata, cases.codes):

            def make_legacy_splits(n_splits: int) -> list[Split]:
                return self._make_splits(
                    cases, _make_resample_indices(cases.codes, n_train, n_splits)
                )

            if splits := find_legacy_resamples(
                self.name, make_legacy_splits, resamples, stored_splits
            ):
                return splits
        return self._make_splits(cases, _make_resample_indices(strata, n_train, resamples))

    def _make_splits(self, cases: DatasetCases, indices: list[Any]) -> list[Split]:
        rate = None if self.sfreq is None else float(self.sfreq)
        data_digest = compute_digest(
            *cases.series, cases.classes.tolist(), cases.codes, cases.groups, rate
        )
        if cases.info.is_labelled:
            metadata = [getattr(cases.info, field.name) for field in fields(SeriesInfo)]
            resolve_rate(rate, cases.info)
            data_digest = compute_digest(
                data_digest, *(v.tolist() if hasattr(v, "tolist") else v for v in metadata)
            )
        case_indices = np.arange(len(cases.codes))
        pairs = [(case_indices[train], case_indices[test]) for train, test in indices]
        if not pairs or not all(len(train) and len(test) for train, test in pairs):
            raise ValueError(
                "cv must yield at least one split, with non-empty training and test sets; got the"
                f" (training, test) sizes {[(len(train), len(test)) for train, test in pairs]}."
            )
        if any(len(np.intersect1d(train, test)) for train, test in pairs):
            raise ValueError(
                "cv yields a split with a case in both the training and the test set. The number"
                " of shared cases in each split must be 0, got"
                f" {[len(np.intersect1d(*pair)) for pair in pairs]}."
            )
        return [
            Split(train, test, compute_digest(data_digest, train, test)) for train, test in pairs
        ]


def _concatenate_sets(
    X_train: Any, y_train: Any, X_test: Any, y_test: Any, *, task: str
) -> tuple[DatasetCases, int]:
    train, info = read_series(X_train, allow_gaps=True)
    test, test_info = read_series(X_test, info, "the training set's model", allow_gaps=True)
    series_sets = [train, test]
    per_case: dict[str, Any] = {}
    for name, values in info.get_case_fields().items():
        # A test set without this coordinate is one additional group or recording.
        test_values = getattr(test_info, name)
        if test_values is None and name in ("groups", "recordings"):
            test_values = ["test set"] * len(test)
        if test_values is not None and name != "starts":
            values, test_values = values.astype(str), np.asarray(test_values).astype(str)
        per_case[name] = None if test_values is None else np.concatenate([values, test_values])
    info = replace(info, **per_case)
    for name, series, y in zip(("training", "test"), series_sets, (y_train, y_test), strict=True):
        if y is None or len(y) != len(series):
            raise ValueError(
                f"y of the {name} set must have {len(series)} labels, one per case, got"
                f" {None if y is None else len(y)}."
            )
    labels = [label for y in (y_train, y_test) for label in np.asarray(y, object).tolist()]
    series = join_series(series_sets)
    groups = check_groups(info.groups, len(series))
    cases = DatasetCases.from_arrays(series, np.array(labels, object), groups, info, task)
    return cases, len(train)


def _make_resample_indices(
    codes: np.ndarray, n_train: int, resamples: int, stratify: bool = True
) -> list[Any]:
    """Return the indices of the original split, followed by those of tsml-eval's resamples."""
    indices = [np.split(np.arange(len(codes)), [n_train])]
    if resamples > 1:
        from aeon.benchmarking.resampling import (
            resample_data_indices,
            stratified_resample_data_indices,
        )

        train, test = np.split(codes, [n_train])
        if set(train) != set(test):
            raise ValueError(
                f"resamples={resamples} requires every class in both the training and the test set,"
                f" but the class indices {np.setxor1d(train, test).tolist()} of y occur in only one"
                " set. Pass resamples=1, or use cv."
            )
        draw = stratified_resample_data_indices if stratify else resample_data_indices
        indices += [draw(train, test, i) for i in range(1, resamples)]
    return indices


def _make_fold_indices(cases: DatasetCases, cv: Any) -> list[Any]:
    if cv is None or isinstance(cv, Integral):
        splitter_class = StratifiedKFold if cases.groups is None else StratifiedGroupKFold
        n_folds = _DEFAULT_FOLDS if cv is None else int(cv)
        cv = (
            SeriesKFold(n_folds)
            if cases.info.is_labelled
            else splitter_class(n_folds, shuffle=True)
        )
    if isinstance(cv, SeriesKFold):
        info = replace(cases.info, task="classification")  # The strata are class labels.
        return list(cv.split(CheckedSeries(cases.series, info), cases.strata, cases.groups))
    if not hasattr(cv, "get_n_splits"):
        return list(cv)
    return list(seed_splitter(cv).split(np.zeros(len(cases.codes)), cases.strata, cases.groups))


def resolve_datasets(datasets: Any, data_dir: Any, sfreq: Any, task: str) -> list[Dataset]:
    """Convert `datasets`, a name, a list of names or a dict of arrays, to `Dataset` objects."""
    if not isinstance(datasets, Mapping):
        names = [datasets] if isinstance(datasets, str) else list(datasets)
        if not all(isinstance(name, str) for name in names):
            raise TypeError(
                "datasets must be names, or a dict such as dict(name=(X, y, groups)), got items of"
                f" the types {sorted({type(name).__name__ for name in names})}."
            )
        datasets = dict.fromkeys(names)
    if not datasets:
        raise ValueError("datasets is empty. Pass a name such as 'BasicMotions', or a dict.")
    rates = sfreq if isinstance(sfreq, Mapping) else dict.fromkeys(datasets, sfreq)
    if unknown := [name for name in rates if name not in datasets]:
        raise ValueError(f"sfreq has the key {unknown[0]!r}, which is not in datasets.")
    resolved = []
    for name, arrays in datasets.items():
        rate = rates.get(name)
        if rate is None and arrays is None and name in CATALOGUE:
            rate = CATALOGUE[name].sfreq
        resolved.append(Dataset(name, arrays, data_dir, rate, task))
    return resolved
