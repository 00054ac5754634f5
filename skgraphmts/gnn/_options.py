"""The optimiser and the length of training, with "auto" resolved for the encoder."""

from typing import Any

import torch

from ._checks import OPTIMIZERS

_EPOCHS = 30
# The learning rate, AdamW's weight decay and the minimum step count, by `is_convolved`.
_AUTO_OPTIONS = {False: (3e-3, 0.5, 400), True: (1e-2, 0.1, 500)}
# With many cases, the convolutional encoder gets fewer epochs, to stay near _MAX_CONV_STEPS.
_MIN_CONV_EPOCHS, _MAX_CONV_STEPS = 10, 3000
# No encoder gets more steps than this, except to complete one epoch.
_MAX_TOTAL_STEPS = 100_000


def resolve_training_options(model: Any, is_convolved: bool, n_cases: int) -> dict[str, Any]:
    """Return skorch's arguments for a network's optimiser, learning rate and number of epochs."""
    lr, decay, n_steps = _AUTO_OPTIONS[is_convolved]
    if model.optimizer not in ("adamw", torch.optim.AdamW):
        decay = 5e-4
    n_batches = -(-n_cases // model.batch_size)
    n_epochs = max(_EPOCHS, -(-n_steps // n_batches))
    if is_convolved:
        n_epochs = min(n_epochs, max(_MIN_CONV_EPOCHS, _MAX_CONV_STEPS // n_batches))
    n_epochs = min(n_epochs, max(1, _MAX_TOTAL_STEPS // n_batches))

    def resolve_auto(value: Any, auto: float) -> Any:
        return auto if value == "auto" else value

    options = {
        "optimizer": model.optimizer,
        "lr": float(resolve_auto(model.lr, lr)),
        "max_epochs": int(resolve_auto(model.max_epochs, n_epochs)),
        "optimizer__weight_decay": float(resolve_auto(model.weight_decay, decay)),
    }
    if isinstance(model.optimizer, str):
        options |= {"optimizer": OPTIMIZERS[model.optimizer], "optimizer__fused": True}
    if model.optimizer == "sgd":
        options["optimizer__momentum"] = model.momentum
    return options
