"""The classifiers and regressors of graphs that are a vote of views."""

from dataclasses import dataclass
from typing import Any

from ..base._classification import BaseClassifier
from ..base._regression import BaseRegressor
from ..utils._docstrings import fill_doc
from ._vote_heads import Elastic, GraphForest, GraphRidge, GraphVote

_fill_vote_doc = fill_doc(
    ridge="""
    n_hops : int, default=0
        Additional views: each block, standardised, after 1 to `n_hops` rounds of
        ``A @ H / (1 + degree)``, averaged over the layers of edges.
    use_nodes : bool, default=True
        If False, the layers of edges are the only views.
    """,
    forest="""
    n_trees : int, default=200
        The number of trees for each view, and at least one for each fold. They are grown on at most
        8,000 cases and 30,000 features.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        The number of threads; -1 uses all cores.
    """,
    elastic="""
    window : float in [0, 1], default=1/3
        The maximum time warp, as a fraction of the length. 0 allows no warping.
    n_landmarks : int, default=256
        The number of landmarks. Time and memory are proportional to ``n_landmarks * n_cases``.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.
    """,
    vote="""
    heads : dict, optional
        A list of "ridge", "trees" and "elastic" for each name of a block, or for "adjacency".
        Sources that are not in `heads` get a ridge. By default, every source gets a ridge and
        trees, and blocks with a time axis also get an elastic head.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        The number of threads for the trees; -1 uses all cores.
    """,
    vote_attributes="""
    classes_ : ndarray of shape (n_classes,)
    view_scores_ : pandas.DataFrame
        A row for each view: its held-out ``accuracy``, its ``weight`` and its ``n_features``. A
        single layer of edges is named "adjacency", and several keep their layer names.
    cv_score_ : float
        The held-out accuracy of the vote.
    temperature_ : float
        Probabilities are the softmax of the classes' scores divided by `temperature_`.
    """,
)


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GraphRidgeClassifier(BaseClassifier, GraphRidge):
    """A graph classifier in closed form: one ridge for each view, and a weighted vote.

    Each block of node features in a `GraphBatch` is a view, and so is each layer of edges that
    differs between cases. Without node features the series are the view. Exact leave-one-out scores
    select each view's penalty, weight the views and calibrate the probabilities. In new cases, each
    feature is clipped to its training range.

    Parameters
    ----------
    $ridge
    $verbose
    $class_weight

    Attributes
    ----------
    $vote_attributes
    $input_attributes

    Examples
    --------
    >>> from skgraphmts import DETransformer, PCCAdjacency, Pipeline, make_coupled_channels
    >>> X, y = make_coupled_channels(random_state=0)
    >>> model = Pipeline([DETransformer(), PCCAdjacency(), GraphRidgeClassifier()]).fit(X, y)
    >>> model[-1].view_scores_["weight"].idxmax()
    'adjacency'
    """

    class_weight: Any = None


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GraphRidgeRegressor(BaseRegressor, GraphRidge):
    """`GraphRidgeClassifier` for regression. Predictions stay within the training targets' range.

    Parameters
    ----------
    $ridge
    $verbose
    $clip_wild

    Attributes
    ----------
    view_scores_ : pandas.DataFrame
        A row for each view: its held-out ``r2``, its ``weight`` and its ``n_features``.
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(80, 2, 10))
    >>> y = X[:, 0, 3] - X[:, 1, 5]
    >>> GraphRidgeRegressor().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GraphForestClassifier(BaseClassifier, GraphForest):
    """Extremely randomised trees on each view of a graph, and a weighted vote.

    Trees learn thresholds and interactions, which a ridge cannot. The views are the same as in
    `GraphRidgeClassifier`. Each tree is grown without a fifth of the groups or cases, which gives
    held-out scores for the vote and the calibration at no further cost. The trees are plain arrays,
    so they predict one case in microseconds and load in any later release.

    Parameters
    ----------
    $forest
    $verbose
    $class_weight

    Attributes
    ----------
    $vote_attributes
    $input_attributes

    References
    ----------
    Geurts, Ernst and Wehenkel (2006). Extremely randomized trees. Machine Learning 63.

    Examples
    --------
    >>> from skgraphmts import Pipeline, SummaryTransformer, load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> Pipeline([SummaryTransformer(), GraphForestClassifier()]).fit(X, y).score(X_test, y_test)
    1.0
    """

    class_weight: Any = None


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GraphForestRegressor(BaseRegressor, GraphForest):
    """`GraphForestClassifier` for regression. Predictions stay within the training targets' range.

    Parameters
    ----------
    $forest
    $verbose
    $clip_wild

    Attributes
    ----------
    view_scores_ : pandas.DataFrame
        A row for each view: its held-out ``r2``, its ``weight`` and its ``n_features``.
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(30, 2, 10))
    >>> GraphForestRegressor().fit(X, X.mean(axis=2)).predict_interval(X[:5]).shape
    (5, 2, 2)
    """


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class ElasticClassifier(BaseClassifier, Elastic):
    """Kernel ridge on dynamic time warping, for movements performed at varying speed.

    The channels are standardised and downsampled by averaging to 48 time points, and more than 12
    channels are reduced to 12 principal components. A case is compared with landmarks, a sample of
    the training cases, along one warping path for all channels. Held-out scores select the width of
    the kernel and the penalty. For a `GraphBatch`, only the blocks with a time axis are used.

    Parameters
    ----------
    $elastic
    $verbose
    $class_weight

    Attributes
    ----------
    $vote_attributes
    $input_attributes

    References
    ----------
    Sakoe and Chiba (1978). Dynamic programming algorithm optimization for spoken word recognition.
    IEEE Transactions on Acoustics, Speech, and Signal Processing 26.

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, y_test = load_dataset("JapaneseVowels")
    >>> ElasticClassifier().fit(X, y).score(X_test, y_test) > 0.95
    True
    """

    class_weight: Any = None


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class ElasticRegressor(BaseRegressor, Elastic):
    """`ElasticClassifier` for regression. Predictions stay within the training targets' range.

    Parameters
    ----------
    $elastic
    $verbose
    $clip_wild

    Attributes
    ----------
    view_scores_ : pandas.DataFrame
        A row for each view: its held-out ``r2``, its ``weight`` and its ``n_features``.
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(30, 2, 10))
    >>> ElasticRegressor().fit(X, X.mean(axis=2)).predict_interval(X[:5]).shape
    (5, 2, 2)
    """


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GraphVoteClassifier(BaseClassifier, GraphVote):
    """A vote of views with different types of head, as at the end of `AutoGraphClassifier`.

    The heads are the same as in `GraphRidgeClassifier`, `GraphForestClassifier` and
    `ElasticClassifier`, with their defaults. A ridge's view has the name of its block, and other
    views add the suffix "_trees" or "_elastic"; the elastic view of the series is "elastic".

    Parameters
    ----------
    $vote
    $verbose
    $class_weight

    Attributes
    ----------
    $vote_attributes
    $input_attributes

    Examples
    --------
    >>> from skgraphmts import DETransformer, Pipeline, SummaryTransformer, load_dataset
    >>> X, y, _, _ = load_dataset("BasicMotions")
    >>> vote = GraphVoteClassifier({"summary": ["ridge", "trees"]})
    >>> Pipeline([DETransformer(), SummaryTransformer(), vote]).fit(X, y)[-1].view_scores_.index
    Index(['de', 'summary', 'summary_trees'], ...)
    """

    class_weight: Any = None


@_fill_vote_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GraphVoteRegressor(BaseRegressor, GraphVote):
    """`GraphVoteClassifier` for regression. Predictions stay within the training targets' range.

    Parameters
    ----------
    $vote
    $verbose
    $clip_wild

    Attributes
    ----------
    view_scores_ : pandas.DataFrame
        A row for each view: its held-out ``r2``, its ``weight`` and its ``n_features``.
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(30, 2, 10))
    >>> GraphVoteRegressor().fit(X, X.mean(axis=2)).predict_interval(X[:5]).shape
    (5, 2, 2)
    """
