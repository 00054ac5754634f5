"""Metrics over out-of-fold predictions, from scikit-learn's scorers."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names
from sklearn.utils import Tags

from ._labellings import Labelling
from ._study import Study
from ._study_targets import Outputs

_SCORER_TYPE = type(get_scorer("accuracy"))
# The scikit-learn functions whose values are fractions of the cases, or of pairs of cases.
_FRACTION_FUNCTIONS = {
    f"{name}_score"
    for name in (
        *("accuracy", "balanced_accuracy", "top_k_accuracy", "roc_auc", "average_precision"),
        *("f1", "fbeta", "precision", "recall", "jaccard"),
    )
}


@dataclass(frozen=True)
class Predictions:
    """The out-of-fold outputs for one labelling. Rows are the test cases of each fold in turn.

    `models` has the fitted model of each fold, or None where only the outputs exist.
    """

    study: Study
    labelling: Labelling
    outputs: Outputs
    models: list[Any] | None = None

    @cached_property
    def case_indices(self) -> np.ndarray:
        """The case of each row."""
        return np.concatenate([test for _, test in self.labelling.folds])

    @cached_property
    def fold_indices(self) -> np.ndarray:
        """The fold of each row."""
        sizes = [len(test) for _, test in self.labelling.folds]
        return np.repeat(range(len(sizes)), sizes)

    @cached_property
    def codes(self) -> np.ndarray:
        """The target code of each row."""
        return self.labelling.codes[self.case_indices]


class _PrecomputedEstimator(BaseEstimator):
    """An adapter through which a scorer reads stored outputs. Its methods ignore `X`."""

    def __init__(self, targets: Any, outputs: Outputs, rows: Any) -> None:
        self.targets, self.outputs, self.rows = targets, outputs, rows

    @property
    def classes_(self) -> np.ndarray:
        return self.targets.classes

    def __getattr__(self, name: str) -> Callable[[Any], np.ndarray]:
        if name not in vars(self).get("outputs", ()):
            raise AttributeError(name)

        def get_output(X: Any) -> np.ndarray:
            return self.outputs[name][self.rows]

        get_output.__name__ = name  # scikit-learn selects the positive class by this name.
        return get_output

    def score(self, X: Any, y: Any) -> float:
        """Return accuracy or R², as scikit-learn's estimators do."""
        return get_scorer(self.targets.default_scorer)(self, X, y)

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), estimator_type=self.targets.estimator_type)


class Metric:
    """A named function of out-of-fold predictions.

    Attributes
    ----------
    sign : {1, -1}
        1 if higher scores are better.
    bounds : (float, float)
        The range of the scores.
    methods : tuple of str
        The methods of a model whose output it can use, in order of preference.
    is_fraction : bool
        Whether a score is a fraction of the cases, as accuracy is.
    weights_classes : bool
        Whether a rare class can affect the score as much as a frequent one.
    needs_models : bool
        Whether the metric calls the fitted models.
    """

    sign, bounds = 1, (-np.inf, np.inf)
    is_fraction, weights_classes, needs_models = False, True, False
    methods: tuple[str, ...] = ("predict",)

    def __init__(self, name: str) -> None:
        self.name = name

    def compute_score(self, predictions: Predictions, rows: Any = slice(None)) -> float:
        """Return the score of `rows`."""
        raise NotImplementedError

    def try_score(self, predictions: Predictions, rows: Any = slice(None)) -> float:
        """Return the score of `rows`, or NaN if it is undefined, as AUC is for one class."""
        with warnings.catch_warnings(action="ignore"):
            try:
                return self.compute_score(predictions, rows)
            except ValueError:
                return np.nan

    def compute_chance(self, study: Study, labelling: Labelling) -> float:
        """Return the best score of a constant prediction, or NaN if that cannot be scored."""
        baselines = study.targets.make_baselines(labelling.codes, labelling.folds)
        scores = [self.try_score(Predictions(study, labelling, outputs)) for outputs in baselines]
        return float(self.sign * np.fmax.reduce(self.sign * np.array(scores)))


class ScorerMetric(Metric):
    """A scorer of `get_scorer` or `make_scorer`, applied to the pooled outputs of all folds."""

    def __init__(self, name: str, scorer: Any) -> None:
        # Scorers have no public attributes for their function, sign and response method.
        function_name = getattr(scorer._score_func, "__name__", "score")
        prefix = "neg_" if scorer._sign < 0 else ""
        super().__init__(name or prefix + function_name.removesuffix("_score"))
        self.scorer, self.methods = scorer, tuple(np.atleast_1d(scorer._response_method).tolist())
        if str(getattr(scorer._score_func, "__module__", "")).startswith("sklearn."):
            is_adjusted = scorer._kwargs.get("adjusted") or not scorer._kwargs.get("normalize", 1)
            self.is_fraction = function_name in _FRACTION_FUNCTIONS and not (prefix or is_adjusted)
            if self.is_fraction:
                self.bounds, self.weights_classes = (0.0, 1.0), function_name != "accuracy_score"
            elif prefix and not function_name.endswith("_score"):
                self.bounds = (-np.inf, 0.0)

    def compute_score(self, predictions: Predictions, rows: Any = slice(None)) -> float:
        """Return the score of `rows`."""
        targets = predictions.study.targets
        estimator = _PrecomputedEstimator(targets, predictions.outputs, rows)
        return float(self.scorer(estimator, None, targets.decode_targets(predictions.codes[rows])))


