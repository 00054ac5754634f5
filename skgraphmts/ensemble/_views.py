"""Naming and fitting one view: a source of features with a head."""

from functools import partial
from typing import Any

import numpy as np

from ..data._metadata import BlockMetadata
from ..data._series import Series
from ..heads._elastic import ElasticKernel
from ..heads._forest import Forest
from ..heads._refit import Head
from ..heads._validation import cross_validate_head
from ..heads._view import View
from ..training._training_set import TrainingSet
from ..utils._cache import NO_CACHE, FitCache


def make_view_name(source: str, head_type: str) -> str:
    """Return the name of the view that applies `head_type` to the block or layer `source`."""
    if (source, head_type) == ("raw", "elastic"):
        return head_type
    return source if head_type == "ridge" else f"{source}_{head_type}"


def fit_view(
    head_type: str,
    features: np.ndarray,
    metadata: BlockMetadata,
    series: Series,
    rng: np.random.RandomState,
    options: dict[str, Any],
    training: TrainingSet,
    cache: FitCache = NO_CACHE,
) -> tuple[Head, np.ndarray]:
    """Return a head fitted to `features`, and its held-out scores.

    For the held-out scores, supervised features are refitted from `series` in each fold. `options`
    are passed to the `fit` of a "trees" or "elastic" head. `cache` must be specific to the view.
    """

    def fit_head(features: np.ndarray, training: TrainingSet) -> tuple[Head, np.ndarray]:
        if head_type == "ridge":
            is_cacheable = metadata.refit is None  # Supervised features differ in every fit.
            view_cache = cache.get_child("features", features) if is_cacheable else NO_CACHE
            return View.fit(features, training, scale=not metadata.same_unit, cache=view_cache)
        head_class = Forest if head_type == "trees" else ElasticKernel
        return head_class.fit(features, training, rng, **options)

    head, scores = fit_head(features, training)
    if metadata.refit is not None:
        refit_features = partial(metadata.refit, series, training.target.matrix)
        scores = cross_validate_head(fit_head, refit_features, training)
    return head, scores
