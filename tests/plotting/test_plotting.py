"""Each figure is drawn on `ax`, and shows the expected values."""

import numpy as np
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

import skgraphmts as sg
from skgraphmts import plotting

from ..estimators import make_small_estimator

NAMES = ["$\\bad{$", "_b", "<c>", "d"]


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()  # Fails if a name is parsed as mathtext.
    assert plt.get_fignums() == [figure.number]


def test_adjacency(data, ax):
    graphs = sg.PCCAdjacency().fit_transform(data[0])
    assert plotting.plot_adjacency({"PCC": graphs, NAMES[0]: -np.eye(4)}, NAMES, ax=ax) is ax
    first, second = (panel.images[0] for panel in ax.child_axes)
    assert_allclose(first.get_array(), graphs.adjacency.mean(axis=0))
    assert second.get_clim() == (-1, 1)


def test_graph(ax):
    matrix, positions = np.zeros((4, 4)), dict(zip(NAMES, np.arange(12).reshape(4, 3), strict=True))
    matrix[0, 2], matrix[3, 1], matrix[0, 1] = 3, 2, 1
    assert plotting.plot_graph(matrix, NAMES, positions=positions, max_edges=2, ax=ax) is ax
    assert_array_equal(ax.collections[0].get_segments(), [[[3, 4], [9, 10]], [[0, 1], [6, 7]]])


def test_spectra(data, ax):
    assert (
        plotting.plot_spectra(data[0], np.array(NAMES)[data[1]], channel=0, sfreq=30, ax=ax) is ax
    )
    assert ax.lines[1].get_xdata()[ax.lines[1].get_ydata().argmax()] == 5
    assert ax.get_legend().texts[1].get_text() == "_b"


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_embedding(method, data, ax):
    assert plotting.plot_embedding(*data, method=method, ax=ax) is ax
    first, second = (np.array(points.get_offsets()) for points in ax.collections)
    assert np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) > 2 * second.std(axis=0).min()


def test_elbow_and_segments(data, ax):
    X, y = data[0][:, ::-1], data[1]
    model = sg.Pipeline([sg.ECSSelector(), sg.DSTSegmenter(3)]).fit(X, y)
    assert plotting.plot_elbow(model, NAMES, ax=ax) is ax
    assert_allclose(ax.lines[0].get_ydata(), np.sort(model[0].scores_)[::-1])
    assert len(ax.collections[0].get_offsets()) == 2
    ax.clear()
    assert plotting.plot_segments(model, NAMES, ax=ax) is ax
    assert ax.collections[0].get_array().tolist() == [[0] * 3] * 2 + [[1] * 3] * 2


def test_history(data, ax):
    model = sg.Pipeline([make_small_estimator(sg.GCNClassifier, validation_fraction=0.2)]).fit(
        *data
    )
    assert plotting.plot_history(model, ax=ax) is ax
    assert_allclose(ax.lines[1].get_ydata(), model[0].history_[:, "valid_loss"])


@pytest.mark.parametrize("cls", [sg.AutoGraphClassifier, sg.ZTimeClassifier])
def test_every_part_of_an_explanation(cls, data, ax):
    explanation = sg.explain(make_small_estimator(cls).fit(*data), *data, NAMES)
    for part in reversed(explanation.parts):
        ax.clear()
        assert explanation.plot(part, label=1, ax=ax) is ax
        ax.clear()
        assert explanation.plot(part, ax=ax) is ax
        ax.figure.canvas.draw()
    assert_allclose(
        [bar.get_width() for bar in ax.patches], np.sort(explanation.channel_importance)[::-1]
    )


def test_a_pattern_on_its_series(data, ax):
    explanation = sg.explain(make_small_estimator(sg.ZTimeClassifier).fit(*data), *data, NAMES)
    name = explanation.patterns_of(1, top=None).query("count > 0").index[0]
    assert explanation.plot_pattern(1, name, ax=ax) is ax
    starts = {path.vertices[:, 0].min() + 0.5 for path in ax.collections[0].get_paths()}
    assert starts == set(explanation.occurrences(1, name)["start"])
    assert "does not occur" not in explanation.plot_pattern(0, ax=ax).get_title()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (plotting.plot_adjacency, [np.ones((2, 3))], r"\(2, 3\)"),
        (plotting.plot_graph, [np.ones((2, 2)), ["a"]], "list of 2"),
        (plotting.plot_series, [np.ones((2, 2, 2))], r"X\[0\]"),
        (plotting.plot_embedding, [np.ones((5, 2, 2))], "non-constant"),
        (plotting.plot_history, [sg.GCNClassifier()], "fitted"),
        (plotting.plot_elbow, [sg.PCCAdjacency()], "ECSSelector"),
    ],
)
def test_invalid_arguments_raise_and_open_no_figure(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
    assert not plt.get_fignums()
