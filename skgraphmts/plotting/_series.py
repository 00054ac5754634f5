"""Figures of cases and of their features."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import fft
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from ..data._graph_batch import as_graph_batch
from ..data._info import SeriesInfo, resolve_rate
from ..data._labels import encode_values
from ..data._reading import is_labelled, read_series
from ..data._series import get_median_length, map_cases
from ..nodes import power_spectral_density
from ..stats._normalize import standardize_channels
from ..utils._parameters import check_channel_names, check_choice, check_integer, check_real
from ._axes import (
    ACCENT,
    SECONDARY,
    draw_class_legend,
    escape_text,
    get_axes,
    get_channel_labels,
    get_class_colors,
    label_ticks,
    remove_outer_spines,
)

_TSNE_INPUTS = 50
_MAX_RULES = 8


def _encode_classes(y: Any, n_cases: int) -> tuple[np.ndarray, np.ndarray]:
    return encode_values(np.zeros(n_cases, int) if y is None else y, n_cases, "y")


def _read_case(case: Any) -> tuple[np.ndarray, SeriesInfo]:
    if np.ndim(case) != 2 if hasattr(case, "dims") or not is_labelled(case) else len(case) != 1:
        raise ValueError(f"case must be (n_channels, n_timepoints), as X[0]; got {np.shape(case)}.")
    series, info = read_series([case], allow_gaps=True)
    return series[0], info


def plot_series(
    case: Any, channel_names: Any = None, *, sfreq: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the channels of `case` stacked vertically, each scaled to its range.

    Parameters
    ----------
    case : array of shape (n_channels, n_timepoints), 2D DataArray or one epoch
    channel_names : list of str, optional
    sfreq : float, optional
        The sampling rate, for time in seconds.
    ax : matplotlib.axes.Axes, optional
    """
    check_real("sfreq", sfreq, brackets="()", optional=True)
    case, info = _read_case(case)
    values, sfreq = np.ma.masked_invalid(case), resolve_rate(sfreq, info)
    labels = get_channel_labels(channel_names, len(values), info.channel_names)
    labels = [textwrap.fill(label, 24) for label in labels]
    if info.units is not None:
        labels = [
            f"{name} ({escape_text(unit)})" if unit else name
            for name, unit in zip(labels, info.units, strict=True)
        ]
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    heights = 0.8 * (values - (low + high) / 2) / np.where(high > low, high - low, 1)
    ax = get_axes(ax, (7, float(np.clip(1.5 + 0.6 * len(values), 2.5, 8))))
    times = info.tmin + np.arange(values.shape[1]) / (sfreq or 1)
    ax.plot(times, np.arange(len(values)) - heights.T, color="#2b3440", lw=1)
    label_ticks(ax.yaxis, labels)
    ax.set(xlabel="time point" if sfreq is None else "seconds", ylim=(len(values) - 0.5, -0.5))
    ax.margins(x=0.01)
    return remove_outer_spines(ax)


