"""The explained quantity of each case: its class, or the sign of its target minus the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data._labels import find_label_indices
from ..training._continuous_target import ContinuousTarget
from ..uncertainty._calibration import expand_binary_scores, flatten_binary_scores

_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class ExplainedClasses:
    """A classifier's `classes` and, if `y` was passed, each case's class index as `labels`."""

    classes: np.ndarray
    labels: np.ndarray | None = None

    #: The name of a regressor's explained target, and its training mean.
    output = baseline = None

    @classmethod
    def from_labels(cls, model: Any, y: Any, n_cases: int) -> "ExplainedClasses":
        """Validate `y` and encode it as indices into ``model.classes_``."""
        classes = np.asarray(model.classes_)
        return cls(classes, None if y is None else find_label_indices(y, classes, n_cases))

    def get_codes(self, predictions: np.ndarray, cases: slice = slice(None)) -> np.ndarray:
        """Return the index in `classes` of each case's label (its prediction without `y`)."""
        return self._encode_predictions(predictions) if self.labels is None else self.labels[cases]

    def _encode_predictions(self, predictions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, predictions)

    def get_contrast_rows(self, codes: np.ndarray) -> np.ndarray:
        """Return the rows of the model's ``contrasts`` that correspond to `codes`."""
        return codes

    def get_signs(self, codes: np.ndarray) -> np.ndarray:
        """Return the factors that convert contributions towards `codes` to reported values."""
        return np.ones(len(codes))

    def select_predictions(self, predicted: np.ndarray) -> np.ndarray:
        """Return the explained output of a model's predictions."""
        return predicted

    def get_linear_rows(self, coef: np.ndarray) -> slice | None:
        """Return the rows of `coef` to explain, or None if there is not one per class."""
        return (
            slice(None)
            if len(coef) == (len(self.classes) if len(self.classes) > 2 else 1)
            else None
        )

    def predict_from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the predictions of a linear model, given the scores of its `get_linear_rows`."""
        return self.classes[expand_binary_scores(flatten_binary_scores(scores)).argmax(axis=1)]

    def compute_scores(self, model: Any, X: Any, *, linear: bool = False) -> np.ndarray:
        """Return the model's score for each of `classes`, centred over the classes."""
        if hasattr(model, "predict_proba") and not linear:
            scores = np.log(np.maximum(model.predict_proba(X), _MIN_PROBABILITY))
        elif hasattr(model, "decision_function"):
            scores = expand_binary_scores(model.decision_function(X))
        else:
            scores = model.predict(X)[:, None] == self.classes
        return scores - scores.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class ExplainedSigns(ExplainedClasses):
    """One target of a regressor, with the classes "below" and "above" its `baseline`."""

    column: int = 0
    output: Any = None
    baseline: Any = None

    @classmethod
    def from_target(
        cls, model: Any, predict: Any, y: Any, n_cases: int, output: Any
    ) -> "ExplainedSigns":
        """Validate `y` and `output`. The baseline is the training mean or the mean prediction."""
        scale = (
            getattr(model, "target_scale_", None)
            or ContinuousTarget.from_y(predict(), n_cases).scale
        )
        names = scale.labels
        if output is not None and output not in names and output not in range(len(names)):
            raise ValueError(
                f"output must be one of {names} or an index into them, got {output!r}."
            )
        column = names.index(output) if output in names else int(output or 0)
        baseline, labels = float(scale.center[column]), None
        if y is not None:
            target = ContinuousTarget.from_y(y, n_cases)
            if target.values.shape[1] != len(names):
                raise ValueError(
                    f"y has {target.values.shape[1]} columns, but the model predicts {names}."
                )
            y_names = target.scale.labels
            y_column = y_names.index(names[column]) if sorted(y_names) == sorted(names) else column
            labels = (target.values[:, y_column] > baseline).astype(np.intp)
        return cls(np.array(["below", "above"]), labels, column, names[column], baseline)

    def _encode_predictions(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions > self.baseline).astype(np.intp)

    def get_contrast_rows(self, codes: np.ndarray) -> np.ndarray:
        """Return the rows of the model's ``contrasts`` that correspond to `codes`."""
        return 2 * self.column + codes

    def get_signs(self, codes: np.ndarray) -> np.ndarray:
        """Return -1 for "below", so that a reported contribution is a change of the prediction."""
        return 2.0 * codes - 1

    def select_predictions(self, predicted: np.ndarray) -> np.ndarray:
        """Return the explained column."""
        return np.reshape(predicted, (len(predicted), -1))[:, self.column]

    def get_linear_rows(self, coef: np.ndarray) -> slice:
        """Return the explained target's row."""
        return slice(self.column, self.column + 1)

    def predict_from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the single column of `scores`."""
        return scores[:, 0]

    def compute_scores(self, model: Any, X: Any, *, linear: bool = False) -> np.ndarray:
        """Return the columns ``[-prediction, prediction]``."""
        return expand_binary_scores(self.select_predictions(model.predict(X)).astype(float))
