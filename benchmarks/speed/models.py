"""Fit plus predict of whole classifiers, and their latency for one case, on all cores."""

import warnings
from functools import partial

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier
from aeon.classification.shapelet_based import RDSTClassifier
from sklearn.ensemble import ExtraTreesClassifier

import skgraphmts as sg

from ..common import print_row
from .timing import format_duration, format_number, measure_seconds

DATASETS = ["BasicMotions", "NATOPS", "ArticularyWordRecognition", "Cricket"]
LATENCY_DATASET = "NATOPS"
AUTO = "`AutoGraphClassifier`"


def make_quant(n_jobs, random_state):
    """Return QUANT with its default trees, passed explicitly so that they get `n_jobs`."""
    trees = ExtraTreesClassifier(200, max_features=0.1, criterion="entropy", n_jobs=n_jobs)
    return QUANTClassifier(estimator=trees, random_state=random_state)


MODELS = {
    AUTO: sg.AutoGraphClassifier,
    "`ZTimeClassifier`": sg.ZTimeClassifier,
    "`RuleClassifier`": lambda n_jobs, random_state: sg.RuleClassifier(),
}
PEERS = {
    "aeon's MiniRocket": MiniRocketClassifier,
    "aeon's QUANT": make_quant,
    "aeon's MultiRocketHydra": MultiRocketHydraClassifier,
    "aeon's RDST": RDSTClassifier,
}


def load_arrays(name, data_directory):
    """Return `X_train`, `y_train` and `X_test`, with the series in float64."""
    X, y, X_test, _ = sg.load_dataset(name, data_directory)
    return np.asarray(X, np.float64), y, np.asarray(X_test, np.float64)


def run_model(model, X, y, X_test):
    model.fit(X, y).predict(X_test)


def measure_model(make_model, datasets, warm_up_arrays):
    """Return the seconds of fit plus predict for each dataset, and the latency for one case."""
    model, durations = make_model(n_jobs=-1, random_state=0), []
    run_model(model, *warm_up_arrays)  # Compiles or loads the kernels.
    for name, (X, y, X_test) in datasets.items():
        durations.append(measure_seconds(partial(run_model, model, X, y, X_test)))
        if name == LATENCY_DATASET:
            latency = measure_seconds(partial(model.predict, X_test[:1]))
    return durations, latency


def print_tables(arguments):
    warnings.filterwarnings("ignore", "Some invalid values")  # Emitted by RDST.
    warm_up_arrays = load_arrays("BasicMotions", arguments.data)
    if arguments.smoke_test:
        X, y, X_test = warm_up_arrays
        warm_up_arrays = X[::2, :2, :32].copy(), y[::2], X_test[:4, :2, :32].copy()
        datasets = {LATENCY_DATASET: warm_up_arrays}
    else:
        datasets = {name: load_arrays(name, arguments.data) for name in DATASETS}

    print_row("Fit plus predict", *datasets, "Total", "Total / Auto's", header=True)
    totals, latencies = {}, {}
    for name, make_model in (MODELS if arguments.skip_peers else MODELS | PEERS).items():
        durations, latencies[name] = measure_model(make_model, datasets, warm_up_arrays)
        totals[name] = sum(durations)
        cells = map(format_duration, [*durations, totals[name]])
        print_row(name, *cells, format_number(totals[name] / totals[AUTO]))

    print_row(f"Predict one case of {LATENCY_DATASET}", "Latency", "Latency / Auto's", header=True)
    for name, latency in latencies.items():
        print_row(name, format_duration(latency), format_number(latency / latencies[AUTO]))
