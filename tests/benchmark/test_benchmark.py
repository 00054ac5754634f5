import json
from functools import partial

import numpy as np
import pytest
from aeon.benchmarking.resampling import stratified_resample_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import config_context, metrics
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    cross_val_score,
)

import skgraphmts
from skgraphmts import (
    AutoGraphClassifier,
    MIAdjacency,
    NodeTransformer,
    PCCAdjacency,
    Pipeline,
    load_results,
    make_graph_pipeline,
    variant_grid,
)
from skgraphmts.benchmark._files import encode_directory_name
from skgraphmts.benchmark._fingerprint import describe_parameters
from skgraphmts.benchmark._models import resolve_models
from skgraphmts.cli import main
from skgraphmts.datasets import CATALOGUE

from .benchmark_tools import StubClassifier, read_predictions

run = partial(skgraphmts.run_benchmark, progress=False)


def test_result_file_and_table_match_the_predictions(split, tmp_path):
    model = make_graph_pipeline("de", "pcc", "gcn", max_epochs=2, device="cpu")
    results = run({"mine": model}, {"toy": split}, tmp_path, seeds=[7])
    lines = (tmp_path / "mine_seed7/Predictions/toy/testResample0.csv").read_text().splitlines()

    expected = model.set_params(model__random_state=7).fit(*split[:2]).predict_proba(split[2])
    true, predicted = (split[3] == "right").astype(int), expected.argmax(axis=1)
    assert lines[0] == "toy,mine_seed7,TEST,0,MILLISECONDS,skgraphmts"
    record = json.loads(lines[1])
    assert record["parameters"]["model__max_epochs"] == "2"
    assert record["classes"] == ["left", "right"]
    assert "torch" in record["versions"]
    assert lines[2].split(",")[3:] == ["-1", "-1", "2", "-1", "-1", "-1"]
    assert float(lines[2].split(",")[0]) == metrics.accuracy_score(true, predicted)
    rows = zip(true, predicted, expected.tolist(), strict=True)
    assert lines[3:] == [f"{t},{p},,{a},{b}" for t, p, (a, b) in rows]

    assert_frame_equal(results, load_results(tmp_path), atol=1e-5)
    scores = [metrics.balanced_accuracy_score(true, predicted), metrics.log_loss(true, expected)]
    assert_allclose(results.loc[0, ["balanced_accuracy", "log_loss"]].tolist(), scores)


def test_resamples_match_aeon_and_are_seeded_by_index(split, tmp_path):
    results = run("auto", {"toy": split}, tmp_path, resamples=2)
    X, y, X_test, y_test = stratified_resample_data(*split, random_state=1)
    expected = AutoGraphClassifier(random_state=1).fit(X, y).predict_proba(X_test)
    assert_allclose(results["log_loss"][1], metrics.log_loss(y_test, expected))


def test_shared_graph_steps_run_once_per_split_with_equal_results(split, tmp_path, monkeypatch):
    names = [f"{n}-{e}-ridge" for n in ("raw", "de", "psd") for e in ("pcc", "mi", "complete")]
    for name in names:
        run(name, {"toy": split}, tmp_path / "alone", seeds=[2], resamples=2)
    calls, fit = [], PCCAdjacency.fit
    for cls in (PCCAdjacency, MIAdjacency):
        monkeypatch.setattr(cls, "fit", lambda self, *a: calls.append(type(self)) or fit(self, *a))
    run(names, {"toy": split}, tmp_path / "shared", seeds=[1, 2], resamples=2)
    assert calls == [PCCAdjacency, MIAdjacency] * 2
    assert (
        read_predictions(tmp_path / "alone").items()
        <= read_predictions(tmp_path / "shared").items()
    )


def test_rerun_executes_only_missing_runs(split, tmp_path):
    (log := tmp_path / "log").mkdir()
    call = partial(run, StubClassifier(log=str(log)), {"toy": split}, tmp_path)
    first = call(seeds=[1, 2])
    (tmp_path / "StubClassifier_seed1/Predictions/toy/testResample0.csv").unlink()
    assert call(seeds=[1, 2, 3])["log_loss"].tolist()[:2] == first["log_loss"].tolist()
    assert len(list(log.iterdir())) == 4


