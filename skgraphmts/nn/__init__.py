"""Dense, batched graph layers and networks in plain torch.

Node features are ``(batch, n_nodes, n_features)``. Adjacencies are
``(batch, n_nodes, n_nodes)``, non-negative with a zero diagonal; ``[i, j]`` is the edge from j to
i.
"""

from typing import TYPE_CHECKING

import lazy_loader

from ._adaptive import AdaptiveEdges
from ._cheb import ChebLayer, ChebNet, scaled_laplacian
from ._encoders import ConvEncoder
from ._gat import GAT, AttentionMix, GATLayer, log_weights
from ._gcn import GCN, GCNLayer, normalized_adjacency
from ._loops import make_self_loops
from ._megat import MEGAT, EdgeEncoder, MEGATLayer, strongest_neighbors
from ._network import Architecture, GraphNetwork, GraphShape
from ._readout import READOUTS, Readout
from ._stgcn import STGCN, STGCNBlock, TemporalGate

if TYPE_CHECKING:
    from ._pyg import PyGNetwork

# PyTorch Geometric is imported on the first use of this name.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"_pyg": ["PyGNetwork"]})

__all__ = [
    "GAT",
    "GCN",
    "MEGAT",
    "READOUTS",
    "STGCN",
    "AdaptiveEdges",
    "Architecture",
    "AttentionMix",
    "ChebLayer",
    "ChebNet",
    "ConvEncoder",
    "EdgeEncoder",
    "GATLayer",
    "GCNLayer",
    "GraphNetwork",
    "GraphShape",
    "MEGATLayer",
    "PyGNetwork",
    "Readout",
    "STGCNBlock",
    "TemporalGate",
    "log_weights",
    "make_self_loops",
    "normalized_adjacency",
    "scaled_laplacian",
    "strongest_neighbors",
]
