"""Compatibility with the result files of older releases, so that their benchmarks can resume."""

import logging
from collections.abc import Callable, Collection
from types import CodeType, FunctionType
from typing import Any

from ..utils._code_hash import iter_instructions
from ..utils._description import Describe, compute_digest
from ._fingerprint import ParameterDescriber

_LOG = logging.getLogger("skgraphmts")

# Tuples of a parameter name's suffix, its stored value (None if absent), and the current value
# that counts as unchanged.
_EQUIVALENT_VALUES = (
    ("encoder", None, "'linear'"),  # Before this parameter, all networks had the linear encoder.
    ("lr", "0.003", "'auto'"),  # The old and the new default.
)


def is_equivalent_value(name: str, stored_value: str | None, current_value: str) -> bool:
    """Return whether the values of the parameter `name` differ only because of an upgrade."""
    return any(
        name.endswith(suffix) and (stored_value, current_value) == (old_value, new_value)
        for suffix, old_value, new_value in _EQUIVALENT_VALUES
    )


class LegacyParameterDescriber(ParameterDescriber):
    """Describes function parameters by their raw bytecode, as older releases stored them."""

    def hash_function(self, function: FunctionType, describe: Describe) -> str:
        """Return the hash of the code, defaults, closure and referenced globals of `function`."""
        code, namespace = function.__code__, function.__globals__
        names = {op.argval for op in iter_instructions(code) if op.opname == "LOAD_GLOBAL"}
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        global_values = [namespace[name] for name in sorted(names) if name in namespace]
        defaults = function.__defaults__, function.__kwdefaults__
        return compute_digest(describe([code, *defaults, closure, global_values]))

    def describe_object(self, value: Any, describe: Describe) -> str:
        """Describe a code object by its raw bytecode, and any other object as the base class."""
        if isinstance(value, CodeType):
            return describe([value.co_code, value.co_consts, value.co_names])
        return super().describe_object(value, describe)


def find_legacy_resamples(
    dataset_name: str,
    make_splits: Callable[[int], list[Any]],
    n_resamples: int,
    stored_splits: Collection[tuple[int, str]],
) -> list[Any] | None:
    """Return the resamples of release 0.2 if stored results used them, and None otherwise.

    Release 0.2 sorted class labels case-sensitively, as `make_splits` must; tsml-eval converts
    them to lower case first. An output directory must not mix the two. `stored_splits` has the
    index and the fingerprint of each split with results.
    """
    if n_resamples == 1 or not stored_splits:
        return None
    splits = make_splits(max(n_resamples, max(stored_splits)[0] + 1))
    if not any(i and splits[i].fingerprint == fingerprint for i, fingerprint in stored_splits):
        return None
    _LOG.warning(
        "%s keeps the resamples that its stored results used. They differ from tsml-eval's. Use a"
        " new output directory to get tsml-eval's resamples.",
        dataset_name,
    )
    return splits[:n_resamples]


def migrate_regression_rows(rows: list[str], version: int) -> list[str]:
    """Remove the empty field that separates the targets of a row in format version 2."""
    return [row.replace(",,", ",") for row in rows] if version == 2 else rows
