import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def narrow_encoder(monkeypatch):
    """Use the minimum encoder width, for tests that do not assert a network's accuracy."""
    monkeypatch.setattr("skgraphmts.nn._temporal._TOTAL_WIDTH", 1)


def make_rhythms(n_cases, rng):
    X = rng.normal(size=(n_cases, 4, 30))
    y = np.arange(n_cases) % 2
    X[y == 1, :2] += 3 * np.sin(np.arange(30))
    return X, y


@pytest.fixture
def data(rng):
    """24 cases of shape (4, 30), in which class 1 has a sinusoid in channels 0 and 1."""
    return make_rhythms(24, rng)


@pytest.fixture
def new_data():
    """60 test cases from the distribution of `data`."""
    return make_rhythms(60, np.random.default_rng(1))


def make_levels(n_cases, rng):
    """Return cases of shape (3, 20), and targets in [100, 150] that set the mean of channel 1."""
    y = rng.uniform(100, 150, n_cases)
    X = rng.normal(size=(n_cases, 3, 20))
    X[:, 1] += (y[:, None] - 125) / 10
    return X, y


@pytest.fixture
def regression_train(rng):
    return make_levels(100, rng)


@pytest.fixture
def regression_test():
    return make_levels(300, np.random.default_rng(1))
