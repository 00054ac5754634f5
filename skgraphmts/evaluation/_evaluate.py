"""Cross-validation by group, with an interval and a permutation test."""

import sys
from collections.abc import Mapping
from typing import Any

from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from ..data._graph_batch import GraphBatch
from ..data._segment_batch import SegmentBatch
from ..training._targets import get_task_type
from ..utils._parameters import check_integer
from ._base import BaseEvaluation
from ._classification import Evaluation
from ._comparison import Comparison
from ._folds import predict_folds, predict_permutations
from ._labellings import draw_labellings
from ._metrics import read_metrics
from ._regression import RegressionEvaluation
from ._study import read_study

_RESULT_TYPES: dict[str | None, type[BaseEvaluation]] = {
    "classification": Evaluation,
    "regression": RegressionEvaluation,
}


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 0,
    *,
    metric: Any = None,
    random_state: Any = 0,
    progress: bool | None = None,
) -> Any:
    """Cross-validate a model on whole groups, with an interval and a test against chance.

    Parameters
    ----------
    model : classifier or regressor, or dict of either by name
        Estimators of any library are supported. All models get the same folds and the same
        permutations.
    X : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
    y : array-like of shape (n_cases,), or (n_cases, n_targets) for regressors
    groups : array-like of shape (n_cases,), optional
        The group of each case, such as its subject; by default the groups in the metadata of `X`.
        Each group is held out whole, by the splitter and by any validation within the model.
    cv : int or splitter, optional
        By default `SeriesKFold` with five folds, or with one fold per group if there are three or
        four groups. An integer sets the number of folds. ``SeriesKFold(forward=True)`` validates
        forward in time.
    n_permutations : int, default=0
        The number of permuted labellings for ``p_value``. Targets are exchanged among the groups
        and among each group's recordings. Within a recording, runs of one label are reordered
        whole, and continuous targets are rotated in time. Cases without groups, recordings or
        times are shuffled individually.
    metric : str, callable, or list or dict of these, optional
        Any scorer of scikit-learn: a name, a result of `sklearn.metrics.make_scorer`, or a function
        ``scorer(estimator, X, y)``. Regressors also take "rmse" and "mae". The first metric gives
        ``score``, and all metrics are in ``scores``. The default is "accuracy", followed by
        balanced accuracy and AUC if one class has at least three times the cases of another. For
        regressors it is "rmse", or "r2" for several targets.
    random_state : int, RandomState or None, default=0
        Seeds the permutations.
    progress : bool, optional
        Show a progress bar; by default in a terminal or a notebook.

    Returns
    -------
    Evaluation, RegressionEvaluation or Comparison
        A `skgraphmts.inspection.Evaluation`, a `skgraphmts.inspection.RegressionEvaluation` or, for
        a dict, a `skgraphmts.inspection.Comparison`. Each prints as a summary, and has ``plot``.

    References
    ----------
    Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.

    Examples
    --------
    >>> import numpy as np
    >>> from skgraphmts import make_coupled_channels, make_graph_pipeline
    >>> X, y = make_coupled_channels(120, n_classes=2, random_state=0)
    >>> model = make_graph_pipeline("de", "pcc", "ridge")
    >>> result = evaluate(model, X, y, groups=np.arange(120) // 12, n_permutations=19)
    >>> result.score, result.p_value
    (1.0, 0.05)
    """
    models = dict(model) if isinstance(model, Mapping) else {None: model}
    templates = list(models.values())
    tasks = set(map(get_task_type, templates))
    if len(tasks) != 1 or None in tasks:
        raise TypeError(
            "model, the first argument, must be a classifier, a regressor, or a dict of models"
            f" of one task type, got {model!r}."
        )
    result_type = _RESULT_TYPES[tasks.pop()]
    if isinstance(X, GraphBatch | SegmentBatch):
        raise TypeError(
            f"X must be series, got {type(X).__name__}. Add the transformers to model as a"
            " Pipeline, and pass X.series."
        )
    check_integer("n_permutations", n_permutations, 0)
    study = read_study(X, y, groups, cv, result_type._targets_type)
    if metric is None:
        metric = result_type._get_default_metrics(study, templates)
    metrics = read_metrics(metric, templates[0], result_type._error_names)
    labellings = draw_labellings(study, n_permutations, check_random_state(random_state))

    is_shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    total = len(models) * len(study.folds) * (1 + len(labellings))
    results: dict[Any, Any] = {}
    with tqdm(total=total, desc="evaluate", unit="fit", leave=False, disable=not is_shown) as bar:
        for name, template in models.items():
            observed = predict_folds(template, study, metrics, bar.update)
            permuted = predict_permutations(template, observed, labellings, metrics, bar.update)
            results[name] = result_type(observed, metrics, permuted, n_permutations)
    return Comparison(results) if isinstance(model, Mapping) else results[None]
