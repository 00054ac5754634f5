import base64
import csv
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skgraphmts import load_results, run_benchmark
from skgraphmts.benchmark import _tables
from skgraphmts.benchmark._results import make_results_table
from skgraphmts.cli import main

from .benchmark_tools import StubClassifier


def make_runs(accuracy, datasets=("A", "B"), missing=lambda row: False):
    rows = [
        {"model": f"{n}-{e}-gcn", "nodes": n, "edges": e, "network": "gcn", "dataset": d}
        | {"resample": 0, "seed": s, "accuracy": accuracy(n, e, d, s)}
        for n, e, d, s in product(["de", "raw"], ["pcc", "complete"], datasets, [1, 2, 3])
    ]
    return _tables.select_finished_runs(make_results_table(row for row in rows if not missing(row)))


def test_means_deviations_and_effects():
    runs = make_runs(lambda n, e, d, s: 0.2 * (n == "raw") + 0.1 * (d == "A") + 0.01 * s)
    summary = _tables.summarize_runs(runs)
    assert_allclose(summary[["accuracy", "deviation"]], [[0.27, 0.01]] * 2 + [[0.07, 0.01]] * 2)
    layout = _tables.make_paper_layout(summary)
    assert layout.index.tolist() == ["complete", "pcc"]
    assert_allclose(layout["gcn"][["raw", "de"]], [[0.27, 0.07]] * 2)
    effects = _tables.compute_factor_effects(runs).set_index("level")["effect"]
    assert_allclose(effects[["raw", "de", "complete", "pcc"]], [0.1, -0.1, 0, 0], atol=1e-12)


def test_the_intervals_of_effects_are_over_the_datasets():
    runs = make_runs(lambda n, e, d, s: 0.5 + (n == "raw") * (0.1 if d == "A" else 0.3))
    first = _tables.compute_factor_ranges(runs).iloc[0]
    assert first[["factor", "best", "worst"]].tolist() == ["nodes", "raw", "de"]
    assert_allclose(first[["lead", "margin"]].tolist(), [0.2, 12.706 * 0.1], rtol=1e-4)
    margins = _tables.compute_factor_effects(runs).set_index("level")["margin"]
    assert_allclose(margins[["raw", "pcc"]], [12.706 * 0.05, 0], atol=1e-4)


def test_summary_excludes_datasets_that_a_model_lacks():
    runs = make_runs(
        lambda n, e, d, s: 0.9 if d == "A" else 0.1,
        missing=lambda row: (row["model"], row["dataset"]) == ("de-pcc-gcn", "B"),
    )
    assert_allclose(_tables.summarize_runs(_tables.select_common_runs(runs))["accuracy"], 0.9)


def test_names_are_escaped_and_confined_to_the_output_directory(data, tmp_path):
    names = ["<b>=1+1", "=1+1", "../../up", "/root", "$\\x{$", "a;@b,=c", "日本"]
    out = tmp_path / "deep" / "down" / "out"
    models = dict.fromkeys(names, StubClassifier()) | {"bad": StubClassifier("raise")}
    labelled = data[0], np.array(["=A1", "-B"])[data[1]]
    run_benchmark(models, dict.fromkeys(names[:4], labelled), out, cv=2, progress=False)
    assert main(["report", str(out)]) == 0
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())
    assert set(load_results(out)["model"]) == set(models)

    page = (out / "report.html").read_text()
    assert "&lt;b&gt;=1+1" in page
    assert "&lt;i&gt;boom" in page
    assert not re.search(r"<(b|i|script|link)\b|https?:", page)
    images = [base64.b64decode(text).decode() for text in re.findall(r'base64,([^"]*)', page)]
    assert ["&lt;b&gt;=1+1" in image for image in images] == [True, True]

    for path, delimiter in product(out.rglob("*.csv"), ",;"):
        with path.open(encoding="utf-8-sig") as file:
            cells = [
                cell.strip(' "') for row in csv.reader(file, delimiter=delimiter) for cell in row
            ]
        assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]
    assert {"<b>=1+1", "'=1+1"} < set(pd.read_csv(out / "tables" / "models.csv")["model"])


@pytest.mark.parametrize(
    "calls",
    [
        [(["de-pcc-ridge", "raw-pcc-ridge", "raw-mi-ridge"], "ab")],
        [(["de-pcc-ridge"], "a"), ([StubClassifier()], "b")],
        [([StubClassifier("raise")], "a")],
        [(["de-pcc-ridge", StubClassifier()], "ab")],
        [
            (
                {
                    "x": StubClassifier(),
                    "y": StubClassifier(),
                    "z": StubClassifier(),
                    "w": StubClassifier(),
                },
                "ab",
            )
        ],
    ],
    ids=["variants", "nothing in common", "only failures", "two models", "all tied"],
)
def test_report_of_incomplete_or_tied_results(calls, data, tmp_path):
    for models, names in calls:
        run_benchmark(models, dict.fromkeys(names, data * 2), tmp_path, progress=False)
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert ("Effect of each factor" in page) == (len(calls[0][0]) == 3)
    assert not re.search(r">\s*nan\b", page)
    assert len(pd.read_csv(tmp_path / "tables" / "runs.csv")) == len(load_results(tmp_path))


def test_directory_without_results_raises(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["report", str(tmp_path)])
    assert "contains no results" in capsys.readouterr().err
