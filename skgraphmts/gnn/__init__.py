"""Graph neural network classifiers and regressors, and their training through skorch."""

from typing import TYPE_CHECKING

import lazy_loader

from . import _skorch_import  # noqa: F401  Must precede the modules that import skorch.
from ._attribution import compute_network_attribution
from ._classifiers import (
    ChebNetClassifier,
    GATClassifier,
    GCNClassifier,
    GNNClassifier,
    MEGATClassifier,
    STGCNClassifier,
)
from ._regressors import (
    ChebNetRegressor,
    GATRegressor,
    GCNRegressor,
    GNNRegressor,
    MEGATRegressor,
    STGCNRegressor,
)

if TYPE_CHECKING:
    from ._pyg_estimators import PyGClassifier, PyGRegressor

# PyTorch Geometric is imported on the first use of these names.
__getattr__, _, _ = lazy_loader.attach(
    __name__, submod_attrs={"_pyg_estimators": ["PyGClassifier", "PyGRegressor"]}
)

__all__ = [
    "ChebNetClassifier",
    "ChebNetRegressor",
    "GATClassifier",
    "GATRegressor",
    "GCNClassifier",
    "GCNRegressor",
    "GNNClassifier",
    "GNNRegressor",
    "MEGATClassifier",
    "MEGATRegressor",
    "PyGClassifier",
    "PyGRegressor",
    "STGCNClassifier",
    "STGCNRegressor",
    "compute_network_attribution",
]
