"""The interpretable Z-Time classifier and regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..base._classification import BaseClassifier
from ..base._regression import BaseRegressor
from ..training._continuous_target import ContinuousTarget
from ..training._targets import ClassTarget
from ..uncertainty._calibration import expand_binary_scores
from ..utils._docstrings import fill_doc
from ._model_base import ZTime

_fill_ztime_doc = fill_doc(
    parameters="""
    max_features : int, default=2000
        The maximum number of patterns to keep.
    n_segments : int or list of int, default=(1, 2, 3, 5, 8)
        The number of segments in each segmentation. A number above the length of the shortest
        training case is skipped. In a shorter new case, an empty segment has pattern counts of 0.
    selector : estimator, optional
        Selects the channels of each segment, such as ``ECSSelector()``; see `DSTSegmenter`.
    fds : bool, default=False
        Drop level streams that are redundant; see `FDSReducer`.
    pairing : {"both", "published", "distance"}, default="both"
        "published" pairs each interval with the next `step`, as `ZTimeTransformer` does.
        "distance" counts the time points at which one symbol is followed by a second symbol at a
        fixed lag. Only "distance" detects the temporal order of any two channels.
    absolute_levels : bool, default=True
        For the pairing by distance, also bin each channel on its training scale, which keeps
        posture and intensity. Set it to False if gain or offset differ between cases.
    n_bins : int, default=5
        Alphabet size for the values and for the window means.
    n_slope_bins : int, default=5
        Alphabet size for the first and the second difference.
    window : int, default=10
        The number of time points in a window mean.
    step : int, default=10
        The number of intervals paired with each, including itself, in the published pairing.
    head : linear model, optional
        An estimator with ``coef_`` and ``intercept_``; a ridge by default. It receives centred
        features that are scaled by their relevance. In a large fit, only the default is fitted on
        all cases.
    cv : int, default=3
        The number of folds in which screening, elimination and the head fit are repeated, to
        calibrate probabilities or intervals.
    random_state : int, RandomState or None, default=0
        Seeds the draw of candidates and the folds.
    n_jobs : int, optional
        The number of threads for counting patterns; -1 uses all cores.
    """
)


@_fill_ztime_doc
@dataclass(eq=False, repr=False, kw_only=True)
class ZTimeClassifier(BaseClassifier, ZTime):
    """A linear model over at most `max_features` Z-Time patterns, each with a text description.

    `fit` counts candidate patterns in the segmentations of `n_segments`, screens the candidates by
    univariate R², and reduces them to `max_features` by recursive feature elimination with a ridge.
    A case's score for a class is the intercept plus, over the patterns, the weight times the square
    root of the count.

    Parameters
    ----------
    $parameters
    $verbose
    $class_weight

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    patterns_ : pandas.DataFrame
        A row for each selected pattern, in descending order of weight magnitude, and a column for
        each class. A weight is the change in the class's score per standard deviation of the
        pattern's value. See `describe_patterns` for custom channel names.
    coef_ : ndarray of shape (n_classes, n_patterns), or (1, n_patterns) for two classes
        The weights of the square roots of `count_patterns`, in the order of `patterns_`.
    intercept_ : ndarray of shape (n_classes,), or (1,)
    segments_ : tuple of Segment
    cv_score_ : float
        The accuracy over the inner folds; NaN if `X` has too few cases for cross-validation.
    temperature_ : float
        Probabilities are the softmax of the classes' scores divided by `temperature_`.
    $input_attributes

    References
    ----------
    Lee, Lindgren and Papapetrou (2024). Z-Time: efficient and effective interpretable multivariate
    time series classification. Data Mining and Knowledge Discovery 38.

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> model = ZTimeClassifier(max_features=50).fit(X, y)
    >>> model.patterns_.shape, model.score(X_test, y_test) > 0.9
    ((50, 4), True)
    """

    class_weight: Any = None

    def _get_score_columns(self, target: ClassTarget) -> np.ndarray:
        return np.unique(target.codes)

    def _build_weight_table(self, patterns: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(expand_binary_scores(self._effects.T), patterns, self.classes_)


@_fill_ztime_doc
@dataclass(eq=False, repr=False, kw_only=True)
class ZTimeRegressor(BaseRegressor, ZTime):
    """`ZTimeClassifier` for regression: a linear model over at most `max_features` patterns.

    A prediction is the intercept plus, over the patterns, the weight times the square root of the
    count.

    Parameters
    ----------
    $parameters
    $verbose
    $clip_wild

    Attributes
    ----------
    patterns_ : pandas.DataFrame
        A row for each selected pattern, in descending order of weight magnitude, and a column for
        each target. A weight is the change in the prediction, in the target's unit, per standard
        deviation of the pattern's value.
    coef_ : ndarray of shape (n_targets, n_patterns)
        The weights of the square roots of `count_patterns`, in the order of `patterns_`.
    intercept_ : ndarray of shape (n_targets,)
    segments_ : tuple of Segment
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(0, 3, 120)
    >>> X = y[:, None, None] + rng.normal(size=(120, 2, 40))
    >>> ZTimeRegressor(max_features=50).fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.8
    True
    """

    _is_bounded = False

    def _get_score_columns(self, target: ContinuousTarget) -> np.ndarray:
        return np.arange(target.values.shape[1])

    def _build_weight_table(self, patterns: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(self._effects.T, patterns, self.target_scale_.labels)
