"""skorch's callbacks and methods on our networks."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from skorch.callbacks import BatchScoring, Checkpoint, EarlyStopping, EpochScoring, PrintLog

from skgraphmts import GCNClassifier, GCNRegressor

from ..conftest import make_rhythms
from ..estimators import make_small_estimator


def fit_network(data, *callbacks, cls=GCNClassifier, sample_weight=None, **params):
    defaults = {"encoder": "linear", "validation_fraction": 0.25, "callbacks": list(callbacks)}
    return make_small_estimator(cls, **defaults | params).fit(*data, sample_weight=sample_weight)


def test_print_log_prints_each_epoch(data, capsys):
    fit_network(data)
    assert not capsys.readouterr().out
    fit_network(data, PrintLog())
    header, _, *rows = capsys.readouterr().out.splitlines()
    assert "valid_loss" in header
    assert [row.split()[0] for row in rows] == ["1", "2", "3"]


@pytest.mark.parametrize("scoring_class", [EpochScoring, BatchScoring])
@pytest.mark.parametrize(
    ("cls", "scoring"), [(GCNClassifier, "accuracy"), (GCNRegressor, "neg_mean_squared_error")]
)
@pytest.mark.parametrize("working_memory", [1024, 0.05], ids=["resident", "streamed"])
def test_uncached_scores_equal_cached_ones(
    scoring_class, cls, scoring, working_memory, rng, monkeypatch
):
    monkeypatch.setattr("skgraphmts.training._sources._MIN_SAMPLE_SIZE", 50)
    callbacks = [scoring_class(scoring, name=str(flag), use_caching=flag) for flag in (True, False)]
    with sklearn.config_context(working_memory=working_memory):
        model = fit_network(
            make_rhythms(160, rng), *callbacks, cls=cls, sample_weight=rng.uniform(1, 2, 160)
        )
    assert_allclose(model.history_[:, "False"], model.history_[:, "True"], atol=1e-6)


def test_validation_accuracy_can_be_monitored(data, tmp_path):
    model = fit_network(
        data,
        EpochScoring("accuracy"),
        Checkpoint("valid_acc_best", dirname=str(tmp_path)),
        EarlyStopping("valid_acc", patience=2, lower_is_better=False),
        max_epochs=50,
    )
    accuracies = model.history_[:, "valid_acc"]
    assert accuracies == model.history_[:, "accuracy"]
    assert len(accuracies) == np.argmax(accuracies) + 3
    assert (tmp_path / "params.pt").exists()


def test_scores_that_are_not_recorded_raise(data):
    stopper = EarlyStopping("valid_f1", lower_is_better=False)
    with pytest.raises(ValueError, match=r"'valid_loss'.*EpochScoring\(scoring, name='valid_f1'\)"):
        fit_network(data, stopper)
    assert fit_network(data, EpochScoring("f1", name="valid_f1"), stopper).history_[-1, "valid_f1"]
    with pytest.raises(ValueError, match="on_train=True"):
        fit_network(data, EpochScoring("accuracy"), validation_fraction=None)


@pytest.mark.parametrize("cls", [GCNClassifier, GCNRegressor])
def test_predicting_with_the_net_names_the_remedy(cls, data):
    model = fit_network(data, cls=cls)
    for net in (model.net_, pickle.loads(pickle.dumps(model)).net_):
        with pytest.raises(TypeError, match="on the estimator or on its pipeline"):
            net.predict(data[0])
