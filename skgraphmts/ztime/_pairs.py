"""The published pairing: each interval with the next `step`, in order of start, end and label."""

import numpy as np

from ..utils._kernel import compile_kernel
from ._bits import ONE
from ._counts import N_RELATIONS, PairCounts, flush_counters, make_accumulator, mark_counter


@compile_kernel()
def extract_intervals(symbols: np.ndarray, size: int) -> np.ndarray:
    """Return the start, the inclusive end and the label of each run, sorted by these keys."""
    n_rows, length = symbols.shape
    slots = np.zeros(length + 1, np.int32)
    for row in range(n_rows):
        for t in range(1, length):
            slots[t + 1] += symbols[row, t] != symbols[row, t - 1]
    slots[1] = n_rows
    for t in range(length):
        slots[t + 1] += slots[t]
    intervals = np.empty((slots[length], 3), np.int32)
    # Runs arrive sorted by end and label, so a counting sort by start completes the order.
    starts, ending = np.zeros(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    for t in range(length):
        n_ending, is_last, later = 0, t == length - 1, min(t + 1, length - 1)
        for row in range(n_rows):
            ending[n_ending] = row
            n_ending += is_last | (symbols[row, t] != symbols[row, later])
        for i in range(n_ending):
            row = ending[i]
            start, starts[row] = starts[row], t + 1
            slot = np.uint32(slots[start])
            slots[start] += 1
            intervals[slot, 0], intervals[slot, 1] = start, t
            intervals[slot, 2] = row * size + symbols[row, t]
    return intervals


@compile_kernel(inline="always")
def _encode_partner(intervals: np.ndarray, j: np.uint64, start: int, end: int) -> np.uint64:
    """Return a later interval's label together with its relation to one from `start` to `end`."""
    differs = (intervals[j, 0] != start) | (intervals[j, 1] != end)
    relation = np.int64(differs) + np.int64(intervals[j, 0] > end)
    return np.uint64(intervals[j, 2] * N_RELATIONS + relation)


@compile_kernel()
def _count_pairs(
    symbols: np.ndarray,
    size: int,
    step: int,
    partners: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    n_labels = symbols.shape[1] * size
    offsets = np.empty((len(symbols), n_labels + 1), np.int64)
    table, marks, summary = make_accumulator(n_labels)
    total = 0
    for case in range(len(symbols)):
        intervals = extract_intervals(symbols[case], size)
        n = len(intervals)
        # The intervals of each label, as a linked list.
        first, following = np.full(n_labels, -1, np.int32), np.empty(n, np.int32)
        for i in range(n):
            interval_label = np.uint32(intervals[i, 2])
            following[i], first[interval_label] = first[interval_label], i
        counted_for = np.full(len(table), -1, np.int32)
        for label in range(n_labels):
            offsets[case, label] = total
            i = first[label]
            if i < 0:
                continue
            while i >= 0:
                start, end = intervals[i, 0], intervals[i, 1]
                for j in range(np.uint64(i), np.uint64(min(i + step, n))):
                    partner = _encode_partner(intervals, j, start, end)
                    table[partner] += counted_for[partner] != i
                    counted_for[partner] = i
                    mark_counter(marks, summary, partner)
                i = following[i]
            total = flush_counters(table, marks, summary, 1, partners, counts, total)
        offsets[case, n_labels] = total
    return offsets


def count_pairs(symbols: np.ndarray, size: int, step: int) -> PairCounts:
    """Count, in each case, the intervals that have each partner among their next `step`.

    Parameters
    ----------
    symbols : ndarray of shape (n_cases, n_streams, length)
    size : int
        Alphabet size per stream.
    step : int
        Number of intervals paired with each, including itself.
    """
    n_cases, n_streams, length = symbols.shape
    n_labels = n_streams * size
    step = min(step, n_streams * length)
    # An upper bound; pages that are never written to cost nothing. Unlike numba, NumPy asks for
    # huge pages, which keeps threads from blocking on page faults.
    capacity = n_cases * min(n_streams * length * step, N_RELATIONS * n_labels**2)
    partners, counts = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    offsets = _count_pairs(symbols, size, step, partners, counts)
    for array in (partners, counts):
        array.resize(offsets[-1, -1], refcheck=False)
    return PairCounts(offsets, partners, counts)


@compile_kernel()
def count_vocabulary(
    symbols: np.ndarray, size: int, step: int, offsets: np.ndarray, partners: np.ndarray
) -> np.ndarray:
    """Count only the vocabulary `offsets`, `partners`: ``(n_cases, n_patterns)``."""
    n_cases, n_rows, length = symbols.shape
    out = np.zeros((n_cases, len(partners)), np.float32)
    candidates = np.empty(n_rows * length + 1, np.uint32)
    # For each partner, the id of the last interval that was paired with it.
    last_seen, interval_id = np.zeros(n_rows * size * N_RELATIONS, np.int64), 0
    for case in range(n_cases):
        intervals, n_candidates = extract_intervals(symbols[case], size), 0
        for index in range(np.uint64(len(intervals))):
            label, candidates[np.uint64(n_candidates)] = np.uint64(intervals[index, 2]), index
            n_candidates += offsets[label + ONE] > offsets[label]
        for index in range(np.uint64(n_candidates)):
            i, interval_id = np.uint64(candidates[index]), interval_id + 1
            start, end, label = intervals[i, 0], intervals[i, 1], np.uint64(intervals[i, 2])
            for j in range(i, np.uint64(min(int(candidates[index]) + step, len(intervals)))):
                last_seen[_encode_partner(intervals, j, start, end)] = interval_id
            for column in range(np.uint64(offsets[label]), np.uint64(offsets[label + ONE])):
                out[case, column] += last_seen[np.uint32(partners[column])] == interval_id
    return out
