"""The targets of a study. Each task has one class, and both have the same interface."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data._labels import encode_labels
from ..training._continuous_target import ContinuousTarget, encode_continuous_target
from ..training._splits import Fold

#: The outputs of a model by the name of its method, with a row for each test case.
Outputs = dict[str, np.ndarray]


def find_run_starts(codes: np.ndarray) -> np.ndarray:
    """Return the index at which each run of equal codes starts."""
    return np.flatnonzero(np.diff(codes, prepend=-1))


@dataclass(frozen=True)
class ClassTargets:
    """The sorted `classes`, and each case's index into them as `codes`."""

    classes: np.ndarray
    codes: np.ndarray

    estimator_type, default_scorer = "classifier", "accuracy"
    is_stratified = True

    @classmethod
    def from_y(cls, y: Any, n_cases: int) -> "ClassTargets":
        """Validate and encode `y`."""
        return cls(*encode_labels(y, n_cases))

    def decode_targets(self, codes: np.ndarray) -> Any:
        """Return the labels of `codes`."""
        return self.classes[codes]

    def get_strata(self, codes: np.ndarray) -> np.ndarray:
        """Return the values by which folds are stratified."""
        return codes

    def normalize_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return an array that is equal for labellings that differ only in the class names."""
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        return first[inverse]

    def permute_sequence(self, codes: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        """Reorder the runs of a sequence, which preserves their lengths and the class counts."""
        starts = find_run_starts(codes)
        order = rng.permutation(len(starts))
        return codes[starts[order]].repeat(np.diff(starts, append=len(codes))[order])

    def compute_output(self, model: Any, method: str, X: Any) -> np.ndarray:
        """Call a method of `model`, and add columns for the classes that it was not fitted on."""
        output = np.asarray(getattr(model, method)(X))
        if method == "predict":
            return self.classes[np.searchsorted(self.classes, output.ravel())]
        if np.array_equal(model.classes_, self.classes):
            return output.astype(float)
        fill_value = 0.0 if method == "predict_proba" else -np.abs(output).max() - 1
        columns = np.full((len(output), len(self.classes)), fill_value)
        columns[:, np.searchsorted(self.classes, model.classes_)] = (
            np.column_stack([-output, output]) if output.ndim == 1 else output
        )
        return columns

    def make_constant_outputs(self, code: int, n_cases: int) -> Outputs:
        """Return the outputs of a model that always predicts the class `code`."""
        probabilities = np.zeros((n_cases, len(self.classes)))
        probabilities[:, code] = 1
        return {
            "predict": self.classes[np.full(n_cases, code)],
            "predict_proba": probabilities,
            "decision_function": probabilities[:, 1] if len(self.classes) == 2 else probabilities,
        }

    def make_baselines(self, codes: np.ndarray, folds: list[Fold]) -> list[Outputs]:
        """Return constant predictions of the largest and the smallest class, with the priors."""
        tested = np.concatenate([codes[test] for _, test in folds])
        counts = np.bincount(tested, minlength=len(self.classes))
        priors = {"predict_proba": np.tile(counts / len(tested), (len(tested), 1))}
        return [
            self.make_constant_outputs(code, len(tested)) | priors
            for code in np.argsort(counts)[[-1, 0]]
        ]


@dataclass(frozen=True)
class ContinuousTargets:
    """The distinct `values` or rows, each case's index into them as `codes`, and their `scale`."""

    values: np.ndarray
    codes: np.ndarray
    scale: Any

    estimator_type, default_scorer = "regressor", "r2"
    is_stratified = False

    @classmethod
    def from_y(cls, y: Any, n_cases: int) -> "ContinuousTargets":
        """Validate and encode `y`."""
        return cls(*encode_continuous_target(y, n_cases), ContinuousTarget.from_y(y, n_cases).scale)

    def decode_targets(self, codes: np.ndarray) -> Any:
        """Return the targets of `codes` in the format of `y`, with any column names."""
        values, names = self.values[codes], self.scale.names
        return values if names is None else pd.DataFrame(values, columns=names)

    def get_strata(self, codes: np.ndarray) -> np.ndarray:
        """Return one stratum for all cases."""
        return np.zeros_like(codes)

    def normalize_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return `codes`, since different values are different labellings."""
        return codes

    def permute_sequence(self, codes: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        """Rotate a sequence by whole runs and randomly reverse it, preserving autocorrelation."""
        return np.roll(codes, -rng.choice(find_run_starts(codes)))[:: rng.choice([1, -1])]

    def compute_output(self, model: Any, method: str, X: Any) -> np.ndarray:
        """Call a method of `model`, and return the result in the shape of `y`."""
        return np.asarray(getattr(model, method)(X), float).reshape(-1, *self.values.shape[1:])

    def make_constant_outputs(self, code: int, n_cases: int) -> Outputs:
        """Return the outputs of a model that always predicts ``values[code]``."""
        return {"predict": self.values[np.full(n_cases, code)]}

    def make_baselines(self, codes: np.ndarray, folds: list[Fold]) -> list[Outputs]:
        """Return the prediction of each fold's mean training target."""
        means = np.array([self.values[codes[train]].mean(axis=0) for train, _ in folds])
        return [{"predict": means.repeat([len(test) for _, test in folds], axis=0)}]


StudyTargets = ClassTargets | ContinuousTargets
