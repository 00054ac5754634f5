"""Explanations of graph models."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..base._protocols import Attribution
from ..data._graph_batch import GraphBatch
from ..data._metadata import BlockMetadata, get_view_names
from ..ensemble._view_vote import ViewVote
from ..utils._memory import compute_chunk_size
from ..utils._parameters import check_integer
from ._bands import format_band_labels, iter_band_contributions, reduce_patterns
from ._context import ExplanationContext
from ._explanation import Explanation, make_channel_table, make_time_table

# The approximate number of features per case of the widest node steps.
_TYPICAL_FEATURES = 2**15


class GraphExplanation(Explanation):
    """An `Explanation` of a network or of a vote of views such as `AutoGraphClassifier`.

    Contributions are relative to the mean training case. They are the linear terms of a ridge, the
    integrated gradients of a network, and the change in value at each split on a tree's decision
    path. For the elastic head, one channel at a time is replaced by its training mean.
    """

    def __init__(
        self, context: ExplanationContext, graphs: GraphBatch, steps: list[Any], model: Any
    ) -> None:
        # An alignment step needs all cases at once. Later steps are applied per chunk.
        while any(getattr(step, "depends_on_batch", False) for step in steps):
            graphs, steps = steps[0].transform(graphs), steps[1:]
        self._context, self._graphs, self._steps, self._model = context, graphs, steps, model
        predictions, table_chunks = [], defaultdict(list)
        edge_sums = np.zeros((len(context.explained.classes), graphs.n_nodes, graphs.n_nodes))
        maps: dict[Any, Any] = defaultdict(float)
        for cases in self._split_cases(range(len(graphs))):
            predicted, tables, edges, chunk_maps = self._explain_chunk(cases)
            predictions.append(predicted)
            for name, table in tables.items():
                table_chunks[name].append(table)
            for target, case_edges in zip(
                context.explained.get_codes(predicted, cases), edges, strict=True
            ):
                edge_sums[target] += case_edges
            for name, values in chunk_maps.items():
                maps[name] += values.sum(axis=0, dtype=float) / len(graphs)
        tables = {name: pd.concat(table_chunks[name], ignore_index=True) for name in table_chunks}
        # Omit band and time tables that are all zero, as for a view of weight 0.
        tables = {n: t for n, t in tables.items() if n not in ("bands", "time") or t.any(axis=None)}
        super().__init__(context, np.concatenate(predictions), tables, edge_sums)
        self._maps = dict(maps)

    @property
    def learned_adjacency(self) -> np.ndarray | None:
        """The mean over the cases of `AdaptiveAdjacency`'s weights. Row i has the edges into i."""
        return self._expand_map("learned_adjacency")

    @property
    def attention(self) -> np.ndarray | None:
        """The attention of GAT or MEGAT, averaged over the cases, layers and heads."""
        return self._expand_map("attention")

    def _expand_map(self, name: str) -> np.ndarray | None:
        return self._context.expand_channels(self._maps[name], 2) if name in self._maps else None

    @property
    def edge_importance_by_layer(self) -> dict[str, np.ndarray]:
        """The `edge_importance` of each edge layer, by layer name.

        A directed layer's matrix keeps the direction: ``[i, j]`` is the edge from j to i.
        """
        return self._expand_maps("layer", 2)

    def _expand_maps(self, map_type: str, n_axes: int) -> dict[str, np.ndarray]:
        keys = (key for key in self._maps if key[0] == map_type)
        return {
            key[1]: self._context.expand_channels(self._maps[key].clip(0), n_axes) for key in keys
        }

    @property
    def channel_importance_by_band(self) -> pd.DataFrame | None:
        """Channel importances with a column per frequency band; None if the model has no bands."""
        columns = self._expand_maps("band channels", 1)
        index = pd.Index(self.channel_names, name="channel")
        return pd.DataFrame(columns, index).rename_axis(columns="band") if columns else None

    @property
    def edge_importance_by_band(self) -> dict[str, np.ndarray]:
        """The `edge_importance` of each frequency band, by band label."""
        return self._expand_maps("band edges", 2)

    def activation_patterns(self, label: Any = None) -> pd.DataFrame:
        """Return the covariance of each channel's features with a linear model's class score.

        A weight can be large on a channel that only cancels noise, and so can an importance. The
        pattern of Haufe et al. (2014) shows where the class is expressed instead. The pattern is
        estimated from the cases of `X`, so it requires a large sample.

        Parameters
        ----------
        label : class, optional
            By default the last of `classes`.

        Returns
        -------
        pandas.DataFrame
            The change of a feature per standard deviation of the score. There is a row per channel
            and a column per band or, without bands, for each block's feature with the largest
            squared pattern.
        """
        if not isinstance(self._model, ViewVote):
            raise TypeError(
                "activation_patterns requires a linear model, such as GraphRidgeClassifier, got"
                f" {type(self._model).__name__}."
            )
        label = self.classes.tolist()[-1] if label is None else label
        if label not in self.classes.tolist():
            raise ValueError(f"label must be among {self.classes.tolist()}, got {label!r}.")
        graphs = self._prepare_graphs(slice(None))
        scores = self._context.explained.compute_scores(self._model, graphs, linear=True)
        scores = scores[:, self.classes.tolist().index(label)]
        if not np.ptp(scores):
            raise ValueError(
                "activation_patterns requires several cases with different scores, but every case"
                f" of X (n_cases={len(scores)}) has the score {scores[0]:.3g}."
            )
        weights = (scores - scores.mean()) / (scores.std() * len(scores))
        columns: dict[str, np.ndarray] = {}
        for name, block in graphs.blocks.items():
            covariances, metadata = (
                np.tensordot(weights, block - block[0], 1),
                graphs.block_facts[name],
            )
            columns |= reduce_patterns(name, covariances, metadata, self._context.sfreq)
        expanded = {name: self._context.expand_channels(values) for name, values in columns.items()}
        return pd.DataFrame(expanded, pd.Index(self.channel_names, name="channel"))

    def top_edges(self, top: int | None = 10) -> pd.DataFrame:
        """Return the `top` edges of all layers by importance, with their layer and direction.

        The columns are ``layer``, ``source``, ``target``, ``directed`` and ``importance``. An
        undirected edge has one row. `top` is the number of rows; None gives all.
        """
        check_integer("top", top, optional=True)
        names, tables = self._context.selected_names, []
        for key, values in self._maps.items():
            if key[0] == "layer":
                nodes = np.arange(len(names))
                targets, sources = np.nonzero(
                    nodes[:, None] != nodes if key[2] else nodes[:, None] > nodes
                )
                columns = {"layer": key[1], "source": names[sources], "target": names[targets]}
                importance = values[targets, sources].clip(0)
                tables.append(
                    pd.DataFrame(columns | {"directed": key[2], "importance": importance})
                )
        if not tables:
            raise ValueError(
                "top_edges requires a model with an edge layer, but this"
                f" {type(self._model).__name__} has none. Use to_frame('edges')."
            )
        table = pd.concat(tables).sort_values("importance", ascending=False, kind="stable")
        return table.iloc[:top].reset_index(drop=True)

    @property
    def view_importance(self) -> pd.Series | None:
        """The importance of each node block and edge layer. A single layer is named "adjacency"."""
        return self._compute_importance("views")

    @property
    def band_importance(self) -> pd.Series | None:
        """The importance by band (DE, band covariance) or frequency (PSD); None without either."""
        return self._compute_importance("bands")

    def _prepare_graphs(self, cases: slice) -> GraphBatch:
        graphs = self._graphs[cases]
        for step in self._steps:
            graphs = step.transform(graphs)
        return self._model.prepare(graphs)

    def _iter_case_edges(self, cases: range) -> Iterator[np.ndarray]:
        for chunk in self._split_cases(cases):
            yield from self._explain_chunk(chunk)[2]

    def _split_cases(self, cases: range) -> list[slice]:
        n_nodes, n_timepoints = self._graphs.n_nodes, self._model.n_timepoints_
        size = compute_chunk_size(n_nodes * (n_nodes + n_timepoints) + _TYPICAL_FEATURES)
        return [slice(start, min(start + size, cases.stop)) for start in cases[::size]]

    def _explain_chunk(
        self, cases: slice
    ) -> tuple[np.ndarray, dict[str, pd.DataFrame], np.ndarray, dict[Any, np.ndarray]]:
        """Return the predictions, tables, undirected edge contributions and maps of `cases`."""
        graphs = self._prepare_graphs(cases)
        explained = self._context.explained
        predicted = explained.select_predictions(self._model.predict(graphs))
        codes = explained.get_codes(predicted, cases)
        attribution = self._model.attribute(graphs, explained.get_contrast_rows(codes))

        channels = np.zeros((len(graphs), graphs.n_nodes)) + attribution.channels
        edges = np.zeros((*channels.shape, graphs.n_nodes))
        views, bands, times = {}, [], []
        for name, block in attribution.blocks.items():
            metadata = graphs.block_facts[name]
            views[name] = block.sum(axis=(1, 2), dtype=float)
            if metadata.sources is None:
                channels += block.sum(axis=2)
            else:
                metadata.sources.add_contributions(block, channels, edges)
            if metadata.bands is not None:
                bands.append(
                    _make_band_table(name, block.sum(axis=1), metadata, self._context.sfreq)
                )
            if metadata.along_time and block.shape[2] == self._model.n_timepoints_:
                times.append(block.sum(axis=1))
        for layer, view in get_view_names(graphs.layout).items():
            if layer in attribution.layers:
                views[view] = attribution.layers[layer].sum(axis=(1, 2), dtype=float)
                edges += attribution.layers[layer]
        channels += (edges.sum(axis=1) + edges.sum(axis=2)) / 2
        for flows in attribution.flows.values():
            edges += flows

        tables = {"channels": make_channel_table(self._context, channels)}
        tables["views"] = pd.DataFrame(attribution.views or views).rename_axis(columns="view")
        if bands:
            tables["bands"] = pd.concat(bands, axis=1)
        if times:
            tables["time"] = make_time_table(self._context, np.sum(times, axis=0))
        maps = attribution.maps | _sum_by_layer_and_band(graphs, attribution, self._context.sfreq)
        return predicted, tables, _symmetrize_edges(edges), maps


