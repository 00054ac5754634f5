"""Conversion of nested tables, wide tables and collections of tables to one long table."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._columns import as_table, normalize_text

#: The names of the columns that these functions add.
CASE, TIME = "(case)", "(time)"

_NUMBER = r"-?\d+(?:\.\d+)?"
_MARKED_TIME = re.compile(rf"(?i)(?<![^\W\d_])(?:t|time|step)[_ ]?({_NUMBER})")
# A minus or a dot directly after a letter or a digit is a separator: "x-1", "ch1.5".
_ANY_NUMBER = re.compile(rf"(?<![^\W_])(?<!\.)({_NUMBER})|(\d+)")
_SEPARATORS = " _-.,:/()[]"


def join_tables(tables: Any) -> pd.DataFrame | None:
    """Stack a list or a dict of tables, with each one's index or key in the column `CASE`."""
    if not isinstance(tables, list | tuple | Mapping) or not len(tables):
        return None
    frames: dict[Any, pd.DataFrame] = {}
    for key, table in tables.items() if isinstance(tables, Mapping) else enumerate(tables):
        if (frame := as_table(table)) is None:
            return None
        first = next(iter(frames.values()), frame)
        if mismatched := [*first.columns.symmetric_difference(frame.columns, sort=False)]:
            raise ValueError(
                f"The table {key!r} and the table {next(iter(frames))!r} differ in the columns"
                f" {mismatched}. All tables must have the same columns."
            )
        frames[key if np.isscalar(key) else str(key)] = frame
    keys = pd.Index(list(frames)).repeat([*map(len, frames.values())])
    return pd.concat(frames.values()).assign(**{CASE: keys})


def _is_series(cell: Any) -> bool:
    return isinstance(cell, pd.Series | np.ndarray | list)


def find_nested_columns(table: pd.DataFrame) -> list[Hashable]:
    """Return the columns whose cells each contain a series, as in sktime's nested frames."""
    is_object = table.dtypes.to_numpy() == np.dtype(object)
    return [table.columns[i] for i in np.flatnonzero(is_object) if _is_series(table.iat[0, i])]


def expand_nested_columns(
    table: pd.DataFrame, nested: list[Hashable], add_time: bool
) -> pd.DataFrame:
    """Expand each cell to one row per time point. With `add_time`, its index becomes `TIME`."""
    sizes = np.array([[len(c) if _is_series(c) else 0 for c in table[name]] for name in nested])
    if (is_invalid := (sizes != sizes[0]) | (sizes == 0)).any():
        row = is_invalid.any(axis=0).argmax()
        raise ValueError(
            f"The series in row {table.index[row]} have the lengths {sizes[:, row].tolist()}. The"
            " channels of a case must have equal, non-zero lengths: resample or pad them."
        )
    long = table.drop(columns=nested).take(np.repeat(np.arange(len(table)), sizes[0]))
    for name in nested:
        long[name] = np.concatenate([np.asarray(cell) for cell in table[name]])
    if add_time:
        cells = table[nested[0]]
        times = [c.index if isinstance(c, pd.Series) else pd.RangeIndex(len(c)) for c in cells]
        long[TIME] = times[0].append(times[1:])
    return long


def _split_name(name: Hashable, pattern: re.Pattern[str] | None) -> tuple[str, float] | None:
    """Parse the channel and the time from the name of a wide table's column."""
    if isinstance(name, tuple):
        times = [part for part in name if re.fullmatch(_NUMBER, str(part))]
        others = [str(part) for part in name if not times or part is not times[-1]]
        return (" ".join(others), float(times[-1])) if times else None
    text = normalize_text(name)
    if pattern:
        match = pattern.fullmatch(text)
        return (match.groupdict().get("channel", "value"), float(match["time"])) if match else None
    if not (matches := [*_MARKED_TIME.finditer(text)] or [*_ANY_NUMBER.finditer(text)]):
        return None
    match = matches[-1]
    parts = (text[: match.start()].strip(_SEPARATORS), text[match.end() :].strip(_SEPARATORS))
    return "_".join(filter(None, parts)) or "value", float(match[match.lastindex or 0])


def is_template(time: Any) -> bool:
    """Return whether `time` is a template for the column names of a wide table."""
    return isinstance(time, str) and "{time}" in time


def _find_series(names: list[Hashable], template: str | None) -> dict[str, dict[float, Hashable]]:
    """Return the column of each channel at each time."""
    pattern = None
    if template:
        escaped = re.escape(template).replace(r"\{channel\}", "(?P<channel>.+?)")
        pattern = re.compile(escaped.replace(r"\{time\}", f"(?P<time>{_NUMBER})"))
    series: dict[str, dict[float, Hashable]] = {}
    for name in names:
        parsed = _split_name(name, pattern)
        if parsed and series.setdefault(parsed[0], {}).setdefault(parsed[1], name) != name:
            raise ValueError(
                f"Two columns contain {parsed[0]!r} at {parsed[1]:g}:"
                f" {series[parsed[0]][parsed[1]]!r} and {name!r}. Rename {name!r}."
            )
    for channel, columns in series.items():  # pandas reads a repeated header as x, x.1, x.2.
        if channel in names and columns.get(1) == f"{channel}.1":
            columns.setdefault(0, channel)
    series = {channel: columns for channel, columns in series.items() if len(columns) > 1}
    if not series:
        raise ValueError(
            "Each case has one row, but no column names contain a time index, such as x_0, x_1,"
            f" y_0, y_1; the columns include {names[:20]}. For a long table, case= must name the"
            " columns that identify a case. For a wide table, rename the columns, or pass a"
            " template such as time='{channel}_t{time}'."
        )
    channel, columns = next(iter(series.items()))
    example = next(iter(columns.values()))
    is_ambiguous = re.search(r"\d", channel) and not _MARKED_TIME.search(str(example))
    if is_ambiguous and len(series) > len(columns) and not template and isinstance(example, str):
        raise ValueError(
            f"In column names such as {example!r}, it is ambiguous which number is the time. Pass"
            " a template, such as time='{channel}_{time}' or time='{time}_{channel}'."
        )
    return series


def convert_wide_to_long(
    table: pd.DataFrame, assigned: list[Hashable], template: str | None
) -> pd.DataFrame:
    """Convert a table with a column per channel and time to one with a row per time point."""
    series = _find_series([name for name in table.columns if name not in assigned], template)
    times = sorted({time for columns in series.values() for time in columns})
    for channel, columns in series.items():
        if missing := [time for time in times if time not in columns]:
            raise ValueError(
                f"The table has no column for {channel!r} at the time {missing[0]:g}, which other"
                " channels have. Add one, or drop that channel's columns."
            )
    blocks = {name: table[[columns[t] for t in times]] for name, columns in series.items()}
    # A shorter case leaves its last cells empty.
    has_value = np.any([block.notna() for block in blocks.values()], axis=0)
    is_kept = np.logical_or.accumulate(has_value[:, ::-1], axis=1)[:, ::-1]
    is_kept[:, 0] = True
    rows, points = np.nonzero(is_kept)
    used = {name for columns in series.values() for name in columns.values()}
    long = table.iloc[rows, [name not in used for name in table.columns]]
    long.columns = [name[0] if isinstance(name, tuple) else name for name in long.columns]
    values = {name: block.to_numpy()[is_kept] for name, block in blocks.items()}
    return long.assign(**values, **{TIME: np.array(times)[points]})
