"""The distance of new cases from the training data.

Each channel of a case is summarised by its level, its amplitude and its roughness. A case's
distance is measured to the nearest training case in the summary space, and is compared with the
distances of training cases to their nearest neighbours in other groups, as expected of a new
subject.
"""

from dataclasses import dataclass

import numpy as np

from ..data._series import Series, map_cases, read_only, take_cases
from ..stats._scale import TrainingScale
from ..training._training_set import TrainingSet
from ..utils._kernel import compile_kernel
from ._validity import (
    AMPLITUDE_FLOOR,
    InvalidChannels,
    compute_class_directions,
    find_invalid_channels,
)

_N_REFERENCES = 400
_N_SUMMARIES = 3
# Summaries are divided by their training scale, but at least by this: a 10% change of amplitude.
_MIN_SCALE = 0.1
_INLIER_QUANTILE = 0.95
# A new subject or day may differ by this gain in all channels, regardless of the training data.
_INLIER_GAIN = 1.6


@compile_kernel(error_model="numpy", fastmath={"reassoc"})
def _summarize_array(series: np.ndarray, center: np.ndarray, unit: np.ndarray) -> np.ndarray:
    n_cases, n_channels, length = series.shape
    out = np.empty((n_cases, n_channels * _N_SUMMARIES), np.float32)
    for case in range(n_cases):
        for channel in range(n_channels):
            x, later, factor = series[case, channel], series[case, channel, 1:], 1 / unit[channel]
            first = np.float64(x[0])
            total = squares = steps = 0.0
            for t in range(length - 1):
                offset, step = (later[t] - first) * factor, (np.float64(later[t]) - x[t]) * factor
                total += offset
                squares += offset * offset
                steps += step * step
            shift = total / length
            level = np.arcsinh((first - center[channel]) * factor + shift)
            amplitude = np.log(np.sqrt(abs(squares / length - shift * shift)) + AMPLITUDE_FLOOR)
            roughness = np.log(np.sqrt(steps / length) + AMPLITUDE_FLOOR)
            for i, value in enumerate((level, amplitude, roughness)):
                out[case, channel * _N_SUMMARIES + i] = value if abs(value) < 100 else 100
    return out


