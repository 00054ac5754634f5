"""Conversion from and to `xarray.DataArray`. xarray is imported only to create one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..utils._errors import CaseError, prefix_errors
from ..utils._parameters import check_real, decode_text
from ._info import CASE_FIELDS, SeriesInfo, check_same_tmin, is_rate_mismatch, match_channels
from ._sampling import is_contiguous, measure_rate

DIMS = ("case", "channel", "time")

_SECOND = np.timedelta64(1, "s")
# The attributes of a time coordinate whose zero is each case's event.
_EVENT_LOCKED = {"reference": "event"}


def is_data_array(value: Any) -> bool:
    """Return whether `value` is a DataArray, without importing xarray."""
    return hasattr(value, "dims") and hasattr(value, "coords")


def _reorder_dims(X: Any, expected: tuple[str, ...], name: str) -> Any:
    """Transpose to the `expected` dims. One dim may have another name, or all may be unnamed."""
    if hasattr(X, "data_vars"):
        raise TypeError(
            f"{name} is an xarray.Dataset with the variables {list(X.data_vars)}, but must be a"
            " DataArray. If each variable is a channel, pass X.to_dataarray('channel'). Otherwise"
            " select the variable that contains the series, with X[name]."
        )
    dims = tuple(X.dims)
    if dims == expected:
        return X
    is_unnamed = dims == tuple(f"dim_{i}" for i in range(len(dims)))
    others = [dim for dim in dims if dim not in expected]
    if len(dims) != len(expected) or (len(others) > 1 and not is_unnamed):
        raise ValueError(
            f"{name} must have the dims {expected}, in any order, but has {dims}. Use X.rename to"
            " name them, X.expand_dims('case') for one case, or X.expand_dims('channel') for one"
            " channel."
        )
    absent = [dim for dim in expected if dim not in dims]
    X = X.drop_vars(absent, errors="ignore").rename(dict(zip(others, absent, strict=True)))
    return X.transpose(*expected)


def _read_coordinate(X: Any, name: str, dim: str) -> np.ndarray | None:
    """Return a coordinate as one value for each index of `dim`, or None if it is absent."""
    variable = X.coords.variables.get(name)
    if variable is None:
        return None
    if variable.dims not in ((), (dim,)):
        raise ValueError(
            f"The coordinate {name!r} of X must run along {dim!r}, but has the dims"
            f" {variable.dims}. Set it with X.assign_coords({name}=({dim!r}, values))."
        )
    has_zone = isinstance(variable.dtype, pd.DatetimeTZDtype)
    values = (
        variable.to_index().tz_convert(None).to_numpy()
        if has_zone and variable.dims
        else variable.values
    )
    is_time = name in ("time", "start", "timestamp")
    if is_time and values.size and getattr(values.flat[0], "tzinfo", None) is not None:
        values = pd.to_datetime(values.ravel(), utc=True).tz_convert(None).to_numpy()
    return values if variable.dims else np.repeat(values, X.sizes.get(dim, 1))


def _read_time_axis(X: Any) -> tuple[float | None, float | None]:
    """Return the sampling rate and the time of the first point in seconds. Either may be None."""
    rates = _read_coordinate(X, "sfreq", "case")
    sfreq = X.attrs.get("sfreq") if rates is None or not len(rates) else rates[0].item()
    check_real("The sfreq of X", sfreq, brackets="()", optional=True)
    if rates is not None and len(rates) and is_rate_mismatch(rates.max(), rates.min()):
        raise ValueError(
            f"The cases of X have sampling rates from {rates.min():g} to {rates.max():g} Hz."
            " Resample them to one sfreq."
        )
    times = _read_coordinate(X, "time", "time")
    if times is None or len(times) < 2 or times.dtype.kind not in "iufmM":
        return sfreq, None
    is_temporal = times.dtype.kind in "mM"
    steps = np.diff(times) / _SECOND if is_temporal else np.diff(times.astype(float))
    if np.count_nonzero(steps > 0) <= np.count_nonzero(steps < 0):
        raise ValueError(
            f"The coordinate 'time' of X must increase, but runs from {times[0]} to {times[-1]}."
            " Use X.sortby('time')."
        )
    rate = measure_rate(steps, is_contiguous(steps))
    if not is_temporal:  # Numeric times count as seconds only if they match the rate.
        return sfreq, float(times[0]) if sfreq and rate and rate.is_compatible(sfreq) else None
    if sfreq and rate and not rate.is_compatible(sfreq):
        raise ValueError(
            f"X has sfreq={sfreq:g}, but its time coordinate has {rate.hertz:g} points per second."
            " Correct it with X.assign_coords(sfreq=...)."
        )
    sfreq = sfreq or (rate.hertz if rate and rate.is_regular else None)
    return sfreq, float(times[0] / _SECOND) if times.dtype.kind == "m" else None


def describe_cases(X: Any) -> SeriesInfo:
    """Return the coordinates along the dim ``case``."""
    fields: dict[str, Any] = {
        field: _read_timestamps(X) if name == "timestamp" else _read_coordinate(X, name, "case")
        for name, field in CASE_FIELDS.items()
    }
    task = str(X.attrs.get("task"))
    is_valid = task in ("classification", "regression")
    return SeriesInfo(**fields, is_labelled=True, task=task if is_valid else None)


def _read_timestamps(X: Any) -> np.ndarray | None:
    """Return the coordinate ``timestamp`` if it has one number or date per case."""
    variable = X.coords.variables.get("timestamp")
    if variable is None or variable.dims not in ((), ("case",)):
        return None
    values = np.asarray(_read_coordinate(X, "timestamp", "case"))
    return values if values.dtype.kind in "iufmM" else None


def _read_info(X: Any) -> SeriesInfo:
    names, units = (_read_coordinate(X, name, "channel") for name in ("channel", "unit"))
    texts = None if names is None else tuple(map(decode_text, names.tolist()))
    if texts and len(set(texts)) < len(texts):
        name = Counter(texts).most_common(1)[0][0]
        raise ValueError(f"X has several channels named {name!r}. Channel names must be unique.")
    sfreq, tmin = _read_time_axis(X)
    tmax, is_event_locked = None, False
    if sfreq and tmin is not None:
        tmax = tmin + (X.sizes["time"] - 1) / sfreq
        is_event_locked = tmin < 0 or _EVENT_LOCKED.items() <= X["time"].attrs.items()
    return replace(
        describe_cases(X),
        channel_names=texts,
        units=None
        if units is None
        else tuple(decode_text(u) if isinstance(u, str | bytes) else "" for u in units.tolist()),
        sfreq=None if sfreq is None else float(sfreq),
        tmin=tmin or 0.0,
        tmax=tmax,
        is_event_locked=is_event_locked,
    )


def _convert_starts(info: SeriesInfo) -> SeriesInfo:
    """Convert starts that are dates, durations or fractional seconds to time points."""
    starts = info.starts
    if starts is None or not len(starts) or starts.dtype.kind in "iu":
        return info
    if starts.dtype.kind not in "fmM" or np.isnan(starts).any():
        raise ValueError(
            "The coordinate 'start' of X must contain a number or a date for each case, without"
            f" missing values; got the dtype {starts.dtype} and the values"
            f" {np.array2string(starts, threshold=6)}."
        )
    if starts.dtype.kind in "mM":
        if info.sfreq is None:
            raise ValueError(
                f"The coordinate 'start' of X contains times of dtype {starts.dtype}, so X also"
                " needs 'sfreq'."
            )
        starts = (starts - starts.min()) / _SECOND
    return replace(info, starts=np.round(starts * (info.sfreq or 1)).astype(np.int64))


def open_data_array(X: Any) -> tuple[Any, SeriesInfo]:
    """Return the variable in the order of `DIMS`, without computing it, and its metadata."""
    X = _reorder_dims(X, DIMS, "X")
    return X.variable, _convert_starts(_read_info(X))


def read_data_array(X: Any) -> tuple[np.ndarray, SeriesInfo]:
    """Return the values in the order of `DIMS`, and their metadata."""
    variable, info = open_data_array(X)
    return variable.values, info


def read_data_arrays(X: Sequence[Any]) -> tuple[list[np.ndarray], SeriesInfo]:
    """Read a list of cases, and reorder the channels of each case to match case 0."""
    cases: list[np.ndarray] = []
    infos: list[SeriesInfo] = []
    for i, case in enumerate(X):
        if not is_data_array(case):
            raise TypeError(
                f"Case 0 of X is a DataArray, but case {i} is not: its type is"
                f" {type(case).__name__}. Use one type."
            )
        with prefix_errors("Case ", i, " of "):
            case = _reorder_dims(case, DIMS[1:], "X")
        infos.append(_read_info(case))
        try:
            order = match_channels(infos[i], infos[0], "")
            if case.sizes["channel"] != len(cases[0] if cases else case):
                raise ValueError
        except ValueError:
            summaries = [
                (info.channel_names, info.units, info.sfreq) for info in (infos[i], infos[0])
            ]
            raise CaseError(
                "All cases of X need the same channels, units and sampling rate (sfreq), but case ",
                i,
                f" has {summaries[0]} and case ",
                0,
                f" has {summaries[1]}.",
            ) from None
        cases.append(case.values if order is None else case.values[order])
    joined: dict[str, Any] = {}
    if len({case.shape for case in cases}) > 1 or not all(info.is_event_locked for info in infos):
        joined = {"tmax": None, "is_event_locked": False}
    else:
        check_same_tmin([info.tmin for info in infos], cases[0].shape[1], infos[0].sfreq or 1)
    for name, field in CASE_FIELDS.items():
        arrays = [getattr(info, field) for info in infos]
        if missing := [i for i, array in enumerate(arrays) if array is None]:
            if len(missing) < len(arrays) and name != "timestamp":
                raise CaseError(
                    "Case ", missing[0], f" of X lacks the coordinate {name!r}. Add it."
                )
            joined[field] = None
        else:
            joined[field] = np.concatenate(arrays)
    return cases, _convert_starts(replace(infos[0], **joined))


def read_data_frames(X: Sequence[Any]) -> tuple[list[np.ndarray], SeriesInfo]:
    """Read a list of cases that are DataFrames, each with its channel names as the index."""
    import xarray

    cases = []
    for i, case in enumerate(X):
        if not hasattr(case, "iloc"):
            raise TypeError(
                f"Case 0 of X is a DataFrame, but case {i} is not: its type is"
                f" {type(case).__name__}. Use one type."
            )
        cases.append(xarray.DataArray(case.to_numpy(), {"channel": list(case.index)}, DIMS[1:]))
    return read_data_arrays(cases)


def make_case_coords(info: SeriesInfo) -> dict[str, Any]:
    """Return the coordinates along the dim ``case``, in xarray's constructor format."""
    fields = info.get_case_fields()
    return {name: ("case", fields[field]) for name, field in CASE_FIELDS.items() if field in fields}


