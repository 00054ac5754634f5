"""Parsing of a table's times, as numbers, dates, durations or text."""

import re
import warnings
from bisect import bisect
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_PARSERS = (pd.to_numeric, partial(pd.to_datetime, format="ISO8601"), pd.to_timedelta)
_DATE_PATTERN = r"\d[-:/]\d|\d\.\d+\.\d{4}|[^\W\d]{3}.* \d{4}"
# pandas does not guess all of these, such as years of two digits and hours after noon.
_DATES = ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%Y-%m-%d")
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def _infer_formats(sample: str) -> list[str]:
    """Return the formats that a date may have, with the day first or with the month first."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns if the order differs from dayfirst.
        formats = {guess_datetime_format(sample, dayfirst) for dayfirst in (False, True)} - {None}
    formats |= {date + time for date in _DATES for time in _TIMES_OF_DAY}
    return sorted(
        date_format for date_format in formats if not re.match(r"%Y.%d|%m\.%d", date_format)
    )


def _parse_times(text: pd.Series) -> list[pd.Series]:
    """Return every interpretation that parses all of `text`."""
    for parse in (*_PARSERS, partial(pd.to_datetime, format="ISO8601", utc=True)):
        with suppress(TypeError, ValueError):
            if not (parsed := parse(text)).hasnans and parsed.dtype != object:
                return [parsed]
    candidates = []
    for date_format in _infer_formats(text.iloc[0]):
        with suppress(ValueError):
            candidates.append(pd.to_datetime(text, format=date_format, utc="%z" in date_format))
    return candidates


def _parse_column(column: pd.Series) -> list[pd.Index]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered and not contains_dates(column.cat.categories.to_series()):
            return [pd.Index(column.cat.codes.where(column.notna()))]
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "mM":
        return [pd.Index(column, copy=False)]
    if column.dtype.kind in "biuf":
        values = column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
        return [pd.Index(values.view(np.int8) if values.dtype == bool else values, copy=False)]
    codes, distinct = pd.factorize(column)
    if not len(distinct):
        return []
    fill = np.nan if codes.min() < 0 else None
    candidates = _parse_times(pd.Series(distinct).astype(str).str.strip())
    return [pd.Index(pd.Series(parsed).reindex(codes, fill_value=fill)) for parsed in candidates]


def read_times(column: pd.Series, *, exact: bool = False) -> pd.Index:
    """Parse a column as numbers, dates or durations, so that it does not sort as text.

    Unless `exact`, dates with an ambiguous day and month are accepted if both interpretations give
    the same time steps.
    """
    first, *others = _parse_column(column) or [None]
    if first is not None and all(
        first.equals(other) or (not exact and first.diff().equals(other.diff())) for other in others
    ):
        return first.rename(column.name)
    text = pd.Series(column.dropna().astype(str).str.strip().unique())
    if not len(text):
        raise ValueError(f"The time column {column.name!r} is empty.")
    invalid_row = (
        0
        if others
        else bisect(range(len(text)), False, key=lambda i: not _parse_times(text[: i + 1]))
    )
    cause = "whose day and month could be swapped" if others else "which is in no known format"
    cause = f"which is not in the format of {text[0]!r}" if invalid_row else cause
    raise ValueError(
        f"The time column {column.name!r} contains {text[min(invalid_row, len(text) - 1)]!r},"
        f" {cause}, so its order is ambiguous. Remove any rows of units or totals, and convert it"
        " with its format, as in pd.to_datetime(column, format='%d/%m/%Y %H:%M:%S')."
    )


def contains_dates(column: pd.Series) -> bool:
    """Return whether `column` contains dates or durations, also as text."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return False
    sample = column[:1000].dropna()[:20].astype(str)
    if not len(sample) or not sample.str.contains(_DATE_PATTERN).all():
        return False
    if sample.nunique() > 1 and sample.str.contains(r"\d:\d\d").all():
        return True  # A time column in an unknown format must raise, not be ignored.
    return any(candidate.dtype.kind in "mM" for candidate in _parse_column(sample))


def to_timestamps(times: pd.Index) -> np.ndarray:
    """Convert to a NumPy array. Dates with a time zone become naive UTC."""
    return (times.tz_convert(None) if getattr(times, "tz", None) else times).to_numpy()


def as_ticks(times: pd.Index) -> np.ndarray:
    """Return numbers that sort in the same order as `times`."""
    return times.asi8 if times.dtype.kind in "mM" else times.to_numpy()
