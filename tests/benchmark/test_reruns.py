"""A second benchmark in the same directory: edited code, overwriting and the lock."""

import json
from functools import partial

import numba
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import skgraphmts
from skgraphmts import Pipeline, load_results
from skgraphmts.benchmark import _tasks
from skgraphmts.cli import main

from .benchmark_tools import StubClassifier, read_predictions

run = partial(skgraphmts.run_benchmark, progress=False)

SOURCE = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
FITS = []
class Mine(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        FITS.append(len(X))
        self.classes_ = np.unique(y)
        return self
    def predict(self, X):
        return self.classes_[[{}] * len(X)]
"""


def define_classifier(prediction):
    """Return a model whose class is defined anew, as when a notebook's cell is run again."""
    exec(SOURCE.format(prediction), namespace := {"__name__": "__main__"})
    return namespace["Mine"]()


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: Pipeline([model])])
def test_edited_class_raises_and_unchanged_class_resumes(wrap, split, tmp_path):
    model = wrap(define_classifier(0))
    first = run({"m": model}, {"toy": split}, tmp_path)
    for same in (model, wrap(define_classifier(0))):
        assert_frame_equal(run({"m": same}, {"toy": split}, tmp_path), first, atol=1e-5)
    with pytest.raises(ValueError, match=r"'m' with other code: Mine.*overwrite=True"):
        run({"m": wrap(define_classifier(1))}, {"toy": split}, tmp_path)


def test_overwrite_replaces_all_outdated_results_and_keeps_a_backup(split, tmp_path):
    run({"m": define_classifier(0), "other": StubClassifier()}, {"a": split, "b": split}, tmp_path)
    before = load_results(tmp_path)
    new = run({"m": define_classifier(1)}, {"a": split}, tmp_path, overwrite=True)
    assert new["accuracy"][0] == pytest.approx(1 - before["accuracy"][0])
    assert load_results(tmp_path)["model"].tolist() == ["m", "other", "other"]
    (backup,) = (tmp_path / ".replaced").iterdir()
    assert_frame_equal(load_results(backup), before[:2])
    assert len(run({"m": define_classifier(1)}, {"a": split, "b": split}, tmp_path)) == 2


def test_overwrite_with_other_data_replaces_every_models_results(data, tmp_path):
    run(
        {"a": StubClassifier(), "b": StubClassifier(), "c": StubClassifier()},
        {"toy": data},
        tmp_path,
        cv=3,
    )
    run(
        {"a": StubClassifier(), "b": StubClassifier()},
        {"toy": data},
        tmp_path,
        cv=2,
        overwrite=True,
    )
    assert load_results(tmp_path)["model"].tolist() == ["a", "a", "b", "b"]


def test_failed_overwrite_keeps_the_old_results(split, tmp_path):
    run({"m": define_classifier(0)}, {"toy": split}, tmp_path)
    before = read_predictions(tmp_path), load_results(tmp_path)
    failed = run({"m": define_classifier("1 // 0")}, {"toy": split}, tmp_path, overwrite=True)
    assert failed["error"][0].startswith("ZeroDivisionError")
    assert read_predictions(tmp_path) == before[0]
    assert_frame_equal(load_results(tmp_path), before[1])


def test_overwrite_from_the_command_line(tmp_path):
    command = ["benchmark", "--out", str(tmp_path), "--datasets", "BasicMotions"]
    command += ["--models", "de-pcc-ridge"]
    assert main(command) == main([*command, "--recipe", "paper", "--overwrite"]) == 0
    assert load_results(tmp_path)["recipe"].tolist() == ["paper"]


def test_results_without_a_hash_of_their_code_resume(split, tmp_path, caplog):
    first = run(define_classifier(0), {"toy": split}, tmp_path)
    path = next(tmp_path.rglob("*.csv"))
    lines = path.read_text().splitlines(keepends=True)
    record = json.loads(lines[1])
    del record["code"]
    path.write_text("".join([lines[0], json.dumps(record), "\n", *lines[2:]]))
    assert_frame_equal(run(define_classifier(0), {"toy": split}, tmp_path), first, atol=1e-5)
    assert "an edit to Mine cannot be detected" in caplog.text


def test_concurrent_benchmark_in_a_directory_raises(split, tmp_path, monkeypatch):
    def fit_while_another_benchmark_starts(self, X, y):
        monkeypatch.undo()
        with pytest.raises(ValueError, match="Another benchmark is running"):
            run({"second": StubClassifier()}, {"toy": split}, tmp_path)
        return self.fit(X, y)

    monkeypatch.setattr(StubClassifier, "fit", fit_while_another_benchmark_starts)
    assert run({"first": StubClassifier()}, {"toy": split}, tmp_path)["error"].isna().all()
    assert run({"second": StubClassifier()}, {"toy": split}, tmp_path)["error"].isna().all()


def test_times_exclude_compilation(split, tmp_path, monkeypatch):
    def fit_and_compile(self, X, y):
        numba.njit(lambda x: x + 1)(1)
        self.classes_ = np.unique(y)
        return self

    monkeypatch.setattr(StubClassifier, "fit", fit_and_compile)
    monkeypatch.setattr(_tasks, "perf_counter", iter([0, 1000, 0, 1000]).__next__)
    row = run(StubClassifier(), {"toy": split}, tmp_path).iloc[0]
    assert row["fit_time"] < row["predict_time"] == 1000
