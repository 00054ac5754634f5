"""`explain`, which dispatches on the protocols that a model implements."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from ..base._estimator import GraphStep
from ..base._protocols import GraphModel
from ..compose._adapters import as_plain, supports_labelled_input
from ..compose._structure import expand_steps, flatten_steps
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._labels import check_case_order
from ..data._segment_batch import SegmentBatch
from ..data._validation import to_dense
from ..rules._rule import RuleSource
from ..utils._parameters import check_real
from ..ztime._head import is_linear_regressor
from ..ztime._table import PatternSource
from ._context import ExplanationContext
from ._explanation import Explanation
from ._graphs import GraphExplanation
from ._patterns import LinearTerms, PatternExplanation
from ._permutation import explain_by_permutation
from ._rules import RuleExplanation
from ._targets import ExplainedClasses, ExplainedSigns


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    channel_names: Any = None,
    *,
    sfreq: float | None = None,
    output: Any = None,
) -> Explanation:
    """Attribute a model's predictions for `X` to channels, edges, bands and patterns.

    Use held-out cases: on training cases, overfitted noise also gets a high importance.

    Parameters
    ----------
    model : fitted classifier, regressor, pipeline or search
    X : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
        Any input of the model's ``predict``, even one case. If `X` or the training data is
        labelled, the result uses the labelled data's channel names, seconds and units.
    y : array-like of shape (n_cases,), optional
        The class to explain in each case; by default the predicted class. With the true labels,
        the result shows what supports the correct class. For a regressor, the true targets.
    channel_names : list of str, optional
        One for each channel of `X`, if the data has no names.
    sfreq : float, optional
        The sampling rate, to label bands in Hz if neither the data nor the model's steps have one.
    output : str or int, optional
        Which of a regressor's several targets to explain, by name or index; by default the
        first.

    Returns
    -------
    Explanation
        A `skgraphmts.inspection.GraphExplanation`, `skgraphmts.inspection.PatternExplanation` or
        `skgraphmts.inspection.RuleExplanation`. Any other model gets channel importances only,
        from permuting each channel across the cases; `X` then needs two classes.

    Examples
    --------
    >>> from skgraphmts import AutoGraphClassifier, make_coupled_channels
    >>> X, y = make_coupled_channels(100, n_channels=4, n_classes=2, random_state=0)
    >>> model = AutoGraphClassifier().fit(X[:60], y[:60])
    >>> explanation = explain(model, X[60:], y[60:], ["C3", "C4", "O1", "O2"])
    >>> sorted(explanation.to_frame("edges").index[:2])
    [('C3', 'C4'), ('O1', 'O2')]
    """
    if not (isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))):
        raise TypeError(
            f"model must be a classifier or a regressor, or a pipeline or search, got {model!r}."
        )
    check_is_fitted(model)
    check_real("sfreq", sfreq, brackets="()", optional=True)
    context, X = ExplanationContext.from_input(model, X, channel_names, sfreq)
    steps = flatten_steps(model, fitted=True)
    check_case_order(y, context.info.ids, "y")
    explained: ExplainedClasses
    if is_regressor(model):
        predict = partial(model.predict, X if supports_labelled_input(model) else as_plain(X))
        explained = ExplainedSigns.from_target(steps[-1], predict, y, len(context.series), output)
    elif output is not None:
        raise ValueError(f"output={output!r} applies only to regressors. For a classifier, pass y.")
    else:
        explained = ExplainedClasses.from_labels(steps[-1], y, len(context.series))
    context = replace(context, explained=explained)
    explanation = _explain_by_protocol(context, X, expand_steps(model))
    if explanation is None and isinstance(X, GraphBatch | SegmentBatch):
        raise TypeError(f"{type(model).__name__} requires series as X, got {type(X).__name__}.")
    return explanation or explain_by_permutation(context, model, X)


def _is_feature_step(step: Any) -> bool:
    return isinstance(step, GraphStep | PatternSource) or hasattr(step, "segments_")


def _explain_by_protocol(
    initial_context: ExplanationContext, X: Any, steps: list[Any]
) -> Explanation | None:
    """Return the explanation of a model whose steps follow the protocols, or None."""
    context: ExplanationContext | None = initial_context
    *steps, last = steps
    while context is not None and steps and not _is_feature_step(steps[0]):
        context, X = context.apply_step(steps.pop(0), X)
    if context is None:
        return None
    if isinstance(last, RuleSource) and not steps:
        return RuleExplanation(context, last, X)
    if isinstance(last, GraphModel):
        first: Any = [*steps, last][0]
        graphs = as_graph_batch(X, first.training_info, type(first).__name__)
        # The edges of single cases are computed on demand, when the model may have been refitted.
        return GraphExplanation(context, graphs, [*map(copy, steps)], copy(last))
    return _explain_patterns(context, X, steps, last)


def _explain_patterns(
    context: ExplanationContext, X: Any, steps: list[Any], head: Any
) -> Explanation | None:
    """Explain a linear `head` over pattern features. `head` may itself be the `PatternSource`."""
    sources = [i for i, step in enumerate([*steps, head]) if isinstance(step, PatternSource)]
    if not sources or not hasattr(head, "coef_"):
        return None
    source = [*steps, head][sources[0]]
    for step in steps[: sources[0]]:
        X = step.transform(X)
    table, (counts, values) = source.pattern_table(), source.pattern_values(X)
    typical = sparse.csr_matrix(table.mean_values, dtype=float)
    for step in steps[sources[0] + 1 :]:
        values, typical = step.transform(values), step.transform(typical)
        if hasattr(step, "get_support"):
            counts = counts[:, step.get_support()]
            table = replace(table, patterns=table.patterns[step.get_support()])
        if values.shape != counts.shape:
            return None  # The features are no longer patterns.
    coef = np.atleast_2d(to_dense(head.coef_))
    if (rows := context.explained.get_linear_rows(coef)) is None:
        return None
    values = values if sparse.issparse(values) else np.asarray(values)
    intercept = np.broadcast_to(head.intercept_, len(coef))
    terms = LinearTerms(counts, values, coef[rows], intercept[rows], to_dense(typical)[0])
    explanation = PatternExplanation(context, source.read_series(X), table, terms)
    # A head such as SVC has a row of weights for each pair of classes, and predicts by their vote.
    matches_head = head is source or (
        is_linear_regressor(head, values)
        if is_regressor(head)
        else np.array_equal(explanation.predictions, head.predict(values))
    )
    return explanation if matches_head else None
