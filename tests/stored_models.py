"""Small models and benchmark results to store in the current file formats.

``python -m tests.stored_models`` writes the files that the current version's directory lacks. An
existing file is never rewritten. The directories of older versions cover the other estimators.
"""

from pathlib import Path

import numpy as np
import xarray as xr

import skgraphmts as s
from skgraphmts.storage._migrations import FORMAT_VERSION

STORED_DIRECTORY = Path(__file__).parent / "stored"
NETWORK_OPTIONS = {"hidden_dim": 4, "max_epochs": 3, "lr": 0.05, "random_state": 0, "device": "cpu"}


def make_classifiers():
    # A temporal encoder takes 200 kB, so only "layers" has one.
    return {
        "gat": s.make_graph_pipeline("de", "pcc", "gat", n_heads=2, **NETWORK_OPTIONS),
        "layers": s.Pipeline(
            [s.PCCAdjacency(), s.PLVAdjacency(), s.GCNClassifier(**NETWORK_OPTIONS)]
        ),
        "auto": s.AutoGraphClassifier(n_features=24),
        "ridge": s.Pipeline(
            [
                s.GapInterpolator(),
                s.BandpassFilter(1, 20, 100),
                s.NodeTransformer(np.std),
                s.FixedAdjacency(np.ones((3, 3))),
                s.GraphRidgeClassifier(n_hops=1),
            ]
        ),
        "ztime": s.ZTimeClassifier(12, n_segments=(1, 2), selector=s.ECPSelector(), fds=True),
        "rules": s.RuleClassifier(4),
    }


def make_regressors():
    return {
        "gat": s.make_graph_pipeline("de", "pcc", "gat", task="regression", **NETWORK_OPTIONS),
        "auto": s.AutoGraphRegressor(views=["summary_trees", "psd", "narrow_bands"]),
        "ztime": s.ZTimeRegressor(12, n_segments=2, selector=s.ECSSelector()),
    }


def make_benchmark_models():
    """Return the model of each results directory."""
    return {"results": make_classifiers()["ridge"], "regression_results": s.GraphRidgeRegressor()}


def make_dataset():
    """Return 18 cases, their class labels, and two regression targets."""
    X, codes = s.make_coupled_channels(18, 3, 16, 3, correlation=0.95, random_state=0)
    return X, np.array(["a", "b", "c"])[codes], np.column_stack([X[:, 0].std(axis=1), 100 * codes])


def attach_metadata(X):
    """Label `X` with the channel names, units, sampling rate and domain of the stored models."""
    coords = {"channel": ["x", "y", "z"], "unit": ("channel", ["g"] * 3), "sfreq": 100.0}
    return xr.DataArray(X, coords | {"domain": 0}, ["case", "channel", "time"])


def write_models(directory):
    X, labels, targets = make_dataset()
    X_train, X_test = attach_metadata(X[:12]), attach_metadata(X[12:])
    for name, model in make_classifiers().items():
        if not (path := directory / f"{name}.skgraphmts").exists():
            s.save(model.fit(X_train, labels[:12]), path)
            np.savez(path.with_suffix(".npz"), X=X[12:], probabilities=model.predict_proba(X_test))
    for name, model in make_regressors().items():
        if not (path := directory / f"{name}_regressor.skgraphmts").exists():
            s.save(model.fit(X_train, targets[:12]), path)
            np.savez(path.with_suffix(".npz"), X=X[12:], intervals=model.predict_interval(X_test))


def write_results(directory):
    """Write a classification result, and a two-target regression result in format version 3."""
    X, labels, targets = make_dataset()
    for (name, model), y in zip(make_benchmark_models().items(), (labels, targets), strict=True):
        if not (out := directory / name).exists():
            datasets = {"toy": (X[:12], y[:12], X[12:], y[12:])}
            s.run_benchmark({"mine": model}, datasets, out, seeds=[1], progress=False)
            (out / ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    version_directory = STORED_DIRECTORY / f"v{FORMAT_VERSION}"
    version_directory.mkdir(exist_ok=True)
    write_models(version_directory)
    write_results(version_directory)
