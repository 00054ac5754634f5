"""Checks of the parameters that all networks share."""

from typing import Any

import torch
from skorch.callbacks import Callback, Checkpoint, EarlyStopping
from skorch.callbacks.scoring import ScoringBase

from ..nn import READOUTS
from ..utils._parameters import check_choice, check_flag, check_integer, check_real
from ._inputs import GraphArrays

OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}


def check_shared_parameters(model: Any) -> None:
    """Check the parameters of a `GNN`."""
    for name in ("hidden_dim", "n_layers", "batch_size", "patience"):
        check_integer(name, getattr(model, name))
    for name in ("dropout", "time_warp", "momentum"):
        check_real(name, getattr(model, name), 0, 1)
    for name in ("edge_rows", "node_embedding", "layer_norm", "restore_best"):
        check_flag(name, getattr(model, name))
    check_real("input_noise", model.input_noise)
    check_real("gain_noise", model.gain_noise)
    if not isinstance(model.encoder, torch.nn.Module):
        check_choice("encoder, unless a torch module,", model.encoder, ["auto", "linear", "conv"])
    if not (model.criterion is None or callable(model.criterion)):
        raise TypeError(f"criterion must be a torch loss or None, got {model.criterion!r}.")
    if model.lr != "auto":
        check_real("lr, unless 'auto',", model.lr, brackets="()")
    check_real("max_grad_norm", model.max_grad_norm, brackets="()", optional=True)
    check_real("validation_fraction", model.validation_fraction, 0, 1, optional=True)
    check_choice("readout", model.readout, READOUTS)
    check_choice("scale", model.scale, ["feature", "channel", None])
    check_choice("init", model.init, ["zero_head", "glorot"])
    check_choice("schedule", model.schedule, ["cosine", "plateau", None])
    if model.max_epochs != "auto":
        check_integer("max_epochs, unless 'auto',", model.max_epochs)
    if model.weight_decay != "auto":
        check_real("weight_decay, unless 'auto',", model.weight_decay)
    if not is_class_or_instance(model.optimizer, torch.optim.Optimizer) or not isinstance(
        model.optimizer, type
    ):
        check_choice("optimizer, unless a torch optimiser class,", model.optimizer, OPTIMIZERS)
    for callback in get_user_callbacks(model):
        monitor = getattr(callback, "monitor", None)
        if (
            str(monitor).startswith("valid_")
            and is_class_or_instance(callback, (EarlyStopping, Checkpoint))
            and not model.validation_fraction
        ):
            raise ValueError(
                f"{type(callback).__name__} monitors {monitor!r}, but no cases are held out with"
                f" validation_fraction={model.validation_fraction!r}. Set validation_fraction, or"
                " monitor 'train_loss'."
            )
        if isinstance(callback, ScoringBase) and not (
            callback.on_train or model.validation_fraction
        ):
            raise ValueError(
                f"{type(callback).__name__} scores the validation cases, but no cases are held out"
                f" with validation_fraction={model.validation_fraction!r}. Set validation_fraction,"
                " or pass on_train=True to the callback."
            )


def choose_encoder(encoder: Any, arrays: GraphArrays) -> Any:
    """Resolve "auto", and raise if `encoder` is "conv" but no features have a time axis."""
    if encoder == "auto":
        return "conv" if arrays.time_features else "linear"
    if encoder == "conv" and not arrays.time_features:
        raise ValueError(
            f"encoder='conv' convolves over time, but the node features {list(arrays.blocks)} have"
            " no time axis. Add RawTransformer, or use encoder='linear'."
        )
    return encoder


def get_user_callbacks(model: Any) -> list[Any]:
    """Return `model.callbacks` as a list, unpacking ``(name, callback)`` pairs."""
    items = [] if model.callbacks is None else model.callbacks
    if isinstance(items, list | tuple):
        callbacks = [item[-1] if isinstance(item, tuple) else item for item in items]
        if all(is_class_or_instance(callback, Callback) for callback in callbacks):
            return callbacks
    raise TypeError(f"callbacks must be a list of skorch callbacks, got {items!r}.")


def is_class_or_instance(value: Any, base: type | tuple[type, ...]) -> bool:
    """Return whether `value` is a subclass or an instance of `base`."""
    return issubclass(value if isinstance(value, type) else type(value), base)
