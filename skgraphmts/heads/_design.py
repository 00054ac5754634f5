"""Centred and scaled design matrices that are materialised only in blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..utils._kernel import compile_kernel
from ..utils._memory import compute_chunk_size

# A sparse column with more than this fraction of non-zeros is multiplied faster as a dense one.
_MIN_DENSE_FRACTION = 1 / 8


def _iter_blocks(n: int, values_per_item: int) -> Iterator[slice]:
    step = max(64, compute_chunk_size(values_per_item, 1 / 64))
    return (slice(start, start + step) for start in range(0, n, step))


@compile_kernel(error_model="numpy")
def _compute_sparse_moments(
    pointers: np.ndarray, rows: np.ndarray, values: np.ndarray, normalized_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means, stds = np.empty(len(pointers) - 1), np.empty(len(pointers) - 1)
    for column in range(len(means)):
        entries = range(np.uint64(pointers[column]), np.uint64(pointers[column + 1]))
        mean = nonzero_weight = squares = 0.0
        for i in entries:
            mean += normalized_weights[np.uint64(rows[i])] * values[i]
            nonzero_weight += normalized_weights[np.uint64(rows[i])]
        for i in entries:
            squares += normalized_weights[np.uint64(rows[i])] * (values[i] - mean) ** 2
        zero_weight = (
            max(1 - nonzero_weight, 0.0) if len(entries) < len(normalized_weights) else 0.0
        )
        means[column], stds[column] = mean, np.sqrt(squares + zero_weight * mean**2)
    return means, stds


@compile_kernel()
def _compute_sparse_gram(
    pointers: np.ndarray, rows: np.ndarray, values: np.ndarray, factors: np.ndarray, n: int
) -> np.ndarray:
    """Return the lower triangle of the scaled Gram matrix, skipping columns with factor 0."""
    gram = np.zeros((n, n))
    for column in range(len(factors)):
        if factors[column]:
            first = np.uint64(pointers[column])
            for i in range(first, np.uint64(pointers[column + 1])):
                row, scaled = np.uint64(rows[i]), values[i] * factors[column] ** 2
                for j in range(first, i + np.uint64(1)):
                    gram[row, np.uint64(rows[j])] += scaled * values[j]
    return gram


class Design:
    """``(X - mean) * factor``, for a dense or sparse X, with weighted means and variances.

    Products are computed block by block in float64, so X is neither copied to float64 nor,
    if it is sparse, densified.

    Parameters
    ----------
    X : ndarray or sparse matrix of shape (n_cases, n_features)
    weights : ndarray of shape (n_cases,)
    scale : bool
        Whether `factor` scales the columns to unit variance. It is 0 for constant columns.
    """

    def __init__(self, X: Any, weights: np.ndarray, scale: bool) -> None:
        self.X, self.normalized_weights = X, weights / weights.sum()
        self.n_cases, self.n_features = X.shape
        self._columns = None
        if sparse.issparse(X):
            self._columns = columns = X.tocsc(copy=True)
            columns.sum_duplicates()
            self.mean, std = _compute_sparse_moments(
                columns.indptr, columns.indices, columns.data, self.normalized_weights
            )
        else:
            self.mean, std = self._compute_dense_moments()
        eps = max(np.finfo(X.dtype).eps if X.dtype.kind == "f" else 0, 1e-13)
        is_variable = std > eps * np.abs(self.mean)
        self.factor = 1 / np.where(is_variable, std if scale else 1, np.inf)
        self.total_variance = float(np.square(std * self.factor).sum())

    def _compute_dense_moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, std = np.empty((2, self.n_features))
        for indices in _iter_blocks(self.n_features, self.n_cases):
            origin = self.X[0, indices].astype(np.float64)
            offsets = self.X[:, indices] - origin
            shift = self.normalized_weights @ offsets
            offsets -= shift
            mean[indices] = origin + shift
            std[indices] = np.sqrt(self.normalized_weights @ np.square(offsets, out=offsets))
        return mean, std

    def _standardize_block(self, values: Any, columns: Any) -> np.ndarray:
        block = (values.toarray() if sparse.issparse(values) else values) - self.mean[columns]
        block *= self.factor[columns]
        return block

    def iter_row_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the matrix as dense blocks of rows."""
        X = self.X if self._columns is None else self.X.tocsr()
        for indices in _iter_blocks(self.n_cases, self.n_features):
            yield indices, self._standardize_block(X[indices], slice(None))

    def compute_gram(self) -> np.ndarray:
        """Return the inner products of the rows."""
        gram, columns = np.zeros((self.n_cases, self.n_cases)), self._columns
        if columns is None:
            for indices in _iter_blocks(self.n_features, self.n_cases):
                block = self._standardize_block(self.X[:, indices], indices)
                gram += block @ block.T
            return gram

        is_dense = np.diff(columns.indptr) > _MIN_DENSE_FRACTION * self.n_cases
        factors = np.where(is_dense, 0, self.factor)
        sparse_gram = _compute_sparse_gram(
            columns.indptr, columns.indices, columns.data, factors, self.n_cases
        )
        gram += sparse_gram + np.tril(sparse_gram, -1).T
        gram -= (gram @ self.normalized_weights)[:, None]
        gram -= self.normalized_weights @ gram
        dense = np.flatnonzero(is_dense)
        for indices in _iter_blocks(len(dense), self.n_cases):
            block = self._standardize_block(columns[:, dense[indices]], dense[indices])
            gram += block @ block.T
        return gram

    def compute_transposed_product(self, dual: np.ndarray) -> np.ndarray:
        """Return the matrix's transpose times `dual`, whose columns each sum to 0."""
        if self._columns is not None:
            product = self._columns.T @ dual
            product *= self.factor[:, None]
            return product
        blocks = _iter_blocks(self.n_features, self.n_cases)
        return np.vstack(
            [self._standardize_block(self.X[:, indices], indices).T @ dual for indices in blocks]
        )
