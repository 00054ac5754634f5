"""Figures of the edges between channels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from ..data._graph_batch import GraphBatch
from ..data._validation import as_floats
from ..utils._parameters import check_channel_names, check_integer
from ._axes import ACCENT, SECONDARY, escape_text, get_axes, get_channel_labels, label_ticks

_MAX_LABELS = 40
_TEXT_OUTLINE = [withStroke(linewidth=3, foreground="white")]


def _resolve_channel_names(adjacency: Any, channel_names: Any) -> Any:
    """Return `channel_names` or, if it is None, the names of a labelled `GraphBatch`."""
    if isinstance(adjacency, GraphBatch) and adjacency.info.channel_names is not None:
        return check_channel_names(channel_names, adjacency.n_nodes, adjacency.info.channel_names)
    return channel_names


def _read_mean_matrix(adjacency: Any) -> np.ndarray:
    """Validate `adjacency`, and return it as one matrix, averaged over any case axis."""
    if isinstance(adjacency, GraphBatch):
        if adjacency.learned_edges is not None:
            raise ValueError(
                "adjacency has unfitted, learnable edges. Plot explain(...).learned_adjacency."
            )
        adjacency = adjacency.adjacency
    if adjacency is None:
        raise ValueError(
            "adjacency has no edges (the matrix is None): a GraphBatch requires an edge step, and"
            " only some networks have attention or a learned adjacency."
        )
    matrix = as_floats(adjacency, "adjacency")
    if matrix.ndim not in (2, 3) or matrix.shape[-1] != matrix.shape[-2] or not matrix.size:
        raise ValueError(
            "adjacency must be a GraphBatch or have the shape ([n_cases,] n_channels, n_channels),"
            f" got {matrix.shape}."
        )
    return matrix.mean(axis=0) if matrix.ndim == 3 else matrix


def plot_adjacency(
    adjacency: Any, channel_names: Any = None, *, same_scale: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw edge weights as a heat map, or several side by side.

    Parameters
    ----------
    adjacency : GraphBatch or array of shape ([n_cases,] n_channels, n_channels), or dict of such
        Cases are averaged. A dict gives a panel for each title, and a batch one for each layer.
    channel_names : list of str, optional
    same_scale : bool, default=False
        Give the panels one colour scale, as for comparing classes.
    ax : matplotlib.axes.Axes, optional
        The panels of a dict are its ``child_axes``.
    """
    for graphs in adjacency.values() if isinstance(adjacency, Mapping) else [adjacency]:
        channel_names = _resolve_channel_names(graphs, channel_names)
    if isinstance(adjacency, GraphBatch) and len(adjacency.layers) > 1:
        metadata = adjacency.layer_facts
        adjacency = {name: w for name, w in adjacency.layers.items() if not metadata[name].learned}
    if not isinstance(adjacency, Mapping):
        matrix, ax = _read_mean_matrix(adjacency), get_axes(ax, (5, 4.2))
        _draw_heat_map(ax, matrix, channel_names, 24, matrix)
        return ax
    if not adjacency:
        raise ValueError("adjacency is an empty dict; expected at least one matrix or GraphBatch.")
    matrices = {title: _read_mean_matrix(values) for title, values in adjacency.items()}
    all_weights = np.hstack([matrix.ravel() for matrix in matrices.values()])
    ax = get_axes(ax, (3.3 * len(matrices) + 0.5, 3.3))
    ax.set_axis_off()
    for i, (title, matrix) in enumerate(matrices.items()):
        panel = ax.inset_axes((i / len(matrices), 0, 0.76 / len(matrices), 1))
        _draw_heat_map(panel, matrix, channel_names, 12, all_weights if same_scale else matrix)
        panel.set_title(escape_text(title))
        panel.tick_params(labelleft=i == 0)
    return ax


def _draw_heat_map(
    ax: Axes, matrix: np.ndarray, names: Any, n_ticks: int, scale: np.ndarray
) -> None:
    labels, max_magnitude = get_channel_labels(names, len(matrix)), np.nanmax(np.abs(scale)) or 1
    is_signed = np.nanmin(scale) < 0
    image = ax.imshow(
        matrix,
        "RdBu_r" if is_signed else "viridis",
        vmin=-max_magnitude * is_signed,
        vmax=max_magnitude,
    )
    label_ticks(ax.xaxis, labels, n_ticks, rotation=0 if names is None else 90, size="small")
    label_ticks(ax.yaxis, labels, n_ticks, size="small")
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.05, 1)))
    bar.ax.tick_params(labelsize="small")


