"""The ``skgraphmts demo`` command, which uses a bundled dataset."""

from pathlib import Path
from time import perf_counter
from typing import Any

from matplotlib.figure import Figure

from . import AutoGraphClassifier, ZTimeClassifier, explain, load_dataset, make_graph_pipeline
from .gnn._device import resolve_device
from .utils._files import write_atomically

_CHANNELS = [f"{sensor} {axis}" for sensor in ("accelerometer", "gyroscope") for axis in "xyz"]
_NETWORK, _PATTERNS = "GAT on DE nodes, PCC edges", "ZTimeClassifier"


def run_demo(device: str, figure: Path) -> None:
    """Train, score and explain a model of each family on BasicMotions."""
    resolve_device(device)
    X, y, X_test, y_test = load_dataset("BasicMotions")
    print(
        f"BasicMotions: {len(X)} training and {len(X_test)} test cases from a smart watch,"
        f" {X.shape[1]} channels of {X.shape[2]} points.\n"
        "Times exclude a warm-up fit, which compiles the kernels after installation.\n\n"
        f"{'model':28}{'accuracy':>8}{'seconds':>9}   top channels",
        flush=True,
    )
    models: dict[str, Any] = {
        "AutoGraphClassifier": AutoGraphClassifier(),
        _NETWORK: make_graph_pipeline("de", "pcc", "gat", device=device, random_state=0),
        _PATTERNS: ZTimeClassifier(max_features=200),
    }
    explanations: dict[str, Any] = {}
    for name, model in models.items():
        model.fit(X, y).predict(X[:1])
        start = perf_counter()
        accuracy = model.fit(X, y).score(X_test, y_test)
        seconds = perf_counter() - start
        explanations[name] = explain(model, X_test, channel_names=_CHANNELS)
        top = ", ".join(explanations[name].to_frame().index[:2])
        print(f"{name:28}{accuracy:8.3f}{seconds:9.2f}   {top}", flush=True)

    print("\nTop ZTimeClassifier patterns for one test case of each predicted class:")
    patterns = explanations[_PATTERNS]
    cases = {label: case for case, label in reversed(list(enumerate(patterns.predictions)))}
    for label, case in sorted(cases.items()):
        print(f"  {label} (case {case})")
        for pattern, row in patterns.patterns_of(case, top=2).iterrows():
            print(f"    {row['than_usual']} than usual ({row['count']}x): {pattern}")
    label = max(cases)
    _save_figure(explanations[_NETWORK], patterns, cases[label], label, figure)
    print(f"\nSaved the figure to {figure}")


def _save_figure(network: Any, patterns: Any, case: int, label: str, path: Path) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    panels = figure.subplot_mosaic([["channels", "edges"], ["pattern"] * 2], height_ratios=[3, 2])
    for name in ("channels", "edges"):
        network.plot(name, ax=panels[name]).set_title(f"Importance of the {name} in the network")
    ax = patterns.plot_pattern(case, ax=panels["pattern"])
    ax.set_title(f"Top Z-Time pattern for the prediction {label}:\n{ax.get_title()}", size="medium")
    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:] or "png", dpi=110)
