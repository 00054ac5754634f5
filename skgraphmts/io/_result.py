"""The return type of the readers of tables, recordings and epochs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class LabelledSeries(NamedTuple):
    """Cases with their targets and metadata.

    Attributes
    ----------
    X : xarray.DataArray with the dims ``case``, ``channel`` and ``time``, or list of 2D ones
        A list if the cases differ in length. Its coordinates contain the channel names and, if
        available, the units, the sampling rate and each case's group. Models and `SeriesKFold` read
        these coordinates. ``np.asarray(X)`` returns the values without coordinates.
    y : ndarray of shape (n_cases,) or (n_cases, n_targets), DataFrame, or None
        The labels, or the continuous targets. Several named columns produce a DataFrame.
    groups : ndarray of shape (n_cases,), or None
        A split must not separate the cases of one group.
    channel_names : list of str, or None
        The names of the channels, in the order of `X`.
    cases : ndarray of shape (n_cases,) or (n_cases, n_keys)
        The origin of each case: its id in the table, or its recording and first time point.
    """

    X: Any
    y: Any
    groups: np.ndarray | None
    channel_names: list[str] | None
    cases: np.ndarray


def read_units(
    units: Any, names: Sequence[str] | None, n_channels: int, default: Sequence[str] | None = None
) -> tuple[str, ...] | None:
    """Return each channel's unit from a string, a list or a dict; omitted units are `default`."""
    if units is None:
        return None if default is None else tuple(default)
    if isinstance(units, Mapping):
        if unknown := [name for name in units if name not in (names or ())]:
            raise ValueError(f"units names {unknown}, but the channels are {names}.")
        pairs = zip(names or (), default or [""] * n_channels, strict=False)
        units = [units.get(name, unit) for name, unit in pairs]
    units = [units] * n_channels if isinstance(units, str) else units
    if np.shape(units) != (n_channels,) or not all(isinstance(unit, str) for unit in units):
        raise ValueError(
            f"units must be a string, a dict by channel name, or a list of {n_channels} strings,"
            f" got {units!r}."
        )
    return tuple(map(str, units))
