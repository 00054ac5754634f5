"""skorch callbacks that run once per epoch, so that training steps can still be captured."""

import math
from typing import Any

import torch
from sklearn.base import is_classifier
from skorch.callbacks import Callback, EarlyStopping, EpochScoring, LRScheduler
from tqdm.auto import tqdm

from ._checks import get_user_callbacks, is_class_or_instance


def build_callbacks(model: Any, is_final: bool) -> list[Any]:
    """Return the callbacks of a `GNN`. `model.callbacks` apply only to the final network."""
    has_scheduler = is_final and has_callback(model, LRScheduler)
    callbacks: list[Any] = [Schedule(None if has_scheduler else model.schedule)]
    # It precedes the user's callbacks, which may stop an epoch early or load other weights.
    if model.validation_fraction or model.restore_best:
        callbacks.append(RestoreBest("valid_loss" if model.validation_fraction else "train_loss"))
    if is_final and _needs_validation_accuracy(model):
        callbacks.append(
            EpochScoring("accuracy", lower_is_better=False, name="valid_acc", use_caching=False)
        )
    if is_final and model.callbacks:
        callbacks += model.callbacks
    if model.verbose:
        callbacks.append(EpochBar(type(model).__name__))
    if model.validation_fraction:
        callbacks.append(EarlyStopping(patience=model.patience))
    return callbacks


def has_callback(model: Any, callback_type: type) -> bool:
    """Return whether `model.callbacks` has a callback of `callback_type`."""
    return any(
        is_class_or_instance(callback, callback_type) for callback in get_user_callbacks(model)
    )


def _needs_validation_accuracy(model: Any) -> bool:
    """Return whether a callback monitors skorch's default score, which no callback records."""
    callbacks = get_user_callbacks(model)
    monitors = [getattr(callback, "monitor", None) for callback in callbacks]
    return (
        is_classifier(model)
        and ("valid_acc" in monitors or "valid_acc_best" in monitors)
        and all(getattr(callback, "name", None) != "valid_acc" for callback in callbacks)
    )


class Schedule(Callback):
    """Set the learning rate of each epoch, and record it in the history as ``lr``.

    ``"cosine"`` rises over the first tenth of the epochs and then decays towards 0.
    ``"plateau"`` halves the rate after 10 epochs without a lower training loss, down to
    1e-6. None keeps the rate constant.
    """

    def __init__(self, schedule: str | None) -> None:
        self.schedule = schedule

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        if self.schedule == "plateau":
            self.plateau_ = torch.optim.lr_scheduler.ReduceLROnPlateau(
                net.optimizer_, factor=0.5, patience=10, min_lr=1e-6
            )

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        if self.schedule == "cosine":
            n_completed = len(net.history) - 1
            warm_up = min(1, 10 * (n_completed + 1) / net.max_epochs)
            decay = (1 + math.cos(math.pi * n_completed / net.max_epochs)) / 2
            for group in net.optimizer_.param_groups:
                group["lr"] = net.lr * warm_up * decay
        net.history.record("lr", float(net.optimizer_.param_groups[0]["lr"]))

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        if self.schedule == "plateau":
            self.plateau_.step(net.history[-1]["train_loss"])


class RestoreBest(Callback):
    """Restore the weights and buffers of the epoch with the lowest `monitor` in the history."""

    def __init__(self, monitor: str) -> None:
        self.monitor = monitor

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.min_loss_ = math.inf

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        loss = net.history[-1][self.monitor]
        if loss < self.min_loss_:
            self.min_loss_ = loss
            self.best_ = {name: value.clone() for name, value in net.module_.state_dict().items()}

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        if self.min_loss_ < math.inf:
            net.module_.load_state_dict(self.best_)


class EpochBar(Callback):
    """Show a progress bar over the epochs, with the latest losses."""

    def __init__(self, description: str) -> None:
        self.description = description

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.bar_ = tqdm(total=net.max_epochs, desc=self.description, unit="epoch")

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        row = net.history[-1]
        self.bar_.set_postfix({key: row[key] for key in row if key.endswith("_loss")}, False)
        self.bar_.update()

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self.bar_.close()
