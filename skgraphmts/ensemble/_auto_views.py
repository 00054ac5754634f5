"""The views of `AutoGraphClassifier`: their steps and heads, and minimum data sizes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from ..base._estimator import GraphStep
from ..edges import PCCAdjacency
from ..nodes import (
    BandCovarianceTransformer,
    CovarianceTransformer,
    DETransformer,
    EvokedTransformer,
    IntervalTransformer,
    PSDTransformer,
    RawTransformer,
    RocketTransformer,
    SummaryTransformer,
)
from ..preprocessing._alignment import make_aligned_name
from ..utils._parameters import check_choice
from ._lazy_graphs import FeatureStep
from ._views import make_view_name


@dataclass(frozen=True)
class ViewPlan:
    """The step and the head type of a view.

    Attributes
    ----------
    step, head : str
    min_channels, min_timepoints : int or inf
        The view is a default only if `n_channels` and `n_timepoints` reach these minimums.
    aligns : bool
        Whether ``align=True`` adds an aligned copy of the view.
    """

    step: str
    head: str = "ridge"
    min_channels: float = 1
    min_timepoints: int = 2
    aligns: bool = True


VIEWS = {
    "rocket": ViewPlan("rocket"),
    "rocket_correlated": ViewPlan("rocket_correlated", min_channels=2, aligns=False),
    "rocket_random": ViewPlan("rocket_random", min_channels=2),
    "interval": ViewPlan("interval", min_channels=float("inf")),
    "interval_trees": ViewPlan("interval", "trees", aligns=False),
    "summary_trees": ViewPlan("summary", "trees"),
    "shape_trees": ViewPlan("shape", "trees", min_timepoints=16, aligns=False),
    "de_trees": ViewPlan("de", "trees", min_timepoints=8),
    "covariance": ViewPlan("covariance"),
    "covariance_trees": ViewPlan("covariance", "trees", aligns=False),
    "wide_bands": ViewPlan("wide_bands", min_timepoints=32),
    "narrow_bands": ViewPlan("narrow_bands", min_timepoints=64, aligns=False),
    "psd": ViewPlan("psd"),
    "evoked": ViewPlan("evoked", min_timepoints=16, aligns=False),
    "raw": ViewPlan("raw", aligns=False),
    "elastic": ViewPlan("raw", "elastic", min_timepoints=4, aligns=False),
    # Up to 64 channels, the band covariances relate every pair.
    "adjacency": ViewPlan("adjacency", min_channels=65),
}


def choose_views(views: Any, n_channels: int, min_length: int) -> list[str]:
    """Return the names in `views` or, if `views` is None, the defaults for the data's shape."""
    if views is None:
        return [
            name
            for name, plan in VIEWS.items()
            if n_channels >= plan.min_channels and min_length >= plan.min_timepoints
        ]
    if isinstance(views, str) or not hasattr(views, "__iter__") or not list(views):
        raise TypeError(f"views must be a non-empty list of names or None, got {views!r}.")
    for view in views:
        check_choice("Each of views", view, VIEWS)
    return [name for name in VIEWS if name in list(views)]


def make_transformers(
    n_features: int, seeds: list[int], n_jobs: int | None, task: str
) -> dict[str, GraphStep]:
    """Return an unfitted transformer for each step in `VIEWS`. `seeds` are for the 3 Rockets."""
    rockets = {"rocket": None, "rocket_correlated": "correlated", "rocket_random": "random"}
    steps: dict[str, GraphStep] = {
        name: RocketTransformer(n_features, neighbors, random_state=seed, n_jobs=n_jobs)
        for (name, neighbors), seed in zip(rockets.items(), seeds, strict=True)
    }
    return steps | {
        "interval": IntervalTransformer(depth=5, n_quantiles=4),
        "summary": SummaryTransformer(),
        "shape": SummaryTransformer("shape"),
        "de": DETransformer(12),
        "covariance": CovarianceTransformer(),
        "wide_bands": BandCovarianceTransformer("wide"),
        "narrow_bands": BandCovarianceTransformer("narrow", task=task),
        "psd": PSDTransformer(log=True),
        "evoked": EvokedTransformer(),
        "raw": RawTransformer(),
        "adjacency": PCCAdjacency(),
    }


def make_steps(
    views: list[str], templates: dict[str, GraphStep], align: bool
) -> dict[str, FeatureStep]:
    """Return the unfitted steps that `views` need, with clones of the transformers `templates`."""
    plans = [VIEWS[view] for view in views]
    aligned = {plan.step for plan in plans if align and plan.aligns}
    return {p.step: FeatureStep(clone(templates[p.step]), p.step in aligned) for p in plans}


def assign_heads(views: list[str], steps: dict[str, FeatureStep]) -> dict[str, list[str]]:
    """Return the `heads` parameter of the vote of `views`.

    The block of an unfitted step is assumed to have the step's name. The assumption holds for all
    steps except ridge-only steps, whose sources need no entry in `heads` because the default head
    is a ridge.
    """
    heads: dict[str, list[str]] = {}
    for name, step in steps.items():
        plans = [VIEWS[view] for view in views if VIEWS[view].step == name]
        blocks = step.block_names if step.is_fitted else [name]
        heads |= {block: [plan.head for plan in plans] for block in blocks}
        if step.align:
            head_types = [plan.head for plan in plans if plan.aligns]
            heads |= {make_aligned_name(block): head_types for block in blocks}
    return heads


def remove_pruned_views(
    views: list[str], steps: dict[str, FeatureStep], pruned: Collection[str]
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the `views` with an unpruned source, and the `heads` parameter of their vote.

    `steps` are fitted, and `pruned` has row names of ``view_scores_``.
    """
    remaining: list[str] = []
    heads: dict[str, list[str]] = {}
    for view in views:
        plan = VIEWS[view]
        for source in steps[plan.step].source_names:
            head_types = heads.setdefault(source, [])
            if make_view_name(source, plan.head) not in pruned:
                head_types.append(plan.head)
                remaining.append(view)
    return list(dict.fromkeys(remaining)), heads
