"""Edges between all channels, with equal or with learned weights."""

from dataclasses import dataclass

from ..data._graph_batch import GraphBatch, make_complete_graph
from ..utils._docstrings import fill_doc
from ..utils._parameters import check_flag
from ._base import EDGE_PARAMETERS, EdgeStep, sparsify_edges


@fill_doc(sparsification=EDGE_PARAMETERS)
class CompleteAdjacency(EdgeStep):
    """Connect every pair of channels with the weight 1.

    All cases share one matrix in memory. All edges tie, so `top_k` has no effect. A `threshold`
    above 1 leaves no edges, which is useful for ablations.

    Parameters
    ----------
    $sparsification

    Examples
    --------
    >>> CompleteAdjacency().fit_transform([[[1, 2], [3, 4]]]).adjacency
    array([[[0., 1.],
            [1., 0.]]], dtype=float32)
    """

    _is_per_case = False

    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        matrix = make_complete_graph(1, graphs.n_nodes)[0]
        return self._append_layer(
            graphs, sparsify_edges(matrix, self.threshold, self.top_k), directed=False
        )


@fill_doc(sparsification=EDGE_PARAMETERS)
@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveAdjacency(EdgeStep):
    """Mark the edges as learned by the network from the raw series.

    The weight of an edge is ``softmax_j(relu(w @ abs(x_i - x_j)))`` (equation 5 of Yang et
    al., 2025), with ``w`` trained with the other network parameters. This step only marks the layer
    as learned. A node's weights sum to 1 before any `threshold` is applied.

    Parameters
    ----------
    static : bool, default=False
        Learn one graph for all cases, ``softmax_j(w_ij)``, which does not depend on the series.
    $sparsification

    References
    ----------
    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> AdaptiveAdjacency().fit_transform([[[1, 2], [3, 4]]])
    GraphBatch(n_cases=1, n_nodes=2, nodes=None, edges='learned')
    """

    static: bool = False

    _is_per_case = False

    def _fit(self) -> None:
        check_flag("static", self.static)

    def _add_edges(self, graphs: GraphBatch) -> GraphBatch:
        weights = make_complete_graph(1, graphs.n_nodes)[0]
        return self._append_layer(
            graphs, weights, learned=True, static=bool(self.static), directed=True
        )
