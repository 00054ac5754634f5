"""Graph pipelines by key, under the default recipe or the paper's."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator, clone

from ..compose._pipeline import Pipeline
from ..training._targets import TASKS
from ..utils._parameters import check_choice, check_real

#: The public name of each key's class, and the arguments that the key implies. A model's name
#: gets the suffix Classifier or Regressor.
_STEPS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "nodes": {
        "raw": ("RawTransformer", {}),
        "de": ("DETransformer", {}),
        "psd": ("PSDTransformer", {}),
        "rocket": ("RocketTransformer", {}),
        "interval": ("IntervalTransformer", {}),
        "covariance": ("CovarianceTransformer", {}),
        "bands": ("BandCovarianceTransformer", {}),
        "evoked": ("EvokedTransformer", {}),
        "summary": ("SummaryTransformer", {}),
        "hjorth": ("HjorthTransformer", {}),
    },
    "edges": {
        "complete": ("CompleteAdjacency", {}),
        "pcc": ("PCCAdjacency", {}),
        "mi": ("MIAdjacency", {}),
        "adaptive": ("AdaptiveAdjacency", {}),
        "plv": ("PLVAdjacency", {}),
        "wpli": ("WPLIAdjacency", {}),
        "coherence": ("CoherenceAdjacency", {}),
        "granger": ("GrangerAdjacency", {}),
        "distance": ("DistanceAdjacency", {"positions": "standard_1005"}),
        "static": ("AdaptiveAdjacency", {"static": True}),
    },
    "model": {
        "chebnet": ("ChebNet", {}),
        "gcn": ("GCN", {}),
        "gat": ("GAT", {}),
        "megat": ("MEGAT", {}),
        "stgcn": ("STGCN", {}),
        "gin": ("PyG", {"conv": "gin"}),
        "sage": ("PyG", {"conv": "sage"}),
        "transformer": ("PyG", {"conv": "transformer"}),
        "ridge": ("GraphRidge", {}),
        "forest": ("GraphForest", {}),
    },
}

#: The keys of the paper's 3 x 4 x 5 variants.
PAPER_KEYS = {
    "nodes": ("raw", "de", "psd"),
    "edges": ("complete", "pcc", "mi", "adaptive"),
    "model": ("chebnet", "gcn", "gat", "megat", "stgcn"),
}

_PAPER_NETWORK = {
    "encoder": "linear",
    "hidden_dim": 128,
    "n_layers": 3,
    "dropout": 0.1,
    "input_noise": 0.0,
    "time_warp": 0.0,
    "readout": "mean",
    "edge_rows": False,
    "node_embedding": False,
    "layer_norm": False,
    "scale": None,
    "init": "glorot",
    "optimizer": "sgd",
    "lr": 1e-3,
    "momentum": 0.9,
    "weight_decay": 5e-4,
    # Not in the paper: without it, SGD overflows on large unscaled inputs, such as most PSDs.
    "max_grad_norm": 100.0,
    "schedule": "plateau",
    "label_smoothing": 0.0,
    "max_epochs": 200,
    "batch_size": 64,
    "restore_best": True,
}

#: Each recipe's parameter values, by key, where they differ from the constructors' defaults.
RECIPES: dict[str, dict[str, dict[str, Any]]] = {
    "default": {"psd": {"log": True}},
    "paper": {
        "de": {"spacing": "linear", "estimator": "spacing"},
        "chebnet": _PAPER_NETWORK | {"readout": "sum"},
        "gcn": _PAPER_NETWORK | {"readout": "sum"},
        "gat": _PAPER_NETWORK,
        "megat": _PAPER_NETWORK,
        **dict.fromkeys(["gin", "sage", "transformer"], _PAPER_NETWORK),
        "stgcn": _PAPER_NETWORK | {"time_pool": "mean", "max_length": 64, "block_norm": True},
    },
}


def _make_step(role: str, key: Any, recipe: str, sfreq: float | None, task: str) -> BaseEstimator:
    check_choice("task", task, TASKS)
    check_choice("recipe", recipe, RECIPES)
    check_real("sfreq", sfreq, brackets="()", optional=True)
    if isinstance(key, BaseEstimator):
        step = clone(key)
    else:
        check_choice(f"{role}, unless an estimator,", key, _STEPS[role])
        name, params = _STEPS[role][key]
        params = params | RECIPES[recipe].get(key, {})
        if role == "model":
            name += "Regressor" if task == "regression" else "Classifier"
        if task == "regression":
            params.pop("label_smoothing", None)
        # Looked up by name, so that only a network imports torch.
        step = getattr(import_module("..", __package__), name)(**params)
    if task == "regression" and step.get_params().get("task") == "auto":
        step.set_params(task=task)
    if step.get_params().get("sfreq", "absent") is None:
        step.set_params(sfreq=sfreq)
    if (recipe, key) == ("paper", "de") and sfreq is not None:
        step.set_params(fmin=1.0)
    return step


def _distribute_parameters(
    params: dict[str, Any], models: list[BaseEstimator], others: list[BaseEstimator]
) -> None:
    """Set each of `params` on the `models` that have it, and ``random_state`` on `others` too."""
    for name, value in params.items():
        steps = models + others if name == "random_state" else models
        receivers = [step for step in steps if name in step.get_params()]
        if not receivers and name != "random_state":
            model_names = ", ".join(type(model).__name__ for model in models)
            raise ValueError(f"{name!r} is not a parameter of {model_names}.")
        for step in receivers:
            step.set_params(**{name: value})


def make_graph_pipeline(
    nodes: str | BaseEstimator = "raw",
    edges: str | BaseEstimator = "pcc",
    model: str | BaseEstimator = "gat",
    *,
    recipe: str = "default",
    sfreq: float | None = None,
    task: str = "classification",
    **model_params: Any,
) -> Pipeline:
    """Build a pipeline with the steps ``nodes``, ``edges`` and ``model``.

    Parameters
    ----------
    nodes : str or estimator, default="raw"
        "raw", "de", "psd", "rocket", "interval", "summary", "covariance", "bands", "evoked" or
        "hjorth"; or a custom step, such as ``NodeTransformer(function)``.
    edges : str or estimator, default="pcc"
        "complete", "pcc", "mi", "plv", "wpli", "coherence", "granger", "adaptive", "static" or
        "distance", which needs standard electrode names; or a step such as
        ``PLVAdjacency(bands="eeg")``.
    model : str or estimator, default="gat"
        "chebnet", "gcn", "gat", "megat", "stgcn", "gin", "sage", "transformer", "ridge" or
        "forest".
    recipe : {"default", "paper"}, default="default"
        This package's parameter values, or the values of Yang et al., 2025.
    sfreq : float, optional
        The sampling rate in Hz, for the steps that take one.
    task : {"classification", "regression"}, default="classification"
        Whether a key of `model` names a classifier or a regressor.
    **model_params
        Parameters of the model, which override the recipe's. ``random_state`` is set on every step
        that has this parameter.

    Examples
    --------
    >>> make_graph_pipeline("de", "pcc", "gcn", lr=0.01)
    Pipeline(steps=[('nodes', DETransformer()), ('edges', PCCAdjacency()),
                    ('model', GCNClassifier(lr=0.01))])
    """
    keys = {"nodes": nodes, "edges": edges, "model": model}
    pipeline = Pipeline(
        [(role, _make_step(role, key, recipe, sfreq, task)) for role, key in keys.items()]
    )
    _distribute_parameters(
        model_params, [pipeline["model"]], [pipeline["nodes"], pipeline["edges"]]
    )
    return pipeline


def variant_grid(
    *,
    nodes: Sequence[str | BaseEstimator] = PAPER_KEYS["nodes"],
    edges: Sequence[str | BaseEstimator] = PAPER_KEYS["edges"],
    model: Sequence[str | BaseEstimator] = PAPER_KEYS["model"],
    recipe: str = "default",
    sfreq: float | None = None,
    task: str = "classification",
    **model_params: Any,
) -> dict[str, list[BaseEstimator]]:
    """Build a parameter grid for `make_graph_pipeline`: by default, the paper's 60 variants.

    A grid replaces whole steps, so pass `recipe` and `model_params` to this function instead of
    `make_graph_pipeline`.

    Parameters
    ----------
    nodes, edges, model : list of str or of estimators
        The steps to search, as in `make_graph_pipeline`.
    recipe, sfreq, task
        As in `make_graph_pipeline`.
    **model_params
        Each parameter is set on the models that define it, and at least one model must define it.

    Examples
    --------
    >>> from sklearn.model_selection import ParameterGrid
    >>> len(ParameterGrid(variant_grid())), len(ParameterGrid(variant_grid(model=["gcn"])))
    (60, 12)
    """
    grid = {
        role: [
            _make_step(role, k, recipe, sfreq, task)
            for k in ([keys] if isinstance(keys, str) else keys)
        ]
        for role, keys in {"nodes": nodes, "edges": edges, "model": model}.items()
    }
    _distribute_parameters(model_params, grid["model"], grid["nodes"] + grid["edges"])
    return grid
