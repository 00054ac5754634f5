"""Model-agnostic explanations by channel permutation."""

from typing import Any

import numpy as np

from ..compose._adapters import supports_labelled_input
from ..data._reading import read_series, wrap_like_input
from ..data._series import resample_series
from ._context import ExplanationContext
from ._explanation import Explanation, make_channel_table

_N_SHUFFLES = 3


def explain_by_permutation(context: ExplanationContext, model: Any, cases: Any) -> Explanation:
    """Measure the decrease of each case's score when a channel is permuted across cases.

    A constant channel would be a biased baseline, because its spectrum is an outlier.
    """
    series, info = read_series(cases, allow_gaps=True)
    X = series.copy() if isinstance(series, np.ndarray) else [case.copy() for case in series]
    model_input = wrap_like_input(X, info) if supports_labelled_input(model) else X  # A view of X.
    predictions = context.explained.select_predictions(model.predict(model_input))
    score_index = np.arange(len(X)), context.explained.get_codes(predictions)
    if len(set(score_index[1])) < 2:
        raise ValueError(
            f"{type(model).__name__} is explained by permuting channels across cases, so X must"
            " contain cases of two classes, or both below and above the mean target; got"
            f" n_cases={len(X)} with one class. Pass more cases, and use to_frame(by='case')."
        )
    rng = np.random.default_rng(0)
    score_drops = np.repeat(
        context.explained.compute_scores(model, model_input)[score_index][:, None],
        len(context.selected_indices),
        axis=1,
    )
    for source_indices in (rng.permutation(len(X)) for _ in range(_N_SHUFFLES)):
        for channel in range(len(context.selected_indices)):
            for case, source in zip(X, source_indices, strict=True):
                replacement = resample_series(series[source][None, [channel]], case.shape[1])
                case[channel] = replacement[0, 0]
            scores = context.explained.compute_scores(model, model_input)[score_index]
            score_drops[:, channel] -= scores / _N_SHUFFLES
            for case, original in zip(X, series, strict=True):
                case[channel] = original[channel]
    return Explanation(context, predictions, {"channels": make_channel_table(context, score_drops)})
