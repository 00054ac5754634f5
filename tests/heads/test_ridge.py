import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import Ridge, RidgeClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.preprocessing import StandardScaler

from skgraphmts import WideRidgeClassifier
from skgraphmts.heads._ridge import solve_ridge
from skgraphmts.training._splits import HoldOut
from skgraphmts.training._targets import ClassTarget
from skgraphmts.training._training_set import TrainingSet
from skgraphmts.uncertainty._calibration import fit_calibration
from skgraphmts.ztime._screening import Screen, select_by_elimination


def make_matrix(rng, n_cases, n_features):
    """Columns from nearly empty to full, of unequal scale, and a constant one."""
    X = rng.normal(2, 1, (n_cases, n_features)) * rng.uniform(0.1, 10, n_features)
    X *= rng.random(X.shape) < np.linspace(0.02, 1.2, n_features)
    X[:, -1] = 0.1
    return X


@given(
    n_features=st.sampled_from([3, 5, 22, 23, 24, 60]),
    container=st.sampled_from([np.asarray, sparse.csr_matrix, sparse.csc_array]),
    n_groups=st.sampled_from([None, 2, 7]),
    scale=st.booleans(),
    alpha=st.sampled_from([1e-3, 1, 100]),
)
def test_held_out_predictions_equal_refits(n_features, container, n_groups, scale, alpha):
    rng = np.random.default_rng(n_features)
    X, targets, weights = (
        make_matrix(rng, 24, n_features),
        rng.normal(size=(24, 2)),
        rng.uniform(0.2, 3, 24),
    )
    groups = np.arange(24) % (n_groups or 24)
    holdout = n_groups and HoldOut(groups, np.zeros(24, int))
    solution = solve_ridge(
        container(X), targets, weights, alphas=[alpha], holdout=holdout, scale=scale
    )
    Z = X[:, np.ptp(X, axis=0) > 0]
    Z = StandardScaler().fit_transform(Z, sample_weight=weights) if scale else Z
    full_fit = Ridge(alpha, solver="svd").fit(Z, targets, weights)
    assert_allclose(X @ solution.coef + solution.intercept, full_fit.predict(Z), atol=1e-6)
    for train, test in LeaveOneGroupOut().split(X, groups=groups):
        refit = Ridge(alpha, solver="svd").fit(Z[train], targets[train], weights[train])
        assert_allclose(solution.held_out[test], refit.predict(Z[test]), atol=1e-5)


@pytest.mark.parametrize("n_features", [10, 300])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_scores_equal_ridge_classifier_cv(n_features, n_classes, rng):
    X, y = make_matrix(rng, 80, n_features), np.arange(80) % n_classes
    X[:, ::3] += 2 * y[:, None]
    alphas, scaler = np.logspace(-1, 4, 11), StandardScaler().fit(X[:60])
    reference = RidgeClassifierCV(alphas).fit(scaler.transform(X[:60]), y[:60])
    model = WideRidgeClassifier(alphas).fit(sparse.csr_array(X[:60]), y[:60])
    assert model.alpha_ == pytest.approx(reference.alpha_)
    expected = reference.decision_function(scaler.transform(X[60:]))
    assert_allclose(model.decision_function(X[60:]), expected, atol=1e-8)


@pytest.mark.parametrize("n_features", [10, 300])
@pytest.mark.parametrize("scale", [True, False])
def test_invariance_to_scale_offset_and_dtype(n_features, scale, rng):
    X, y = make_matrix(rng, 50, n_features).round(), np.arange(50) % 3
    X[:, ::3] += 4 * y[:, None]
    model = WideRidgeClassifier(scale=scale)
    expected = model.fit(X, y).predict_proba(X)
    for other in (X * 1e-13, X * 1e9, X + 1e6, X.astype(np.float32), X.astype(np.int16)):
        for form in (other, sparse.csr_array(other)):
            assert_allclose(model.fit(form, y).predict_proba(form), expected, atol=1e-4)


def test_non_canonical_sparse_input_is_read_without_mutation():
    X = sparse.csc_matrix(([1.0, 2, 3, 4, 5], [3, 0, 3, 2, 1], [0, 3, 5]), shape=(4, 2))
    expected = WideRidgeClassifier().fit(X.toarray(), [0, 1, 0, 1]).coef_
    assert_allclose(WideRidgeClassifier().fit(X, [0, 1, 0, 1]).coef_, expected)
    assert X.indices.tolist() == [3, 0, 3, 2, 1]


