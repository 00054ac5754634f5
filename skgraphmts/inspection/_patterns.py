"""Explanations of linear models over Z-Time patterns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data._info import SeriesInfo
from ..data._reading import wrap_like_input
from ..data._series import Series, get_median_length
from ..data._validation import to_dense
from ..uncertainty._calibration import compute_class_contrasts
from ..utils._memory import check_memory
from ..utils._parameters import check_integer
from ..ztime._lengths import compute_chunk_bounds
from ..ztime._table import PatternTable
from ._context import ExplanationContext
from ._explanation import Explanation, make_channel_table, make_time_table


@dataclass(frozen=True)
class LinearTerms:
    """The terms of the decision ``values @ coef.T + intercept``, and the baseline `typical`."""

    counts: Any
    values: Any
    coef: np.ndarray
    intercept: np.ndarray
    typical: np.ndarray


class PatternExplanation(Explanation):
    """An `Explanation` of a Z-Time model, or of `ZTimeTransformer` followed by a linear model.

    A pattern contributes ``weight * (value - typical value)``, so its absence contributes too. Each
    of its channels gets half. A pattern of two channels also contributes to the edge between them.

    Attributes
    ----------
    intercept : ndarray of shape (n_classes,), or (1,) for two classes or a regressor
        The decision of a case with typical values. ``contributions.sum(axis=-1) + intercept`` is
        the model's ``decision_function(X)``, or a regressor's prediction.
    """

    def __init__(
        self, context: ExplanationContext, series: Series, table: PatternTable, terms: LinearTerms
    ) -> None:
        self._context = context
        self._series, self._table, self._terms = series, table, terms
        self._weights, self._channels = compute_class_contrasts(terms.coef), table.get_channels()
        self.intercept = terms.intercept + terms.coef @ terms.typical
        scores = terms.values @ terms.coef.T + terms.intercept
        predictions = context.explained.predict_from_scores(scores)
        self._codes, n_nodes = (
            context.explained.get_codes(predictions),
            len(context.selected_indices),
        )

        first, second = (self._sum_by_key(channels, n_nodes) for channels in self._channels.T)
        tables = {"channels": make_channel_table(context, (first + second) / 2)}
        if len(table.miner.segments) > 1:
            tables["time"] = self._compute_time_table(get_median_length(series))
        is_member = (self._codes == np.arange(len(context.explained.classes))[:, None]).astype(
            float
        )
        centered = is_member @ terms.values - np.outer(is_member.sum(axis=1), terms.typical)
        self._class_sums = self._weights * centered
        edges = np.array([self._sum_by_edge(sums, n_nodes) for sums in self._class_sums])
        super().__init__(context, predictions, tables, edges)
        self.parts.append("patterns")

    def _sum_by_key(self, keys: np.ndarray, n_keys: int) -> np.ndarray:
        """Return each case's contributions, summed over the patterns that have the same key."""
        sums, terms = np.zeros((len(self._codes), n_keys)), self._terms
        for code in np.unique(self._codes):
            entries = self._weights[code], keys, np.arange(len(keys) + 1)
            weights = sparse.csr_array(entries, (len(keys), n_keys))
            cases = np.flatnonzero(self._codes == code)
            sums[cases] = to_dense(terms.values[cases] @ weights) - terms.typical @ weights
        return sums

    def _compute_time_table(self, length: int) -> pd.DataFrame:
        segments = self._table.miner.segments
        time_weights = np.zeros((len(segments), length))
        for i, segment in enumerate(segments):
            for first, last in compute_chunk_bounds(length, self._table.lengths):
                time_weights[i, first:last][slice(*segment.get_bounds(last - first))] = 1
            time_weights[i] /= max(time_weights[i].sum(), 1)
        by_segment = self._sum_by_key(self._table.patterns[:, 0], len(segments))
        return make_time_table(self._context, by_segment @ time_weights)

    def _sum_by_edge(self, contributions: np.ndarray, n_nodes: int) -> np.ndarray:
        sums = np.bincount(self._channels @ [n_nodes, 1], contributions, n_nodes**2)
        edges = sums.reshape(n_nodes, n_nodes)
        np.fill_diagonal(edges, 0)
        return edges + edges.T

    def _center_values(self, cases: Any) -> np.ndarray:
        return to_dense(self._terms.values[cases]) - self._terms.typical

    def _compute_case_contributions(self, case: int) -> np.ndarray:
        return self._weights[self._codes[case]] * self._center_values([case])[0]

    def _iter_case_edges(self, cases: range) -> Iterator[np.ndarray]:
        return (
            self._sum_by_edge(
                self._compute_case_contributions(case), len(self._context.selected_indices)
            )
            for case in cases
        )

    def _check_size(self, n_arrays: int) -> None:
        n_bytes = 8 * n_arrays * len(self._codes) * len(self._channels)
        check_memory(
            n_bytes, "The array of pattern contributions by case", "Use patterns_of, or fewer cases"
        )

    def _compute_contributions(self, part: str, by_case: bool) -> tuple[pd.Index, np.ndarray]:
        if part != "patterns":
            return super()._compute_contributions(part, by_case)
        if by_case:
            self._check_size(3)
            return self.pattern_names, (
                self._weights[self._codes] * self._center_values(slice(None))
            ).T
        return self.pattern_names, self._class_sums.T / np.maximum(self._class_counts, 1)

    @cached_property
    def pattern_names(self) -> pd.Index:
        """The description of each pattern, in the order of `contributions`."""
        info = self._context.info.take_channels(self._context.selected_indices)
        return pd.Index(
            self._table.format_names(self._context.selected_names, info), name="pattern"
        )

    @property
    def contributions(self) -> np.ndarray:
        """The terms of the decision: ``(n_cases, n_classes, n_patterns)``.

        For two classes the shape is ``(n_cases, n_patterns)``, towards ``classes[1]``. A regressor
        has the same shape.
        """
        coef = self._terms.coef
        self._check_size(len(coef) + 1)
        centered = self._center_values(slice(None))
        return centered * coef[0] if len(coef) == 1 else centered[:, None] * coef

    def patterns_of(self, case: int, top: int | None = 10) -> pd.DataFrame:
        """Return the `top` patterns by contribution to the class of `case` in `targets`.

        The columns are the ``contribution``, the ``count`` in this case, and whether that is
        ``more`` or ``less`` than typical. ``top=None`` returns all, negative contributions last.
        """
        check_integer("top", top, optional=True)
        case = self._check_case_index(case)
        contributions = self._compute_case_contributions(case)
        rows = np.argsort(-contributions, kind="stable")[:top]
        columns = {
            "contribution": contributions[rows] * self._signs[case],
            "count": to_dense(self._terms.counts[[case]])[0, rows],
            "than_usual": np.where(self._center_values([case])[0, rows] > 0, "more", "less"),
        }
        return pd.DataFrame(columns, self.pattern_names[rows])

    def _get_pattern_index(self, pattern: str | int) -> int:
        if isinstance(pattern, Integral) and 0 <= pattern < len(self._channels):
            return int(pattern)
        if not isinstance(pattern, str) or pattern not in self.pattern_names:
            raise ValueError(f"pattern must be one of pattern_names, or an index, got {pattern!r}.")
        return int(np.argmax(self.pattern_names == pattern))

    def occurrences(self, case: int, pattern: str | int) -> pd.DataFrame:
        """Return the spans in `case` that match `pattern`, which is a name or an index.

        A row has the ``channel``, ``start`` and exclusive ``stop`` of the pattern's first term, and
        the ``other_channel``, ``other_start`` and ``other_stop`` of its second. A pattern that
        counts time points has a row for each consecutive run. Times are in seconds if the data has
        a sampling rate, and in time points otherwise.
        """
        row = self._get_pattern_index(pattern)
        spans = self._table.locate_pattern(row, self._series[self._check_case_index(case)])
        table = pd.DataFrame(
            self._context.convert_times(spans),
            columns=["start", "stop", "other_start", "other_stop"],
        )
        first, second = self._context.selected_indices[self._channels[row]]
        table.insert(0, "channel", self.channel_names[first])
        table.insert(3, "other_channel", self.channel_names[second])
        return table

    def plot_pattern(self, case: int, pattern: str | int | None = None, *, ax: Any = None) -> Any:
        """Draw `pattern` on `case`, and return the axes.

        By default, `pattern` is the pattern with the largest contribution among the patterns that
        occur in `case` with an above-mean value. The case is drawn after any preprocessing steps,
        such as filters.
        """
        from .. import plotting

        case = self._check_case_index(case)
        if pattern is None:
            is_above_typical = (to_dense(self._terms.counts[[case]]) > 0) & (
                self._center_values([case]) > 0
            )
            pattern = int(
                np.argmax(
                    np.where(is_above_typical[0], self._compute_case_contributions(case), -np.inf)
                )
            )
        row = self._get_pattern_index(pattern)
        channels = np.unique(self._channels[row])
        info = self._context.info
        time_info = SeriesInfo(sfreq=info.sfreq, tmin=info.tmin, is_labelled=info.sfreq is not None)
        return plotting.plot_pattern(
            wrap_like_input([self._series[case][channels]], time_info)[0],
            self.occurrences(case, row),
            [self.channel_names[channel] for channel in self._context.selected_indices[channels]],
            title=self.pattern_names[row],
            ax=ax,
        )
