"""The result of `evaluate` for a regressor."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..compose._structure import predict_default_intervals
from ._base import BaseEvaluation
from ._metrics import ErrorMetric, Metric, Predictions
from ._study import Study
from ._study_targets import ContinuousTargets


class RegressionEvaluation(BaseEvaluation):
    """The result of `evaluate` for one regressor. Printing it gives a summary.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for each metric: its ``score``, the ``low`` and ``high`` bound of its interval,
        ``chance`` and ``p_value``.
    metric : str
        The name of the first metric, to which the attributes of single scores refer.
    score : float
        The metric over all out-of-fold predictions. With several targets, the mean over the
        targets.
    interval : (float, float)
        A 95% interval from the variation between the groups, or between the folds if no groups are
        held out, with Nadeau and Bengio's correction for shared training cases.
    chance : float
        The score of predicting each fold's mean training target.
    coverage : float or None
        The fraction of the targets within the model's 90% intervals, if it has any.
    p_value : float or None
        The fraction of labellings, including the true labelling, whose improvement over chance is
        at least as large as the improvement of `score`.
    permutation_scores : ndarray of shape (n_permutations,)
    predictions : pandas.DataFrame
        A row for each test case: its ``fold``, ``group``, ``target``, ``prediction`` and ``error``,
        and the ``low`` and ``high`` bound of its interval. With several targets, these five column
        names end in the target name, as in ``error(speed)``.
    fold_scores : ndarray of shape (n_folds,)
    group_scores : pandas.DataFrame or None
        Each group's ``rmse``, ``mae``, mean error or ``bias``, any other metric, and
        ``n_cases``.
    target_scores : pandas.DataFrame
        Each target's ``rmse``, ``mae`` and ``r2``.
    models : list
        The fitted model of each fold.
    """

    _targets_type, _error_names = ContinuousTargets, ErrorMetric.NAMES
    _score_format, _chance_text = ".4g", "predicting the mean gives"

    def __init__(
        self,
        observed: Predictions,
        metrics: list[Metric],
        permuted: Iterable[Predictions],
        n_permutations: int,
    ) -> None:
        super().__init__(observed, metrics, permuted, n_permutations)
        study, row_count = self._study, len(observed.codes)
        expected = study.targets.values[observed.codes].reshape(row_count, -1)
        predicted = observed.outputs["predict"].reshape(row_count, -1)
        columns = {"target": expected, "prediction": predicted, "error": predicted - expected}
        intervals: list[Any] = [
            predict_default_intervals(model, study.select_cases(test, model))
            for model, (_, test) in zip(self.models, study.folds, strict=True)
        ]
        self.coverage = None
        if all(interval is not None for interval in intervals):
            lows, highs = np.moveaxis(np.concatenate(intervals), 2, 0)
            columns |= {"low": lows, "high": highs}
            self.coverage = float(np.mean((lows <= expected) & (expected <= highs)))
        self.predictions = self._make_prediction_table(study.targets.scale.split_columns(columns))

        rmse, mae, r2 = (ErrorMetric(name, name) for name in ErrorMetric.NAMES)
        self.target_scores = pd.DataFrame(
            {metric.name: metric.compute_target_scores(observed) for metric in (rmse, mae, r2)},
            pd.Index(study.targets.scale.labels, name="target"),
        )
        bias = {"bias": columns["error"].mean(axis=1)}
        self.group_scores = self._make_group_table(bias, [rmse, mae, *metrics])
        if self.group_scores is not None:
            self.group_scores.insert(2, "bias", self.group_scores.pop("bias"))

    @classmethod
    def _get_default_metrics(cls, study: Study, models: list[Any]) -> list[str]:
        # The errors of several targets have different units.
        return ["r2" if len(study.targets.scale.labels) > 1 else "rmse"]

    def _describe_details(self) -> str:
        details = ""
        if self.group_scores is not None:
            rmse = self.group_scores["rmse"]
            details += f"; the {len(rmse)} groups' RMSEs are {rmse.min():.3g} to {rmse.max():.3g}"
        if self.coverage is not None:
            details += f"; the 90% intervals cover {self.coverage:.0%}"
        return details
