"""Fits on more cases than the memory budget holds."""

import pickle
import tracemalloc
from itertools import count

import dask.array as da
import joblib
import numpy as np
import psutil
import pytest
import sklearn
import zarr
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge

import skgraphmts as sg
from skgraphmts.gnn._datasets import StreamedCases
from skgraphmts.heads._chunked_ridge import fit_chunked_ridges
from skgraphmts.training._continuous_target import ContinuousTarget
from skgraphmts.training._full_dataset import FullDataset, read_training_stream
from skgraphmts.training._sources import CaseStream

from ..estimators import compute_output, make_data_array, make_small_estimator

AUTO = sg.AutoGraphClassifier(views=["rocket", "summary_trees", "psd", "raw"], n_features=64)
ZTIME = sg.ZTimeClassifier(40, n_segments=1, pairing="distance")
NETWORK = {"max_epochs": 3, "encoder": "linear", "batch_size": 64, "lr": 0.02}
MODELS = {
    "auto": AUTO,
    "auto regressor": sg.AutoGraphRegressor(views=["raw", "elastic"]),
    "ztime": ZTIME,
    "ztime regressor": sg.ZTimeRegressor(40, n_segments=1, pairing="distance"),
    "ridge": sg.Pipeline(
        [sg.GapInterpolator(), sg.SummaryTransformer(), sg.GraphRidgeClassifier()]
    ),
    "rules": sg.RuleClassifier(3),
    "network": sg.Pipeline([sg.PCCAdjacency(), make_small_estimator(sg.GCNClassifier, **NETWORK)]),
    "network regressor": make_small_estimator(sg.GCNRegressor, **NETWORK),
}
parametrize_models = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr("skgraphmts.training._sources._MIN_SAMPLE_SIZE", 150)
    with sklearn.config_context(working_memory=0.1):
        yield


def make_cases(n_cases, seed=0, strength=1.0, length=12):
    """Return int16 cases, sorted by class, in which the level of a channel depends on the class."""
    rng, y = np.random.default_rng(seed), np.arange(n_cases) * 2 // n_cases
    X = rng.normal(size=(n_cases, 2, length))
    X[:, 0] += strength * y[:, None]
    return (1000 * X).astype(np.int16), y


@parametrize_models
def test_fit_on_a_memory_map_can_be_saved_and_explained(model, tmp_path):
    (X, y), (X_new, y_new) = make_cases(1200), make_cases(400, 1)
    np.save(tmp_path / "X.npy", X)
    X = make_data_array(np.load(tmp_path / "X.npy", mmap_mode="r"), "ab", group=np.arange(1200) % 7)
    sg.save(clone(model).fit(X, y), tmp_path / "model")
    model = sg.load(tmp_path / "model")
    assert np.mean(np.round(model.predict(make_data_array(X_new[:, ::-1], "ba"))) == y_new) > 0.88
    assert sg.explain(model, X_new[::10]).to_frame().index[0] == "a"


@pytest.mark.parametrize("name", ["auto", "ridge"])
def test_every_container_gives_the_same_model(name, tmp_path):
    (X, y), model = make_cases(600), clone(MODELS[name])
    expected = compute_output(model.fit(X, y), X)
    stored = zarr.create_array(tmp_path / "X", data=X, chunks=(100, 2, 12))
    lazy = make_data_array(da.from_zarr(stored)).transpose("time", "case", "channel")
    for form in (X.astype(">f4"), list(X), stored, da.from_zarr(stored), lazy):
        assert_allclose(compute_output(model.fit(form, y), form), expected, atol=1e-6)


def test_cases_outside_the_sample_improve_accuracy():
    (X, y), new = (
        make_cases(6000, strength=0.15, length=60),
        make_cases(4000, 1, strength=0.15, length=60),
    )
    with sklearn.config_context(working_memory=2):
        few, many = (sg.GraphRidgeClassifier().fit(X[::n], y[::n]).score(*new) for n in (40, 1))
    with sklearn.config_context(working_memory=1024):
        exact = sg.GraphRidgeClassifier().fit(X, y).score(*new)
    assert many == pytest.approx(exact, abs=0.01)
    assert many > few + 0.03


def test_chunked_ztime_fit_approximates_the_exact_fit(monkeypatch):
    monkeypatch.setattr("skgraphmts.ztime._model_base._MAX_SEARCH_CASES", 100)
    X, y = make_cases(2000, strength=0.5)
    chunked = clone(ZTIME).fit(X, y)
    with sklearn.config_context(working_memory=1024):
        exact = clone(ZTIME).fit(X, y)
    assert np.corrcoef(chunked.decision_function(X), exact.decision_function(X))[0, 1] > 0.99


@settings(max_examples=8)
@given(st.integers(0, 100), st.integers(1, 3))
def test_chunked_ridges_equal_least_squares_without_each_fold(seed, n_targets):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(500, 1, 16)) + 50, rng.uniform(0.5, 2, 500)
    y, groups = X[:, 0, :n_targets] + 1e-3 * rng.normal(size=(500, n_targets)), np.arange(500) % 9
    _, dataset = read_training_stream(
        ContinuousTarget.from_y, CaseStream.open_if_large(X, 1000), y, groups, weights
    )
    scalings = {"raw": (np.full(16, 49.0), np.full(16, 2.0))}
    ((_, ridge),) = fit_chunked_ridges(lambda X: [("raw", X[:, 0])], scalings, dataset)
    targets = dataset.training.target.matrix
    for fold in range(4):
        kept = ~np.isin(groups, groups[dataset.sample_indices[ridge.folds == fold]])
        expected = Ridge(1e-9).fit(X[kept, 0], targets[kept], weights[kept])
        assert_allclose(ridge.coefs[fold], np.atleast_2d(expected.coef_).T, atol=2e-5)
        assert_allclose(ridge.intercepts[fold], expected.intercept_, atol=5e-3)


