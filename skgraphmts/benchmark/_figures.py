"""The report's figures, as SVG images to embed in the page."""

import base64
import io
import math
import warnings
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from ._tables import get_main_score, sort_in_paper_order

#: The maximum number of models in the critical-difference diagram; more would be illegible.
MAX_RANKED = 16

# Names can contain any text, so "$" must not start a formula, and the browser supplies the fonts.
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.size": 10,
}
_MARKERS = "osD^vP*X"
_MAX_LABEL = 28


def _truncate_name(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _MAX_LABEL else f"{name[: _MAX_LABEL - 1]}…"


def _encode_data_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def plot_score_against_time(summary: pd.DataFrame) -> str | None:
    """Plot accuracy or R² against time, and label the Pareto front and the baseline models."""
    timed = summary[summary["seconds"] > 0].sort_values("seconds")
    if timed.empty:
        return None
    name = get_main_score(summary)
    label, timed = "R²" if name == "r2" else name, timed.assign(accuracy=100 * timed[name])
    front = timed[timed["accuracy"] > timed["accuracy"].cummax().shift(fill_value=-math.inf)]
    networks, nodes = (
        sort_in_paper_order(timed[factor].dropna()) for factor in ("network", "nodes")
    )
    baselines = timed[timed["network"].isna()]
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(8, 4.5))
        ax = figure.subplots()
        ax.step("seconds", "accuracy", data=front, where="post", color="0.7", zorder=0, label="")
        for (network, node), rows in timed.groupby(["network", "nodes"]):
            style: Any = {
                "c": f"C{networks.index(network)}",
                "marker": _MARKERS[nodes.index(node) % 8],
            }
            ax.scatter(rows["seconds"], rows["accuracy"], alpha=0.8, **style)
        ax.scatter(baselines["seconds"], baselines["accuracy"], c="black")
        for i, network in enumerate(networks):
            ax.scatter([], [], c=f"C{i}", label=network)
        for i, node in enumerate(nodes):
            ax.scatter([], [], c="0.5", marker=_MARKERS[i % 8], label=f"{node} nodes")
        if networks:
            ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
        annotated = timed[timed.index.isin(front.index.union(baselines.index))]
        gap, label_y = 0.04 * (timed["accuracy"].max() - timed["accuracy"].min() or 1), -math.inf
        for name, row in annotated.sort_values("accuracy").iterrows():
            label_y = max(row["accuracy"] + gap, label_y + gap)  # Labels of near ties are stacked.
            point, line = (row["seconds"], row["accuracy"]), {"arrowstyle": "-", "lw": 0.3}
            ax.annotate(_truncate_name(name), point, (point[0], label_y), size=8, arrowprops=line)
        ax.set(xscale="log", xlabel="seconds to fit and predict", ylabel=f"{label}, %")
        ax.set_ylim(top=max(label_y + gap, ax.get_ylim()[1]))
        ax.xaxis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
        ax.spines[["top", "right"]].set_visible(False)
        return _encode_data_uri(figure)


def plot_mean_ranks(accuracies: pd.DataFrame) -> str | None:
    """Draw aeon's critical-difference diagram from a table of datasets by models."""
    if len(accuracies) < 2 or len(accuracies.columns) < 3:  # Too few for Friedman's test.
        return None
    from aeon.visualisation import plot_critical_difference

    best = accuracies[accuracies.rank(axis=1).mean().nlargest(MAX_RANKED).index]
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy warns about ties and small samples.
        figure, _ = plot_critical_difference(
            best.to_numpy(), [*map(_truncate_name, best.columns)], width=10, textspace=2.5
        )
        try:
            return _encode_data_uri(figure)
        finally:
            plt.close(figure)
