"""The result of `explain`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..utils._memory import check_memory
from ..utils._parameters import check_choice, check_integer
from ._context import ExplanationContext


class Explanation:
    """The contributions of the channels, edges and time points of `X` to a model's predictions.

    A *contribution* is the amount by which a component of one case, such as a channel, raises the
    score of that case's class in `targets` relative to the other classes. It can be negative.
    An *importance* is the mean contribution over the cases, or 0 if that is negative.

    For a regressor, a contribution is the change of the prediction, in the target's unit. The two
    `classes` are "below" and "above" the `baseline`, and an importance is the mean contribution
    after negating the contributions of the cases below `baseline`.

    Attributes
    ----------
    channel_names : list of str
    classes : ndarray of shape (n_classes,)
    predictions : ndarray of shape (n_cases,)
    targets : ndarray of shape (n_cases,)
        The class that is explained in each case: its label in `y`, or its prediction if `y` is
        None.
    channel_importance : ndarray of shape (n_channels,)
        Includes half of the importance of each incident edge. A dropped channel has 0.
    output, baseline : str and float, or None
        The name of a regressor's explained target, and its training mean.
    parts : list of str
        The values of `part` that `to_frame` and `plot` accept for this model.
    """

    def __init__(
        self,
        context: ExplanationContext,
        predictions: np.ndarray,
        tables: dict[str, pd.DataFrame],
        edge_sums: np.ndarray | None = None,
    ) -> None:
        # `tables` have a row for each case. `edge_sums` has the sum over each class's cases.
        self._context, self._codes = context, context.explained.get_codes(predictions)
        self._tables, self._edge_sums = tables, edge_sums
        self.channel_names, self.classes = context.names, context.explained.classes
        self.predictions, self.targets = predictions, context.explained.classes[self._codes]
        self.parts = [*tables] if edge_sums is None else ["channels", "edges", *[*tables][1:]]
        self.channel_importance = tables["channels"].to_numpy().mean(axis=0).clip(0)
        self._class_counts = np.bincount(self._codes, minlength=len(self.classes))
        self.output, self.baseline = context.explained.output, context.explained.baseline
        self._signs = context.explained.get_signs(self._codes)

    @cached_property
    def edge_importance(self) -> np.ndarray | None:
        """``(n_channels, n_channels)``, symmetric with a zero diagonal; None without edges."""
        if self._edge_sums is None:
            return None
        return self._context.expand_channels(
            (self._edge_sums.sum(axis=0) / len(self.targets)).clip(0), 2
        )

    def edges_of(self, case: int) -> np.ndarray:
        """Return the contributions of one case's edges, ``(n_channels, n_channels)``."""
        check_choice("part", "edges", self.parts)
        case = self._check_case_index(case)
        return self._context.expand_channels(
            next(self._iter_case_edges(range(case, case + 1))) * self._signs[case], 2
        )

    def _iter_case_edges(self, cases: range) -> Iterator[np.ndarray]:
        raise NotImplementedError

    def _check_case_index(self, case: int) -> int:
        check_integer("case", case, -len(self.targets))
        if case >= len(self.targets):
            raise ValueError(f"case must be below n_cases={len(self.targets)}, got {case}.")
        return case % len(self.targets)

    def _make_class_mean_matrix(self) -> np.ndarray:
        """Return the ``(n_classes, n_cases)`` matrix that averages over each class's cases."""
        is_member = self._codes == np.arange(len(self.classes))[:, None]
        return is_member / np.maximum(self._class_counts, 1)[:, None]

    def _compute_contributions(self, part: str, by_case: bool) -> tuple[pd.Index, np.ndarray]:
        """Return the row index of `part`, and its contributions with a column per case or class."""
        if part != "edges" or self._edge_sums is None:
            values = self._tables[part].to_numpy()
            return self._tables[part].columns, (
                values if by_case else self._make_class_mean_matrix() @ values
            ).T
        first, second = np.triu_indices(len(self._context.selected_indices), 1)
        names = self._context.selected_names
        index = pd.MultiIndex([names, names], [first, second], names=["channel", "other"])
        if by_case:
            n_cases = len(self.targets)
            check_memory(
                16 * n_cases * len(index), "The table of edge contributions by case", "Use edges_of"
            )
            columns = [edges[first, second] for edges in self._iter_case_edges(range(n_cases))]
            return index, np.array(columns).T
        return index, self._edge_sums[:, first, second].T / np.maximum(self._class_counts, 1)

    def to_frame(self, part: str = "channels", by: str | None = None) -> pd.DataFrame:
        """Return the table of one of `parts`, sorted by descending importance.

        Parameters
        ----------
        part : {"channels", "edges", "views", "bands", "time", "patterns", "rules"}
            By default "channels". Bands and time points are not sorted by importance.
        by : {None, "class", "case"}, default=None
            None gives the column ``importance``. "case" gives a column of contributions for each
            case, and "class" a column of mean contributions for each class in `targets`.
        """
        check_choice("part", part, self.parts)
        check_choice("by", by, [None, "class", "case"])
        index, values = self._compute_contributions(part, by == "case")
        mean = (
            values.mean(axis=1) if by == "case" else values @ self._class_counts / len(self.targets)
        )
        codes = self._codes if by == "case" else np.arange(len(self.classes))
        values = values * self._context.explained.get_signs(codes)
        if by is None:
            table = pd.DataFrame({"importance": mean.clip(0)}, index)
        elif by == "class":
            table = pd.DataFrame(values, index, pd.Index(self.classes, name=by)).loc[
                :, self._class_counts > 0
            ]
        else:
            table = pd.DataFrame(values, index).rename_axis(columns=by)
        return table if part in ("bands", "time") else table.iloc[np.argsort(-mean, kind="stable")]

    def _compute_importance(self, part: str) -> pd.Series | None:
        return self.to_frame(part)["importance"] if part in self.parts else None

    @property
    def time_importance(self) -> pd.Series | None:
        """The importance by second or time point, for raw nodes and Z-Time segments; else None."""
        return self._compute_importance("time")

    def plot(
        self, part: str = "channels", *, label: Any = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw one of `parts`, and return the axes.

        Parameters
        ----------
        part : str, default="channels"
        label : class, optional
            Draw the mean contributions in this class's cases, instead of the importances.
        ax : matplotlib.axes.Axes, optional
        **options
            Such as ``top``, for `skgraphmts.plotting.plot_importance`; for edges, such as
            ``positions`` and ``max_edges``, for `skgraphmts.plotting.plot_graph`.
        """
        from .. import plotting

        check_choice("part", part, self.parts)
        if label is not None and label not in self.targets.tolist():
            raise ValueError(
                f"label must be among {np.unique(self.targets).tolist()}, got {label!r}."
            )

        def get_importance(name: str) -> pd.Series:
            return (
                self._compute_importance(name)
                if label is None
                else self.to_frame(name, "class")[label]
            )

        if part != "edges" or self._edge_sums is None:
            return plotting.plot_importance(get_importance(part), ax=ax, **options)
        edges, nodes = (
            self.edge_importance,
            get_importance("channels")[self.channel_names].to_numpy(),
        )
        if label is not None:
            code = self.classes.tolist().index(label)
            edges = self._context.expand_channels(
                self._edge_sums[code] / self._class_counts[code], 2
            )
            nodes = nodes * self._context.explained.get_signs(np.array([code]))
        # Draw edges as thin lines if their importance is small relative to the channels'.
        options = {"node_values": nodes, "full_width": nodes.max() / 4} | options
        return plotting.plot_graph(edges, self.channel_names, ax=ax, **options)

    def __repr__(self) -> str:
        top = [self.channel_names[i] for i in np.argsort(-self.channel_importance)[:3]]
        output = "" if self.output is None else f"output={self.output!r}, "
        return (
            f"{type(self).__name__}({output}n_cases={len(self.targets)}, top_channels={top},"
            f" parts={self.parts})"
        )


def make_channel_table(context: ExplanationContext, contributions: np.ndarray) -> pd.DataFrame:
    """Return `contributions` of the selected channels as a table of all input channels."""
    return pd.DataFrame(
        context.expand_channels(contributions), columns=pd.Index(context.names, name="channel")
    )


def make_time_table(context: ExplanationContext, contributions: np.ndarray) -> pd.DataFrame:
    """Return `contributions` as a table with columns in seconds (time points without a rate)."""
    times = context.convert_times(np.arange(contributions.shape[1]))
    return pd.DataFrame(contributions, columns=pd.Index(times, name="time"))
