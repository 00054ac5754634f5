"""Lookup of each case's label or group, in a column or by case id."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._cases import Cases, has_duplicate_rows
from ._columns import as_pandas_series, as_table, as_vector, get_column, read_categories
from ._layouts import CASE


def is_name(source: Any) -> bool:
    """Return whether `source` is a column name, as opposed to values."""
    return np.isscalar(source) or isinstance(source, tuple)


def index_by_id(source: Any, table: pd.DataFrame, id_columns: list[pd.Series], role: str) -> Any:
    """Return labels or groups as a Series indexed by case id, or as an array by row."""
    names = [column.name for column in id_columns]
    if (lookup := as_table(source)) is not None:
        keys = [get_column(lookup, name, "case") for name in names if name in lookup.columns]
        others = lookup.drop(columns=[key.name for key in keys])
        if others.shape[1] != 1:
            raise ValueError(
                f"As a table, {role} needs the columns {names} and one value column, but has"
                f" {list(lookup.columns)}."
            )
        source = (others.set_index(keys) if keys else others).iloc[:, 0]
    elif isinstance(source, Mapping):
        return pd.Series(source)
    elif not isinstance(source, pd.Series):
        source = as_pandas_series(source)
        is_object = isinstance(source, list) or getattr(source, "hasnans", False)
        values = np.asarray(source, dtype=object if is_object else None)
        if values.shape != (len(table),):
            raise ValueError(
                f"As an array, {role} needs a value for each of the table's {len(table)} rows, but"
                f" has the shape {values.shape}. To pass one value per case, index them by id:"
                f" {role}=pd.Series(values, index=ids)."
            )
        return values
    is_along_rows = source.index.equals(table.index) and not set(source.index.names) & set(names)
    if is_along_rows and (
        isinstance(source.index, pd.RangeIndex) or has_duplicate_rows(id_columns)
    ):
        return source.to_numpy()
    return source


def find_case_values(source: pd.Series, cases: Cases, id_names: list[Any], role: str) -> np.ndarray:
    """Return each case's value in a Series that is indexed by case id, or by named id columns."""
    levels = list(source.index.names)
    if not set(levels) <= set(id_names):
        if len(levels) != len(id_names) and id_names[0] != CASE:
            raise ValueError(
                f"A case's id has {len(id_names)} levels, but the index of {role} has"
                f" {len(levels)}. Index it by {id_names}, or name its index after the id column"
                " that it contains."
            )
        levels = id_names[: len(levels)]
    codes, distinct = read_categories(source, role)
    valid_codes = pd.Series(codes, source.index)[codes >= 0]
    if valid_codes.index.has_duplicates:
        values = valid_codes.groupby(level=list(range(len(levels))))
        if (has_conflict := values.nunique() > 1).any():
            raise ValueError(
                f"The case {has_conflict.idxmax()!r} has two {role}s. Pass one value per case id"
                f" in {role}=."
            )
        valid_codes = values.first()
    id_levels = cases.ids.reshape(len(cases.ids), -1).T[[id_names.index(name) for name in levels]]
    ids = (
        pd.Index(id_levels[0])
        if len(id_levels) == 1
        else pd.MultiIndex.from_arrays(list(id_levels))
    )
    indices = valid_codes.index.get_indexer(ids)
    if indices.min() < 0:
        raise ValueError(
            f"The case {cases.format_id_at(cases.starts[indices.argmin()])} has no {role}. A"
            f" Series or a dict is matched by id, and {role} has ids such as"
            f" {source.index[:3].tolist()}. Index it by the cases' ids, or drop the case."
        )
    return as_vector(distinct)[valid_codes.to_numpy()[indices]]


def read_case_column(column: pd.Series, cases: Cases, role: str) -> np.ndarray:
    """Return the unique value of `column` in each case, ignoring empty rows."""
    codes, values = read_categories(column, role)
    codes, starts = codes[cases.rows], cases.starts
    case_codes = np.maximum.reduceat(codes, starts)
    if case_codes.min() < 0:
        raise ValueError(
            f"The case {cases.format_id_at(starts[case_codes.argmin()])} has no {role} in the"
            f" column {column.name!r}. Provide a value, or drop the case."
        )
    expected = np.repeat(case_codes, np.diff(starts, append=len(codes)))
    if len(others := np.flatnonzero((codes >= 0) & (codes != expected))):
        raise ValueError(
            f"The case {cases.format_id_at(others[0])} has two {role}s,"
            f" {values[codes[others[0]]]!r} and {values[expected[others[0]]]!r}. Add a column to"
            " case= if ids repeat, or segment a continuous recording with sliding_windows."
        )
    return as_vector(values)[case_codes]
