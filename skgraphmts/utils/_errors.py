"""Errors that refer to cases by index, and that remain correct when `X` is read in chunks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np


class CaseError(ValueError):
    """A `ValueError` whose arguments are message fragments (strings) and case indices (integers).

    Examples
    --------
    >>> str(CaseError("Case ", 3, " of X is all NaN."))
    'Case 3 of X is all NaN.'
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))


@contextmanager
def map_case_indices(source_indices: Sequence[int] | np.ndarray) -> Iterator[None]:
    """Replace each case index ``i`` in a `CaseError` from the block with ``source_indices[i]``."""
    try:
        yield
    except CaseError as error:
        error.args = tuple(
            arg if isinstance(arg, str) or arg >= len(source_indices) else int(source_indices[arg])
            for arg in error.args
        )
        raise


@contextmanager
def prefix_errors(*prefix: str | int) -> Iterator[None]:
    """Prepend the `CaseError` arguments `prefix` to a ValueError or TypeError from the block."""
    try:
        yield
    except ValueError as error:
        raise CaseError(*prefix, str(error)) from error.__cause__
    except TypeError as error:
        raise TypeError("".join(map(str, [*prefix, error]))) from error.__cause__
