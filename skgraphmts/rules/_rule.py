"""Rules: their evaluation, localisation and formatting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from ..data._info import SeriesInfo
from ._rounding import format_number
from ._statistics import (
    EVENTS,
    INTERVAL_STATISTICS,
    Statistic,
    compute_rule_statistics,
    find_pattern_starts,
)

_NOUNS = {"deviation": "standard deviation", "step": "mean absolute step"}
_EXTREMES = {"peak": "is highest", "trough": "is lowest"}


class Condition(NamedTuple):
    """The test ``statistic > threshold`` if `is_above`, else ``statistic <= threshold``."""

    statistic: Statistic
    is_above: bool
    threshold: float


class Rule(NamedTuple):
    """A conjunction of `conditions` that raises the score of the class with index `target`."""

    conditions: tuple[Condition, ...]
    target: int


@runtime_checkable
class RuleSource(Protocol):
    """A model that consists of rules, which `skgraphmts.explain` can list and locate."""

    def rule_table(self) -> tuple[list[Rule], np.ndarray, np.ndarray]:
        """Return the rules, their weights, and the fraction of training cases that each matches."""

    def rule_series(self, X: Any) -> np.ndarray:
        """Return the cases of `X`, resampled to the length on which rules are evaluated."""


def evaluate_rules(rules: Sequence[Rule], X: np.ndarray) -> np.ndarray:
    """Return whether each of `rules` matches each case of `X`, ``(n_cases, n_rules)``."""
    conditions = [condition for rule in rules for condition in rule.conditions]
    if not conditions:
        return np.zeros((len(X), 0), bool)
    statistics, directions, thresholds = zip(*conditions, strict=True)
    is_satisfied = (thresholds < compute_rule_statistics(X, statistics).T) == directions
    starts = np.cumsum([0] + [len(rule.conditions) for rule in rules[:-1]])
    return np.logical_and.reduceat(is_satisfied, starts, axis=1)


def locate_statistic(statistic: Statistic, case: np.ndarray) -> list[tuple[int, int, int]]:
    """Return the channel, start and stop of each interval of `case` that `statistic` uses."""
    name, channels, parameters = statistic
    if name in ("time", "order"):
        pairs = zip(channels, parameters, strict=True)
        event_times = [
            (c, int(case[c].argmin() if event else case[c].argmax())) for c, event in pairs
        ]
        return [(channel, time, time + 1) for channel, time in event_times]
    if name == "pattern":
        edges = np.diff(find_pattern_starts(case[None], statistic)[0], prepend=False, append=False)
        runs, lags = np.flatnonzero(edges).reshape(-1, 2).tolist(), (0, int(parameters[-1]))
        pairs = dict.fromkeys(zip(channels, lags, strict=True))  # type: ignore[assignment]
        return [(c, start + int(lag), stop + int(lag)) for c, lag in pairs for start, stop in runs]
    start, stop = parameters if name in INTERVAL_STATISTICS else (0, case.shape[1])
    return [(channel, int(start), int(stop)) for channel in channels]


@dataclass(frozen=True)
class _RuleFormatter:
    names: Sequence[str]
    info: SeriesInfo
    length: int

    def format_value(self, value: float, channel: int) -> str:
        return (
            f"{format_number(value)} {self.info.units[channel] if self.info.units else ''}".strip()
        )

    def format_duration(self, points: float) -> str:
        if self.info.sfreq:
            return f"{points / self.info.sfreq:.6g} s"
        return f"{points:g} point{'s' * (points != 1)}"

    def format_time(self, point: float) -> str:
        if self.info.sfreq:
            return f"{round(self.info.tmin + point / self.info.sfreq, 9):.6g} s"
        return f"point {point:g}"

    def format_condition(self, condition: Condition) -> str:
        (name, channels, parameters), is_above, threshold = condition
        names = [self.names[channel] for channel in channels]
        direction = "above" if is_above else "at most"
        if name in INTERVAL_STATISTICS:
            interval = (
                f" from {self.format_time(parameters[0])} to {self.format_time(parameters[1])}"
            )
            value = self.format_value(threshold, channels[0])
            suffix = interval * (parameters != (0, self.length))
            return f"the {_NOUNS.get(name, name)} of {names[0]} is {direction} {value}{suffix}"
        if name == "band":
            low, high = np.multiply(parameters, self.info.sfreq or 1)
            band = f"{low:.6g}-{high:.6g} {'Hz' if self.info.sfreq else 'cycles/sample'}"
            value = self.format_value(threshold, channels[0])
            return f"the RMS of {names[0]} at {band} is {direction} {value}"
        if name == "correlation":
            value = format_number(threshold)
            return f"the correlation of {names[0]} with {names[1]} is {direction} {value}"
        if name == "pattern":
            pattern = self.format_pattern(condition.statistic)
            return f"the time with {pattern} is {direction} {self.format_duration(threshold)}"
        events = [
            f"{n} {_EXTREMES[EVENTS[int(e)]]}" for n, e in zip(names, parameters, strict=True)
        ]
        if name == "time":
            return f"{events[0]} {'after' if is_above else 'by'} {self.format_time(threshold)}"
        # Times are integers, so ``b - a <= t`` is equivalent to ``a - b > -t - 1``.
        first, second = events if is_above else events[::-1]
        lead = threshold if is_above else -threshold - 1
        if lead == 0:
            return f"{first}, then {second}"
        if lead > 0:
            return f"{first}, then over {self.format_duration(lead)} later {second}"
        return f"{first} no later than {self.format_duration(-lead - 1)} after {second}"

    def format_pattern(self, statistic: Statistic) -> str:
        *symbols, lag = statistic.parameters
        first, second = (
            f"{self.names[c]} {'above' if direction > 0 else 'below'} {self.format_value(level, c)}"
            for c, direction, level in zip(
                statistic.channels, symbols[::2], symbols[1::2], strict=True
            )
        )
        if lag:
            return f"{first} and {self.format_duration(lag)} later {second}"
        return first if first == second else f"{first} while {second}"


def format_rules(
    rules: Sequence[Rule], names: Sequence[str], info: SeriesInfo, length: int
) -> list[str]:
    """Return each rule's text, with the channel `names` and the units and rate of `info`."""
    formatter = _RuleFormatter(names, info, length)
    return [", and ".join(map(formatter.format_condition, rule.conditions)) for rule in rules]


def format_score_table(rules: pd.DataFrame, intercepts: pd.Series) -> list[str]:
    """Return the lines that list each class's intercept and its rows of `rules`."""
    lines = []
    for label, intercept in intercepts.items():
        lines += ["", f"{label}: start with {intercept:g}"]
        for text, _, weight, support, precision in rules[rules["class"] == label].to_numpy():
            suffix = f", precision {precision:.0%}" if precision >= 0 else ""
            lines.append(f"  +{weight:g} if {text} (support {support:.0%}{suffix})")
    return lines
