"""The time index of a table that contains a continuous recording."""

import logging
import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data._sampling import find_off_rate_spans, is_contiguous, measure_rate
from . import _heuristics
from ._channels import TableRows, find_time_column, get_named_channels, get_unassigned_columns
from ._columns import get_column
from ._daylight_saving import check_repeated_hour
from ._sources import Signal
from ._time_steps import compute_time_steps
from ._times import contains_dates, read_times
from ._tracks import Track

_LOG = logging.getLogger("skgraphmts")
# A longer run of empty rows is missing data, not blank lines of a spreadsheet.
_MAX_BLANK_ROWS = 3
_MIN_ROWS_FOR_RATE = 100
# Matches whole words of a column name in snake case or camel case.
_TIME_NAME = re.compile(
    r"^(?i:t|ts|s|ms|us|ns)(\b|_[mun]?s$)|((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(date|unix|up|run|sys)?time(stamp|step)?s?|(m|u|n|milli|micro|nano)?sec(ond)?s?"
    r"|stamps?|clock|elapsed|millis)(?![a-z])"
)


class TimeIndex(NamedTuple):
    """A table's times, and a mask of the steps between rows that are not time gaps."""

    times: pd.Index
    contiguous: np.ndarray


def find_filled_rows(table: pd.DataFrame, has_roles: bool) -> np.ndarray | None:
    """Return a mask of the rows that are not blank lines of the file, or None to keep all.

    In a table that has only channel columns, an empty row is a time point without values.
    """
    if not table.iloc[:, 0].hasnans or table.index.dtype.kind in "mM":
        return None
    if not has_roles and all(dtype.kind in "iuf" for dtype in table.dtypes):
        return None
    is_empty = table.isna().all(axis=1).to_numpy()
    runs = np.cumsum(~is_empty)
    is_blank = is_empty & (np.bincount(runs, is_empty)[runs] <= _MAX_BLANK_ROWS)
    return ~is_blank if is_blank.any() and not is_blank.all() else None


def _read_date_columns(
    table: pd.DataFrame, assigned: list[Hashable], exact: bool
) -> list[pd.Index]:
    """Read the columns and index levels that contain dates or durations."""
    index = table.index
    levels = [pd.Series(index.get_level_values(i)) for i in range(index.nlevels)]
    columns = [column for name, column in table.items() if name not in assigned]
    dated = [column for column in (*levels, *columns) if contains_dates(column)]
    candidates = []
    for column in dated:
        with suppress(ValueError):
            candidates.append(read_times(column, exact=exact))
    if dated and not candidates:
        read_times(dated[0], exact=exact)  # This raises the error.
    days = [
        entry for entry in candidates if entry.dtype.kind == "M" and entry.equals(entry.normalize())
    ]
    hours = [
        entry
        for entry in candidates
        if entry.dtype.kind == "m" and entry.max() < pd.Timedelta(days=1)
    ]
    if (
        len(candidates) == 2 and len(days) == len(hours) == 1
    ):  # Separate date and time-of-day columns.
        return [days[0] + hours[0]]
    return candidates


def read_time_index(
    table: pd.DataFrame, time: Any, assigned: list[Hashable], exact: bool
) -> TimeIndex | None:
    """Read the column `time`, or by default the date column with the finest resolution."""
    if time is None:
        candidates = _read_date_columns(table, assigned, exact)
    else:
        candidates = [read_times(get_column(table, time, "time"), exact=exact)]
    steps = [compute_time_steps(times) for times in candidates]
    n_changes = [np.count_nonzero(np.abs(entry) > 0) for entry in steps]
    if not any(n_changes):
        return None
    finest = int(np.argmax(n_changes))
    if np.count_nonzero(steps[finest] < 0) > max(0.9 * n_changes[finest], 2):
        raise ValueError(
            f"The times in {candidates[finest].name or 'the index'!r} are in descending order."
            " Reverse the rows with df[::-1]."
        )
    contiguous = is_contiguous(steps[finest])
    for times, other in zip(candidates, steps, strict=True):
        if times is not candidates[finest] and not times.hasnans:
            contiguous &= is_contiguous(other)
    return TimeIndex(candidates[finest], contiguous)


def is_time_like(values: pd.Index) -> bool:
    """Return whether evenly increasing values are times, and not a distance or a row count."""
    numbers = values.dropna().to_numpy()
    has_time_name = values.name is None or bool(_TIME_NAME.search(str(values.name)))
    return _heuristics.is_unix(numbers) or (has_time_name and not _heuristics.is_row_count(numbers))


