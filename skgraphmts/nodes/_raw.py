"""The series itself as node features."""

import numpy as np

from ..data._metadata import BlockMetadata
from ..data._series import Series
from ._base import NodeStep


class RawTransformer(NodeStep):
    """Use each channel's values as its node features.

    Cases of another length are resampled to the median length of the training cases, and raise
    `ValueError` if their length is far outside the training range. Otherwise the features share
    memory with the input.

    Examples
    --------
    >>> RawTransformer().fit_transform(np.zeros((10, 3, 50))).nodes.shape
    (10, 3, 50)
    """

    _block_name = "raw"

    def _compute_features(self, series: Series) -> np.ndarray:
        return self._resample_cases(series)

    def _get_metadata(self) -> BlockMetadata:
        return BlockMetadata(along_time=True)