def test_changed_parameters_or_data_raise(split, tmp_path):
    model = make_graph_pipeline(NodeTransformer(lambda x: x[:2]), "pcc", "ridge")
    run({"m": model}, {"toy": split}, tmp_path)
    before = read_predictions(tmp_path)
    other = make_graph_pipeline(NodeTransformer(lambda x: x[:3]), "pcc", "ridge")
    with pytest.raises(ValueError, match="other parameters: nodes__transformer_or_function was"):
        run({"new": StubClassifier(), "m": other}, {"another": split}, tmp_path, seeds=[1])
    for changed in ((split[0] + 1e-9, *split[1:]), (*split[:3], split[3][::-1].copy()[[1] * 9])):
        with pytest.raises(ValueError, match="'toy', resample 0, with other data"):
            run({"new": StubClassifier()}, {"toy": changed}, tmp_path)
    assert read_predictions(tmp_path) == before


def test_third_party_corrupt_and_newer_files_are_not_overwritten(split, tmp_path):
    path = tmp_path / "StubClassifier/Predictions/toy/testResample0.csv"
    run(StubClassifier(), {"toy": split}, tmp_path)
    original = path.read_text()
    foreign = "toy,StubClassifier,TEST,0,SECONDS,\n{'a': 1}\n"
    foreign += "0.5,2,-1,-1,-1,2\n0,0,,1.0,0.0\n1,0,,0.5,0.5\n"
    for text, message in [
        (original[:-30], "truncated or corrupt"),
        (original[: original.rindex("\n", 0, -1) + 1], "expected 9 rows, found 8"),
        (original.replace('format": 1', 'format": 99'), "newer version"),
        (foreign[:-13], "accuracy 1, but line 3 states 0.5"),
        (foreign, "not a skgraphmts result"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            run(StubClassifier(), {"toy": split}, tmp_path)
        assert path.read_text() == text
    assert load_results(tmp_path).loc[0, ["accuracy", "fit_time"]].tolist() == [0.5, 2]


def test_failed_run_is_recorded_and_retried(split, tmp_path):
    call = partial(run, datasets={"toy": split}, out=tmp_path)
    results = call({"bad": StubClassifier("raise"), "good": StubClassifier()})
    assert results["error"].dropna().tolist() == ["RuntimeError: <i>boom</i>"]
    assert load_results(tmp_path)["accuracy"].isna().tolist() == [True, False]
    assert "Traceback" in next(tmp_path.rglob("*.failed")).read_text()
    assert call({"bad": StubClassifier(), "good": StubClassifier()})["error"].isna().all()
    assert not list(tmp_path.rglob("*.failed"))


def test_custom_splitter_with_groups(data, tmp_path):
    groups = np.repeat(list("abcd"), 6)
    (log := tmp_path / "log").mkdir()
    auto = AutoGraphClassifier(n_features=100, views=["rocket", "psd"])
    inner = Pipeline([PCCAdjacency(), StubClassifier(log=str(log))])
    search = GridSearchCV(auto, {"n_features": [100]}, cv=GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        inner[-1].set_fit_request(groups=True)
    count = skgraphmts.AeonClassifier(GridSearchCV(auto, {"n_features": [100]}, cv=3))
    models = {"auto": auto, "inner": inner, "search": search, "count": count}
    results = run(models, {"toy": (*data, groups)}, tmp_path, cv=LeaveOneGroupOut())
    options = {"groups": groups, "params": {"groups": groups}, "scoring": "neg_log_loss"}
    expected = -cross_val_score(auto, *data, cv=LeaveOneGroupOut(), **options)
    for name in ("auto", "search", "count"):
        assert_allclose(results["log_loss"][results["model"] == name], expected, rtol=1e-5)
    assert [log_file.read_text() for log_file in log.iterdir()] == ["1 3"] * 4


def test_unseeded_splitters_and_grids_are_reproducible(data, tmp_path):
    grid = variant_grid(nodes="de", edges="pcc", model=["gcn"], max_epochs=1, device="cpu")
    search = GridSearchCV(make_graph_pipeline(), grid, cv=ShuffleSplit(1, test_size=0.3))
    for out in ("a", "b"):
        run(search, {"toy": data}, tmp_path / out, cv=ShuffleSplit(2))
    assert read_predictions(tmp_path / "a") == read_predictions(tmp_path / "b") != {}


def test_class_absent_from_training_gets_a_column(split, tmp_path):
    y_test = np.array(["a", *split[3][1:]])
    run("de-pcc-ridge", {"toy": (*split[:3], y_test)}, tmp_path)
    assert next(iter(read_predictions(tmp_path).values()))[0].split(",")[:4:3] == ["0", "0.0"]


def test_run_that_terminated_the_process_is_deferred(split, tmp_path):
    for n_results in (0, 1):
        with pytest.raises(SystemExit):
            run({"bad": StubClassifier("exit"), "good": StubClassifier()}, {"toy": split}, tmp_path)
        assert len(read_predictions(tmp_path)) == n_results


def test_custom_decision_rule_is_used(split, tmp_path):
    model = FixedThresholdClassifier(make_graph_pipeline("de", "pcc", "ridge"), threshold=0.0)
    assert run(model, {"toy": split}, tmp_path)["balanced_accuracy"][0] == 0.5


def test_renamed_model_gives_equal_results(split, tmp_path):
    options = {"recipe": "paper", "sfreq": 4, "resamples": 2}
    models = {"de-pcc-ridge": "de-pcc-ridge", "mine": "de-pcc-ridge"}
    results = run(models, {"toy": split}, tmp_path / "a", **options)
    expected = run("de-pcc-ridge", {"toy": split}, tmp_path / "b", **options)
    assert results["log_loss"].tolist() == expected["log_loss"].tolist() * 2
    assert results["nodes"].notna().tolist() == [True, True, False, False]


def test_model_names():
    models = resolve_models(["paper60", "DE-PCC-GAT", "ztime", "dummy"], "paper", "classification")
    assert len(models) == 62
    assert [model.name for model in models[-2:]] == ["ztime", "DummyClassifier"]
    assert models[25].build_estimator(3, 0, 16, "cpu").get_params().items() >= {
        ("nodes__sfreq", 16),
        ("model__random_state", 3),
        ("model__device", "cpu"),
        ("model__optimizer", "sgd"),
    }
    assert len(CATALOGUE) == 26
    assert sum(info.sfreq is not None for info in CATALOGUE.values()) == 13


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": ["de-pcx-gat"]}, "'de-pcx-gat'.*edges"),
        ({"estimators": ["Rockett"]}, "unknown"),
        ({"estimators": []}, "empty"),
        ({"estimators": [PCCAdjacency()]}, "classifiers"),
        ({"estimators": [StubClassifier(), StubClassifier()]}, "Two models"),
        ({"datasets": {"a": (np.zeros((4, 2)), [0, 1, 0, 1])}}, "'a'.*shape"),
        ({"datasets": {"": None}}, "non-empty string"),
        ({"sfreq": {"typo": 1}}, "typo"),
        ({"cv": [([0, 1], [1])], "datasets": {"a": (np.ones((2, 1, 2)), [0, 1])}}, "in both"),
        ({"seeds": [-1]}, "seeds"),
        ({"resamples": 0}, "resamples"),
        (
            {"resamples": 2, "cv": 2, "datasets": {"a": (np.ones((4, 1, 2)), [0, 1] * 2)}},
            "Repeated",
        ),
        ({"device": "abacus"}, "device"),
    ],
)
def test_invalid_arguments_raise_before_writing(arguments, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**{"estimators": "auto", "datasets": "BasicMotions"} | arguments, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@given(st.lists(st.text("./\\:%~-=<aA \0é", min_size=1, max_size=5), unique=True))
def test_encoded_directory_names_are_distinct_and_safe(names):
    directories = [encode_directory_name(name) for name in names]
    assert len(set(directories)) == len(names)
    assert not set("".join(directories)) & set("./\\:=< \0,")


def test_parameters_are_described_by_value():
    def describe_step(value):
        return describe_parameters(NodeTransformer(value))

    def make_scaler(factor):
        return lambda x: factor * x

    for make in (
        make_scaler,
        lambda k: partial(np.quantile, q=k),
        lambda k: np.arange(5000) == 99 * k,
    ):
        assert describe_step(make(1)) == describe_step(make(1)) != describe_step(make(2))
    assert describe_step(np.add.reduce) != describe_step(np.maximum.reduce)
    for values in ([[1], [2]], [np.mean, np.std]):
        first, second = (describe_step(eval("lambda x: used", {"used": value})) for value in values)
        assert first != second


def test_benchmark_command(split, tmp_path, capsys):
    keys = ["X_train", "y_train", "X_test", "y_test"]
    np.savez(tmp_path / "Toy.npz", **dict(zip(keys, split, strict=True)))
    command = ["benchmark", "--data", str(tmp_path), "--out", str(tmp_path / "out")]
    command += ["--models", "de-pcc-ridge", "DummyClassifier"]
    assert main(command) == 0
    (tmp_path / "Broken.npz").write_text("no zip")
    assert main([*command, "--seeds", "1"]) == 1
    assert "2 of 4 runs are finished" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="1"):
        main([*command, "--recipe", "paper"])
    assert "other parameters" in capsys.readouterr().err
