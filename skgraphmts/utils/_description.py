"""Text descriptions of Python values. Equal values have equal descriptions in every process."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Number
from pickle import PicklingError
from types import MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

Describe = Callable[[Any], str]


def compute_digest(*values: Any) -> str:
    """Return a short hash of `values`: the contents of arrays, the `repr` of other types."""
    hasher = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray) and value.dtype != object:
            hasher.update(f"{value.dtype.str}{value.shape}".encode())
            hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(repr(value.tolist() if isinstance(value, np.ndarray) else value).encode())
    return hasher.hexdigest()[:20]


def is_estimator(value: Any) -> bool:
    """Return whether `value` is an estimator instance; False for an estimator class."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def is_defined_in(value: Any, *packages: str) -> bool:
    """Return whether one of the top-level `packages` defines the exact class of `value`.

    Unlike `isinstance` and estimator tags, this is False for a subclass in user code, which may
    override any method.
    """
    return type(value).__module__.partition(".")[0] in packages


def describe_value(
    value: Any, describe_object: Callable[[Any, Describe], str], parents: tuple[int, ...] = ()
) -> str:
    """Describe scalars, arrays and containers, and delegate other objects to `describe_object`.

    The second argument of `describe_object` is the function that describes nested values.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bytes | Number | range):
        return repr(value)
    if isinstance(value, np.ndarray):
        return f"array {compute_digest(value)}"
    if isinstance(value, ModuleType) or id(value) in parents:
        return getattr(value, "__name__", "itself")
    describe = partial(
        describe_value, describe_object=describe_object, parents=(*parents, id(value))
    )
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(sorted(f"{describe(k)}: {describe(v)}" for k, v in value.items())) + "}"
        )
    if isinstance(value, set | frozenset):
        return describe(sorted(map(describe, value)))
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(describe, value)) + "]"
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return describe([value.__self__, value.__func__])
    return describe_object(value, describe)


def describe_state(value: Any, describe: Describe) -> str:
    """Describe `value` by the hash of its pickle, or by its attributes if pickling fails."""
    try:
        return f"{type(value).__name__} {joblib.hash(value)}"
    except (PicklingError, RuntimeError, TypeError):  # Such as for a lock or an open file.
        return f"{type(value).__name__} {describe(getattr(value, '__dict__', None))}"
