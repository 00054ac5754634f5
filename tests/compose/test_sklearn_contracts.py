"""scikit-learn's callbacks, `set_output`, metadata routing and joblib backends."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import pipeline
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skgraphmts as sg

from ..conftest import make_rhythms
from ..estimators import make_data_array


class RecordingCallback:
    def __init__(self):
        self.events = []

    def record_event(self, hook, estimator, context):
        self.events.append((hook, estimator, context.task_name, context.task_id))

    def setup(self, estimator, context):
        self.record_event("setup", estimator, context)

    def teardown(self, estimator, context):
        self.record_event("teardown", estimator, context)

    def on_fit_task_begin(self, estimator, context):
        self.record_event("begin", estimator, context)

    def on_fit_task_end(self, estimator, context):
        self.record_event("end", estimator, context)


def make_steps():
    return [("nodes", sg.HjorthTransformer()), ("model", sg.GraphRidgeClassifier())]


def record_fit(model, X, y):
    callback = RecordingCallback()
    model.set_callbacks(callback).fit(X, y)
    return [(hook, estimator is model, *task) for hook, estimator, *task in callback.events]


@pytest.fixture
def large_data(rng, monkeypatch):
    monkeypatch.setattr("skgraphmts.training._sources._MIN_SAMPLE_SIZE", 40)
    with sklearn.config_context(working_memory=0.1):
        yield make_rhythms(120, rng)


def test_callbacks_run_with_memory(data, tmp_path):
    expected = record_fit(pipeline.Pipeline(make_steps()), *data)
    model = sg.Pipeline(make_steps(), memory=str(tmp_path))
    assert record_fit(model, *data) == expected
    assert model.score(*data) > 0.9


def test_callbacks_run_with_a_foreign_step(data):
    steps = [("gaps", sg.GapInterpolator()), ("foreign", FunctionTransformer()), *make_steps()]
    expected = record_fit(pipeline.Pipeline(steps), *data)
    assert record_fit(sg.Pipeline(steps), make_data_array(data[0]), data[1]) == expected


def test_callbacks_run_in_a_large_fit(large_data):
    expected = record_fit(pipeline.Pipeline(make_steps()), *large_data)
    assert record_fit(sg.Pipeline(make_steps()), *large_data) == expected


@pytest.mark.parametrize("make_pipeline", [lambda *s: sg.Pipeline(list(s)), pipeline.make_pipeline])
def test_set_output_applies_only_to_tables(make_pipeline, data):
    model = make_pipeline(sg.GapInterpolator(), sg.HjorthTransformer(), sg.GraphRidgeClassifier())
    assert model.set_output(transform="default").fit(*data).score(*data) > 0.9
    means = FunctionTransformer(
        np.mean, kw_args={"axis": 2}, feature_names_out=lambda *_: [*"abcd"]
    )
    model = make_pipeline(sg.GapInterpolator(), means, StandardScaler())
    assert isinstance(model.set_output(transform="pandas").fit_transform(*data), pd.DataFrame)


def test_a_large_fit_follows_metadata_requests(large_data):
    X, y = large_data
    weights, model = np.where(y, 9.0, 1.0), sg.Pipeline(make_steps())
    expected = model.fit(X, y, model__sample_weight=weights).decision_function(X)
    with sklearn.config_context(enable_metadata_routing=True):
        for request, error in [(False, TypeError), (None, UnsetMetadataPassedError)]:
            model[-1].set_fit_request(sample_weight=request)
            with pytest.raises(error, match="sample_weight"):
                model.fit(X, y, sample_weight=weights)
        model[-1].set_fit_request(sample_weight="alias")
        assert_allclose(model.fit(X, y, alias=weights).decision_function(X), expected)


def test_a_large_fit_runs_under_the_multiprocessing_backend(large_data):
    X, y = large_data
    expected = sg.Pipeline(make_steps()).fit(X, y).predict_proba(X)
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        model = sg.Pipeline(make_steps()).fit(X, y)
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)
