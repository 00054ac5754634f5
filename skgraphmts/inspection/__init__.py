"""Explanations and novelty."""

from importlib import import_module
from typing import Any

from ._explanation import Explanation
from ._graphs import GraphExplanation
from ._patterns import PatternExplanation
from ._rules import RuleExplanation

__all__ = ["Explanation", "GraphExplanation", "PatternExplanation", "RuleExplanation"]

# The results of `evaluate` are public here too. They load lazily, since `evaluation` imports this.
_EVALUATION_RESULTS = ("Comparison", "Evaluation", "RegressionEvaluation")


def __getattr__(name: str) -> Any:
    if name not in _EVALUATION_RESULTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("..evaluation", __name__), name)
