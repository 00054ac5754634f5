"""Conversion of labelled data for pipeline steps that accept only plain arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import pipeline
from sklearn.preprocessing import FunctionTransformer

from ..base._state import StatefulEstimator
from ..data._info import SeriesInfo
from ..data._reading import split_labelled
from ..data._xarray import as_labelled, make_case_coords
from ..utils._description import is_defined_in
from ._structure import EstimatorAdapter, find_estimators, get_inner_steps


def supports_labelled_input(step: Any) -> bool:
    """Return whether `step` is a skgraphmts estimator, or a scikit-learn wrapper of one."""
    if isinstance(step, StatefulEstimator | EstimatorAdapter):
        return True
    if isinstance(step, pipeline.Pipeline):
        steps = get_inner_steps(step) or [None]
        return supports_labelled_input(steps[0])
    if not is_defined_in(step, "sklearn"):
        return False
    parameters = step.get_params(deep=False)
    inner = find_estimators([parameters.get(name) for name in ("estimator", "estimators")])
    return bool(inner) and all(map(supports_labelled_input, inner))


def as_plain(X: Any) -> Any:
    """Convert labelled series to a 3D array or a list of 2D arrays; return other input as is."""
    return np.asarray(X) if getattr(X, "dims", ()) == ("case", "feature") else split_labelled(X)[0]


def _get_lengths(X: Any) -> list[int]:
    return [X.shape[-1]] * len(X) if isinstance(X, np.ndarray) else [case.shape[-1] for case in X]


def restore_metadata(X: Any, info: SeriesInfo, lengths: list[int]) -> Any:
    """Attach the fields of `info` that remain valid to `X`, the output of a third-party step."""
    if sparse.issparse(X):
        X.series_info = info
        return X
    if isinstance(X, np.ndarray) and X.ndim == 2:
        import xarray

        return xarray.DataArray(X, make_case_coords(info), ("case", "feature"))
    is_series = (
        isinstance(X, np.ndarray | list)
        and len(X) == len(lengths)
        and getattr(X[0], "ndim", 0) == 2
    )
    if not is_series or hasattr(X[0], "dims"):
        return X
    # The step may have reordered or rescaled the channels, or resampled the cases.
    info = replace(info, channel_names=None, units=None)
    return as_labelled(
        X, info if _get_lengths(X) == lengths else replace(info, sfreq=None, starts=None)
    )


def insert_adapters(
    steps: list[tuple[str, Any]], values: Any, info: SeriesInfo
) -> tuple[Any, list[tuple[str, Any]]]:
    """Return the first input and `steps`, with converters between labelled and plain steps."""
    options = {"func": restore_metadata, "kw_args": {"info": info, "lengths": _get_lengths(values)}}
    adapted_steps, first_input, is_labelled = [], values, None
    for name, step in steps:
        if not isinstance(step, str | None):
            needs_labelled = supports_labelled_input(step)
            if is_labelled is None:
                first_input = as_labelled(values, info) if needs_labelled else values
            elif needs_labelled != is_labelled:
                converter = (
                    FunctionTransformer(**options)
                    if needs_labelled
                    else FunctionTransformer(as_plain)
                )
                adapted_steps.append(
                    (f"input of {name}", converter.set_output(transform="default"))
                )
            is_labelled = needs_labelled
        adapted_steps.append((name, step))
    return first_input, adapted_steps
