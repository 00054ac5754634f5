"""Memory limits: checks that run before a large allocation, and chunk sizes."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from sklearn import get_config

#: The limit for steps that process all channel pairs. The UEA archive has at most 1,345.
MAX_CHANNELS = 10_000

_CHANNEL_REMEDY = (
    "If the axes are swapped, use X.transpose(0, 2, 1): time must be the last axis. Otherwise"
    " select fewer channels, for example with ECSSelector as the first step"
)

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

# In smaller chunks, the overhead of each call dominates.
_MIN_CHUNK_VALUES = 2**15


def get_memory_budget() -> int:
    """Return scikit-learn's ``working_memory`` in bytes."""
    return int(get_config()["working_memory"] * 2**20)


def compute_chunk_size(values_per_item: int = 1, memory_fraction: float = 1 / 32) -> int:
    """Return how many items, at least one, fit in a fraction of ``working_memory`` as float64."""
    n_values = max(_MIN_CHUNK_VALUES, int(get_memory_budget() * memory_fraction) // 8)
    return max(1, n_values // values_per_item)


@cache
def get_total_memory() -> int:
    """Return the physical memory in bytes, or the container's limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _format_size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e8 else f"{n_bytes / 1e6:.2g} MB"


def check_memory(n_bytes: float, operation: str, remedy: str) -> None:
    """Raise ValueError if `n_bytes`, a lower bound for `operation`, exceeds the total memory."""
    if n_bytes > get_total_memory():
        raise ValueError(
            f"{operation} needs at least {_format_size(n_bytes)} of memory, but this machine has"
            f" {_format_size(get_total_memory())}. {remedy}."
        )


def check_channel_pairs(
    estimator: object, n_cases: int, n_channels: int, bytes_per_pair: float
) -> None:
    """Raise ValueError if the channel pairs exceed the memory, or `n_channels` its limit.

    `bytes_per_pair` is the total over all cases.
    """
    operation = f"{type(estimator).__name__} on {n_cases:,} cases of {n_channels:,} channels"
    n_bytes = bytes_per_pair * n_channels**2
    check_memory(n_bytes, operation, f"{_CHANNEL_REMEDY}, or use fewer cases")
    if n_channels > MAX_CHANNELS:
        required = _format_size(max(n_bytes, 4 * n_channels**2))
        raise ValueError(
            f"{operation} exceeds the limit of {MAX_CHANNELS:,} channels. Time and memory are"
            f" quadratic in n_channels: this input needs {required}. {_CHANNEL_REMEDY}."
        )
