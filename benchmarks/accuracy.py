"""Accuracy of graph pipelines on UEA datasets, on the test sets or within the training sets."""

import ast
from itertools import product
from statistics import fmean
from time import perf_counter

import pandas as pd
from joblib import Parallel, delayed

from skgraphmts import make_graph_pipeline

from .common import load_splits, make_parser, print_row, print_versions


def score_variant(arguments, dataset, variant, seed):
    params = {name: ast.literal_eval(value) for name, value in arguments.set}
    model = make_graph_pipeline(
        *variant, recipe=arguments.recipe, device=arguments.device, random_state=seed, **params
    )
    splits, start = load_splits(dataset, arguments, seed), perf_counter()
    accuracy = fmean(model.fit(X, y).score(X_test, y_test) for X, y, X_test, y_test in splits)
    return {"dataset": dataset, "seed": seed, "accuracy": accuracy, "time": perf_counter() - start}


def main():
    parser = make_parser(__doc__, has_accuracy_options=True)
    parser.add_argument("--nodes", nargs="+", default=["raw", "de", "psd"])
    parser.add_argument("--edges", nargs="+", default=["pcc"])
    parser.add_argument("--models", nargs="+", default=["chebnet", "gcn", "gat", "megat", "stgcn"])
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--set", nargs=2, action="append", default=[], metavar=("NAME", "LITERAL"))
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    print_versions()
    print_row("variant", "mean ± std over seeds", *arguments.datasets, "longest run", header=True)
    for variant in product(arguments.nodes, arguments.edges, arguments.models):
        runs = product(arguments.datasets, arguments.seeds)
        rows = Parallel(arguments.n_jobs)(
            delayed(score_variant)(arguments, dataset, variant, seed) for dataset, seed in runs
        )
        table = pd.DataFrame(rows).pivot(index="seed", columns="dataset", values="accuracy")
        slowest = max(rows, key=lambda row: row["time"])
        longest = f"{slowest['time']:.0f} s, {slowest['dataset']}"
        means = table.mean(axis=1)
        cells = (f"{table[dataset].mean():.3f}" for dataset in arguments.datasets)
        print_row(
            "-".join(variant), f"{means.mean():.4f} ± {means.std(ddof=0):.3f}", *cells, longest
        )


if __name__ == "__main__":
    main()
