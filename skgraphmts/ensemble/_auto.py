"""The classifier and regressor that select and weight their views automatically."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..base._classification import BaseClassifier
from ..base._estimator import SeriesEstimator
from ..base._predictor import BasePredictor
from ..base._regression import BaseRegressor
from ..base._state import declare_state
from ..compose._pipeline import Pipeline
from ..data._graph_batch import GraphBatch
from ..data._labels import check_groups
from ..data._metadata import UNNAMED_LAYER
from ..data._reading import CheckedSeries, read_series
from ..data._series import Series
from ..preprocessing._alignment import GroupAligner, make_aligned_name, split_domains
from ..training._full_dataset import FullDataset, read_training_sample
from ..uncertainty._profile import TrainingProfile
from ..uncertainty._validity import InvalidChannels
from ..utils._docstrings import fill_doc
from ..utils._memory import check_channel_pairs
from ..utils._parameters import check_flag, check_integer, check_n_jobs
from ._auto_views import (
    assign_heads,
    choose_views,
    make_steps,
    make_transformers,
    remove_pruned_views,
)
from ._lazy_graphs import FeatureStep, LazyGraphs, apply_transformers, select_transformers
from ._vote_heads import GraphVote
from ._votes import GraphVoteClassifier, GraphVoteRegressor

# With more cases than this, the ridge solves in feature space, and Rocket computes fewer features.
# The views are then screened on a sample first.
_LARGE_CASE_COUNT, _SCREENING_CASES = 2000, 600
_ROCKET_FEATURES, _LARGE_FIT_FEATURES = 6000, 2000


_fill_auto_doc = fill_doc(
    parameters="""
    views : list of str, optional
        A subset of "rocket", "rocket_correlated", "rocket_random", "interval", "interval_trees",
        "summary_trees", "shape_trees", "de_trees", "covariance", "covariance_trees", "wide_bands",
        "narrow_bands", "psd", "evoked", "raw", "elastic" and "adjacency". By default, all views
        whose minimum `n_channels` and `n_timepoints` the data satisfies, except "interval"; above
        2,000 cases, views that score significantly below the highest-scoring view on a sample are
        pruned.
    n_features : int, optional
        The number of features of each Rocket view. By default 6,000, and 2,000 above 2,000 cases,
        which keeps time and memory linear in the cases.
    align : bool, default=False
        Add views whose features are standardised within each subject or recording, as by
        `GroupAligner`. New data must then have the coordinate ``domain`` or ``group``, and a case's
        prediction depends on the other cases of its domain.
    random_state : int, RandomState or None, default=0
        Seeds the Rocket kernels, the trees and the samples.
    n_jobs : int, optional
        The number of threads for Rocket, the trees and the chunks of a large fit; -1 uses all
        cores. Linear algebra uses NumPy's threads, and a large fit defaults to the same thread
        count.
    """
)


def _read_training_graphs(X: Any, default_domains: Any) -> GraphBatch:
    """Validate training series. `default_domains` applies if `X` has no domains or groups."""
    series, info = read_series(X, training=True)
    if default_domains is not None and info.domains_or_groups is None:
        info = replace(info, domains=check_groups(default_domains, len(series)))
    return GraphBatch(CheckedSeries(series, info))


def _make_vote_property(name: str) -> Any:
    """Return a read-only property for the fitted attribute `name` of the vote in ``pipeline_``."""
    return property(lambda self: getattr(self.pipeline_[-1], name), doc=f"The vote's ``{name}``.")


@dataclass(eq=False, repr=False, kw_only=True)
class _AutoGraph(BasePredictor, SeriesEstimator):
    views: Any = None
    n_features: int | None = None
    align: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    _min_timepoints = 2
    _state = declare_state("pipeline_", dropped="_pruned_views")

    def _make_vote(self, **options: Any) -> GraphVote:
        raise NotImplementedError

    @property
    def feature_bytes(self) -> int | None:
        """The approximate bytes of features per case, or None if `align` needs all cases."""
        return None if self.align else 3 * 2**13

    @property
    def depends_on_batch(self) -> bool:
        """Whether the fitted model aligns the cases of each domain."""
        if not hasattr(self, "pipeline_"):
            return self.align
        return any(step.depends_on_batch for step in self.unfold())

    @fill_doc()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Compute the views, and fit and weight them.

        Parameters
        ----------
        $X
        $supervision
        """
        check_integer("n_features", self.n_features, optional=True)
        check_flag("align", self.align)
        check_n_jobs(self.n_jobs)
        read_batch = partial(_read_training_graphs, default_domains=groups if self.align else None)
        graphs, dataset = read_training_sample(
            self.task.read_target, read_batch, self.feature_bytes, X, y, groups, sample_weight
        )
        if self.align:
            split_domains(graphs.info, f"{type(self).__name__}(align=True)")
        with self._begin_fit(graphs.series, graphs.info), dataset.use_default_threads():
            views = choose_views(self.views, self.n_channels_, self._lengths[0])
            if "adjacency" in views:  # Check its memory before computing any features.
                per_pair = 1.5 * len(graphs) * graphs.series[0].itemsize
                check_channel_pairs(self, len(graphs), graphs.n_nodes, per_pair)
            rng = check_random_state(self.random_state)
            is_large = len(dataset) > _LARGE_CASE_COUNT
            n_features = self.n_features or (_LARGE_FIT_FEATURES if is_large else _ROCKET_FEATURES)
            *seeds, vote_seed = rng.randint(2**31 - 1, size=4).tolist()
            templates = make_transformers(n_features, seeds, self.n_jobs, self.task.name)
            steps = make_steps(views, templates, self.align)
            heads = assign_heads(views, steps)
            vote = self._make_vote(random_state=vote_seed, n_jobs=self.n_jobs, verbose=self.verbose)

            self._pruned_views: dict[str, list[Any]] = {}
            if is_large and self.views is None and not self.align:
                indices, sample = dataset.sample.draw_sample(_SCREENING_CASES, rng)
                batch = graphs[indices]
                screening = LazyGraphs(batch, FullDataset.from_batch(batch, sample), steps)
                pruned = clone(vote).set_params(heads=heads).screen_views(screening)
                for name, score, _, size in pruned.itertuples():
                    self._pruned_views[name] = [score, 0.0, size]
                views, heads = remove_pruned_views(views, steps, self._pruned_views)
                steps = make_steps(views, templates, self.align)

            vote.set_params(heads=heads).fit(LazyGraphs(graphs, dataset, steps, self.fit_cache), y)
            # The names of the frequency bands' blocks are known only after the fit.
            vote.set_params(heads=assign_heads(views, steps))
            self.pipeline_ = self._build_pipeline(steps, vote, graphs)
        return self

    def _build_pipeline(
        self, steps: dict[str, FeatureStep], vote: GraphVote, graphs: GraphBatch
    ) -> Pipeline:
        """Return a pipeline of the fitted `steps` and `vote` that omits the views of weight 0."""
        used = vote.used_sources()
        blocks = [block for step in steps.values() for block in step.block_names]
        to_align = [block for block in blocks if make_aligned_name(block) in used]
        blocks = [block for block in blocks if block in used or block in to_align]
        transformers = select_transformers(steps, used | set(blocks))
        if self.align and blocks:
            # The aligner is kept even if `to_align` is empty, so that new data always needs its
            # domains. It learns nothing from features, so it is fitted on the series alone.
            transformers.append(("align", GroupAligner().fit(graphs).set_params(blocks=to_align)))
        aligned = map(make_aligned_name, to_align)
        vote.expect_only([*blocks, *aligned], has_layers=UNNAMED_LAYER in used)
        return Pipeline([*transformers, ("model", vote)])

    def restore_state(self, state: dict[str, Any]) -> None:
        """Set the fitted attributes from `state`, except properties that delegate to the vote."""
        keys = state.keys() & _AutoGraph.declared_state().keys()
        super().restore_state({key: value for key, value in state.items() if key in keys})

    def _compute_graphs(self, X: Any) -> GraphBatch:
        graphs = GraphBatch(CheckedSeries(*self._read_input(X)))
        if self.depends_on_batch:
            split_domains(graphs.info, f"{type(self).__name__}(align=True)")
        return apply_transformers(self.pipeline_.steps[:-1], graphs, self.fit_cache)

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, Series]:
        graphs = self._compute_graphs(X)
        return self.pipeline_[-1].decide(graphs), graphs.series

    def _score_valid_channels(
        self, X: Any, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.pipeline_[-1].score_valid_channels(self._compute_graphs(X), invalid)

    def _get_profile(self) -> TrainingProfile | None:
        return self.pipeline_[-1].profile_

    def unfold(self) -> list[Any]:
        """Return the fitted steps and the vote, through which the model is explained."""
        return [step for _, step in self.pipeline_.steps]

    @property
    def view_scores_(self) -> pd.DataFrame:
        """Each view's held-out accuracy or R², its weight and its number of features."""
        check_is_fitted(self)
        table = self.pipeline_[-1].view_scores_
        for name, row in self._pruned_views.items():
            table.loc[name] = row
        return table.astype({"n_features": int})


@_fill_auto_doc
@dataclass(eq=False, repr=False, kw_only=True)
class AutoGraphClassifier(BaseClassifier, _AutoGraph):
    """A classifier that requires no tuning: a weighted vote of multiple views of each case.

    The views cover shapes, levels and thresholds, spectra, relations between channels in frequency
    bands, evoked responses and warped movements. Their held-out scores determine their weights
    in a `GraphVoteClassifier`. It does not use torch.

    Parameters
    ----------
    $parameters
    $verbose
    $class_weight

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    view_scores_ : pandas.DataFrame
        A row for each view, and for each wide band: its held-out ``accuracy``, its ``weight`` and
        its ``n_features``. A pruned view has its accuracy on the sample.
    cv_score_, temperature_ : float
        As in `GraphVoteClassifier`.
    pipeline_ : Pipeline
        The fitted steps that predictions need, and the vote.
    $input_attributes

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> AutoGraphClassifier().fit(X, y).score(X_test, y_test)
    1.0
    """

    class_weight: Any = None

    classes_ = _make_vote_property("classes_")
    cv_score_ = _make_vote_property("cv_score_")
    temperature_ = _make_vote_property("temperature_")

    def _make_vote(self, **options: Any) -> GraphVote:
        return GraphVoteClassifier(class_weight=self.class_weight, **options)


@_fill_auto_doc
@dataclass(eq=False, repr=False, kw_only=True)
class AutoGraphRegressor(BaseRegressor, _AutoGraph):
    """A regressor that requires no tuning, with the views of `AutoGraphClassifier`.

    The targets may have several columns and any scale. Outliers that `X` does not predict are
    clipped. Predictions stay within the range of the training targets.

    Parameters
    ----------
    $parameters
    $verbose
    $clip_wild

    Attributes
    ----------
    view_scores_ : pandas.DataFrame
        A row for each view: its held-out ``r2``, its ``weight`` and its ``n_features``.
    pipeline_ : Pipeline
        The fitted steps that predictions need, and the vote.
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(1, 3, 120)
    >>> X = y[:, None, None] * rng.normal(size=(120, 2, 100))
    >>> model = AutoGraphRegressor().fit(X[:80], y[:80])
    >>> model.score(X[80:], y[80:]) > 0.9, model.predict_interval(X[80:]).shape
    (True, (40, 2))
    """

    target_scale_ = _make_vote_property("target_scale_")
    cv_score_ = _make_vote_property("cv_score_")
    _residuals = _make_vote_property("_residuals")

    def _make_vote(self, **options: Any) -> GraphVote:
        return GraphVoteRegressor(clip_wild=self.clip_wild, **options)
