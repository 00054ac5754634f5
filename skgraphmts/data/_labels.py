"""Checks of labels, groups and class weights."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..utils._parameters import check_real

# A numeric target with this many distinct values is probably continuous, such as a cycle count.
_MIN_CONTINUOUS_VALUES = 50


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN or pandas.NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # bool(pandas.NA) raises.
        return True


def find_fractional_values(values: np.ndarray) -> np.ndarray:
    """Return the floats in `values` that are not finite integers."""
    if values.dtype.kind != "f":
        return values[:0]
    return values[~np.isfinite(values) | (values != np.floor(values))]


def encode_values(values: Any, n_cases: int, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values of a per-case vector, and each case's index into them."""
    # NumPy would turn the list ["a", nan] into the strings "a" and "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    is_nested = array.dtype == object and any(
        isinstance(value, set | frozenset | list | np.ndarray)
        or (name == "y" and isinstance(value, tuple))
        for value in array.ravel()
    )
    if array.ndim != 1 or is_nested or hasattr(values, "toarray"):
        problem = "contains collections" if is_nested else f"has the shape {np.shape(values)}"
        remedy = (
            " If it is one-hot, pass y.argmax(axis=1). If a case can have several labels, encode"
            " them with MultiLabelBinarizer and wrap the model in OneVsRestClassifier."
        )
        raise ValueError(
            f"{name} must contain one value for each case, but {problem}." + remedy * (name == "y")
        )
    if len(array) != n_cases:
        raise ValueError(f"X has {n_cases} cases but {name} has {len(array)} values.")
    is_object = array.dtype == object
    missing = np.flatnonzero([is_missing(v) for v in array] if is_object else array != array)
    if len(missing):
        raise ValueError(
            f"{name} is missing for case {missing[0]}. Provide a value or drop the case."
        )
    try:
        distinct, codes = np.unique(array, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"{name} mixes strings and numbers. Use one type: {error}.") from error
    return np.array(distinct.tolist()) if is_object else distinct, codes


def is_quantity_like(distinct: np.ndarray, n_cases: int) -> bool:
    """Return whether `distinct` is numeric and has too many values to be class labels."""
    is_sparse = n_cases > 20 and len(distinct) > n_cases / 2
    return distinct.dtype.kind in "iuf" and (is_sparse or len(distinct) >= _MIN_CONTINUOUS_VALUES)


def encode_labels(y: Any, n_cases: int) -> tuple[np.ndarray, np.ndarray]:
    """Check class labels; return the sorted classes and each case's index into them.

    Examples
    --------
    >>> encode_labels(["right", "left", "right"], 3)
    (array(['left', 'right'], dtype='<U5'), array([1, 0, 1]))
    """
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    classes, codes = encode_values(y, n_cases, "y")
    if len(fractional := find_fractional_values(classes)):
        raise ValueError(
            f"y is continuous (it contains {fractional[0]}), but class labels must be strings,"
            " integers or booleans. Bin it, or use a regressor such as AutoGraphRegressor."
        )
    if is_quantity_like(classes, n_cases):
        warnings.warn(
            f"The number of unique classes is {len(classes)} among {n_cases} cases, so y could"
            " represent a regression problem, not a classification problem. If y is continuous,"
            " use a regressor such as AutoGraphRegressor, and pass task='regression' to steps that"
            " use y. If these are classes, convert them to strings.",
            UserWarning,
            stacklevel=2,
        )
    if len(classes) < 2:
        raise ValueError(
            f"y contains only one class, {classes.tolist()[0]!r}; at least 2 are needed."
        )
    return classes, codes


def find_label_indices(y: Any, classes: np.ndarray, n_cases: int) -> np.ndarray:
    """Return the index in `classes` of each label in `y`."""
    labels, codes = encode_values(y, n_cases, "y")
    fitted_classes = classes.tolist()
    if unknown := [label for label in labels.tolist() if label not in fitted_classes]:
        raise ValueError(
            f"y contains {unknown[0]!r}, but the model's classes are {fitted_classes}."
        )
    return np.array([fitted_classes.index(label) for label in labels.tolist()])[codes]


def check_groups(groups: Any, n_cases: int) -> np.ndarray | None:
    """Return the groups as integers from 0, or None if there are none."""
    if groups is None:
        return None
    distinct, codes = encode_values(groups, n_cases, "groups")
    if len(fractional := find_fractional_values(distinct)):
        raise ValueError(
            f"groups contains {fractional[0]}, but groups must be strings or integers. If these are"
            " weights, pass them as sample_weight=."
        )
    return codes


def check_case_order(values: Any, ids: np.ndarray | None, name: str) -> None:
    """Raise `ValueError` if the index of a pandas Series or DataArray differs from `ids`.

    A default integer index, or a subset of one from a splitter, is matched by row order.
    """
    index: Any = (
        values.indexes.get("case") if hasattr(values, "indexes") else getattr(values, "index", None)
    )
    if ids is None or not hasattr(index, "names") or len(index) != len(ids):
        return
    index_ids, case_ids = ([str(case) for case in cases.tolist()] for cases in (index, ids))
    is_positional = index.dtype.kind in "iu" and index.name is None
    if index_ids == case_ids or (
        is_positional and (index_ids == [*map(str, range(len(ids)))] or {*index_ids} != {*case_ids})
    ):
        return
    first = next(i for i in range(len(case_ids)) if index_ids[i] != case_ids[i])
    raise ValueError(
        f"{name} is indexed by other cases than X, or in another order: case {first} is"
        f" {case_ids[first]!r} in X but {index_ids[first]!r} in {name}. Align it by id with"
        f" {name}.loc[X['case'].values], or pass {name}.to_numpy() to match by row order."
    )


def compute_class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the weight of each class, scaled so that the mean over the cases is 1.

    Parameters
    ----------
    class_weight : None, "balanced" or dict
        A dict maps labels to weights; an omitted class has the weight 1.
    classes, codes : ndarray
        The output of `encode_labels`.
    weights : ndarray of shape (n_cases,), optional
        The weights of the cases.

    Examples
    --------
    >>> compute_class_weights("balanced", np.array(["1", "2"]), np.array([0] * 4 + [1]))
    array([0.625, 2.5  ])
    """
    labels = classes.tolist()
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(labels))
        by_class = 1 / np.where(totals > 0, totals, 1)
    elif isinstance(class_weight, Mapping):
        # An extra key alone is valid: a fold may lack a rare class.
        unknown = [key for key in class_weight if key not in labels]
        if unknown and any(label not in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
        for key, weight in class_weight.items():
            check_real(f"class_weight[{key!r}]", weight)
        by_class = np.array([class_weight.get(label, 1) for label in labels], dtype=float)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}.")
    if not by_class[codes].any():
        raise ValueError(f"class_weight assigns every case the weight 0, got {class_weight!r}.")
    return by_class / np.average(by_class[codes], weights=weights)
