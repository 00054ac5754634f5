"""Case indices in the errors of chunked reads."""

import pickle

import numpy as np
import pytest

import skgraphmts as sg
from skgraphmts.training._chunks import predict_in_chunks
from skgraphmts.utils._errors import CaseError


@pytest.mark.parametrize(
    ("invalid_case", "message"),
    [
        (np.full((4, 30), np.nan), "Case 700 of X is all NaN"),
        ([[0.0, 1.0], [0.0]], "Case 700 of X is not a rectangular array"),
    ],
)
def test_a_chunked_prediction_reports_the_index_in_x(invalid_case, message, data):
    X = [data[0][0]] * 700 + [invalid_case]
    with pytest.raises(CaseError, match=message) as raised:
        sg.GraphRidgeClassifier().fit(*data).predict(X)
    assert message in str(pickle.loads(pickle.dumps(raised.value)))


def test_the_message_of_a_custom_error_is_unchanged():
    def predict_chunk(chunk):
        if len(chunk) < 512:
            raise ValueError("use case 3 is unsupported")
        return np.zeros(len(chunk))

    with pytest.raises(ValueError, match="use case 3 is"):
        predict_in_chunks(predict_chunk, np.zeros((600, 1, 2)))
