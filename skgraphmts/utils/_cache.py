"""A cache for intermediate results that repeated fits on the same `X` have in common."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np


class FitCache:
    """A tree of named results, each valid for the inputs that were passed to `get_child`.

    The caller creates the cache and passes it as an argument. Cached results and their inputs must
    not be modified. If `is_enabled` is False, nothing is stored.

    Examples
    --------
    >>> cache, X = FitCache(), np.arange(3)
    >>> cache.get_child("view", X).get_result("total", lambda: 3)
    3
    >>> cache.get_child("view", X.copy()).get_result("total", lambda: "not called")
    3
    >>> cache.get_child("view", X + 1).get_result("total", lambda: 6)
    6
    """

    def __init__(self, is_enabled: bool = True) -> None:
        self.is_enabled = is_enabled
        self._children: dict[Hashable, tuple[tuple[Any, ...], FitCache]] = {}
        self._results: dict[str, Any] = {}

    def get_child(self, key: Hashable, *inputs: Any) -> "FitCache":
        """Return the nested cache `key`, which is reset if `inputs` differ from the last call's."""
        if not self.is_enabled:
            return self
        if key not in self._children or not _is_equal(self._children[key][0], inputs):
            self._children[key] = inputs, FitCache()
        return self._children[key][1]

    def get_result[Result](self, name: str, compute: Callable[[], Result]) -> Result:
        """Return the result `name`, and call `compute` only if it is not stored yet."""
        if not self.is_enabled:
            return compute()
        if name not in self._results:
            self._results[name] = compute()
        return self._results[name]


NO_CACHE = FitCache(is_enabled=False)


def _is_equal(first: Any, second: Any) -> bool:
    """Compare arrays, tuples and scalars by value, and any other objects by identity."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(_is_equal, first, second))
    if isinstance(first, np.ndarray):
        return first.dtype == second.dtype and np.array_equal(first, second)
    return bool(np.isscalar(first) and first == second)
