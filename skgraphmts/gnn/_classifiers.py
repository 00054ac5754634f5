"""The networks as classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base._classification import BaseClassifier
from ..utils._parameters import check_real
from ._architectures import make_chebnet, make_gat, make_gcn, make_megat, make_stgcn
from ._base import GNN
from ._docs import fill_network_doc
from ._tasks import NetworkClassification
from ._training import NetworkData


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GNNClassifier(BaseClassifier, GNN):
    """The parameters and methods that all graph network classifiers share.

    A network encodes each node, passes messages along the edges in residual layers, pools
    the nodes and scores the classes with a linear head. `X` is a `GraphBatch` or plain
    series: without node features the series are used, and without edges the complete graph.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes
    """

    label_smoothing: float = 0.1
    class_weight: Any = None

    _has_decision_function = False

    @property
    def task(self) -> NetworkClassification:
        """The object that reads the labels, and defines the outputs, the loss and the metric."""
        return NetworkClassification(self.class_weight, self.label_smoothing)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_real("label_smoothing", self.label_smoothing, 0, 1)

    def _finalize_fit(
        self, data: NetworkData, train: np.ndarray, valid: Any, rng: np.random.RandomState
    ) -> None:
        self.classes_ = data.dataset.training.target.classes
        self.task.apply_class_weights(
            self.net_.module_.head, data.dataset.training.take_cases(train)
        )

    def _compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return scores


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class ChebNetClassifier(GNNClassifier):
    """Chebyshev graph convolution: ``H' = relu(sum_k T_k(L) @ H @ W_k)``.

    L is the normalised Laplacian, scaled by each case's largest eigenvalue (by 2 for learned
    edges).

    Parameters
    ----------
    $chebnet
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes

    References
    ----------
    Defferrard, Bresson and Vandergheynst (2016). Convolutional neural networks on graphs with fast
    localized spectral filtering. NeurIPS.

    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, _ = load_dataset("BasicMotions")
    >>> ChebNetClassifier(max_epochs=2).fit(X, y).predict_proba(X_test).shape
    (40, 4)
    """

    order: int = 3

    _make_network = make_chebnet


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GCNClassifier(GNNClassifier):
    """Graph convolution: ``H' = relu(D**-0.5 @ (A + I) @ D**-0.5 @ H @ W)``.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes

    References
    ----------
    Kipf and Welling (2017). Semi-supervised classification with graph convolutional networks. ICLR.

    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> from skgraphmts import PCCAdjacency, make_coupled_channels
    >>> X, y = make_coupled_channels(random_state=0)
    >>> graphs = PCCAdjacency().fit_transform(X)
    >>> len(GCNClassifier(max_epochs=3).fit(graphs, y).history_)
    3
    """

    _make_network = make_gcn


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GATClassifier(GNNClassifier):
    """Graph attention, with each neighbour's attention proportional to its edge weight.

    The coefficients are ``softmax_j(leaky_relu(a @ [W h_i, W h_j]) + log(A_ij))``, over the
    neighbours and the node itself.

    Parameters
    ----------
    $gat
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes

    References
    ----------
    Veličković et al. (2018). Graph attention networks. ICLR.

    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> from skgraphmts import DETransformer, PCCAdjacency, Pipeline, make_coupled_channels
    >>> X, y = make_coupled_channels(300, random_state=0)
    >>> model = Pipeline([DETransformer(), PCCAdjacency(), GATClassifier(random_state=0)])
    >>> model.fit(X[:200], y[:200]).score(X[200:], y[200:])
    1.0
    """

    n_heads: int = 1

    _make_network = make_gat


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class MEGATClassifier(GNNClassifier):
    """Graph attention with a learned vector on each edge.

    Cross-attention between the nodes and `n_tokens` global tokens computes the edge vectors. Each
    layer scores neighbours from ``[h_i, h_j, e_ij]``, adds ``log(A_ij)``, and updates
    ``e_ij``.

    Parameters
    ----------
    $megat
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes

    References
    ----------
    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, _ = load_dataset("BasicMotions")
    >>> MEGATClassifier(max_neighbors=3, max_epochs=2).fit(X, y).predict(X_test).shape
    (40,)
    """

    n_heads: int = 1
    edge_dim: int = 8
    n_tokens: int = 2
    max_neighbors: int = 32

    _make_network = make_megat


@fill_network_doc
@dataclass(eq=False, repr=False, kw_only=True)
class STGCNClassifier(GNNClassifier):
    """Spatio-temporal graph convolution: gated convolutions around each graph layer.

    The convolutions are causal and are applied along the node feature axis: time for raw nodes,
    frequency for DE and PSD. Length halves between blocks.
    Here `n_layers` counts blocks, and the defaults
    differ in ``hidden_dim=32``, ``n_layers=1`` and ``scale="channel"``.

    Parameters
    ----------
    $stgcn
    $parameters

    Attributes
    ----------
    $attributes
    $input_attributes

    References
    ----------
    Yu, Yin and Zhu (2018). Spatio-temporal graph convolutional networks: a deep learning framework
    for traffic forecasting. IJCAI.

    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, _ = load_dataset("BasicMotions")
    >>> STGCNClassifier(max_epochs=2).fit(X, y).predict(X_test).shape
    (40,)
    """

    hidden_dim: int = 32
    n_layers: int = 1
    scale: str | None = "channel"
    kernel_size: int = 3
    max_length: int = 32
    time_pool: str = "pyramid"
    block_norm: bool = False

    _make_network = make_stgcn
