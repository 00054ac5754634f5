"""The figure of a recording and its events."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from ..io._recordings import Request, read_recordings
from ..io._sources import Signal
from ._axes import (
    ACCENT,
    escape_text,
    get_axes,
    get_channel_labels,
    get_class_colors,
    label_ticks,
    remove_outer_spines,
)

_N_BINS = 2000


def _compute_envelope(signal: Signal) -> tuple[np.ndarray, np.ndarray]:
    """Return time point indices, and the minimum and maximum of each bin as alternating values.

    NaN is inserted at each time gap, which breaks the line.
    """
    n_timepoints = signal.shape[1]
    breaks = signal.breaks[(signal.breaks > 0) & (signal.breaks < n_timepoints)]
    edges = np.union1d(
        np.linspace(0, n_timepoints, min(n_timepoints, _N_BINS) + 1).astype(int), breaks
    )
    extremes = []
    for first in range(0, len(edges) - 1, 20):
        chunk_edges = edges[first : first + 21]
        values = signal.read(int(chunk_edges[0]), int(chunk_edges[-1]))
        values = np.where(np.isfinite(values), values, np.nan)
        chunk_extremes = [
            ufunc.reduceat(values, chunk_edges[:-1] - chunk_edges[0], axis=1)
            for ufunc in (np.fmin, np.fmax)
        ]
        extremes.append(np.stack(chunk_extremes, axis=2).reshape(len(values), -1))
    points, gaps = np.repeat(edges[:-1], 2), 2 * np.searchsorted(edges, np.unique(breaks))
    values = np.insert(np.hstack(extremes).astype(float), gaps, np.nan, axis=1)
    return np.insert(points, gaps, points[gaps]), values


def _to_axis_coordinates(times: Any) -> np.ndarray:
    """Convert `times` to x coordinates. Dates keep their local time."""
    times = pd.Index(times)
    if times.dtype.kind == "M":
        return dates.date2num(times.tz_localize(None))
    return np.asarray(times.total_seconds() if times.dtype.kind == "m" else times, float)


def plot_events(
    events: pd.DataFrame,
    recording: Any,
    *,
    channels: Any = None,
    time: Any = None,
    sfreq: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a recording's channels above its events, whose height is their confidence.

    Each channel is scaled to its range. A long recording is drawn as its envelope. For a
    regressor, the first target's values and intervals are drawn at the ends of their windows.

    Parameters
    ----------
    events : pandas.DataFrame
        The events that `label_recording` found in this recording.
    recording : array of shape (n_channels, n_timepoints), DataFrame, DataArray or Raw
        One recording, as passed to `label_recording`.
    channels : list of names, optional
        The channels to draw; by default the model's input channels.
    time, sfreq : optional
        As in `sliding_windows`; by default the values passed to `label_recording`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> events = pd.DataFrame({"start": [0, 60], "stop": [60, 100], "label": ["rest", "walk"]})
    >>> ax = plot_events(events, np.sin(np.arange(100) ** 2 / 200))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['rest', 'walk']
    """
    names = [*map(str, events)] if isinstance(events, pd.DataFrame) else []
    value = next((name for name in names if name.partition("(")[0] == "value"), None)
    if not ({"start", "stop"} <= set(names) and ("label" in names or value)):
        raise TypeError(
            "events, the first argument, must be a table from label_recording, with the columns"
            f" start, stop and either label or value; got {type(events).__name__} with the columns"
            f" {names}."
        )
    attrs = events.attrs
    time, sfreq = attrs.get("time") if time is None else time, sfreq or attrs.get("sfreq")
    options: Any = {"model_channels": attrs.get("channels"), "exact_times": True}
    request = Request(time, channels, sfreq, task="regression" if value else "auto", **options)
    recordings, sfreq = read_recordings(recording, None, None, request)
    if len(recordings) > 1 or ("recording" in events and events["recording"].nunique() > 1):
        raise ValueError(
            "plot_events draws one recording, but recording or events contains several (recording"
            f" has {len(recordings)}). Pass a single recording and its rows of events, as in"
            " events[events['recording'] == key]."
        )
    signal = recordings[0].signal
    points, values = _compute_envelope(signal)
    times = pd.Index(signal.get_time_at(points, sfreq))
    n_rows, values = len(values), np.ma.masked_invalid(values)
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    heights = 0.9 * (values - (low + high) / 2) / np.ma.where(high > low, high - low, 1)
    ax = get_axes(ax, (9, float(np.clip(2 + 0.55 * n_rows, 2.8, 9))))
    ax.plot(_to_axis_coordinates(times), np.arange(n_rows) - heights.T, color="#2b3440", lw=0.6)

    band_height = max(0.7, 0.08 * n_rows)
    baseline = n_rows - 0.4 + band_height
    if "label" in names or value is None:
        _draw_events(ax, events, baseline, band_height)
    else:
        baseline, band_height = baseline + band_height, 2 * band_height
        _draw_values(ax, events, value, baseline, band_height)
    label_ticks(ax.yaxis, get_channel_labels(signal.names, n_rows))
    ax.set_yticks(
        [baseline - band_height / 2],
        ["events" if "label" in names else escape_text(value)],
        minor=True,
    )
    ax.tick_params(axis="y", which="minor", length=0, pad=7)
    ax.set_ylim(baseline, -0.55)
    ax.margins(x=0.005)
    if times.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(tz="UTC"))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz="UTC"))
    elif signal.times is not None and times.dtype.kind != "m":
        ax.set_xlabel(escape_text(signal.times.name or "time"))
    else:
        ax.set_xlabel("seconds" if sfreq or times.dtype.kind == "m" else "time point")
    return remove_outer_spines(ax)


