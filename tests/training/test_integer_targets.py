"""Steps that read whole numbers take their task from the pipeline or from the data."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skgraphmts as sg

from ..estimators import make_data_array


def make_integer_targets(rng):
    X, y = rng.normal(size=(60, 4, 64)), 60 + rng.permutation(60)
    X[:, 2] += y[:, None] / 10
    return X, y


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_pipeline_passes_the_task_of_its_regressor(is_cached, rng, tmp_path):
    X, y = make_integer_targets(rng)
    selector, memory = sg.ECSSelector(), str(tmp_path) if is_cached else None
    model = sg.Pipeline([selector, sg.GraphRidgeRegressor()], memory=memory).fit(X, y)
    assert_array_equal(model[0].channels_selected_, [2])
    assert model.score(*make_integer_targets(rng)) > 0.9
    assert selector.task == model[0].task == "auto"


@pytest.mark.parametrize(
    ("step", "attribute"),
    [(sg.ECSSelector(), "channels_selected_"), (sg.BandCovarianceTransformer("narrow"), "bands_")],
    ids=["selector", "narrow bands"],
)
def test_a_step_uses_the_recorded_task(step, attribute, rng):
    X, y = make_integer_targets(rng)
    expected = getattr(step.fit(X, y + 0.5), attribute)
    assert_allclose(
        getattr(step.fit(make_data_array(X).assign_attrs(task="regression"), y), attribute),
        expected,
    )
