"""The selection of Z-Time patterns, and the linear model over the selected patterns."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.utils import check_random_state

from ..base._estimator import SeriesEstimator
from ..base._predictor import BasePredictor
from ..base._state import declare_state
from ..data._reading import CheckedSeries, read_series
from ..data._segment_batch import Segment, SegmentBatch
from ..data._series import Series, get_case_lengths, take_cases
from ..stats._scale import TrainingScale, sample_indices
from ..training._continuous_target import ContinuousTarget
from ..training._full_dataset import FullDataset, read_training_sample
from ..training._splits import Fold
from ..training._targets import Target
from ..training._training_set import TrainingSet
from ..uncertainty._profile import TrainingProfile
from ..uncertainty._validity import InvalidChannels
from ..utils._docstrings import fill_doc
from ..utils._memory import check_channel_pairs
from ..utils._parameters import check_choice, check_flag, check_integer, check_n_jobs
from ..utils._threads import partition_blas_threads, prefetch_items
from ._base import make_alphabet
from ._counter import PatternCounter
from ._head import expand_scores, fit_final_head, fit_linear_head
from ._lengths import CaseChunks
from ._patterns import PatternMiner
from ._screening import Screen, select_by_elimination
from ._segmenter import DSTSegmenter, check_segment_counts
from ._streams import FDSReducer
from ._table import PatternTable

_PAIRINGS = {
    "both": ("published", "distance"),
    "published": ("published",),
    "distance": ("distance",),
}

# Patterns are selected, and probabilities calibrated, on at most this many cases.
_MAX_SEARCH_CASES = 2000
# Screening retains this many candidates per final pattern, up to `_SCREEN_VALUES` values.
_CANDIDATES_PER_FEATURE = 10
_MIN_CANDIDATES = 20_000
# Limits the number of candidates and so affects the model; independent of working_memory.
_SCREEN_VALUES = 2**24


def _read_batch(X: Any) -> SegmentBatch:
    return SegmentBatch(CheckedSeries(*read_series(X, training=True)))


def _fit_scale(series: Series, dataset: FullDataset) -> TrainingScale:
    """Return the scale of all cases, with outlier bounds from the sample `series`.

    For a continuous target, the bounds give rare events equal weight so that they are not outliers.
    """
    target = dataset.sample.target
    if isinstance(target, ContinuousTarget):
        events = np.flatnonzero(target.find_events().any(axis=1))
        if len(events):
            series = take_cases(
                series, np.union1d(events, sample_indices(len(series), len(events)))
            )
    chunks = (chunk for _, chunk in dataset.source.map_chunks(attrgetter("series")))
    return TrainingScale.from_series(series, chunks)


def _draw_search_sample(
    dataset: FullDataset, n_folds: int, rng: np.random.RandomState
) -> tuple[np.ndarray, TrainingSet, list[Fold]]:
    """Return the indices of the cases to select patterns on, their training set, and the folds.

    The indices are drawn from all cases, to minimise their dependence on the memory budget, and
    then converted to indices of ``dataset.sample``.
    """
    cases, sample = dataset.training.draw_sample(_MAX_SEARCH_CASES, rng)
    folds = dataset.training.holdout.make_folds(n_folds, rng)
    kept, find = np.flatnonzero(np.isin(cases, dataset.sample_indices)), dataset.find_in_sample
    return find(cases), sample[kept], [(find(train), find(test)) for train, test in folds]


def _compute_chunk_values(counter: PatternCounter, batch: SegmentBatch) -> np.ndarray:
    counts = counter(batch.series)
    return np.sqrt(counts, out=counts)


@dataclass(eq=False, repr=False)
class ZTime(BasePredictor, SeriesEstimator):
    """The parameters and methods that `ZTimeClassifier` and `ZTimeRegressor` share."""

    max_features: int = 2000
    _: KW_ONLY
    n_segments: Any = (1, 2, 3, 5, 8)
    selector: Any = None
    fds: bool = False
    pairing: str = "both"
    absolute_levels: bool = True
    n_bins: int = 5
    n_slope_bins: int = 5
    window: int = 10
    step: int = 10
    head: Any = None
    cv: int = 3
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    #: The approximate bytes of features per case; see `read_training_sample`.
    feature_bytes = 3 * 2**13

    _state = declare_state(
        "profile_",
        *("coef_", "intercept_", "segments_"),
        alphabet="_alphabet",
        step="_step",
        scale="_scale",
        patterns="_patterns",
        effects="_effects",
        mean="_mean",
    )

    @fill_doc()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Select the patterns, fit the head and calibrate it.

        Parameters
        ----------
        $X
        $supervision
        """
        self._check_parameters()
        alphabet = make_alphabet(self.n_bins, self.n_slope_bins, self.window, published=False)
        rng = check_random_state(self.random_state)
        batch, dataset = read_training_sample(
            self.task.read_target, _read_batch, self.feature_bytes, X, y, groups, sample_weight, rng
        )
        series, training = batch.series, dataset.sample
        with self._begin_fit(series, batch.info), dataset.use_default_threads():
            self.segments_ = self._plan_segments(batch, training.target)
            check_channel_pairs(self, len(series), max(len(s.channels) for s in self.segments_), 0)
            self._scale = _fit_scale(series, dataset) if self.absolute_levels else None
            self._alphabet, self._step = alphabet, int(self.step)
            self._miner = PatternMiner(self.segments_, alphabet, self._step, self._scale)

            searched, sample, folds = _draw_search_sample(dataset, self.cv, rng)
            patterns, values, scores = self._search_patterns(
                series, training, searched, sample, folds, rng
            )
            compute_values = partial(_compute_chunk_values, PatternCounter(self._miner, patterns))
            options = {"n_jobs": self.n_jobs, "progress": bool(self.verbose)}
            coef, intercept, scores = fit_final_head(
                self.head, values, compute_values, dataset, scores, searched, **options
            )
            fitted = self._calibrate_scores(scores, training, np.isfinite(scores))
            coef = coef * fitted.gains[:, None]
            self.intercept_ = intercept * fitted.gains + fitted.offsets

            effects = coef * values.std(axis=1, dtype=np.float64)
            # Targets in different units are compared in units of their standard deviations.
            strengths = np.abs(effects) / np.maximum(fitted.scales, 1e-300)[:, None]
            order = np.argsort(-strengths.max(axis=0), kind="stable")
            self.coef_, self._effects = coef[:, order], effects[:, order]
            self._patterns, self._mean = patterns[order], values.mean(1, np.float64)[order]
            self.profile_ = TrainingProfile.from_series(series, training)
            self._derive_attributes()
        return self

    def _derive_attributes(self) -> None:
        self._miner = PatternMiner(self.segments_, self._alphabet, self._step, self._scale)
        self._counter = PatternCounter(self._miner, self._patterns)

    def _plan_segments(self, batch: SegmentBatch, target: Target) -> tuple[Segment, ...]:
        counts = check_segment_counts(self.n_segments)
        counts = [
            count for count in counts if count <= get_case_lengths(batch.series).min()
        ] or counts
        cases = CheckedSeries(batch.series, batch.info)
        batch = DSTSegmenter(counts, self.selector, self.task.name).fit_transform(
            cases, target.values
        )
        if self.fds:
            batch = FDSReducer(self.n_bins, self.window).fit_transform(batch)
        return batch.segments

    def _search_patterns(
        self,
        series: Series,
        training: TrainingSet,
        cases: np.ndarray,
        sample: TrainingSet,
        folds: list[Fold],
        rng: np.random.RandomState,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the patterns to keep, their values, and held-out scores of the same procedure.

        The patterns are selected on `cases`, whose training set is `sample`. A score is ``-inf`` if
        its case was not held out, or if its class was absent from the fold's training cases.
        """
        subsets = [np.flatnonzero(np.isin(cases, train)) for train, _ in folds]
        uses_all_cases = len(cases) == len(series)
        patterns, values, selected = self._select_patterns(
            series if uses_all_cases else take_cases(series, cases),
            sample,
            [np.arange(len(cases)), *subsets],
            rng,
        )

        def compute_all_values(rows: np.ndarray) -> np.ndarray:
            if uses_all_cases:
                return values[rows]
            return np.sqrt(PatternCounter(self._miner, patterns[rows])(series, self.n_jobs).T)

        # If the sample overrepresents a rare class, a head fitted on it is biased for all cases.
        scores = np.full((len(series), len(self._get_score_columns(training.target))), -np.inf)
        is_skewed = np.ptp(sample.weights / training.weights[cases]) > 0.5
        for (train, test), subset, rows in zip(folds, subsets, selected[1:], strict=True):
            if is_skewed:
                all_values = compute_all_values(rows)
                fitted, held_out = all_values[:, train], all_values[:, test]
            else:
                tested = np.flatnonzero(np.isin(cases, test))
                fitted, held_out = values[np.ix_(rows, subset)], values[np.ix_(rows, tested)]
                train, test = cases[subset], cases[tested]
            coef, intercept = fit_linear_head(self.head, fitted, training[train])
            columns, fold_scores = (
                self._get_score_columns(training.target[train]),
                held_out.T @ coef.T + intercept,
            )
            scores[np.ix_(test, columns)] = expand_scores(fold_scores, len(columns))
        return patterns[selected[0]], compute_all_values(selected[0]), scores

    def _get_score_columns(self, target: Any) -> np.ndarray:
        """Return the columns of the held-out scores that a fit on `target` produces."""
        raise NotImplementedError

    def _build_weight_table(self, patterns: pd.Index) -> pd.DataFrame:
        raise NotImplementedError

    def _select_patterns(
        self,
        series: Series,
        sample: TrainingSet,
        subsets: list[np.ndarray],
        rng: np.random.RandomState,
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return candidate patterns, their values, and the rows selected on each subset."""
        targets, weights = sample.target.matrix, sample.weights
        size = max(_MIN_CANDIDATES, _CANDIDATES_PER_FEATURE * self.max_features)
        size = max(self.max_features, min(size, _SCREEN_VALUES // len(series)))
        screen = Screen(targets, weights, subsets, size)
        n_workers = effective_n_jobs(self.n_jobs)
        blocks = self._miner.iter_candidates(series, _PAIRINGS[self.pairing], rng, n_workers)
        with partition_blas_threads(n_workers):
            for patterns, counts in prefetch_items(blocks, n_workers):
                screen.add_features(patterns, np.sqrt(counts, out=counts))
        patterns, values, screened = screen.get_selection()
        selected = []
        for cases, rows in zip(subsets, screened, strict=True):
            candidates = values.take(rows, axis=0)
            if len(cases) < len(series):
                candidates = candidates.take(cases, axis=1)
            selected.append(
                rows[
                    select_by_elimination(
                        candidates, targets[cases], weights[cases], self.max_features
                    )
                ]
            )
        return patterns, values, selected

    def pattern_values(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the counts of the patterns, and the values that `coef_` multiplies.

        A value is the square root of the count. In a case that is shorter or longer than all
        training cases, the count is first scaled to the nearest training length.
        """
        return self._compute_values(self._read_input(X)[0])

    def _compute_values(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        chunks = CaseChunks.from_series(series, self._lengths)
        counts = self._counter(series if chunks is None else chunks.series, self.n_jobs).astype(
            np.int64
        )
        if chunks is None:
            return counts, np.sqrt(counts)
        return chunks.sums @ counts, chunks.means @ np.sqrt(chunks.factors @ counts)

    def count_patterns(self, X: Any) -> np.ndarray:
        """Return how often each row of `patterns_` occurs, ``(n_cases, n_patterns)``."""
        return self.pattern_values(X)[0]

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, Series]:
        series = self._read_input(X)[0]
        return self._compute_values(series)[1] @ self.coef_.T + self.intercept_, series

    def _score_valid_channels(
        self, X: Any, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        # Patterns of relative levels are invariant to a channel's gain and offset.
        mask = invalid.frozen_mask if self._scale is None else invalid.mask
        is_invalid = mask[:, self.pattern_table().get_channels()].any(axis=2)
        values = np.where(is_invalid, self._mean, self.pattern_values(X)[1])
        return values @ self.coef_.T + self.intercept_, self.coef_ @ self._mean + self.intercept_

    @property
    def patterns_(self) -> pd.DataFrame:
        """The kept patterns and their weights."""
        return self.describe_patterns()

    def describe_patterns(self, channel_names: Any = None) -> pd.DataFrame:
        """Return `patterns_` with `channel_names`, for a model fitted on unnamed channels."""
        channels = self._get_channel_names(channel_names)
        names = pd.Index(self.pattern_table().format_names(channels, self._info), name="pattern")
        return self._build_weight_table(names)

    def pattern_table(self) -> PatternTable:
        """Return the `PatternTable` with which `skgraphmts.explain` locates patterns in a case."""
        return PatternTable(
            self._miner, self._patterns, self._miner.normalize_cases, self._mean, self._lengths
        )

    def _check_parameters(self) -> None:
        check_integer("max_features", self.max_features)
        check_integer("step", self.step)
        check_integer("cv", self.cv, 2)
        check_flag("fds", self.fds)
        check_flag("absolute_levels", self.absolute_levels)
        check_choice("pairing", self.pairing, _PAIRINGS)
        check_n_jobs(self.n_jobs)
        if self.head is not None and not hasattr(self.head, "fit"):
            raise TypeError(f"head must be a linear model or None, got {self.head!r}.")
