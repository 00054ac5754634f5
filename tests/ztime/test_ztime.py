import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import StandardScaler

from skgraphmts import (
    DETransformer,
    DSTSegmenter,
    ECSSelector,
    FDSReducer,
    GCNClassifier,
    Pipeline,
    SegmentBatch,
    WideRidgeClassifier,
    ZTimeClassifier,
    ZTimeTransformer,
    load_dataset,
)
from skgraphmts.data import _series
from skgraphmts.data._segment_batch import Segment
from skgraphmts.ztime import _vocabulary

from . import ztime_oracle as oracle


@given(
    n_channels=st.integers(1, 3),
    lengths=st.lists(st.integers(1, 30), min_size=3, max_size=5),
    alphabet=st.fixed_dictionaries(
        {
            "n_bins": st.integers(2, 7),
            "n_slope_bins": st.integers(2, 7),
            "window": st.integers(1, 8),
        }
    ),
    step=st.integers(1, 40),
    ties=st.booleans(),
    n_jobs=st.sampled_from([1, 2]),
)
def test_counts_equal_the_oracle(n_channels, lengths, alphabet, step, ties, n_jobs):
    rng = np.random.default_rng(lengths)
    cases = [rng.normal(size=(n_channels, length)) for length in lengths]
    cases = [case.round() for case in cases] if ties else cases
    channel_streams = dict.fromkeys(range(n_channels), range(10))
    counts = [
        oracle.count_patterns(oracle.normalize_case(c), channel_streams, step, **alphabet)
        for c in cases
    ]
    transformer = ZTimeTransformer(step=step, n_jobs=n_jobs, **alphabet)
    fitted = transformer.fit_transform(cases[1:])
    fitted.check_format()
    assert_array_equal(fitted.toarray(), oracle.count_matrix(counts[1:], counts[1:]))
    if min(lengths[1:]) <= lengths[0] <= max(lengths[1:]):  # Other lengths get scaled counts.
        expected = oracle.count_matrix(counts[1:], counts)
        assert_array_equal(transformer.transform(cases).toarray(), expected)


def test_counts_equal_the_oracle_with_many_labels(rng):
    X, channel_streams = rng.normal(size=(2, 40, 6)), dict.fromkeys(range(40), range(10))
    counts = [oracle.count_patterns(oracle.normalize_case(case), channel_streams) for case in X]
    matrix = ZTimeTransformer().fit_transform(X).toarray()
    assert_array_equal(matrix, oracle.count_matrix(counts, counts))


@pytest.mark.parametrize("normalize", [True, False])
def test_segments_with_min_support_and_scale_match_the_oracle(normalize, rng, monkeypatch):
    monkeypatch.setattr(_series, "_CHUNK_VALUES", 200)
    monkeypatch.setattr(_vocabulary, "_MERGE_PATTERNS", 100)
    X = rng.normal(size=(9, 3, 23)) * rng.uniform(1, 3, (9, 3, 1)) + rng.normal(size=(9, 3, 1))
    segments = [Segment(0, 3, (0, 2), ((1, 6), (0, 2, 9))), Segment(2, 3, (1,), ((2, 5, 7),))]
    mean, deviation = X[:6].mean((0, 2))[:, None], X[:6].std((0, 2))[:, None]
    z = (
        np.array([oracle.normalize_case(case) for case in X])
        if normalize
        else (X - mean) / deviation
    )
    expected = []
    for segment in segments:
        channel_streams = dict(zip(segment.channels, segment.streams, strict=True))
        segment_values = np.array_split(z, 3, axis=2)[segment.part]
        counts = [oracle.count_patterns(case, channel_streams) for case in segment_values]
        expected.append(oracle.count_matrix(counts[:6], counts, min_support=2))
    batch = SegmentBatch(X, segments)
    transformer = ZTimeTransformer(min_support=2, normalize=normalize).fit(batch[:6])
    assert_array_equal(transformer.transform(batch).toarray(), np.hstack(expected))


def test_basic_motions_agrees_with_the_authors_code():
    # Not exactly: in their code, rounding errors determine the bin of a value on an edge.
    counts = ZTimeTransformer().fit_transform(load_dataset("BasicMotions")[0])
    assert counts.shape[1] == pytest.approx(90_195, rel=1e-3)
    assert counts.sum() == pytest.approx(1_153_620, rel=1e-3)


