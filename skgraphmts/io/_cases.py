"""Sorting of the rows of a long table into cases."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._columns import normalize_spelling, read_categories
from ._times import as_ticks


@dataclass(frozen=True)
class Cases:
    """The cases of a long table.

    Attributes
    ----------
    ids : ndarray of shape (n_cases,) or (n_cases, n_keys)
    rows : ndarray
        The table's rows, sorted by case and time.
    starts : ndarray
        The index in `rows` of each case's first row.
    """

    ids: np.ndarray
    rows: np.ndarray
    starts: np.ndarray

    def format_id_at(self, index: int) -> str:
        """Return the formatted id of the case that contains ``rows[index]``."""
        case = np.searchsorted(self.starts, index, side="right") - 1
        return ", ".join(map(repr, pd.Series(self.ids[case, None].ravel()).tolist()))


def has_duplicate_rows(columns: list[Any]) -> bool:
    """Return whether two rows are equal in all `columns`."""
    return pd.MultiIndex.from_arrays(columns).has_duplicates


def _read_key(column: pd.Series, times: pd.Index | None) -> tuple[np.ndarray, pd.Index]:
    """Factorize the ids in sorted order. Merge spellings of an id that have disjoint times."""
    codes, distinct = pd.factorize(column, sort=True)
    if distinct.dtype.kind in "biufmM":
        return codes, distinct
    spelling_codes, spellings = pd.factorize(
        pd.Series([normalize_spelling(v) if isinstance(v, str) else v for v in distinct])
    )
    if len(spellings) == len(distinct):
        return codes, distinct
    if times is not None:
        pairs = pd.MultiIndex.from_arrays([codes, times]).unique()
        if has_duplicate_rows(
            [spelling_codes[pairs.get_level_values(0)], pairs.get_level_values(1)]
        ):
            return codes, distinct
    codes, normalized = read_categories(column, "case")
    return pd.factorize(pd.Series(normalized, dtype=object).reindex(codes), sort=True)


def _sort_rows(case: np.ndarray, ticks: np.ndarray) -> Any:
    """Return the index that stably sorts the rows by case and time."""
    steps = np.diff(case)
    if (steps >= 0).all() and ((steps > 0) | (ticks[1:] >= ticks[:-1])).all():
        return slice(None)
    ranks = pd.factorize(ticks, sort=True)[0]
    sort_keys = case * (ranks.max() + 1) + ranks
    order = np.empty(0, np.intp)
    if sort_keys.max() < 4 * len(sort_keys):  # The keys are dense, so use a counting sort.
        slots = np.full(sort_keys.max() + 1, -1)
        slots[sort_keys] = np.arange(len(sort_keys))
        order = slots[slots >= 0]
    return order if len(order) == len(sort_keys) else np.argsort(sort_keys, kind="stable")


def sort_cases(
    table: pd.DataFrame,
    id_columns: list[pd.Series],
    times: pd.Index | None,
    assigned: list[Hashable],
) -> tuple[Cases, Any, np.ndarray]:
    """Return the cases, the sort index, and whether consecutive sorted rows share a case."""
    keys = [_read_key(column, times) for column in id_columns]
    case = keys[0][0]
    for codes, distinct in keys[1:]:
        case = pd.factorize(case * len(distinct) + codes, sort=True)[0]
    ticks = np.arange(len(table)) if times is None else as_ticks(times)
    order = _sort_rows(case, ticks)
    same_segment = np.diff(case[order]) == 0
    rows, starts = np.arange(len(table))[order], np.flatnonzero(np.append(True, ~same_segment))
    ids = [np.asarray(distinct.take(codes[rows[starts]])) for codes, distinct in keys]
    joined = ids[0] if len(ids) == 1 else np.column_stack([key.astype(object) for key in ids])
    cases, ticks = Cases(joined, rows, starts), ticks[order]
    if times is not None and (is_tie := same_segment & (ticks[1:] == ticks[:-1])).any():
        others = [column for name, column in table.items() if name not in assigned]
        _check_ties(cases, times, is_tie, same_segment, others)
    return cases, order, same_segment


def _check_ties(
    cases: Cases,
    times: pd.Index,
    is_tie: np.ndarray,
    same_segment: np.ndarray,
    others: list[pd.Series],
) -> None:
    """Raise `ValueError` for duplicate times, unless the row order resolves them."""
    case_index = np.cumsum(np.append(0, ~same_segment))[1:]
    is_unsorted = np.isin(case_index, case_index[same_segment & (np.diff(cases.rows) < 0)])
    tie = int(np.argmax(is_tie & is_unsorted if (is_tie & is_unsorted).any() else is_tie))
    prefix = (
        f"The case {cases.format_id_at(tie)} has several rows at the time {times[cases.rows[tie]]}"
    )
    if is_unsorted[tie]:
        raise ValueError(
            f"{prefix}, and its rows are not in order of time. If ids repeat, for instance between"
            " subjects, add a column to case=. If the table has one row per channel, pivot the"
            " table. If the rows are in the order in which they were recorded, pass time=None."
        )
    time_codes = np.cumsum(np.append(0, ~is_tie))
    max_ties = np.bincount(time_codes).max()
    for column in others if is_tie.mean() >= 0.25 else ():
        codes, distinct = pd.factorize(column)
        if len(distinct) == max_ties and not has_duplicate_rows([time_codes, codes[cases.rows]]):
            raise ValueError(
                f"{prefix}, one for each value of {column.name!r}. If that column names the"
                f" channel, pivot the table with columns={column.name!r}. If it is part of the id,"
                " add it to case=. If it indexes the samples of a packet, pass time=None."
            )
