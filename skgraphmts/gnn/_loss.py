"""The training loss, and the application of class frequencies and class weights to a network."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_MIN_CLASS_WEIGHT = 1e-12


def make_smoothed_targets(
    fractions: np.ndarray, class_weights: np.ndarray, smoothing: float
) -> np.ndarray:
    """Return the target probabilities for each true class, as ``(n_classes, n_classes)``.

    Labels are smoothed towards the class `fractions`. Uniform smoothing would give a rare class a
    probability of at least ``smoothing / n_classes`` in every case, regardless of its frequency. A
    class's smoothed mass is also capped, so that its class weight cannot raise it above the true
    class.

    Examples
    --------
    >>> make_smoothed_targets(np.array([0.98, 0.02]), np.ones(2), 0.1)
    array([[0.998, 0.002],
           [0.098, 0.902]])
    """
    min_weight = class_weights[class_weights > 0].min()
    smoothed_mass = smoothing * np.minimum(
        fractions, min_weight / np.maximum(class_weights, min_weight)
    )
    return smoothed_mass + (1 - smoothed_mass.sum()) * np.eye(len(fractions))


@torch.no_grad()
def scale_odds(head: nn.Linear, factors: np.ndarray) -> None:
    """Multiply each class's unnormalised probability by a factor, through the head's bias."""
    logs = np.log(np.maximum(factors, _MIN_CLASS_WEIGHT))
    head.bias.add_(head.bias.new_tensor(logs - logs.mean()))


class SmoothedCrossEntropy(nn.Module):
    """Cross-entropy against `make_smoothed_targets`, as an optionally weighted sum over cases."""

    targets: Tensor

    def __init__(self, targets: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("targets", torch.tensor(targets, dtype=torch.float32))

    def forward(self, logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the sum of the losses."""
        targets = self.targets.index_select(0, labels)
        if weights is not None:
            targets = targets * weights[:, None]
        return functional.cross_entropy(logits, targets, reduction="sum")


class SquaredError(nn.Module):
    """The mean squared error over the targets, summed over the cases with optional weights."""

    def forward(self, outputs: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the sum of the losses."""
        losses = (outputs - targets).square().mean(1)
        return losses.sum() if weights is None else losses @ weights


class CustomLoss(nn.Module):
    """The user's criterion of ``(outputs, labels)``, summed over the cases with optional weights.

    It may be a class, a module or a function, and may return each case's loss or their mean.
    """

    def __init__(self, criterion: Any) -> None:
        super().__init__()
        self.criterion = criterion() if isinstance(criterion, type) else deepcopy(criterion)
        if isinstance(getattr(self.criterion, "reduction", None), str):
            self.criterion.reduction = "none"

    def forward(self, logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the sum of the losses."""
        if isinstance(self.criterion, nn.NLLLoss) or self.criterion is functional.nll_loss:
            logits = logits.log_softmax(1)
        losses = self.criterion(logits, labels)
        if not isinstance(losses, Tensor) or (losses.ndim and len(losses) != len(labels)):
            raise ValueError(
                f"criterion must return a tensor of {len(labels)} per-case losses or their scalar"
                f" mean, got {getattr(losses, 'shape', type(losses))}."
            )
        if weights is None:
            return losses.mean() * len(labels)
        if not losses.ndim:
            losses = torch.stack([*map(self.criterion, logits.split(1), labels.split(1))])
        return losses.reshape(len(labels), -1).mean(1) @ weights
