"""Figures, with matplotlib. Each function draws on `ax`, or on new axes, and returns them."""

from ._graphs import plot_adjacency, plot_graph
from ._models import plot_elbow, plot_history, plot_importance, plot_segments
from ._scalp import plot_scalp
from ._series import plot_embedding, plot_pattern, plot_rules, plot_series, plot_spectra
from ._timeline import plot_events

__all__ = [
    "plot_adjacency",
    "plot_elbow",
    "plot_embedding",
    "plot_events",
    "plot_graph",
    "plot_history",
    "plot_importance",
    "plot_pattern",
    "plot_rules",
    "plot_scalp",
    "plot_segments",
    "plot_series",
    "plot_spectra",
]
