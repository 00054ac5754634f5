"""Scalp topographies of importances and activation patterns."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ..data._positions import load_standard_montage, read_channel_positions
from ..data._validation import as_floats
from ..utils._parameters import check_flag, check_integer
from ._axes import escape_text, get_axes

_MAX_HEADS, _HEADS_PER_ROW, _MAX_NAMES, _MAX_NAME_LENGTH = 12, 4, 21, 12
# Edges below this fraction of the largest value on any head are not drawn.
_MIN_EDGE_FRACTION = 0.05


def plot_scalp(
    values: Any,
    positions: Any = None,
    *,
    by_band: bool = False,
    edges: Any = None,
    max_edges: int = 10,
    ax: Any = None,
) -> Any:
    """Draw the importance of electrodes and of the edges between them on a head. Requires MNE.

    Parameters
    ----------
    values : Explanation, pandas.Series or pandas.DataFrame
        The result of `explain`, or custom values by electrode name. A table, such as
        ``activation_patterns()``, gets a head for each column. Negative values are blue.
    positions : MNE montage or Info, dict, array of shape (n_channels, 3), or str, optional
        In metres, or the name of one of MNE's montages. By default the names are looked up in the
        10-05 system, in any letter case.
    by_band : bool, default=False
        Draw a head for each frequency band of an explanation, limited to the 12 bands with the
        highest total importance.
    edges : array of shape (n_channels, n_channels), optional
        By default the ``edge_importance`` of `values`.
    max_edges : int, default=10
        The number of edges on a head; 0 draws none.
    ax : matplotlib.axes.Axes, or one for each head, optional

    Returns
    -------
    matplotlib.axes.Axes, or an array of them for several heads
    """
    check_flag("by_band", by_band)
    check_integer("max_edges", max_edges, 0)
    table, edge_matrices = _read_values(values, by_band, edges)
    names = [*map(str, table.index)]
    info, points = _project_electrodes(names, positions)
    heads = _get_head_axes(ax, table.shape[1])

    from mne.viz import plot_topomap

    max_magnitude, is_signed = (
        float(np.abs(table.to_numpy()).max()) or 1.0,
        (table < 0).any(axis=None),
    )
    style = {
        "vlim": (-max_magnitude * is_signed, max_magnitude),
        "cmap": "RdBu_r" if is_signed else "Reds",
    }
    max_weight = max(
        [_MIN_EDGE_FRACTION * max_magnitude, *(matrix.max() for matrix in edge_matrices.values())]
    )
    for head, (title, column) in zip(heads, table.items(), strict=True):
        column_values = column.to_numpy()
        image, _ = plot_topomap(
            column_values, info, axes=head, contours=0, image_interp="linear", show=False, **style
        )
        endpoints = _draw_edges(head, points, edge_matrices.get(title), max_edges, max_weight)
        top_channels = np.union1d(np.argsort(-np.abs(column_values))[:5], endpoints[-4:]).astype(
            int
        )
        can_label_all = len(names) <= (_MAX_NAMES if len(heads) == 1 else 8)
        _draw_names(head, points, names, range(len(names)) if can_label_all else top_channels)
        head.set_title(escape_text(textwrap.fill(str(title), 28)) * (len(heads) > 1), size="medium")
    label = "value" if is_signed else "importance"
    heads[0].figure.colorbar(image, ax=list(heads), shrink=0.6, label=label)
    return heads[0] if len(heads) == 1 else heads


def _read_values(
    values: Any, by_band: bool, edges: Any
) -> tuple[pd.DataFrame, dict[Any, np.ndarray]]:
    """Return a table with one column per topography, and any edge matrices by column name."""
    edge_matrices = {}
    if by_band:
        table = getattr(values, "channel_importance_by_band", None)
        if table is None:
            raise ValueError(
                "by_band=True requires values to be the explanation of a model with bands (DE, PSD"
                " or band covariance nodes, or edge steps with bands=), got"
                f" {type(values).__name__} without band importances."
            )
        table = table.loc[:, table.sum().rank(ascending=False, method="first") <= _MAX_HEADS]
        edge_matrices = {
            band: m for band, m in values.edge_importance_by_band.items() if band in table
        }
    elif hasattr(values, "channel_importance"):
        table = pd.DataFrame({"": values.channel_importance}, values.channel_names)
        edge_matrices = {} if values.edge_importance is None else {"": values.edge_importance}
    elif isinstance(values, pd.Series | pd.DataFrame | Mapping):
        table = pd.DataFrame(pd.Series(values) if isinstance(values, Mapping) else values)
    else:
        raise TypeError(
            "values must be the result of explain, or a Series by electrode name, got"
            f" {type(values).__name__}."
        )
    if not 0 < table.shape[1] <= _MAX_HEADS or len(table) < 2:
        raise ValueError(
            f"values must have 2 or more electrodes, and 1 to {_MAX_HEADS} columns, got the shape"
            f" {table.shape}."
        )
    if not np.isfinite(as_floats(table.to_numpy(), "values")).all():
        raise ValueError("values must be finite, got NaN or infinity.")
    if edges is not None:
        if (matrix := as_floats(edges, "edges")).shape != (len(table),) * 2:
            raise ValueError(f"edges must have the shape {(len(table),) * 2}, got {matrix.shape}.")
        edge_matrices = dict.fromkeys(table, (matrix + matrix.T) / 2)
    return table, edge_matrices


def _project_electrodes(names: list[str], positions: Any) -> tuple[Any, np.ndarray]:
    """Return an MNE Info of the electrodes, and their 2D coordinates in the figure."""
    montage_source = "standard_1005" if positions is None else positions
    montage = (
        load_standard_montage(montage_source) if isinstance(montage_source, str) else montage_source
    )

    import mne

    if isinstance(montage, mne.channels.DigMontage):
        montage = (
            mne.channels.transform_to_head(montage)
            if montage.get_positions()["nasion"] is not None
            else montage
        )
    coordinates = read_channel_positions(montage, names, len(names))
    if coordinates.shape[1] != 3:
        raise ValueError(
            f"positions must have 3 coordinates per electrode, got {coordinates.shape[1]}. For 2"
            " coordinates, use plot_graph."
        )
    if len(np.unique(coordinates.round(6), axis=0)) < len(coordinates):
        raise ValueError(
            "positions must be distinct, but at least two electrodes have the same position: got"
            f" {len(np.unique(coordinates.round(6), axis=0))} distinct positions for {len(names)}"
            " electrodes. Remove the duplicates from values."
        )
    # MNE cannot triangulate electrodes that lie exactly on a circle, as a symmetric few do.
    coordinates = coordinates + 1e-6 * np.random.default_rng(0).normal(size=coordinates.shape)
    keys = [f"E{i}" for i in range(len(names))]
    info = mne.create_info(keys, 100.0, "eeg")
    head_montage = mne.channels.make_dig_montage(
        dict(zip(keys, coordinates, strict=True)), coord_frame="head"
    )
    info.set_montage(head_montage, verbose="error")
    # MNE does not return its projection, so the coordinates are read from a sensor plot.
    sensor_axes = Figure().subplots()
    mne.viz.plot_sensors(info, axes=sensor_axes, show=False, verbose="error")
    return info, np.asarray(sensor_axes.collections[0].get_offsets())


def _get_head_axes(ax: Any, n_heads: int) -> np.ndarray:
    if ax is not None or n_heads == 1:
        axes = [get_axes(item, (4.8, 4.2)) for item in np.ravel(np.array(ax, object))]
        if len(axes) != n_heads:
            raise ValueError(
                f"ax must have an Axes for each of the {n_heads} heads, got {len(axes)}."
            )
        return np.array(axes, object)
    n_rows = -(-n_heads // _HEADS_PER_ROW)
    n_columns = -(-n_heads // n_rows)
    size = 2.6 * n_columns + 1, 2.8 * n_rows
    grid = plt.subplots(n_rows, n_columns, figsize=size, layout="constrained")[1].ravel()
    for unused in grid[n_heads:]:
        unused.remove()
    return grid[:n_heads]


def _draw_edges(
    ax: Axes, points: np.ndarray, matrix: np.ndarray | None, max_count: int, max_weight: float
) -> np.ndarray:
    """Draw up to `max_count` edges, and return their endpoints in order of ascending weight."""
    if matrix is None or not max_count:
        return np.zeros(0, int)
    pairs = np.column_stack(np.triu_indices(len(points), 1))
    fractions = matrix[pairs[:, 0], pairs[:, 1]] / max_weight
    indices = np.argsort(fractions, kind="stable")[-max_count:]
    indices = indices[fractions[indices] > _MIN_EDGE_FRACTION]
    colors = [("#1b2430", 0.25 + 0.65 * fraction) for fraction in fractions[indices].clip(max=1)]
    lines = LineCollection(
        list(points[pairs[indices]]), colors=colors, lw=0.5 + 3 * fractions[indices]
    )
    ax.add_collection(lines, autolim=False).set_zorder(3)
    return pairs[indices].ravel()


def _draw_names(ax: Axes, points: np.ndarray, names: list[str], indices: Any) -> None:
    outline = [patheffects.withStroke(linewidth=2, foreground="white")]
    for i in indices:
        name = names[i] if len(names[i]) <= _MAX_NAME_LENGTH else f"{names[i][:11]}…"
        text_options: Any = {
            "textcoords": "offset points",
            "ha": "center",
            "size": "x-small",
            "zorder": 5,
        }
        ax.annotate(escape_text(name), points[i], (0, 3), path_effects=outline, **text_options)
