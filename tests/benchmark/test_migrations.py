"""Result files of every format version, and benchmarks that older releases started."""

import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skgraphmts as s
from skgraphmts.benchmark._files import RunKey, read_run
from skgraphmts.benchmark._migrations import LegacyParameterDescriber, is_equivalent_value
from skgraphmts.benchmark._models import Model
from skgraphmts.benchmark._result_index import ResultIndex
from skgraphmts.training._targets import get_task_type

from ..stored_models import STORED_DIRECTORY, make_benchmark_models, make_dataset, write_results

KEY = RunKey("mine", "toy", 0, 1)


def parametrize_stored(pattern):
    directories = sorted(STORED_DIRECTORY.glob(f"v*/{pattern}"))
    return pytest.mark.parametrize("out", directories, ids=lambda p: f"{p.parent.name}-{p.name}")


def check_regression_result(out, version):
    (row,) = s.load_results(out).itertuples()
    assert (row.model, row.dataset, row.seed) == ("mine", "toy", 1)
    assert 0 < row.mae < row.rmse < 100
    run = read_run(KEY.get_path(out))
    assert run.record["skgraphmts_format"] == version
    assert run.predictions.predicted.shape == (6, 2)
    assert_allclose(run.predictions.true, make_dataset()[2][12:], rtol=1e-6)


@parametrize_stored("results")
def test_stored_classification_results_load(out):
    (row,) = s.load_results(out).itertuples()
    assert (row.model, row.dataset, row.seed) == ("mine", "toy", 1)
    assert 0 < row.log_loss < 5


@parametrize_stored("regression_results")
def test_stored_multi_target_results_load(out):
    check_regression_result(out, version=min(int(out.parent.name[1:]), 3))


def test_multi_target_results_are_written_in_version_3(tmp_path):
    write_results(tmp_path)
    check_regression_result(tmp_path / "regression_results", version=3)


@parametrize_stored("*results")
def test_stored_parameters_match_the_current_models(out):
    model = make_benchmark_models()[out.name]
    index = ResultIndex(out, overwrite=False, task=get_task_type(model))
    index.check_model(Model("mine", model))
    assert index.get_finished_row(KEY) is not None


@pytest.mark.parametrize(
    ("name", "stored_value", "current_value", "expected"),
    [
        ("model__encoder", None, "'linear'", True),
        ("model__encoder", "'auto'", "'linear'", False),
        ("model__lr", "0.003", "'auto'", True),
        ("model__lr", "0.01", "'auto'", False),
    ],
)
def test_old_defaults_are_equivalent(name, stored_value, current_value, expected):
    assert is_equivalent_value(name, stored_value, current_value) == expected


def test_results_with_the_legacy_function_hash_resume(split, tmp_path):
    def make_model(factor):
        return s.make_graph_pipeline(
            s.NodeTransformer(lambda x: factor * np.std(x)), "pcc", "ridge"
        )

    run = partial(s.run_benchmark, datasets={"toy": split}, out=tmp_path, progress=False)
    run(make_model(1))
    path = next(tmp_path.rglob("*.csv"))
    header, line, rows = path.read_text().split("\n", 2)
    record, parameters = (
        json.loads(line),
        LegacyParameterDescriber().describe_parameters(make_model(1)),
    )
    assert parameters != record["parameters"]
    path.write_text(text := f"{header}\n{json.dumps(record | {'parameters': parameters})}\n{rows}")
    run(make_model(1))
    assert path.read_text() == text
    with pytest.raises(ValueError, match="other parameters: nodes__transformer_or_function"):
        run(make_model(2))
