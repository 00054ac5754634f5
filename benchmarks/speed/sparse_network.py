"""The peer of the training benchmark: PyG's sparse layers and loader in a plain skorch net."""

import torch
from skorch import NeuralNet
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import LaplacianLambdaMax


class SparseNetwork(nn.Module):
    """A network with the layers and sizes of `classifier`. GATConv ignores the edge weights."""

    def __init__(self, layer_type, classifier, n_nodes, n_features, n_classes):
        super().__init__()
        self.layer_type, self.n_nodes, self.settings = layer_type, n_nodes, classifier
        width = classifier.hidden_dim
        make_layer = {
            "gcn": lambda: pyg.GCNConv(width, width),
            "chebnet": lambda: pyg.ChebConv(width, width, classifier.order),
            "gat": lambda: pyg.GATConv(width, width // classifier.n_heads, classifier.n_heads),
        }[layer_type]
        self.encoder = nn.Linear(n_features + n_nodes * classifier.edge_rows, width)
        self.embedding = nn.Parameter(torch.zeros(n_nodes, width))
        self.layers = nn.ModuleList(make_layer() for _ in range(classifier.n_layers))
        self.head = nn.Linear(
            width * (n_nodes if classifier.readout == "flatten" else 1), n_classes
        )

    def forward(self, graphs):
        settings, shape = self.settings, (graphs.num_graphs, self.n_nodes, -1)
        x = graphs.x.view(shape)
        if settings.edge_rows:
            x = torch.cat([x, graphs.rows.view(shape)], 2)
        h = self.encoder(x)
        h = (h + self.embedding if settings.node_embedding else h).relu().flatten(0, 1)
        edges = [graphs.edge_index] + [graphs.edge_weight] * (self.layer_type != "gat")
        if self.layer_type == "chebnet":
            edges += [graphs.batch, graphs.lambda_max]
        for layer in self.layers:
            h = h + functional.dropout(layer(h, *edges).relu(), settings.dropout)
        h = h.view(shape)
        if settings.layer_norm:
            h = functional.layer_norm(h, h.shape[1:])
        pooled = h.flatten(1) if settings.readout == "flatten" else getattr(h, settings.readout)(1)
        return self.head(pooled)


class GraphDataset(torch.utils.data.Dataset):
    def __init__(self, batch, class_indices):
        add_lambda_max = LaplacianLambdaMax("sym", is_undirected=True)
        self.graphs = [add_lambda_max(graph) for graph in batch.to_pyg(class_indices)]
        for graph, rows in zip(self.graphs, batch.adjacency, strict=True):
            graph.rows = torch.tensor(rows, dtype=torch.float32)

    def __len__(self):
        return len(self.graphs)

    def __getitem__(self, index):
        return self.graphs[index], self.graphs[index].y[0]


def fit_sparse_network(layer_type, classifier, batch, class_indices):
    """Train a `SparseNetwork` with the settings of `classifier`, and return the skorch net."""
    if classifier.optimizer == "sgd":
        options = {"optimizer": torch.optim.SGD, "optimizer__momentum": classifier.momentum}
    else:
        options = {"optimizer": torch.optim.AdamW}
    return NeuralNet(
        SparseNetwork(layer_type, classifier, *batch.nodes.shape[1:], class_indices.max() + 1),
        criterion=nn.CrossEntropyLoss(label_smoothing=classifier.label_smoothing),
        lr=classifier.net_.lr,
        max_epochs=classifier.max_epochs,
        batch_size=classifier.batch_size,
        iterator_train=DataLoader,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
        **options,
    ).fit(GraphDataset(batch, class_indices))
