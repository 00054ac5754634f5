import sys

import pytest
from torch import Tensor

from skgraphmts.nn._pyg_compat import UNPATCHED_EVAL_TYPE, evaluate_type_hint


@pytest.mark.skipif(sys.version_info < (3, 15), reason="the patch applies from Python 3.15")
def test_pyg_still_needs_the_patch():
    """If this fails, PyG supports Python 3.15: delete `_pyg_compat`."""
    with pytest.raises(TypeError, match="type_params"):
        UNPATCHED_EVAL_TYPE("Tensor", {"Tensor": Tensor})


@pytest.mark.parametrize(
    ("hint", "expected"),
    [("Tensor", Tensor), ("Tensor | None", Tensor | None), (list["Tensor"], list[Tensor])],
)
def test_forward_references_are_resolved(hint, expected):
    assert evaluate_type_hint(hint, {"Tensor": Tensor}) == expected
