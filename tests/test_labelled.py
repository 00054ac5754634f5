"""Labelled data, for every public estimator."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate, train_test_split
from sklearn.preprocessing import FunctionTransformer

import skgraphmts as sg
from skgraphmts.base._state import StatefulEstimator

from .estimators import (
    BASE_REPRESENTATIVES,
    CLASSIFIERS,
    DISTINCT_LEARNERS,
    LABELLED_ESTIMATORS,
    MODELS,
    as_model,
    compute_output,
    is_network,
    make_data_array,
    make_small_estimator,
    parametrize_classes,
)

pytestmark = pytest.mark.usefixtures("narrow_encoder")

NAMES = ["Fz", "Cz", "Pz", "Oz"]
_ESTIMATORS_WITH_CALLABLES = (sg.NodeTransformer, sg.FunctionAdjacency)


@pytest.fixture
def labelled_data(data):
    X, y = data
    X = make_data_array(X, NAMES, sfreq=100, group=np.arange(24) // 4, case=np.arange(24) + 100)
    return X.assign_coords(unit=("channel", ["uV"] * 4)), y


def make_epochs(X, y, **metadata):
    info = mne.create_info([*NAMES, "STI"], 100, ["eeg"] * 4 + ["stim"])
    values = np.concatenate([X, np.broadcast_to(y[:, None, None], X[:, :1].shape)], axis=1)
    table = pd.DataFrame(metadata) if metadata else None
    return mne.EpochsArray(values, info, tmin=-0.1, metadata=table, verbose="error")


@parametrize_classes(LABELLED_ESTIMATORS)
def test_saved_model_matches_channels_and_dims_by_name(cls, labelled_data, tmp_path):
    X, y = labelled_data
    model = as_model(cls, with_network=False).fit(X, y)
    expected = compute_output(model, X)
    if cls not in _ESTIMATORS_WITH_CALLABLES:
        sg.save(model, tmp_path / "model")
        model = sg.load(tmp_path / "model")
    assert model.channel_names_in_.tolist() == NAMES
    permuted = X.isel(channel=[2, 0, 3, 1]).transpose("time", "case", "channel")
    assert_allclose(compute_output(model, permuted), expected, atol=1e-6)


@parametrize_classes([*BASE_REPRESENTATIVES, sg.GroupAligner])
def test_inspection_matches_channels_by_name_and_mismatches_raise(cls, labelled_data):
    X, y = labelled_data
    model = as_model(cls, with_network=False).fit(X, y)
    permuted = X.isel(channel=[2, 0, 3, 1]).transpose("time", "case", "channel")
    first, second = (sg.explain(model, cases).to_frame()["importance"] for cases in (X, permuted))
    assert_allclose(second[NAMES], first[NAMES], atol=1e-5)
    assert set(sg.novelty(model, permuted)["channel"]) <= set(NAMES)
    with pytest.raises(ValueError, match=r"lacks the channels \['Pz'\]"):
        model.predict(X.drop_sel(channel="Pz"))
    with pytest.raises(ValueError, match="128 Hz"):
        model.predict(X.assign_coords(sfreq=128))
    with pytest.raises(ValueError, match="is in mV"):
        model.predict(X.assign_coords(unit=("channel", ["mV"] * 4)))


@parametrize_classes(LABELLED_ESTIMATORS)
def test_all_fitted_state_is_declared_or_derived(cls, labelled_data):
    estimator = make_small_estimator(cls).fit(*labelled_data)
    restored = cls(**estimator.get_params(deep=False))
    assert isinstance(restored, StatefulEstimator)
    restored.restore_state(estimator.fitted_state())
    assert set(vars(restored)) == set(vars(estimator))


@parametrize_classes([cls for cls in BASE_REPRESENTATIVES if cls in MODELS])
def test_channel_names_do_not_change_predictions(cls, data):
    X, y = data
    expected = compute_output(make_small_estimator(cls).fit(X, y), X)
    model = make_small_estimator(cls).fit(make_data_array(X, NAMES), y)
    assert_array_equal(compute_output(model, X), expected)
    assert_array_equal(compute_output(model, [*make_data_array(X, NAMES)]), expected)


@parametrize_classes(
    [cls for cls in DISTINCT_LEARNERS if cls in CLASSIFIERS and not is_network(cls)]
)
def test_group_coordinate_equals_the_groups_argument(cls, rng):
    groups = np.repeat(np.arange(12), 4)
    X, y = rng.normal(size=(12, 3, 30))[groups] + 0.2 * rng.normal(size=(48, 3, 30)), groups % 2
    score = make_small_estimator(cls).fit(make_data_array(X, group=groups), y).cv_score_
    assert (
        score
        == make_small_estimator(cls).fit(X, y, groups).cv_score_
        < 0.9
        < make_small_estimator(cls).fit(X, y).cv_score_
    )


def test_scikit_learn_splitters_preserve_names_rate_and_groups(labelled_data):
    X, y = labelled_data
    model = sg.Pipeline([sg.DETransformer([(5, 20)]), sg.GraphRidgeClassifier()])
    results = cross_validate(
        model, X, y, cv=sg.SeriesKFold(3), return_estimator=True, return_indices=True
    )
    for fitted, train, test in zip(results["estimator"], *results["indices"].values(), strict=True):
        assert (fitted.channel_names_in_.tolist(), fitted[0].sfreq_) == (NAMES, 100)
        assert not set(train // 4) & set(test // 4)
    grid = {"detransformer__bands": [[(5, 20)], [(40, 50)]]}
    search = GridSearchCV(model, grid, cv=sg.SeriesKFold(3), n_jobs=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"detransformer__bands": [(5, 20)]}
    assert sg.explain(search, X[:, ::-1]).band_importance.index.tolist() == ["de 5-20 Hz"]
    train, _, y_train, _ = train_test_split(X, y, random_state=0)
    assert_array_equal(train["group"], (train["case"] - 100) // 4)
    assert model.fit(train, y_train).channel_names_in_.tolist() == NAMES


def test_arguments_that_contradict_the_data_raise(labelled_data):
    X, y = labelled_data
    model = make_small_estimator(sg.GraphRidgeClassifier)
    for call, message in [
        (lambda: sg.DETransformer("eeg", sfreq=250).fit(X), "sfreq=250 contradicts"),
        (lambda: model.fit(X, y, np.arange(24)), "groups contradicts"),
        (lambda: sg.explain(model.fit(X, y), X, channel_names=list("abcd")), "channel_names"),
        (lambda: sg.explain(model.fit(X, y), X, sfreq=3), "sfreq=3 contradicts"),
        (lambda: model.fit(X, pd.Series(y, X["case"].values[::-1])), "order"),
        (lambda: model.fit(X.rename(case="a", time="b"), y), "dims"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@parametrize_classes([sg.AutoGraphClassifier, sg.ZTimeClassifier, sg.GCNClassifier])
def test_only_data_channels_of_epochs_are_used(cls, rng):
    y, subjects = np.arange(48) % 2, np.arange(48) // 8
    epochs = make_epochs(rng.normal(size=(48, 4, 30)), y, subject=subjects)
    assert make_small_estimator(cls).fit(epochs, y).channel_names_in_.tolist() == NAMES
    scores = cross_val_score(
        make_small_estimator(cls), epochs, y, cv=sg.SeriesKFold(3), error_score="raise"
    )
    assert scores.mean() < 0.75  # The stimulus channel, which encodes the label, is excluded.


def test_explanations_are_in_seconds(data):
    epochs = make_epochs(*data)
    explanation = sg.explain(sg.GraphRidgeClassifier().fit(epochs, data[1]), epochs)
    assert_allclose(explanation.time_importance.index[[0, -1]], [-0.1, 0.19])
    assert explanation.plot("time").get_xlabel() == "seconds"
    assert {text.get_text() for text in explanation.plot().get_yticklabels()} <= set(NAMES)
    patterns = make_small_estimator(sg.ZTimeClassifier).fit(epochs, data[1]).patterns_.index
    assert all(" s" in text and any(name in text for name in NAMES) for text in patterns)


def test_third_party_steps_receive_arrays_and_groups_are_forwarded(labelled_data):
    X, y = labelled_data
    input_types = []
    step = FunctionTransformer(lambda values: input_types.append(type(values)) or values[:, ::-1])
    model = sg.Pipeline([step, sg.DETransformer("eeg"), sg.GraphRidgeClassifier()]).fit(X, y)
    assert set(sg.explain(model, X[:, [1, 0, 3, 2]], y).to_frame().index[:2]) == {"Fz", "Cz"}
    assert set(input_types) == {np.ndarray}
    plain = sg.Pipeline([step, sg.DETransformer("eeg", 100), ("m", sg.GraphRidgeClassifier())])
    plain.fit(X.values, y, m__groups=X["group"].values)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X.values))


def test_saved_aeon_adapter_matches_channels_by_name(labelled_data, tmp_path):
    X, y = labelled_data
    model = sg.AeonClassifier(sg.Pipeline([sg.DETransformer("eeg"), sg.GraphRidgeClassifier()]))
    sg.save(model.fit(X, y), tmp_path / "model")
    loaded = sg.load(tmp_path / "model")
    assert_allclose(loaded.predict_proba(X[:, ::-1]), model.predict_proba(X))
    assert sg.explain(loaded, X).channel_names == NAMES


def test_benchmark_accepts_labelled_datasets(labelled_data, tmp_path):
    X, y = labelled_data
    models = {
        "bands": sg.Pipeline([sg.DETransformer("eeg"), sg.GraphRidgeClassifier()]),
        "plain": sg.Pipeline([FunctionTransformer(np.copy), sg.GraphRidgeClassifier()]),
    }
    datasets = {"split": (X[:16], y[:16], X[16:, ::-1], y[16:]), "whole": (X, y)}
    results = sg.run_benchmark(models, datasets, tmp_path, seeds=[0])
    assert set(results["dataset"]) == set(datasets)
    assert results["accuracy"].min() > 0.9
