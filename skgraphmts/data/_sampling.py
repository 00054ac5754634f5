"""Estimation of the sampling rate and of time gaps from the steps between time stamps."""

from typing import Any, NamedTuple

import numpy as np

# A step that exceeds the median step by this factor is a time gap.
_GAP_FACTOR = 10
#: Sampling rates that differ by more than this fraction are different rates.
RATE_TOLERANCE = 0.01
# A time stamp that repeats for more than this many seconds identifies a session, not a sample.
_MAX_STAMP_SECONDS = 60
# A local rate is measured over at least this many rows, and this many changes of the time stamp.
_BLOCK_ROWS, _BLOCK_INTERVALS = 64, 8
# Local rates are equal below the first absolute log ratio, and differ above the second.
_CLUSTER_RADIUS, _LOCAL_RATE_TOLERANCE = 0.03, 0.18


class Rate(NamedTuple):
    """A measured sampling rate in Hz, and its relative tolerance."""

    hertz: float
    tolerance: float = RATE_TOLERANCE

    @property
    def is_regular(self) -> bool:
        """Whether the time steps are uniform enough for `hertz` to describe the data."""
        return self.tolerance <= 0.05

    def is_compatible(self, hertz: float) -> bool:
        """Return whether `hertz` equals this rate within `tolerance`."""
        return abs(hertz / self.hertz - 1) <= self.tolerance


def _compute_fraction_near_median(values: np.ndarray, factor: float) -> float:
    """Return the fraction of the positive `values` within `factor` of their median."""
    median = np.median(values)
    return float(np.mean((values >= median / factor) & (values <= median * factor)))


def _estimate_step(steps: np.ndarray) -> float:
    """Return the median positive step or, for data sent in bursts, the step between bursts."""
    positive_rows = np.flatnonzero(steps > 0)
    median_step = float(np.median(steps[positive_rows]))
    is_long = steps[positive_rows] > _GAP_FACTOR * median_step
    if is_long.sum() < 5:
        return median_step
    # The size of the median row's burst, so that a few adjacent time gaps do not count as bursts.
    sizes = np.sort(np.diff(positive_rows[is_long], prepend=-1, append=len(steps)))
    if (burst := sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]) > 256:
        return median_step
    per_row = (steps[positive_rows] / np.diff(positive_rows, prepend=-1))[~is_long]
    in_bursts = burst <= 16 or _compute_fraction_near_median(per_row, 1.5) < 0.75
    return float(np.median(steps[positive_rows[is_long]])) if in_bursts else median_step


def is_contiguous(steps: np.ndarray) -> np.ndarray:
    """Return a mask of the steps that are neither time gaps nor negative beyond the jitter."""
    if not (steps > 0).any():
        return steps == 0
    median_step, jitter = _estimate_step(steps), 0.0
    if (steps < 0).any():
        jitter = min(
            _GAP_FACTOR * median_step, 6 * np.nanmedian(np.abs(steps - np.nanmedian(steps)))
        )
    return (steps >= -jitter) & (steps <= _GAP_FACTOR * median_step)


