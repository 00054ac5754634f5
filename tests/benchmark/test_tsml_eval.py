"""Agreement with tsml-eval's files and resamples."""

from functools import partial

import numpy as np
import pytest
from aeon.benchmarking.resampling import stratified_resample_data
from aeon.datasets import load_from_ts_file
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_squared_error

import skgraphmts
from skgraphmts import load_results
from skgraphmts.benchmark._files import Predictions, RunKey, read_run, write_result
from skgraphmts.cli import main

from .benchmark_tools import StubClassifier, read_predictions

run = partial(skgraphmts.run_benchmark, progress=False)

LABELS = np.array(["Walk", "run", "Sit"])[np.arange(18) % 3]


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("NANOSECONDS", 1e-9), ("MINUTES", 60), ("hours", 3600), ("DAYS", 86400), ("N/A", np.nan)],
)
@pytest.mark.parametrize("summary", ["0.5,2,3,-1,-1,2,,-1,-1", "-1,2,3,-1,-1,-1,,-1,-1"])
def test_files_in_any_unit_are_read(unit, seconds, summary, tmp_path):
    path = tmp_path / "HC2/Predictions/toy/testResample0.csv"
    path.parent.mkdir(parents=True)
    path.write_text(f"toy,HC2,TEST,0,{unit},\nNo Info\n{summary}\n0,0,,1.0,0.0\n1,0,,0.5,0.5\n")
    actual = load_results(tmp_path).loc[0, ["accuracy", "fit_time", "predict_time"]].tolist()
    assert_allclose(actual, [0.5, 2 * seconds, 3 * seconds])
    assert main(["report", str(tmp_path)]) == 0


def write_dataset(directory):
    """Write a dataset in which each case's values are its index."""
    (directory / "Toy").mkdir()
    header = "@problemName Toy\n@univariate true\n@equalLength true\n@seriesLength 2\n"
    header += "@classLabel true Walk run Sit\n@data\n"
    lines = [f"{i},{i}:{label}\n" for i, label in enumerate(LABELS)]
    paths = directory / "Toy/Toy_TRAIN.ts", directory / "Toy/Toy_TEST.ts"
    for path, rows in zip(paths, (lines[:9], lines[9:]), strict=True):
        path.write_text(header + "".join(rows))
    return paths


def test_labels_in_mixed_case_get_tsml_evals_resamples(tmp_path, monkeypatch):
    # tsml-eval reads a dataset with aeon, and resamples it as aeon does.
    train, test = (load_from_ts_file(str(path)) for path in write_dataset(tmp_path))
    expected = [stratified_resample_data(*train, *test, i)[0][:, 0, 0].tolist() for i in (1, 2)]
    training_indices, fit = [], StubClassifier.fit
    monkeypatch.setattr(
        StubClassifier,
        "fit",
        lambda m, X, y: training_indices.append([*X[:, 0, 0]]) or fit(m, X, y),
    )
    run(StubClassifier(), "Toy", tmp_path / "out", data_dir=tmp_path, resamples=3)
    assert training_indices[1:] == expected


def test_a_study_that_began_with_case_sensitive_resamples_keeps_them(tmp_path, monkeypatch, caplog):
    write_dataset(tmp_path)
    call = partial(run, StubClassifier(), "Toy", data_dir=tmp_path)
    with monkeypatch.context() as as_in_version_0_2:
        as_in_version_0_2.setattr(np.strings, "lower", lambda labels: labels)
        call(tmp_path / "resumed", resamples=2)
        call(tmp_path / "uninterrupted", resamples=3)
    call(tmp_path / "resumed", resamples=3)
    call(tmp_path / "new", resamples=3)
    assert read_predictions(tmp_path / "resumed") == read_predictions(tmp_path / "uninterrupted")
    assert read_predictions(tmp_path / "resumed") != read_predictions(tmp_path / "new")
    assert "differ from tsml-eval's" in caplog.text


@pytest.mark.parametrize(("n_targets", "version"), [(1, 2), (3, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_regression_files_meet_tsml_evals_checks(n_targets, version, dtype, rng, tmp_path):
    true, predicted = rng.normal(size=(2, 300, n_targets)).astype(dtype)
    key, record = RunKey("model", "toy", 0, None), dict.fromkeys(["recipe", "parameters", "data"])
    write_result(tmp_path, key, record, Predictions(true, predicted, None, 1, 1))
    summary, *rows = (
        line.split(",") for line in key.get_path(tmp_path).read_text().splitlines()[2:]
    )
    assert max(map(len, rows)) <= 3  # A fourth field is a prediction time.
    columns = ([float(row[index]) for row in rows] for index in (0, 1))
    assert float(summary[0]) == mean_squared_error(*columns)
    stored = read_run(key.get_path(tmp_path))
    assert stored.record["skgraphmts_format"] == version
    assert_array_equal(stored.predictions.true, true)
    assert_array_equal(stored.predictions.predicted, predicted)
