"""Passing node features along the edges, for the views of `GraphRidgeClassifier` after hops."""

import numpy as np

from ..data._graph_batch import GraphBatch, make_complete_graph
from ..data._metadata import UNNAMED_LAYER


def compute_mixing_matrices(graphs: GraphBatch) -> dict[str, np.ndarray]:
    """Return each layer's term of the matrix that averages a node's neighbours.

    The node itself has the weight 1 in the denominator. A layer that all cases share gives one
    matrix, with a first axis of length 1.
    """
    layers = {
        name: weights[:1] if graphs.layer_facts[name].shared else weights
        for name, weights in graphs.layers.items()
    } or {UNNAMED_LAYER: make_complete_graph(1, graphs.n_nodes)}
    return {
        name: w / (1 + w.sum(axis=2, keepdims=True)) / len(layers) for name, w in layers.items()
    }


def compute_hop_attribution(
    source: np.ndarray, slopes: list[np.ndarray], mixing: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Attribute the terms of the views after each hop to the senders' features and to the edges.

    Parameters
    ----------
    source : ndarray of shape (n_cases, n_nodes, n_features)
        The standardised features before any hop.
    slopes : list of ndarray of that shape
        The weights of the features after 1, 2, ... hops.
    mixing : dict
        From `compute_mixing_matrices`.
    """
    transposed, received = np.swapaxes(sum(mixing.values()), 1, 2), np.zeros(source.shape)
    for slope in reversed(slopes):
        received = transposed @ received + slope
    products = received @ source.swapaxes(1, 2)
    return source * (transposed @ received), {
        name: matrix * products for name, matrix in mixing.items()
    }
