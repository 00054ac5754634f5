"""Check that a refactoring leaves predictions unchanged.

Run it with one ``--reference`` file before the change, which writes the file, and again afterwards,
which prints the largest differences. It also counts the source that one Auto fit executes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import sklearn

import skgraphmts as sg

DATASETS = ["BasicMotions", "ERing", "Libras"]
NETWORKS = ["chebnet", "gcn", "gat", "megat", "stgcn"]


def iter_predictions(data_directory):
    """Yield a name and the test predictions for each model and dataset."""
    for dataset in DATASETS:
        X, y, X_test, _ = sg.load_dataset(dataset, data_directory)
        options = {"random_state": 0, "max_epochs": 5, "device": "cpu"}
        models = {key: sg.make_graph_pipeline("raw", "pcc", key, **options) for key in NETWORKS}
        models |= {"auto": sg.AutoGraphClassifier(), "ztime": sg.ZTimeClassifier()}
        for name, model in (models | {"rules": sg.RuleClassifier()}).items():
            yield f"{name}, {dataset}", model.fit(X, y).predict_proba(X_test[:60])
    targets = X[:, 0].std(axis=1)
    for model in (sg.AutoGraphRegressor(), sg.ZTimeRegressor(200), sg.GCNRegressor(**options)):
        yield type(model).__name__, model.fit(X, targets).predict_interval(X_test[:60])
    X, y = sg.make_coupled_channels(5000, 4, 24, random_state=0)
    with sklearn.config_context(working_memory=1):
        for model in (sg.AutoGraphClassifier(n_features=200), sg.ZTimeClassifier(200)):
            yield f"{type(model).__name__}, chunked", model.fit(X, y).predict_proba(X[:60])


def count_executed_source():
    """Return the numbers of the package's files and functions that one Auto fit executes."""
    X, y, _, _ = sg.load_dataset("BasicMotions")
    model, codes = sg.AutoGraphClassifier().fit(X, y), set()
    sys.setprofile(lambda frame, event, _: codes.add(frame.f_code))
    model.fit(X, y)
    sys.setprofile(None)
    root = str(Path(sg.__file__).parent)
    functions = [c for c in codes if c.co_filename.startswith(root) and c.co_name[0] != "<"]
    return len({code.co_filename for code in functions}), len(functions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a directory for load_dataset; by default, download")
    parser.add_argument("--reference", type=Path, required=True, help="a .npz file")
    arguments = parser.parse_args()
    if arguments.reference.exists():
        expected = np.load(arguments.reference)
        for name, actual in iter_predictions(arguments.data):
            is_different = actual != expected[name]  # Equal infinities have no difference.
            differences = np.abs(actual[is_different] - expected[name][is_different])
            print(f"{name}: {differences.max(initial=0):.1e}", flush=True)
    else:
        np.savez(arguments.reference, **dict(iter_predictions(arguments.data)))
    print("One Auto fit executes {} files and {} functions.".format(*count_executed_source()))


if __name__ == "__main__":
    main()
