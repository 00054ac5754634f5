"""Hashes of user-defined functions and classes, with which caches and result files detect edits.

A pickle refers to code by name only. These hashes are computed from the loaded bytecode, since a
notebook has no source file, and a source file may have changed since it was imported.
"""

import dis
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from inspect import signature
from itertools import pairwise
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ._description import Describe, compute_digest, describe_state, describe_value, is_estimator

_HEAP_TYPE = 1 << 9
_CONSTANT_LOADS = ("LOAD_CONST", "LOAD_SMALL_INT")
_MUTATING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}
# Class attributes that Python or scikit-learn add, and that vary between versions.
_INJECTED = re.compile(r"__\w+__|_abc_\w+|_sklearn_\w+|set_\w+_request")


def hash_user_code(value: Any, *, with_state: bool = False) -> dict[str, str]:
    """Return the hash of each user-defined function and class that `value` depends on, by name.

    A hash covers the code and the constants, globals and closure variables that it reads. It
    excludes comments, docstrings, installed libraries, and variables that the code itself modifies,
    such as a call counter. With `with_state`, it also covers the state of library objects that the
    code reads, such as a fitted scaler; that state may change when the library is upgraded.
    """
    collector = _Collector(with_state)
    describe_value(value, collector.describe_object)
    return {name: compute_digest(texts) for name, texts in collector.definitions.items()}


def hash_function(function: FunctionType) -> str:
    """Return one hash of `function` and of its dependencies, as `hash_user_code` with state.

    The definition of `function` is included even if it is a lambda or a closure from a library.
    """
    collector = _Collector(with_state=True)
    definition = describe_value(
        collector.get_function_definition(function), collector.describe_object
    )
    return compute_digest(definition, sorted(collector.definitions.items()))


