"""A stub classifier that logs or fails on demand, and a reader of result directories."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import threadpool_info


def read_predictions(out):
    """Return the prediction rows of each result file in `out`, by relative path."""
    paths = Path(out).rglob("*.csv")
    return {str(path.relative_to(out)): path.read_text().splitlines()[3:] for path in paths}


@dataclass(eq=False)
class StubClassifier(ClassifierMixin, BaseEstimator):
    """Predicts at random. `fit` performs `action`, and writes a file to the directory `log`."""

    action: str = ""
    log: str = ""
    random_state: int | None = None

    def fit(self, X, y, groups=None):
        if self.log:
            threads = max(pool["num_threads"] for pool in threadpool_info())
            log_file = Path(self.log) / f"{os.getpid()}-{time.time_ns()}"
            log_file.write_text(f"{threads} {None if groups is None else len(set(groups))}")
        if self.action == "exit":
            raise SystemExit
        if self.action == "raise":
            raise RuntimeError("<i>boom</i>")
        time.sleep(0.05 * (self.action == "sleep"))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        return np.random.default_rng(self.random_state).dirichlet([1] * len(self.classes_), len(X))