def _draw_values(
    ax: Axes, table: pd.DataFrame, name: str, baseline: float, band_height: float
) -> None:
    columns = [end + name.removeprefix("value") for end in ("value", "low", "high")]
    values = table[[column for column in columns if column in table]].to_numpy(float).T
    finite = values[np.isfinite(values)]
    values = values.clip(finite.min(), finite.max())  # Infinite interval bounds are clipped.
    starts, stops = _to_axis_coordinates(table["start"]), _to_axis_coordinates(table["stop"])
    # The line is broken where the window spacing exceeds 1.5 times its median.
    steps = np.diff(starts)
    gaps = np.flatnonzero(steps > 1.5 * np.median(steps)) + 1 if len(steps) else steps.astype(int)
    heights = baseline - band_height * (values - values.min()) / (np.ptp(values) or 1)
    times, heights = np.insert(stops, gaps, stops[gaps]), np.insert(heights, gaps, np.nan, axis=1)
    ax.plot(times, heights[0], ".-", color=ACCENT, ms=2, lw=1)
    if len(heights) == 3:
        ax.fill_between(times, *heights[1:], color=ACCENT, alpha=0.2, lw=0)
    for value, height in ((values.min(), baseline), (values.max(), baseline - band_height)):
        text_options: Any = {"transform": ax.get_yaxis_transform(), "va": "center", "size": "small"}
        ax.text(1.01, height, f"{value:.3g}", **text_options)


def _draw_events(ax: Axes, events: pd.DataFrame, baseline: float, band_height: float) -> None:
    codes, classes = pd.factorize(events["label"], sort=True)
    colors = get_class_colors(len(classes))
    starts, stops = _to_axis_coordinates(events["start"]), _to_axis_coordinates(events["stop"])
    confidences = np.asarray(events.get("confidence", np.ones(len(events))))
    for code, color in enumerate(colors):
        is_member = codes == code
        spans = np.column_stack([starts[is_member], (stops - starts)[is_member]]).tolist()
        ax.broken_barh(spans, (-0.55, baseline + 0.55), color=color, alpha=0.13, lw=0, zorder=0)
        corners = np.column_stack([starts[is_member], stops[is_member], stops[is_member]]).ravel()
        tops = np.outer(confidences[is_member], [1, 1, np.nan]).ravel()
        ax.fill_between(corners, baseline, baseline - band_height * tops, color=color, lw=0)
    ax.legend(
        [Patch(color=color) for color in colors],
        [*map(escape_text, classes)],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=max(-(-len(classes) // 14), 1),
        fontsize="small",
        frameon=False,
    )
