"""The skorch net, whose training loop does not synchronise with the device within an epoch."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNet, NeuralNetClassifier, NeuralNetRegressor
from skorch.callbacks import Callback, EarlyStopping, EpochTimer
from skorch.exceptions import SkorchException
from skorch.utils import TeeGenerator
from torch import Tensor, nn

from ._capture import CapturedSteps
from ._datasets import WEIGHTS, Batch, Batches, PreparedDataset, TensorCases
from ._inputs import GraphArrays
from ._memory import compute_micro_batch_size, estimate_case_bytes

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_grad_computed")


class GraphNet(NeuralNet):
    """Trains a `skgraphmts.nn.GraphNetwork` on `TensorCases`.

    Parameters
    ----------
    capture : bool
        Replay steps as CUDA graphs, unless a callback has a per-batch hook.
    max_grad_norm : float or None
        The norm at which gradients are clipped.

    Attributes
    ----------
    micro_batch_size : int
        The maximum number of cases in one pass, set by `move_to_device`. A larger batch is split,
        and its gradient is accumulated.
    """

    device: str
    micro_batch_size = 1
    _case_bytes: int | None = None

    def __init__(
        self,
        module: nn.Module,
        *,
        capture: bool,
        max_grad_norm: float | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(module, **kwargs)
        self.capture = capture
        self.max_grad_norm = max_grad_norm

    @property
    def _default_callbacks(self) -> list[tuple[str, Callback]]:
        return [("epoch_timer", EpochTimer())]

    def initialize_optimizer(self) -> Self:
        """Build the optimiser. Fused SGD needs momentum for all weights, even frozen ones."""
        super().initialize_optimizer()
        for group in self.optimizer_.param_groups:
            if group.get("fused") and group.get("momentum"):
                for weight in group["params"]:
                    self.optimizer_.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        return self

    def get_dataset(self, X: Any, y: Any = None) -> PreparedDataset:
        """Return `X`, which must be one of the datasets that callbacks receive."""
        if not isinstance(X, PreparedDataset):
            raise TypeError(
                f"net_ takes only the datasets that its callbacks receive, got {type(X).__name__}:"
                " the estimator, not net_, converts series to the network's inputs. Call predict,"
                " predict_proba, embed or fit on the estimator or on its pipeline instead."
            )
        return X

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> Iterator[Tensor]:
        """Yield the outputs for a dataset, or for the inputs of one batch."""
        is_batch = isinstance(X, Mapping) and isinstance(X.get("nodes"), Tensor)
        for batch in [(X, None)] if is_batch else self.get_iterator(self.get_dataset(X), training):
            was_training = self.module_.training
            outputs = self.evaluation_step(batch, training)
            self.module_.train(was_training)  # BatchScoring predicts between training steps.
            yield outputs.to(device)

    def infer(self, x: Mapping[str, Tensor]) -> Tensor:
        """Return the outputs for the inputs of a batch."""
        return self.module_(**{key: values for key, values in x.items() if key != WEIGHTS})

    def get_iterator(self, dataset: TensorCases, training: bool = False) -> Batches:
        """Return the batches of one epoch, shuffled for training."""
        size = self.batch_size if training else self.micro_batch_size
        return Batches(dataset, size, torch.device(self.device), shuffle=training)

    def partial_fit(self, X: TensorCases, y: Any = None, **fit_params: Any) -> Self:
        """Train for `max_epochs`. Unlike skorch's method, this propagates KeyboardInterrupt."""
        if not self.initialized_:
            self.initialize()
        self._has_batch_hooks = any(
            getattr(type(callback), hook) is not getattr(Callback, hook)
            for _, callback in self.callbacks_
            for hook in _BATCH_HOOKS
        )
        self._captured = None
        if self.capture and not self._has_batch_hooks:
            self._captured = CapturedSteps(lambda b: self.train_step(b)["loss"], self.optimizer_)
        self._min_losses = {"train": math.inf, "valid": math.inf}
        self.notify("on_train_begin", X=X, y=y)
        try:
            self.fit_loop(X)
        except KeyboardInterrupt:
            # skorch's early stopping ends a fit by raising the same exception.
            stoppers = (cb for _, cb in self.callbacks_ if isinstance(cb, EarlyStopping))
            if not any(stopper.misses_ >= stopper.patience for stopper in stoppers):
                raise
        except (KeyError, SkorchException) as error:
            self._check_monitors(error)
            raise
        finally:
            self._captured = None
        self.notify("on_train_end", X=X, y=y)
        return self

    def _check_monitors(self, error: Exception) -> None:
        """Raise ValueError if `error` came from a callback whose `monitor` is not recorded."""
        keys = sorted(self.history[-1].keys() - {"batches"}) if self.history else []
        for _, callback in self.callbacks_:
            monitor = getattr(callback, "monitor", None)
            if isinstance(monitor, str) and monitor not in keys and monitor in str(error):
                raise ValueError(
                    f"{type(callback).__name__} monitors {monitor!r}, but the history has only"
                    f" {keys}. Set monitor to a recorded key, or record the metric with"
                    f" EpochScoring(scoring, name={monitor.removesuffix('_best')!r}) earlier in"
                    " callbacks."
                ) from error

    def run_single_epoch(
        self, iterator: Batches | None, training: bool, prefix: str, step_fn: Callable[..., Any]
    ) -> None:
        """Run all batches, and only then fetch their loss from the device."""
        if iterator is None:
            return
        loss = self.sum_losses(iterator, training, prefix, step_fn).item() / len(iterator.cases)
        if not math.isfinite(loss):
            raise ValueError(
                format_divergence_error(f"the loss is {loss} in epoch {len(self.history)}")
            )
        if not self._has_batch_hooks:
            # skorch's checkpoints expect a row for the last batch; this one aggregates all batches.
            self.history.new_batch()
            self.history.record_batch(f"{prefix}_loss", loss)
            self.history.record_batch(f"{prefix}_batch_size", len(iterator.cases))
        self.history.record(f"{prefix}_loss", loss)
        self.history.record(f"{prefix}_loss_best", loss < self._min_losses[prefix])
        self.history.record(f"{prefix}_batch_count", len(iterator))
        self._min_losses[prefix] = min(loss, self._min_losses[prefix])

    def sum_losses(
        self, batches: Batches, training: bool, prefix: str, step_fn: Callable[..., Any]
    ) -> Tensor:
        """Run all batches; return the sum of the cases' losses, on the device."""
        self.module_.train(training)
        captured = self._captured if training else None
        if captured:
            captured.begin_epoch(self.module_, self.criterion_)
        total = torch.zeros((), device=self.device)
        for batch in batches:
            if captured:
                loss = captured(batch)
            elif self._has_batch_hooks:
                loss = self._run_step_with_hooks(batch, training, prefix, step_fn)
            else:
                loss = step_fn(batch)["loss"]
            total.add_(loss, alpha=len(batch[1]))
        return total

    def _run_step_with_hooks(
        self, batch: Batch, training: bool, prefix: str, step_fn: Callable[..., Any]
    ) -> Tensor:
        self.notify("on_batch_begin", batch=batch, training=training)
        step = step_fn(batch)
        self.history.record_batch(f"{prefix}_loss", step["loss"].item())
        self.history.record_batch(f"{prefix}_batch_size", len(batch[1]))
        self.notify("on_batch_end", batch=batch, training=training, **step)
        return step["loss"]

    def _iter_micro_batches(self, batch: Batch) -> Iterator[Batch]:
        inputs, labels = batch
        if len(labels) <= self.micro_batch_size:
            yield batch
            return
        for start in range(0, len(labels), self.micro_batch_size):
            rows = slice(start, start + self.micro_batch_size)
            yield {key: values[rows] for key, values in inputs.items()}, labels[rows]

    def _compute_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        inputs, labels = batch
        logits = self.infer(inputs)
        return logits, self.criterion_(logits, labels, inputs.get(WEIGHTS))

    def train_step(self, batch: Batch) -> dict[str, Tensor]:
        """Update the weights from one batch; return its mean loss and its logits."""
        self.optimizer_.zero_grad()
        losses, logits = [], []
        for micro_batch in self._iter_micro_batches(batch):
            output, loss = self._compute_loss(micro_batch)
            loss = loss / len(batch[1])
            loss.backward()
            losses.append(loss.detach())
            logits.append(output.detach())
        if self._has_batch_hooks:
            parameters = TeeGenerator(self.get_all_learnable_params())
            self.notify("on_grad_computed", named_parameters=parameters, batch=batch, training=True)
        if self.max_grad_norm is not None:
            weights = [
                weight for group in self.optimizer_.param_groups for weight in group["params"]
            ]
            nn.utils.clip_grad_norm_(weights, float(self.max_grad_norm))
        self.optimizer_.step()
        if len(losses) == 1:
            return {"loss": losses[0], "y_pred": logits[0]}
        return {"loss": torch.stack(losses).sum(), "y_pred": torch.cat(logits)}

    @torch.no_grad()
    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        """Return the mean loss and the logits of one batch."""
        logits, loss = self._compute_loss(batch)
        return {"loss": loss / len(logits), "y_pred": logits}

    def release_training_state(self) -> None:
        """Free the state that only training needs: data, gradients and the optimiser's state."""
        self.module_.eval().zero_grad()
        self.criterion_.cpu()
        self.__dict__.update(train_split=None, optimizer_=None, callbacks=None, callbacks_=[])

    def move_to_device(self, device: torch.device, arrays: GraphArrays) -> int:
        """Move the network to a device, and return the micro-batch size that fits its memory now.

        The memory that one case needs is measured once, on the first case of `arrays`.
        """
        if self.device != str(device) or self._case_bytes is None:
            with torch.inference_mode(False), torch.enable_grad():
                network = self.module.to(device)
                case = next(arrays.iter_prepared(network, np.arange(1), device, 1))
                self._case_bytes, self.device = estimate_case_bytes(network, case), str(device)
        self.micro_batch_size = compute_micro_batch_size(self._case_bytes, device)
        return self.micro_batch_size


class ClassifierNet(GraphNet, NeuralNetClassifier):
    """A `GraphNet` whose outputs are logits."""

    def __init__(self, module: Any, **kwargs: Any) -> None:
        defaults: dict[str, Any] = {
            "classes": np.arange(module.shape.n_classes),
            "predict_nonlinearity": partial(torch.softmax, dim=-1),
        }
        super().__init__(module, **defaults | kwargs)


class RegressorNet(GraphNet, NeuralNetRegressor):
    """A `GraphNet` whose outputs are standardised targets."""

    def __init__(self, module: Any, **kwargs: Any) -> None:
        kwargs.setdefault("predict_nonlinearity", None)
        super().__init__(module, **kwargs)


def format_divergence_error(symptom: str) -> str:
    """Return the error message for a fit with a non-finite loss or output."""
    return (
        f"Training diverged: {symptom}. Lower lr, set max_grad_norm, or standardise the inputs"
        " with scale='feature' if scale is None."
    )
