import numpy as np
import pytest


@pytest.fixture
def split(data):
    """`data` with text labels, as 15 training and 9 test cases."""
    X, y = data[0], np.array(["left", "right"])[data[1]]
    return X[:15], y[:15], X[15:], y[15:]
