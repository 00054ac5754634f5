import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    Freezer,
    LRScheduler,
    Unfreezer,
)

from skgraphmts import GCNClassifier, PCCAdjacency, Pipeline, STGCNClassifier
from skgraphmts.gnn import _memory
from skgraphmts.gnn._options import resolve_training_options
from skgraphmts.training._splits import HoldOut

from ..estimators import NETWORKS, make_small_estimator, parametrize_classes


def make_linear_network(cls, **params):
    """The training loop is tested with the linear encoder, unless a test asks for another."""
    return make_small_estimator(cls, **{"encoder": "linear"} | params)


def split_validation(codes, groups, fraction, rng):
    return HoldOut.from_groups(codes, groups, np.arange(len(codes)), None).split_validation(
        fraction, rng
    )


class Recorder(Callback):
    """Records the labels of each training batch and the weights after each epoch."""

    def initialize(self):
        self.batches, self.weights = [], []
        return self

    def on_batch_end(self, net, batch, training, **kwargs):
        if training:
            self.batches.append(batch[1].tolist())

    def on_epoch_end(self, net, **kwargs):
        self.weights.append(copy.deepcopy(net.module_.state_dict()))


class ErrorRaiser(Callback):
    def __init__(self, error):
        self.error = error

    def on_epoch_end(self, net, **kwargs):
        raise self.error


def test_equals_a_plain_torch_loop(data):
    X, y = data
    graphs, recorder = PCCAdjacency().fit_transform(X), Recorder()
    model = make_linear_network(
        GCNClassifier, callbacks=[recorder], input_noise=0, schedule=None, max_epochs=5
    )
    model.set_params(time_warp=0)
    model.set_params(optimizer="sgd", lr=0.05, momentum=0.8, weight_decay=0.01).fit(graphs, y)

    network = copy.deepcopy(model.net_.module_)
    optimizer = torch.optim.SGD(network.parameters(), 0.05, 0.8, weight_decay=0.01)
    network.load_state_dict(recorder.weights[1])
    for name, parameter in network.named_parameters():
        last_step = recorder.weights[0][name] - recorder.weights[1][name]
        optimizer.state[parameter]["momentum_buffer"] = last_step / 0.05
    for epoch in (2, 3, 4):
        optimizer.zero_grad()
        logits = network(**network.prepare_inputs(torch.tensor(X), torch.tensor(graphs.adjacency)))
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(y), label_smoothing=0.1)
        assert model.history_[epoch, "train_loss"] == pytest.approx(loss.item(), abs=1e-5)
        loss.backward()
        optimizer.step()
    torch.testing.assert_close(network.state_dict(), model.net_.module_.state_dict())


@pytest.mark.parametrize("n_cases", [10, 65])
def test_every_case_is_seen_once_an_epoch_in_a_new_order(n_cases, rng):
    recorder = Recorder()
    model = make_linear_network(GCNClassifier, batch_size=64, max_epochs=2, callbacks=[recorder])
    model.fit(rng.normal(size=(n_cases, 2, 5)), np.arange(n_cases).astype(str))
    first, second = np.concatenate(recorder.batches).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(n_cases))
    assert first.tolist() != second.tolist()


@parametrize_classes(NETWORKS)
@pytest.mark.parametrize("encoder", ["linear", "conv"])
def test_micro_batches_give_the_same_weights(cls, encoder, data, monkeypatch):
    params = {
        "input_noise": 0,
        "time_warp": 0,
        "optimizer": "sgd",
        "lr": 0.1,
        "class_weight": {0: 3},
    }
    model = Pipeline(
        [PCCAdjacency(), make_linear_network(cls, encoder=encoder, gain_noise=0, **params)]
    )
    expected = model.fit(*data).predict_proba(data[0])
    bytes_per_case = _memory._CPU_STEP_BYTES / model[-1].net_.micro_batch_size
    monkeypatch.setattr(_memory, "_CPU_STEP_BYTES", 5.5 * bytes_per_case)
    assert model.fit(*data)[-1].net_.micro_batch_size == 5
    assert_allclose(model.predict_proba(data[0]), expected, atol=1e-5)


def test_larger_cases_get_smaller_micro_batches(rng):
    small, large = (
        make_linear_network(STGCNClassifier, max_epochs=1)
        .fit(rng.normal(size=(2, n, 40)), [0, 1])
        .net_
        for n in (4, 40)
    )
    assert 7 < small.micro_batch_size / large.micro_batch_size < 14


@pytest.mark.parametrize(
    ("class_weight", "expected"),
    [(None, 0.1), ("balanced", 0.5), ({"2": 27}, 0.75), ({"1": 1, "2": 3, "9": 5}, 0.25)],
)
def test_class_weights_set_the_prior(class_weight, expected):
    X, y = np.zeros((20, 2, 4)), ["1"] * 18 + ["2"] * 2
    model = make_linear_network(
        GCNClassifier, class_weight=class_weight, label_smoothing=0, input_noise=0
    )
    model.set_params(max_epochs=80, lr=0.02, weight_decay=0).fit(X, y)
    assert model.predict_proba(X)[0, 1] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("class_weight", [{"0": 2}, {0: -1}, {0: 0, 1: 0}])
