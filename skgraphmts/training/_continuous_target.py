"""Continuous targets: validation, scaling and the detection of outlier candidates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..data._labels import is_missing
from ..stats._trend import LinearTrend

# Let d be the sorted distances from the median. A gap is a d[i] that exceeds both _OUTLIER_FACTOR *
# quantile(d, _OUTLIER_QUANTILE) and _OUTLIER_GAP * d[i - 1]. Candidates for clipping start at the
# first gap beyond which there are at most max(_MAX_OUTLIER_COUNT, sqrt(n_cases)) values, or at most
# 2 distinct ones. `fit_target_range` retains the candidates that the training data predicts.
_OUTLIER_QUANTILE, _OUTLIER_FACTOR, _OUTLIER_GAP = 0.9, 5, 2
_MIN_VALUES, _MAX_OUTLIER_COUNT = 8, 5
# The boundaries of `sampling_strata`, in standard deviations.
_TAIL_BOUNDARIES = (2.5, 5)
_N_LEVELS = 4
# An event's distance from the median exceeds _EVENT_FACTOR * quantile(d, _EVENT_QUANTILE), and all
# events together account for at least _EVENT_VARIANCE_FRACTION of sum(d**2).
_EVENT_QUANTILE, _EVENT_FACTOR, _EVENT_VARIANCE_FRACTION = 0.75, 5, 0.75


def check_continuous_target(y: Any, n_cases: int) -> np.ndarray:
    """Return targets in float64, as ``(n_cases,)`` or ``(n_cases, n_targets)``."""
    if y is None:
        raise ValueError("A regressor requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        raise TypeError("y is a sparse matrix. Pass y.toarray().")
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"y must have the shape (n_cases,) or (n_cases, n_targets), but has {array.shape}."
        )
    if len(array) != n_cases:
        raise ValueError(f"X has {n_cases} cases but y has {len(array)} values.")
    values = convert_to_float(array, "y", "case")
    if isinstance(y, np.ma.MaskedArray):
        values = np.where(y.mask, np.nan, values)
    if not (is_finite := np.isfinite(values)).all():
        index = tuple(np.argwhere(~is_finite)[0])
        state = "missing (NaN)" if np.isnan(values[index]) else "infinity"
        raise ValueError(f"y is {state} for case {index[0]}. Impute y or drop the case.")
    return values


def encode_continuous_target(y: Any, n_cases: int) -> tuple[np.ndarray, np.ndarray]:
    """Validate `y`; return the distinct values or rows, and each case's index into them."""
    values = check_continuous_target(y, n_cases)
    distinct, codes = np.unique(values, axis=0 if values.ndim > 1 else None, return_inverse=True)
    return distinct, codes.ravel()


def convert_to_float(array: np.ndarray, name: str, row: str) -> np.ndarray:
    """Convert to float64, with NaN for missing values. `name` and `row` are for error messages."""
    if array.dtype.kind in "biuf":
        return array.astype(np.float64, copy=False)
    if array.dtype.kind in "mM":
        raise ValueError(
            f"{name} contains dates or durations (dtype {array.dtype}), but must be numeric. Divide"
            f" by a unit, as in {name} / np.timedelta64(1, 'h')."
        )
    values = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if isinstance(value, str | bytes):
            raise ValueError(
                f"{name} contains the text {str(value)[:40]!r} for {row} {index[0]}, but regression"
                f" requires numeric values. Convert {name} with pandas.to_numeric or, for class"
                " labels, use a classifier."
            )
        if np.ndim(value) or not (is_missing(value) or _is_real(value)):
            raise ValueError(
                f"{name} must contain real numbers, but {row} {index[0]} has {value!r}."
            )
        values[index] = np.nan if is_missing(value) else value
    return values


