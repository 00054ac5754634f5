"""Kernel ridge regression on the time-warped distances of cases to landmarks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data._series import map_cases
from ..stats._scale import TrainingScale, sample_indices
from ..training._training_set import TrainingSet
from ..uncertainty._evidence import estimate_channel_dependence, shrink_scores
from ._ridge import fit_ridge
from ._warping import compute_warping_distances

_MAX_POINTS, _MAX_DIMENSIONS = 48, 12
_N_PROBES = 32
# The kernel is exp(-sharpness * distance / median distance). Held-out error chooses the sharpness.
_SHARPNESS = (1.0, 3.0)
# Standardised values are clipped to this magnitude.
_MAX_Z_SCORE = 10


def _downsample_time(values: np.ndarray) -> np.ndarray:
    """Average the last axis over at most `_MAX_POINTS` bins of equal size."""
    length = values.shape[-1]
    starts = np.arange(min(length, _MAX_POINTS)) * length // min(length, _MAX_POINTS)
    return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=length)


@dataclass
class ElasticKernel:
    """A weighted sum of a case's similarities to landmarks, under dynamic time warping.

    Attributes
    ----------
    scale : TrainingScale
    projection : ndarray of shape (n_dimensions, n_channels)
        The identity or, for many channels, their leading principal components.
    landmarks : ndarray of shape (n_landmarks, n_dimensions, n_points)
        Training cases, standardised, downsampled and projected.
    window : int
        The maximum distance of a warping path from the diagonal, in time points.
    decay : float
        The similarity is ``exp(-decay * distance)``.
    mean : ndarray of shape (n_landmarks,)
        The mean similarity of the training cases to each landmark.
    coef : ndarray of shape (n_landmarks, n_outputs)
    intercept : ndarray of shape (n_outputs,)
    """

    scale: TrainingScale
    projection: np.ndarray
    landmarks: np.ndarray
    window: int
    decay: float
    mean: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(
        cls,
        series: np.ndarray,
        training: TrainingSet,
        rng: np.random.RandomState,
        window: float = 1 / 3,
        n_landmarks: int = 256,
    ) -> tuple["ElasticKernel", np.ndarray]:
        """Return the model of ``(n_cases, n_channels, n_timepoints)``, and its held-out scores.

        The ridge is fitted to Nyström features, so time and memory are linear in the cases.
        """
        scale = TrainingScale.from_series(series)
        shapes, landmark_indices = (
            _preprocess_series(series, scale),
            training.draw_sample(n_landmarks, rng)[0],
        )
        projection = np.eye(series.shape[1])
        if len(projection) > _MAX_DIMENSIONS:
            points = np.hstack(list(shapes[landmark_indices]))
            projection = np.linalg.eigh(points @ points.T)[1][:, -_MAX_DIMENSIONS:].T
        shapes = (projection @ shapes).astype(np.float32)
        window_size = round(window * shapes.shape[2])
        distances = compute_warping_distances(shapes, shapes[landmark_indices], window_size).astype(
            np.float64
        )
        median_distance = float(np.median(distances[distances > 0])) if distances.any() else 1.0

        fits = []
        for decay in np.divide(_SHARPNESS, median_distance):
            similarities = np.exp(-decay * distances)
            # The kernel need not be positive definite, so absolute eigenvalues are used.
            values, vectors = np.linalg.eigh(similarities[landmark_indices])
            basis = vectors / np.sqrt(np.abs(values) + 1e-4 * values[-1] / len(values))
            solution, held_out = fit_ridge(similarities @ basis, training, scale=False)
            error = training.weights @ np.square(held_out - training.target.matrix).sum(axis=1)
            model = cls(
                scale,
                projection,
                shapes[landmark_indices],
                window_size,
                float(decay),
                similarities.mean(axis=0),
                basis @ solution.coef,
                solution.intercept,
            )
            fits.append((error, model, held_out))
        return min(fits, key=lambda fit: fit[0])[1:]

    @property
    def n_features(self) -> int:
        """The number of landmarks."""
        return len(self.landmarks)

    def scale_outputs(self, gains: np.ndarray) -> None:
        """Multiply each output by its entry of `gains`."""
        self.coef, self.intercept = self.coef * gains, self.intercept * gains

    def _compute_similarities(self, shapes: np.ndarray) -> np.ndarray:
        if shapes.shape[1:] != self.landmarks.shape[1:]:
            raise ValueError(
                f"X has cases of shape (n_dimensions, n_points) = {shapes.shape[1:]} after"
                f" preprocessing, but the shape of the landmarks is {self.landmarks.shape[1:]}. The"
                " shapes must be equal."
            )
        distances = compute_warping_distances(shapes, self.landmarks, self.window)
        return np.exp(-self.decay * distances.astype(np.float64))

    def build_design(self, series: np.ndarray) -> np.ndarray:
        """Return the matrix that `coef` multiplies: the similarities to the landmarks."""
        return self._compute_similarities(self.projection @ _preprocess_series(series, self.scale))

    def compute_scores(self, series: np.ndarray) -> np.ndarray:
        """Return the scores, ``(n_cases, n_outputs)``."""
        return self.build_design(series) @ self.coef + self.intercept

    def score_valid_features(
        self, series: np.ndarray, invalid: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores with the `invalid` channels masked, and the baseline scores."""
        baseline, mask = self.mean @ self.coef + self.intercept, invalid[..., 0] > 0
        return shrink_scores(
            self.compute_scores(series), baseline, mask, self._dependence
        ), baseline

    @cached_property
    def _dependence(self) -> np.ndarray:
        """The dependence of the landmarks' scores on each channel."""
        probes = self.landmarks[sample_indices(len(self.landmarks), _N_PROBES)]

        def score_without(dimension: int) -> np.ndarray:
            shapes = probes.copy()
            shapes[:, dimension] = probes[:, dimension].mean(axis=0)
            return self._compute_similarities(shapes) @ self.coef

        scores = self._compute_similarities(probes) @ self.coef
        by_dimension = estimate_channel_dependence(
            scores, scores.mean(axis=0), map(score_without, range(probes.shape[1]))
        )
        return by_dimension @ np.square(self.projection)

    def compute_contributions(
        self, series: np.ndarray, contrasts: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return the decrease in each case's score when a channel is replaced by its mean series.

        The decreases are adjusted, in proportion to their magnitudes, to sum to the score minus its
        training mean. The decrease for a principal component is divided among channels by squared
        loading. The result is ``(n_cases, n_channels)``.
        """
        shapes = self.projection @ _preprocess_series(series, self.scale)
        weights, similarities = (
            (contrasts @ self.coef.T)[targets],
            self._compute_similarities(shapes),
        )
        score_drops = np.empty(shapes.shape[:2])
        for dimension, mean in enumerate(self.landmarks.mean(axis=0)):
            ablated = shapes.copy()
            ablated[:, dimension] = mean
            score_drops[:, dimension] = (
                (similarities - self._compute_similarities(ablated)) * weights
            ).sum(axis=1)
        remainder = ((similarities - self.mean) * weights).sum(axis=1) - score_drops.sum(axis=1)
        magnitudes = np.abs(score_drops) + 1e-12
        score_drops += remainder[:, None] * magnitudes / magnitudes.sum(axis=1, keepdims=True)
        return score_drops @ np.square(self.projection)


def _preprocess_series(series: np.ndarray, scale: TrainingScale) -> np.ndarray:
    return map_cases(
        lambda chunk: _downsample_time(
            scale.standardize_values(chunk).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        ),
        series,
    )
