"""Building a network around any PyTorch Geometric convolution."""

import re
from collections.abc import Mapping
from functools import partial
from inspect import Parameter, signature
from typing import Any

from torch import nn

from ..nn import Architecture, GraphNetwork, GraphShape
from ..nn._pyg import PyGNetwork
from ..utils._parameters import check_choice

# isort: split
# `nn._pyg` must import PyG first: it applies the patch and silences an import warning.
from torch_geometric import nn as pyg

_SIZE_NAMES = ("in_channels", "out_channels", "channels")
_SIZE_SUFFIX = re.compile(r"(channels|features|dim|width)$")
_CONVS = {"gin": pyg.DenseGINConv, "sage": pyg.DenseSAGEConv, "transformer": pyg.TransformerConv}


def _get_constructor_parameters(layer_class: type) -> Mapping[str, Parameter]:
    """Return the parameters of a class, or of its base if it only forwards ``*args``."""
    for base in layer_class.__mro__:
        parameters = signature(base).parameters
        if not parameters or _list_named_parameters(parameters):
            return parameters
        if base is nn.Module:
            break
    return {}


def _list_named_parameters(parameters: Mapping[str, Parameter]) -> list[str]:
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return [name for name, parameter in parameters.items() if parameter.kind not in variadic]


def _find_size_parameters(
    layer_class: type, parameters: Mapping[str, Parameter], n_sizes: int
) -> list[str]:
    """Return the names of the constructor's parameters that take the layer's width."""
    names = _list_named_parameters(parameters)
    required = [name for name in names if parameters[name].default is Parameter.empty]
    if layer_class.__module__.startswith("torch_geometric."):
        return [name for name in required if name in _SIZE_NAMES]
    if sizes := [name for name in names if name in _SIZE_NAMES]:
        return sizes
    # Otherwise the class is called like a function, if it requires that many arguments.
    return (
        required[:2]
        if n_sizes == 2 and len(required) >= 2
        else [name for name in required if _SIZE_SUFFIX.search(name)]
    )


def _use_generic_propagate(layer: nn.Module) -> nn.Module:
    """Undo PyG's code generation for the user's classes in `layer`, and return `layer`.

    PyG generates ``propagate`` from a class's source, once for each class name. The generated code
    is incorrect for a class that has no source file, or that was redefined in a notebook.
    """
    for layer_class in {type(module) for module in layer.modules()}:
        generated_name = f"{layer_class.__module__}_{layer_class.__name__}_propagate"
        propagate = getattr(layer_class, "propagate", None)
        is_generated = getattr(propagate, "__module__", None) == generated_name
        if is_generated and not generated_name.startswith("torch_geometric."):
            layer_class.propagate = pyg.MessagePassing.propagate  # type: ignore[attr-defined]
    return layer


def _build_layer(
    source: Any, params: Mapping[str, Any] | None, n_sizes: int, width: int
) -> nn.Module:
    """Call the class `source` with its size parameters, or the function with `n_sizes` widths."""
    if not isinstance(source, type):
        return _use_generic_propagate(source(*[width] * n_sizes, **(params or {})))
    parameters = _get_constructor_parameters(source)
    arguments: dict[str, Any] = dict.fromkeys(
        _find_size_parameters(source, parameters, n_sizes), width
    )
    if "edge_dim" in parameters:
        arguments["edge_dim"] = 1
    if "nn" in parameters and n_sizes == 2:
        arguments["nn"] = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
    arguments |= params or {}
    layer = source(**arguments)
    if "edge_dim" in arguments:
        layer.edge_dim = arguments["edge_dim"]  # Not every layer stores its edge_dim.
    return _use_generic_propagate(layer)


def _check_layers(model: Any) -> None:
    if not callable(model.conv):
        check_choice("conv, unless a class or a callable,", model.conv, _CONVS)
    for name in ("conv", "pool"):
        source, params = getattr(model, name), getattr(model, f"{name}_params")
        if isinstance(source, nn.Module) or (
            name == "pool" and not (source is None or callable(source))
        ):
            raise TypeError(
                f"{name} must be a class or a function that builds a layer, got {source!r}."
            )
        if not isinstance(params, Mapping | None):
            raise TypeError(f"{name}_params must be a dict or None, got {params!r}.")


def make_pyg_network(model: Any, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
    """Build a `skgraphmts.nn.PyGNetwork` from the `conv` and `pool` parameters of `model`."""
    _check_layers(model)
    conv = _CONVS[model.conv] if isinstance(model.conv, str) else model.conv
    make_pool = (
        None if model.pool is None else partial(_build_layer, model.pool, model.pool_params, 1)
    )
    try:
        network = PyGNetwork(
            shape, architecture, partial(_build_layer, conv, model.conv_params, 2), make_pool
        )
        network.try_layers()
    except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"conv={model.conv!r} with pool={model.pool!r} failed with only node features and edges"
            " as input. A layer must be a torch module with forward(x, edge_index) or forward(x,"
            " adj). Pass additional constructor arguments in conv_params or pool_params, or pass a"
            f" factory function of (in_channels, out_channels). Cause: {error!r}"
        ) from error
    # Only these are verified not to synchronise with the device; sparse layers have dynamic shapes.
    network.capturable = model.pool is None and conv in (pyg.DenseGINConv, pyg.DenseSAGEConv)
    return network
