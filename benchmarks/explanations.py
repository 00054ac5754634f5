"""Accuracy without the quarter of the channels that `explain` ranks first, or a random quarter."""

import numpy as np
from sklearn.base import clone

from skgraphmts import (
    AutoGraphClassifier,
    ZTimeClassifier,
    explain,
    load_dataset,
    make_graph_pipeline,
)

from .common import make_parser, print_row, print_versions

MODELS = {
    "`AutoGraphClassifier`": AutoGraphClassifier(),
    "`ZTimeClassifier`": ZTimeClassifier(),
    **{
        network: make_graph_pipeline(model=network, random_state=0)
        for network in ("chebnet", "gcn", "gat", "megat", "stgcn")
    },
}


def score_ablations(channels, model, X, y, X_test, y_test):
    """Return the accuracy with the channels shuffled between cases, constant, and dropped."""
    shuffled, constant = X_test.copy(), X_test.copy()
    shuffled[:, channels] = np.random.default_rng(0).permutation(X_test[:, channels])
    constant[:, channels] = X[:, channels].mean(axis=(0, 2))[:, None]
    refitted = clone(model).fit(np.delete(X, channels, axis=1), y)
    refitted_score = refitted.score(np.delete(X_test, channels, axis=1), y_test)
    return model.score(shuffled, y_test), model.score(constant, y_test), refitted_score


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--dataset", default="NATOPS")
    parser.add_argument("--draws", type=int, default=10)
    arguments = parser.parse_args()
    data = X, y, X_test, y_test = load_dataset(arguments.dataset, arguments.data)
    n_removed, rng = X.shape[1] // 4, np.random.default_rng(0)
    random_subsets = [rng.permutation(X.shape[1])[:n_removed] for _ in range(arguments.draws)]
    print_versions()
    columns = [
        f"{ablation}: top, random" for ablation in ("Shuffled", "Constant", "Refitted without")
    ]
    print_row("Model", "All channels", *columns, header=True)
    for name, model in MODELS.items():
        accuracy = model.fit(X, y).score(X_test, y_test)
        importance = explain(model, X_test).channel_importance  # Without the labels.
        top = score_ablations(np.argsort(-importance)[:n_removed], model, *data)
        random = np.mean(
            [score_ablations(channels, model, *data) for channels in random_subsets], axis=0
        )
        cells = (
            f"{top_score:.3f}, {random_score:.3f}"
            for top_score, random_score in zip(top, random, strict=True)
        )
        print_row(name, f"{accuracy:.3f}", *cells)


if __name__ == "__main__":
    main()
