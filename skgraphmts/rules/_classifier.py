"""The rule-based classifier."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..base._classification import BaseClassifier
from ..base._estimator import SeriesEstimator
from ..base._state import declare_state
from ..data._graph_batch import as_graph_batch
from ..data._series import Series, map_cases
from ..stats._scale import TrainingScale
from ..training._chunks import apply_in_chunks
from ..training._full_dataset import read_training_sample
from ..training._targets import ClassTarget
from ..training._training_set import TrainingSet
from ..uncertainty._calibration import expand_binary_scores
from ..uncertainty._profile import TrainingProfile
from ..uncertainty._validity import InvalidChannels
from ..utils._docstrings import fill_doc
from ..utils._memory import check_memory
from ..utils._parameters import check_integer
from ._cross_validation import CrossValidatedSearch
from ._rounding import round_weights
from ._rule import Condition, Rule, evaluate_rules, format_rules, format_score_table
from ._statistics import Statistic, StatisticPlan, compute_statistics_in_chunks

_MAX_SAMPLE_SIZE, _N_FOLDS = 1500, 3
# If max_rules is None, _RULES_PER_CLASS * n_classes rules are searched, clipped to these bounds.
_RULES_PER_CLASS, _MIN_SEARCHED_RULES, _MAX_SEARCHED_RULES = 3, 16, 60


@fill_doc()
@dataclass(eq=False, repr=False)
class RuleClassifier(BaseClassifier, SeriesEstimator):
    """A classifier that consists of a short table of rules, in the data's names and units.

    A class's score is its intercept plus the weights of its matching rules, and the softmax of the
    scores gives the probabilities. ``print(model)`` shows the whole model. A rule has up to three
    conditions. Each is a rounded threshold on a statistic of an interval of a channel, on the power
    in a band, on a correlation, on the order of peaks, or on the time with a Z-Time pattern of
    levels. Cases of another length are resampled to the median training length.

    Parameters
    ----------
    max_rules : int, optional
        The maximum number of rules. By default, the smallest number whose held-out error is within
        one standard error of the minimum error.
    $class_weight
    random_state : int, RandomState or None, default=0
        Seeds the folds and, above 1,500 cases, the sample on which rules are selected.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    rules_ : pandas.DataFrame
        A row for each ``rule``, with its ``class``, its ``weight``, and its ``support``: the
        fraction of training cases that it matches. The search is repeated in three folds, and
        ``precision`` is the held-out precision of the most similar rule in each fold.
    intercept_ : pandas.Series
        The intercept of each class.
    cv_score_ : float
        The accuracy over the three folds; NaN if `X` has too few cases for cross-validation.
    $input_attributes

    References
    ----------
    Friedman and Popescu (2008). Predictive learning via rule ensembles. The Annals of Applied
    Statistics 2.

    Examples
    --------
    >>> from skgraphmts import load_dataset
    >>> X, y, X_test, y_test = load_dataset("BasicMotions")
    >>> model = RuleClassifier(max_rules=6).fit(X, y)
    >>> model.rules_.columns.tolist(), model.score(X_test, y_test) > 0.85
    (['rule', 'class', 'weight', 'support', 'precision'], True)
    """

    max_rules: int | None = None
    _: KW_ONLY
    class_weight: Any = None
    random_state: Any = 0

    feature_bytes = 0
    _min_timepoints = 2
    _state = declare_state(
        "profile_",
        rules="_serialized_rules",
        weights="_weights",
        intercept="_intercept",
        supports="_supports",
        precisions="_precisions",
    )

    @fill_doc()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Select rules on `X` and `y`, fit their weights and calibrate the scores.

        Parameters
        ----------
        $X
        $supervision
        """
        check_integer("max_rules", self.max_rules, optional=True)
        # Rules are always selected on a sample, so a chunked fit reads no other cases.
        graphs, dataset = read_training_sample(
            self.task.read_target,
            partial(as_graph_batch, training=True),
            self.feature_bytes,
            X,
            y,
            groups,
            sample_weight,
        )
        training = dataset.sample
        rng = check_random_state(self.random_state)
        with self._begin_fit(graphs.series, graphs.info):
            series = self._resample_cases(graphs.series)
            cases, sample = training.draw_sample(_MAX_SAMPLE_SIZE, rng)
            plan = StatisticPlan(
                self.n_timepoints_, TrainingScale.from_series(series), self._info.sfreq
            )
            statistics = list(plan)
            job = f"Searching {len(statistics):,} statistics of {len(cases):,} cases"
            check_memory(32 * len(statistics) * len(cases), job, "Use fewer channels")
            values = compute_statistics_in_chunks(series[cases], statistics)
            self._fit_rules(statistics, values, sample, rng)
            matches = map_cases(lambda chunk: evaluate_rules(self._rules, chunk), series)
            self._supports = training.weights @ matches / len(matches)
            self.profile_ = TrainingProfile.from_series(graphs.series, training)
        return self

    def _fit_rules(
        self,
        statistics: list[Statistic],
        values: np.ndarray,
        training: TrainingSet[ClassTarget],
        rng: np.random.RandomState,
    ) -> None:
        n_classes = len(training.target.classes)
        max_count = min(max(_RULES_PER_CLASS * n_classes, _MIN_SEARCHED_RULES), _MAX_SEARCHED_RULES)
        search = CrossValidatedSearch(
            statistics,
            values,
            np.eye(n_classes)[training.target.codes],
            training.weights,
            training.holdout.make_folds(_N_FOLDS, rng),
            [self.max_rules] if self.max_rules else range(1, max_count + 1),
        )
        scores = search.held_out_scores[:, 1:] if n_classes == 2 else search.held_out_scores
        calibration = self._calibrate_scores(scores, training, search.valid_mask)
        del self.temperature_  # The weights and intercepts include it.
        gains = np.broadcast_to(calibration.gains, n_classes).mean()
        offsets = expand_binary_scores(calibration.offsets[None])[0]
        intercept = search.intercept - search.intercept.mean()
        intercept = (intercept * gains + offsets) / calibration.temperature
        self._intercept = (intercept - intercept.mean()).round(3) + 0.0
        weights = round_weights(search.rule_weights * gains / calibration.temperature)
        positive = np.flatnonzero(weights > 0)
        self._rules = [search.path.rules[i] for i in positive]
        self._weights, self._precisions = weights[positive], search.compute_precisions()[positive]

    @property
    def _serialized_rules(self) -> list[Any]:
        """The rules as nested lists of numbers and text, for saving."""
        return [[[[*s, *rest] for s, *rest in conditions], k] for conditions, k in self._rules]

    @_serialized_rules.setter
    def _serialized_rules(self, rules: list[Any]) -> None:
        self._rules = [
            Rule(tuple(Condition(Statistic(*row[:3]), *row[3:]) for row in conditions), target)
            for conditions, target in rules
        ]

    def rule_table(self) -> tuple[list[Rule], np.ndarray, np.ndarray]:
        """Return the rules, their weights and their supports, for `skgraphmts.explain`."""
        return self._rules, self._weights, self._supports

    def rule_series(self, X: Any) -> np.ndarray:
        """Return the cases of `X`, resampled to the median training length."""
        return self._resample_cases(self.read_series(X))

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, Series]:
        series = self.read_series(X)
        return self._sum_rules(evaluate_rules(self._rules, self._resample_cases(series))), series

    def _sum_rules(self, activations: np.ndarray) -> np.ndarray:
        class_indicators = np.eye(len(self.classes_))[[rule.target for rule in self._rules]]
        return (self._intercept + (activations * self._weights) @ class_indicators).round(9)

    def _score_valid_channels(
        self, X: Any, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        activations = evaluate_rules(self._rules, self.rule_series(X)).astype(np.float64)
        for index, rule in enumerate(self._rules):
            channels = [c for condition in rule.conditions for c in condition.statistic.channels]
            activations[invalid.mask[:, channels].any(axis=1), index] = self._supports[index]
        return self._sum_rules(activations), self._sum_rules(self._supports)

    def _compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return scores

    @apply_in_chunks
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's score or, for two classes, the second's minus the first's."""
        scores = self._compute_scores(X)[0]
        return scores if len(self.classes_) > 2 else scores[:, 1] - scores[:, 0]

    @property
    def rules_(self) -> pd.DataFrame:
        """The rules, in order of selection."""
        names = self._get_channel_names(None).tolist()
        columns = {
            "rule": format_rules(self._rules, names, self._info, self.n_timepoints_),
            "class": self.classes_[[rule.target for rule in self._rules]],
            "weight": self._weights,
            "support": self._supports,
            "precision": self._precisions,
        }
        return pd.DataFrame(columns)

    @property
    def intercept_(self) -> pd.Series:
        """Each class's score before any rule."""
        check_is_fitted(self)
        return pd.Series(self._intercept, pd.Index(self.classes_, name="class"), name="intercept")

    def __str__(self) -> str:
        if not hasattr(self, "classes_"):
            return repr(self)
        lines = ["Add up the points of each class. The highest total wins."]
        if self._lengths[0] != self._lengths[1]:
            lines.append(f"First resample the case to {self.n_timepoints_} time points.")
        return "\n".join(lines + format_score_table(self.rules_, self.intercept_))
