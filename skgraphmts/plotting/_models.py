"""Figures of fitted estimators' attributes."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from ..base._protocols import ChannelStep
from ..compose._structure import flatten_steps, get_training_info
from ..utils._parameters import check_integer
from ._axes import (
    ACCENT,
    MUTED,
    SECONDARY,
    escape_text,
    get_axes,
    get_channel_labels,
    label_ticks,
    remove_outer_spines,
)


def _find_fitted_step(model: Any, attribute: str, expected: str) -> Any:
    """Return the first step of `model`, or `model` itself, that has `attribute`."""
    for step in flatten_steps(model, fitted=True):
        if hasattr(step, attribute):
            return step
    raise ValueError(
        f"model must be {expected} that is fitted, or a pipeline with one, got {model!r}."
    )


def plot_importance(importance: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw importances as bars, or as a curve if they run over time or many frequencies.

    Parameters
    ----------
    importance : pandas.Series, or DataFrame of one column
        Such as the result of `skgraphmts.inspection.Explanation.to_frame`.
    top : int, default=15
        The maximum number of bars.
    ax : matplotlib.axes.Axes, optional
    """
    check_integer("top", top)
    values = pd.Series(
        importance.squeeze("columns") if isinstance(importance, pd.DataFrame) else importance
    )
    index_name, labels = values.index.name, [*map(escape_text, values.index)]
    if index_name == "time" or (index_name == "band" and len(values) > top):
        ax = get_axes(ax, (6.4, 3.2))
        edges, in_seconds = np.arange(len(values) + 1) - 0.5, values.index.dtype.kind == "f"
        if in_seconds and len(values) > 1:
            edges = values.index[0] + edges * (values.index[1] - values.index[0])
        ax.stairs(values, edges, fill=True, color=ACCENT)
        ax.set(xlabel="seconds" if in_seconds else "time point", ylabel="importance")
        if index_name == "band":  # Words common to all labels, such as the unit, go on the axis.
            words = [label.split() for label in labels]
            common = [word for word in words[0] if all(word in others for others in words)]
            short = [
                " ".join(word for word in label_words if word not in common)
                for label_words in words
            ]
            label_ticks(ax.xaxis, short, 6, size="small")
            ax.set_xlabel(", ".join(common))
        return remove_outer_spines(ax)
    if index_name != "band":
        values = values.nlargest(top)
    labels = [escape_text(textwrap.fill(str(label), 48)) for label in values.index]
    n_lines = max(label.count("\n") for label in labels) + 1
    ax = get_axes(ax, (6.4 + (n_lines > 1), 1.2 + 0.17 * len(values) * (1 + n_lines) * 0.8))
    ax.barh(np.arange(len(values)), values, color=[ACCENT if v >= 0 else SECONDARY for v in values])
    ax.set_yticks(np.arange(len(values)), labels, size="small" if n_lines > 1 else None)
    ax.set(xlabel=escape_text(values.name or "importance"), ylim=(len(values) - 0.4, -0.6))
    return remove_outer_spines(ax)


