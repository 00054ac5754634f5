"""Encoding of a model as a tree of JSON values, plus lists of arrays and compiled objects.

Numbers, strings and lists are stored as they are. Any other value is ``{tag: contents}``, and a
skgraphmts estimator is ``{"estimator": [name, parameters, declared state]}``.

skops stores only compiled objects, such as decision trees. Containers and other libraries'
estimators are encoded here, because they can contain skgraphmts estimators, which migrations must
traverse, and because importing skops would slow the loading of a skgraphmts model.
"""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from scipy import sparse, stats
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from ..base._state import StatefulEstimator
from ..utils._description import is_defined_in
from ._allowlist import get_stored_name, resolve_name

JSON_SCALARS = frozenset({type(None), bool, int, float, str})
_LIBRARIES = {"builtins", "functools", "joblib", "numpy", "pandas", "pathlib", "scipy", "sklearn"}
# The attribute in which scikit-learn stores the arguments of set_fit_request and similar.
METADATA_REQUEST = "_metadata_request"
_FROZEN_DISTRIBUTION = stats.distributions.rv_frozen


class UnknownNameError(ValueError):
    """A file references a name that is not in this release's allowlist."""


def _make_distribution(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise UnknownNameError(f"scipy.stats.{name}")
    return family(*args, **keywords)


def _make_object_array(items: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _make_csr(is_matrix: bool, shape: tuple[int, int], *arrays: np.ndarray) -> Any:
    matrix = (sparse.csr_matrix if is_matrix else sparse.csr_array)(arrays, shape)
    matrix.check_format(full_check=True)
    return matrix


def _get_csr_arguments(value: Any) -> tuple[Any, ...]:
    rows = value.tocsr()
    return sparse.isspmatrix(value), value.shape, rows.data, rows.indices, rows.indptr


class Codec(NamedTuple):
    """The conversion between a value of `types` and the arguments that reconstruct it."""

    types: Any
    get_arguments: Callable[[Any], Any]
    construct: Callable[..., Any]


#: The codec of each tag. Encoding uses the first one whose types match.
CODECS = {
    "tuple": Codec(tuple, list, lambda *items: items),
    "set": Codec(set, list, lambda *items: set(items)),
    "bunch": Codec(Bunch, lambda v: [dict(v)], lambda items: Bunch(**items)),
    "range": Codec(range, lambda v: (v.start, v.stop, v.step), range),
    "slice": Codec(slice, lambda v: (v.start, v.stop, v.step), slice),
    "path": Codec(PurePath, lambda v: [str(v)], Path),
    "cache": Codec(Memory, lambda v: [v.location], lambda location: location and str(location)),
    "dtype": Codec(np.dtype, lambda v: [np.empty(0, v)], lambda array: array.dtype),
    "scalar": Codec(np.generic, lambda v: [np.asarray(v)], lambda array: array[()]),
    "masked": Codec(np.ma.MaskedArray, lambda v: (v.data, v.mask), np.ma.MaskedArray),
    "objects": Codec(np.ndarray, lambda v: (v.ravel().tolist(), v.shape), _make_object_array),
    "sparse": Codec(sparse.sparray | sparse.spmatrix, _get_csr_arguments, _make_csr),
    "index": Codec(pd.Index, lambda v: [v.to_numpy()], pd.Index),
    "series": Codec(pd.Series, lambda v: (v.to_numpy(), v.index), pd.Series),
    "frame": Codec(pd.DataFrame, lambda v: (v.to_numpy(), v.index, v.columns), pd.DataFrame),
    "partial": Codec(
        partial, lambda v: (v.func, v.args, v.keywords), lambda f, a, k: partial(f, *a, **k)
    ),
    # Only migrations write this tag.
    "reciprocal": Codec((), list, lambda v: np.divide(1, v, np.zeros_like(v), where=v != 0)),
    "distribution": Codec(
        _FROZEN_DISTRIBUTION, lambda v: (v.dist.name, v.args, v.kwds), _make_distribution
    ),
}


def get_defaults(cls: type) -> dict[str, Any]:
    """Return the default of each constructor parameter of `cls` that has one."""
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def _is_library_instance(value: Any) -> bool:
    """Return False for a user-defined subclass, which would be loaded as its base class."""
    if isinstance(value, _FROZEN_DISTRIBUTION):
        return type(value.dist) is type(getattr(stats, value.dist.name, None))
    return is_defined_in(value, *_LIBRARIES)


def _get_object_state(value: Any) -> dict[str, Any] | None:
    """Return the attributes to store for `value`, or None if it is a compiled object."""
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if isinstance(value, BaseEstimator):
        return value.__getstate__()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_defined_in(value, "skorch"):
        # Exclude a callback's training state, and default values that are functions.
        defaults = {
            name: item for name, item in get_defaults(type(value)).items() if callable(item)
        }
        items = vars(value).items()
        return {
            k: v for k, v in items if not (k.endswith("_") or (k in defaults and v is defaults[k]))
        }
    is_python = type(value).__new__ is object.__new__ and hasattr(value, "__dict__")
    return vars(value) if is_python else None


class Encoder:
    """Builds the tree, and collects the `arrays` and `compiled` objects that it refers to."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.compiled: list[bytes] = []

    def encode_value(self, value: Any, location: str) -> Any:
        """Return the tree of `value`. `location` identifies it in error messages."""
        value_type = type(value)
        if value_type in JSON_SCALARS:
            return value
        if value_type is list:
            return self._encode_items(value, location)
        if isinstance(value, dict) and is_defined_in(value, "builtins", "collections"):
            return {
                "dict": [
                    self._encode_items(list(items), location) for items in (value, value.values())
                ]
            }
        if value_type in (np.ndarray, np.memmap, np.matrix) and not value.dtype.hasobject:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        for tag, codec in CODECS.items():
            if isinstance(value, codec.types) and _is_library_instance(value):
                if value_type is tuple and len(value) == 2 and isinstance(value[1], BaseEstimator):
                    location = f"the step {value[0]!r}"
                return {tag: self._encode_items(list(codec.get_arguments(value)), location)}
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.device):
            return str(value)
        if name := get_stored_name(value, for_instance=False):
            return {"name": name}
        name = get_stored_name(value_type, for_instance=True)
        owner = (
            f"{location}, {value_type.__name__}"
            if location.startswith("the step")
            else value_type.__name__
        )
        if name and isinstance(value, StatefulEstimator):
            requests = {k: v for k, v in vars(value).items() if k == METADATA_REQUEST}
            params = self._encode_fields(value.stored_parameters() | requests, owner)
            return {"estimator": [name, params, self._encode_fields(value.fitted_state(), owner)]}
        if name and (state := _get_object_state(value)) is not None:
            return {"object": [name, self._encode_fields(state, owner)]}
        if (
            name
            or isinstance(value, np.random.RandomState | np.random.Generator)
            or is_defined_in(value, "_loss")  # The Cython loss functions of scikit-learn.
        ):
            return self._encode_compiled(value, location)
        raise _make_unsupported_error(value, location)

    def _encode_fields(self, fields: dict[str, Any], owner: str) -> dict[str, Any]:
        return {key: self.encode_value(item, f"{owner}.{key}") for key, item in fields.items()}

    def _encode_items(self, items: list[Any], location: str) -> list[Any]:
        if JSON_SCALARS.issuperset(map(type, items)):
            return items
        return [self.encode_value(item, location) for item in items]

    def _encode_compiled(self, value: Any, location: str) -> dict[str, int]:
        from skops import io

        try:
            self.compiled.append(io.dumps(value))
            load_compiled(self.compiled[-1])
        except Exception as error:
            raise _make_unsupported_error(value, location) from error
        return {"skops": len(self.compiled) - 1}


def _make_unsupported_error(value: Any, location: str) -> TypeError:
    name = getattr(value, "__qualname__", None) or f"a {type(value).__qualname__}"
    if name.endswith("Loss") and is_defined_in(value, "torch"):
        return TypeError(
            f"The model cannot be saved, because of {name} in {location}. Only training needs it:"
            " call set_params(criterion=None) first, or pass the class in place of an instance."
        )
    return TypeError(
        f"The model cannot be saved, because of {name} in {location}. A model file contains no"
        " code, so it supports only allowlisted library functions and classes. Replace it, apply"
        " it outside the model, or use joblib.dump and load that file only from a trusted source."
    )


def load_compiled(data: bytes) -> Any:
    """Load the skops archive `data`. Raise UnknownNameError for a type outside the allowlist."""
    from skops import io

    names = io.get_untrusted_types(data=data)
    for name in names:
        if resolve_name(name, for_instance=True) is None:
            raise UnknownNameError(name)
    return io.loads(data, trusted=names)
