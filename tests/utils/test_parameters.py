import math

import pytest

from skgraphmts.utils._parameters import check_integer, check_real


def test_bool_is_not_an_integer():
    with pytest.raises(TypeError, match="size must be an integer of at least 1 or None, got True"):
        check_integer("size", True, optional=True)


def test_nan_is_in_no_interval():
    with pytest.raises(ValueError, match=r"rate must be a number in \[0, 1\], got nan"):
        check_real("rate", math.nan, 0, 1, brackets="[]")