def detect_time_index(rows: TableRows, channels: Any, task: str) -> TimeIndex | None:
    """Find a numeric time index in the table's index or in the columns outside `channels`."""
    index, columns = rows.table.index, []
    if channels is not None:
        used = [column.name for column in get_named_channels(rows, channels).values()]
        columns = get_unassigned_columns(replace(rows, assigned=rows.assigned + used))
    named_columns = [column for column in columns if _TIME_NAME.search(str(column.name))]
    levels = [index.to_series()] if index.name is not None or index.dtype.kind == "f" else []
    column = find_time_column(named_columns + levels, rows)
    if column is None and task != "regression":  # A target such as wear may increase linearly.
        column = find_time_column(columns, rows)
    if column is None:
        return None
    times = read_times(column)
    return TimeIndex(times, is_contiguous(compute_time_steps(times)))


def reject_interleaved(
    table: pd.DataFrame,
    time_index: TimeIndex,
    groups: Track,
    assigned: list[Hashable],
    has_channels: bool,
) -> None:
    """Raise `ValueError` if channels or sources, named in one column, share each time stamp.

    That column holds text or, unless the user selected the channels, integer tags.
    """
    is_shared = np.array(time_index.times[1:] == time_index.times[:-1])
    is_shared[groups.starts[1:] - 1] = False
    if not is_shared.any() or is_shared.mean() < 0.3:
        return
    max_series = 4 / max(1 - is_shared.mean(), 1e-9)
    index = [key for key in table if key == time_index.times.name or key in assigned]
    may_have_tags = table.shape[1] - len(index) == 2 and not has_channels
    for name, column in table.items():
        is_tag = may_have_tags and column.dtype.kind in "iu"
        if name not in assigned and (column.dtype.kind == "O" or is_tag):
            codes, distinct = pd.factorize(column)
            if len(distinct) <= max_series and (np.diff(codes)[is_shared] != 0).mean() > 0.9:
                values = [key for key in table if key != name and key not in index]
                remedy = f"columns={name!r}"
                if len(values) == 1 and time_index.times.name in index:
                    remedy = f"df.pivot({index=}, {remedy}, values={values[0]!r}).reset_index()"
                raise ValueError(
                    f"Rows with the same time differ in {name!r}, so the table interleaves several"
                    f" series. If {name!r} names the channel, pivot the table with {remedy}. Only"
                    " if it names separate machines or subjects, sort by it and then by time, and"
                    f" pass groups={name!r}." + " If it is neither, pass channels=." * is_tag
                )


def attach_time_index(
    signal: Signal,
    time_index: TimeIndex | None,
    groups: Track,
    expected_rate: float | None,
    source: str,
) -> Signal:
    """Return `signal` with `time_index` and, for dates or durations, their rates.

    Each sufficiently long group has a separate rate. A segment whose rate differs from that of
    its group becomes a bad span. `source` names the recording in the log.
    """
    if time_index is None:
        return signal
    if has_unit := time_index.times.dtype.kind in "mM":
        check_repeated_hour(time_index.times, groups.starts)
    elif expected_rate is None:  # Nothing declares numeric times to be evenly spaced.
        return replace(signal, times=time_index.times)
    steps, is_valid, rates = compute_time_steps(time_index.times), time_index.contiguous.copy(), {}
    stops = np.append(groups.starts[1:], len(time_index.times)) - 1
    spans = [signal.bad_spans]
    for start, stop, code in zip(groups.starts, stops, groups.codes, strict=True):
        if code >= 0 and stop - start >= _MIN_ROWS_FOR_RATE:
            rows = slice(start, stop)
            spans.append(start + find_off_rate_spans(steps[rows], is_valid[rows], expected_rate))
            for first, last in spans[-1]:
                is_valid[first:last] = False
            if len(stops) > 1:
                rate = measure_rate(steps[rows], is_valid[rows])
                rates[f"the group {groups.distinct[code]!r} of "] = rate
    if len(bad_spans := np.concatenate(spans)):
        _LOG.warning(
            "%d time points of %s are excluded, the first from %s to %s: their sampling rate"
            " differs from that of the other segments, or many rows are missing. To use them,"
            " resample the recording to one rate, as in df.resample(period).mean().interpolate().",
            np.count_nonzero(time_index.contiguous & ~is_valid),
            source,
            *time_index.times[bad_spans[0] - [0, 1]],
        )
    if not has_unit:
        return replace(signal, times=time_index.times, bad_spans=bad_spans)
    rates = rates or {"": measure_rate(steps, is_valid)}
    valid_rates = {prefix: rate for prefix, rate in rates.items() if rate is not None}
    return replace(signal, times=time_index.times, rates=valid_rates, bad_spans=bad_spans)
