"""Conversion of any form of `X` to validated series and their metadata."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._epochs import is_epochs, read_epochs
from ._info import NO_INFO, SeriesInfo, match_channels, match_time_axis
from ._series import Series
from ._validation import check_series, has_named_columns
from ._xarray import (
    as_labelled,
    describe_cases,
    is_data_array,
    open_data_array,
    read_data_array,
    read_data_arrays,
    read_data_frames,
)

# No dataset of the UEA archive has this many times more channels than time points.
_SWAPPED_RATIO = 10
_SWAPPED_CHANNELS = 30


@dataclass(frozen=True)
class CheckedSeries:
    """Validated series that are passed to a nested estimator, which skips validation."""

    series: Series
    info: SeriesInfo


def _get_reader(X: Any) -> Any:
    """Return the function that reads a labelled `X`, or None for any other input."""
    if type(X) is np.ndarray:
        return None
    if is_data_array(X):
        return read_data_array
    if is_epochs(X):
        return read_epochs
    if isinstance(X, list | tuple | Mapping) and len(X):
        first = next(iter(X.values() if isinstance(X, Mapping) else X))
        if is_epochs(first):
            return read_epochs
        if is_data_array(first) and not isinstance(X, Mapping):
            return read_data_arrays
        if _has_channel_index(first) and not isinstance(X, Mapping):
            return read_data_frames
    return None


def _has_channel_index(case: Any) -> bool:
    """Return whether `case` is a DataFrame with channel names as its index and times as columns."""
    index_type = getattr(getattr(case, "index", None), "inferred_type", None)
    is_named = index_type in ("string", "bytes", "categorical")
    return is_named and hasattr(case, "columns") and not has_named_columns(case)


def is_labelled(X: Any) -> bool:
    """Return whether `X` is a DataArray, Epochs, or a list of cases with named channels."""
    return _get_reader(X) is not None


def split_labelled(
    X: Any, fitted: SeriesInfo = NO_INFO, estimator_name: str = ""
) -> tuple[Any, SeriesInfo]:
    """Separate the values of `X` from its metadata, without validating the values.

    Parameters
    ----------
    X : any input
        Input that is not labelled is returned unchanged.
    fitted : SeriesInfo, optional
        The metadata of the training data. Channels are then selected and ordered by its names,
        and epochs are cropped to its time axis.
    estimator_name : str, optional
        The fitted estimator's name, for errors.
    """
    if (read := _get_reader(X)) is None:
        return X, NO_INFO
    values, info = read(X)
    if (order := match_channels(info, fitted, estimator_name)) is not None:
        values, info = _index_cases(values, (order, slice(None))), info.take_channels(order)
    if (time_points := match_time_axis(info, fitted, estimator_name)) is not None:
        values, info = (
            _index_cases(values, (slice(None), time_points)),
            info.crop_times(time_points),
        )
    return values, info


def _index_cases(values: Any, key: tuple[Any, Any]) -> Any:
    """Apply an index of channels and time points to every case."""
    return values[:, *key] if isinstance(values, np.ndarray) else [case[key] for case in values]


def split_lazily(X: Any) -> tuple[Any, SeriesInfo]:
    """Like `split_labelled`, but do not load the values of a DataArray into memory."""
    return open_data_array(X) if is_data_array(X) else split_labelled(X)


def read_series(
    X: Any,
    fitted: SeriesInfo = NO_INFO,
    estimator_name: str = "",
    *,
    allow_gaps: bool = False,
    training: bool = False,
) -> tuple[Series, SeriesInfo]:
    """Convert any form of `X` to validated series and their metadata.

    Parameters
    ----------
    X, fitted, estimator_name
        See `split_labelled`.
    allow_gaps : bool, default=False
        Accept NaN and infinity inside a case.
    training : bool, default=False
        Reject an unlabelled array whose channel and time axes appear to be swapped.
    """
    if isinstance(X, CheckedSeries):
        return X.series, X.info
    values, info = split_labelled(X, fitted, estimator_name)
    series = check_series(values, allow_gaps=allow_gaps, info=info)
    if training and isinstance(series, np.ndarray) and not info.is_labelled:
        _check_axis_order(series.shape)
    return series, info


def _check_axis_order(shape: tuple[int, ...]) -> None:
    _, n_channels, length = shape
    if n_channels >= max(_SWAPPED_CHANNELS, _SWAPPED_RATIO * length):
        raise ValueError(
            f"X has the shape {shape}, which means {n_channels:,} channels of {length} time"
            " points, so its axes are probably swapped. If time is the middle axis, pass"
            " X.transpose(0, 2, 1). If the shape is correct, name the axes: xarray.DataArray(X,"
            " dims=['case', 'channel', 'time'])."
        )


def wrap_like_input(values: Any, info: SeriesInfo) -> Any:
    """Return a step's output as labelled data if its input was labelled."""
    return as_labelled(values, info) if info.is_labelled else values


def get_matrix_info(X: Any) -> SeriesInfo:
    """Return the per-case metadata of a feature matrix.

    A dense matrix stores it as a DataArray with the dim ``case``. The sparse matrices that this
    package's steps return store it in the attribute ``series_info``.
    """
    if is_data_array(X):
        return describe_cases(X) if X.dims[:1] == ("case",) else NO_INFO
    info = getattr(X, "series_info", NO_INFO)
    return info if isinstance(info, SeriesInfo) else NO_INFO
