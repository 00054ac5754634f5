import numpy as np
import pytest
from aeon.classification.sklearn import SklearnClassifierWrapper
from aeon.transformations.collection.channel_selection import ElbowClassPairwise, ElbowClassSum
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier

from skgraphmts import DSTSegmenter, ECPSelector, ECSSelector, FDSReducer, Pipeline
from skgraphmts.selection import mask_above_elbow

from ..estimators import parametrize_classes
from ..ztime import ztime_oracle as oracle

SELECTORS = [ECSSelector, ECPSelector]
AEON_SELECTORS = {ECSSelector: ElbowClassSum, ECPSelector: ElbowClassPairwise}


@parametrize_classes(SELECTORS)
@pytest.mark.parametrize("prototype", ["mean", "median", "mad"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:The inplace keyword")  # From aeon.
def test_against_aeon(cls, prototype, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=40)
    X = rng.standard_t(3, size=(40, 15, 12)) + rng.exponential(size=(3, 15, 1))[y] ** 2
    selector, reference = (
        cls(prototype, standardize=False).fit(X, y),
        AEON_SELECTORS[cls](prototype_type=prototype).fit(X, y),
    )
    assert selector.channels_selected_.tolist() == sorted(reference.channels_selected_)
    assert_allclose(selector.pair_scores_, reference.distance_frame.T)
    assert_allclose(selector.scores_, reference.distance_frame.sum(axis=1))
    assert selector.class_pairs_.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert_array_equal(selector.transform(X), X[:, selector.channels_selected_])


@given(st.lists(st.integers(0, 50), min_size=1, max_size=12), st.integers(-13, 9))
def test_elbow_selects_the_highest_scores_at_any_scale(values, exponent):
    scores = np.array(values, dtype=float)
    mask = mask_above_elbow(scores)
    assert mask.all() or scores[mask].min() > scores[~mask].max()
    assert_array_equal(mask_above_elbow(scores * 10.0**exponent), mask)


@parametrize_classes(SELECTORS)
def test_spectrum_detects_an_oscillation_of_random_phase(cls, rng):
    X, y = rng.normal(size=(400, 8, 64)), np.arange(400) % 2
    X[:, 0] *= 3
    X[y == 1, 5] += np.sin(np.pi / 4 * np.arange(64) + rng.uniform(0, 2 * np.pi, (200, 1)))
    assert cls(standardize=False).fit(X, y).scores_.argmax() == 0
    assert cls(representation="spectrum").fit(X, y).scores_.argmax() == 5


@parametrize_classes(SELECTORS)
def test_standardize_ignores_each_channels_unit(cls, rng):
    X, y = rng.normal(size=(60, 6, 20)), np.arange(60) % 2
    X[y == 1, 3] += 2
    units = np.array([1e6, 1, 1, 1e-13, 1, 1])[:, None]
    assert cls(standardize=False).fit(X * units, y).channels_selected_.tolist() == [0]
    selector = cls().fit(X * units, y)
    assert selector.channels_selected_.tolist() == [3]
    expected = cls(standardize=False).fit(X / X.std((0, 2))[:, None], y).scores_
    assert_allclose(selector.scores_, expected, rtol=1e-5)


@parametrize_classes(SELECTORS)
def test_selectors_can_precede_aeon_estimators(cls, data):
    model = Pipeline([cls(), SklearnClassifierWrapper(RidgeClassifier())])
    assert model.fit(data[0][:12], data[1][:12]).score(data[0][12:], data[1][12:]) == 1


@pytest.mark.parametrize("selector", [ECPSelector(), ElbowClassSum()])
def test_dst_fits_a_clone_on_each_segment(selector, rng):
    X, y = rng.normal(size=(30, 9, 20)), np.arange(30) % 2
    segmenter = DSTSegmenter(3, selector).fit(X, y)
    assert not len(getattr(selector, "channels_selected_", []))
    for segment, segment_values in zip(
        segmenter.segments_, np.array_split(X, 3, axis=2), strict=True
    ):
        assert list(segment.channels) == sorted(
            type(selector)().fit(segment_values, y).channels_selected_
        )
    assert segmenter.transform(X[:2] * 0).segments == segmenter.segments_


@pytest.mark.parametrize("n_segments", [0, [], [2, 2], 1.5, [[1], [1, 2]]])
def test_dst_invalid_n_segments_raise(n_segments, data):
    with pytest.raises((TypeError, ValueError), match="n_segments"):
        DSTSegmenter(n_segments).fit(data[0])


def test_fds_against_its_definition(rng):
    X = rng.normal(size=(12, 3, 41)) ** np.arange(1, 4)[:, None]
    model = Pipeline([DSTSegmenter(2), FDSReducer(n_bins=4, window=3)]).fit(X)
    segment_arrays = np.array_split(
        np.array([oracle.normalize_case(case) for case in X]), 2, axis=2
    )
    for segment_values, segment, scores in zip(
        segment_arrays, model[1].segments_, model[1].scores_, strict=True
    ):
        for channel in range(3):
            edges = np.array(
                [
                    [
                        *oracle.bin_edges(x, 4),
                        *oracle.bin_edges(oracle.compute_window_means(x, 3), 4),
                    ]
                    for x in segment_values[:, channel]
                ]
            ).swapaxes(0, 1)
            means = [np.mean([np.sqrt(np.mean((a - b) ** 2)) for b in edges]) for a in edges]
            assert_allclose(scores[channel], means)
            ranking = sorted(range(6), key=lambda stream: -means[stream])
            curve = np.array(means)[ranking]
            elbow = np.abs(curve - np.linspace(curve[0], curve[-1], 6)).argmax()
            assert segment.streams[channel] == (*sorted(ranking[: max(elbow, 1)]), 6, 7, 8, 9)


def test_fds_keeps_one_stream_when_all_tie():
    reducer = FDSReducer(n_bins=2).fit(np.zeros((3, 1, 10)))
    assert reducer.segments_[0].streams == ((0, 6, 7, 8, 9),)
