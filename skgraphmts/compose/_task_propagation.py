"""Propagation of the final estimator's task to the pipeline steps that read `y`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..base._state import StatefulEstimator
from ..training._targets import get_task_type
from ._structure import flatten_steps, iter_estimators


@contextmanager
def propagate_task(pipeline: Any) -> Iterator[None]:
    """Temporarily replace ``task="auto"`` in skgraphmts steps by the final estimator's task.

    A parameter, unlike global state, is included in cache keys and sent to worker processes.
    """
    is_auto = [
        isinstance(step, StatefulEstimator) and getattr(step, "task", None) == "auto"
        for step in iter_estimators(pipeline.steps)
    ]
    if not any(is_auto) or (task := get_task_type(flatten_steps(pipeline)[-1])) is None:
        yield
        return

    def get_auto_steps() -> list[Any]:
        steps = zip(iter_estimators(pipeline.steps), is_auto, strict=False)
        return [step for step, is_selected in steps if is_selected]

    original_steps = get_auto_steps()
    for step in original_steps:
        step.task = task
    try:
        yield
    finally:
        # With `memory`, fitted clones have replaced the original steps.
        for step in (*original_steps, *get_auto_steps()):
            step.task = "auto"
