"""GroupAligner, and AutoGraphClassifier with align=True."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from skgraphmts import (
    AutoGraphClassifier,
    DETransformer,
    GraphRidgeClassifier,
    GroupAligner,
    PCCAdjacency,
    Pipeline,
    SeriesKFold,
    explain,
    label_recording,
    load,
    novelty,
    save,
)
from skgraphmts.training import _chunks

from ..estimators import make_data_array

MODELS = {
    "auto": AutoGraphClassifier(align=True, n_features=200),
    "series": Pipeline([GroupAligner(), DETransformer(), GraphRidgeClassifier()]),
    "features": Pipeline([DETransformer(), GroupAligner(), PCCAdjacency(), GraphRidgeClassifier()]),
}
parametrize_models = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def make_subjects(n, rng, size=12):
    """Class 1 has a higher amplitude in channel b, by less than the gains between subjects."""
    groups, y = np.repeat(np.arange(n), size), np.arange(n * size) % 2
    X = rng.normal(size=(n * size, 3, 64)) * np.exp(rng.normal(size=(n, 3, 1)))[groups]
    X[y == 1, 1] *= 1.6
    return make_data_array(X, "abc", group=groups), y


def test_new_subjects_are_misclassified_without_alignment(rng):
    model = AutoGraphClassifier(n_features=200).fit(*make_subjects(8, rng))
    assert model.score(*make_subjects(10, rng)) < 0.75


@parametrize_models
def test_new_subjects_are_aligned_independently(model, rng, tmp_path, monkeypatch):
    (X, y), (X_new, y_new) = make_subjects(8, rng), make_subjects(10, rng)
    save(clone(model).fit(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(X_new, y_new) > 0.9
    expected = model.predict_proba(X_new)
    assert_allclose(model.predict_proba(X_new[12:24]), expected[12:24], atol=1e-6)
    monkeypatch.setattr(_chunks, "_MAX_CHUNK_SIZE", 5)
    monkeypatch.setattr("skgraphmts.inspection._graphs.compute_chunk_size", lambda _: 7)
    order = rng.permutation(len(X_new))
    assert_allclose(model.predict_proba(X_new[order, ::-1]), expected[order], atol=1e-4)
    explanation = explain(model, X_new, y_new)
    assert explanation.to_frame().index[0] == "b"
    assert (explanation.predictions == model.predict(X_new)).all()
    assert novelty(model, X_new)["novelty"].between(0, 1).all()


@parametrize_models
def test_cross_validation_needs_no_further_arguments(model, rng):
    assert cross_val_score(model, *make_subjects(8, rng), cv=SeriesKFold(2)).mean() > 0.85


@parametrize_models
def test_missing_and_small_domains_raise(model, rng):
    X, y = make_subjects(4, rng)
    with pytest.raises(ValueError, match="assign_coords"):
        clone(model).fit(X.values, y)
    model = clone(model).fit(X, y)
    with pytest.raises(ValueError, match=r"domain 1 of X is too small.*has 2 of the 3"):
        model.predict(X[:14])
    with pytest.raises(ValueError, match="assign_coords"):
        model.predict(X.drop_vars("group"))
    assert len(model.predict(X[:14].assign_coords(domain="one"))) == 14


def test_a_class_that_is_constant_per_domain_is_preserved(rng):
    def make_patients(n):
        groups = np.repeat(np.arange(n), 6)
        X = rng.normal(size=(6 * n, 3, 64)) * (1 + groups % 2)[:, None, None]
        return make_data_array(X, group=groups), groups % 2

    model = clone(MODELS["auto"]).fit(*make_patients(12))
    assert model.score(*make_patients(12)) > 0.95
    assert model.view_scores_.filter(like="aligned", axis=0)["weight"].sum() < 0.1
    with pytest.raises(ValueError, match="too small"):
        model.predict(make_patients(1)[0][:2])


def test_a_recording_is_one_domain(rng):
    model = clone(MODELS["auto"]).fit(*make_subjects(8, rng))
    recording = 3 * rng.normal(size=(3, 64 * 20))
    recording[1, 640:] *= 1.6
    assert label_recording(model, recording, 64)["label"].tolist() == [0, 1]


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_alignment_is_invariant_to_gains_and_offsets(seed, whiten, is_ragged):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3, 3)) @ rng.normal(size=(4, 3, 200))
    both = np.vstack([X, X * np.exp(5 * rng.normal(size=(3, 1))) + rng.normal(size=(3, 1))])
    cases = make_data_array(both, domain=np.repeat(["p", "q"], 4))
    cases = [case[:, : 200 - i % 4] for i, case in enumerate(cases)] if is_ragged else cases
    aligned = [np.asarray(case) for case in GroupAligner(whiten).fit_transform(cases)]
    assert_allclose(np.hstack(aligned[:4]), np.hstack(aligned[4:]), atol=1e-5)


def test_whitened_channels_are_uncorrelated(rng):
    X = make_data_array(np.array([[1, 0], [1, 1.0]]) @ rng.normal(size=(20, 2, 200)), domain=0)
    assert_allclose(np.cov(np.hstack(GroupAligner().fit_transform(X).values)), np.eye(2), atol=0.04)
