"""Choosing a device."""

from typing import Any

import torch


def resolve_device(device: Any, *, fall_back: bool = False) -> torch.device:
    """Resolve the `device` parameter. With `fall_back`, an absent GPU resolves to the CPU."""
    if isinstance(device, str) and device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    message = f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got {device!r}."
    if not isinstance(device, str | torch.device):
        raise TypeError(message)
    try:
        resolved = torch.device(device)
    except RuntimeError as error:
        raise ValueError(message) from error
    if resolved.type == "cpu":
        return torch.device("cpu")
    if resolved.type != "cuda":
        raise ValueError(message)
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (resolved.index or 0) < n_gpus:
        return (
            torch.device("cuda", torch.cuda.current_device())
            if resolved.index is None
            else resolved
        )
    if fall_back:
        return torch.device("cpu")
    raise ValueError(
        f"device is {device!r}, but torch detects {n_gpus} CUDA GPUs. Use 'auto' or 'cpu'."
    )
