"""The estimators around PyTorch Geometric's layers. Importing this module imports PyG."""

from dataclasses import dataclass, field
from typing import Any

from ._classifiers import GNNClassifier
from ._docs import fill_network_doc, fill_regressor_doc
from ._pyg import make_pyg_network
from ._regressors import GNNRegressor


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class PyGClassifier(GNNClassifier):
    """A network of any PyTorch Geometric convolution, with an optional pooling layer.

    All modules except the graph layers are the same as in `GNNClassifier`. A layer gets the
    edge weights if it takes ``adj``, ``edge_weight`` or ``edge_dim``. Other layers, and
    ``DenseGATConv``, use only the indices of the non-zero edges, so set ``threshold`` or ``top_k``
    on the edge step.

    Parameters
    ----------
    $pyg
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes

    References
    ----------
    Fey and Lenssen (2019). Fast graph representation learning with PyTorch Geometric.
    arXiv:1903.02428.

    Examples
    --------
    >>> from torch_geometric.nn import GraphConv, TopKPooling
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, _ = load_dataset("BasicMotions")
    >>> model = PyGClassifier(GraphConv, pool=TopKPooling, pool_params={"ratio": 0.5}, max_epochs=2)
    >>> model.fit(X, y).predict(X_test).shape
    (40,)
    """

    conv: Any = field(default="gin", kw_only=False)
    conv_params: Any = None
    pool: Any = None
    pool_params: Any = None

    _make_network = make_pyg_network


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class PyGRegressor(GNNRegressor):
    """`PyGClassifier` for continuous targets.

    Parameters
    ----------
    $pyg
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 12))
    >>> PyGRegressor(max_epochs=2).fit(X, X[:, 0].mean(axis=1)).predict_interval(X).shape
    (20, 2)
    """

    conv: Any = field(default="gin", kw_only=False)
    conv_params: Any = None
    pool: Any = None
    pool_params: Any = None

    _make_network = make_pyg_network