def test_groups_keep_cv_score_unbiased(rng):
    groups = np.repeat(np.arange(12), 10)
    X, y = rng.normal(size=(12, 500))[groups] + 0.2 * rng.normal(size=(120, 500)), groups % 2
    assert WideRidgeClassifier().fit(X, y).cv_score_ == 1
    model = WideRidgeClassifier().fit(X, y, groups=groups)
    assert model.cv_score_ < 0.7
    assert model.predict_proba(rng.normal(size=(50, 500))).max(axis=1).mean() < 0.7
    for confined in (np.zeros(120), y):  # Each class is then held out in contiguous blocks.
        assert model.fit(X, y, groups=confined).cv_score_ < 0.9


def test_class_weights_move_the_boundary(rng):
    y = np.array(["1"] * 1800 + ["2"] * 200)
    X = rng.normal(size=(2000, 1)) + (y == "2")[:, None]
    plain = WideRidgeClassifier().fit(X, y).predict([[0.3], [0.7]])
    balanced = WideRidgeClassifier(class_weight="balanced").fit(X, y).predict([[0.3], [0.7]])
    assert (plain.tolist(), balanced.tolist()) == (["1", "1"], ["1", "2"])
    assert set(WideRidgeClassifier(class_weight={"1": 0}).fit(X, y).predict(X)) == {"2"}


def test_probabilities_are_close_to_the_true_ones(rng):
    X = rng.normal(size=(3000, 3))
    expected_proba = softmax(1.5 * X, axis=1)
    y = (1.5 * X + rng.gumbel(size=X.shape)).argmax(axis=1)
    predicted = WideRidgeClassifier().fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert log_loss(y[1000:], predicted) < log_loss(y[1000:], expected_proba[1000:]) + 0.01


def test_few_perfect_scores_limit_confidence():
    for n_cases in (4, 400):
        codes = np.arange(n_cases) % 2
        training = TrainingSet(
            ClassTarget(np.arange(2), codes), np.ones(n_cases), HoldOut(np.arange(n_cases), codes)
        )
        temperature = fit_calibration(np.eye(2)[codes], training).temperature
        assert softmax([0, 1 / temperature])[0] >= 0.5 / (n_cases + 1)
    assert softmax([0, 1 / temperature])[0] == pytest.approx(0.5 / 401, rel=0.01)


def test_the_screen_keeps_each_subsets_best_features(rng):
    values, codes = rng.normal(size=(900, 40)).astype(np.float32), np.arange(40) % 2
    subsets = [np.arange(40), np.arange(20)]
    screen = Screen(np.eye(codes.max() + 1)[codes], np.ones(40), subsets, size=25)
    for block in np.array_split(np.r_[:900, :300], 30):
        screen.add_features(block[:, None], values[block])
    names, kept, chosen = screen.get_selection()
    assert_array_equal(kept, values[names[:, 0]])
    for cases, rows in zip(subsets, chosen, strict=True):
        strength = np.abs(np.corrcoef(values[:, cases], codes[cases])[-1, :-1])
        assert_array_equal(names[rows, 0], np.argsort(-strength)[:25])


def test_elimination_keeps_informative_features(rng):
    values, codes = rng.normal(size=(3000, 90)).astype(np.float32), np.arange(90) % 3
    values[[10, 20, 30]] += 3 * np.eye(3)[:, codes]
    values[40:50] = 1
    assert sorted(select_by_elimination(values, np.eye(3)[codes], np.ones(90), 3)) == [10, 20, 30]
    assert len(select_by_elimination(values, np.eye(3)[codes], np.ones(90), 5000)) == 2990


def test_chance_differences_in_class_size_give_no_confidence(rng):
    y = np.repeat([0, 1, 2], [2, 6, 4])
    models = (WideRidgeClassifier([1e3]).fit(rng.normal(size=(12, 3)), y) for _ in range(10))
    assert np.mean([m.predict_proba(rng.normal(size=(20, 3))).max(axis=1) for m in models]) < 0.55
