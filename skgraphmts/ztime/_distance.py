"""Pairing by distance in time: one label at time t, and another at ``t + lag``.

The published pairing considers only the next `step` intervals, and with many channels these
intervals all start at the same instant. This pairing relates any two channels. A pattern's count is
the number of time points at which it matches, computed 64 points at a time on bit sets.
"""

from collections.abc import Iterator

import numpy as np

from ..utils._kernel import compile_kernel
from ._bits import ONE, count_set_bits
from ._counts import N_RELATIONS

_MIN_ORDER_LAG = 4


@compile_kernel()
def to_bits(symbols: np.ndarray, n_bins: np.ndarray, size: int, n_words: int) -> np.ndarray:
    """Return each label's time mask, ``(n_labels, n_words + 1, n_cases)``; the last word is 0.

    A non-central symbol of its row's `n_bins` includes the more extreme symbols: "high" also
    matches "very high". Such counts change less with noise.
    """
    n_cases, n_rows, length = symbols.shape
    bits = np.zeros((n_rows * size, n_words + 1, n_cases), np.uint64)
    for row in range(n_rows):
        row_bits = bits[row * size : (row + 1) * size]
        for case in range(n_cases):
            for t in range(length):
                row_bits[symbols[case, row, t], t >> 6, case] |= ONE << np.uint64(t & 63)
        last = n_bins[row] - 1
        for low in range(1, n_bins[row] // 2):
            for word in range(n_words):
                for case in range(n_cases):
                    row_bits[low, word, case] |= row_bits[low - 1, word, case]
                    row_bits[last - low, word, case] |= row_bits[last - low + 1, word, case]
    return bits


@compile_kernel()
def count_at_distance(bits: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Count each ``(label, other label, N_RELATIONS + lag)``: ``(n_patterns, n_cases)``."""
    n_words, n_cases = bits.shape[1] - 1, bits.shape[2]
    counts = np.zeros((len(patterns), n_cases), np.float32)
    for i in range(len(patterns)):
        first, second, lag = patterns[i, 0], patterns[i, 1], patterns[i, 2] - N_RELATIONS
        word_shift = lag >> 6
        right_shift, left_shift = np.uint64(lag & 63), np.uint64(63 - (lag & 63))
        for word in range(n_words - word_shift):
            for case in range(n_cases):
                shifted = bits[second, word + word_shift, case] >> right_shift
                shifted |= (bits[second, word + word_shift + 1, case] << ONE) << left_shift
                counts[i, case] += np.float32(
                    np.int32(count_set_bits(bits[first, word, case] & shifted))
                )
    return counts


def make_duration_patterns(n_labels: int) -> np.ndarray:
    """Return the patterns that count the time spent in each label."""
    labels = np.arange(n_labels)
    return np.column_stack([labels, labels, np.full(n_labels, N_RELATIONS)])


def iter_ordered_pairs(labels: np.ndarray, length: int, block_size: int) -> Iterator[np.ndarray]:
    """Yield all ordered pairs of `labels` at doubling lags, about `block_size` at a time."""
    lags = _MIN_ORDER_LAG * 2 ** np.arange(((length - 1) // _MIN_ORDER_LAG).bit_length())
    step = max(1, block_size // max(len(labels) * len(lags), 1))
    for start in range(0, len(labels) if len(lags) else 0, step):
        grid = np.meshgrid(labels[start : start + step], labels, N_RELATIONS + lags, indexing="ij")
        yield np.stack(grid, axis=-1).reshape(-1, 3)


def draw_random_pairs(
    channel_of_label: np.ndarray, length: int, n_patterns: int, rng: np.random.RandomState
) -> np.ndarray:
    """Draw distinct patterns: half within a channel, with short distances more often than long."""
    n_labels = len(channel_of_label)
    first, second = rng.randint(n_labels, size=(2, n_patterns))
    by_channel = np.argsort(channel_of_label, kind="stable")
    low, high = (
        np.searchsorted(channel_of_label[by_channel], channel_of_label[first[::2]], side)
        for side in ("left", "right")
    )
    second[::2] = by_channel[rng.randint(low, high)]
    lag = np.floor((length / 2 + 1) ** rng.random_sample(n_patterns)).astype(int) - 1
    # At lag 0 a pair is symmetric, and a label paired with itself is a duration pattern.
    swap = (lag == 0) & (first > second)
    first, second = np.where(swap, second, first), np.where(swap, first, second)
    keys = np.sort(((first * n_labels + second) * length + lag)[(lag > 0) | (first != second)])
    keys = keys[np.diff(keys, prepend=-1) > 0]  # np.unique hashes, which takes much longer.
    first, second, lag = np.unravel_index(keys, (n_labels, n_labels, length))
    return np.column_stack([first, second, N_RELATIONS + lag])
