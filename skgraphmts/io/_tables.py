"""Conversion of a table to labelled cases."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data._info import SeriesInfo
from ..data._sampling import is_contiguous, measure_rate
from ..data._xarray import as_labelled
from ..training._continuous_target import convert_to_float
from ..utils._parameters import check_real
from ._cases import has_duplicate_rows, sort_cases
from ._channels import TableRows, choose_default_channels, get_named_channels
from ._columns import as_list, as_table, get_column, read_numbers
from ._daylight_saving import check_repeated_hour
from ._layouts import (
    CASE,
    TIME,
    convert_wide_to_long,
    expand_nested_columns,
    find_nested_columns,
    is_template,
    join_tables,
)
from ._per_case import find_case_values, index_by_id, is_name, read_case_column
from ._result import LabelledSeries, read_units
from ._targets import ColumnNames, infer_task
from ._time_steps import compute_time_steps, resolve_common_rate
from ._times import read_times, to_timestamps


def from_frame(
    df: Any,
    case: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    label: Any = None,
    channels: Sequence[Hashable] | None = None,
    *,
    group: Any = None,
    sfreq: float | None = None,
    units: str | Sequence[str] | Mapping[str, str] | None = None,
) -> LabelledSeries:
    """Convert a table of cases to labelled data.

    The default layout is long: it has a row for each time point of each case, and a column for each
    channel. Its rows may be in any order, and the cases are returned sorted by their ids. Missing
    values become NaN, for `GapInterpolator`. Rows are never resampled.

    A table with one row for each case is also valid. Its cells may contain entire series, as in
    sktime's nested frames, or it may be wide, with columns such as ``x_0, x_1, ..., y_0, y_1,
    ...``.

    Parameters
    ----------
    df : DataFrame of pandas, polars or another library that narwhals supports; or several
        Levels of a pandas index count as columns. In a list or a dict of tables, each table's
        index or key is the first level of its cases' ids.
    case : column or list of columns, optional
        The columns that identify a case, such as ``["subject", "trial"]``. By default, each of
        several tables is a case, and otherwise the index contains the ids. The last level of a
        MultiIndex then is the time.
    time : column, optional
        Numbers, dates or durations, also as text. By default the row order is preserved. Rows
        with equal times also keep their order, if the case's rows are sorted by time. For a wide
        table whose column names are ambiguous, a template such as ``"{channel}_t{time}"``.
    label : column, Series, dict or array, optional
        A Series, a dict, or a table of the id columns and one value column is matched to the cases
        by id. An array has one value per row or, if there are several tables, one per table.
        Several continuous targets are a list of columns, and make `y` a DataFrame.
    channels : list of columns, optional
        By default all other columns, except dates, text that is constant within each case, and a
        row index that was saved without a header. One `ValueError` lists all columns that may be
        counters, times, triggers or ids, with the arguments to pass.
    group : as `label`, optional
        Each case's group, such as the subject. A split must not separate the cases of one group.
    sfreq : float, optional
        The sampling rate in Hz. By default it is measured from evenly spaced dates or durations,
        and a passed value must match the measured rate. No rate is measured from numeric times,
        since their unit is unknown.
    units : str, list of str, or dict by channel name, optional
        The units of the channels. A model raises `ValueError` for new data with other units.

    Returns
    -------
    LabelledSeries
        ``X, y, groups, channel_names, cases``. The coordinates of `X` contain the channel names,
        the cases' ids, and any units, sampling rate and groups.

    Examples
    --------
    >>> df = pd.DataFrame({"id": [7, 7, 3, 3], "t": [1, 0, 0, 1], "x": [0.2, 0.1, 5.0, 6.0]})
    >>> data = from_frame(df, "id", "t", label={3: "run", 7: "sit"})
    >>> data.X.values.tolist(), data.y.tolist(), data.channel_names, data.cases.tolist()
    ([[[5.0, 6.0]], [[0.1, 0.2]]], ['run', 'sit'], ['x'], [3, 7])
    """
    check_real("sfreq", sfreq, brackets="()", optional=True)
    label_columns = ColumnNames.from_labels(label, df)
    labels = {"label": label}
    if is_multioutput := isinstance(label_columns, ColumnNames):
        labels = {f"{name!r} label": name for name in label_columns.names}
    table, id_names, time, roles = _make_long_table(df, as_list(case), time, **labels, group=group)
    id_columns = [_get_complete_column(table, name, "case") for name in id_names]
    time_column = None if time is None else _get_complete_column(table, time, "time")
    times = None if time_column is None else read_times(time_column)
    named = {role: get_column(table, x, role) for role, x in roles.items() if is_name(x)}
    assigned = [
        column.name for column in (*id_columns, time_column, *named.values()) if column is not None
    ]
    cases, order, same_segment = sort_cases(table, id_columns, times, assigned)
    if times is not None and times.dtype.kind == "M":
        check_repeated_hour(times[order], cases.starts)

    case_values = {role: read_case_column(column, cases, role) for role, column in named.items()}
    for role in roles.keys() - named.keys():
        case_values[role] = find_case_values(roles[role], cases, assigned[: len(id_columns)], role)
    rows = TableRows(table, order, same_segment, assigned)
    if channels is None:
        (columns,) = choose_default_channels([rows], needs_time=time is None)
    else:
        columns = get_named_channels(rows, channels)
    X = _stack_cases([*map(read_numbers, columns.values())], order, cases.starts)
    info = SeriesInfo(
        channel_names=tuple(columns),
        units=read_units(units, list(columns), len(columns)),
        sfreq=_resolve_rate(rows, times, sfreq),
        ids=cases.ids if cases.ids.ndim == 1 else np.fromiter(map(tuple, cases.ids), object),
        groups=case_values.get("group"),
        timestamps=_get_start_dates(times, cases.rows[cases.starts]),
        task="regression" if is_multioutput else infer_task(case_values.get("label")),
    )
    X = as_labelled(X, info)
    y = case_values.get("label")
    if is_multioutput:
        y = pd.DataFrame(
            {
                name: convert_to_float(case_values[role], f"The {role}", "case")
                for role, name in labels.items()
            },
            pd.Index(info.ids, name="case", tupleize_cols=False),
        )
    return LabelledSeries(X, y, info.groups, list(columns), cases.ids)


def _make_long_table(
    df: Any, id_names: list[Hashable], time: Any, **sources: Any
) -> tuple[pd.DataFrame, list[Hashable], Any, dict[str, Any]]:
    """Return a long table with its id and time columns, and each role's column or lookup."""
    roles = {role: source for role, source in sources.items() if source is not None}
    if (table := as_table(df)) is None:
        if (table := join_tables(df)) is None:
            raise TypeError(
                "df must be a DataFrame, such as one of pandas or polars, or a list or dict of"
                f" them, got {type(df).__name__}."
            )
        id_names = [CASE, *id_names]
        for role, source in roles.items():
            if isinstance(source, list | np.ndarray) and len(source) == len(df):
                roles[role] = pd.Series(source, table[CASE].unique())
    if 0 in table.shape:
        raise ValueError(
            f"The table has no {'columns' if len(table) else 'rows'}: df has the shape"
            f" {table.shape}."
        )
    if not id_names:
        table, id_names, time = _read_index_ids(table, time)
    id_columns = [get_column(table, name, "case") for name in id_names]
    is_filled = table.notna().any(axis=1).to_numpy() if id_columns[0].hasnans else None
    for role in [role for role, source in roles.items() if not is_name(source)]:
        source_name = getattr(roles[role], "name", None)
        roles[role] = index_by_id(roles[role], table, id_columns, role)
        if not isinstance(roles[role], pd.Series):
            name = source_name if source_name in table.columns else f"({role})"
            table = table.copy(deep=False)
            table[name], roles[role] = roles[role], name
    if is_filled is not None and is_filled.any():
        table = table[is_filled]  # Spreadsheets save empty rows.

    if nested := find_nested_columns(table):
        return (
            expand_nested_columns(table, nested, time is None),
            id_names,
            TIME if time is None else time,
            roles,
        )
    if is_template(time) or (time is None and not _has_duplicate_ids(table, id_names)):
        names = [*id_names, *filter(is_name, roles.values())]
        assigned = [get_column(table, name, "case").name for name in names]
        return convert_wide_to_long(table, assigned, time), id_names, TIME, roles
    if time is None and table.index.dtype.kind in "mM" and table.index.name not in id_names:
        return table.assign(**{TIME: table.index}), id_names, TIME, roles
    return table, id_names, time, roles


