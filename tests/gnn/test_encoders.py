"""The convolutional encoder, custom encoders and custom criteria."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional

from skgraphmts import DETransformer, GCNClassifier, PCCAdjacency, Pipeline, explain, load, save

from ..estimators import NETWORKS, make_small_estimator, parametrize_classes


def make_pulses(n, rng):
    """Return series with a narrow or a wide pulse of one area and either sign, at any time."""
    y, t = np.arange(n) % 2, np.arange(64)
    widths = np.where(y, 1.5, 4)[:, None]
    X = 0.1 * rng.normal(size=(n, 2, 64))
    X[:, 1] += (
        rng.choice([-4, 4], (n, 1))
        * np.exp(-(((t - rng.uniform(8, 56, (n, 1))) / widths) ** 2))
        / widths**0.5
    )
    return X, y


def test_the_default_encoder_detects_shapes_at_any_time(rng):
    (X, y), new = make_pulses(40, rng), make_pulses(200, rng)
    conv, linear = (
        make_small_estimator(GCNClassifier, encoder=e, max_epochs=40).fit(X, y)
        for e in ("auto", "linear")
    )
    assert linear.score(*new) + 0.1 < conv.score(*new) > 0.9
    assert explain(conv, *new).channel_importance.argmax() == 1


@parametrize_classes(NETWORKS)
def test_the_encoder_preserves_the_mean_level(cls, rng):
    y = np.arange(140) % 2
    X = rng.normal(size=(140, 2, 16)) + 2 * y[:, None, None]
    assert make_small_estimator(cls, max_epochs=15).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.95


@parametrize_classes(NETWORKS)
def test_a_custom_encoder_is_copied_and_trained(cls, data):
    encoder = nn.Sequential(nn.Linear(30, 5), nn.Tanh())
    before = encoder[0].weight.detach().clone()
    model = make_small_estimator(cls, encoder=encoder).fit(*data)
    assert torch.equal(encoder[0].weight, before)
    assert not torch.equal(model.net_.module_.encoder.own[0].weight, before)
    assert_allclose(pickle.loads(pickle.dumps(model)).embed(data[0]), model.embed(data[0]))
    assert explain(model, data[0]).channel_importance.any()


def test_invalid_encoders_raise(data):
    with pytest.raises(ValueError, match=r"encoder must map.*\(2, 4, 30\)"):
        make_small_estimator(GCNClassifier, encoder=nn.Linear(7, 3)).fit(*data)
    with pytest.raises(ValueError, match="RawTransformer"):
        Pipeline([DETransformer(), make_small_estimator(GCNClassifier, encoder="conv")]).fit(*data)


@pytest.mark.parametrize("criterion", [nn.CrossEntropyLoss, nn.NLLLoss(), functional.cross_entropy])
@pytest.mark.parametrize("weights", [None, np.arange(1, 25)])
def test_cross_entropy_as_a_criterion_equals_the_default(criterion, weights, data):
    models = (
        make_small_estimator(GCNClassifier, label_smoothing=0, criterion=c)
        for c in (None, criterion)
    )
    actual = (model.fit(*data, sample_weight=weights).predict_proba(data[0]) for model in models)
    assert_allclose(*actual, atol=1e-3)


def test_the_head_scores_the_embedding(data, tmp_path):
    model = Pipeline(
        [PCCAdjacency(), make_small_estimator(GCNClassifier, criterion=nn.MultiMarginLoss)]
    )
    save(model.fit(*data), tmp_path / "model")
    model = load(tmp_path / "model")
    logits = model[-1].net_.module_.head(torch.tensor(model.embed(data[0]))).detach()
    assert_allclose(logits.softmax(1), model.predict_proba(data[0]), atol=1e-5)