class CallableMetric(Metric):
    """A function ``scorer(estimator, X, y)``, averaged over the folds by their numbers of cases.

    The function may access any attribute of the estimator and of `X`, so it receives each fold's
    model and test cases.
    """

    needs_models = True

    def __init__(self, name: str, scorer: Any) -> None:
        super().__init__(name or str(getattr(scorer, "__name__", type(scorer).__name__)))
        self.scorer = scorer

    def compute_score(self, predictions: Predictions, rows: Any = slice(None)) -> float:
        """Return the score of `rows`."""
        study, scores = predictions.study, []
        rows = np.arange(len(predictions.codes))[rows]
        folds, sizes = np.unique(predictions.fold_indices[rows], return_counts=True)
        for fold in folds:
            fold_rows = rows[predictions.fold_indices[rows] == fold]
            model = None if predictions.models is None else predictions.models[fold]
            if model is None:
                model = _PrecomputedEstimator(study.targets, predictions.outputs, fold_rows)
            X = study.select_cases(predictions.case_indices[fold_rows], model)
            y = study.targets.decode_targets(predictions.codes[fold_rows])
            scores.append(float(self.scorer(model, X, y)))
        return float(np.average(scores, weights=sizes))

    def compute_chance(self, study: Study, labelling: Labelling) -> float:
        """Return the best score of a constant prediction, or NaN if that cannot be scored."""
        try:
            return super().compute_chance(study, labelling)
        except Exception:  # The function uses more of the model than its predictions.
            return np.nan


class ErrorMetric(Metric):
    """RMSE, MAE or R², as the mean over the targets."""

    NAMES = ("rmse", "mae", "r2")

    def __init__(self, name: str, error_name: str) -> None:
        super().__init__(name)
        self.error_name = error_name
        self.sign, self.bounds = (1, (-np.inf, 1.0)) if error_name == "r2" else (-1, (0.0, np.inf))

    def compute_target_scores(self, predictions: Predictions, rows: Any = slice(None)) -> Any:
        """Return the score of `rows` for each target."""
        expected = predictions.study.targets.values[predictions.codes]
        errors = predictions.outputs["predict"][rows] - expected[rows]
        if self.error_name == "mae":
            return np.abs(errors).mean(axis=0)
        mse = np.square(errors).mean(axis=0)
        if self.error_name == "rmse":
            return np.sqrt(mse)
        # R² is relative to the variance of all rows, since that of one group may be 0.
        return 1 - mse / np.maximum(expected.var(axis=0), 1e-300)

    def compute_score(self, predictions: Predictions, rows: Any = slice(None)) -> float:
        """Return the score of `rows`."""
        return float(np.mean(self.compute_target_scores(predictions, rows)))


def read_metrics(metric: Any, model: Any, error_names: tuple[str, ...]) -> list[Metric]:
    """Convert the parameter `metric`. The names in `error_names` give an `ErrorMetric`."""
    if isinstance(metric, Mapping):
        items = [(str(name), scorer) for name, scorer in metric.items()]
    else:
        scorers = sorted(metric, key=str) if isinstance(metric, set) else metric
        scorers = scorers if isinstance(scorers, list | tuple) else [scorers]
        items = [(scorer if isinstance(scorer, str) else "", scorer) for scorer in scorers]
    if not items:
        raise ValueError(f"metric must contain at least one scorer, got {metric!r}.")
    metrics: dict[str, Metric] = {}
    for name, scorer in items:
        result = _read_metric(name, scorer, model, error_names)
        if result.name in metrics:
            result.name += f"_{len(metrics)}"
        metrics[result.name] = result
    return list(metrics.values())


def _read_metric(name: str, scorer: Any, model: Any, error_names: tuple[str, ...]) -> Metric:
    if isinstance(scorer, str) and scorer in error_names:
        return ErrorMetric(name, scorer)
    if not (callable(scorer) or (isinstance(scorer, str) and scorer in get_scorer_names())):
        raise ValueError(
            "metric must be a name from sklearn.metrics.get_scorer_names()"
            + "".join(f", {error_name!r}" for error_name in error_names)
            + f", a function scorer(estimator, X, y), or a list or dict of these, got {scorer!r}."
        )
    scorer = check_scoring(model, scorer)
    return (ScorerMetric if isinstance(scorer, _SCORER_TYPE) else CallableMetric)(name, scorer)