def _has_duplicate_ids(table: pd.DataFrame, names: list[Hashable]) -> bool:
    return has_duplicate_rows([get_column(table, name, "case") for name in names])


def _read_index_ids(table: pd.DataFrame, time: Any) -> tuple[pd.DataFrame, list[Hashable], Any]:
    """Name the levels of the index, and return the table, the id levels and the time level."""
    names = [f"(level {i})" if name is None else name for i, name in enumerate(table.index.names)]
    table = table.rename_axis(names)
    if time is None and len(names) > 1 and not find_nested_columns(table):
        time = names[-1]
    id_names = [name for name in names if name != time]
    is_long = time is not None and not is_template(time) and not find_nested_columns(table)
    if is_long and not (id_names and _has_duplicate_ids(table, id_names)):
        raise ValueError(
            "case must name the column, or the columns, that identify a case: case is None, and"
            f" the index levels {names} do not group the rows. Segment a single continuous"
            " recording with sliding_windows instead."
        )
    return table, id_names, time


def _get_complete_column(df: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    column = get_column(df, name, role)
    if column.hasnans:
        raise ValueError(
            f"The {role} column {name!r} is empty in row {df.index[column.isna().argmax()]}."
            " Provide a value, or drop the row."
        )
    return column


def _get_start_dates(times: pd.Index | None, first_rows: np.ndarray) -> np.ndarray | None:
    """Return each case's first date. Numbers, durations and one shared date are relative times."""
    if times is None or times.dtype.kind != "M":
        return None
    dates = to_timestamps(times[first_rows])
    return None if len(dates) > 1 and (dates == dates[0]).all() else dates


def _resolve_rate(rows: TableRows, times: pd.Index | None, sfreq: float | None) -> float | None:
    if times is None or times.dtype.kind not in "mM":
        return resolve_common_rate({}, sfreq)
    steps = np.where(rows.same_segment, compute_time_steps(times[rows.order]), np.nan)
    return resolve_common_rate({"the table": measure_rate(steps, is_contiguous(steps))}, sfreq)


def _stack_cases(columns: list[np.ndarray], order: Any, starts: np.ndarray) -> Any:
    lengths = np.diff(starts, append=len(columns[0]))
    shape = (len(starts), lengths[0]) if np.ptp(lengths) == 0 else (1, len(columns[0]))
    X = np.empty((shape[0], len(columns), shape[1]), np.result_type(*{c.dtype for c in columns}))
    for channel, column in enumerate(columns):
        ordered = column if isinstance(order, slice) else column.take(order, mode="clip")
        X[:, channel] = ordered.reshape(shape)
    return X if len(X) == len(starts) else np.split(X[0], starts[1:], axis=1)