def _is_real(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(value, np.complexfloating)


def _compute_inlier_range(column: np.ndarray) -> tuple[float, float]:
    """Return the minimum and maximum of `column`, excluding outlier candidates."""
    distances = np.abs(column / 2 - np.sort(column)[(len(column) - 1) // 2] / 2)
    # Many targets may equal the median, such as 0, so only non-zero distances are ranked.
    ranked = np.sort(distances[distances > 0])
    if len(ranked) >= _MIN_VALUES:
        reference = ranked[int(_OUTLIER_QUANTILE * (len(ranked) - 1))]
        is_gap = (ranked[1:] / _OUTLIER_FACTOR > reference) & (
            ranked[1:] / _OUTLIER_GAP > ranked[:-1]
        )
        max_count = max(_MAX_OUTLIER_COUNT, len(column) ** 0.5)
        for max_distance in ranked[:-1][is_gap]:
            outliers = column[distances > max_distance]
            if len(outliers) <= max_count or len(np.unique(outliers)) <= 2:
                column = column[distances <= max_distance]
                break
    return column.min(), column.max()


def _compute_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, which is 0 if constant to rounding."""
    # Scaling by a power of two prevents overflow, and is exact.
    factors = np.ldexp(1.0, -np.frexp(np.abs(values).max(axis=0))[1].clip(-1000, 1000))
    origin = np.median(values * factors, axis=0)
    offsets = values * factors - origin
    center, spread = origin + offsets.mean(axis=0), offsets.std(axis=0)
    spread[spread <= np.finfo(float).eps * np.abs(center)] = 0
    return center / factors, spread / factors


@dataclass(frozen=True)
class TargetScale:
    """The statistics of a regressor's training targets, as arrays of shape ``(n_targets,)``.

    Attributes
    ----------
    center, spread : ndarray
        The mean and the standard deviation, after clipping.
    low, high : ndarray
        The range, without clipped outliers.
    is_vector : bool
        Whether the targets had the shape ``(n_cases,)``.
    names : tuple of str, or None
        The names of a table's columns.
    trend : LinearTrend or None
        Detects cases beyond the range. None if the model was not fitted on series.
    """

    center: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_vector: bool
    names: tuple[str, ...] | None
    trend: LinearTrend | None = None

    @property
    def labels(self) -> list[str]:
        """The column names in `names` or, if None, "y" for one target and "y0", "y1", ..."""
        numbered = ["y"] if self.is_vector else [f"y{i}" for i in range(len(self.center))]
        return list(self.names or numbered)

    def split_columns(self, tables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Split each ``(n_cases, n_targets)`` array into columns, suffixed by label if several."""
        suffixes = [f"({label})" for label in self.labels] if len(self.center) > 1 else [""]
        return {
            name + suffix: table[:, i]
            for i, suffix in enumerate(suffixes)
            for name, table in tables.items()
        }

    def standardize_values(self, values: np.ndarray) -> np.ndarray:
        """Return the z-scores of ``(n_cases, n_targets)`` values; 0 for a constant target."""
        return (values - self.center) / np.where(self.spread > 0, self.spread, np.inf)

    def reshape_like_y(self, values: np.ndarray) -> np.ndarray:
        """Drop the target axis (axis 1) if the training `y` was one-dimensional."""
        return values[:, 0] if self.is_vector else values


@dataclass(frozen=True)
class ContinuousTarget:
    """The `Target` of regression: unscaled ``(n_cases, n_targets)`` values, and their scale."""

    values: np.ndarray
    scale: TargetScale

    # The correction would leak the true target into the residuals that determine the intervals.
    corrects_mean_shift: ClassVar[bool] = False

    @classmethod
    def from_y(
        cls, y: Any, n_cases: int, used: Any = slice(None), clip_outliers: bool = True
    ) -> "ContinuousTarget":
        """Validate all targets, and return the targets at the indices `used`."""
        validated = check_continuous_target(y, n_cases)
        values = validated.reshape(n_cases, -1)[used]
        ranges = [
            _compute_inlier_range(v) if clip_outliers else (v.min(), v.max()) for v in values.T
        ]
        low, high = np.transpose(ranges)
        center, spread = _compute_moments(values.clip(low, high))
        scale = TargetScale(center, spread, low, high, validated.ndim == 1, None)
        if hasattr(y, "columns"):
            scale = replace(scale, names=tuple(map(str, y.columns)))
        return cls(values, scale)

    def clip_range(self, low: np.ndarray, high: np.ndarray) -> "ContinuousTarget":
        """Return the same values, standardised after clipping to `low` and `high`."""
        center, spread = _compute_moments(self.values.clip(low, high))
        scale = replace(self.scale, center=center, spread=spread, low=low, high=high)
        return ContinuousTarget(self.values, scale)

    def find_events(self) -> np.ndarray:
        """Mark the rare values that dominate a target's variance, ``(n_cases, n_targets)``.

        Examples are the non-zero values of a target that is mostly 0. Clipped outliers are
        excluded.
        """
        is_in_range = (self.scale.low <= self.values) & (self.values <= self.scale.high)
        distances = np.abs(self.matrix - np.median(self.matrix, axis=0)) * is_in_range
        is_event = distances > _EVENT_FACTOR * np.quantile(distances, _EVENT_QUANTILE, axis=0)
        squares = np.square(distances)
        return is_event & ((squares * is_event).sum(0) >= _EVENT_VARIANCE_FRACTION * squares.sum(0))

    @property
    def strata(self) -> np.ndarray:
        """A single stratum, since regression folds need no stratification."""
        return np.zeros(len(self.values), np.intp)

    @property
    def sampling_strata(self) -> np.ndarray:
        """1 or 2 for cases with a target beyond `_TAIL_BOUNDARIES`, and 0 otherwise."""
        return np.digitize(np.abs(self.matrix).max(axis=1), _TAIL_BOUNDARIES)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The standardised values, with outliers clipped to the range of `scale`."""
        return self.scale.standardize_values(self.values.clip(self.scale.low, self.scale.high))

    @cached_property
    def codes(self) -> np.ndarray:
        """Each case's index into the distinct rows of `matrix`."""
        rows = self.matrix[:, 0] if self.matrix.shape[1] == 1 else self.matrix
        return np.unique(rows, axis=0, return_inverse=True)[1].ravel()

    @property
    def levels(self) -> np.ndarray:
        """Each case's quartile of each target, numbered from 0. Ties get the same level."""
        columns = []
        for column in self.values.T:
            _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
            mid_ranks = (counts.cumsum() - counts / 2) / len(column)
            columns.append(
                np.unique((_N_LEVELS * mid_ranks).astype(int), return_inverse=True)[1][inverse]
            )
        return np.column_stack(columns)

    def __getitem__(self, cases: Any) -> "ContinuousTarget":
        return ContinuousTarget(self.values[cases], self.scale)
