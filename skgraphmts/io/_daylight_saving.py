"""Detection of local times that were sorted across the end of daylight saving time."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd


def _is_ambiguous(local_time: datetime) -> bool:
    """Return whether `local_time` occurs twice in any time zone."""
    return any(
        local_time.replace(tzinfo=zone).timestamp()
        < local_time.replace(tzinfo=zone, fold=1).timestamp()
        for zone in map(ZoneInfo, available_timezones())
    )


def check_repeated_hour(times: pd.Index, starts: np.ndarray) -> None:
    """Raise `ValueError` if naive `times` interleave both occurrences of an ambiguous hour.

    Such an hour is in ascending order and has twice the rows per hour of the adjacent hours.
    `starts` are the first rows of the groups or cases.
    """
    if times.dtype.kind != "M" or times.tz is not None or len(times) < 6:
        return
    values = times.to_numpy()
    hours = values.astype("datetime64[h]")
    is_first = np.append(True, (hours[1:] != hours[:-1]) | (values[1:] < values[:-1]))
    is_first[starts] = True
    first_rows = np.flatnonzero(is_first)
    counts, hours = np.diff(first_rows, append=len(values)), hours[first_rows]
    durations = (values[first_rows + counts - 1] - values[first_rows]) / np.timedelta64(1, "h")
    rows_per_hour = (counts - 1) / np.where(durations > 0, durations, np.nan)
    is_adjacent = np.diff(hours) == np.timedelta64(1, "h")
    ratios = np.full((2, len(counts)), np.nan)
    ratios[0, 1:] = np.where(is_adjacent, counts[1:] / rows_per_hour[:-1], np.nan)
    ratios[1, :-1] = np.where(is_adjacent, counts[:-1] / rows_per_hour[1:], np.nan)
    is_doubled = np.fmax(*np.abs(ratios - 2)) <= 0.25
    for hour in map(pd.Timestamp, np.unique(hours[is_doubled])):
        if _is_ambiguous(hour.to_pydatetime()):
            raise ValueError(
                f"The hour from {hour:%Y-%m-%d %H:%M} occurs twice in local time, at the end of"
                " daylight saving time, and the sorted rows interleave both occurrences. Before"
                " sorting, localize the times of each source with column.dt.tz_localize(zone,"
                " ambiguous='infer'), or drop the rows of that hour."
            )
