"""Benchmarks of regressors."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

import skgraphmts as sg
from skgraphmts.cli import main

RIDGE = sg.GraphRidgeRegressor()


def test_regression_benchmark_and_report(regression_train, regression_test, tmp_path):
    data = {
        "mine": (*regression_train, *regression_test),
        "two": (regression_train[0], np.column_stack([regression_train[1], -regression_train[1]])),
    }
    results = sg.run_benchmark(["summary-pcc-ridge", RIDGE], data, tmp_path, progress=False)
    assert results["r2"].min() > 0.9
    pd.testing.assert_frame_equal(
        sg.load_results(tmp_path)[["r2", "rmse"]], results[["r2", "rmse"]]
    )
    expected = root_mean_squared_error(
        regression_test[1], RIDGE.fit(*regression_train).predict(regression_test[0])
    )
    assert results["rmse"][0] == pytest.approx(expected)
    command = ["benchmark", "--out", str(tmp_path), "--datasets", "CardanoSentiment"]
    assert main([*command, "--models", "dummy", "--task", "regression", "--resamples", "2"]) == 0
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "R², %" in page
    assert "Accuracy" not in page
    with pytest.raises(ValueError, match="results of regression"):
        sg.run_benchmark(["auto"], ["BasicMotions"], tmp_path)
    with pytest.raises(ValueError, match="task='regression'"):
        sg.run_benchmark(["auto"], data, tmp_path / "other")


def test_tsml_evals_regression_files_are_read(tmp_path):
    path = tmp_path / "Other" / "Predictions" / "Data" / "testResample0.csv"
    path.parent.mkdir(parents=True)
    path.write_text("Data,Other,TEST,0,SECONDS,\nNone\n2.5,3,1,-1,-1,,-1,-1\n1,2\n5,3\n")
    (run,) = sg.load_results(tmp_path).itertuples()
    assert (run.rmse**2, run.mae, run.fit_time) == pytest.approx((2.5, 1.5, 3))
