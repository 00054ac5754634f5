"""Resolution of model names and estimator instances to the estimator of each run."""

import copy
import difflib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from sklearn.base import clone

from ..compose._structure import iter_estimators
from ..edges import MIAdjacency
from ..ensemble._auto import AutoGraphClassifier, AutoGraphRegressor
from ..ensemble._recipes import PAPER_KEYS, make_graph_pipeline
from ..training._targets import TASKS, get_task_type
from ..utils._code_hash import hash_user_code
from ..utils._parameters import check_choice
from ..ztime._models import ZTimeClassifier, ZTimeRegressor
from ._fingerprint import describe_parameters

_BUILTIN_MODELS = {
    "auto": {"classification": AutoGraphClassifier, "regression": AutoGraphRegressor},
    "ztime": {"classification": ZTimeClassifier, "regression": ZTimeRegressor},
}
_ESTIMATOR_TYPES = {"classification": "classifier", "regression": "regressor"}


@dataclass(frozen=True)
class Model:
    """An estimator to clone for each run. A named graph pipeline also has a recipe and keys."""

    name: str
    template: Any
    is_named: bool = False
    recipe: str | None = None
    keys: tuple[str, ...] = ()

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The template's parameters as text."""
        return describe_parameters(self.template)

    @cached_property
    def code(self) -> dict[str, dict[str, str]]:
        """The hashes of the user-defined code in `template`, keyed by the Python cache tag."""
        return {sys.implementation.cache_tag: hash_user_code(self.template)}

    def build_estimator(
        self, seed: int | None, resample: int, sfreq: float | None, device: Any
    ) -> Any:
        """Return the estimator of a run. If `seed` is None, `resample` is the seed."""
        if self.recipe is None:
            estimator = clone(self.template)
        else:
            options: Any = {
                "recipe": self.recipe,
                "sfreq": sfreq,
                "task": get_task_type(self.template),
            }
            estimator = make_graph_pipeline(*self.keys, **options)
        for component in iter_estimators(estimator):
            # MIAdjacency's seed only breaks ties. It is kept, so all seeds can share the edges.
            overwrite = (self.is_named or seed is not None) and not isinstance(
                component, MIAdjacency
            )
            if _supports_seed(component) and (overwrite or component.random_state is None):
                component.random_state = resample if seed is None else seed
            if device != "auto" and isinstance(getattr(component, "device", None), str):
                component.device = device
        return estimator


def _supports_seed(component: Any) -> bool:
    # A splitter that does not shuffle also has a random_state, which must remain None.
    return hasattr(component, "random_state") and (
        hasattr(component, "get_params") or getattr(component, "shuffle", True)
    )


def seed_splitter(splitter: Any) -> Any:
    """Return a seeded copy of `splitter`, so that a rerun gets the same splits."""
    splitter = copy.deepcopy(splitter)
    if _supports_seed(splitter) and splitter.random_state is None:
        splitter.random_state = 0
    return splitter


def resolve_benchmark_task(estimators: Any, task: str | None) -> str:
    """Return `task`; by default regression if `estimators` has a regressor or its name."""
    check_choice("task", task, [None, *TASKS])
    sources = list(estimators.values()) if isinstance(estimators, Mapping) else estimators
    is_regression = any(
        str(source).lower().endswith("regressor")
        if isinstance(source, str)
        else get_task_type(source) == "regression"
        for source in (sources if isinstance(sources, list | tuple) else [sources])
    )
    return task or TASKS[is_regression]


def resolve_models(estimators: Any, recipe: str, task: str) -> list[Model]:
    """Convert `estimators`, a name, an estimator, or a list or dict of either, to models."""
    if isinstance(estimators, Mapping):
        models = [_make_model(name, source, recipe, task) for name, source in estimators.items()]
    else:
        is_single = isinstance(estimators, str) or hasattr(estimators, "fit")
        sources = [estimators] if is_single else estimators
        models = []
        for source in sources:
            if isinstance(source, str):
                # A model may be named twice, for example directly and through "paper60".
                existing_names = {model.name for model in models if model.is_named}
                models += [
                    model
                    for model in _resolve_model_name(source, recipe, task)
                    if model.name not in existing_names
                ]
            else:
                models.append(_make_model(type(source).__name__, source, recipe, task))
    if not models:
        raise ValueError("estimators is empty. Pass a name such as 'auto', or an estimator.")
    return models


def _make_model(name: str, source: Any, recipe: str, task: str) -> Model:
    if isinstance(source, str) and len(models := _resolve_model_name(source, recipe, task)) == 1:
        return replace(models[0], name=name)
    if get_task_type(source) != task:
        raise TypeError(
            f"estimators must be a list of names and {_ESTIMATOR_TYPES[task]}s, or a dict of"
            f" them by name, but contains {source!r}."
        )
    return Model(name, source)


def _resolve_model_name(name: str, recipe: str, task: str) -> list[Model]:
    key = name.lower()
    if key in _BUILTIN_MODELS:
        return [Model(key, _BUILTIN_MODELS[key][task](), True)]
    if key != "paper60" and key.count("-") != 2:
        baseline = _make_aeon_estimator(name, _ESTIMATOR_TYPES[task])
        return [Model(type(baseline).__name__, baseline, True)]
    variants = product(*PAPER_KEYS.values()) if key == "paper60" else [key.split("-")]
    try:
        return [
            Model(
                "-".join(keys),
                make_graph_pipeline(*keys, recipe=recipe, task=task),
                True,
                recipe,
                tuple(keys),
            )
            for keys in variants
        ]
    except ValueError as error:
        raise ValueError(f"The model {name!r} is not NODES-EDGES-NETWORK: {error}") from None


def _make_aeon_estimator(name: str, estimator_type: str) -> Any:
    from aeon.utils.discovery import all_estimators

    classes = dict(all_estimators(type_filter=estimator_type, include_sklearn=False))
    for class_name, cls in classes.items():
        if class_name.lower() in (name.lower(), f"{name.lower()}{estimator_type}"):
            try:
                return cls()
            except (ImportError, TypeError) as error:
                raise ValueError(
                    f"aeon's {class_name} cannot be built with its defaults: {error}"
                ) from error
    similar_names = difflib.get_close_matches(name, [*classes, *_BUILTIN_MODELS, "paper60"])
    hint = f" Similar names: {', '.join(similar_names)}." if similar_names else ""
    raise ValueError(
        f"The model {name!r} is unknown. In estimators, pass NODES-EDGES-NETWORK such as"
        f" de-pcc-gat, paper60, auto, ztime or an aeon {estimator_type}'s name.{hint}"
    )
