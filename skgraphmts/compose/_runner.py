"""The scikit-learn pipeline that runs the steps of a `Pipeline` with adapters or a cache."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline


class PipelineRunner(Pipeline):
    """Runs the steps of `owner`, plus inserted adapters, and invokes the owner's callbacks.

    The callbacks receive the owner and its steps only, as in scikit-learn's pipeline.
    """

    owner: Pipeline

    def update_owner(self) -> None:
        """Set ``owner.steps`` to the fitted steps, which are clones if there is a cache."""
        steps = self.named_steps
        self.owner.steps = [(name, steps[name]) for name, _ in self.owner.steps]

    def _init_callback_context(self, **options: Any) -> "_OwnerContext":
        options["max_subtasks"] = len(self.owner.steps)
        context = self.owner._init_callback_context(**options)
        inserted = self.named_steps.keys() - self.owner.named_steps.keys()
        silent_context = super()._init_callback_context(max_subtasks=None)
        silent_tasks = {
            task: silent_context.subcontext(task_name=task)
            for task in (f"fit-transform-{name}" for name in inserted)
        }
        return _OwnerContext(self, context, silent_tasks, is_root=True)


@dataclass(frozen=True)
class _OwnerContext:
    """A proxy of `sklearn.callback.CallbackContext` that passes the owner to the hooks."""

    runner: PipelineRunner
    context: Any
    silent_tasks: dict[str, Any]
    is_root: bool = False

    def subcontext(self, task_name: str) -> Any:
        if task_name in self.silent_tasks:
            return self.silent_tasks[task_name]
        return _OwnerContext(self.runner, self.context.subcontext(task_name=task_name), {})

    def propagate_callback_context(self, step: Any) -> AbstractContextManager[None]:
        return self.context.propagate_callback_context(step)

    def call_on_fit_task_begin(self, **arguments: Any) -> Any:
        return self.context.call_on_fit_task_begin(**arguments | {"estimator": self.runner.owner})

    def call_on_fit_task_end(self, **arguments: Any) -> Any:
        if self.is_root:
            self.runner.update_owner()
        return self.context.call_on_fit_task_end(**arguments | {"estimator": self.runner.owner})
