"""Fitting a model on every fold, with the true targets and with permuted ones."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from ..base._estimator import GraphStep, SeriesTransformer
from ..base._predictor import BasePredictor
from ..compose._groups import fit_with_groups
from ..compose._structure import flatten_steps, get_leading_steps
from ..training._splits import Fold
from ..utils._cache import FitCache
from ..utils._description import is_defined_in
from ..ztime._streams import FDSReducer
from ..ztime._transformer import ZTimeTransformer
from ._labellings import Labelling
from ._metrics import Metric, Predictions
from ._study import Study
from ._study_targets import Outputs

Callback = Callable[[], Any]


def predict_folds(
    template: Any, study: Study, metrics: list[Metric], on_fit: Callback
) -> Predictions:
    """Fit a clone of `template` on each fold, and return the models and their outputs."""
    codes, models = study.targets.codes, []
    for train, _ in study.folds:
        models.append(
            _fit_clone(template, study.select_cases(train, template), study, codes, train)
        )
        on_fit()
    methods = _select_methods(models, metrics)
    if all(hasattr(model, "predict_proba") for model in models):
        methods.add("predict_proba")
    outputs = [
        _compute_outputs(model, study.select_cases(test, template), study, methods)
        for model, (_, test) in zip(models, study.folds, strict=True)
    ]
    return Predictions(study, Labelling(codes, study.folds), _concatenate_outputs(outputs), models)


def predict_permutations(
    template: Any,
    observed: Predictions,
    labellings: list[Labelling],
    metrics: list[Metric],
    on_fit: Callback,
) -> Iterator[Predictions]:
    """Yield the predictions for each labelling. Equal folds share the work that ignores `y`."""
    study, methods = observed.study, _select_methods(observed.models or [], metrics)
    needs_models = any(metric.needs_models for metric in metrics)
    # A callable scorer needs the fitted models, so only one labelling's models are kept in memory.
    for batch in [[labelling] for labelling in labellings] if needs_models else [labellings]:
        fold_uses = defaultdict(list)
        for index, labelling in enumerate(batch):
            for number, (train, test) in enumerate(labelling.folds):
                fold_uses[hash(train.tobytes()), hash(test.tobytes())].append((index, number))
        outputs: list[list[Any]] = [[None] * len(labelling.folds) for labelling in batch]
        models: list[Any] = [None] * len(study.folds)
        for uses in fold_uses.values():
            train, test = fold = batch[uses[0][0]].folds[uses[0][1]]
            suffix, X_train, X_test = _apply_shared_steps(template, study, fold, not needs_models)
            cache = FitCache() if len(uses) > 1 else None
            for index, number in uses:
                codes = batch[index].codes
                # The fits with the true targets have already issued any warnings.
                with warnings.catch_warnings(action="ignore"):
                    if len(np.unique(codes[train])) == 1:
                        model = None
                        output = study.targets.make_constant_outputs(codes[train[0]], len(test))
                    else:
                        model = _fit_clone(suffix, X_train, study, codes, train, cache)
                        output = _compute_outputs(model, X_test, study, methods)
                outputs[index][number] = output
                if needs_models:
                    models[number] = model
                on_fit()
        for labelling, fold_outputs in zip(batch, outputs, strict=True):
            yield Predictions(study, labelling, _concatenate_outputs(fold_outputs), models)


def _select_methods(models: list[Any], metrics: list[Metric]) -> set[str]:
    """Return "predict" and, for each metric, the first of its methods that all models have."""
    methods = {"predict"}
    for metric in metrics:
        available = [m for m in metric.methods if all(hasattr(model, m) for model in models)]
        if not available:
            raise ValueError(
                f"metric={metric.name!r} requires the method {' or '.join(metric.methods)}, which"
                f" {type(models[0]).__name__} does not have. Use a metric that scores the output of"
                " predict."
            )
        methods.add(available[0])
    return methods


def _fit_clone(
    template: Any,
    X: Any,
    study: Study,
    codes: np.ndarray,
    train: np.ndarray,
    cache: FitCache | None = None,
) -> Any:
    model = clone(template)
    if cache is not None and isinstance(final_step := flatten_steps(model)[-1], BasePredictor):
        final_step.fit_cache = cache
    groups = None if study.group_codes is None else study.group_codes[train]
    return fit_with_groups(model, X, study.targets.decode_targets(codes[train]), groups)


def _compute_outputs(model: Any, X: Any, study: Study, methods: set[str]) -> Outputs:
    return {method: study.targets.compute_output(model, method, X) for method in sorted(methods)}


def _concatenate_outputs(outputs: list[Outputs]) -> Outputs:
    methods = set.intersection(*map(set, outputs))
    return {method: np.concatenate([output[method] for output in outputs]) for method in methods}


def _apply_shared_steps(
    template: Any, study: Study, fold: Fold, allow_sharing: bool
) -> tuple[Any, Any, Any]:
    """Apply the leading steps that ignore `y`. Return the other steps, `X_train` and `X_test`."""
    X_train, X_test = (study.select_cases(indices, template) for indices in fold)
    for step in map(clone, get_leading_steps(template, _is_unsupervised) if allow_sharing else []):
        template = template[1:]
        with warnings.catch_warnings(action="ignore"):
            X_train, X_test = step.fit_transform(X_train), step.transform(X_test)
    return template, X_train, X_test


def _is_unsupervised(step: Any) -> bool:
    return (
        is_defined_in(step, "skgraphmts")
        and not hasattr(step, "transformer_or_function")
        and isinstance(step, GraphStep | SeriesTransformer | FDSReducer | ZTimeTransformer)
        and not get_tags(step).target_tags.required
        and getattr(step, "selector", None) is None
    )
