"""Conversion of stored runs to the results table."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from ..datasets import CATALOGUE
from ._files import Predictions, StoredRun, iter_result_paths, read_run

_TEXT_COLUMNS = ["model", "dataset", "dataset_type", "nodes", "edges", "network", "recipe"]
_TIME_COLUMNS = ["fit_time", "predict_time"]
#: The scores of each task. The report ranks by the first, which has no unit and is best at 1.
SCORES = {
    "classification": ["accuracy", "balanced_accuracy", "log_loss"],
    "regression": ["r2", "rmse", "mae"],
}
_METADATA_COLUMNS = ["error", "hardware", "versions"]


def _compute_scores(result: Predictions) -> list[float]:
    if result.probabilities is None:
        errors, variances = result.predicted - result.true, result.true.var(axis=0)
        r2 = r2_score(result.true, result.predicted) if variances.any() else 0.0
        return [r2, np.sqrt(np.square(errors).mean(axis=0)).mean(), np.abs(errors).mean()]
    is_correct, class_counts = result.true == result.predicted, np.bincount(result.true)
    recalls = (
        np.bincount(result.true, is_correct)[class_counts > 0] / class_counts[class_counts > 0]
    )
    true_probabilities, eps = (
        result.probabilities[np.arange(len(is_correct)), result.true],
        np.finfo(float).eps,
    )
    log_loss = -np.log(true_probabilities.clip(eps, 1 - eps)).mean()
    return [is_correct.mean(), recalls.mean(), log_loss]


def make_result_row(run: StoredRun) -> dict[str, Any]:
    """Return a run's row in `load_results`."""
    row = {
        name: run.record.get(name) for name in ["recipe", *_METADATA_COLUMNS]
    } | run.key._asdict()
    row["dataset_type"] = CATALOGUE[run.key.dataset].type if run.key.dataset in CATALOGUE else None
    if row["recipe"] is not None:
        row |= zip(["nodes", "edges", "network"], run.key.model.split("-"), strict=True)
    if run.predictions is not None:
        row |= zip(SCORES[run.predictions.task], _compute_scores(run.predictions), strict=True)
        row |= {name: getattr(run.predictions, name) for name in _TIME_COLUMNS}
    return row


def make_results_table(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Build the results table, with the scores of its task, sorted by run."""
    key = ["model", "dataset", "resample", "seed"]
    rows = list(rows)
    score_names = [
        name for names in SCORES.values() if any(names[0] in row for row in rows) for name in names
    ]
    scores = (score_names or SCORES["classification"]) + _TIME_COLUMNS
    table = pd.DataFrame(rows, columns=key + scores + _TEXT_COLUMNS[2:] + _METADATA_COLUMNS)
    table = table.astype({"resample": int, "seed": "Int64"} | dict.fromkeys(scores, float))
    return table.sort_values(key, ignore_index=True)


def load_results(out: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a directory of skgraphmts or tsml-eval results into a table with one row per run.

    Parameters
    ----------
    out : path
        The directory that `run_benchmark` wrote to.

    Returns
    -------
    pandas.DataFrame
        ``model``, ``dataset``, ``resample`` and ``seed`` identify the run. ``accuracy``,
        ``balanced_accuracy`` and ``log_loss`` come from its predictions, and ``fit_time`` and
        ``predict_time`` are in seconds. ``dataset_type``, ``nodes``, ``edges``, ``network``,
        ``recipe``, ``hardware`` and ``versions`` are set if available. A failed run has an
        ``error`` and no scores. Regression has the scores ``r2``, ``rmse`` and ``mae`` instead,
        each as the mean over the targets.
    """
    directory = Path(out).expanduser()
    rows = [make_result_row(read_run(path)) for path in iter_result_paths(directory)]
    if not rows:
        raise ValueError(
            f"'{directory}' contains no results. out must be a benchmark's output directory, with"
            " files such as MODEL/Predictions/DATASET/testResample0.csv."
        )
    return make_results_table(rows)
