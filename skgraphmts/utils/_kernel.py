"""The decorator for numba kernels, and their disk cache."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function with numba, releasing the GIL and caching the result on disk.

    If neither the installation nor the home directory is writable, each process recompiles.
    """

    def create_dispatcher(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # No cache directory is writable.
            dispatcher._cache = _DependencyAwareCache(function)
        return dispatcher

    return create_dispatcher


class _DependencyAwareCache(FunctionCache):
    """numba's cache, whose key also covers the callees and constants that a kernel compiles in.

    numba itself checks only the source file that defines the kernel.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Read at import, so that it matches the loaded code even if the file is replaced later.
        self.source_stamp = self._impl.locator.get_source_stamp()

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        # Computed at the first call, when callees that are defined further down exist too.
        dependencies = list(_describe_dependencies(self._py_func, set()))
        digest = hashlib.sha256(repr(dependencies).encode()).hexdigest()
        return *super()._index_key(signature, codegen), digest


def _describe_dependencies(function: Any, visited: set[int]) -> Iterator[Any]:
    """Yield the source stamps of a function's transitive callees, and the constants they read."""
    names = sorted(set(_list_names(function.__code__)))
    values = [function.__globals__.get(name) for name in names]
    modules: set[ModuleType] = set()
    while values:
        value = values.pop()
        if isinstance(value, tuple):
            values += value
        elif isinstance(value, np.ndarray):
            yield value.dtype.str, value.shape, value.tobytes()
        elif np.isscalar(value):
            yield value
        elif is_jitted(value) and id(value) not in visited:
            visited.add(id(value))
            yield value.__name__, getattr(value._cache, "source_stamp", None)
            yield from _describe_dependencies(value.py_func, visited)
        elif _is_sibling_module(value, function) and value not in modules:
            modules.add(value)
            values += [vars(value).get(name) for name in names]


def _is_sibling_module(value: Any, function: Any) -> bool:
    """Return whether `value` is a module of the top-level package that defines `function`."""
    package = function.__module__.partition(".")[0]
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package


def _list_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)