def plot_pattern(
    case: Any,
    occurrences: pd.DataFrame,
    channel_names: Any = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Shade a Z-Time pattern on `case`: its first term in blue, and its second in orange.

    `skgraphmts.inspection.PatternExplanation.plot_pattern` calls this function with the data of one
    case.

    Parameters
    ----------
    case : array of shape (n_channels, n_timepoints), 2D DataArray or one epoch
    occurrences : pandas.DataFrame
        From `skgraphmts.inspection.PatternExplanation.occurrences`.
    channel_names : list of str, optional
        The names that `occurrences` uses.
    title : str, optional
    ax : matplotlib.axes.Axes, optional
    """
    values, info = _read_case(case)
    names = check_channel_names(channel_names, len(values), info.channel_names).tolist()
    half_step = 0.5 / (info.sfreq or 1)
    if unknown := {*occurrences["channel"], *occurrences["other_channel"]} - {*names}:
        raise ValueError(
            f"occurrences has the channel {unknown.pop()!r}, which channel_names lacks."
        )
    ax = plot_series(case, names, ax=ax)
    term_spans = [
        occurrences[[f"{prefix}{column}" for column in ("channel", "start", "stop")]].to_numpy()
        for prefix in ("", "other_")
    ]
    for spans, color in zip(
        term_spans[: 1 if np.array_equal(*term_spans) else 2], (ACCENT, SECONDARY), strict=False
    ):
        for name in set(spans[:, 0]):
            bars = {
                (start - half_step, stop - start)
                for channel, start, stop in spans
                if channel == name
            }
            ax.broken_barh(
                list(bars), (names.index(name) - 0.45, 0.9), color=color, alpha=0.35, lw=0
            )
    title_suffix = " (does not occur)" * occurrences.empty
    ax.set_title(escape_text(textwrap.fill(title + title_suffix, 60)), size="medium")
    return ax


def plot_rules(
    case: Any, occurrences: pd.DataFrame, labels: dict[Any, str], *, ax: Axes | None = None
) -> Axes:
    """Shade the spans of each rule on `case`, with one colour per rule.

    `skgraphmts.inspection.RuleExplanation.plot_rules` calls this function with the data of one
    case.

    Parameters
    ----------
    case : 2D DataArray or one epoch
    occurrences : pandas.DataFrame
        From `skgraphmts.inspection.RuleExplanation.occurrences`.
    labels : dict
        The text of each rule, by its value in the column ``rule``. The first eight are drawn.
    ax : matplotlib.axes.Axes, optional
    """
    values, info = _read_case(case)
    names = check_channel_names(None, len(values), info.channel_names).tolist()
    texts = {
        rule: escape_text(textwrap.fill(text, 95)) for rule, text in [*labels.items()][:_MAX_RULES]
    }
    n_lines = sum(text.count("\n") + 1 for text in texts.values())
    ax = plot_series(case, ax=get_axes(ax, (7.5, min(1.5 + 0.7 * len(names), 8) + 0.2 * n_lines)))
    step, handles = 1 / (info.sfreq or 1), []
    min_width = values.shape[1] * step / 120  # A single time point would be invisible.
    drawn = occurrences[occurrences["rule"].isin(texts)]
    for (rule, text), color in zip(texts.items(), get_class_colors(_MAX_RULES), strict=False):
        handles.append(Patch(color=color, alpha=0.4, label=text))
        for name, spans in drawn[drawn["rule"] == rule].groupby("channel"):
            # The row of a channel is divided equally among its rules.
            channel_rules = drawn["rule"][drawn["channel"] == name].unique().tolist()
            height = 0.9 / len(channel_rules)
            top = names.index(name) - 0.45 + height * channel_rules.index(rule)
            widths = np.maximum(spans["stop"] - spans["start"], min_width)
            bars = zip((spans["start"] + spans["stop"] - step - widths) / 2, widths, strict=True)
            ax.broken_barh(list(bars), (top, height), color=color, alpha=0.4, lw=0)
    if handles:
        text_options: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
        ax.legend(handles=handles, fontsize="x-small", frameon=False, **text_options)
    else:
        ax.set_title("No rule holds.", size="medium")
    return ax


def plot_spectra(
    X: Any,
    y: Any = None,
    *,
    channel: int | str | None = None,
    sfreq: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's median power spectrum and its interquartile range.

    DE and PSD node features are suitable if the spectra differ between classes.

    Parameters
    ----------
    X : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
    y : array-like of shape (n_cases,), optional
    channel : int or str, optional
        An index, or a name in labelled data. By default, the mean power of all channels.
    sfreq : float, optional
        The sampling rate, for frequencies in Hz.
    ax : matplotlib.axes.Axes, optional
    """
    check_real("sfreq", sfreq, brackets="()", optional=True)
    graphs = as_graph_batch(X)
    series, names, sfreq = (
        graphs.series,
        graphs.info.channel_names,
        resolve_rate(sfreq, graphs.info),
    )
    if isinstance(channel, str) and names is not None:
        check_choice("channel", channel, names)
        channel = names.index(channel)
    check_integer("channel", channel, 0, optional=True)
    if channel is not None and int(channel) >= len(series[0]):
        raise ValueError(
            f"channel must be below {len(series[0])}, the number of channels of X, got {channel}."
        )
    classes, codes = _encode_classes(y, len(series))
    length = get_median_length(series)
    channel_index: Any = slice(None) if channel is None else [channel]

    def compute_power(chunk: np.ndarray) -> np.ndarray:
        logs = power_spectral_density(chunk[:, channel_index], sfreq, log=True, n_timepoints=length)
        return np.exp(logs[..., 1:]).mean(axis=1)

    spectra, frequencies = (
        map_cases(compute_power, series),
        fft.rfftfreq(length, 1 / (sfreq or 1))[1:],
    )
    ax, lines = get_axes(ax), []
    for code, color in enumerate(get_class_colors(len(classes))):
        low, middle, high = np.quantile(spectra[codes == code], [0.25, 0.5, 0.75], axis=0)
        lines += ax.semilogy(frequencies, middle, color=color)
        if len(classes) <= 10:
            ax.fill_between(frequencies, low, high, color=color, alpha=0.15, lw=0)
    if y is not None:
        draw_class_legend(ax, lines, classes)
    ax.set(xlabel="cycles per sample" if sfreq is None else "Hz", ylabel="power density")
    return remove_outer_spines(ax)


def plot_embedding(
    X: Any, y: Any = None, *, method: str = "tsne", random_state: Any = 0, ax: Axes | None = None
) -> Axes:
    """Draw a 2D embedding of the cases' node features.

    Node features are suitable for `X` if the classes form clusters in the embedding.

    Parameters
    ----------
    X : GraphBatch, or series
        Such as ``DETransformer().fit_transform(X)``. Each feature is standardised.
    y : array-like of shape (n_cases,), optional
    method : {"tsne", "pca"}, default="tsne"
    random_state : int, RandomState or None, default=0
    ax : matplotlib.axes.Axes, optional
    """
    check_choice("method", method, ["tsne", "pca"])
    graphs = as_graph_batch(X)
    classes, codes = _encode_classes(y, len(graphs))
    blocks = graphs.with_default_nodes().blocks.values()
    features = standardize_channels(np.hstack([b.reshape(len(b), -1) for b in blocks]).T)[0].T
    if len(features) < 3 or features.any(axis=0).sum() < 2:
        raise ValueError(
            f"X must have at least 3 cases and 2 non-constant features, got {len(features)} cases"
            f" and {features.any(axis=0).sum()} non-constant features."
        )
    n_components = 2 if method == "pca" else min(_TSNE_INPUTS, *features.shape)
    points = PCA(n_components, random_state=random_state).fit_transform(features)
    if method == "tsne":
        perplexity = min(30, (len(points) - 1) / 3)
        points = TSNE(perplexity=perplexity, random_state=random_state).fit_transform(points)
    ax = get_axes(ax, (5.5, 4.2))
    handles = [
        ax.scatter(points[codes == code, 0], points[codes == code, 1], 18, color=color, lw=0)
        for code, color in enumerate(get_class_colors(len(classes)))
    ]
    if y is not None:
        draw_class_legend(ax, handles, classes)
    name = "PC" if method == "pca" else "t-SNE"
    ax.set(xticks=[], yticks=[], xlabel=f"{name} 1", ylabel=f"{name} 2")
    return ax
