"""Selection of a table's channels, and diagnostics of columns that may not be measurements."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data._sampling import is_contiguous
from ..utils._parameters import decode_text
from . import _heuristics
from ._columns import (
    CSV_OPTIONS_HINT,
    as_list,
    describe_first_text,
    get_column,
    normalize_text,
    read_numbers,
)
from ._times import contains_dates

# The names that pandas and polars assign to a column that has no header.
_NO_HEADER = re.compile(r"Unnamed: \d+|(_duplicated_\d+)?")
_NUMBER_AS_TEXT = r"\s*[-+\u2212(]?[\d.,'\s\u00a0\u202f]*\d([eE][-+]?\d+)?[-)]?\s*"


@dataclass(frozen=True)
class TableRows:
    """A table, the index that sorts it by time, and whether consecutive rows share a segment."""

    table: pd.DataFrame
    order: Any
    same_segment: np.ndarray
    assigned: list[Hashable]


@dataclass(frozen=True)
class ColumnDiagnostic:
    """The reason why a column may not be a channel, and the argument to suggest for it."""

    reason: str
    argument: str | None = None
    is_text: bool = False
    has_unparsed_numbers: bool = False


_TRIGGER = ColumnDiagnostic("is constant between pulses, so it may be a trigger or a marker")


def get_named_channels(rows: TableRows, channels: Any) -> dict[str, pd.Series]:
    """Return the columns that `channels` names."""
    names = as_list(channels)
    columns = [get_column(rows.table, name, "channels") for name in names]
    used = [*rows.assigned, *(column.name for column in columns)]
    if duplicates := [column.name for column in columns if used.count(column.name) > 1]:
        raise ValueError(
            f"The column {duplicates[0]!r} is passed twice, in channels= or in another argument."
            " Pass each column in one argument only."
        )
    if not columns:
        raise ValueError(
            f"channels={channels!r} selects no channel. Each channel needs a separate numeric"
            " column."
        )
    return dict(zip(map(decode_text, names), columns, strict=True))


def get_unassigned_columns(rows: TableRows) -> list[pd.Series]:
    """Return the columns that are not in ``rows.assigned``."""
    names = (name for name in rows.table.columns if name not in rows.assigned)
    return [get_column(rows.table, name, "channels") for name in names]


def _contains_numbers(column: pd.Series) -> bool:
    """Return whether `column` is numeric, or is text that contains formatted numbers."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    text = pd.Index(column.dropna().unique()).astype(str)
    is_number = text.str.fullmatch(_NUMBER_AS_TEXT) & (text.str.count(r"\.") < 2)
    return bool(is_number.any())


def _is_text(column: pd.Series) -> bool:
    return not contains_dates(column) and not _contains_numbers(column)


def _is_metadata(column: pd.Series, rows: TableRows) -> bool:
    """Return whether `column` is dates, a saved row index, or text constant in each segment."""
    if contains_dates(column):
        return True
    if _NO_HEADER.fullmatch(normalize_text(column.name)) and describe_first_text(column) is None:
        values = read_numbers(column)
        return bool(np.isnan(values).all() or (column.is_unique and (values % 1 == 0).all()))
    if _contains_numbers(column):
        return False
    return not np.diff(pd.factorize(column)[0][rows.order])[rows.same_segment].any()


