"""The base class of the results of `evaluate` for one model."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from ..compose._adapters import supports_labelled_input
from ..inspection._explain import explain
from ._jackknife import Jackknife
from ._metrics import Metric, Predictions
from ._study import Study
from ._study_targets import StudyTargets

_DISPLAY_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "ROC AUC (one-vs-rest)",
}


class BaseEvaluation:
    """Base of the results of `evaluate`: scores, intervals, permutation tests and explanations."""

    _targets_type: ClassVar[type[StudyTargets]]
    #: The metric names that the task accepts besides those of scikit-learn.
    _error_names: ClassVar[tuple[str, ...]] = ()
    _score_format: ClassVar[str]
    _chance_text: ClassVar[str]
    predictions: pd.DataFrame

    def __init__(
        self,
        observed: Predictions,
        metrics: list[Metric],
        permuted: Iterable[Predictions],
        n_permutations: int,
    ) -> None:
        self._observed, self._study = observed, observed.study
        self.models = list(observed.models or [])
        scores = np.array([_compute_score(metric, observed) for metric in metrics])
        chances = np.array([m.compute_chance(self._study, observed.labelling) for m in metrics])
        self._jackknives = {m.name: Jackknife.from_predictions(observed, m) for m in metrics}
        intervals = [
            self._compute_interval(metric, score)
            for metric, score in zip(metrics, scores, strict=True)
        ]
        null_scores, p_values = _run_permutation_test(metrics, observed, scores, chances, permuted)
        self.scores = pd.DataFrame(
            np.column_stack([scores, intervals, chances, p_values]),
            pd.Index([metric.name for metric in metrics], name="metric"),
            ["score", "low", "high", "chance", "p_value"],
        )

        first = metrics[0]
        self.metric, self.higher_is_better, self._bounds = first.name, first.sign > 0, first.bounds
        self.score, self.interval, self.chance = float(scores[0]), intervals[0], float(chances[0])
        self.p_value = float(p_values[0]) if n_permutations else None
        self._labelling_count = len(null_scores) + 1
        self.permutation_scores = np.resize(np.append(null_scores[:, 0], scores[0]), n_permutations)
        self.fold_scores = np.array(
            [first.try_score(observed, observed.fold_indices == i) for i in range(len(self.models))]
        )

    @classmethod
    def _get_default_metrics(cls, study: Study, models: list[Any]) -> list[str]:
        """Return the metrics for ``metric=None``."""
        raise NotImplementedError

    def _describe_details(self) -> str:
        """Return the end of the summary's line on the predictions."""
        raise NotImplementedError

    def _select_explainable(self, model: Any, test: np.ndarray) -> np.ndarray:
        """Return the test cases that a fold's model can explain."""
        return test

    def _compute_interval(self, metric: Metric, score: float) -> tuple[float, float]:
        jackknife = self._jackknives[metric.name]
        margin = stats.t.ppf(0.975, jackknife.degrees_of_freedom) * jackknife.standard_error
        low, high = np.clip([score - margin, score + margin], *metric.bounds)
        return float(low), float(high)

    def _make_prediction_table(self, columns: dict[str, Any]) -> pd.DataFrame:
        """Return `columns`, whose rows follow the folds, as a table in the order of the cases."""
        info, cases = self._study.info, self._observed.case_indices
        metadata = {"fold": self._observed.fold_indices}
        if info.groups is not None:
            metadata["group"] = info.groups[cases]
        index = pd.Index(cases if info.ids is None else info.ids[cases], name="case")
        return pd.DataFrame(metadata | columns, index).iloc[np.argsort(cases, kind="stable")]

    def _make_group_table(
        self, columns: dict[str, np.ndarray], metrics: list[Metric]
    ) -> pd.DataFrame | None:
        """Return each group's mean of `columns`, its other scores, and its number of cases."""
        if (groups := self._study.info.groups) is None:
            return None
        index = pd.Index(groups[self._observed.case_indices], name="group")
        by_group = pd.DataFrame(columns, index).groupby(level=0)
        table, group_indices = by_group.mean(), by_group.ngroup().to_numpy()
        for metric in metrics:
            if metric.name not in table:
                table[metric.name] = [
                    metric.try_score(self._observed, group_indices == i) for i in range(len(table))
                ]
        return table.assign(n_cases=by_group.size())

    @cached_property
    def explanations(self) -> list[Any]:
        """The `explain` of each fold's model on its test cases. It is computed on first use."""
        study, explanations = self._study, []
        for model, (_, test) in zip(self.models, study.folds, strict=True):
            test = self._select_explainable(model, test)
            names = None if supports_labelled_input(model) else study.info.channel_names
            y = study.targets.decode_targets(study.targets.codes[test])
            explanations.append(explain(model, study.select_cases(test, model), y, names))
        return explanations

    def importances(self, part: str = "channels") -> pd.DataFrame:
        """Return the importances of a `part` of `explanations`, and their stability over folds.

        The columns are the mean ``importance``, its ``deviation`` between folds, and ``stability``:
        the fraction of the folds in which the row is in the top quartile by importance.
        """
        columns = [
            explanation.to_frame(part)["importance"]
            for explanation in self.explanations
            if part in explanation.parts
        ]
        table = pd.concat(columns or [self.explanations[0].to_frame(part)], axis=1).fillna(0)
        is_top = (table.rank(ascending=False, method="min") <= -(-len(table) // 4)) & (table > 0)
        summary = {"importance": table.mean(axis=1), "deviation": table.std(axis=1)}
        result = pd.DataFrame(summary | {"stability": is_top.mean(axis=1)})
        return result.sort_values("importance", ascending=False, kind="stable")

    def plot(self) -> Any:
        """Draw the scores, the confusion matrix or the predictions, and any permutations."""
        from ..plotting._evaluation import draw_evaluation

        return draw_evaluation(self)

    def _describe_score(self, name: str) -> str:
        row, title = self.scores.loc[name], _DISPLAY_NAMES.get(name, name.replace("_", " "))
        score, low, high, chance = (format(value, self._score_format) for value in row.iloc[:4])
        text = f"{title[0].upper()}{title[1:]} {score} (95% interval {low} to {high})"
        if not np.isnan(row["chance"]):
            text += f"; {self._chance_text} {chance}"
        if self.p_value is not None and name != self.metric:
            text += f"; p = {row['p_value']:.3g}"
        return f"{text}."

    def __repr__(self) -> str:
        lines = [self._describe_score(name) for name in self.scores.index]
        lines.append(
            f"{len(self.predictions):,} predictions in {len(self.models)} folds"
            f"{self._describe_details()}."
        )
        if self.p_value is not None:
            count = len(self.permutation_scores)
            subject = f" for {self.metric}" if len(self.scores) > 1 else ""
            lines.append(f"p = {self.p_value:.3g}{subject}, from {count:,} permutations.")
            if self._labelling_count <= count:
                lines.append(
                    f"Only {self._labelling_count} of them differ, so p is at least"
                    f" {1 / self._labelling_count:.3g}. More groups or runs of a label allow more."
                )
        return "\n".join(lines)


def _compute_score(metric: Metric, predictions: Predictions) -> float:
    try:
        return metric.compute_score(predictions)
    except ValueError as error:
        raise ValueError(
            f"metric={metric.name!r} cannot score these targets and predictions: {error} Choose"
            " another metric, or set its parameters with sklearn.metrics.make_scorer."
        ) from error


def _run_permutation_test(
    metrics: list[Metric],
    observed: Predictions,
    scores: np.ndarray,
    chances: np.ndarray,
    permuted: Iterable[Predictions],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the permuted scores, ``(n_labellings, n_metrics)``, and each metric's p-value.

    The test statistic is the score minus chance, since exchanging the targets of groups or
    recordings of different sizes changes the class frequencies.
    """
    rows, target_counts = [], np.bincount(observed.codes)
    for predictions in permuted:
        baselines: Any = chances
        if not np.array_equal(np.bincount(predictions.codes), target_counts):
            baselines = [m.compute_chance(observed.study, predictions.labelling) for m in metrics]
        rows.append([[metric.try_score(predictions) for metric in metrics], baselines])
    null_scores, null_chances = np.reshape(rows, (-1, 2, len(metrics))).swapaxes(0, 1)
    differences = null_scores - scores - np.nan_to_num(null_chances - chances)
    is_worse = differences * [metric.sign for metric in metrics] < -1e-12 * np.abs(scores)
    p_values = (1 + (~is_worse).sum(axis=0)) / (1 + len(rows))
    return null_scores, p_values if rows else np.full(len(metrics), np.nan)