def test_feature_names_describe_the_counted_patterns():
    X = np.zeros((1, 2, 40))
    X[0, 0, 3:6], X[0, 1, 8:] = 9, -1
    X[0, 1, 30:] = 0
    segments = [Segment(0, 2, (0, 1), ((0,), (6,)))]
    transformer = ZTimeTransformer(n_slope_bins=2).fit(SegmentBatch(X, segments))
    names = transformer.get_feature_names_out(["wrist_x", "wrist_z"])
    counts = dict(zip(names, transformer.transform(SegmentBatch(X, segments)).data, strict=True))
    assert counts["wrist_x very high, followed by wrist_z falling (first half)"] == 1
    assert counts["wrist_x very low, overlapping wrist_z falling (first half)"] == 1
    assert counts["spells of wrist_x very low (first half)"] == 2


@pytest.mark.parametrize("n_bins", [2, 3, 4, 5, 8])
def test_names_are_distinct(n_bins, data):
    model = Pipeline([DSTSegmenter([1, 3, 5]), ZTimeTransformer(n_bins)]).fit(data[0][:3])
    assert len(set(model.get_feature_names_out())) == model[-1].n_features_out_


def test_names_use_the_input_channels_after_selection(rng):
    X, y = rng.normal(size=(30, 8, 20)), np.arange(30) % 2
    X[y == 1, 5] += 5
    for selection in ([ECSSelector(), DSTSegmenter()], [DSTSegmenter(2, ECSSelector())]):
        model = Pipeline([*selection, FDSReducer(), ZTimeTransformer()]).fit(X, y)
        names = model.get_feature_names_out([f"<{letter}>" for letter in "abcdefgh"])
        assert all(name.count("<") == name.count("<f>") > 0 for name in names)
        assert all("channel 5" in name for name in model.get_feature_names_out())
    with pytest.raises(ValueError, match="list of 8"):
        model.get_feature_names_out(["x", "y"])


def test_published_pipeline_works_in_grid_search(data, new_data):
    model = Pipeline(
        [
            DSTSegmenter(n_segments=2, selector=ECSSelector()),
            FDSReducer(),
            ZTimeTransformer(),
            StandardScaler(with_mean=False),
            RidgeClassifierCV(),
        ]
    )
    grid = {name: [model[name], "passthrough"] for name in ("dstsegmenter", "fdsreducer")}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(*data)
    assert search.cv_results_["mean_test_score"].min() > 0.7
    assert search.score(*new_data) > 0.8


def test_segment_batch_is_picklable_and_valid_as_X(data):
    X, y = data
    batch = DSTSegmenter(3).fit_transform(X)
    assert np.shares_memory(batch.series, X)
    assert [segment.get_bounds(11) for segment in batch.segments] == [(0, 4), (4, 8), (8, 11)]
    restored = pickle.loads(pickle.dumps(batch))
    assert not restored.series.flags.writeable
    final_steps = [ZTimeTransformer(), WideRidgeClassifier()]
    expected = cross_val_predict(Pipeline([DSTSegmenter(3), *final_steps]), X, y, cv=2)
    assert_array_equal(cross_val_predict(Pipeline(final_steps), restored, y, cv=2), expected)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([DSTSegmenter(), ECSSelector()], "order is channel selection, DSTSegmenter"),
        ([FDSReducer(), DSTSegmenter()], "order is channel selection, DSTSegmenter"),
        ([DSTSegmenter(), ZTimeClassifier()], "only FDSReducer and ZTimeTransformer"),
        ([DSTSegmenter(), GCNClassifier()], "only FDSReducer and ZTimeTransformer"),
        ([DETransformer(), ECSSelector()], "selection comes before the graph steps"),
        ([DETransformer(), ZTimeTransformer()], "Z-Time steps accept series"),
    ],
)
def test_invalid_step_order_raises(steps, message, data):
    with pytest.raises(TypeError, match=message):
        Pipeline(steps).fit(*data)


def test_invalid_parameters_and_segments_raise(data):
    X = data[0]
    with pytest.raises(ValueError, match="same steps"):
        ZTimeTransformer().fit(DSTSegmenter().fit_transform(X)).transform(X)
    with pytest.raises(ValueError, match="Lower min_support"):
        ZTimeTransformer(min_support=25).fit(X)
    with pytest.raises(ValueError, match="n_bins"):
        ZTimeTransformer(n_bins=300).fit(X)
    with pytest.raises(ValueError, match="channels below 4"):
        SegmentBatch(X, [Segment.from_channels([4])])
    with pytest.raises(ValueError, match="at least 40 time points"):
        ZTimeTransformer().fit(SegmentBatch(X, [Segment.from_channels([0], 39, 40)]))
