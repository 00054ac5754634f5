"""Z-Time in plain Python, written from its definition."""

import math
from collections import Counter
from itertools import groupby

import numpy as np
from scipy.stats import norm


def compute_window_means(x, window):
    if len(x) <= window:
        return [sum(x) / len(x)]
    m = math.ceil(len(x) / window)
    starts = [i * window - i * (m * window - len(x)) // (m - 1) for i in range(m)]
    return [sum(x[start : start + window]) / window for start in starts]


def bin_edges(values, n_bins):
    """Return the equal-width, equal-frequency and Gaussian edges."""
    inner = np.arange(1, n_bins) / n_bins
    return min(values) + np.ptp(values) * inner, np.quantile(values, inner), norm.ppf(inner)


def compute_streams(x, n_bins=5, n_slope_bins=5, window=5):
    def discretize_values(values, n):
        all_edges = bin_edges(values, n)
        return [[sum(v > edge + 1e-9 for edge in edges) for v in values] for edges in all_edges]

    coarse = discretize_values(compute_window_means(x, window), n_bins)
    first = np.diff(x, prepend=0)
    return [
        *discretize_values(x, n_bins),
        *([symbols[t // window] for t in range(len(x))] for symbols in coarse),
        *discretize_values(first, n_slope_bins)[:2],
        *discretize_values(np.diff(first, prepend=0), n_slope_bins)[:2],
    ]


def normalize_case(case):
    return [(x - x.mean()) / x.std() if np.ptp(x) else np.zeros(len(x)) for x in case]


def count_patterns(z, channel_streams, step=10, **alphabet):
    """Count ``(label, label, relation)``; `channel_streams` maps each channel to its streams."""
    intervals = []
    for channel, stream_indices in channel_streams.items():
        all_streams = compute_streams(z[channel], **alphabet)
        for stream_index in stream_indices:
            start = 0
            for symbol, run in groupby(all_streams[stream_index]):
                end = start + len(list(run)) - 1
                intervals.append((start, end, (channel, stream_index, int(symbol))))
                start = end + 1
    intervals.sort()
    counts = Counter()
    for i, (start, end, label) in enumerate(intervals):
        counts.update(
            {
                (
                    label,
                    other,
                    0
                    if (other_start, other_end) == (start, end)
                    else 2
                    if other_start > end
                    else 1,
                )
                for other_start, other_end, other in intervals[i : i + step]
            }
        )
    return counts


def count_matrix(train, test, min_support=1):
    """Return the counts of `test`, with a column for each sorted pattern of `train`."""
    support = Counter(pattern for counts in train for pattern in counts)
    vocabulary = sorted(pattern for pattern in support if support[pattern] >= min_support)
    return np.array([[counts[pattern] for pattern in vocabulary] for counts in test])
