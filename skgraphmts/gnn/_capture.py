"""Training steps recorded as CUDA graphs.

For these networks, the kernel launch overhead in Python exceeds the kernel run time. A graph
launches all kernels of a step in one call.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from ._datasets import Batch

_LOG = logging.getLogger("skgraphmts")


class CapturedSteps:
    """Run a training step, by replaying a graph once its batch size has been seen.

    The first batch of each size runs eagerly. The eager step is the warm-up that capture requires,
    and is a regular training step, so there is no state to restore. The returned loss is
    overwritten by the next step. If a capture fails, the current and all subsequent steps run
    eagerly.

    Parameters
    ----------
    step : callable
        Updates the weights from a batch and returns the loss. It must not synchronise with the
        device.
    optimizer : torch.optim.Optimizer
        A fused optimiser, which can read its learning rate from a tensor.
    """

    def __init__(self, step: Callable[[Batch], Tensor], optimizer: torch.optim.Optimizer) -> None:
        self._step = step
        self._optimizer = optimizer
        device = optimizer.param_groups[0]["params"][0].device
        self._rates = [torch.zeros((), device=device) for _ in optimizer.param_groups]
        self._settings: list[Any] = []
        self._has_failed = False
        self._warmed_up_sizes: set[int] = set()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def begin_epoch(self, *modules: nn.Module) -> None:
        """Apply changes by callbacks. Any change but the learning rate invalidates the graphs."""
        settings: list[Any] = [describe_structure(module) for module in modules]
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            rate.fill_(group["lr"])
            settings.append({key: group[key] for key in group if key not in ("lr", "params")})
            settings.append([parameter.requires_grad for parameter in group["params"]])
        if settings != self._settings:
            self._settings = settings
            self._warmed_up_sizes.clear()
            self._graphs.clear()

    def __call__(self, batch: Batch) -> Tensor:
        inputs, labels = batch
        size = len(labels)
        if self._has_failed or size not in self._warmed_up_sizes:
            self._warmed_up_sizes.add(size)
            return self._step(batch)
        if size not in self._graphs:
            self._try_capture(batch)
        if self._has_failed:
            return self._step(batch)
        graph, slots, loss = self._graphs[size]
        for slot, values in zip(slots, [*inputs.values(), labels], strict=True):
            slot.copy_(values)
        graph.replay()
        return loss

    def _try_capture(self, batch: Batch) -> None:
        """Store a graph for the size of `batch`, or log the failure and disable capture."""
        try:
            self._graphs[len(batch[1])] = self._capture_step(batch)
        except Exception as error:
            # Captured kernels are recorded but not run, so the weights and the optimiser's state
            # are unchanged. An error that is unrelated to capture recurs in the eager step.
            self._has_failed = True
            self._graphs.clear()
            self._optimizer.zero_grad()
            _LOG.warning(
                "CUDA graph capture failed, so training continues eagerly, which is slower. %s: %s",
                type(error).__name__,
                str(error),
            )

    def _capture_step(self, batch: Batch) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        inputs = {key: values.clone() for key, values in batch[0].items()}
        labels = batch[1].clone()
        # The graphs never run at the same time, so they can share their working memory.
        pool = next((graph.pool() for graph, _, _ in self._graphs.values()), None)
        with self._use_tensor_rates(), _record_graph(pool) as graph:
            loss = self._step((inputs, labels))
        return graph, [*inputs.values(), labels], loss

    @contextmanager
    def _use_tensor_rates(self) -> Iterator[None]:
        """Set the learning rates to tensors within the block; schedulers require floats."""
        groups = self._optimizer.param_groups
        originals = [group.copy() for group in groups]
        for group, rate in zip(groups, self._rates, strict=True):
            group["lr"] = rate
            if "capturable" in group:
                group["capturable"] = True
        try:
            yield
        finally:
            for group, original in zip(groups, originals, strict=True):
                group.update(original)


def describe_structure(root: nn.Module) -> list[Any]:
    """Return the module state that a graph captures: submodules, attributes, tensor addresses."""
    description: list[Any] = [tensor.data_ptr() for tensor in (*root.parameters(), *root.buffers())]
    for module in root.modules():
        attributes = {
            name: value if isinstance(value, int | float | str) else id(value)
            for name, value in vars(module).items()
            if not name.startswith("_")
        }
        description.append((module, attributes))
    return description


@contextmanager
def _record_graph(pool: Any) -> Iterator[torch.cuda.CUDAGraph]:
    """Capture the block on the current stream. After an error, the device is usable again."""
    if torch.cuda.mem_get_info()[0] < torch.cuda.memory_reserved():
        torch.cuda.empty_cache()  # A graph cannot reuse memory that the warm-up cached.
    device_index = torch.cuda.current_device()
    generator = torch.cuda.default_generators[device_index]
    generator_state = generator.clone_state()
    graph, pool = torch.cuda.CUDAGraph(), pool or torch.cuda.graph_pool_handle()
    try:
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            yield graph
        except BaseException:
            with suppress(Exception):  # Its error would only hide the cause.
                graph.capture_end()
            raise
        graph.capture_end()
    except BaseException:
        # If capture_end fails, torch can leave the generator and the allocator in capture mode,
        # in which random operations and empty_cache raise.
        generator.graphsafe_set_state(generator_state)
        with suppress(AttributeError, RuntimeError):  # Raises if capture_end has done this.
            torch._C._cuda_endAllocateToPool(device_index, pool)
        raise
