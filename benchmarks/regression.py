"""The regressors beside aeon's, on engines, on aeon's bundled sets and on generated targets."""

from pathlib import Path
from time import perf_counter

import numpy as np
from aeon.regression.convolution_based import MiniRocketRegressor
from aeon.regression.interval_based import QUANTRegressor
from scipy import signal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold

from skgraphmts import AutoGraphRegressor, ZTimeRegressor, load_dataset, make_graph_pipeline
from skgraphmts.compose._groups import fit_with_groups

from .common import make_parser, print_row, print_versions

BUNDLED = ["CardanoSentiment", "Covid3Month"]
GENERATED = ["level", "frequency", "lag", "coupling"]


def generate_cases(target_type, n_cases, seed):
    """Return coloured noise of 4 x 100, in which one property follows a uniform target."""
    rng, t = np.random.default_rng(seed), np.arange(100)
    y = rng.uniform(size=n_cases)
    X = signal.lfilter([1], [1, -0.5], rng.normal(size=(n_cases, 4, 100)))
    source = signal.lfilter([1], [1, -0.7], rng.normal(size=(n_cases, 120)))
    if target_type == "level":
        X[:, 1] += 2 * y[:, None]
    elif target_type == "frequency":
        X[:, 2] += 1.5 * np.sin((0.3 + 0.6 * y[:, None]) * t + rng.uniform(0, 7, (n_cases, 1)))
    elif target_type == "lag":
        y = np.floor(10 * y)
        X[:, 0] += source[:, 20:]
        X[:, 3] += np.take_along_axis(source, 20 + t - y[:, None].astype(int), axis=1)
    else:
        X[:, 1] = y[:, None] * X[:, 0] + np.sqrt(1 - y[:, None] ** 2) * X[:, 1]
    return X, y


def make_peers():
    return {
        "QUANT": QUANTRegressor(random_state=0),
        "MiniRocket": MiniRocketRegressor(random_state=0),
    }


def score_model(model, splits):
    """Return the RMSE, the seconds to fit and predict, and the coverage of any 90% intervals."""
    errors, is_covered, seconds = [], [], 0
    for X, y, groups, X_test, y_test in splits:
        start = perf_counter()
        fitted = fit_with_groups(clone(model), X, y, groups)
        errors.append(fitted.predict(X_test) - y_test)
        seconds += perf_counter() - start
        if hasattr(fitted, "predict_interval"):
            low, high = fitted.predict_interval(X_test).T
            is_covered.append((low <= y_test) & (y_test <= high))
    coverage = np.concatenate(is_covered).mean() if is_covered else np.nan
    return np.sqrt(np.mean(np.concatenate(errors) ** 2)), seconds / len(splits), coverage


def compare_on_small_datasets(arguments):
    models = {"Auto": AutoGraphRegressor(), "Z-Time": ZTimeRegressor(), **make_peers()}
    datasets = {name: load_dataset(name) for name in BUNDLED}
    datasets |= {
        target_type: (*generate_cases(target_type, 300, 1), *generate_cases(target_type, 500, 2))
        for target_type in GENERATED
    }
    print_row("RMSE", *models, "Auto's coverage", header=True)
    scores, times = {}, {}
    for name, (X, y, X_test, y_test) in datasets.items():
        splits = [(X, y, None, X_test, y_test)]
        if arguments.cv:
            folds = KFold(arguments.cv, shuffle=True, random_state=0).split(X)
            splits = [(X[a], y[a], None, X[b], y[b]) for a, b in folds]
        for model in models.values():  # Compiles the kernels.
            score_model(model, [(X[:40], y[:40], None, X[:5], y[:5])])
        scores[name], times[name], coverage = zip(
            *(score_model(m, splits) for m in models.values()), strict=True
        )
        cells = (f"{score:.4g}" for score in scores[name])
        print_row(name, *cells, f"{coverage[0]:.2f}")
    print_row("Total seconds", *np.sum(list(times.values()), axis=0).round(1), "")


def compare_on_engines(arguments):
    data = np.load(Path(arguments.data) / "CMAPSS_FD001.npz")
    X, y, groups = (data[f"{name}_train"] for name in ("X", "y", "groups"))
    splits = [(X, y, groups, data["X_test"], data["y_test"])]
    if arguments.cv:
        folds = GroupKFold(arguments.cv).split(X, y, groups)
        splits = [(X[a], y[a], groups[a], X[b], y[b]) for a, b in folds]
    models = {"Auto": AutoGraphRegressor(), "Z-Time": ZTimeRegressor(), **make_peers()}
    for name in arguments.networks:
        models[name] = make_graph_pipeline(*name.split("-"), task="regression", random_state=0)
    print_row("CMAPSS FD001", "RMSE", "Seconds", "Coverage", header=True)
    for name, model in models.items():
        if name not in arguments.networks:  # Compiles the kernels.
            score_model(model, [(X[:40], y[:40], None, X[:5], y[:5])])
        print_row(name, *(f"{value:.3g}" for value in score_model(model, splits)))


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cv", type=int, help="use this many folds of the training sets only")
    parser.add_argument("--networks", nargs="*", default=["summary-complete-gcn", "raw-pcc-gat"])
    arguments = parser.parse_args()
    print_versions()
    compare_on_engines(arguments) if arguments.data else compare_on_small_datasets(arguments)


if __name__ == "__main__":
    main()
