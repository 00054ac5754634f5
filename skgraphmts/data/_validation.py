"""Validation of the values and the shape of a collection of series."""

from typing import Any

import numpy as np

from ..utils._errors import CaseError, prefix_errors
from ._info import NO_INFO, SeriesInfo
from ._series import Series, read_only

_LAYOUT = "(n_cases, n_channels, n_timepoints)"


def as_floats(values: Any, name: str) -> np.ndarray:
    """Convert to float32 if that is lossless, else to float64; copy only if necessary."""
    if hasattr(values, "detach"):  # A torch tensor, recognised without importing torch.
        values = values.detach().cpu()
        is_narrow_float = values.is_floating_point() and values.element_size() < 4
        values = (values.float() if is_narrow_float else values).numpy()  # NumPy lacks bfloat16.
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"{name} is not a rectangular array: all channels of a case need the same length."
        ) from error
    if array.dtype.kind == "O":
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must contain real numbers only: {error}.") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must contain real numbers, but its dtype is {array.dtype}.")
    fits_float32 = np.can_cast(array.dtype, np.float32)
    array = array.astype(np.float32 if fits_float32 else np.float64, copy=False)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.where(values.mask, np.nan, array)
    return array


def is_all_finite(array: np.ndarray) -> bool:
    """Return whether no value is NaN or infinite, without a temporary of the array's size."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(np.einsum(array, range(array.ndim), [])):  # One pass; may overflow.
            return True
    return bool(np.isfinite(array.min()) and np.isfinite(array.max()))


def _make_dimension_error(shape: tuple[int, ...]) -> ValueError:
    message = f"X must have the shape {_LAYOUT}, but has the shape {shape}."
    if len(shape) == 2:
        message += (
            " Use X[None] if it is one case, or X[:, None] if each row is a case with one"
            " channel. If a test harness flattened X, wrap the model in AeonClassifier."
        )
    return ValueError(message)


def has_named_columns(case: Any) -> bool:
    """Return whether `case` is a table with a column name that is not a number."""
    columns = getattr(case, "columns", ())
    return any(isinstance(name, str) and not name.isdecimal() for name in columns)


def _check_cases(X: Any) -> list[np.ndarray]:
    if len(X) == 0:
        raise ValueError(f"X contains no cases; it must have the shape {_LAYOUT}.")
    if has_named_columns(next(iter(X))):
        raise ValueError(
            "The cases of X are tables with named columns, but a case's rows must be its channels."
            " If the columns are the channels, pass from_frame(X).X, which keeps their names."
        )
    cases = []
    for i, case in enumerate(X):
        with prefix_errors("Case ", i, " of "):
            cases.append(as_floats(case, "X"))
    if cases[0].ndim != 2:
        raise _make_dimension_error((len(cases), *cases[0].shape))
    for i, case in enumerate(cases):
        if case.ndim != 2 or len(case) != len(cases[0]) or case.size == 0:
            raise CaseError(
                "Case ",
                i,
                f" of X has the shape {case.shape} and case ",
                0,
                f" has {cases[0].shape}. Every case must be (n_channels, n_timepoints), not empty,"
                " with the same channels; transpose the cases if time comes first.",
            )
    return cases


def _trim_padding(case: np.ndarray, index: int, allow_gaps: bool, info: SeriesInfo) -> np.ndarray:
    """Drop the trailing time points at which all channels are NaN, and check for other gaps."""
    if is_all_finite(case):
        return case
    observed = np.flatnonzero(~np.isnan(case).all(axis=0))
    if len(observed) == 0:
        raise CaseError("Case ", index, " of X is all NaN. Remove it.")
    case = case[:, : observed[-1] + 1]
    if not (allow_gaps or is_all_finite(case)):
        channel, time = np.argwhere(~np.isfinite(case))[0]
        value = "NaN" if np.isnan(case[channel, time]) else "infinity"
        raise CaseError(
            f"X has {value} in case ",
            index,
            f", channel {info.format_channel(channel)}, at time point {time}. Fill the gaps first,"
            " with GapInterpolator as the first step. Only NaN in all channels at the end of a"
            " case counts as padding.",
        )
    return case


def check_series(X: Any, *, allow_gaps: bool = False, info: SeriesInfo = NO_INFO) -> Series:
    """Check a collection of series and return it as read-only floats.

    Parameters
    ----------
    X : array-like of shape (n_cases, n_channels, n_timepoints), or list of 2D arrays
        Cases may differ in length, or be padded at the end with NaN in all channels.
    allow_gaps : bool, default=False
        Accept NaN and infinity inside a case.
    info : SeriesInfo, optional
        Provides the channel names for error messages.

    Returns
    -------
    Series
        A 3D array if the cases have equal lengths (a view of `X`, if `X` is float32 or
        float64), else a tuple of 2D arrays of one dtype.
    """
    if hasattr(X, "columns"):
        raise ValueError(
            f"X is a table, but must have the shape {_LAYOUT}. Convert it with from_frame, which"
            " reads long, wide and nested tables, or segment a continuous recording with"
            " sliding_windows."
        )
    if hasattr(X, "toarray"):
        raise TypeError(f"X is a sparse matrix; pass a dense array of shape {_LAYOUT}.")
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and X.dtype == object):
        cases = _check_cases(X)
    else:
        array = as_floats(X, "X")
        if array.ndim != 3:
            raise _make_dimension_error(array.shape)
        if array.size == 0:
            raise ValueError(f"X is empty: its shape {_LAYOUT} is {array.shape}.")
        if is_all_finite(array):
            return read_only(array)
        cases = list(array)
    return _stack_cases([_trim_padding(case, i, allow_gaps, info) for i, case in enumerate(cases)])


def _stack_cases(cases: list[np.ndarray]) -> Series:
    """Stack validated cases into a 3D array if their lengths are equal, else into a tuple."""
    if len({case.shape for case in cases}) == 1:
        return read_only(np.stack(cases))
    dtype = np.result_type(*{case.dtype for case in cases})
    return tuple(read_only(case.astype(dtype, copy=False)) for case in cases)


def join_series(collections: list[Series]) -> Series:
    """Concatenate validated collections of cases."""
    counts = [len(series[0]) for series in collections]
    if len(set(counts)) > 1:
        raise ValueError(
            f"The sets must have the same channels, but have the channel counts {counts}."
        )
    return _stack_cases([case for series in collections for case in series])


def select_cases(series: Series, key: Any) -> tuple[Series, slice | np.ndarray]:
    """Apply a container's index; return the cases, and the index to use on its other arrays.

    scikit-learn indexes with ``(key, ...)``. An integer selects a collection of one case.
    """
    if isinstance(key, tuple):
        if len(key) != 2 or key[1] is not Ellipsis:
            raise IndexError(
                f"A batch is indexed by case only, got a tuple of {len(key)} indices; index its"
                " arrays instead."
            )
        key = key[0]
    index = np.atleast_1d(np.arange(len(series))[key])
    if index.ndim != 1 or len(index) == 0:
        raise IndexError(
            "An index into a batch must select a flat, non-empty set of cases, got a selection of"
            f" shape {index.shape}."
        )
    rows = key if isinstance(key, slice) else index
    if isinstance(series, np.ndarray):
        return series[rows], rows
    return _stack_cases([series[i] for i in index]), rows


def to_dense(matrix: Any) -> Any:
    """Convert a sparse matrix to an array; return other input unchanged."""
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix
