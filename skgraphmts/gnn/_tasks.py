"""The task objects of the networks, which add the outputs and the loss to a `Task`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from torch import nn

from ..base._tasks import Classification, Regression, Task
from ..data._labels import compute_class_weights
from ..training._continuous_target import ContinuousTarget
from ..training._targets import ClassTarget
from ..training._training_set import TrainingSet
from ._loss import SmoothedCrossEntropy, SquaredError, make_smoothed_targets, scale_odds
from ._net import ClassifierNet, GraphNet, RegressorNet


class NetworkTask(Task, Protocol):
    """A `Task` that also defines how a network is trained."""

    net_class: ClassVar[type[GraphNet]]

    def encode_target(self, target: Any) -> tuple[np.ndarray, int]:
        """Return the targets in the format that the loss takes, and the number of outputs."""

    def initialize_bias(self, head: nn.Linear, training: TrainingSet) -> None:
        """Set the bias of `head` so that, with weights of zero, it predicts the mean target."""

    def make_loss(self, training: TrainingSet) -> nn.Module:
        """Return the loss that is used if ``criterion`` is None."""


@dataclass(frozen=True)
class NetworkClassification(Classification):
    """One logit for each class, trained with smoothed cross-entropy."""

    label_smoothing: float

    net_class: ClassVar[type[GraphNet]] = ClassifierNet

    def encode_target(self, target: ClassTarget) -> tuple[np.ndarray, int]:
        """Return the class indices and the number of classes."""
        return target.codes, len(target.classes)

    def initialize_bias(self, head: nn.Linear, training: TrainingSet[ClassTarget]) -> None:
        """Add the log of the class frequencies to the bias."""
        scale_odds(head, _compute_class_fractions(training))

    def make_loss(self, training: TrainingSet[ClassTarget]) -> nn.Module:
        """Return the cross-entropy against labels smoothed towards the class frequencies."""
        fractions, weights = _compute_class_fractions(training), self._compute_weights(training)
        return SmoothedCrossEntropy(make_smoothed_targets(fractions, weights, self.label_smoothing))

    def apply_class_weights(self, head: nn.Linear, training: TrainingSet[ClassTarget]) -> None:
        """Shift the thresholds of a trained `head`; a weighted loss would alter the ranking."""
        scale_odds(head, self._compute_weights(training))

    def _compute_weights(self, training: TrainingSet[ClassTarget]) -> np.ndarray:
        classes, codes = training.target.classes, training.target.codes
        return compute_class_weights(self.class_weight, classes, codes, training.weights)


def _compute_class_fractions(training: TrainingSet[ClassTarget]) -> np.ndarray:
    return np.bincount(training.target.codes, training.weights) / len(training)


@dataclass(frozen=True)
class NetworkRegression(Regression):
    """One output for each standardised target, trained with the squared error."""

    net_class: ClassVar[type[GraphNet]] = RegressorNet

    def encode_target(self, target: ContinuousTarget) -> tuple[np.ndarray, int]:
        """Return the standardised targets and their number of columns."""
        return target.matrix.astype(np.float32), target.matrix.shape[1]

    def initialize_bias(self, head: nn.Linear, training: TrainingSet) -> None:
        """Set the bias to 0, the mean of the standardised targets."""
        nn.init.zeros_(head.bias)

    def make_loss(self, training: TrainingSet) -> nn.Module:
        """Return the squared error."""
        return SquaredError()