def _concatenate_values(
    columns: list[pd.Series], tables: list[TableRows]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's finite values from all tables in time order, and their segment mask."""
    values = [
        read_numbers(column)[rows.order] for column, rows in zip(columns, tables, strict=True)
    ]
    same_segment = np.concatenate([np.append(False, rows.same_segment) for rows in tables])[1:]
    return _heuristics.drop_missing(np.concatenate(values), same_segment)


def _is_fluctuating(column: pd.Series, rows: TableRows) -> bool:
    first = slice(_heuristics.PREVIEW_ROWS)
    preview = read_numbers(column)[first if isinstance(rows.order, slice) else rows.order[first]]
    return _heuristics.is_fluctuating(preview, rows.same_segment[: _heuristics.PREVIEW_ROWS - 1])


def _classify_column(columns: list[pd.Series], tables: list[TableRows]) -> ColumnDiagnostic | None:
    """Return the diagnostic of one column over all tables, or None for a measurement."""
    for column in columns:
        if invalid_cell := describe_first_text(column):
            if _contains_numbers(column):
                return ColumnDiagnostic(
                    f"{invalid_cell}, which is not a number. {CSV_OPTIONS_HINT}",
                    has_unparsed_numbers=True,
                )
            changes_rarely = (
                not column.hasnans and np.mean(np.diff(pd.factorize(column)[0]) != 0) < 0.5
            )
            return ColumnDiagnostic(
                f"{invalid_cell}, which is not a number",
                "groups" if changes_rarely else None,
                is_text=True,
            )
    if _is_fluctuating(columns[0], tables[0]):
        return None
    values, same_segment = _concatenate_values(columns, tables)
    if _heuristics.is_trigger(values, sum(map(len, columns))):
        return _TRIGGER
    if sign := _heuristics.get_count_direction(values, same_segment):
        direction = "increases" if sign > 0 else "decreases"
        reason = f"{direction} monotonically, so it may be a time index, a counter or a total"
        return ColumnDiagnostic(
            reason, "time" if sign > 0 and _heuristics.is_valid_time(values, same_segment) else None
        )
    if _heuristics.is_id(values, same_segment):
        return ColumnDiagnostic(
            "is constant within each block of rows, so it may be an id", "groups"
        )
    return None


def _select_time_column(columns: list[pd.Series]) -> pd.Series | None:
    """Return the column ranked first by: Unix time, time gaps, not a row count, uniform steps."""

    def compute_priority(column: pd.Series) -> tuple[bool, bool, bool, float]:
        values = read_numbers(column.dropna())
        steps = np.diff(values)
        has_time_gaps, step_variation = (
            not is_contiguous(steps).all(),
            steps.std() / np.abs(steps).mean(),
        )
        return (
            _heuristics.is_unix(values),
            has_time_gaps,
            not _heuristics.is_row_count(values),
            -step_variation,
        )

    return max(columns, key=compute_priority, default=None)


def find_time_column(columns: list[pd.Series], rows: TableRows) -> pd.Series | None:
    """Return the numeric column among `columns` that is a valid time index, or None."""
    numeric = [column for column in columns if column.dtype.kind in "iuf"]
    diagnostics = [(column, _classify_column([column], [rows])) for column in numeric]
    return _select_time_column(
        [
            column
            for column, diagnostic in diagnostics
            if diagnostic and diagnostic.argument == "time"
        ]
    )


def _is_group_candidate(column: pd.Series, labels: np.ndarray) -> bool:
    """Return whether `column` has several values and does not map one-to-one to `labels`."""
    codes, distinct = pd.factorize(column)
    changes = np.append(True, (np.diff(codes) != 0) | (np.diff(labels) != 0))
    pairs = np.unique([codes[changes], labels[changes]], axis=1)
    is_label = pairs.shape[1] == len(np.unique(pairs[0])) == len(np.unique(pairs[1]))
    return len(distinct) > 1 and not is_label and not column.hasnans and changes.mean() <= 0.5


def choose_default_channels(
    tables: list[TableRows], *, needs_time: bool, labels: list[np.ndarray] | None = None
) -> list[dict[str, pd.Series]]:
    """Return each table's channels, or raise one `ValueError` with all column diagnostics.

    Parameters
    ----------
    tables : list of TableRows
    needs_time : bool
        Whether the tables have no time index, so that the error suggests ``time=``.
    labels : list of ndarray, optional
        The label code of each row. If passed, the error suggests ``groups=``.
    """
    candidates: list[dict[str, pd.Series]] = []
    group_columns: dict[str, ColumnDiagnostic] = {}
    for i, rows in enumerate(tables):
        candidates.append({})
        for column in get_unassigned_columns(rows):
            name = normalize_text(column.name)
            if not _is_metadata(column, rows):
                candidates[-1][str(column.name) if name in candidates[-1] else name] = column
            elif labels and _is_text(column) and _is_group_candidate(column, labels[i]):
                group_columns[name] = ColumnDiagnostic(
                    "is text that may identify groups, such as subjects", "groups", is_text=True
                )
    names = list(dict.fromkeys(name for columns in candidates for name in columns))
    if not names:
        raise ValueError(
            f"The table has no channel among its columns {list(tables[0].table.columns[:20])}."
            " Each channel needs a separate numeric column."
        )

    diagnostics, suggestions = dict(group_columns), {"groups": [*group_columns], "time": []}
    for name in names:
        table_indices = [i for i, columns in enumerate(candidates) if name in columns]
        diagnostic = _classify_column(
            [candidates[i][name] for i in table_indices], [tables[i] for i in table_indices]
        )
        # A table's only column is always its channel.
        if diagnostic is None or (len(names) == 1 and not group_columns):
            continue
        diagnostics[name] = diagnostic
        if len(table_indices) < len(tables):
            continue
        if diagnostic.argument == "time" and needs_time:
            suggestions["time"].append(name)
        versions = [columns[name] for columns in candidates]
        if (
            diagnostic.argument == "groups"
            and labels
            and any(map(_is_group_candidate, versions, labels))
        ):
            suggestions["groups"].append(name)
    if not diagnostics:
        return candidates
    time_index = _select_time_column(
        [candidates[0][name].rename(name) for name in suggestions["time"]]
    )
    channels = [name for name in names if name not in diagnostics]
    raise _make_diagnostic_error(
        diagnostics,
        channels,
        None if time_index is None else time_index.name,
        suggestions["groups"],
    )


def reject_triggers(names: list[str], recordings: list[np.ndarray]) -> None:
    """Raise `ValueError` for trigger channels that are not typed as such, as in EDF files."""
    diagnostics, same_segment = {}, np.ones(_heuristics.PREVIEW_ROWS, bool)
    for i, name in enumerate(names):
        preview = recordings[0][i, : _heuristics.PREVIEW_ROWS]
        if not _heuristics.is_fluctuating(preview, same_segment[: len(preview) - 1]):
            values = np.concatenate([recording[i] for recording in recordings])
            if _heuristics.is_trigger(values, len(values), is_scaled=True):
                diagnostics[name] = _TRIGGER
    if 0 < len(diagnostics) < len(names):
        raise _make_diagnostic_error(
            diagnostics, [name for name in names if name not in diagnostics], None, []
        )


def _make_diagnostic_error(
    diagnostics: dict[str, ColumnDiagnostic], channels: list[str], time: Any, groups: list[str]
) -> ValueError:
    unparsed = [name for name, diagnostic in diagnostics.items() if diagnostic.has_unparsed_numbers]
    if not channels and not unparsed:
        # No other channel exists, so monotonic columns are probably measurements.
        channels = [name for name in diagnostics if name not in (time, *groups[:1])]
    arguments = [f"channels={channels}"]
    arguments += [] if time is None else [f"time={time!r}"]
    arguments += [f"groups={name!r}" for name in groups[:1]]
    text_columns = [name for name, diagnostic in diagnostics.items() if diagnostic.is_text]
    value_columns = [*channels, *unparsed]
    pivot_advice = (
        f"\nIf {text_columns[0]!r} names the channel of each row, pivot the table instead, with"
        f" columns={text_columns[0]!r}, values={value_columns[0]!r}."
        if text_columns and len(value_columns) == 1
        else ""
    )
    reasons = "".join(
        f"\n  {name!r} {diagnostic.reason}." for name, diagnostic in diagnostics.items()
    )
    remedy = (
        f"\nConvert the columns {unparsed} to numbers to use them as channels." if unparsed else ""
    )
    if channels or not unparsed:
        remedy += (
            "\nPass these arguments, and add to channels= any numeric column above that is a"
            f" measurement:\n  {', '.join(arguments)}"
        )
    return ValueError(
        "Some columns may not be measurements, and could leak the labels to a"
        f" model:{reasons}{pivot_advice}{remedy}"
    )
