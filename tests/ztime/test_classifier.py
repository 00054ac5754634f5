import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.svm import SVC, LinearSVC

from skgraphmts import (
    DSTSegmenter,
    ECSSelector,
    Pipeline,
    WideRidgeClassifier,
    ZTimeClassifier,
    ZTimeTransformer,
)
from skgraphmts.ztime import _model_base as _ztime_base
from skgraphmts.ztime._distance import count_at_distance, to_bits

from ..estimators import make_small_estimator
from . import ztime_oracle as oracle


def make_bursts(n_cases, rng):
    """Return cases whose class is whether channel 0's burst precedes channel 20's."""
    X, y = rng.normal(size=(n_cases, 24, 100)), np.arange(n_cases) % 2
    for case, label, start in zip(X, y, rng.integers(0, 83, n_cases), strict=True):
        first, second = (0, 20) if label else (20, 0)
        case[first, start : start + 8] += 5
        case[second, start + 10 : start + 18] += 5
    return X, y


def make_class_oscillations(y, rng):
    """Return cases in which class k has a sinusoid in channel k."""
    return rng.normal(size=(len(y), 4, 30)) + 5 * np.eye(4)[y, :, None] * np.sin(np.arange(30) / 2)


def test_event_order_between_distant_channels_is_detected_and_named(rng):
    X, y = make_bursts(500, rng)
    model = ZTimeClassifier().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) >= 0.9
    strongest = model.patterns_[1].idxmax()
    assert re.match(r"channel 0 very high.*, and \d+ points later channel 20 very high", strongest)
    published = Pipeline([ZTimeTransformer(min_support=10), WideRidgeClassifier()])
    assert published.fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.65


@pytest.mark.parametrize("length", [1, 63, 64, 65, 200])
def test_counts_at_a_distance(length, rng):
    symbols = rng.integers(2, size=(3, 2, length), dtype=np.uint8)
    lags = np.array([0, 1, 5, 63, 64, 65, 130, 500])
    patterns = np.column_stack([np.full(8, 1), np.full(8, 2), 3 + lags])
    all_counts = count_at_distance(
        to_bits(symbols, np.array([2, 2]), 2, -(-length // 64)), patterns
    )
    for lag, counts in zip(lags, all_counts, strict=True):
        expected = [
            sum(a[t] == 1 and b[t + lag] == 0 for t in range(length - lag)) for a, b in symbols
        ]
        assert counts.tolist() == expected


def test_published_patterns_have_the_transformers_counts(data):
    X, y = data
    model = ZTimeClassifier(3000, pairing="published", n_segments=[1, 2, 4], window=5).fit(
        X[:16], y[:16]
    )
    transformer = Pipeline([DSTSegmenter([1, 2, 4]), ZTimeTransformer()]).fit(X)
    # The classifier bins slopes differently, so only the run counts of levels must agree.
    columns = {name: i for i, name in enumerate(transformer.get_feature_names_out())}
    levels = model.patterns_.index.str.fullmatch("spells of .*(low|medium|high).*")
    assert levels.sum() >= 3
    expected = transformer.transform(X)[
        :, [columns[name] for name in model.patterns_.index[levels]]
    ]
    assert_array_equal(model.count_patterns(X)[:, levels], expected.toarray())


def test_distance_pattern_counts_match_their_names(data):
    X, y = data
    model = ZTimeClassifier(5000, pairing="distance", n_segments=2, window=5).fit(X, y)
    relative = np.array(oracle.normalize_case(X[3]))[:, 15:]
    absolute = ((X[3] - X.mean((0, 2))[:, None]) / X.std((0, 2))[:, None])[:, 15:]
    levels = {"very low": 0, "low": [0, 1], "medium": 2, "high": [3, 4], "very high": 4}
    label_masks = {
        f"channel {channel} {word}{suffix}": np.isin(
            oracle.compute_streams(z[channel], window=5)[stream], symbols
        )
        for suffix, z, stream in [
            ("", relative, 0),
            (" on average", relative, 3),
            (" for the dataset", absolute, 2),
        ]
        for channel in range(4)
        for word, symbols in levels.items()
    }
    n_checked = 0
    for name, count in zip(model.patterns_.index, model.count_patterns(X)[3], strict=True):
        match = re.fullmatch(r"(.+), and (\d+) points? later (.+) \(second half\)", name)
        if match and match[1] in label_masks and match[3] in label_masks:
            lag = int(match[2])
            assert count == np.sum(label_masks[match[1]][:-lag] & label_masks[match[3]][lag:])
            n_checked += 1
    assert n_checked > 20


@pytest.mark.parametrize("head", [None, LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_patterns_table_reproduces_the_decision_function(head, n_classes, rng):
    codes, labels = np.arange(30) % n_classes, np.array(["a", "b", "c"])
    X, X_new, y = (
        make_class_oscillations(codes, rng),
        make_class_oscillations(codes, rng),
        labels[codes],
    )
    model = make_small_estimator(ZTimeClassifier, max_features=40, head=head).fit(X, y)
    table, values = model.patterns_, np.sqrt(model.count_patterns(X))
    assert table.shape == (40, n_classes)
    assert table.index.is_unique
    assert table.columns.tolist() == model.classes_.tolist()
    assert table.abs().max(axis=1).is_monotonic_decreasing
    contributions = (values - values.mean(0)) / values.std(0) @ table.to_numpy()
    decision = model.decision_function(X)
    assert_allclose(
        contributions[:, 1] if n_classes == 2 else contributions,
        decision - decision.mean(0),
        atol=1e-5,
    )
    assert model.score(X_new, y) > 0.9
    most_probable = model.classes_[model.predict_proba(X_new).argmax(axis=1)]
    assert_array_equal(most_probable, model.predict(X_new))


def test_a_head_must_be_linear(data):
    with pytest.raises(TypeError, match="linear classifier"):
        make_small_estimator(ZTimeClassifier, head=RandomForestClassifier(2)).fit(*data)


def test_selector_and_fds_restrict_the_patterns(rng):
    X, y = rng.normal(size=(30, 8, 20)), np.arange(30) % 2
    X[y == 1, 5] += 5 * np.sin(np.arange(20))
    model = make_small_estimator(ZTimeClassifier, selector=ECSSelector(), fds=True).fit(X, y)
    assert all(len(segment.streams[0]) < 10 for segment in model.segments_)
    names = model.describe_patterns([f"<{letter}>" for letter in "abcdefgh"]).index
    assert all(name.count("<") == name.count("<f>") > 0 for name in names)


def test_absolute_levels_detect_offsets(rng):
    X, y = rng.normal(size=(120, 2, 30)), np.arange(120) % 2
    X[y == 1, 0] += 2
    model = make_small_estimator(ZTimeClassifier).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) == 1
    model.set_params(absolute_levels=False).fit(X[:40], y[:40])
    assert_array_equal(model.count_patterns(3 * X + 7), model.count_patterns(X))


def test_random_labels_give_low_confidence(rng):
    X, y = rng.normal(size=(300, 3, 30)), np.arange(300) % 2
    model = make_small_estimator(ZTimeClassifier).fit(X[:100], y[:100])
    assert model.score(X[:100], y[:100]) > 0.95
    assert model.cv_score_ < 0.65
    assert log_loss(y[100:], model.predict_proba(X[100:])) < np.log(2) + 0.05


def test_groups_prevent_leakage_into_cv_score(rng):
    groups = np.repeat(np.arange(12), 8)
    X, y = rng.normal(size=(12, 3, 40))[groups] + 0.05 * rng.normal(size=(96, 3, 40)), groups % 2
    assert make_small_estimator(ZTimeClassifier).fit(X, y).cv_score_ > 0.95
    assert make_small_estimator(ZTimeClassifier).fit(X, y, groups=groups).cv_score_ < 0.75


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 0, 1], [0, 1, 0, 1, 0, 1, 2]])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_classes_with_one_case(y, class_weight, rng):
    model = make_small_estimator(ZTimeClassifier, max_features=500, class_weight=class_weight)
    y_new, aucs = np.repeat(np.unique(y), 40), []
    for _ in range(5):  # With one training case, the AUC has a high variance.
        model.fit(make_class_oscillations(y, rng), y)
        probabilities = model.predict_proba(make_class_oscillations(y_new, rng))
        aucs.append(roc_auc_score(y_new == y[-1], probabilities[:, -1]))
    assert np.mean(aucs) > 0.7


