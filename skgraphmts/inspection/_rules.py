"""Explanations of rule models."""

from typing import Any

import numpy as np
import pandas as pd

from ..data._info import SeriesInfo
from ..data._reading import wrap_like_input
from ..data._series import map_cases
from ..rules._rule import RuleSource, evaluate_rules, format_rules, locate_statistic
from ._context import ExplanationContext
from ._explanation import Explanation, make_channel_table


class RuleExplanation(Explanation):
    """An `Explanation` of a `RuleClassifier`.

    A rule contributes ``weight * (fired - support)``, so a rule that does not fire contributes too.
    The contribution is divided equally among its conditions, and then among their channels.

    Attributes
    ----------
    fired : pandas.DataFrame
        Whether each rule (column) is satisfied in each case (row).
    """

    def __init__(self, context: ExplanationContext, model: RuleSource, X: Any) -> None:
        self._series, (self._rules, self._weights, supports) = (
            model.rule_series(X),
            model.rule_table(),
        )
        predictions = model.predict(X)  # type: ignore[attr-defined]
        info, n_nodes = (
            context.info.take_channels(context.selected_indices),
            len(context.selected_indices),
        )
        descriptions = format_rules(
            self._rules, context.selected_names.tolist(), info, self._series.shape[2]
        )
        is_satisfied = map_cases(lambda chunk: evaluate_rules(self._rules, chunk), self._series)
        self.fired = pd.DataFrame(is_satisfied, columns=pd.Index(descriptions, name="rule"))
        self._rule_classes = np.array([rule.target for rule in self._rules], int)
        signs = (context.explained.get_codes(predictions)[:, None] == self._rule_classes) - 1 / len(
            context.explained.classes
        )
        terms = signs * self._weights * (is_satisfied - supports)
        channel_fractions = np.zeros((len(self._rules), n_nodes))
        for row, (conditions, _) in zip(channel_fractions, self._rules, strict=True):
            for channels in (condition.statistic.channels for condition in conditions):
                np.add.at(row, list(channels), 1 / len(channels) / len(conditions))
        tables = {"channels": make_channel_table(context, terms @ channel_fractions)}
        tables["rules"] = pd.DataFrame(terms, columns=self.fired.columns)
        super().__init__(context, predictions, tables)

    def _find_fired_rules(self, case: int) -> np.ndarray:
        """Return the indices of the rules that fire in `case`: its class first, then by weight."""
        case = self._check_case_index(case)
        rows = np.flatnonzero(self.fired.iloc[case])
        return rows[
            np.lexsort([-self._weights[rows], self._rule_classes[rows] != self._codes[case]])
        ]

    def rules_of(self, case: int) -> pd.DataFrame:
        """Return the ``rule``, ``class`` and ``weight`` of each rule that fires in `case`.

        The index is the row in the model's ``rules_``.
        """
        rows = self._find_fired_rules(case)
        columns = {
            "rule": self.fired.columns[rows],
            "class": self.classes[self._rule_classes[rows]],
        }
        return pd.DataFrame(columns | {"weight": self._weights[rows]}, rows)

    def occurrences(self, case: int) -> pd.DataFrame:
        """Return the ``channel``, ``start`` and exclusive ``stop`` of each fired rule's conditions.

        Times are in seconds if the data has a sampling rate, and in time points otherwise.
        """
        values, names, convert_times = (
            self._series[self._check_case_index(case)],
            self._context.selected_names,
            self._context.convert_times,
        )
        rows = [
            (row, names[channel], *convert_times(np.array(span)))
            for row in self._find_fired_rules(case)
            for condition in self._rules[row].conditions
            for channel, *span in locate_statistic(condition.statistic, values)
        ]
        return pd.DataFrame(rows, columns=["rule", "channel", "start", "stop"]).drop_duplicates()

    def plot_rules(self, case: int, *, ax: Any = None) -> Any:
        """Draw the channels of `case` with the spans of its fired rules, and return the axes."""
        from .. import plotting

        spans, table = self.occurrences(case), self.rules_of(case)
        names, info = (
            self._context.selected_names,
            self._context.info.take_channels(self._context.selected_indices),
        )
        channel_indices = np.flatnonzero(np.isin(names, spans["channel"]) | spans.empty)
        units = info.take_channels(channel_indices).units
        plot_info = SeriesInfo(
            tuple(names[channel_indices]), units, info.sfreq, info.tmin, is_labelled=True
        )
        labels = {
            i: f"+{weight:g} {label}: {text}" for i, text, label, weight in table.itertuples()
        }
        values = wrap_like_input(
            [self._series[self._check_case_index(case)][channel_indices]], plot_info
        )[0]
        return plotting.plot_rules(values, spans, labels, ax=ax)
