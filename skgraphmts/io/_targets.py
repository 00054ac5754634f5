"""Continuous targets along a recording, and their summary per window."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..training._continuous_target import convert_to_float
from ..utils._memory import compute_chunk_size
from ._columns import CSV_OPTIONS_HINT, describe_first_text, read_numbers
from ._mne import is_raw
from ._sources import Signal
from ._tracks import check_track_length, is_scalar_like

SUMMARIES = ("last", "first", "center", "mean")


@dataclass(frozen=True)
class ColumnNames:
    """The columns of several targets."""

    names: tuple[Any, ...]

    @classmethod
    def from_labels(cls, labels: Any, source: Any) -> Any:
        """Wrap `labels` if it lists columns of `source`, a table or Raw or a collection of them."""
        if not (isinstance(labels, list) and labels and all(map(np.isscalar, labels))):
            return labels
        is_collection = isinstance(source, list | tuple | Mapping) and len(source)
        first = (
            next(iter(source.values() if isinstance(source, Mapping) else source))
            if is_collection
            else source
        )
        names = first.ch_names if is_raw(first) else getattr(first, "columns", ())
        columns = {name for name in names if isinstance(name, str)}
        # A list that cannot be a label for each table has a mistyped name, which is reported later.
        min_matches = len(labels) if len(labels) == len(source) else 1
        return cls(tuple(labels)) if len(columns.intersection(labels)) >= min_matches else labels


def _get_channel_names(source: Any) -> list[str]:
    return source.ch_names if is_raw(source) else getattr(source, "names", None) or []


def _check_channels_exist(names: list[Any], available: list[str]) -> None:
    if missing := [name for name in names if name not in available]:
        raise ValueError(f"labels names {missing}, but the channels are {available[:20]}.")


def check_target_channel(source: Any, labels: Any) -> None:
    """Raise `ValueError` if a string regression target is not a channel of a Raw or `Signal`."""
    available = _get_channel_names(source)
    if available and isinstance(labels, str) and labels != "annotations":
        _check_channels_exist([labels], available)


def read_target_channels(source: Any, labels: Any) -> pd.DataFrame | None:
    """Return the channels of a Raw or `Signal` that `labels` names, or None if it names none."""
    available = _get_channel_names(source)
    if isinstance(labels, ColumnNames):
        names = list(labels.names)
        _check_channels_exist(names, available)
    elif isinstance(labels, str) and labels != "annotations" and labels in available:
        names = [labels]
    else:
        if isinstance(labels, str) and labels.casefold() in map(str.casefold, available):
            _check_channels_exist([labels], available)  # A misspelled channel is no class label.
        return None
    if isinstance(source, Signal):
        values = source.select_channels(names).read(0, source.shape[1])
    else:
        values = source.get_data([*map(available.index, names)], verbose=False)
    table = pd.DataFrame(values.T, columns=names)
    with np.errstate(invalid="ignore"):
        is_integer = (values % 1 == 0).all()
    return table.astype(np.int64) if is_integer else table


def _read_target_column(values: Any) -> np.ndarray:
    if getattr(values, "dtype", np.dtype(float)).kind in "mM":
        return convert_to_float(np.asarray(values), "labels", "time point")
    column = pd.Series(values, copy=False)
    if invalid_cell := describe_first_text(column):
        raise ValueError(
            f"labels {invalid_cell}, but regression needs numbers. {CSV_OPTIONS_HINT} or, if these"
            " are classes, pass task='classification'."
        )
    return read_numbers(column).astype(np.float64, copy=False)


def infer_task(y: Any) -> str | None:
    """Return the task that the type of `y` implies, or None for integer values or no `y`."""
    if y is None:
        return None
    values = np.asarray(y)
    if values.ndim > 1 or (values.dtype.kind == "f" and (values % 1 > 0).any()):
        return "regression"
    return "classification" if values.dtype.kind in "bUSO" else None


def is_continuous_label(source: Any, length: int) -> bool:
    """Return whether labels are several columns, or non-integers that vary in most windows."""
    if is_scalar_like(source):
        return False
    if isinstance(source, pd.DataFrame) and source.shape[1] > 1:
        return True
    if isinstance(source, pd.Series) and source.dtype.kind in "iu":
        return False
    values = np.asarray(source)
    if values.ndim == 2 and values.shape[1] > 1:
        return values.dtype.kind in "iuf" and not np.isin(values, (0, 1)).all()
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else np.zeros(1)
    return bool((finite % 1).any() and np.count_nonzero(np.diff(finite)) * length > len(values))


@dataclass(frozen=True)
class TargetTrack:
    """Targets as ``(n_values, n_targets)``; each row covers `label_length` time points."""

    values: np.ndarray
    label_length: int
    is_vector: bool
    names: list[Any] | None = None

    @classmethod
    def from_values(cls, source: Any, shape: tuple[int, int], label_length: int) -> "TargetTrack":
        """Read one number for a recording of `shape`, or one row per `label_length` time points."""
        if is_scalar_like(source):
            return cls(_read_target_column([source])[:, None], shape[1], True)
        table = source if isinstance(source, pd.DataFrame | pd.Series) else np.asarray(source)
        check_track_length(table, shape, "labels", label_length, max_ndim=2)
        is_vector = table.ndim == 1
        columns = [table] if is_vector else [column for _, column in pd.DataFrame(table).items()]
        return cls(
            np.column_stack([*map(_read_target_column, columns)]),
            label_length,
            is_vector,
            list(table) if isinstance(table, pd.DataFrame) else None,
        )

    def get_window_targets(self, starts: np.ndarray, length: int, summary: str) -> np.ndarray:
        """Return each window's targets, or NaN where the values for `summary` are missing."""
        # An incomplete last run of time points may have no value.
        values = np.vstack([self.values, np.full(self.values.shape[1], np.nan)])
        if summary != "mean":
            offset = {"first": 0, "center": length // 2, "last": length - 1}[summary]
            return values[(starts + offset) // self.label_length]
        windows = np.lib.stride_tricks.sliding_window_view(
            np.arange(starts.max(initial=0) + length) // self.label_length, length
        )
        means = np.empty((len(starts), values.shape[1]))
        for chunk in np.array_split(
            np.arange(len(starts)), 1 + len(starts) * length // compute_chunk_size(1, 1 / 128)
        ):
            targets = values[windows[starts[chunk]]]
            counts = np.isfinite(targets).sum(axis=1)
            means[chunk] = np.nansum(targets, axis=1) / np.where(counts, counts, np.nan)
        return means
