"""Networks on a rare class, with and without class weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, roc_auc_score

from skgraphmts import GCNClassifier

pytestmark = pytest.mark.usefixtures("narrow_encoder")


def make_faults(n_normal, n_faults, rng):
    y = np.repeat([0, 1], [n_normal, n_faults])
    X = rng.normal(size=(len(y), 3, 50))
    X[y == 1, 0] += np.sin(np.arange(50) / 3)
    return X, y


def test_a_rare_class_gets_small_probabilities_and_weights_only_move_the_threshold(rng):
    (X, y), (X_new, y_new) = make_faults(500, 10, rng), make_faults(2000, 40, rng)
    unweighted, balanced = (
        GCNClassifier(
            max_epochs=15, hidden_dim=16, class_weight=weight, device="cpu", random_state=0
        )
        .fit(X, y)
        .predict_proba(X_new)[:, 1]
        for weight in (None, "balanced")
    )
    assert log_loss(y_new, unweighted) < 0.04  # Predicting the class frequencies gives 0.097.
    assert 0.5 < np.mean(unweighted[y_new == 1] > 0.5) < np.mean(balanced[y_new == 1] > 0.5)
    assert np.mean(unweighted[y_new == 0] > 0.5) < 0.01
    assert roc_auc_score(y_new, balanced) == pytest.approx(
        roc_auc_score(y_new, unweighted), abs=1e-3
    )


def test_label_smoothing_does_not_assign_every_case_to_a_highly_weighted_class(data, new_data):
    model = GCNClassifier(
        class_weight={1: 50}, encoder="linear", hidden_dim=16, device="cpu", random_state=0
    )
    assert model.fit(*data).score(*new_data) > 0.9


def test_equal_class_weights_have_no_effect(rng):
    X, y = make_faults(40, 4, rng)
    models = (GCNClassifier(max_epochs=3, class_weight=w, random_state=0) for w in (None, {0: 1}))
    assert_allclose(*(model.fit(X, y).predict_proba(X) for model in models), atol=1e-6)
