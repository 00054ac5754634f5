"""Import skorch without PyTorch Geometric, which only the PyG estimators need.

``skorch.utils`` imports PyG only to set the flag ``TORCH_GEOMETRIC_INSTALLED``. The import takes
seconds and emits a deprecation warning. Its functions import PyG again where they use it.
"""

import sys
from importlib.util import find_spec

_PYG = "torch_geometric"


def _import_skorch_without_pyg() -> None:
    if "skorch" in sys.modules or _PYG in sys.modules or find_spec(_PYG) is None:
        return
    sys.modules[_PYG] = None  # type: ignore[assignment]  # Makes its import raise ImportError.
    try:
        import skorch.utils
    finally:
        del sys.modules[_PYG]
    # Other skorch nets in the process must still accept PyG's data objects.
    skorch.utils.TORCH_GEOMETRIC_INSTALLED = True


_import_skorch_without_pyg()