@pytest.mark.parametrize(
    "model", [sg.GraphRidgeClassifier(), AUTO, ZTIME], ids=["ridge", "auto", "ztime"]
)
def test_groups_and_duplicates_do_not_inflate_a_chunked_cv_score(model, rng):
    groups = np.arange(900) // 15
    X = rng.normal(size=(60, 2, 40))[groups] + 0.1 * rng.normal(size=(900, 2, 40))
    assert clone(model).fit(X, groups % 2, groups).cv_score_ < 0.72
    assert clone(model).fit(X[groups * 15], groups % 2).cv_score_ < 0.72


def test_a_rare_class_and_rare_lengths_are_in_the_sample():
    X, y = make_cases(3000)
    X, y = list(X), np.where(np.arange(3000) % 500 == 7, 2, y)
    for case in np.flatnonzero(y == 2):
        X[case] = X[case] + np.array([[0], [5000]])
    X[1234] = np.tile(X[1234], 5)
    model = clone(AUTO).fit(X, y)
    assert_array_equal(model.predict(list(make_cases(10, 1)[0] + np.array([[0], [5000]]))), 2)


def test_rare_targets_and_high_weight_cases_are_in_the_sample(rng):
    X, y, weights = rng.normal(size=(5000, 2, 8)), np.zeros(5000), np.ones(5000)
    y[::700], weights[3::500] = 7, 1000
    _, dataset = read_training_stream(
        ContinuousTarget.from_y, CaseStream.open_if_large(X, 1000), y, None, weights
    )
    assert np.isin(np.flatnonzero((y > 0) | (weights > 1)), dataset.sample_indices).all()


def test_the_steps_of_a_nested_pipeline_are_fitted():
    selector = sg.ECSSelector()
    sg.Pipeline([sg.Pipeline([selector]), sg.GraphRidgeClassifier()]).fit(*make_cases(600))
    assert 0 in selector.channels_selected_


@pytest.mark.parametrize("name", ["auto", "ztime regressor", "network"])
def test_peak_memory_per_case_is_below_the_case_size(name):
    def measure_peak_memory(n_cases):
        (X, y), model = make_cases(n_cases, length=100), clone(MODELS[name])
        model.set_params(**{key: 1 for key in model.get_params() if key.endswith("max_epochs")})
        with sklearn.config_context(working_memory=1):
            tracemalloc.start()
            model.fit(X, y)
            size = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return size

    measure_peak_memory(1000)
    # A case takes 400 bytes as stored, and 800 once converted.
    assert measure_peak_memory(7000) - measure_peak_memory(2000) < 5000 * 300


def test_a_network_streams_every_case_once_in_mixed_batches(monkeypatch):
    seen, buffers = [], StreamedCases.iter_buffers

    def record_buffers(*arguments):
        return (seen.append(part.labels.numpy()) or part for part in buffers(*arguments))

    monkeypatch.setattr(StreamedCases, "iter_buffers", record_buffers)
    model = make_small_estimator(sg.GCNClassifier, max_epochs=1, batch_size=16).fit(
        *make_cases(2000)
    )
    assert np.bincount(np.concatenate(seen)).tolist() == [1000, 1000]
    assert all(0 < labels.mean() < 1 for labels in seen[:-1])
    assert model.history_[0, "train_batch_count"] == 125


def test_an_invalid_case_is_reported_with_its_index_in_x():
    X, y = make_cases(1200)
    X = X.astype(float)
    X[1111, 1, 5] = np.nan
    with pytest.raises(ValueError, match="case 1111, channel 1"):
        clone(AUTO).fit(X, y)
    assert clone(MODELS["ridge"]).fit(X, y).predict(X).shape == (1200,)


@pytest.mark.parametrize("name", ["auto", "ztime", "ridge", "network"])
def test_an_interrupt_restores_the_previous_state(name, monkeypatch):
    model = clone(MODELS[name]).fit(*make_cases(100))
    before, calls, apply = pickle.dumps(model), count(), CaseStream.load_and_apply

    def raise_on_third_chunk(stream, function):
        if getattr(function, "__name__", "") in ("add_chunk", "_read_arrays") and next(calls) == 2:
            raise KeyboardInterrupt
        return apply(stream, function)

    monkeypatch.setattr(CaseStream, "load_and_apply", raise_on_third_chunk)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*make_cases(1200, 1))
    assert pickle.dumps(model) == before


def test_progress_bar_requires_verbose(capsys):
    clone(ZTIME).fit(*make_cases(600))
    assert not capsys.readouterr().err
    clone(ZTIME).set_params(verbose=1).fit(*make_cases(600))
    assert "600/600" in capsys.readouterr().err


def test_threads_and_a_cluster_that_loses_a_worker_give_the_serial_model(monkeypatch):
    X, y = make_cases(1200)
    expected = clone(AUTO).set_params(n_jobs=1).fit(X, y).predict_proba(X)
    assert_allclose(clone(AUTO).set_params(n_jobs=2).fit(X, y).predict_proba(X), expected)

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "silence_logs": 50,
    }
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        spans, worker = FullDataset.map_spans, next(iter(cluster.workers.values()))
        killed = []

        def kill_worker_during_spans(*arguments, **options):
            for i, result in enumerate(spans(*arguments, **options)):
                if i == 3:
                    killed.append(worker.pid)
                    psutil.Process(killed[0]).kill()
                yield result

        monkeypatch.setattr(FullDataset, "map_spans", kill_worker_during_spans)
        with joblib.parallel_config("dask"):
            model = clone(AUTO).fit(X, y)
        assert killed
        assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert_allclose(model.predict_proba(X), expected, atol=1e-9)
