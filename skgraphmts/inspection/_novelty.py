"""The distance of new cases from a model's training data."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..base._estimator import GraphStep, SeriesEstimator
from ..compose._adapters import as_plain, supports_labelled_input
from ..compose._structure import expand_steps
from ._context import ExplanationContext


def novelty(model: Any, X: Any) -> pd.DataFrame:
    """Measure each case's distance from the model's training data, and the channel that causes it.

    A case is compared with its nearest training case by each channel's level, amplitude and
    roughness. Its novelty is the fraction of training cases whose distance to their nearest
    neighbour in another group is smaller. It is about uniform on the training distribution, and
    near 1 for a constant channel, other units or values far out of range. It is also high for a
    new type of subject, a more severe fault, or a change in channels that the model does not use,
    none of which lowers the confidence of ``predict_proba``.

    Parameters
    ----------
    model : fitted classifier, regressor, pipeline or search
        For an ensemble, the first member is used.
    X : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
        Any input of the model's ``predict``.

    Returns
    -------
    pandas.DataFrame
        A row for each case, with its ``novelty`` in [0, 1] and the ``channel`` with the largest
        contribution to the distance. The channel is missing if an earlier custom step mixes
        channels.

    Examples
    --------
    >>> from skgraphmts import AutoGraphClassifier, load_dataset
    >>> X, y, X_test, _ = load_dataset("BasicMotions")
    >>> X_test[0, 4] = 0.5  # A frozen sensor.
    >>> novelty(AutoGraphClassifier().fit(X, y), X_test[:1]).round(2)
          novelty    channel
    case
    0         1.0  channel 4
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"model, the first argument, must be a fitted estimator, got {model!r}.")
    check_is_fitted(model)
    initial_context, X = ExplanationContext.from_input(model, X)
    context: ExplanationContext | None = initial_context
    steps, is_batch = expand_steps(model, first_member=True), False
    while steps and not (isinstance(steps[0], SeriesEstimator) and hasattr(steps[0], "profile_")):
        step = steps.pop(0)
        if not steps:
            break
        if is_batch or isinstance(step, GraphStep) or hasattr(step, "segments_"):
            is_batch = True  # Steps that return a batch do not modify its series.
        elif context is not None:
            context, X = context.apply_step(step, X)
        else:
            X = step.transform(X if supports_labelled_input(step) else as_plain(X))
    if not steps:
        raise TypeError(
            f"{type(model).__name__} has no step that measures novelty. model must contain a"
            " skgraphmts classifier or regressor of series, or a ZTimeTransformer."
        )
    if steps[0].profile_ is None:
        raise ValueError(
            f"model ({type(model).__name__}) was saved by a release that did not measure novelty:"
            " profile_ is None. Refit it on its training data, and save it again."
        )
    scores, channels = steps[0].profile_.compute_novelty(steps[0].read_series(X))
    names = None if context is None else context.selected_names[channels]
    case_ids = initial_context.info.ids
    index = pd.Index(range(len(scores)) if case_ids is None else case_ids, name="case")
    return pd.DataFrame({"novelty": scores, "channel": names}, index)
