"""One training epoch, beside the same architecture in PyG's sparse layers with plain skorch."""

from itertools import product

import numpy as np
from torch_geometric.nn import GCNConv

import skgraphmts as sg

from ..common import print_row
from .sparse_network import fit_sparse_network
from .timing import format_comparison

NETWORKS = {"gcn": "GCN", "chebnet": "ChebNet", "gat": "GAT"}
#: The peer has neither our convolutional encoder nor our augmentation.
SHARED_PARAMETERS = {"encoder": "linear", "time_warp": 0, "input_noise": 0, "device": "cpu"}


def print_tables(arguments):
    dataset, n_epochs = ("BasicMotions", 2) if arguments.smoke_test else ("NATOPS", 15)
    X, y, _, _ = sg.load_dataset(dataset, arguments.data)
    class_indices = np.unique(y, return_inverse=True)[1]
    # This applies the patch that PyG's sparse layers need on Python 3.15.
    sg.PyGClassifier(GCNConv, max_epochs=1, **SHARED_PARAMETERS).fit(X, y)

    columns = "Recipe", "skgraphmts", "PyG with skorch", "Speedup"
    print_row(f"One epoch on {dataset}", *columns, header=True)
    for recipe, (network, title) in product(["default", "paper"], NETWORKS.items()):
        model = sg.make_graph_pipeline(
            model=network, recipe=recipe, max_epochs=n_epochs, random_state=0, **SHARED_PARAMETERS
        )
        seconds, peer_seconds = np.median(model.fit(X, y)[-1].history_[:, "dur"]), None
        if not arguments.skip_peers:
            peer = fit_sparse_network(network, model[-1], model[:-1].transform(X), class_indices)
            peer_seconds = np.median(peer.history[:, "dur"])
        print_row(title, recipe, *format_comparison(seconds, peer_seconds))
