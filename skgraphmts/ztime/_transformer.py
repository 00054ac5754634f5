"""The published Z-Time features."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..base._estimator import restore_on_error
from ..base._state import declare_state
from ..data._segment_batch import SegmentBatch, as_segment_batch
from ..data._series import Series, map_chunks
from ..training._training_set import make_unlabelled_training_set
from ..uncertainty._profile import TrainingProfile
from ..utils._memory import check_channel_pairs, check_memory
from ..utils._parameters import check_integer, check_n_jobs
from ._alphabet import get_stream_rows
from ._base import SymbolEstimator, make_alphabet
from ._counts import PairCounts
from ._lengths import CaseChunks
from ._matrix import CountedChunk, count_matrix
from ._pairs import count_pairs
from ._patterns import PatternMiner
from ._table import PatternTable
from ._vocabulary import build_vocabulary, merge_vocabularies

# Series with fewer values than this give at most a few gigabytes of counts.
_LARGE_INPUT = 2**21
# Each entry is a column and a count, and is stored twice.
_BYTES_PER_COUNT = 16
_MEAN_BATCH_SIZE = 64


@dataclass(eq=False, repr=False)
class ZTimeTransformer(SymbolEstimator):
    """Count pairs of symbol intervals, as in Z-Time (Lee, Lindgren and Papapetrou, 2024).

    Each channel becomes ten streams of symbols for its level, slope and curvature. A run of one
    symbol is an interval. Intervals are sorted by start, end and label, and each is paired with the
    next `step` intervals, including itself. A feature is two labels and their relation (equals,
    overlaps or followed by), and its value is the number of intervals that have such a partner.

    `X` is series, of any lengths, or a `SegmentBatch`, whose segments' features are concatenated.
    The counts of a case that is shorter or longer than all training cases are scaled to the nearest
    training length.

    As published, differences are binned over their range in the segment, and the first is taken
    against 0. So "falling" means one of the lowest slopes, which may be positive. In
    `ZTimeClassifier` it means a negative slope.

    Parameters
    ----------
    n_bins : int, default=5
        Alphabet size for the values and for the window means.
    n_slope_bins : int, default=5
        Alphabet size for the first and the second difference.
    window : int, default=5
        The number of time points in a window mean.
    step : int, default=10
        The number of intervals paired with each, including itself.
    min_support : int, default=1
        Keep the patterns that occur in at least `min_support` training cases.
    normalize : bool, default=True
        Z-normalise each channel of each case. False uses the channel's training mean and standard
        deviation, which preserves offset and amplitude.
    n_jobs : int, optional
        The number of threads; -1 uses all cores.

    Attributes
    ----------
    n_features_out_ : int
        The number of patterns.

    References
    ----------
    Lee, Lindgren and Papapetrou (2024). Z-Time: efficient and effective interpretable multivariate
    time series classification. Data Mining and Knowledge Discovery 38.

    Examples
    --------
    >>> X = [[[0, 0, 0, 9, 9, 9]]]
    >>> step = ZTimeTransformer(n_bins=2, n_slope_bins=2, step=20).fit(X)
    >>> counts = dict(zip(step.get_feature_names_out(["wrist"]), step.transform(X).toarray()[0]))
    >>> int(counts["wrist low, followed by wrist high"])
    1
    """

    n_bins: int = 5
    n_slope_bins: int = 5
    window: int = 5
    step: int = 10
    min_support: int = 1
    normalize: bool = True
    _: KW_ONLY
    n_jobs: int | None = None

    _state = declare_state(
        "profile_",
        "n_features_out_",
        alphabet="_alphabet",
        step="_step",
        vocabularies="_vocabularies",
        mean="_mean",
    )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the vocabulary of patterns in `X`. `y` is ignored."""
        batch = as_segment_batch(X, training=True)
        with restore_on_error(self):
            self._fit(batch, keep_counts=False)
            batches = (
                batch[i : i + _MEAN_BATCH_SIZE] for i in range(0, len(batch), _MEAN_BATCH_SIZE)
            )
            self._record_mean(map(self.transform, batches), len(batch))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_matrix:
        """Fit on `X` and transform it, counting the patterns only once."""
        batch = as_segment_batch(X, training=True)
        with restore_on_error(self):
            chunks = self._fit(batch, keep_counts=True)
            counts = count_matrix(chunks, self._vocabularies, self.n_jobs)
            self._record_mean([counts], counts.shape[0])
        return _attach_series_info(counts, batch)

    def _record_mean(self, matrices: Iterable[sparse.csr_matrix], n_cases: int) -> None:
        """Store the mean counts, which are the baseline of explanations."""
        totals = sum(matrix.T @ np.ones(matrix.shape[0], matrix.dtype) for matrix in matrices)
        self._mean = (np.asarray(totals) / n_cases).astype(np.float32)

    def _derive_attributes(self) -> None:
        self._rows = [get_stream_rows(segment) for segment in self._input_segments]

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return the counts of the training patterns, ``(n_cases, n_features_out_)``."""
        return self.pattern_values(X)[1]

    def pattern_values(self, X: Any) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
        """Return the raw counts in `X`, and the counts scaled to the training lengths."""
        batch = self._check_batch(X)
        self._check_memory(batch.series, keep_counts=True)
        case_chunks = CaseChunks.from_series(batch.series, self._lengths)
        series = batch.series if case_chunks is None else case_chunks.series
        chunks = list(map_chunks(self._count_segments, series, self.n_jobs))
        counts = values = count_matrix(chunks, self._vocabularies, self.n_jobs)
        if case_chunks is not None:
            values = case_chunks.means @ case_chunks.factors @ counts
            counts = case_chunks.sums @ counts
        return counts, _attach_series_info(values, batch)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return each pattern's text. `input_features` names the channels of unlabelled data."""
        names = self._get_channel_names(input_features)
        return self.pattern_table().format_names(names, self._info)

    def pattern_table(self) -> PatternTable:
        """Return the `PatternTable` with which `skgraphmts.explain` locates the patterns."""
        patterns = [
            np.insert(v.get_patterns(), 0, i, axis=1) for i, v in enumerate(self._vocabularies)
        ]
        miner = PatternMiner(self._input_segments, self._alphabet, self._step, None)
        normalize = self._normalize_for_miner
        return PatternTable(miner, np.vstack(patterns), normalize, self._mean, self._lengths)

    def _normalize_for_miner(self, chunk: np.ndarray) -> tuple[np.ndarray, None]:
        return self._normalize_cases(chunk), None

    def _fit(self, batch: SegmentBatch, keep_counts: bool) -> list[CountedChunk]:
        check_integer("step", self.step)
        check_integer("min_support", self.min_support)
        check_n_jobs(self.n_jobs)

        def scan_chunk(chunk: np.ndarray) -> tuple[list[PairCounts], list[PairCounts]]:
            counts = self._count_segments(chunk)
            return counts if keep_counts else [], [
                build_vocabulary(segment_counts) for segment_counts in counts
            ]

        with self._begin_fit(batch.series, batch.info):
            self._alphabet = make_alphabet(self.n_bins, self.n_slope_bins, self.window)
            self._record_segments(batch)
            self._step = int(self.step)
            self._derive_attributes()
            self._check_memory(batch.series, keep_counts)
            results = list(map_chunks(scan_chunk, batch.series, self.n_jobs))
            by_segment = zip(*(vocabularies for _, (_, vocabularies) in results), strict=True)
            self._vocabularies = [
                merge_vocabularies(chunk_vocabularies, int(self.min_support), self.n_jobs)
                for chunk_vocabularies in by_segment
            ]
            self.n_features_out_ = sum(
                len(vocabulary.partners) for vocabulary in self._vocabularies
            )
            if not self.n_features_out_:
                raise ValueError(
                    f"No pattern occurs in min_support={self.min_support} of the {len(batch)}"
                    " training cases. Lower min_support."
                )
            self.profile_ = TrainingProfile.from_series(
                batch.series, make_unlabelled_training_set(batch)
            )
        return [(index, counts) for index, (counts, _) in results]

    def _check_memory(self, series: Series, keep_counts: bool) -> None:
        """Raise if the counts would exceed memory, estimated from three cases of `series`."""
        check_channel_pairs(
            self, len(series), max(len(s.channels) for s in self._input_segments), 0
        )
        if keep_counts and sum(case.size for case in series) > _LARGE_INPUT:
            sample = (series[i][None] for i in np.linspace(0, len(series) - 1, 3).astype(int))
            n_counts = (
                sum(
                    len(segment_counts.counts)
                    for case in sample
                    for segment_counts in self._count_segments(case)
                )
                / 3
            )
            job = f"ZTimeTransformer on {len(series):,} cases of about {n_counts:,.0f} patterns"
            remedy = "Use ZTimeClassifier, which keeps few patterns, or ECSSelector and FDSReducer"
            check_memory(_BYTES_PER_COUNT * n_counts * len(series), job, remedy)

    def _count_segments(self, chunk: np.ndarray) -> list[PairCounts]:
        z, alphabet = self._normalize_cases(chunk), self._alphabet
        return [
            count_pairs(alphabet.compute_symbols(segment.cut(z), rows), alphabet.size, self._step)
            for segment, rows in zip(self._input_segments, self._rows, strict=True)
        ]


def _attach_series_info(matrix: sparse.csr_matrix, batch: SegmentBatch) -> sparse.csr_matrix:
    """Attach the `SeriesInfo` of a labelled `batch`, from which a ridge reads the groups."""
    if batch.info.is_labelled:
        matrix.series_info = batch.info
    return matrix
