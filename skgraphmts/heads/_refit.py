"""The heads of a vote, and refitting the linear heads on a dataset that exceeds its sample."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..training._full_dataset import FullDataset
from ..training._training_set import TrainingSet
from ._chunked_ridge import compute_feature_limit, fit_chunked_ridges
from ._design import Design
from ._elastic import ElasticKernel
from ._forest import Forest
from ._view import View
from ._vote import find_pruned_views

type Head = View | Forest | ElasticKernel


@dataclass(frozen=True)
class FittedViews:
    """The fitted heads of a vote, before they are weighted.

    Attributes
    ----------
    heads : dict of Head
        By view name, in the order of the rows of `held_out`.
    held_out : ndarray of shape (n_views, n_cases, n_outputs)
        The held-out scores of the sample.
    block_scores : ndarray of the same shape, or None
        With few groups, the scores of held-out blocks within the groups.
    is_scaled : dict of bool
        For each view that can be refitted, whether its ridge standardises the features.
    """

    heads: dict[str, Head]
    held_out: np.ndarray
    block_scores: np.ndarray | None
    is_scaled: dict[str, bool]

    def find_pruned(self, training: TrainingSet) -> np.ndarray:
        """Return a mask of the views that are unlikely to get any weight, even with more cases."""
        return find_pruned_views(self.held_out, training, self.block_scores)


def refit_linear_heads(
    views: FittedViews,
    iter_features: Callable[[Any, Collection[str]], Iterable[tuple[str, np.ndarray]]],
    sample: Any,
    dataset: FullDataset,
    **options: Any,
) -> FittedViews:
    """Return `views` with the linear heads that are not pruned fitted on all cases of `dataset`.

    If the sample contains all cases, the exact solver has already fitted the heads on all cases.

    Parameters
    ----------
    views : FittedViews
        As fitted on the sample.
    iter_features : callable
        Takes a batch and view names, and yields the name and the features of each named view.
    sample : GraphBatch
        The sampled cases.
    dataset : FullDataset
    **options
        Passed to `fit_chunked_ridges`.
    """
    if dataset.is_in_memory:
        return views
    names = list(views.heads)
    is_pruned = dict(zip(names, views.find_pruned(dataset.sample), strict=True))
    heads: dict[str, Any] = {n: views.heads[n] for n in views.is_scaled if not is_pruned[n]}
    if not heads:
        return views
    limit = compute_feature_limit([h.n_features for h in heads.values()], dataset.source.budget)
    heads = {n: h.limit_features(limit) if isinstance(h, View) else h for n, h in heads.items()}

    def iter_designs(X: Any) -> Iterator[tuple[str, np.ndarray]]:
        for name, features in iter_features(X, heads):
            yield name, heads[name].build_design(features)

    scalings = {}
    for name, matrix in iter_designs(sample):
        design = Design(matrix, dataset.sample.weights, views.is_scaled[name])
        # Unscaled features get one common factor, which keeps their squares within float32.
        rms_std = np.sqrt(design.total_variance / design.n_features) or 1
        scalings[name] = design.mean, design.factor / rms_std
    del matrix, design
    ridges = dict(fit_chunked_ridges(iter_designs, scalings, dataset, **options))
    refitted, held_out = dict(views.heads), views.held_out.copy()
    for name, matrix in iter_designs(sample):
        ridge, head = ridges[name], heads[name]
        mean, coef = ridge.mean.astype(head.mean.dtype), ridge.coefs[-1]
        refitted[name] = replace(head, mean=mean, coef=coef, intercept=ridge.intercepts[-1])
        held_out[names.index(name)] = ridge.compute_held_out_scores(matrix)
    return replace(views, heads=refitted, held_out=held_out)