def test_invalid_class_weights_raise(class_weight, data):
    with pytest.raises(ValueError, match="class_weight"):
        make_linear_network(GCNClassifier, class_weight=class_weight).fit(*data)


def test_auto_epochs_give_small_data_enough_steps(data):
    model = make_linear_network(GCNClassifier, max_epochs="auto", batch_size=8)
    assert len(model.fit(*data).history_) == 134
    assert resolve_training_options(model.set_params(batch_size=1), False, 24)["max_epochs"] == 30
    epochs = [
        resolve_training_options(GCNClassifier(), True, n_cases)["max_epochs"]
        for n_cases in (32, 1600, 6400, 10**5)
    ]
    assert epochs == [500, 30, 15, 10]


def test_cosine_schedule(data):
    rates = np.array(
        make_linear_network(GCNClassifier, max_epochs=40, lr=0.01).fit(*data).history_[:, "lr"]
    )
    assert rates.argmax() == 3
    assert rates[20] == pytest.approx(0.005)
    assert 0 < rates[-1] < 1e-4


def test_plateau_schedule_halves_down_to_its_minimum():
    model = make_linear_network(
        GCNClassifier, schedule="plateau", lr=3e-6, max_epochs=40, input_noise=0
    )
    model.set_params(optimizer="sgd")
    rates = model.fit(np.zeros((4, 2, 3)), [0, 1, 0, 1]).history_[:, "lr"]
    assert_allclose(rates, [3e-6] * 12 + [1.5e-6] * 11 + [1e-6] * 17)


@pytest.mark.parametrize(
    ("params", "monitor"),
    [({"restore_best": True}, "train_loss"), ({"validation_fraction": 0.3}, "valid_loss")],
)
def test_the_best_epoch_is_restored(params, monitor, data, rng):
    recorder = Recorder()
    model = make_linear_network(
        GCNClassifier, max_epochs=60, input_noise=2, lr=0.1, callbacks=[recorder], **params
    )
    model.fit(data[0], rng.permutation(data[1]))
    best = int(np.argmin(model.history_[:, monitor]))
    assert best < len(model.history_) - 1
    torch.testing.assert_close(model.net_.module_.state_dict(), recorder.weights[best])
    if monitor == "valid_loss":
        assert len(model.history_) <= best + 1 + model.patience < 60


def test_groups_prevent_leakage_into_validation(rng):
    groups = np.repeat(np.arange(12), 8)
    X = rng.normal(size=(12, 3, 20))[groups] + 0.05 * rng.normal(size=(96, 3, 20))
    y = groups % 2
    model = make_linear_network(GCNClassifier, validation_fraction=0.5, max_epochs=40, lr=0.01)
    assert min(model.fit(X, y).history_[:, "valid_loss"]) < 0.35
    grouped = model.fit(X, y, groups=groups).history_[:, "valid_loss"]
    assert min(grouped) > 0.55
    with sklearn.config_context(enable_metadata_routing=True):
        assert Pipeline([model]).fit(X, y, groups=groups)[-1].history_[:, "valid_loss"] == grouped


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), max_size=40),
    st.floats(0.01, 0.99),
    st.booleans(),
)
def test_validation_split(extra, fraction, grouped):
    codes, groups = np.array([(c, g) for c in range(4) for g in (0, 1)] + extra).T
    state = np.random.RandomState(0)
    train, valid = split_validation(codes, groups if grouped else None, fraction, state)
    assert len(valid)
    assert sorted([*train, *valid]) == list(range(len(codes)))
    assert set(codes[train]) == set(codes)
    assert not (grouped and set(groups[train]) & set(groups[valid]))


def test_validation_is_stratified_and_keeps_a_singleton_class_in_training():
    codes = np.repeat([0, 1, 2], [80, 20, 1])
    _, valid = split_validation(codes, None, 0.245, np.random.RandomState(0))
    assert np.bincount(codes[valid]).tolist() == [20, 5]
    with pytest.raises(ValueError, match="No case or group can be held out"):
        split_validation(codes, codes, 0.2, np.random.RandomState(0))


def test_scaling_ignores_the_validation_cases(data):
    X, y = data
    train, _ = split_validation(y, None, 0.5, np.random.RandomState(0))
    model = make_linear_network(GCNClassifier, validation_fraction=0.5).fit(X, y)
    assert_allclose(model.net_.module_.node_scaler.mean, X[train].mean(axis=0))
    assert_allclose(model.net_.module_.node_scaler.factor, 1 / X[train].std(axis=0))


@pytest.mark.parametrize("is_convolved", [False, True])
@pytest.mark.parametrize(("n_cases", "expected"), [(10**6, 3), (10**7, 1)])
def test_auto_epochs_limit_the_steps_on_large_data(is_convolved, n_cases, expected):
    assert (
        resolve_training_options(GCNClassifier(), is_convolved, n_cases)["max_epochs"] == expected
    )


