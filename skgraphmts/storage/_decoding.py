"""Decoding of a saved model's tree, with limits on time and memory."""

import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..base._state import StatefulEstimator
from ..utils._description import is_defined_in
from ._allowlist import resolve_name
from ._encoding import (
    CODECS,
    JSON_SCALARS,
    METADATA_REQUEST,
    UnknownNameError,
    get_defaults,
    load_compiled,
)

#: The maximum absolute bound of a ``range`` in a file.
MAX_RANGE = 10**7
# The tags whose constructors would expand a ``range`` argument to an array.
_ARRAY_TAGS = ("index", "series", "frame", "masked", "sparse", "reciprocal")


class LimitError(ValueError):
    """Decoding would take time or memory disproportionate to the file size."""


def _check_lists(*values: Any) -> None:
    """Raise LimitError unless all `values` are lists. A lazy sequence could have any length."""
    if not all(isinstance(value, list) for value in values):
        raise LimitError(
            "expected a list for each node argument, got the types"
            f" {sorted({type(value).__name__ for value in values})}"
        )


def decode_tree(
    tree: Any, read_array: Callable[[int], np.ndarray], read_compiled: Callable[[int], bytes]
) -> Any:
    """Decode `tree`. `read_array` and `read_compiled` return archive members by index."""
    referenced: set[tuple[str, int]] = set()

    def decode_fields(nodes: dict[str, Any]) -> dict[str, Any]:
        return {key: decode_node(node) for key, node in nodes.items()}

    def decode_node(node: Any) -> Any:
        if isinstance(node, list):
            return node if JSON_SCALARS.issuperset(map(type, node)) else [*map(decode_node, node)]
        if not isinstance(node, dict):
            return node
        ((tag, contents),) = node.items()
        if tag in ("array", "skops"):
            if type(contents) is not int or (tag, contents) in referenced:
                raise LimitError(
                    f"{tag} index {contents!r} must be an integer that is referenced only once"
                )
            referenced.add((tag, contents))
            return (
                read_array(contents) if tag == "array" else load_compiled(read_compiled(contents))
            )
        if tag == "name":
            return _resolve_allowed_name(contents, for_instance=False)
        if tag == "object":
            return _restore_object(
                _resolve_allowed_name(contents[0], for_instance=True), decode_fields(contents[1])
            )
        if tag == "estimator":
            return _restore_estimator(
                _resolve_allowed_name(contents[0], for_instance=True),
                *map(decode_fields, contents[1:]),
            )
        _check_lists(contents)
        arguments = decode_node(contents)
        if tag == "dict":
            _check_lists(*arguments)
            return dict(zip(*arguments, strict=True))
        if tag == "objects":
            _check_lists(arguments[0])
        if tag == "range" and max(map(abs, arguments[:2])) > MAX_RANGE:
            raise LimitError(
                f"a range has a bound beyond {MAX_RANGE:,}: its bounds are"
                f" {reprlib.repr(arguments[:2])}"
            )
        if tag in _ARRAY_TAGS and any(isinstance(value, range) for value in arguments):
            raise LimitError(f"expected an array in a {tag!r} node, found a range")
        if tag == "frame" and np.size(arguments[0]) != math.prod(map(len, arguments[1:])):
            raise LimitError(
                "the number of values in a frame differs from its shape: got"
                f" {np.size(arguments[0])} values for the shape {tuple(map(len, arguments[1:]))}"
            )
        return CODECS[tag].construct(*arguments)

    return decode_node(tree)


def _resolve_allowed_name(name: str, for_instance: bool) -> Any:
    if (obj := resolve_name(name, for_instance=for_instance)) is None:
        raise UnknownNameError(name)
    return obj


def _restore_estimator(cls: Any, params: dict[str, Any], state: dict[str, Any]) -> Any:
    """Build a skgraphmts estimator. A parameter that `params` lacks gets its default."""
    if not issubclass(cls, StatefulEstimator):
        raise UnknownNameError(cls.__name__)
    requests = params.pop(METADATA_REQUEST, None)
    if unknown := sorted(set(params) - set(cls._get_param_names())):
        raise UnknownNameError(f"{cls.__name__}.{unknown[0]}")
    estimator = cls(**params)
    if requests is not None:
        setattr(estimator, METADATA_REQUEST, requests)
    if unknown := sorted(set(state) - set(estimator.declared_state())):
        raise UnknownNameError(f"{cls.__name__}.{unknown[0]}")
    estimator.restore_state(state)
    return estimator


def _restore_object(cls: type, state: dict[str, Any]) -> Any:
    if issubclass(cls, StatefulEstimator):
        raise UnknownNameError(f"undeclared attributes of {cls.__name__}")
    if issubclass(cls, tuple):
        return cls(**state)
    # A parameter that is newer than the file takes its default.
    defaults = get_defaults(cls)
    for name in state:
        # NumPy calls an attribute such as __array__, and skgraphmts one that shadows a method.
        if name.startswith("__") or (name not in defaults and callable(getattr(cls, name, None))):
            raise UnknownNameError(f"{cls.__name__}.{name}")
    instance: Any = object.__new__(cls)
    if isinstance(instance, BaseEstimator):
        instance.__setstate__(defaults | state)
    else:
        vars(instance).update(defaults | state if is_defined_in(instance, "skorch") else state)
    return instance
