"""Heuristics that distinguish counters, times, triggers and ids from measurements by value.

`values` is a column in time order. ``same_segment[i]`` is whether the rows ``i`` and ``i + 1``
belong to the same case or segment.
"""

import numpy as np

# Unix time exceeds this, in seconds or any finer unit.
_MIN_UNIX_TIME = 1e9
# With fewer changes or rows, a measurement could match a heuristic by chance.
_MIN_CHANGES = 10
_MIN_ROWS = 30
_MIN_IRREGULAR_CHANGES = 64
#: The number of rows that `is_fluctuating` needs.
PREVIEW_ROWS = 1000


def is_fluctuating(values: np.ndarray, same_segment: np.ndarray) -> bool:
    """Return whether over 35% of the steps are positive and over 35% are negative."""
    n_increases = np.count_nonzero((values[1:] > values[:-1]) & same_segment)
    n_decreases = np.count_nonzero((values[1:] < values[:-1]) & same_segment)
    return bool(min(n_increases, n_decreases) > 0.35 * len(same_segment))


def drop_missing(values: np.ndarray, same_segment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the non-finite rows from `values`, and update `same_segment` to match."""
    is_finite = np.isfinite(values)
    if is_finite.all():
        return values.astype(float, copy=False), same_segment
    segments = np.append(0, np.cumsum(~same_segment))[is_finite]
    return values[is_finite].astype(float, copy=False), np.diff(segments) == 0


def _is_integral(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def is_unix(values: np.ndarray) -> bool:
    """Return whether all `values` have the magnitude of Unix time."""
    return bool(values.min() > _MIN_UNIX_TIME)


def is_id(values: np.ndarray, same_segment: np.ndarray) -> bool:
    """Return whether `values` change only between segments, or are integers of one run each."""
    changes = values[1:] != values[:-1]
    if not same_segment.any() or not changes.any():
        return False
    if not changes[same_segment].any():
        return True
    blocks = values[np.append(True, changes)]
    changes_rarely = len(values) >= _MIN_ROWS * len(blocks)
    return changes_rarely and _is_integral(blocks) and len(np.unique(blocks)) == len(blocks)


def is_trigger(values: np.ndarray, n_rows: int, is_scaled: bool = False) -> bool:
    """Return whether `values` are a constant baseline with rectangular pulses of a few codes.

    In contrast, a sensor with a zero baseline has gradual transitions or many distinct values. If
    `is_scaled`, as in EDF files, the baseline and the codes need not be integers.
    """
    if n_rows < _MIN_ROWS or not len(values):
        return False
    if len(values) < 0.1 * n_rows:  # The column is empty between its codes.
        return _is_integral(values) and len(np.unique(values)) <= 16
    baseline = np.median(values)
    at_baseline = values == baseline
    if not (0.75 if baseline == 0 or is_scaled else 0.9) <= at_baseline.mean() < 1:
        return False
    levels = np.unique(values[~at_baseline])
    changes = values[1:] != values[:-1]
    is_flat = np.mean((at_baseline[1:] | at_baseline[:-1])[changes]) >= 0.75
    if not is_flat:
        return False
    if not is_scaled and _is_integral(np.append(levels, baseline)):
        # A low-resolution sensor alternates between adjacent levels.
        return bool(abs(baseline) <= 1 or np.abs(levels - baseline).max() > 2)
    if levels[0] < baseline < levels[-1] or (baseline != 0 and not is_scaled):
        return False
    are_recurring = np.count_nonzero(changes & at_baseline[:-1]) >= 3 * len(levels)
    are_round = all(np.isclose(float(f"{level:.2g}"), level, 1e-6, 0) for level in levels[:32])
    return len(levels) <= (32 if is_scaled else 4) and bool(are_recurring or are_round)


def _has_constant_slope(increments: np.ndarray) -> bool:
    """Return whether `increments` are about equal, or their cumulative sum is about linear."""
    median = np.median(increments)
    if np.mean((increments >= median / 2) & (increments <= 2 * median)) >= 0.9:
        return True
    if len(increments) < 64:
        return False
    cumulative = np.cumsum(increments)
    slopes = cumulative[32:] - cumulative[:-32]
    return bool(np.mean(np.abs(slopes - np.median(slopes)) < 0.08 * np.median(slopes)) >= 0.75)


def _compute_increments(
    values: np.ndarray, same_segment: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the non-zero steps within segments, and a mask of the resets to near the minimum."""
    steps = np.diff(values)
    rows = np.flatnonzero(same_segment & (steps != 0))
    low = values.min()
    return steps[rows], values[rows + 1] - low < 0.5 * (values[rows] - low)


def get_count_direction(values: np.ndarray, same_segment: np.ndarray) -> int:
    """Return 1 if `values` increase, -1 if they decrease, else 0; allow wraparound and jitter."""
    steps = np.diff(values)[same_segment]
    n_increases, n_decreases = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if n_increases > 9 * n_decreases and is_unix(values):
        return 1
    if max(n_increases, n_decreases) < max(_MIN_CHANGES, 2.5 * min(n_increases, n_decreases)):
        return 0
    if not all(quarter.any() for quarter in np.array_split(steps, 4)):
        return 0  # A saturated sensor stays constant, but a counter changes in every quarter.
    sign = 1 if n_increases > n_decreases else -1
    increments, restarts = _compute_increments(sign * values, same_segment)
    increments = increments[~restarts]
    decrements = increments[increments < 0]
    if len(decrements) <= 0.02 * len(increments) and -decrements.sum() <= 0.02 * increments.sum():
        # A measurement may increase irregularly over a short run, also after a reset.
        is_long = len(increments) >= _MIN_IRREGULAR_CHANGES * (1 + 4 * restarts.sum())
        return sign if is_long or _has_constant_slope(increments) else 0
    cumulative = np.cumsum(increments)
    return (
        sign
        if np.mean(cumulative[4:] > cumulative[:-4]) >= 0.98 and _has_constant_slope(increments)
        else 0
    )


def is_valid_time(values: np.ndarray, same_segment: np.ndarray) -> bool:
    """Return whether increasing `values` can be a time index, whose resets end a segment."""
    if is_unix(values):
        return True
    increments, restarts = _compute_increments(values, same_segment)
    if not _has_constant_slope(increments[~restarts]):
        return False
    if not (n_restarts := np.count_nonzero(restarts & (increments < -5 * np.median(increments)))):
        return True
    # A time index resets between recordings, but a counter overflows within one.
    maximum, step = values.max(), np.median(increments)
    is_overflow = (
        maximum > 1
        and 2 ** np.ceil(np.log2(maximum + 1)) - maximum <= 2 * step
        and _is_integral(values)
    )
    return not is_overflow and bool(n_restarts <= 2 or len(values) >= 1000 * n_restarts)


def is_row_count(values: np.ndarray) -> bool:
    """Return whether `values` are integers with a median step of 1, and not Unix time."""
    return bool(not is_unix(values) and np.median(np.diff(values)) == 1 and _is_integral(values))