def as_labelled(series: Any, info: SeriesInfo) -> Any:
    """Return series as a DataArray or, if they are a list of cases, as a list of 2D DataArrays.

    The values are not copied.

    Examples
    --------
    >>> X = as_labelled(np.zeros((5, 2, 30)), SeriesInfo(("hip", "knee"), sfreq=50.0))
    >>> X.dims, X["channel"].values.tolist(), float(X["sfreq"])
    (('case', 'channel', 'time'), ['hip', 'knee'], 50.0)
    """
    import xarray

    coords: dict[str, Any] = {}
    for name, values in (("channel", info.channel_names), ("unit", info.units)):
        if values is not None:
            coords[name] = "channel", list(values)
    if info.sfreq is not None:
        coords["sfreq"] = info.sfreq

    def make_time_coord(length: int) -> dict[str, Any]:
        if not (info.sfreq and (info.tmin or info.tmax is not None)):
            return {}
        times = info.tmin + np.arange(length) / info.sfreq
        return {"time": ("time", times, _EVENT_LOCKED if info.is_event_locked else {})}

    case_coords, attrs = make_case_coords(info), {"task": info.task} if info.task else None
    if isinstance(series, np.ndarray):
        return xarray.DataArray(
            series, coords | case_coords | make_time_coord(series.shape[2]), DIMS, attrs=attrs
        )
    shared = xarray.Coordinates(coords)
    cases = []
    for i, case in enumerate(series):
        scalars = {name: values[i : i + 1].reshape(()) for name, (_, values) in case_coords.items()}
        labelled = xarray.DataArray(case, shared, DIMS[1:], attrs=attrs)
        cases.append(labelled.assign_coords(scalars | make_time_coord(case.shape[1])))
    return cases
