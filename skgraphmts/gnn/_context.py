"""Context managers that isolate a fit or a prediction from torch's global settings."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch


class _ProcessState:
    """The state of this process, which a fork resets in the child."""

    def __init__(self) -> None:
        # Random generators, cuDNN's flags and graph capture are shared by all threads.
        self.lock = threading.RLock()
        self.is_forked = False

    def reset_after_fork(self) -> None:
        self.lock = threading.RLock()  # The thread that held the old lock no longer exists.
        self.is_forked = True


_PROCESS = _ProcessState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_PROCESS.reset_after_fork)


@cache
def _get_training_stream(device: torch.device) -> torch.cuda.Stream:
    # The default stream cannot be captured, and each new stream keeps a cuBLAS workspace.
    return torch.cuda.Stream(device)


@contextmanager
def _use_default_settings(device: torch.device) -> Iterator[None]:
    """Suspend the caller's autocast and default device, and use one thread after a fork."""
    with ExitStack() as stack:
        if torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        # A device context slows down every operation, so it is entered only when needed.
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if _PROCESS.is_forked:
            # OpenMP would wait forever for the parent's threads, which a fork does not copy.
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise ValueError(
                f"The device {device} ran out of memory, possibly because another process is using"
                " it. Lower batch_size or hidden_dim, or use device='cpu'."
            ) from error


@contextmanager
def isolate_training(device: torch.device, seed: int) -> Iterator[None]:
    """Seed torch for one fit in float32, and restore its global state afterwards."""
    with ExitStack() as stack:
        stack.enter_context(_PROCESS.lock)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(_use_default_settings(device))
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        torch.default_generator.manual_seed(seed)
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if device.type == "cuda":
            stream = _get_training_stream(device)
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(torch.cuda.stream(stream))
            stack.callback(stream.synchronize)
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def use_full_precision(device: torch.device) -> Iterator[None]:
    """Run a fitted network in float32, regardless of the caller's settings.

    On CUDA, cuDNN is disabled. Its convolutions use TF32 by default, which makes a case's
    result depend on its batch, and torch's TF32 flags cannot be restored exactly once they have
    been set. Its recurrent layers also do not support a backward pass in evaluation mode, which
    explanations need.
    """
    with ExitStack() as stack:
        stack.enter_context(_use_default_settings(device))
        if device.type == "cuda":
            stack.enter_context(_PROCESS.lock)
            stack.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
            torch.backends.cudnn.enabled = False
        yield
