"""The result of `evaluate` for several models."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ._base import BaseEvaluation


class Comparison(Mapping[Any, BaseEvaluation]):
    """The result of `evaluate` for a dict of models: each model's `Evaluation`, by name.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for each model: its ``score`` by the first metric, the ``low`` and ``high`` bound of
        its interval, ``chance`` and ``p_value``.
    comparisons : pandas.DataFrame
        A row for each pair: the ``difference`` of their scores, the bounds of its 95% interval,
        and the ``p_value`` of the corrected paired t-test over the groups, or over the folds if no
        groups are held out. The p-values have Holm's correction over the pairs.
    scores_by_metric, comparisons_by_metric : pandas.DataFrame
        The same tables for all metrics, whose names are the first level of the index.
    """

    def __init__(self, results: dict[Any, BaseEvaluation]) -> None:
        self._results = results
        metrics = next(iter(results.values())).scores.index
        names = pd.Index(list(results), name="model", tupleize_cols=False)
        scores = {
            metric: pd.DataFrame([result.scores.loc[metric] for result in results.values()], names)
            for metric in metrics
        }
        comparisons = {metric: _compare_all_pairs(results, metric) for metric in metrics}
        self.scores, self.comparisons = scores[metrics[0]], comparisons[metrics[0]]
        self.scores_by_metric = pd.concat(scores, names=["metric"])
        self.comparisons_by_metric = pd.concat(comparisons, names=["metric"])

    @property
    def p_value(self) -> pd.Series:
        """Each model's p-value against chance."""
        return self.scores["p_value"]

    def plot(self) -> Any:
        """Draw each model's score and interval, and return the figure."""
        from ..plotting._evaluation import draw_comparison

        return draw_comparison(self)

    def __getitem__(self, name: Any) -> BaseEvaluation:
        return self._results[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        scores, comparisons = self.scores, self.comparisons
        if len(self.scores_by_metric) > len(scores):
            scores, comparisons = self.scores_by_metric, self.comparisons_by_metric
        tables = [scores.dropna(axis=1, how="all"), comparisons][: len(self)]
        return "\n\n".join(table.round(3).to_string() for table in tables)


def _compare_all_pairs(results: dict[Any, BaseEvaluation], metric: str) -> pd.DataFrame:
    rows = [
        (first, second, *_compare_pair(results[first], results[second], metric))
        for first, second in combinations(results, 2)
    ]
    table = pd.DataFrame(rows, columns=["model", "other", "difference", "low", "high", "p_value"])
    ordered = table["p_value"].sort_values().astype(float)
    table["p_value"] = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return table.set_index(["model", "other"])


def _compare_pair(
    first: BaseEvaluation, second: BaseEvaluation, metric: str
) -> tuple[float, float, float, float]:
    difference = first.scores.loc[metric, "score"] - second.scores.loc[metric, "score"]
    jackknife = first._jackknives[metric] - second._jackknives[metric]
    error, distribution = jackknife.standard_error, stats.t(jackknife.degrees_of_freedom)
    margin = distribution.ppf(0.975) * error
    p_value = 2 * distribution.sf(abs(difference) / error) if error else float(difference == 0)
    return difference, difference - margin, difference + margin, p_value
