"""The figures of the results of `evaluate`."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ._axes import ACCENT, MUTED, SECONDARY, escape_text, label_ticks, remove_outer_spines

_MAX_ANNOTATED = 12


def _truncate_labels(labels: Any, width: int = 16) -> list[str]:
    texts = map(str, labels)
    return [escape_text(text if len(text) <= width else f"{text[: width - 1]}…") for text in texts]


def _get_score_limits(result: Any) -> list[float | None]:
    return [bound if np.isfinite(bound) else None for bound in result._bounds]


def _draw_scores(ax: Axes, result: Any) -> None:
    is_by_group = result.group_scores is not None and result.metric in result.group_scores
    scores = result.group_scores[result.metric].sort_values() if is_by_group else result.fold_scores
    if np.isfinite(result.interval).all():
        ax.axhspan(*result.interval, color=ACCENT, alpha=0.15, lw=0, label="95% interval")
    ax.axhline(result.score, color=ACCENT, label=f"overall {result.score:.3g}")
    ax.axhline(result.chance, color="0.4", ls="--", lw=1, label="chance")
    ax.plot(np.asarray(scores), "o", color="#2b3440", ms=4, clip_on=False)
    names = _truncate_labels(scores.index if is_by_group else range(len(scores)), 12)
    label_ticks(ax.xaxis, names, 20, rotation=90 * (max(map(len, names)) > 2), size="small")
    ax.set(xlabel="group" if is_by_group else "fold", ylabel=result.metric.replace("_", " "))
    ax.set_ylim(*_get_score_limits(result))
    ax.legend(
        fontsize="small", frameon=False, loc="lower right" if result.higher_is_better else "best"
    )
    remove_outer_spines(ax)


def _draw_confusion(ax: Axes, confusion: Any) -> None:
    counts, names = confusion.to_numpy(), _truncate_labels(confusion.index)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts if len(counts) <= _MAX_ANNOTATED else []):
        color = "white" if fractions[row, column] > 0.6 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=color, size="small")
    label_ticks(ax.xaxis, names, rotation=90 * (sum(map(len, names)) > 24), size="small")
    label_ticks(ax.yaxis, names, size="small")
    ax.set(xlabel="prediction", ylabel="label")


def _draw_predictions(ax: Axes, table: Any) -> None:
    """Draw the first target's predictions against its true values."""
    name = next(column for column in table if column.startswith("target"))
    predicted = name.replace("target", "prediction", 1)
    ax.plot(table[name], table[predicted], ".", color=ACCENT, ms=3, alpha=0.5, rasterized=True)
    ax.axline((table[name].min(),) * 2, slope=1, color="0.4", ls="--", lw=1)
    remove_outer_spines(ax).set(xlabel=escape_text(name), ylabel=escape_text(predicted))


def draw_evaluation(result: Any) -> Figure:
    """Draw one model: its scores, its confusion matrix or predictions, and any permutations."""
    n_panels = 2 if result.p_value is None else 3
    figure, panels = plt.subplots(1, n_panels, figsize=(3.8 * n_panels, 3.6), layout="constrained")
    _draw_scores(panels[0], result)
    if hasattr(result, "confusion"):
        _draw_confusion(panels[1], result.confusion)
    else:
        _draw_predictions(panels[1], result.predictions)
    if result.p_value is not None:
        panels[2].hist(result.permutation_scores, 15, color=MUTED, label="permuted labels")
        panels[2].axvline(
            result.score, color=SECONDARY, label=f"true labels, p = {result.p_value:.2g}"
        )
        panels[2].set(xlabel=result.metric.replace("_", " "), ylabel="permutations")
        panels[2].margins(y=0.25)
        remove_outer_spines(panels[2]).legend(fontsize="small", loc="upper left")
    return figure


def draw_comparison(results: Any) -> Figure:
    """Draw a `Comparison`: each model's score and interval, and its folds' scores."""
    figure, ax = plt.subplots(figsize=(6.4, 1.2 + 0.5 * len(results)), layout="constrained")
    for row, result in enumerate(results.values()):
        ax.plot(result.interval, [row, row], color=ACCENT, lw=2, clip_on=False)
        ax.plot(result.fold_scores, [row + 0.2] * len(result.fold_scores), "|", color="0.5")
        ax.plot(result.score, row, "o", color=ACCENT, clip_on=False)
    ax.axvline(result.chance, color="0.4", ls="--", lw=1)
    ax.set_yticks(
        range(len(results)), [escape_text(textwrap.fill(str(name), 28)) for name in results]
    )
    metric = result.metric.replace("_", " ")
    ax.set_xlabel(f"{metric}, with its 95% interval, the folds and chance")
    low, high = _get_score_limits(result)
    ax.set_xlim(None if result.higher_is_better else low, high)
    remove_outer_spines(ax).set_ylim(len(results) - 0.4, -0.6)
    return figure
