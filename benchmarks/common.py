"""Datasets, options, subprocesses and table printing for all benchmarks."""

import argparse
import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

from sklearn.model_selection import StratifiedKFold

from skgraphmts import load_dataset

DATASETS = [
    "ArticularyWordRecognition",
    "BasicMotions",
    "Cricket",
    "ERing",
    "Epilepsy",
    "FingerMovements",
    "HandMovementDirection",
    "Libras",
    "NATOPS",
    "PenDigits",
    "SelfRegulationSCP1",
    "SelfRegulationSCP2",
]
#: The views of AutoGraphClassifier in which no feature comes from more than one channel.
SINGLE_CHANNEL_VIEWS = [
    "rocket",
    "interval_trees",
    "summary_trees",
    "shape_trees",
    "de_trees",
    "psd",
    "raw",
]


def make_parser(description, has_accuracy_options=False):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="data_dir for load_dataset; by default, download")
    if has_accuracy_options:
        parser.add_argument("--datasets", nargs="+", default=DATASETS)
        parser.add_argument("--seeds", nargs="+", type=int, default=[42, 152, 310])
        parser.add_argument("--cv", type=int, help="use this many folds of the training set only")
        parser.add_argument("--n-jobs", type=int, default=1)
    return parser


def load_splits(dataset, arguments, seed):
    """Return the official split or, under --cv, folds of its training set."""
    X, y, X_test, y_test = load_dataset(dataset, arguments.data)
    if not arguments.cv:
        return [(X, y, X_test, y_test)]
    folds = StratifiedKFold(arguments.cv, shuffle=True, random_state=seed).split(X, y)
    return [(X[train], y[train], X[test], y[test]) for train, test in folds]


def run_in_new_process(function, *arguments):
    """Return `function(*arguments)`, computed in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_versions():
    names = "aeon", "numpy", "scipy", "scikit-learn", "numba", "torch", "skorch", "torch-geometric"
    versions = ", ".join(f"{name} {version(name)}" for name in names)
    print(f"Python {platform.python_version()}, {versions}", flush=True)


def print_row(*cells, header=False):
    """Print a row of a Markdown table."""
    print(("\n" if header else "") + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells), flush=True)