def _resolve_positions(positions: Any, names: Any, n_channels: int) -> np.ndarray:
    if positions is None:
        angles = 2 * np.pi * np.arange(n_channels) / n_channels
        return np.column_stack([np.sin(angles), np.cos(angles)])
    if isinstance(positions, Mapping):
        keys = range(n_channels) if names is None else names
        if missing := [key for key in keys if key not in positions]:
            raise ValueError(f"positions has no entry for the channel {missing[0]!r}.")
        positions = [positions[key] for key in keys]
    points = as_floats(positions, "positions")
    if points.shape not in ((n_channels, 2), (n_channels, 3)):
        raise ValueError(f"positions must have the shape {(n_channels, 2)}, got {points.shape}.")
    return points[:, :2]


def plot_graph(
    adjacency: Any,
    channel_names: Any = None,
    *,
    positions: Any = None,
    node_values: Any = None,
    max_edges: int = 40,
    full_width: float = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the channels on a circle, or at `positions`, with the `max_edges` largest edges.

    Parameters
    ----------
    adjacency : GraphBatch or array of shape ([n_cases,] n_channels, n_channels)
        Cases, and the two directions, are averaged. Negative edges are orange.
    channel_names : list of str, optional
        With more than 40 channels, only the 5 channels with the largest `node_values` and the
        endpoints of the 8 edges with the largest absolute weight are labelled.
    positions : array of shape (n_channels, 2) or dict by name, optional
        Such as an MNE montage's ``get_positions()["ch_pos"]``; a third coordinate is ignored.
    node_values : array of shape (n_channels,), optional
        Sets the size of the nodes.
    max_edges : int, default=40
    full_width : float, default=0
        The weight that gets the widest line, if it exceeds the maximum edge weight.
    ax : matplotlib.axes.Axes, optional
    """
    check_integer("max_edges", max_edges)
    matrix, channel_names = (
        _read_mean_matrix(adjacency),
        _resolve_channel_names(adjacency, channel_names),
    )
    n_channels, labels = len(matrix), get_channel_labels(channel_names, len(matrix))
    points = _resolve_positions(positions, channel_names, n_channels)
    values = np.ones(n_channels) if node_values is None else as_floats(node_values, "node_values")
    if values.shape != (n_channels,):
        raise ValueError(f"node_values must have the shape {(n_channels,)}, got {values.shape}.")

    pairs = np.column_stack(np.triu_indices(n_channels, 1))
    weights = (matrix + matrix.T)[pairs[:, 0], pairs[:, 1]] / 2
    edge_indices = np.argsort(np.abs(weights), kind="stable")[-max_edges:]
    edge_indices = edge_indices[weights[edge_indices] != 0]
    max_weight = np.abs(weights[edge_indices]).max(initial=0)
    strength = np.abs(weights[edge_indices]) / max(max_weight, full_width)
    colors = [
        (ACCENT if w > 0 else SECONDARY, 0.1 + 0.85 * s)
        for w, s in zip(weights[edge_indices], strength, strict=True)
    ]
    ax = get_axes(ax, (4.8, 4.8))
    ax.add_collection(
        LineCollection(list(points[pairs[edge_indices]]), colors=colors, lw=0.4 + 4 * strength)
    )
    max_size = np.clip(4000 / n_channels, 40, 260)
    sizes = max_size * (0.1 + 0.9 * values.clip(0) / (values.max() if values.max() > 0 else 1))
    ax.scatter(points[:, 0], points[:, 1], sizes, "#2b3440", zorder=2, linewidths=0)

    ax.text(
        0.5,
        0,
        f"strongest edge: {max_weight:.2g}",
        transform=ax.transAxes,
        ha="center",
        va="top",
        size="small",
        color="0.4",
    )

    top_channels = np.union1d(
        pairs[edge_indices[-8:]], np.argsort(-values)[: 0 if node_values is None else 5]
    )
    labelled_channels = range(n_channels) if n_channels <= _MAX_LABELS else top_channels
    for channel in labelled_channels:
        # Labels are offset radially on the circle, and otherwise upwards.
        x, y = points[channel] if positions is None else (0, 1)
        ha = "left" if x > 0.2 else "right" if x < -0.2 else "center"
        va = "bottom" if y > 0.2 else "top" if y < -0.2 else "center"
        offset = 3 + np.sqrt(sizes[channel]) / 2
        text_options: Any = {"textcoords": "offset points", "ha": ha, "va": va, "size": "small"}
        ax.annotate(
            labels[channel],
            points[channel],
            (offset * x, offset * y),
            path_effects=_TEXT_OUTLINE,
            **text_options,
        )
    ax.set_aspect("equal")
    ax.margins(0.12)
    ax.set_axis_off()
    return ax
