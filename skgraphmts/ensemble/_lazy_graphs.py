"""Training input of a vote whose features are computed on demand, one step at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sklearn.utils import get_tags

from ..data._graph_batch import GraphBatch
from ..data._metadata import UNNAMED_LAYER
from ..data._reading import CheckedSeries
from ..nodes import BandCovarianceTransformer
from ..nodes._base import NodeStep
from ..preprocessing._alignment import GroupAligner
from ..training._full_dataset import FullDataset
from ..utils._cache import NO_CACHE, FitCache


@dataclass
class FeatureStep:
    """A node or edge step, which adds its features to a batch that has none.

    Attributes
    ----------
    transformer : GraphStep
    align : bool
        Whether `fit_transform` adds an aligned copy of each block.
    block_names : list of str
        The names of the blocks of `transformer`, set by `fit_transform`. An edge step has none.
    """

    transformer: Any
    align: bool = False
    block_names: list[str] = field(default_factory=list)

    def fit_transform(self, graphs: GraphBatch, y: Any, cache: FitCache) -> GraphBatch:
        """Fit `transformer`, and return `graphs` with its features.

        `cache` must be specific to this step and to `graphs`.
        """
        transformer = self.transformer

        def fit_transformer() -> tuple[Any, GraphBatch]:
            return transformer, transformer.fit_transform(graphs, y)

        if get_tags(transformer).target_tags.required:
            self.transformer, output = fit_transformer()
        else:
            cache = cache.get_child("parameters", *transformer.get_params().values())
            self.transformer, output = cache.get_result("fit", fit_transformer)
        self.block_names = list(output.blocks)
        return GroupAligner().fit_transform(output) if self.align and output.blocks else output

    @property
    def is_fitted(self) -> bool:
        """Whether `fit_transform` has been called."""
        return hasattr(self.transformer, "n_channels_")

    @property
    def source_names(self) -> list[str]:
        """The source names of the fitted step: `block_names`, or ``[UNNAMED_LAYER]`` if empty."""
        return self.block_names or [UNNAMED_LAYER]

    def restrict_outputs(self, sources: Collection[str]) -> Any:
        """Return a fitted transformer for the outputs in `sources`, or None if there are none."""
        if not set(sources) & set(self.source_names):
            return None
        if isinstance(self.transformer, BandCovarianceTransformer):
            return self.transformer.restricted(sources)
        return self.transformer


@dataclass(frozen=True)
class LazyGraphs:
    """Validated training data, and the steps that compute its features during a vote's `fit`.

    Features require more memory than the series, so a vote holds the output of only one step at a
    time.

    Attributes
    ----------
    sample : GraphBatch
        The sampled cases of `dataset`. Without `steps`, the blocks and layers of `sample` are the
        features.
    dataset : FullDataset
    steps : dict of FeatureStep
        The steps by name. The vote fits the steps in place, as a pipeline does.
    cache : FitCache
        Stores the results that do not depend on the targets.
    """

    sample: GraphBatch
    dataset: FullDataset
    steps: dict[str, FeatureStep] = field(default_factory=dict)
    cache: FitCache = NO_CACHE

    def iter_batches(self) -> Iterator[GraphBatch]:
        """Fit each step and yield its output for `sample`."""
        if not self.steps:
            yield self.sample.with_default_nodes()
        cache = self.cache.get_child("series", self.sample.series)
        for name, step in self.steps.items():
            yield step.fit_transform(
                self.sample, self.dataset.sample.target.values, cache.get_child(name)
            )


def select_transformers(
    steps: dict[str, FeatureStep], sources: Collection[str]
) -> list[tuple[str, Any]]:
    """Return the name and the fitted transformer of each of `steps` that `sources` require."""
    restricted = ((name, step.restrict_outputs(sources)) for name, step in steps.items())
    return [(name, transformer) for name, transformer in restricted if transformer is not None]


def apply_transformers(
    transformers: list[tuple[str, Any]], graphs: GraphBatch, cache: FitCache
) -> GraphBatch:
    """Apply the fitted `transformers` to `graphs` in order. `cache` stores the node features."""
    cache = cache.get_child("prediction", graphs.series)
    for name, transformer in transformers:
        if cache.is_enabled and isinstance(transformer, NodeStep):
            transform = partial(transformer.transform, CheckedSeries(graphs.series, graphs.info))
            output = cache.get_child(name, transformer).get_result("output", transform)
            for block_name, block in output.blocks.items():
                graphs = graphs.with_nodes(block_name, block, output.block_facts[block_name])
        else:
            graphs = transformer.transform(graphs)
    return graphs
