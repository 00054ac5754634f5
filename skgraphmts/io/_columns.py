"""Conversion of tables from any data frame library, and access to their columns."""

import difflib
import unicodedata
from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..utils._parameters import decode_text


def as_table(source: Any) -> pd.DataFrame | None:
    """Convert a data frame of any library to pandas; return None for other input."""
    if isinstance(source, pd.DataFrame):
        return source
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    # Column by column, because converting a whole frame needs pyarrow.
    columns = {column.name: _as_series(column) for column in frame.iter_columns()}
    return pd.DataFrame(columns, copy=False)


def as_pandas_series(source: Any) -> Any:
    """Convert a Series of any library to pandas; return other input unchanged."""
    if isinstance(source, pd.Series):
        return source
    column = nw.from_native(source, pass_through=True, series_only=True)
    return _as_series(column) if isinstance(column, nw.Series) else source


def _as_series(column: Any) -> pd.Series:
    if column.dtype.is_integer() and column.null_count():  # NumPy would convert it to floats.
        integers, is_null = column.fill_null(0).to_numpy(), column.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(integers, is_null, copy=True))
    values, dtype = column.to_numpy(), column.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(values, dtype.categories, ordered=True))
    series = pd.Series(list(values) if values.ndim > 1 else values, copy=False)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return series


def as_list(names: Any) -> list[Hashable]:
    """Convert one column name, several names or None to a list."""
    if names is None:
        return []
    if isinstance(names, np.ndarray):
        return names.tolist()
    return list(names) if np.iterable(names) and not isinstance(names, str) else [names]


def as_vector(values: list[Any]) -> np.ndarray:
    """Convert to an array, with object dtype if `values` mixes strings and other types."""
    is_mixed = len({isinstance(value, str) for value in values}) > 1
    return np.array(values, dtype=object if is_mixed else None)


def normalize_text(text: Any) -> str:
    """Decode `text`, apply Unicode NFC normalisation, and strip whitespace."""
    return unicodedata.normalize("NFC", decode_text(text)).strip()


def get_column(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    """Return a column or index level, ignoring letter case and whitespace around `name`."""
    if not isinstance(name, Hashable):
        raise TypeError(f"{role} must name one column, got {name!r}. Combine the columns into one.")
    if name in table.columns:
        if isinstance(column := table[name], pd.DataFrame):
            raise ValueError(
                f"The table has {column.shape[1]} columns {name!r}, but {role} needs a unique"
                " column name. Rename the duplicates."
            )
        return column
    if name in table.index.names:
        return pd.Series(table.index.get_level_values(name), table.index, name=name)
    column_names = [normalize_text(column) for column in table.columns]
    for names, key in (
        (column_names, normalize_text(name)),
        ([*map(str.lower, column_names)], normalize_text(name).lower()),
    ):
        if isinstance(name, str) and names.count(key) == 1:
            return table.iloc[:, names.index(key)]
    suggestions = difflib.get_close_matches(str(name), column_names) or column_names[:20]
    raise ValueError(
        f"{role} names {name!r}, which is not a column of the table. Its {len(column_names)}"
        f" columns include {suggestions}. If a file was parsed incorrectly, check its separator and"
        " header row."
    )


def describe_first_text(column: pd.Series) -> str | None:
    """Describe the first cell that is neither a number nor empty, if there is one."""
    if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
        return None
    codes, distinct = pd.factorize(column)
    text = distinct.astype(str).str.strip()
    is_text = pd.to_numeric(text, errors="coerce").isna() & ~text.str.lower().isin(["", "nan"])
    if not is_text.any():
        return None
    row = column.index[np.argmax(codes == is_text.argmax())]
    return f"contains {str(distinct[is_text.argmax()])[:40]!r} in row {row}"


CSV_OPTIONS_HINT = "Read the file with the correct decimal=, thousands=, na_values= and header rows"


def read_numbers(column: pd.Series) -> np.ndarray:
    """Return a column as floats, in float32 if that is lossless."""
    if column.dtype in (np.float64, np.float32):
        return column.to_numpy()
    if invalid_cell := describe_first_text(column):
        raise ValueError(
            f"The column {column.name!r} {invalid_cell}, which is not a number. {CSV_OPTIONS_HINT},"
            " or omit the column from channels=."
        )
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(str), errors="coerce")
    fits_float32 = np.can_cast(getattr(column.dtype, "numpy_dtype", column.dtype), np.float32)
    return column.to_numpy(np.float32 if fits_float32 else np.float64, na_value=np.nan)


def normalize_spelling(text: str) -> str:
    """Return a key that ignores letter case and trailing dots, except in short codes ('a')."""
    stripped = unicodedata.normalize("NFKC", text).strip()
    return stripped.rstrip(".").casefold() if len(stripped) > 2 else stripped


def check_spellings(values: list[Any], role: str) -> None:
    """Raise `ValueError` if two of `values` are spelling variants of one string."""
    seen: dict[str, str] = {}
    for value in values:
        if isinstance(value, str) and seen.setdefault(normalize_spelling(value), value) != value:
            raise ValueError(
                f"The {role} {seen[normalize_spelling(value)]!r} is also spelled {value!r}. Use one"
                " spelling, for instance with .str.lower(), or rename one of them if they are"
                " distinct values."
            )


def read_categories(column: pd.Series, role: str) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index among the distinct values (-1 if missing), and those values."""
    codes, uniques = pd.factorize(column)
    distinct = uniques.tolist()
    if any(isinstance(value, str) for value in distinct):
        normalized = [
            (normalize_text(value) or None) if isinstance(value, str) else value
            for value in distinct
        ]
        if normalized != distinct:
            merged, uniques = pd.factorize(pd.Series(normalized, dtype=object))
            codes, distinct = np.append(merged, -1)[codes], uniques.tolist()
        check_spellings(distinct, role)
    return codes, distinct
