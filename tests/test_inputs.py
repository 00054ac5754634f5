"""Input containers, dtypes, units, shapes and labels, for every public estimator."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skgraphmts import (
    BandpassFilter,
    CoherenceAdjacency,
    DETransformer,
    DistanceAdjacency,
    FixedAdjacency,
    FunctionAdjacency,
    GapInterpolator,
    GraphBatch,
    GraphRidgeClassifier,
    NodeTransformer,
    PCCAdjacency,
    Pipeline,
    PLVAdjacency,
    RawTransformer,
    SegmentBatch,
    WPLIAdjacency,
    ZTimeTransformer,
    make_graph_pipeline,
)
from skgraphmts.data._labels import encode_labels
from skgraphmts.data._validation import check_series

from .estimators import (
    BASE_REPRESENTATIVES,
    CLASSIFIERS,
    DISTINCT_ESTIMATORS,
    DISTINCT_LEARNERS,
    ESTIMATORS,
    MODELS,
    NETWORKS,
    as_model,
    compute_output,
    is_network,
    make_small_estimator,
    parametrize_classes,
)

pytestmark = pytest.mark.usefixtures("narrow_encoder")

BASE_CLASSIFIERS = [cls for cls in BASE_REPRESENTATIVES if cls in CLASSIFIERS]
DISTINCT_CLASSIFIERS = [cls for cls in DISTINCT_LEARNERS if cls in CLASSIFIERS]


@pytest.fixture
def integer_data(data):
    """`data` scaled to the range of int16 and rounded, so that every dtype stores it exactly."""
    return np.round(data[0] / np.abs(data[0]).max() * 32767), data[1]


def test_containers_and_dtypes_convert_to_read_only_floats(integer_data, tmp_path):
    X, _ = integer_data
    np.save(tmp_path / "X.npy", X)
    for container, expected_dtype in [
        (X.astype(np.int16), np.float32),
        (X.astype(np.float32), np.float32),
        (X.astype(">f8"), np.float64),
        (np.asfortranarray(X), np.float64),
        (np.load(tmp_path / "X.npy", mmap_mode="r"), np.float64),
        (X.tolist(), np.float64),
        (list(X), np.float64),
        (torch.tensor(X, requires_grad=True), np.float64),
    ]:
        series = check_series(container)
        assert type(series) is np.ndarray
        assert not series.flags.writeable
        assert_array_equal(series, X.astype(expected_dtype), strict=True)


@parametrize_classes(BASE_REPRESENTATIVES)
def test_estimators_convert_containers(cls, data):
    X, y = data
    expected = compute_output(make_small_estimator(cls).fit(X, y), X)
    for container in (X.tolist(), torch.tensor(X, requires_grad=True)):
        estimator = make_small_estimator(cls).fit(container, y)
        assert_array_equal(compute_output(estimator, container), expected)


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_float32_in_fortran_order_agrees_with_float64(cls, integer_data):
    # `check_series` preserves both the dtype and the strides, so each estimator must handle them.
    X, y = integer_data
    model = as_model(cls)
    expected = compute_output(model.fit(X, y), X)
    X = np.asfortranarray(X, np.float32)
    assert_allclose(compute_output(model.fit(X, y), X), expected, atol=1e-4)


def test_float32_is_not_copied(data):
    X = data[0].astype(np.float32)
    assert np.shares_memory(RawTransformer().fit_transform(X).nodes, X)


@pytest.mark.parametrize(
    ("nodes", "edges"), [("raw", "pcc"), ("raw", "adaptive"), ("de", "mi"), ("psd", "pcc")]
)
def test_graph_pipeline_is_invariant_to_extreme_scales_and_offsets(nodes, edges, data):
    X, y = data
    model = make_graph_pipeline(nodes, edges, "gcn", max_epochs=3, random_state=0, device="cpu")
    expected = model.fit(X, y).predict_proba(X)
    variants = [X * factor for factor in (1e-13, 1e9, 1e-200, 1e200)]
    for variant in variants if nodes == "psd" else [*variants, X + 1e6]:
        assert_allclose(model.fit(variant, y).predict_proba(variant), expected, atol=1e-4)


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_predictions_are_invariant_to_scale_and_offset(cls, data):
    X, y = data
    model = as_model(cls, with_network=False)
    if any(name.endswith("max_epochs") for name in model.get_params()):
        # After 3 epochs a network's labels have no margin, so its outputs are compared.
        predict, tolerance = partial(compute_output, model), 1e-3
    else:
        # Labels must be equal. Continuous predictions change where rounding moves a split or a bin.
        predict, tolerance = model.predict, 0.05
    model.fit(X, y)
    expected = predict(X)
    for variant in (X * 1e-13, X * 1e9, X + 1e6):
        model.fit(variant, y)
        assert_allclose(predict(variant), expected, atol=tolerance)


def make_degenerate_variants(X):
    zero_channel, constant, negated, mostly_zero = X.copy(), X.copy(), X.copy(), X.copy()
    zero_channel[:, 1] = 0
    constant[:, 0], constant[:, 1] = 0.1, 0.7
    negated[:, 1] = negated[:, 2] = -X[:, 0]
    mostly_zero[np.abs(X) < 1.5] = 0
    return zero_channel, constant, negated, mostly_zero, np.zeros_like(X), X[:, :1], X[:, :, :8]


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_degenerate_channels_give_finite_output(cls, data):
    X, y = data
    model = as_model(cls, with_network=cls in [*BASE_REPRESENTATIVES, PCCAdjacency])
    for variant in make_degenerate_variants(X):
        if cls is FixedAdjacency:
            model[0].set_params(matrix=np.ones((variant.shape[1],) * 2))
        if cls is DistanceAdjacency:
            model[0].set_params(positions=np.zeros(variant.shape[1]))
        model.fit(variant, y)
        assert np.isfinite(compute_output(model, variant)).all()
        if variant.shape == X.shape:
            assert np.isfinite(compute_output(model, X)).all()


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_unequal_lengths_and_nan_padding(cls, data, rng):
    X, y = data
    cases = [case[:, : rng.integers(10, 25)] for case in X]
    padded = np.full(X.shape, np.nan)
    for row, case in zip(padded, cases, strict=True):
        row[:, : case.shape[1]] = case
    estimator = make_small_estimator(cls).fit(cases, y)
    expected = compute_output(estimator, cases)
    assert_array_equal(compute_output(estimator, padded), expected)
    assert_allclose(compute_output(estimator, cases[3:4]), expected[3:4], atol=1e-6)
    if cls in BASE_REPRESENTATIVES:
        assert_array_equal(
            compute_output(make_small_estimator(cls).fit(padded, y), cases), expected
        )
    assert np.isfinite(compute_output(estimator, X)).all()


@parametrize_classes([cls for cls in BASE_REPRESENTATIVES if cls is not GapInterpolator])
def test_non_finite_value_error_names_the_case_and_channel(cls, data):
    X, y = data
    fitted = make_small_estimator(cls).fit(X, y)
    for value in (np.nan, np.inf, -np.inf):
        X[7, 2, -1] = value
        for call in (
            lambda: make_small_estimator(cls).fit(X, y),
            lambda: compute_output(fitted, X),
        ):
            with pytest.raises(ValueError, match=r"case 7, channel 2.*GapInterpolator"):
                call()
    X[3:5, 2, -1] = np.nan, np.inf
    interpolating_model = Pipeline([GapInterpolator(), as_model(cls, with_network=False)]).fit(X, y)
    assert np.isfinite(compute_output(interpolating_model, X)).all()


@parametrize_classes(BASE_REPRESENTATIVES)
def test_shape_errors_name_a_remedy(cls, data):
    X, y = data
    with pytest.raises(ValueError, match=r"X\[None\].*X\[:, None\].*AeonClassifier"):
        make_small_estimator(cls).fit(X[:, 0], y)
    fitted = make_small_estimator(cls).fit(X, y)
    with pytest.raises(ValueError, match=r"\(30, 4\).*\(4, 30\).*transpose"):
        compute_output(fitted, X.transpose(0, 2, 1))
    with pytest.raises(ValueError, match=r"\(3, 30\).*\(4, 30\).*same channels"):
        compute_output(fitted, X[:, :3])


@parametrize_classes(DISTINCT_ESTIMATORS)
def test_short_series_fit_or_error_names_the_minimum_length(cls, data):
    X, y = data
    min_length = 1
    try:
        make_small_estimator(cls).fit(X[..., :1], y)
    except ValueError as error:
        min_length = int(re.search(r"at least (\d) time points", str(error))[1])
    for length in range(1, 6):
        if length < min_length:
            with pytest.raises(ValueError, match=f"at least {min_length} time points"):
                make_small_estimator(cls).fit(X[..., :length], y)
        else:
            assert np.isfinite(
                compute_output(make_small_estimator(cls).fit(X[..., :length], y), X[..., :length])
            ).all()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no cases"),
        (np.zeros((0, 2, 5)), "empty"),
        (None, "shape"),
        (np.zeros((2, 2, 2, 2)), r"\(2, 2, 2, 2\)"),
        ([np.zeros((2, 5)), np.zeros((3, 5))], "Case 1"),
        ([[[1, 2], [3]]], "same length"),
        ([[["a", "b"]]], "real numbers"),
        (np.zeros((2, 2, 2), complex), "real numbers"),
        (sparse.eye(3), "sparse"),
        (pd.DataFrame(np.zeros((3, 4))), "sliding_windows"),
        (pd.DataFrame({"id": ["a"]}), "from_frame"),
        ([pd.DataFrame({"x": [1.0]})], r"from_frame\(X\)"),
        (np.full((1, 2, 3), np.nan), "all NaN"),
        (np.ma.masked_equal([[[1, 9, 3]]], 9), "NaN in case 0, channel 0"),
    ],
)
def test_invalid_collection_raises(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check_series(X)


@parametrize_classes(BASE_CLASSIFIERS)
def test_classifiers_predict_the_training_labels(cls, data):
    (X, codes), labels = data, np.array(["01A", "Left"])
    expected = labels[make_small_estimator(cls).fit(X, codes).predict(X)]
    predicted = make_small_estimator(cls).fit(X, labels[codes]).predict(X)
    assert_array_equal(predicted, expected, strict=True)


def test_predictions_have_the_values_and_dtype_of_the_labels(data):
    (X, codes), cls = data, GraphRidgeClassifier
    expected = make_small_estimator(cls).fit(X, codes).predict(X)
    for pair in (["01A", "Left"], [-1, 1], [3, 7], [False, True], [1.0, 2.0]):
        labels = np.array(pair)
        predicted = make_small_estimator(cls).fit(X, labels[codes]).predict(X)
        assert predicted.dtype == labels.dtype
        assert_array_equal(predicted, labels[expected])
    labels = np.array(["01A", "Left"])
    for y in (
        pd.Series(labels[codes], dtype="string"),
        pd.Categorical(labels[codes], labels[::-1]),
        labels[codes, None],
    ):
        assert_array_equal(make_small_estimator(cls).fit(X, y).predict(X), labels[expected])


@parametrize_classes(DISTINCT_CLASSIFIERS)
def test_class_weight_is_keyed_by_label(cls, data):
    X, codes = data[0][:20], (np.arange(20) >= 18).astype(int)
    y = np.array(["1", "2"])[codes]
    expected = make_small_estimator(cls, class_weight={0: 1, 1: 9}).fit(X, codes).predict_proba(X)
    assert not np.allclose(make_small_estimator(cls).fit(X, y).predict_proba(X), expected)
    for weights in ("balanced", {"2": 9}):
        assert_allclose(
            make_small_estimator(cls, class_weight=weights).fit(X, y).predict_proba(X),
            expected,
            atol=1e-5,
        )


def make_singleton_class_data(n_cases, rng):
    """Return cases of two noise classes, and a last case of class 2 that has a sinusoid."""
    X, y = rng.normal(size=(n_cases, 3, 20)), np.append(np.arange(n_cases - 1) % 2, 2)
    X_new = rng.normal(size=(40, 3, 20))
    X[-1] += 5 * np.sin(np.arange(20))
    X_new[-20:] += 5 * np.sin(np.arange(20))
    return X, y, X_new


@parametrize_classes(DISTINCT_CLASSIFIERS)
@pytest.mark.parametrize("n_cases", [10, 65])
def test_class_with_one_case_is_learned(cls, n_cases, rng):
    X, y, X_new = make_singleton_class_data(n_cases, rng)
    model = make_small_estimator(cls)
    if is_network(cls):
        # A narrow convolutional encoder does not reliably learn a class from one case.
        model.set_params(batch_size=64, max_epochs=20, encoder="linear")
    probabilities = model.fit(X, y).predict_proba(X_new)[:, 2]
    assert np.mean(probabilities[-20:, None] > probabilities[:-20]) > 0.85  # The AUC.


@parametrize_classes(NETWORKS)
def test_network_trains_with_one_case_more_than_batch_size(cls, rng):
    X, y, X_new = make_singleton_class_data(9, rng)
    network = make_small_estimator(cls, batch_size=8).fit(X, y)
    assert np.isfinite(network.predict_proba(X_new)).all()


@parametrize_classes(
    [DETransformer, PLVAdjacency, WPLIAdjacency, CoherenceAdjacency, BandpassFilter]
)
def test_bands_beyond_nyquist(cls, data):
    def fit_band(low, high, sfreq=60):
        params_by_class = {
            DETransformer: {"bands": [(low, high)]},
            BandpassFilter: {"low": low, "high": high},
        }
        return cls(sfreq=sfreq, **params_by_class.get(cls, {"band": (low, high)})).fit(*data)

    with pytest.raises(ValueError, match=r"band \(31, 50\).*Nyquist"):
        fit_band(31, 50)
    with pytest.raises(ValueError, match=r"band \(8, 14\).*sfreq"):
        fit_band(8, 14, None)
    assert_array_equal(
        compute_output(fit_band(8, 50), data[0]), compute_output(fit_band(8, 30), data[0])
    )


def list_output_arrays(result):
    """Return the arrays that a step computed."""
    if isinstance(result, GraphBatch):
        return [*result.blocks.values(), *(w for w in result.layers.values() if w is not None)]
    return [result.data if sparse.issparse(result) else result]


@parametrize_classes(
    [cls for cls in ESTIMATORS if cls not in [*MODELS, FunctionAdjacency, NodeTransformer]]
)
@settings(max_examples=25)
@given(strategy=st.data(), dtype=st.sampled_from([np.float32, np.float64]))
def test_finite_input_gives_finite_output(cls, strategy, dtype):
    min_length = max(cls._min_timepoints, 4)
    values = hnp.from_dtype(np.dtype(dtype), allow_nan=False, allow_infinity=False)
    shapes = st.tuples(st.just(4), st.just(4), st.integers(min_length, min_length + 2))
    X, X_new = (strategy.draw(hnp.arrays(dtype, shapes, elements=values)) for _ in range(2))
    y = [0, 1, 0, 1]

    step = make_small_estimator(cls).fit(X, y)
    results = step.transform(X), step.transform(X_new)
    if isinstance(results[0], SegmentBatch):
        # The batch has the input unchanged, so check the selection and the features that it gives.
        assert results[0].segments == results[1].segments
        assert results[0].segments
        for segment in results[0].segments:
            assert set() < set(segment.channels) <= {0, 1, 2, 3}
            assert all(segment.streams)
        results = map(ZTimeTransformer().fit(results[0], y).transform, results)
    for result in results:
        assert all(np.isfinite(array).all() for array in list_output_arrays(result))


@pytest.mark.parametrize(
    "wrap",
    [list, pd.Series, pd.Categorical, pd.DataFrame, lambda y: np.array(y)[:, None]],
)
@pytest.mark.parametrize("labels", [["b", "a", "b"], [7, 3, 7], [True, False, True]])
def test_label_containers(wrap, labels):
    classes, codes = encode_labels(wrap(labels), 3)
    assert classes[codes].tolist() == labels
    assert classes.dtype == np.array(labels).dtype


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 4, "one class"),
        ([0.5, 1, 0.5, 1], "continuous"),
        ([0, 1, np.nan, 1], "missing for case 2"),
        (["a", "b", np.nan, "a"], "missing for case 2"),
        (["a", None, "b", "a"], "missing for case 1"),
        (pd.array(["a", "b", "a", pd.NA]), "missing for case 3"),
        (["a", 1, "a", 1], "mixes"),
        ([0, 1, 0], "4 cases but y has 3"),
        (np.eye(4), r"argmax.*OneVsRestClassifier"),
        ([{0}, {1}, {0, 1}, {1}], "MultiLabelBinarizer"),
        (None, "y is None"),
    ],
)
def test_invalid_labels_raise(y, message, data):
    with pytest.raises((TypeError, ValueError), match=message):
        GraphRidgeClassifier().fit(data[0][:4], y)


@parametrize_classes([cls for cls in BASE_REPRESENTATIVES if cls in MODELS])
def test_models_validate_their_targets(cls, data):
    for y, message in [([0, 1, np.nan, 1], "missing .*case 2"), ([0, 1, 0], "4 cases but y has 3")]:
        with pytest.raises(ValueError, match=message):
            make_small_estimator(cls).fit(data[0][:4], y)