def test_skorch_callbacks(data):
    callbacks = [
        ("accuracy", EpochScoring("accuracy", name="valid_accuracy", lower_is_better=False)),
        EpochScoring("neg_log_loss", on_train=True),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
        EarlyStopping("train_loss", patience=2, threshold=0.99),
    ]
    model = make_linear_network(GCNClassifier, callbacks=callbacks, validation_fraction=0.25)
    history = model.set_params(max_epochs=50, lr=0.04).fit(*data).history_
    assert history[:, "lr"] == [0.04, 0.02, 0.01]
    assert history[-1, "valid_accuracy"] == 1
    assert history[-1, "neg_log_loss"] < 0


def test_checkpoints(data, tmp_path):
    model = make_linear_network(GCNClassifier, callbacks=[Checkpoint(dirname=str(tmp_path))])
    with pytest.raises(ValueError, match="Set validation_fraction"):
        model.fit(*data)
    model.set_params(validation_fraction=0.25).fit(*data)
    torch.testing.assert_close(torch.load(tmp_path / "params.pt"), model.net_.module_.state_dict())


def test_weights_can_be_frozen_temporarily(data):
    recorder = Recorder()
    callbacks = [Freezer("encoder.*", at=1), Unfreezer("encoder.*", at=3), recorder]
    make_linear_network(GCNClassifier, optimizer="sgd", callbacks=callbacks).fit(*data)
    first, second, third = (weights["encoder.weight"] for weights in recorder.weights)
    assert torch.equal(first, second)
    assert not torch.equal(second, third)


@pytest.mark.parametrize("sizes", [(60, 15, 15, 10), (80, 5, 5, 5, 5), (70, 30)])
def test_a_large_group_is_not_held_out_if_small_ones_suffice(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    for seed in range(10):
        _, valid = split_validation(np.arange(100) % 2, groups, 0.2, np.random.RandomState(seed))
        assert 15 <= len(valid) <= 30


def test_an_optimizer_class(data, new_data):
    model = make_linear_network(GCNClassifier, optimizer=torch.optim.RMSprop, max_epochs=20)
    assert model.fit(*data).score(*new_data) > 0.9


def test_keyboard_interrupt_propagates_and_keeps_the_last_model(data):
    model = make_linear_network(GCNClassifier, validation_fraction=0.25).fit(*data)
    expected = model.predict_proba(data[0])
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=[ErrorRaiser(KeyboardInterrupt)]).fit(data[0][:, :2], data[1])
    assert_array_equal(model.predict_proba(data[0]), expected)


def test_out_of_memory_error_names_batch_size(data):
    with pytest.raises(ValueError, match="Lower batch_size"):
        make_linear_network(GCNClassifier, callbacks=[ErrorRaiser(torch.OutOfMemoryError)]).fit(
            *data
        )


@pytest.mark.parametrize("max_epochs", [1, 20])
def test_divergence_is_an_error(max_epochs, data):
    model = make_linear_network(
        GCNClassifier, optimizer="sgd", lr=1e30, init="glorot", max_epochs=max_epochs
    )
    with pytest.raises(ValueError, match="diverged"):
        model.fit(*data)
    assert not hasattr(model, "classes_")


def test_probabilities_are_never_nan(data):
    model = make_linear_network(GCNClassifier, scale=None).fit(*data)
    with pytest.raises(ValueError, match="not finite"):
        model.predict_proba(data[0] * 1e300)


def test_progress_bar_only_if_verbose(data, capsys):
    make_linear_network(GCNClassifier).fit(*data)
    assert capsys.readouterr() == ("", "")
    model = make_linear_network(GCNClassifier, verbose=1).fit(*data)
    bar = capsys.readouterr().err
    assert "3/3" in bar
    assert "train_loss" in bar
    assert pickle.loads(pickle.dumps(model)).verbose == 1


def test_a_fitted_model_retains_no_training_data(rng):
    X, y = rng.normal(size=(2000, 4, 30)), np.arange(2000) % 2
    model = make_linear_network(GCNClassifier, validation_fraction=0.5, max_epochs=1).fit(X, y)
    assert len(pickle.dumps(model)) < 50_000


def test_threads_and_torch_modes_do_not_change_a_fit(data):
    def fit(_):
        return make_linear_network(GCNClassifier, dropout=0.3).fit(*data).predict_proba(data[0])

    with torch.inference_mode():
        expected = fit(0)
    torch.set_default_dtype(torch.float64)
    try:
        assert_array_equal(fit(0), expected)
    finally:
        torch.set_default_dtype(torch.float32)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(fit, range(4)):
            assert_array_equal(result, expected)


def test_an_absent_gpu_stops_a_fit_but_not_a_prediction(data):
    model = make_linear_network(GCNClassifier).fit(*data)
    expected = model.predict_proba(data[0])
    assert_array_equal(model.set_params(device="cuda:99").predict_proba(data[0]), expected)
    with pytest.raises(ValueError, match="CUDA GPUs"):
        model.fit(*data)
