"""The base of the graph models that fit a head to each view, and combine them in a vote."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..base._estimator import SeriesEstimator
from ..base._predictor import BasePredictor
from ..base._protocols import Attribution
from ..base._state import declare_state
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._metadata import BlockMetadata, GraphLayout, get_view_names
from ..data._series import Series
from ..heads._elastic import ElasticKernel
from ..heads._refit import FittedViews, Head, refit_linear_heads
from ..heads._view import View
from ..heads._vote import fit_view_weights
from ..stats._scale import TrainingScale
from ..training._full_dataset import read_training_sample
from ..training._training_set import TrainingSet
from ..uncertainty._profile import TrainingProfile
from ..uncertainty._validity import InvalidChannels
from ..utils._docstrings import fill_doc
from ._hops import compute_hop_attribution, compute_mixing_matrices
from ._lazy_graphs import FeatureStep, LazyGraphs, select_transformers
from ._views import fit_view, make_view_name

_DEFAULT_METADATA = BlockMetadata()


class ViewVote(BasePredictor, SeriesEstimator):
    """Fits heads to the sources of a `GraphBatch`, and weights them by their held-out scores.

    A source is a block of node features, a block after one or more hops, or a layer of edges that
    differs between cases. A view is a source with a head. Subclasses choose the head types.
    """

    n_hops = 0
    use_nodes = True
    random_state: Any = 0
    n_jobs: int | None = None
    verbose = 0
    #: The approximate bytes of features per case; see `read_training_sample`.
    feature_bytes = 2**14

    _state = declare_state(
        "profile_",
        layout="_layout",
        n_hops="_n_hops",
        uses_nodes="_uses_nodes",
        scales="_scales",
        views="_heads",
        sources="_sources",
        weights="_weights",
        accuracies="_cv_scores",
        unused="_unused_sizes",
        offsets="_offsets",
    )

    def _check_parameters(self, graphs: LazyGraphs) -> None:
        """Validate the parameters for the training data `graphs`."""

    def _get_head_types(self, source: str, metadata: BlockMetadata) -> list[str]:
        """Return the types of head to fit to `source`: "ridge", "trees" or "elastic"."""
        raise NotImplementedError

    def _get_head_options(self, head_type: str) -> dict[str, Any]:
        """Return the keyword arguments for fitting a head of `head_type`."""
        return {}

    @fill_doc()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit and weight the views.

        Parameters
        ----------
        $X
            `X` is typically the `GraphBatch` of earlier steps.
        $supervision
        """
        if not isinstance(X, LazyGraphs):  # Otherwise it includes the validated targets.
            read_target, read_batch = self.task.read_target, partial(as_graph_batch, training=True)
            arguments = X, y, groups, sample_weight
            X = LazyGraphs(
                *read_training_sample(read_target, read_batch, self.feature_bytes, *arguments),
                cache=self.fit_cache,
            )
        self._fit_vote(X)
        return self

    def screen_views(self, graphs: LazyGraphs) -> pd.DataFrame:
        """Fit, and return the rows of `view_scores_` of the views that should be pruned."""
        is_pruned = self._fit_vote(graphs).find_pruned(graphs.dataset.sample)
        return self.view_scores_[is_pruned]

    def _fit_vote(self, graphs: LazyGraphs) -> FittedViews:
        sample, dataset = graphs.sample, graphs.dataset
        self._check_parameters(graphs)
        if sample.learned_edges is not None:
            raise ValueError(
                f"{type(self).__name__} requires fixed edges, but X has an edge layer with"
                " learned=True. Only a network can learn edges. Use a fixed edge step, or omit the"
                " edge step."
            )
        with self._begin_fit(sample.series, sample.info), dataset.use_default_threads():
            views = self._fit_views(graphs)
            # The profile never changes a predicted class, so permuted labels can share one.
            profile = partial(TrainingProfile.from_series, sample.series, dataset.sample)
            self.profile_ = graphs.cache.get_child("series", sample.series).get_result(
                "profile", profile
            )
            iter_features = partial(self._iter_view_features, graphs.steps)
            options = {"n_jobs": self.n_jobs, "progress": bool(self.verbose)}
            views = refit_linear_heads(views, iter_features, sample, dataset, **options)
            self._fit_weights(views, dataset.sample)
        return views

    def _fit_views(self, graphs: LazyGraphs) -> FittedViews:
        """Fit the head of every view on the sample, holding one batch of features at a time.

        With few groups, each head is fitted twice. The retained head is validated on blocks within
        the groups, so that its trees and its penalty reflect all groups. The other fit provides the
        held-out scores of whole groups.
        """
        self._n_hops, self._uses_nodes = self.n_hops, self.use_nodes
        self._layout = GraphLayout((), ())
        self._scales: dict[str, TrainingScale] = {}
        self._sources: dict[str, str] = {}
        training, rng = graphs.dataset.sample, check_random_state(self.random_state)
        block_training = training.split_few_cv_groups()
        heads, held_out, block_scores, is_scaled = {}, [], [], {}
        for batch in graphs.iter_batches():
            self._layout += batch.layout
            for name, block in batch.blocks.items() if self._n_hops else ():
                self._scales[name] = TrainingScale.from_features(block)
            for source, features, metadata in self._iter_sources(batch):
                for head_type in self._get_head_types(source, metadata):
                    name, options = (
                        make_view_name(source, head_type),
                        self._get_head_options(head_type),
                    )
                    fit = partial(
                        fit_view,
                        head_type,
                        features,
                        metadata,
                        batch.series,
                        rng,
                        options,
                        cache=graphs.cache.get_child(("view", name)),
                    )
                    heads[name], scores = fit(training)
                    held_out.append(scores)
                    if block_training is not None:
                        heads[name], scores = fit(block_training)
                        block_scores.append(scores)
                    del fit  # It references the features.
                    self._sources[name] = source
                    if head_type != "trees" and metadata.refit is None:
                        is_scaled[name] = not metadata.same_unit and head_type == "ridge"
                del features
            del batch  # Free it before the next one is computed.
        if not heads:
            raise ValueError(
                f"{type(self).__name__} has no view to fit: no node features are used"
                f" (use_nodes={self.use_nodes}), and no edge layer of X differs between cases."
            )
        self._set_widths(self._layout.widths)
        stacked_block_scores = np.array(block_scores) if block_scores else None
        return FittedViews(heads, np.array(held_out), stacked_block_scores, is_scaled)

    def _iter_view_features(
        self, steps: dict[str, FeatureStep], graphs: GraphBatch, names: Collection[str]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and the features of each view in `names`, for the chunk `graphs`."""
        selected = select_transformers(steps, {self._sources[name] for name in names})
        for transform in [step.transform for _, step in selected] or [self.prepare]:
            for source, features, _ in self._iter_sources(transform(graphs)):
                yield from ((name, features) for name in names if self._sources[name] == source)

    def _fit_weights(self, views: FittedViews, training: TrainingSet) -> None:
        """Weight the `views` by their held-out scores, and calibrate their vote."""
        self._weights, vote = fit_view_weights(views.held_out, training, views.block_scores)
        self._cv_scores = np.array(
            [self.task.score_held_out(scores, training) for scores in views.held_out]
        )
        calibration = self._calibrate_scores(vote, training)
        self._offsets = calibration.offsets
        self._heads: dict[str, Head] = {}
        self._unused_sizes: dict[str, int] = {}
        for (name, head), weight in zip(views.heads.items(), self._weights, strict=True):
            if weight:
                head.scale_outputs(calibration.gains)
                self._heads[name] = head
            else:
                self._unused_sizes[name] = head.n_features

    def _set_widths(self, widths: tuple[tuple[str, int], ...]) -> None:
        self._layout = replace(self._layout, widths=widths or (("raw", self.n_timepoints_),))

    def _get_weighted_views(self, source: str | None = None) -> list[tuple[str, float, Head]]:
        """Return the name, weight and head of each view with weight > 0, optionally by `source`."""
        views = zip(self._sources.items(), self._weights, strict=True)
        return [(n, w, self._heads[n]) for (n, s), w in views if w and source in (None, s)]

    def used_sources(self) -> set[str]:
        """Return the sources that the prediction depends on."""
        return {self._sources[name] for name, _, _ in self._get_weighted_views()}

    def expect_only(self, blocks: Iterable[str], has_layers: bool) -> None:
        """Require input with only `blocks`, in that order, and with layers only if `has_layers`."""
        widths = dict(self._layout.widths)
        self._set_widths(tuple((name, widths[name]) for name in blocks))
        self._layout = self._layout if has_layers else replace(self._layout, layers=())

    def _iter_sources(self, graphs: GraphBatch) -> Iterator[tuple[str, np.ndarray, BlockMetadata]]:
        """Yield each source's name, its features and their metadata."""
        mixing = sum(compute_mixing_matrices(graphs).values()) if self._n_hops else None
        block_metadata = graphs.block_facts
        for name, block in graphs.blocks.items() if self._uses_nodes else ():
            yield name, block, block_metadata[name]
            # Supervised features would leak the labels into a hop's scores.
            if mixing is not None and block_metadata[name].refit is None:
                block = self._scales[name].standardize_values(block).astype(block.dtype, copy=False)
                for hop in range(1, self._n_hops + 1):
                    block = np.asarray(mixing, block.dtype) @ block
                    yield f"{name} (hop {hop})", block, _DEFAULT_METADATA
        for layer, name, mask in self._iter_edge_sources(graphs):
            edges = graphs.layers[layer].reshape(len(graphs), -1)
            yield name, edges.compress(mask.ravel(), axis=1), _DEFAULT_METADATA

    def _iter_edge_sources(self, graphs: GraphBatch) -> Iterator[tuple[str, str, np.ndarray]]:
        """Yield the layer name, source name and edge mask of each layer that varies by case."""
        present = graphs.layer_facts
        if not present or self.n_channels_ < 2:
            return
        nodes, names = np.arange(self.n_channels_), get_view_names(self._layout)
        for layer, metadata in self._layout.layers:
            if layer in present and not metadata.shared:
                mask = nodes[:, None] != nodes if metadata.directed else nodes[:, None] < nodes
                yield layer, names[layer], mask

    def prepare(self, X: Any) -> GraphBatch:
        """Validate new series or graphs, and name their blocks and layers as in training."""
        return self._match_layout(self._read_graphs(X), self._layout)

    def decide(self, graphs: GraphBatch) -> np.ndarray:
        """Return the scores of `graphs` from `prepare`, ``(n_cases, n_outputs)``."""
        scores = self._offsets
        for source, features, _ in self._iter_sources(graphs):
            for _, weight, head in self._get_weighted_views(source):
                scores = scores + weight * head.compute_scores(features)
        return scores

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, Series]:
        graphs = self.prepare(X)
        return self.decide(graphs), graphs.series

    def _score_valid_channels(
        self, X: Any, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.score_valid_channels(self.prepare(X), invalid)

    def score_valid_channels(
        self, graphs: GraphBatch, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score prepared graphs without their `invalid` channels, and without any channel."""
        frozen_edges = invalid.frozen_mask[:, :, None] | invalid.frozen_mask[:, None]
        edge_masks = {
            name: frozen_edges[:, used] for _, name, used in self._iter_edge_sources(graphs)
        }
        scores = baseline = self._offsets
        for source, features, metadata in self._iter_sources(graphs):
            mask = invalid.mask[..., None]
            if source in edge_masks:
                mask = edge_masks[source]
            elif source not in graphs.blocks:  # A hop mixes all channels.
                mask = mask.mean(axis=1, keepdims=True)
            elif metadata.sources is not None:
                mask = metadata.sources.propagate_mask(invalid.mask, features.shape[2])
            for _, weight, head in self._get_weighted_views(source):
                valid_scores, mean = head.score_valid_features(features, mask.astype(np.float32))
                scores, baseline = scores + weight * valid_scores, baseline + weight * mean
        return scores, baseline

    def attribute(self, graphs: GraphBatch, targets: np.ndarray) -> Attribution:
        """Return the weighted sum of the heads' contributions to each case's row of `contrasts`."""
        result, terms, contrasts = Attribution(), {}, self.contrasts(len(self._offsets))
        result.views = {name: np.zeros(len(graphs)) for name in self._sources}
        for source, features, _ in self._iter_sources(graphs):
            terms[source] = np.zeros(features.shape)
            for name, weight, head in self._get_weighted_views(source):
                contributions = weight * head.compute_contributions(features, contrasts, targets)
                result.views[name] = contributions.reshape(len(contributions), -1).sum(axis=1)
                if isinstance(head, ElasticKernel):
                    result.channels += contributions
                else:
                    terms[source] += contributions
        for layer, name, mask in self._iter_edge_sources(graphs):
            result.layers[layer] = np.zeros((len(graphs), *mask.shape))
            result.layers[layer][:, mask] = terms[name]
        if self._uses_nodes:
            result.blocks = {name: terms[name] for name in graphs.blocks}
        if self._uses_nodes and self._n_hops:
            self._add_hop_attribution(graphs, contrasts, targets, result)
        return result

    def _add_hop_attribution(
        self, graphs: GraphBatch, contrasts: np.ndarray, targets: np.ndarray, result: Attribution
    ) -> None:
        """Add the hop views' contributions to the source features and edges in `result`."""
        mixing = compute_mixing_matrices(graphs)
        for name, block in graphs.blocks.items():
            slopes = [np.zeros(block.shape) for _ in range(self._n_hops)]
            for hop in range(self._n_hops):
                for _, weight, head in self._get_weighted_views(f"{name} (hop {hop + 1})"):
                    assert isinstance(head, View)
                    slopes[hop] += weight * head.compute_slopes(block.shape, contrasts, targets)
            source_terms, flows = compute_hop_attribution(
                self._scales[name].standardize_values(block), slopes, mixing
            )
            result.blocks[name] += source_terms
            result.flows = {layer: result.flows.get(layer, 0) + flows[layer] for layer in flows}
        result.views = {}  # A block's importance includes that of its hops.

    @property
    def view_scores_(self) -> pd.DataFrame:
        """Each view's held-out accuracy or R², its weight and its number of features."""
        check_is_fitted(self)
        feature_counts = self._unused_sizes | {
            name: head.n_features for name, head in self._heads.items()
        }
        sizes = [feature_counts[name] for name in self._sources]
        columns = {
            self.task.metric_name: self._cv_scores,
            "weight": self._weights,
            "n_features": sizes,
        }
        return pd.DataFrame(columns, pd.Index(list(self._sources), name="view"))
