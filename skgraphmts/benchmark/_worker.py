"""Execution of one task with the same resources in any process: one thread and one GPU."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

from ..utils._threads import limit_blas_threads

# Thread limits and the current GPU apply to a whole process, so it runs one task at a time.
_TASK_LOCK = threading.RLock()


@dataclass(frozen=True)
class Failure:
    """The outcome of a task that raised, or whose process died."""

    message: str
    traceback: str = ""

    @classmethod
    def from_exception(cls, error: BaseException) -> "Failure":
        """Return a failure with the message and the traceback of `error`."""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


PROCESS_DIED = Failure("The worker process died during the run, possibly from insufficient memory.")


def run_task(
    get_worker_index: Callable[[], int] | None, function: Callable[..., Any], *arguments: Any
) -> Any:
    """Call `function` on one thread, and return its result or a `Failure`.

    The rounding of a sum depends on the thread count. With one thread, results do not depend on
    the number of workers, and workers do not compete for cores. The result of `get_worker_index`
    selects the GPU.
    """
    try:
        with _TASK_LOCK, ExitStack() as stack:
            # If the task needs torch, unpickling its arguments has already imported it.
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
                if get_worker_index is not None and torch.cuda.is_available():
                    stack.enter_context(
                        torch.cuda.device(get_worker_index() % torch.cuda.device_count())
                    )
            stack.enter_context(limit_blas_threads(1))
            stack.enter_context(ThreadpoolController().select(user_api="openmp").limit(limits=1))
            return function(*arguments)
    except Exception as error:
        return Failure.from_exception(error)


def start_worker(parent_pid: int, modules: tuple[str, ...]) -> None:
    """Make this worker exit when the process `parent_pid` does, and import `modules`.

    joblib would treat a large import after the first task as a memory leak, and restart the worker.
    """

    def wait_for_parent_exit() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent_pid:
        threading.Thread(target=wait_for_parent_exit, daemon=True).start()
    for module in modules:
        import_module(module)
