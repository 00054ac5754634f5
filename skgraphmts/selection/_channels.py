"""Channel selection by the distances between class prototypes."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from ..base._estimator import SeriesTransformer
from ..base._state import declare_state
from ..data._labels import check_case_order
from ..data._reading import read_series, wrap_like_input
from ..data._series import Series, map_cases, resample_series, take_channels, transform_cases
from ..nodes import power_spectral_density
from ..stats._scale import TrainingScale
from ..training._continuous_target import ContinuousTarget
from ..training._targets import ClassTarget, read_target
from ..utils._docstrings import fill_doc
from ..utils._parameters import check_choice, check_flag
from ._elbow import mask_above_elbow
from ._prototypes import PROTOTYPES, compute_class_prototypes

# In training standard deviations. Clipping keeps an outlier from dominating a prototype.
_CLIP_LIMIT = 10.0

_fill_selector_doc = fill_doc(
    parameters="""
    representation : {"time", "spectrum"}, default="time"
        Compare the series, or their amplitude spectra above 0 Hz. A rhythm of random phase
        cancels in time but not in the spectrum.
    standardize : bool, default=True
        Divide each channel by its training standard deviation and clip it at 10, so that the
        selection depends neither on units nor on outliers. False gives the published rule, which
        favours channels with large values.
    task : {"auto", "classification", "regression"}, default="auto"
        The target type of `y`. "auto" uses the task of the final estimator of a `Pipeline`, and
        falls back to the task in the metadata of `X`. Without either, `y` is continuous only if it
        has non-integer values or several columns. The quartiles of each continuous target are used
        as classes.
    """,
    attributes="""
    channels_selected_ : ndarray of int
        The indices of the selected channels, in their original order.
    scores_ : ndarray of shape (n_channels,)
        Each channel's distances, summed over the pairs of classes.
    pair_scores_ : ndarray of shape (n_pairs, n_channels)
        Each channel's distance for each pair of classes.
    class_pairs_ : ndarray of shape (n_pairs, 2)
        The labels of each pair, or the median targets of its quartiles.
    """,
    prototypes="""
    How a class's cases are averaged. "mad" is the mean after clipping to the median ± half the
        median absolute deviation.
    """,
)


def _get_class_pairs(target: ClassTarget | ContinuousTarget) -> np.ndarray:
    """Return the two labels, or median targets, that each row of the scores compares."""
    if isinstance(target, ClassTarget):
        return target.classes[list(combinations(range(len(target.classes)), 2))]
    pairs: list[Any] = []
    for values, codes in zip(target.values.T, target.levels.T, strict=True):
        pairs += combinations([np.median(values[codes == c]) for c in range(codes.max() + 1)], 2)
    return np.array(pairs)


@_fill_selector_doc
@dataclass(eq=False, repr=False)
class ElbowSelector(SeriesTransformer, metaclass=ABCMeta):
    """Base of `ECSSelector` and `ECPSelector` (Dhariyal, Le Nguyen and Ifrim, 2023).

    A channel's score for a pair of classes is the Euclidean distance between their prototypes.
    Input and output are series, so a selector can precede any estimator of series.

    Parameters
    ----------
    prototype : {"mean", "median", "mad"}
        $prototypes
    $parameters

    Attributes
    ----------
    $attributes
    """

    prototype: str = "mean"
    representation: str = "time"
    standardize: bool = True
    task: str = "auto"

    _state = declare_state("channels_selected_", "scores_", "pair_scores_", "class_pairs_")

    @abstractmethod
    def _compute_channel_mask(self) -> np.ndarray:
        """Return the mask of selected channels, from `scores_` or `pair_scores_`."""

    def fit(self, X: Any, y: Any) -> Self:
        """Score the channels of `X` against `y`, and select the channels above the elbow."""
        check_choice("prototype", self.prototype, PROTOTYPES)
        check_choice("representation", self.representation, ["time", "spectrum"])
        check_flag("standardize", self.standardize)
        series, info = read_series(X, training=True)
        check_case_order(y, info.ids, "y")
        target = read_target(self.task, y, len(series), info.task)
        if not target.levels.any():
            raise ValueError(
                f"y is constant over the {len(series)} cases of X; channel selection requires two"
                " distinct values."
            )
        with self._begin_fit(series, info):
            if self.standardize:
                scale = replace(TrainingScale.from_series(series), limit=_CLIP_LIMIT)
                scaled = transform_cases(
                    lambda chunk: scale.standardize_values(chunk).astype(np.float32), series
                )
                series = scaled if isinstance(scaled, np.ndarray) else tuple(scaled)
            with np.errstate(over="ignore", invalid="ignore"):
                scores = self._score_channels(series, target.levels)
                has_overflow = not scores.sum() < 1e300
            if has_overflow:  # Scaling the series down does not change the selection.
                scores = self._score_channels(
                    tuple(case * 2.0**-100 for case in series), target.levels
                )
            self.class_pairs_, self.pair_scores_ = _get_class_pairs(target), scores
            self.scores_ = scores.sum(axis=0)
            self.channels_selected_ = np.flatnonzero(self._compute_channel_mask())
        return self

    def _score_channels(self, series: Series, levels: np.ndarray) -> np.ndarray:
        values = self._compute_representation(series)
        return np.vstack(
            [self._compute_distances(values, codes) for codes in levels.T if codes.any()]
        )

    def _compute_distances(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        prototypes = compute_class_prototypes(values, np.ascontiguousarray(codes), self.prototype)
        # Divide by the prototypes' range, so that the squares cannot overflow.
        value_range = np.ptp(prototypes) or 1.0
        prototypes = (prototypes - prototypes[0]) / value_range
        differences = (first - second for first, second in combinations(prototypes, 2))
        return value_range * np.sqrt(
            [np.einsum("ct,ct->c", difference, difference) for difference in differences]
        )

    def _compute_representation(self, series: Series) -> np.ndarray:
        if self.representation == "time":
            return resample_series(series, self.n_timepoints_)
        self._check_lengths(series, 2)

        def compute_amplitudes(chunk: np.ndarray) -> np.ndarray:
            log_power = power_spectral_density(chunk, log=True, n_timepoints=self.n_timepoints_)
            return np.exp(log_power[..., 1:] / 2)

        return map_cases(compute_amplitudes, series)

    def transform(self, X: Any) -> Any:
        """Return the selected channels, labelled if `X` is, and as a list if lengths differ."""
        series, info = self._read_input(X)
        selected = take_channels(series, self.channels_selected_)
        cases = selected if isinstance(selected, np.ndarray) else list(selected)
        return wrap_like_input(cases, info.take_channels(self.channels_selected_))

    def source_channels(self) -> np.ndarray:
        """Return the input index of each output channel."""
        return self.channels_selected_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the selected channels; `input_features` names all channels."""
        return self._get_channel_names(input_features)[self.channels_selected_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@_fill_selector_doc
class ECSSelector(ElbowSelector):
    """Elbow class sum: keep the channels whose summed distance is above the elbow.

    A channel's score for a pair of classes is the Euclidean distance between their prototypes.

    Parameters
    ----------
    prototype : {"mean", "median", "mad"}, default="mean"
        $prototypes
    $parameters

    Attributes
    ----------
    $attributes

    References
    ----------
    Dhariyal, Le Nguyen and Ifrim (2023). Scalable classifier-agnostic channel selection for
    multivariate time series classification. Data Mining and Knowledge Discovery 37.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(40, 6, 30)), np.arange(40) % 2
    >>> X[y == 1, 4] += 3
    >>> ECSSelector().fit(X, y).channels_selected_
    array([4])
    """

    def _compute_channel_mask(self) -> np.ndarray:
        return mask_above_elbow(self.scores_)


@_fill_selector_doc
@dataclass(eq=False, repr=False)
class ECPSelector(ElbowSelector):
    """Elbow class pairwise: keep the channels above the elbow for any pair of classes.

    A channel's score for a pair of classes is the Euclidean distance between their prototypes.

    Parameters
    ----------
    prototype : {"mean", "median", "mad"}, default="mad"
        $prototypes
    $parameters

    Attributes
    ----------
    $attributes

    References
    ----------
    Dhariyal, Le Nguyen and Ifrim (2023). Scalable classifier-agnostic channel selection for
    multivariate time series classification. Data Mining and Knowledge Discovery 37.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(60, 6, 30)), np.arange(60) % 3
    >>> X[y == 1, 4] += 3
    >>> X[y == 2, 0] += 3
    >>> ECPSelector().fit(X, y).channels_selected_
    array([0, 4])
    """

    prototype: str = "mad"

    def _compute_channel_mask(self) -> np.ndarray:
        return np.logical_or.reduce([mask_above_elbow(scores) for scores in self.pair_scores_])
