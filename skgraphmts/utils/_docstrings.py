"""Descriptions of parameters that several docstrings share."""

import inspect
import textwrap
from collections.abc import Callable
from string import Template
from typing import Any

_SHARED = {
    "X": """
        X : array-like of shape (n_cases, n_channels, n_timepoints), DataArray or Epochs
            Cases of unequal length are a list of 2D arrays. Labelled data also provides channel
            names, the sampling rate and groups.
        """,
    "supervision": """
        y : array-like of shape (n_cases,)
            Class labels, or continuous targets, which may have shape ``(n_cases, n_targets)``.
        groups : array-like of shape (n_cases,), optional
            Cases of one group, such as a subject, are held out together in the internal
            cross-validation. By default, the groups of labelled data.
        sample_weight : array-like of shape (n_cases,), optional
            Non-negative weights of the cases. A weight of 2 is equivalent to a duplicate case.
        """,
    "class_weight": """
        class_weight : dict, "balanced" or None, default=None
            Multiplies each class's probability before normalising. This shifts the decision
            thresholds and preserves the ranking of the cases. "balanced" treats all classes
            as equally frequent.
        """,
    "clip_wild": """
        clip_wild : bool, default=True
            Clip outlying targets that `X` does not predict on held-out cases, such as -9999, to the
            range of the inliers, and log a warning. If False, no target is clipped.
        """,
    "verbose": """
        verbose : int, default=0
            If not 0, show a progress bar during a chunked fit.
        """,
    "task": """
        task : {"auto", "classification", "regression"}, default="auto"
            The type of `y`. "auto" selects the task of the final estimator of the enclosing
            `Pipeline` or, without a pipeline task, the task in the metadata of `X`. If neither is
            set, `y` is a regression target only if it has non-integer values or several columns.
        """,
    "regression_attributes": """
        target_scale_ : TargetScale
            The ``center``, ``spread``, ``low`` and ``high`` of each training target.
        cv_score_ : float
            The R² of the held-out predictions, as the mean over the targets.
        """,
    "input_attributes": """
        n_channels_, n_timepoints_ : int
            The number of channels and the median length of the training cases.
        channel_names_in_ : ndarray of shape (n_channels,)
            Only if the training data had channel names. Input channels are matched by name.
        """,
}


def fill_doc[Documented](**sections: str) -> Callable[[Documented], Documented]:
    """Return a decorator that replaces each docstring line ``$name`` by that section."""

    def substitute_sections(documented: Any) -> Any:
        if documented.__doc__:  # Docstrings are absent under python -OO.
            texts = {k: textwrap.dedent(v).strip() for k, v in (_SHARED | sections).items()}
            documented.__doc__ = Template(inspect.cleandoc(documented.__doc__)).substitute(texts)
        return documented

    return substitute_sections
