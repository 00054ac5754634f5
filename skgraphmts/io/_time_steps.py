"""The steps of a time index, and the common sampling rate of several recordings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..data._sampling import Rate
from ._times import as_ticks


def compute_time_steps(times: pd.Index) -> np.ndarray:
    """Return the steps between times, in seconds for dates, and NaN beside a missing time."""
    ticks = as_ticks(times)
    if ticks.dtype.kind == "f":
        return np.diff(ticks).astype(float, copy=False)
    steps = np.diff(ticks.astype(np.int64, copy=False)).astype(float)
    if times.dtype.kind in "mM":
        steps /= np.timedelta64(1, "s") / np.timedelta64(1, times.unit)
        if times.hasnans:
            steps[times.isna()[1:] | times.isna()[:-1]] = np.nan
    return steps


def resolve_common_rate(rates: Mapping[str, Rate | None], sfreq: float | None) -> float | None:
    """Return the common rate of `rates`; raise `ValueError` if they or `sfreq` disagree."""
    measured = {name: rate for name, rate in rates.items() if rate is not None}
    regular = {name: rate for name, rate in measured.items() if rate.is_regular}
    if regular:
        slowest = min(regular, key=lambda name: regular[name].hertz)
        fastest = max(regular, key=lambda name: regular[name].hertz)
        if not (
            regular[slowest].is_compatible(regular[fastest].hertz)
            or regular[fastest].is_compatible(regular[slowest].hertz)
        ):
            raise ValueError(
                f"The sampling rates differ: {slowest} has {regular[slowest].hertz:g} Hz and"
                f" {fastest} has {regular[fastest].hertz:g} Hz, so windows of one length would have"
                " different durations. Resample them first, with"
                f" raw.resample({regular[slowest].hertz:g}) in MNE or df.resample(...).mean() in"
                " pandas."
            )
    if sfreq is None:
        return float(np.median([rate.hertz for rate in regular.values()])) if regular else None
    for name, rate in measured.items():
        if not rate.is_compatible(sfreq):
            raise ValueError(
                f"sfreq={sfreq:g} contradicts the times of {name}, whose sampling rate is"
                f" {rate.hertz:g} Hz. Omit sfreq=, resample the data, or correct its times."
            )
    return float(sfreq)
