"""The result of `evaluate` for a classifier."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ._base import BaseEvaluation
from ._metrics import Metric, Predictions
from ._study import Study
from ._study_targets import ClassTargets, find_run_starts

# From this ratio of the largest class to the smallest, the default metrics go beyond accuracy.
_IMBALANCE_RATIO = 3


class Evaluation(BaseEvaluation):
    """The result of `evaluate` for one classifier. Printing it gives a summary.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for each metric: its ``score``, the ``low`` and ``high`` bound of its interval,
        ``chance`` and ``p_value``.
    metric : str
        The name of the first metric, to which the next six attributes refer.
    score : float
        The metric over all out-of-fold predictions.
    interval : (float, float)
        A 95% interval from the variation between the groups, or between the folds if no groups are
        held out, with Nadeau and Bengio's correction for shared training cases.
    chance : float
        The optimal score over all constant predictions.
    p_value : float or None
        The fraction of labellings, including the true labelling, whose score minus chance is at
        least ``score - chance``.
    permutation_scores : ndarray of shape (n_permutations,)
        If there are fewer distinct labellings, their scores repeat.
    fold_scores : ndarray of shape (n_folds,)
    predictions : pandas.DataFrame
        A row for each test case: its ``fold``, ``group``, ``label``, ``prediction``, whether that
        is ``correct``, and each class's probability as ``p(class)``.
    group_scores : pandas.DataFrame or None
        Each group's ``accuracy``, its score by any other metric, and ``n_cases``.
    confusion : pandas.DataFrame
        Counts of cases, with labels as rows and predictions as columns.
    models : list
        The fitted model of each fold.
    """

    _targets_type = ClassTargets
    _score_format, _chance_text = ".3f", "chance is"

    def __init__(
        self,
        observed: Predictions,
        metrics: list[Metric],
        permuted: Iterable[Predictions],
        n_permutations: int,
    ) -> None:
        super().__init__(observed, metrics, permuted, n_permutations)
        classes, predicted = self._study.targets.classes, observed.outputs["predict"]
        expected = classes[observed.codes]
        columns = {"label": expected, "prediction": predicted, "correct": expected == predicted}
        if (probabilities := observed.outputs.get("predict_proba")) is not None:
            columns |= {f"p({c})": p for c, p in zip(classes, probabilities.T, strict=True)}
        self.predictions = self._make_prediction_table(columns)
        self.group_scores = self._make_group_table({"accuracy": columns["correct"]}, metrics)
        cells = observed.codes * len(classes) + np.searchsorted(classes, predicted)
        counts = np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)
        axes = (pd.Index(classes, name=name) for name in ("label", "prediction"))
        self.confusion = pd.DataFrame(counts, *axes)

    @classmethod
    def _get_default_metrics(cls, study: Study, models: list[Any]) -> list[str]:
        codes = study.targets.codes
        counts = np.bincount(codes)
        if counts.max() < _IMBALANCE_RATIO * counts.min():
            return ["accuracy"]
        auc, methods = "roc_auc_ovr", ["predict_proba"]
        if len(counts) == 2:
            auc, methods = "roc_auc", ["decision_function", "predict_proba"]
        tested = np.concatenate([codes[test] for _, test in study.folds])
        has_auc = len(np.unique(tested)) == len(counts) and all(
            any(hasattr(model, method) for method in methods) for model in models
        )
        return ["accuracy", "balanced_accuracy"] + [auc] * has_auc

    def _compute_interval(self, metric: Metric, score: float) -> tuple[float, float]:
        low, high = super()._compute_interval(metric, score)
        if not metric.is_fraction:
            return low, high
        # Equal scores, such as perfect ones, have no variance. As in Wilson's interval for n
        # successes in n trials, a fraction z² / (n + z²) of new runs may still score otherwise.
        z_squared = stats.norm.ppf(0.975) ** 2
        unobserved = z_squared / (self._count_independent_runs(metric) + z_squared)
        low, high = min(low, score * (1 - unobserved)), max(high, score + (1 - score) * unobserved)
        # Under the null hypothesis, training and test groups are negatively correlated. All
        # groups can then score below chance together, which their variance does not reflect.
        return float(low), float(np.fmax(high, self._compute_uninformed_score(metric)))

    def _count_independent_runs(self, metric: Metric) -> int:
        """Count the tested runs of one label, or the tested cases if these are independent."""
        study, is_tested = self._study, np.zeros(len(self._study.series), bool)
        is_tested[self._observed.case_indices] = True
        run_codes = study.targets.codes[is_tested]
        if study.sequences is not None:
            recordings = [indices for group in study.sequences for indices in group]
            sequences = (study.targets.codes[indices[is_tested[indices]]] for indices in recordings)
            run_codes = np.concatenate([codes[find_run_starts(codes)] for codes in sequences])
        counts = np.unique(run_codes, return_counts=True)[1]
        return int(counts.min() * len(counts) if metric.weights_classes else counts.sum())

    def _compute_uninformed_score(self, metric: Metric) -> float:
        """Return the expected score of random predictions at the predicted class frequencies."""
        observed, targets = self._observed, self._study.targets
        labels, counts = np.unique(observed.outputs["predict"], return_counts=True)
        scores = []
        for code in np.searchsorted(targets.classes, labels):
            outputs = targets.make_constant_outputs(code, len(observed.codes))
            scores.append(metric.try_score(Predictions(self._study, observed.labelling, outputs)))
        return round(float(np.average(scores, weights=counts)), 12)

    def _describe_details(self) -> str:
        if self.group_scores is None:
            return ""
        scores = self.group_scores["accuracy"]
        return (
            f"; the {len(scores)} groups' accuracies are {scores.min():.2f} to {scores.max():.2f}"
        )

    def _select_explainable(self, model: Any, test: np.ndarray) -> np.ndarray:
        targets = self._study.targets
        return test[np.isin(targets.decode_targets(targets.codes[test]), model.classes_)]
