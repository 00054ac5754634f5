"""The metadata of blocks of node features and of layers of edges."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from ._series import Series

#: The default names of node features and edges that are passed to a batch without a name.
UNNAMED_BLOCK = "nodes"
UNNAMED_LAYER = "adjacency"


class Sources(Protocol):
    """Maps the features of a block to their input channels, if the features mix channels."""

    def add_contributions(
        self, contributions: np.ndarray, channels: np.ndarray, edges: np.ndarray
    ) -> None:
        """Add the features' contributions to their source channels and edges.

        Parameters
        ----------
        contributions : ndarray of shape (n_cases, n_channels, n_features)
        channels : ndarray of shape (n_cases, n_channels)
        edges : ndarray of shape (n_cases, n_channels, n_channels)
            Half of each entry is later added to each of its two channels.
        """

    def propagate_mask(self, channel_mask: np.ndarray, n_features: int) -> np.ndarray:
        """Return the fraction of each feature that depends on the channels in `channel_mask`.

        `channel_mask` is ``(n_cases, n_channels)``; the result adds an axis of `n_features`.
        """


@dataclass(frozen=True, eq=False)
class BlockMetadata:
    """The metadata of a block of node features.

    Attributes
    ----------
    along_time : bool
        Whether the features are the values of consecutive time points.
    bands : ndarray of shape (n_features, 2), or None
        The frequency band of each feature, in cycles per sample. A single frequency has equal
        bounds.
    sfreq : float or None
        The sampling rate, if it was available to the step that computed the block.
    sources : Sources or None
        None if the features of node i depend on channel i only.
    same_unit : bool
        Whether the features' variances are comparable, so that a ridge does not standardise them.
    refit : callable or None
        Set if feature selection used the targets. ``refit(series, matrix, subsets)`` yields
        the features of all cases as they would be selected from each subset of the cases alone.
    """

    along_time: bool = False
    bands: np.ndarray | None = None
    sfreq: float | None = None
    sources: Sources | None = None
    same_unit: bool = False
    refit: Callable[[Series, np.ndarray, list[np.ndarray]], Iterator[np.ndarray]] | None = None


@dataclass(frozen=True)
class LayerMetadata:
    """The metadata of a layer of edges.

    Attributes
    ----------
    band : (low, high) or None
        The frequencies in which the edges were measured, in cycles per sample.
    window : (start, stop) or None
        The time interval in which the edges were measured, as fractions of the case length.
    threshold, top_k : optional
        The sparsification that was applied or, in a learned layer, that the network applies.
    learned : bool
        Whether the network learns the weights. The layer itself is then the complete graph.
    static : bool
        Whether a learned layer is one graph for all cases.
    shared : bool
        Whether all cases have the same weights.
    directed : bool
        Whether an edge's weight may differ from the weight of the reverse edge.
    """

    band: tuple[float, float] | None = None
    window: tuple[float, float] | None = None
    threshold: float | None = None
    top_k: int | None = None
    learned: bool = False
    static: bool = False
    # For user-provided weights these two vary between batches, so equality ignores them.
    shared: bool = field(default=False, compare=False)
    directed: bool = field(default=False, compare=False)

    def format_name(self, name: str) -> str:
        """Return `name` with the metadata fields that distinguish layers of the same type."""
        keys = ("band", "window", "threshold", "top_k", "learned", "static")
        fields = [f"{key}={getattr(self, key)}" for key in keys if getattr(self, key)]
        return f"{name} ({', '.join(fields)})" if fields else name


def _remove_suffix(name: str) -> str:
    """Return `name` without the numeric suffix of `make_unique_name`."""
    base, _, number = name.rpartition("_")
    return base if number.isdecimal() else name


def make_unique_name(name: str, existing: Any) -> str:
    """Return `name` or, if it is in `existing`, `name` with the lowest unused suffix from 2."""
    unique, count = name, 1
    while unique in existing:
        count += 1
        unique = f"{name}_{count}"
    return unique


@dataclass(frozen=True)
class GraphLayout:
    """The blocks and layers of a batch, which a model also requires of new batches.

    Attributes
    ----------
    widths : tuple of (str, int)
        The name and the number of features of each block.
    layers : tuple of (str, LayerMetadata)
    """

    widths: tuple[tuple[str, int], ...]
    layers: tuple[tuple[str, LayerMetadata], ...]

    def has_blocks_of(self, other: "GraphLayout") -> bool:
        """Return whether the blocks match. Unnamed blocks are compared by width only."""
        names = [[name for name, _ in layout.widths] for layout in (self, other)]
        sizes = [[width for _, width in layout.widths] for layout in (self, other)]
        return sizes[0] == sizes[1] and (names[0] == names[1] or [UNNAMED_BLOCK] in names)

    def find_layers(self, expected: Sequence[tuple[str, LayerMetadata]]) -> list[str] | None:
        """Return the name of the match of each `expected` layer, or None if the layers differ."""
        unmatched, matches = dict(self.layers), []
        for name, metadata in expected:
            same = (
                n
                for n, f in unmatched.items()
                if _remove_suffix(n) == _remove_suffix(name) and f == metadata
            )
            unnamed = (
                n
                for n, f in unmatched.items()
                if UNNAMED_LAYER in (n, name) and f.learned == metadata.learned
            )
            if (match := next(same, None) or next(unnamed, None)) is None:
                return None
            matches.append(match)
            del unmatched[match]
        return None if unmatched else matches

    def __add__(self, other: "GraphLayout") -> "GraphLayout":
        return replace(self, widths=self.widths + other.widths, layers=self.layers + other.layers)

    def __str__(self) -> str:
        layers = ", ".join(metadata.format_name(name) for name, metadata in self.layers)
        edges = f"the edge layers [{layers}]" if layers else "no edge layer"
        return f"the node features {dict(self.widths)} and {edges}"


def get_view_names(layout: GraphLayout) -> dict[str, str]:
    """Return the name of each layer in tables that also list the blocks.

    A single layer is called "adjacency". A name that equals a block's gets a numeric suffix.
    """
    existing, names = {name for name, _ in layout.widths}, {}
    for layer, _ in layout.layers:
        names[layer] = make_unique_name(
            layer if len(layout.layers) > 1 else UNNAMED_LAYER, existing
        )
        existing.add(names[layer])
    return names
