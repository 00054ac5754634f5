"""Assembling counts of patterns into a matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..utils._kernel import compile_kernel
from ..utils._threads import map_in_threads
from ._counts import N_RELATIONS, PairCounts

#: The indices of some cases, and their counts in each segment.
CountedChunk = tuple[np.ndarray, list[PairCounts]]


@compile_kernel()
def _find_columns(
    offsets: np.ndarray,
    partners: np.ndarray,
    vocabulary_offsets: np.ndarray,
    vocabulary_partners: np.ndarray,
) -> np.ndarray:
    n_labels = len(vocabulary_offsets) - 1
    table = np.full(n_labels * N_RELATIONS, -1, np.int32)
    match_counts = np.zeros(len(offsets), np.int64)
    for label in range(n_labels):
        columns = range(
            np.uint64(vocabulary_offsets[label]), np.uint64(vocabulary_offsets[label + 1])
        )
        for column in columns:
            table[np.uint32(vocabulary_partners[column])] = column
        for row in range(len(offsets)):
            n_matches = 0
            for i in range(np.uint64(offsets[row, label]), np.uint64(offsets[row, label + 1])):
                partners[i] = table[np.uint32(partners[i])]
                n_matches += partners[i] >= 0
            match_counts[row] += n_matches
        for column in columns:
            table[np.uint32(vocabulary_partners[column])] = -1
    return match_counts


def _map_to_columns(cases: PairCounts, vocabulary: PairCounts) -> np.ndarray:
    """Overwrite each partner with its column, or -1; return each case's number of matches."""
    return _find_columns(cases.offsets, cases.partners, vocabulary.offsets[0], vocabulary.partners)


@compile_kernel()
def _copy_rows(
    offsets: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    first_column: int,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    """Write each mapped row to the CSR arrays `indices` and `data`, at its index in `starts`."""
    for row in range(len(offsets)):
        begin, end, out_index = offsets[row, 0], offsets[row, -1], np.uint64(starts[row])
        # Each entry is written, and overwritten if it has no column. Leaving out the last
        # such entries keeps the writes within the row.
        while end > begin and columns[end - 1] < 0:
            end -= 1
        for i in range(np.uint64(begin), np.uint64(end)):
            indices[out_index], data[out_index] = first_column + columns[i], counts[i]
            out_index += np.uint64(columns[i] >= 0)


def count_matrix(
    chunks: Sequence[CountedChunk], vocabularies: Sequence[PairCounts], n_jobs: int | None = None
) -> sparse.csr_matrix:
    """Return the ``(n_cases, n_patterns)`` counts of all segments. Overwrites `chunks`."""
    n_cases = sum(len(index) for index, _ in chunks)
    sizes = np.empty((n_cases, len(vocabularies)), np.int64)

    def count_entries(chunk: CountedChunk) -> None:
        index, segments = chunk
        sizes[index] = np.column_stack(list(map(_map_to_columns, segments, vocabularies)))

    list(map_in_threads(count_entries, chunks, n_jobs))
    ends = np.cumsum(sizes).reshape(sizes.shape)
    first_columns = np.cumsum([0] + [len(vocabulary.partners) for vocabulary in vocabularies])
    n_entries, n_columns = ends[-1, -1], first_columns[-1]
    index_type = np.int32 if max(n_entries, n_columns) < 2**31 else np.int64
    indices, data = np.empty(n_entries, index_type), np.empty(n_entries, np.int32)

    def write_entries(chunk: CountedChunk) -> None:
        index, segments = chunk
        for i, counts in enumerate(segments):
            _copy_rows(*counts, ends[index, i] - sizes[index, i], first_columns[i], indices, data)

    list(map_in_threads(write_entries, chunks, n_jobs))
    pointers = np.append(0, ends[:, -1]).astype(index_type)
    matrix = sparse.csr_matrix((data, indices, pointers), shape=(n_cases, n_columns))
    matrix.has_canonical_format = True
    return matrix
