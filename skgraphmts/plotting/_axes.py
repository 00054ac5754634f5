"""Axes, colours and labels that all figures use."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from ..utils._parameters import check_channel_names

ACCENT, SECONDARY, MUTED = "#1f6fb2", "#e07b1a", "#b5bcc6"


def get_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, got {ax!r}.")
    return ax


def remove_outer_spines(ax: Axes) -> Axes:
    """Hide the top and right spines of `ax`, and return it."""
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def escape_text(text: Any) -> str:
    """Escape dollar signs, so that matplotlib does not parse `text` as mathtext."""
    return str(text).replace("$", r"\$")


def get_channel_labels(
    names: Any, n_channels: int, default_names: tuple[str, ...] | None = None
) -> list[str]:
    """Return escaped labels from `names`, falling back to `default_names`, then to indices."""
    if names is None and default_names is None:
        return [*map(str, range(n_channels))]
    return [*map(escape_text, check_channel_names(names, n_channels, default_names))]


def label_ticks(axis: Any, labels: Sequence[str], max_count: int = 24, **style: Any) -> None:
    """Label the ticks 0, 1, ... of `axis`, subsampling `labels` to at most `max_count`."""
    ticks = np.arange(0, len(labels), -(-len(labels) // max_count))
    axis.set_ticks(ticks, [labels[i] for i in ticks.tolist()], **style)


def get_class_colors(n_classes: int) -> np.ndarray:
    """Return a colour for each class."""
    if n_classes <= 20:
        return mpl.colormaps["tab10" if n_classes <= 10 else "tab20"](np.arange(n_classes))
    return mpl.colormaps["turbo"](np.linspace(0, 1, n_classes))


def draw_class_legend(ax: Axes, handles: list[Any], classes: np.ndarray) -> None:
    """Draw a legend of `classes`, outside the axes if there are more than 6."""
    outside: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": -(-len(classes) // 14)}
    style = outside if len(classes) > 6 else {}
    ax.legend(handles, [*map(escape_text, classes)], fontsize="small", **style)
