"""Equal cases are duplicates only if the metadata allows a common origin."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skgraphmts as sg
from skgraphmts.training._full_dataset import read_training_stream
from skgraphmts.training._sources import CaseStream
from skgraphmts.training._targets import ClassTarget

from ..estimators import make_data_array


def make_machines(rng, off_value=0.0, case_count=200):
    """Return windows of five machines in four states. All windows of state 0 are equal."""
    y, groups = np.arange(case_count) % 4, np.arange(case_count) * 5 // case_count
    X = rng.normal(size=(case_count, 2, 16)) * 0.2 + y[:, None, None]
    X[y == 0] = off_value
    return X, y, groups


@pytest.mark.parametrize("off_value", [0.0, np.arange(16) % 2 / 10], ids=["zero", "periodic"])
def test_evaluate_trains_on_equal_cases_of_other_groups(off_value, rng):
    X, y, groups = make_machines(rng, off_value)
    model = make_pipeline(FunctionTransformer(lambda X: X[:, 0]), KNeighborsClassifier(1))
    assert sg.evaluate(model, X, y, groups=groups).score == 1


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize("coordinate", ["group", "start", None])
def test_folds_drop_no_idle_window(coordinate, forward, rng):
    X, y, groups = make_machines(rng, np.arange(16) % 2 if coordinate else 0.0)
    coordinates = {"group": groups, "start": 16 * np.arange(200)}
    X = make_data_array(X, **{coordinate: coordinates[coordinate]}) if coordinate else X
    for train, test in sg.SeriesKFold(4, forward).split(X, y):
        assert len(train) == (test.min() if forward else 200 - len(test))
        assert 0 in y[train]


@pytest.mark.parametrize("has_groups", [True, False])
def test_rules_learn_the_idle_state(has_groups, rng):
    X, y, groups = make_machines(rng)
    model = sg.RuleClassifier().fit(X, y, groups if has_groups else None)
    assert model.score(*make_machines(rng)[:2]) == 1
    assert model.cv_score_ > 0.98


@pytest.mark.parametrize(("off_value", "expected"), [(0.0, 205), (np.arange(16) % 2, 1)])
def test_a_large_fit_keeps_equal_cases_of_each_group(off_value, expected, rng):
    X, y, groups = make_machines(rng, off_value, 4100)
    with sklearn.config_context(working_memory=1):
        stream = CaseStream.open_if_large(X, 2**10)
    training = read_training_stream(ClassTarget.from_y, stream, y, groups)[1].training
    assert_array_equal(training.holdout.counts[:, 0], [expected] * 5)