def test_memory_does_not_grow_with_cases_times_candidates(rng, monkeypatch):
    monkeypatch.setattr(_ztime_base, "_MAX_SEARCH_CASES", 100)

    def measure_peak_memory(n_cases):
        X, y = rng.normal(size=(n_cases + 100, 2, 20)), np.arange(n_cases + 100) % 2
        X[y == 1, 0, 5:10] += 3
        tracemalloc.start()
        model = make_small_estimator(ZTimeClassifier).fit(X[100:], y[100:])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert model.score(X[:100], y[:100]) > 0.95
        return size

    assert measure_peak_memory(3000) < 1.5 * measure_peak_memory(300)


def test_a_case_shorter_than_any_in_training(data):
    model = ZTimeClassifier(200).fit(*data)
    counts = model.count_patterns(data[0][:, :, :7])
    is_empty = model.patterns_.index.str.endswith("(part 8 of 8)")
    assert is_empty.any()
    assert not counts[:, is_empty].any()
    assert counts.any()


def test_one_versus_one_head_raises(data):
    with pytest.raises(TypeError, match="a row of coef_ for each class"):
        make_small_estimator(ZTimeClassifier, head=SVC(kernel="linear")).fit(
            data[0], np.arange(24) % 3
        )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_weights_raise_the_recall_of_a_rare_class(n_classes, rng):
    y = np.concatenate([np.repeat(np.arange(n_classes), [10] + [80] * (n_classes - 1)), [0] * 100])
    X = rng.normal(size=(len(y), 3, 30)) + 0.6 * np.eye(3)[y, :, None] * (y > 0)[:, None, None]
    plain, balanced = (
        np.mean(
            make_small_estimator(ZTimeClassifier, max_features=500, class_weight=weight)
            .fit(X[:-100], y[:-100])
            .predict(X[-100:])
            == 0
        )
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.2