def _find_stamp_intervals(
    steps: np.ndarray, contiguous: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first row, row count and duration of each interval between two stamp changes."""
    changes = np.flatnonzero(
        (steps > _estimate_step(steps[contiguous]) / _GAP_FACTOR) | ~contiguous
    )
    is_complete = contiguous[changes[1:]] & contiguous[changes[:-1]]
    elapsed = np.cumsum(np.where(contiguous, steps, 0))[changes]
    return (
        changes[:-1][is_complete] + 1,
        np.diff(changes)[is_complete],
        np.diff(elapsed)[is_complete],
    )


def measure_rate(steps: np.ndarray, contiguous: np.ndarray) -> Rate | None:
    """Estimate the sampling rate from the `steps`, in seconds, that are `contiguous`."""
    valid_steps = steps[contiguous]
    if len(valid_steps) == 0 or valid_steps.sum() <= 0:
        return None
    median = np.median(valid_steps)
    is_typical = np.abs(valid_steps - median) < 0.1 * median
    if is_typical.mean() >= 0.75:
        others = valid_steps[~is_typical] / median
        are_isolated = np.count_nonzero(~is_typical[1:] & ~is_typical[:-1]) <= len(others) / 2
        if are_isolated and ((others > 1.5) & (others <= _GAP_FACTOR)).all():  # Rows are missing.
            return Rate(_round_rate(1 / valid_steps[is_typical].mean()))

    # Time stamps are rounded, repeated or jittered, so count the rows from each change to the next.
    _, rows, seconds = _find_stamp_intervals(steps, contiguous)
    if len(rows) < 4 or (np.median(rows) > 1 and np.median(seconds) > _MAX_STAMP_SECONDS):
        return None
    quarters = np.linspace(0, len(rows), 5, dtype=int)[:-1]
    periods = np.add.reduceat(seconds, quarters) / np.add.reduceat(rows, quarters)
    if periods.min() <= 0:
        return None
    relative_range = np.ptp(periods) / periods.mean()
    return Rate(_round_rate(rows.sum() / seconds.sum()), max(0.05, 2 * relative_range))


def find_off_rate_spans(
    steps: np.ndarray, contiguous: np.ndarray, expected_rate: float | None = None
) -> np.ndarray:
    """Return the start and stop row of each segment whose local rate is not the reference rate.

    The nominal rate is `expected_rate`, or ``1 / median(steps[contiguous])`` if `expected_rate` is
    None. The reference rate is the nominal rate if the local rates of blocks of rows cluster at
    that value, and otherwise the mode of the local rates. If the local rates have no cluster, as in
    an irregular time index, the result is empty.
    """
    no_spans, valid_steps = np.zeros((0, 2), int), steps[contiguous]
    if len(valid_steps) < 2 * _BLOCK_ROWS or not (valid_steps > 0).any():
        return no_spans
    first_rows, row_counts, seconds = _find_stamp_intervals(steps, contiguous)
    if len(seconds) < 2 * _BLOCK_INTERVALS:
        return no_spans
    size = max(_BLOCK_INTERVALS, int(_BLOCK_ROWS / np.median(row_counts)))
    if len(seconds) < 2 * size:
        return no_spans
    totals = np.pad(np.cumsum([seconds, row_counts], axis=1), ((0, 0), (1, 0)))
    periods = np.divide(*(totals[:, size:] - totals[:, :-size]))
    log_periods = np.log(np.maximum(periods, np.finfo(float).tiny))
    nominal_period = 1 / expected_rate if expected_rate else float(np.median(valid_steps))
    if (reference := _find_reference_period(log_periods[:: size // 8], nominal_period)) is None:
        return no_spans
    is_off_rate = np.abs(log_periods - reference) > _LOCAL_RATE_TOLERANCE
    runs = np.flatnonzero(np.diff(is_off_rate, prepend=False, append=False)).reshape(-1, 2)
    # A delayed packet affects only the blocks that start or end at it.
    runs = runs[runs[:, 1] - runs[:, 0] >= size // 2]
    boundaries = np.concatenate([[0], first_rows[1:], [len(steps) + 1]])
    return boundaries[runs + np.array([0, size - 1])]


def _find_reference_period(log_periods: np.ndarray, nominal_period: float) -> float | None:
    """Return a cluster centre of `log_periods`: ``log(nominal_period)``, the mode, or None."""
    values = np.sort(log_periods)

    def count_within(centers: Any, radius: float) -> Any:
        return np.searchsorted(values, centers + radius) - np.searchsorted(values, centers - radius)

    candidates = [np.log(nominal_period)] if nominal_period > 0 else []
    for candidate in [*candidates, values[count_within(values, _CLUSTER_RADIUS).argmax()]]:
        min_count = max(0.02 * len(values), 0.5 * count_within(candidate, _LOCAL_RATE_TOLERANCE))
        if count_within(candidate, _CLUSTER_RADIUS) >= min_count:
            return float(candidate)
    return None


def _round_rate(hertz: float) -> float:
    return float(f"{hertz:.6g}")