def _sum_by_layer_and_band(
    graphs: GraphBatch, attribution: Attribution, sfreq: float | None
) -> dict[Any, np.ndarray]:
    """Return the sums over the cases by layer and by band, each with a first axis of length 1."""
    totals: dict[Any, Any] = defaultdict(float)
    for name, block in attribution.blocks.items():
        if (metadata := graphs.block_facts[name]).bands is not None:
            for band, channels, edges in iter_band_contributions(block, metadata, sfreq):
                totals["band channels", band] += channels
                if edges is not None:
                    totals["band edges", band] += _symmetrize_edges(edges)
    for name, layer in graphs.layer_facts.items():
        if terms := [
            term[name] for term in (attribution.layers, attribution.flows) if name in term
        ]:
            total = np.sum([term.sum(axis=0, keepdims=True) for term in terms], axis=0)
            np.fill_diagonal(total[0], 0)
            totals["layer", name, layer.directed] = (
                total if layer.directed else _symmetrize_edges(total)
            )
            if layer.band is not None:
                band = format_band_labels(np.array([layer.band]), sfreq)[0]
                totals["band edges", band] += _symmetrize_edges(total)
                totals["band channels", band] += _symmetrize_edges(total).sum(axis=2) / 2
    return totals


def _symmetrize_edges(edges: np.ndarray) -> np.ndarray:
    """Add the two directions of each edge, and zero the diagonal."""
    edges = edges + edges.swapaxes(1, 2)
    np.einsum("nii->ni", edges)[:] = 0
    return edges


def _make_band_table(
    name: str, contributions: np.ndarray, metadata: BlockMetadata, sfreq: float | None
) -> pd.DataFrame:
    """Sum the contributions of features by band. Labels are in Hz if there is a sampling rate."""
    band_labels = format_band_labels(np.asarray(metadata.bands), metadata.sfreq or sfreq)
    labels = [name if text in name else f"{name} {text}" for text in band_labels]
    table = pd.DataFrame(contributions, columns=pd.Index(labels, name="band"))
    return table if table.columns.is_unique else table.T.groupby(level=0, sort=False).sum().T