@compile_kernel(fastmath=True)
def _find_nearest(
    cases: np.ndarray, references: np.ndarray, cv_groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance to the nearest column of `references`, and the column.

    The distance is the 4-norm, which one faulty channel among many dominates. If `cv_groups` is
    not empty, the cases are the references themselves, and neighbours must be of another group.
    """
    distances, neighbors = np.empty(len(cases)), np.zeros(len(cases), np.intp)
    sums = np.empty(references.shape[1], np.float32)
    for case in range(len(cases)):
        sums[:] = 0
        for feature in range(len(references)):
            row, value = references[feature], cases[case, feature]
            for i in range(len(sums)):
                square = (row[i] - value) * (row[i] - value)
                sums[i] += square * square
        best = np.float32(1e30)
        for i in range(len(sums)):
            if sums[i] < best and (len(cv_groups) == 0 or cv_groups[i] != cv_groups[case]):
                best, neighbors[case] = sums[i], i
        distances[case] = np.sqrt(np.sqrt(best))
    return distances, neighbors


_NO_GROUPS = np.empty(0, np.intp)


def _compute_summaries(series: Series, center: np.ndarray, unit: np.ndarray) -> np.ndarray:
    def summarize_chunk(chunk: np.ndarray) -> np.ndarray:
        return _summarize_array(read_only(np.ascontiguousarray(chunk)), center, unit)

    is_contiguous = isinstance(series, np.ndarray) and series.flags.c_contiguous
    return summarize_chunk(series) if is_contiguous else map_cases(summarize_chunk, series)  # type: ignore[arg-type]


@dataclass(frozen=True)
class TrainingProfile:
    """Summaries of up to about 400 training cases, against which new cases are measured.

    Attributes
    ----------
    center, unit : ndarray of shape (n_channels,)
        The offset and the scale that standardise each channel.
    factors : ndarray of shape (3 * n_channels,)
        The multiplier of each summary.
    references : ndarray of shape (3 * n_channels, n_references)
    distances, ranks : ndarray of shape (n_references,)
        The ascending held-out distances of the references, and their quantile levels.
    ordinary : float
        The inlier threshold: a distance that at most about 5% of held-out cases exceed.
    class_directions : ndarray of shape (n_classes, 3 * n_channels), or None
        The result of `compute_class_directions`, if the training targets were classes.
    class_priors : ndarray of shape (n_classes,), or None
        The weighted fraction of each class.
    """

    center: np.ndarray
    unit: np.ndarray
    factors: np.ndarray
    references: np.ndarray
    distances: np.ndarray
    ranks: np.ndarray
    ordinary: float
    class_directions: np.ndarray | None = None
    class_priors: np.ndarray | None = None

    @classmethod
    def from_series(cls, series: Series, training: TrainingSet) -> "TrainingProfile":
        """Summarise the training cases."""
        cases, sample = training.draw_sample(_N_REFERENCES, np.random.RandomState(0))
        series = series if len(cases) == len(series) else take_cases(series, cases)
        scale = TrainingScale.from_series(series)
        fallback = np.where(scale.center != 0, np.abs(scale.center), 1)
        unit = np.maximum(np.where(scale.spread > 0, scale.spread, fallback), 1e-300)
        summaries = _compute_summaries(series, scale.center, unit)
        scales = _estimate_scales(summaries, sample.target.levels[:, 0])
        factors = (1 / np.maximum(scales, _MIN_SCALE)).astype(np.float32)
        summaries *= factors
        references, cv_groups = np.ascontiguousarray(summaries.T), sample.holdout.cv_groups
        distances = _find_nearest(
            summaries, references, cv_groups if cv_groups.any() else np.arange(len(cv_groups))
        )[0]
        order = np.argsort(distances, kind="stable")
        weights = sample.weights[order]
        ranks = (weights.cumsum() - weights / 2 + 0.5) / (len(order) + 1)
        # The largest distance is never the threshold, since it may be that of an outlier.
        index = min(int(np.searchsorted(ranks, _INLIER_QUANTILE)), max(len(order) - 2, 0))
        # With few groups, the distance of a new group is uncertain, so the threshold is raised.
        threshold = float(distances[order[index]]) * (1 + 0.5 / max(cv_groups.max(), 1))
        gain_change = np.log(_INLIER_GAIN) * factors.reshape(-1, _N_SUMMARIES)[:, 1:]
        threshold = max(threshold, float(np.linalg.norm(gain_change.ravel(), 4)))
        codes = sample.target.strata
        directions = compute_class_directions(summaries, codes) if codes.any() else None
        priors = np.bincount(codes, sample.weights) / len(codes) if codes.any() else None
        fields = factors, references, distances[order], ranks, threshold, directions, priors
        return cls(scale.center, unit, *fields)

    def _measure_distances(self, series: Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        summaries = _compute_summaries(series, self.center, self.unit)
        summaries *= self.factors
        distances, neighbors = _find_nearest(summaries, self.references, _NO_GROUPS)
        return summaries, distances, neighbors

    def compute_novelty(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return each distance's quantile among `distances`, and its most distant channel."""
        summaries, distances, neighbors = self._measure_distances(series)
        ranks = np.interp(distances, np.append(0, self.distances), np.append(0, self.ranks))
        largest = max(self.distances[-1], 1e-6)
        tail_ranks = 1 - (1 - self.ranks[-1]) * (largest / np.maximum(distances, largest)) ** 4
        differences = (summaries - self.references.T[neighbors]).reshape(
            len(summaries), -1, _N_SUMMARIES
        )
        return np.where(distances > largest, tail_ranks, ranks), (differences**4).sum(
            axis=2
        ).argmax(axis=1)

    def find_invalid_channels(
        self, series: Series, predicted_codes: np.ndarray | None = None
    ) -> InvalidChannels | None:
        """Find the channels that are constant or in other units; return None if all are valid."""
        summaries, distances, _ = self._measure_distances(series)
        # A case with a near reference is valid.
        rows = np.flatnonzero(distances > self.ordinary)
        if not len(rows):
            return None
        shape = -1, len(self.center), _N_SUMMARIES
        directions = np.zeros(summaries[rows].shape, np.int8)
        if self.class_directions is not None and predicted_codes is not None:
            directions = self.class_directions[predicted_codes[rows]]
        cases, references = (
            np.ascontiguousarray(values / self.factors, np.float64).reshape(shape)
            for values in (summaries[rows], self.references.T)
        )
        factors = self.factors.reshape(shape[1:])
        masks = np.zeros((2, len(summaries), len(self.center)), bool)
        masks[:, rows] = find_invalid_channels(
            cases, references, directions.reshape(shape), factors, self.ordinary
        )
        return InvalidChannels(*masks) if masks.any() else None


def _estimate_scales(summaries: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return a robust estimate of each summary's standard deviation within `strata`."""
    within = summaries.astype(np.float64)
    for stratum in np.unique(strata):
        within[strata == stratum] -= np.median(within[strata == stratum], axis=0)
    return np.abs(within).mean(axis=0) * 1.25