def plot_elbow(model: Any, channel_names: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a selector's channel scores in descending order, with the chord and the selection.

    `ECPSelector` cuts a curve for each pair of classes, so it may select channels of low total
    score.

    Parameters
    ----------
    model : ECSSelector or ECPSelector, or a pipeline with one
    channel_names : list of str, optional
    ax : matplotlib.axes.Axes, optional
    """
    selector = _find_fitted_step(model, "pair_scores_", "an ECSSelector or an ECPSelector")
    default_names = selector.training_info.channel_names
    labels = get_channel_labels(channel_names, len(selector.scores_), default_names)
    order = np.argsort(-selector.scores_, kind="stable")
    scores, is_selected = selector.scores_[order], np.isin(order, selector.channels_selected_)
    ax, ranks = get_axes(ax), np.arange(len(order))
    ax.plot(ranks, scores, color=MUTED, zorder=1)
    ax.plot(ranks[[0, -1]], scores[[0, -1]], "--", color=MUTED, lw=1, zorder=1)
    for mask, color, label in ((is_selected, ACCENT, "kept"), (~is_selected, MUTED, "dropped")):
        ax.scatter(ranks[mask], scores[mask], 28, color, label=f"{label}: {mask.sum()}")
    rotation = 90 * (channel_names is not None or default_names is not None or len(order) > 24)
    label_ticks(ax.xaxis, [labels[i] for i in order], 45, size="small", rotation=rotation)
    ax.set(xlabel="channel", ylabel="distance between the classes")
    ax.legend(frameon=False)
    return remove_outer_spines(ax)


def plot_segments(model: Any, channel_names: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw which channels DST keeps in each segment.

    Parameters
    ----------
    model : DSTSegmenter or ZTimeClassifier, or a pipeline with one
    channel_names : list of str, optional
        One for each input channel of `model`, before any selection.
    ax : matplotlib.axes.Axes, optional
    """
    segmenter = _find_fitted_step(model, "segments_", "a DSTSegmenter or a ZTimeClassifier")
    steps = flatten_steps(model, fitted=True)
    n_channels = getattr(steps[0], "n_channels_", segmenter.n_channels_)
    source_indices = np.arange(n_channels)
    for step in steps[: steps.index(segmenter)]:
        is_channel_step = isinstance(step, ChannelStep)
        source_indices = source_indices[
            step.source_channels() if is_channel_step else getattr(step, "channels_selected_", ...)
        ]
    is_selected, segments = np.zeros((n_channels, len(segmenter.segments_))), segmenter.segments_
    for i, segment in enumerate(segments):
        is_selected[source_indices[list(segment.channels)], i] = 1
    info = get_training_info(model)
    labels = get_channel_labels(channel_names, n_channels, info.channel_names)

    ax = get_axes(ax, (6.4, float(np.clip(1.5 + 0.2 * n_channels, 3, 7))))
    edges = np.arange(len(segments) + 1) - 0.5, np.arange(n_channels + 1) - 0.5
    colors = ListedColormap(["#eef0f3", ACCENT])
    ax.pcolormesh(
        *edges, is_selected, cmap=colors, vmin=0, vmax=1, edgecolors="white", lw=n_channels <= 60
    )
    for i, segment in enumerate(segments):
        if i and not segment.part:
            ax.axvline(i - 0.5, color="black", lw=1.5)
    spans = (segment.get_bounds(segmenter.n_timepoints_) for segment in segments)
    rate, start = info.sfreq, info.tmin
    ticks = [
        f"{start + a / rate:.3g} to {start + b / rate:.3g}" if rate else f"{a}-{b - 1}"
        for a, b in spans
    ]
    label_ticks(ax.xaxis, ticks, rotation=90 * (len(segments) > 6))
    label_ticks(ax.yaxis, labels, size="small")
    ax.set(
        xlabel=f"segment, in {'seconds' if rate else 'time points'}",
        ylabel="channel, blue where kept",
    )
    ax.set_ylim(n_channels - 0.5, -0.5)
    return ax


def plot_history(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a network's loss in each epoch, and mark the minimum validation loss, if any.

    Parameters
    ----------
    model : network classifier, or a pipeline or search with one
    ax : matplotlib.axes.Axes, optional
    """
    history = pd.DataFrame(list(_find_fitted_step(model, "history_", "a network").history_))
    ax, marker = get_axes(ax), "o" if len(history) == 1 else ""
    ax.plot(history["epoch"], history["train_loss"], color=ACCENT, marker=marker, label="training")
    if "valid_loss" in history:
        best = [int(history["valid_loss"].argmin())]
        style: Any = {"color": SECONDARY, "marker": "o", "markevery": best, "label": "validation"}
        ax.plot(history["epoch"], history["valid_loss"], **style)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel="loss")
    ax.legend(frameon=False)
    return remove_outer_spines(ax)