@cache
def _is_library_path(path: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(PurePath(path).parts)
    return is_installed or PurePath(path).is_relative_to(sysconfig.get_path("stdlib"))


def _get_package_name(module_name: Any) -> str:
    return str(module_name).partition(".")[0]


def _is_library(module_name: Any) -> bool:
    """Return whether `module_name` is in skgraphmts, the standard library or site-packages."""
    package = _get_package_name(module_name)
    if package == "skgraphmts" or package in sys.builtin_module_names:
        return True
    module = sys.modules.get(package)
    paths = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return package != "__main__" and any(map(_is_library_path, filter(None, paths)))


def _is_user_defined(value: Any) -> bool:
    """Return whether `value` is a function, class or module that is not from a library."""
    if isinstance(value, FunctionType):
        is_generated = value.__code__.co_qualname.startswith("__create_fn__")  # By a dataclass.
        return not (is_generated or _is_library(value.__globals__.get("__name__")))
    if isinstance(value, type):
        if value.__module__ == "builtins":  # This is also the module of a class from exec().
            return bool(value.__flags__ & _HEAP_TYPE)
        return not _is_library(value.__module__)
    return isinstance(value, ModuleType) and not _is_library(value.__name__)


def _find_wrapped_code(value: Any) -> list[Any]:
    """Return the user-defined code that the library decorator or wrapper `value` references."""
    referenced = [*getattr(value, "__dict__", {}).values()]
    referenced += _get_closure_values(value).values() if isinstance(value, FunctionType) else []
    referenced += [value.fget, value.fset] if isinstance(value, property) else []
    user_code = [item for item in referenced if _is_user_defined(item)]
    if hasattr(value, "__wrapped__") and not user_code:
        wrapped = value.__wrapped__
        return [wrapped] if _is_user_defined(wrapped) else _find_wrapped_code(wrapped)
    return user_code


def _get_closure_values(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # The variable has not been assigned yet.
            continue
    return values


def iter_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code` and of its nested functions."""
    for instruction in dis.get_instructions(code):
        yield instruction
        if isinstance(instruction.argval, CodeType):
            yield from iter_instructions(instruction.argval)


def _find_modified_names(code: CodeType) -> set[str]:
    """Return the names of the variables and attributes that `code` modifies."""
    names: set[str] = set()
    # All loads of an expression such as ``a.b.append`` have the same start offset in the source.
    expressions: dict[Any, list[str]] = {}
    for previous, op in pairwise(iter_instructions(code)):
        # One instruction may load two variables, and then has only the first one's position.
        top = previous.argval[-1:] if isinstance(previous.argval, tuple) else (previous.argval,)
        loaded_names = expressions.setdefault(op.positions and op.positions[::2], [])
        if op.opname in ("LOAD_ATTR", "LOAD_METHOD") and op.argval in _MUTATING_METHODS:
            names.update(loaded_names)
        elif op.opname.startswith("LOAD_") and op.opname not in _CONSTANT_LOADS:
            loaded_names.append(op.argval)
        elif op.opname == "STORE_SUBSCR":
            names.update(loaded_names)
        elif (
            op.opname == "STORE_ATTR"
            and top != ("self",)
            and {*loaded_names} - {op.argval} != {"self"}
        ):
            names.update(loaded_names, [op.argval])
        elif op.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            names.add(op.argval)
    return names


class _Collector:
    """Visitor that records the definition of each user-defined function and class in a value."""

    def __init__(self, with_state: bool) -> None:
        self.definitions: dict[str, list[str]] = {}
        self._with_state = with_state
        self._visited: dict[int, Any] = {}
        self._modified: set[str] = set()

    def describe_object(self, value: Any, describe: Describe) -> str:
        if isinstance(value, CodeType):
            instructions = [(op.opname, op.argval) for op in dis.get_instructions(value)]
            return describe([instructions, value.co_exceptiontable])
        if _is_user_defined(value):
            name = value.__qualname__.rpartition("<locals>.")[2]
            if id(value) not in self._visited:
                self._visited[id(value)] = value
                definition = (
                    self._get_class_definition(value)
                    if isinstance(value, type)
                    else self.get_function_definition(value)
                )
                text = describe(definition)
                self.definitions.setdefault(name, []).append(text)
            return name
        if isinstance(value, staticmethod | classmethod):
            return describe(value.__func__)
        if is_estimator(value):
            return describe([type(value), self._get_estimator_state(value, describe)])
        if _is_user_defined(type(value)):
            return describe([type(value), self._select_constants(getattr(value, "__dict__", {}))])
        if not isinstance(value, type) and (wrapped := _find_wrapped_code(value)):
            return describe(wrapped)
        if callable(value) and hasattr(value, "__name__"):
            # Only the top-level package is included, since libraries move code between modules.
            owner = getattr(value, "__self__", None)
            package = _get_package_name(getattr(value, "__module__", ""))
            return f"{package} {describe(owner) if callable(owner) else ''} {value.__name__}"
        if hasattr(value, "__array__") and hasattr(value, "shape"):
            values = value.detach().cpu().numpy() if hasattr(value, "detach") else value
            return describe([np.asarray(values), [*map(np.asarray, getattr(value, "axes", ()))]])
        if isinstance(value, PurePath | slice | re.Pattern):
            return repr(value)
        return describe_state(value, describe) if self._with_state else type(value).__name__

    def _get_estimator_state(self, estimator: Any, describe: Describe) -> dict[str, Any]:
        # Parameters at their defaults are excluded, since a library upgrade may add parameters.
        parameters = signature(type(estimator)).parameters
        state = {
            name: value
            for name, value in estimator.get_params(deep=False).items()
            if name not in parameters or describe(value) != describe(parameters[name].default)
        }
        return vars(estimator) | state if self._with_state else state

    def _select_constants(self, values: Any) -> dict[str, Any]:
        return {
            name: value
            for name, value in values.items()
            if name not in self._modified or callable(value) or _is_user_defined(value)
        }

    def get_function_definition(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        self._modified |= _find_modified_names(code)
        instructions = list(iter_instructions(code))
        names = sorted({op.argval for op in instructions if op.opname == "LOAD_GLOBAL"})
        namespace = function.__globals__
        values = {name: namespace[name] for name in names if name in namespace}
        values |= _get_closure_values(function)
        # In user-defined modules, only the attributes that `function` accesses are followed.
        attributes = sorted(
            {op.argval for op in instructions if op.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        )
        modules = [value for value in values.values() if isinstance(value, ModuleType)]
        for module in filter(_is_user_defined, modules):
            for name in filter(vars(module).__contains__, attributes):
                member = values[f"{module.__name__}.{name}"] = vars(module)[name]
                if isinstance(member, ModuleType) and member not in modules:
                    modules.append(member)
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        defaults = [function.__defaults__, function.__kwdefaults__]
        return [code, arguments, defaults, self._select_constants(values)]

    def _get_class_definition(self, cls: type) -> list[Any]:
        members = {
            name: member
            for name, member in vars(cls).items()
            if not name.startswith("__annotate")
            and (
                not _INJECTED.fullmatch(name)
                or _is_user_defined(member)
                or _find_wrapped_code(member)
            )
        }
        for member in members.values():
            for method in [member, *_find_wrapped_code(member)]:
                if isinstance(method, FunctionType) and _is_user_defined(method):
                    self._modified |= _find_modified_names(method.__code__)
        return [cls.__bases__, self._select_constants(members)]
