"""A pipeline cache that is invalidated by edits to user-defined functions and classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..utils._code_hash import hash_user_code


def _call_function(code_hashes: Any, function: Any, args: Any, kwargs: Any, ignored: Any) -> Any:
    """Call `function`. `code_hashes` is unused, except as a component of the cache key."""
    return function(*args, **kwargs, **ignored)


@dataclass(frozen=True)
class CodeAwareMemory:
    """Wrapper of a `joblib.Memory`, whose keys identify functions and classes by name only."""

    memory: Any

    def cache(self, fit_step: Any, ignore: Sequence[str] = ()) -> Callable[..., Any]:
        """Return a cached version of `fit_step`, whose first argument is a pipeline step."""

        def fit_cached(step: Any, *args: Any, **kwargs: Any) -> Any:
            ignored = {name: kwargs.pop(name) for name in ignore}
            code_hashes = hash_user_code(step, with_state=True)
            call = self.memory.cache(_call_function, ignore=["ignored"])
            return call(code_hashes, fit_step, (step, *args), kwargs, ignored)

        return fit_cached
