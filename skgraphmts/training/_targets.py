"""The `Target` protocol, through which models access `y`, and inference of the task from `y`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from sklearn.utils import get_tags

from ..data._labels import encode_labels, find_fractional_values
from ..utils._parameters import check_choice
from ._continuous_target import ContinuousTarget

TASKS = ("classification", "regression")


class Target(Protocol):
    """The validated targets of a set of cases."""

    #: Whether held-out scores are corrected for the shift of the mean in their folds.
    corrects_mean_shift: ClassVar[bool]

    @property
    def strata(self) -> np.ndarray:
        """An integer from 0 for each case, by which folds are stratified."""

    @property
    def sampling_strata(self) -> np.ndarray:
        """An integer from 0 for each case, by which subsamples retain the rare strata."""

    @property
    def matrix(self) -> np.ndarray:
        """The response matrix of a least-squares model, ``(n_cases, n_outputs)``."""

    @property
    def codes(self) -> np.ndarray:
        """An integer for each case; cases have equal codes if their targets are equal."""

    @property
    def levels(self) -> np.ndarray:
        """Each target discretised into classes, as integers ``(n_cases, n_targets)``."""

    @property
    def values(self) -> np.ndarray:
        """The targets in the format of `y` for another estimator's ``fit``."""

    def __getitem__(self, cases: Any) -> Self:
        """Return the targets at the indices `cases`."""


@dataclass(frozen=True)
class ClassTarget:
    """The `Target` of classification: the sorted classes, and each case's class index."""

    classes: np.ndarray
    codes: np.ndarray

    corrects_mean_shift: ClassVar[bool] = True

    @classmethod
    def from_y(cls, y: Any, n_cases: int, used: Any = slice(None)) -> "ClassTarget":
        """Validate all labels, and return the labels at the indices `used`."""
        classes, codes = encode_labels(y, n_cases)
        if len(codes := codes[used]) < n_cases:
            present, codes = np.unique(codes, return_inverse=True)
            if len(classes := classes[present]) < 2:
                raise ValueError(
                    f"sample_weight is non-zero for only one class, {classes.tolist()}; at least 2"
                    " are required."
                )
        return cls(classes, codes)

    @property
    def strata(self) -> np.ndarray:
        """The class index of each case."""
        return self.codes

    sampling_strata = strata

    @property
    def matrix(self) -> np.ndarray:
        """A column of ±1 for each class or, with two classes, only for the second."""
        columns = 2.0 * (self.codes[:, None] == np.arange(len(self.classes))) - 1
        return columns[:, 1:] if len(self.classes) == 2 else columns

    @property
    def levels(self) -> np.ndarray:
        """The class indices, as ``(n_cases, 1)``."""
        return self.codes[:, None]

    @property
    def values(self) -> np.ndarray:
        """The class label of each case."""
        return self.classes[self.codes]

    def __getitem__(self, cases: Any) -> "ClassTarget":
        return ClassTarget(self.classes, self.codes[cases])


def get_task_type(model: Any) -> str | None:
    """Return the task name from a model's tags, or None unless it is a classifier or regressor."""
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    return {"classifier": TASKS[0], "regressor": TASKS[1]}.get(get_tags(model).estimator_type)


def resolve_task(task: str, y: Any, recorded_task: str | None = None) -> str:
    """Return `task` or, for "auto", regression if `y` is non-integer or has several columns.

    For other numeric `y`, "auto" is `recorded_task` (the data's `SeriesInfo.task`) unless None.
    """
    check_choice("task", task, ["auto", *TASKS])
    if task != "auto":
        return task
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.dtype == object and all(isinstance(v, int | float | np.number) for v in values.flat):
        values = values.astype(float)
    if values.dtype.kind not in "iuf":
        return TASKS[0]
    if recorded_task == "regression":
        return recorded_task
    is_multi_output = values.ndim == 2 and values.shape[1] > 1 and not np.isin(values, (0, 1)).all()
    return TASKS[is_multi_output or len(find_fractional_values(values[np.isfinite(values)])) > 0]


def read_target(
    task: str, y: Any, n_cases: int, recorded_task: str | None = None
) -> ClassTarget | ContinuousTarget:
    """Validate `y` for a step that has the parameter `task`."""
    target_type = (ClassTarget, ContinuousTarget)[TASKS.index(resolve_task(task, y, recorded_task))]
    return target_type.from_y(y, n_cases)


def compute_target_basis(matrix: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return B such that ``((x @ B) ** 2).sum()`` is the variance of x that the targets explain.

    The explained variance is the between-class variance or, for continuous targets, the variance of
    x's regression on the targets.

    Examples
    --------
    >>> B = compute_target_basis(np.array([[-1.0], [-1], [1], [1]]))
    >>> float(np.square([0, 2, 4, 6] @ B).sum().round(9))
    4.0
    """
    fractions = (
        np.full(len(matrix), 1 / len(matrix)) if weights is None else weights / weights.sum()
    )
    roots = np.sqrt(fractions)[:, None]
    vectors, singular_values, _ = np.linalg.svd(
        roots * (matrix - fractions @ matrix), full_matrices=False
    )
    return roots * vectors * (singular_values > 1e-9)
