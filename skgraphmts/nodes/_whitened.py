"""The base class of node steps that whiten their features with a matrix fitted on the cases."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._series import Series, map_cases, map_chunks
from ._base import NodeStep


class WhitenedNodeStep(NodeStep):
    """Base of steps whose fit and transform both start from `_compute_unwhitened`."""

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> GraphBatch:
        """Fit on `X` and transform it, in a single pass over the cases if `X` is small."""
        graphs = as_graph_batch(X, training=True)
        with self._begin_fit(graphs.series, graphs.info):
            self._fit_layout(graphs.series)
            if not self._can_cache_chunks(len(graphs)):
                return super().fit_transform(graphs, y)
            chunks = list(map_chunks(self._compute_unwhitened, graphs.series))
            self._fit_whitener((values for _, values in chunks), len(graphs))
            features = np.empty(0)
            for index, values in chunks:
                whitened = self._apply_whitener(values)
                if not len(features):
                    features = np.empty((len(graphs), *whitened.shape[1:]), whitened.dtype)
                features[index] = whitened
            return graphs.with_nodes(self._block_name, features, self._get_metadata())

    def _fit(self, series: Series) -> None:
        self._fit_layout(series)
        cases = self._select_fit_cases(series)
        chunks = map_chunks(self._compute_unwhitened, cases)
        self._fit_whitener((values for _, values in chunks), len(cases))

    def _compute_features(self, series: Series) -> np.ndarray:
        return map_cases(
            lambda chunk: self._apply_whitener(self._compute_unwhitened(chunk)), series
        )

    def _select_fit_cases(self, series: Series) -> Series:
        """Return the cases on which the whitener is fitted; by default all of `series`."""
        return series

    @abstractmethod
    def _fit_layout(self, series: Series) -> None:
        """Validate the parameters, and set the attributes that `_compute_unwhitened` reads."""

    @abstractmethod
    def _can_cache_chunks(self, n_cases: int) -> bool:
        """Return whether the fit uses all `n_cases` and their unwhitened values fit in memory."""

    @abstractmethod
    def _compute_unwhitened(self, chunk: np.ndarray) -> np.ndarray:
        """Return the values of each case of `chunk` before whitening."""

    @abstractmethod
    def _fit_whitener(self, chunks: Iterable[np.ndarray], n_cases: int) -> None:
        """Fit the whitener on `chunks` of unwhitened values, which total `n_cases` cases."""

    @abstractmethod
    def _apply_whitener(self, values: np.ndarray, /) -> np.ndarray:
        """Map unwhitened `values` to ``(n_cases, n_channels, n_features)``."""
