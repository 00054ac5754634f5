"""Text descriptions of a model's parameters, as stored in result files.

A rerun compares these descriptions with the stored ones, so a change to them needs a migration.
"""

import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from inspect import Parameter, signature
from types import FunctionType
from typing import Any

from sklearn.pipeline import Pipeline

from ..utils._code_hash import hash_function
from ..utils._description import (
    Describe,
    compute_digest,
    describe_state,
    describe_value,
    is_defined_in,
    is_estimator,
)

# These parameters affect the hardware or the speed of a run, but not its predictions.
_IGNORED_PARAMETERS = {"device", "n_jobs", "verbose"}
_IGNORED_SKLEARN_PARAMETERS = {"memory", "pre_dispatch"}
_LIBRARY_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))

_get_signature: Any = cache(signature)


class ParameterDescriber:
    """Converts the parameters of an estimator to text."""

    def describe_parameters(self, estimator: Any) -> dict[str, str]:
        """Return the class name and each parameter as text, by scikit-learn's nested names."""
        descriptions = {"class": type(estimator).__name__}
        for name, value, _ in _iter_parameters(estimator):
            if is_estimator(value):
                descriptions[name] = type(value).__name__
            elif name.rpartition("__")[2] == "steps" and isinstance(value, list):
                descriptions[name] = " ".join(step_name for step_name, _ in value)
            else:
                descriptions[name] = describe_value(value, self.describe_object)
        return descriptions

    def describe_defaults(self, estimator: Any) -> dict[str, str]:
        """Return the default of each parameter, in the format of `describe_parameters`."""
        return {
            name: describe_value(default, self.describe_object)
            for name, _, default in _iter_parameters(estimator)
        }

    def describe_object(self, value: Any, describe: Describe) -> str:
        """Describe a `value` that is not a scalar, an array or a container."""
        if isinstance(value, type):
            return value.__name__
        if is_estimator(value):
            return f"{type(value).__name__} {compute_digest(self.describe_parameters(value))}"
        if isinstance(value, FunctionType) and not _is_library_function(value):
            return f"{value.__name__} {self.hash_function(value, describe)}"
        if hasattr(value, "py_func"):  # A function compiled by numba.
            return describe(value.py_func)
        if callable(value) and hasattr(value, "__name__"):
            owner = getattr(value, "__self__", None) or getattr(value, "__module__", None)
            return f"{describe(owner)} {value.__name__}"
        if hasattr(value, "rvs") and hasattr(value, "dist"):
            # The pickle of a SciPy distribution would include the global random state.
            return describe([value.dist.name, value.args, value.kwds])
        return describe_state(value, describe)

    def hash_function(self, function: FunctionType, describe: Describe) -> str:
        """Return the hash of a `function` that its name does not identify."""
        return hash_function(function)


describe_parameters = ParameterDescriber().describe_parameters
describe_defaults = ParameterDescriber().describe_defaults


def _iter_parameters(estimator: Any) -> Iterator[tuple[str, Any, Any]]:
    """Yield the nested name, the value and the default of each parameter that is not ignored."""
    values = estimator.get_params(deep=True)
    for nested_name, value in values.items():
        prefix, _, name = nested_name.rpartition("__")
        owner = values[prefix] if prefix else estimator
        is_sklearn = isinstance(owner, Pipeline) or is_defined_in(owner, "sklearn")
        if name in _IGNORED_PARAMETERS or (is_sklearn and name in _IGNORED_SKLEARN_PARAMETERS):
            continue
        parameter = _get_signature(type(owner)).parameters.get(name)
        yield nested_name, value, Parameter.empty if parameter is None else parameter.default


def _is_library_function(function: FunctionType) -> bool:
    """Return whether `function` can be imported by name from an installed package."""
    if str(function.__module__).startswith("skgraphmts."):  # Also in an editable installation.
        return True
    module = sys.modules.get(function.__module__)
    is_importable = getattr(module, function.__name__, None) is function
    return is_importable and function.__code__.co_filename.startswith(_LIBRARY_DIRECTORIES)
