"""Import PyTorch Geometric, patched where it is incompatible with Python 3.15.

PyG 2.8 calls the private ``typing._eval_type`` without ``type_params``, which Python 3.15 requires,
so none of its sparse layers can be constructed. Delete this module once
``test_pyg_still_needs_the_patch`` fails.
"""

import sys
import typing
import warnings
from typing import Any

with warnings.catch_warnings():
    # PyG scripts two classes on import, which makes torch emit a deprecation warning.
    warnings.filterwarnings("ignore", ".*torch.jit.script")
    import torch_geometric
    from torch_geometric import inspector
    from torch_geometric.nn import sequential

#: PyG's own implementation.
UNPATCHED_EVAL_TYPE = inspector.eval_type


def evaluate_type_hint(hint: Any, namespace: dict[str, Any]) -> Any:
    """Resolve the forward references in `hint` against `namespace`, through the public API."""

    def take_hint() -> None: ...

    take_hint.__annotations__ = {"hint": hint}
    return typing.get_type_hints(take_hint, namespace, include_extras=True)["hint"]


def patch_pyg() -> None:
    """Replace PyG's ``eval_type`` in the affected versions."""
    if sys.version_info >= (3, 15) and torch_geometric.__version__.startswith("2.8."):
        inspector.eval_type = sequential.eval_type = evaluate_type_hint
