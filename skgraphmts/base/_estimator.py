"""The base classes of estimators that take series."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._info import SeriesInfo, match_channels, match_time_axis, resolve_rate
from ..data._metadata import GraphLayout
from ..data._reading import CheckedSeries, read_series
from ..data._segment_batch import SegmentBatch, as_segment_batch
from ..data._series import Series, get_length_range, get_median_length, resample_series
from ..utils._errors import CaseError
from ..utils._parameters import check_channel_names, check_choice, check_real
from ._state import StatefulEstimator, declare_state

# A case is resampled only if its length is within this factor of the training lengths.
_MAX_LENGTH_RATIO = 1.5


@contextmanager
def restore_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Restore an estimator's attributes if the block fails or is interrupted."""
    snapshot = vars(estimator).copy()
    try:
        yield
    except BaseException:
        estimator.__dict__ = snapshot
        raise


class SeriesEstimator(StatefulEstimator):
    """Base of estimators that take ``(n_cases, n_channels, n_timepoints)``, plain or labelled.

    A subclass with the parameter `sfreq` gets the attribute `sfreq_`: `sfreq` or, if `sfreq` is
    None, the sampling rate of the training data.

    Attributes
    ----------
    n_channels_ : int
        The number of channels in the training data.
    n_timepoints_ : int
        The median length of the training cases.
    """

    _state = declare_state("n_channels_", "n_timepoints_", "sfreq_", lengths="_lengths")
    _min_timepoints = 1

    @property
    def depends_on_batch(self) -> bool:
        """Whether the result for a case depends on the other cases in the same call."""
        return False

    @contextmanager
    def _begin_fit(self, series: Series, info: SeriesInfo) -> Iterator[None]:
        """Record the shape and metadata of the training data; roll back if the fit fails."""
        self._check_lengths(series, self._min_timepoints)
        with restore_on_error(self):
            self.n_channels_ = len(series[0])
            self.n_timepoints_ = get_median_length(series)
            self._lengths, self._info = get_length_range(series), info.drop_case_fields()
            if hasattr(self, "sfreq"):
                check_real("sfreq", self.sfreq, brackets="()", optional=True)
                self.sfreq_ = resolve_rate(self.sfreq, info)
            yield

    def _read_input(self, X: Any, *, allow_gaps: bool = False) -> tuple[Series, SeriesInfo]:
        """Read new cases, with their channels in the order of the training data."""
        series, info = read_series(
            X, self.training_info, type(self).__name__, allow_gaps=allow_gaps
        )
        self._check_input(series, info)
        return series, info

    def read_series(self, X: Any) -> Series:
        """Return the validated series of `X`, with the channels in the training order."""
        if isinstance(X, SegmentBatch):
            X = CheckedSeries(
                as_segment_batch(X, self.training_info, type(self).__name__).series, X.info
            )
        return self._read_graphs(X).series

    def _read_graphs(self, X: Any) -> GraphBatch:
        """Like `_read_input`, but accept a `GraphBatch` too, and return one."""
        graphs = as_graph_batch(X, self.training_info, type(self).__name__)
        self._check_input(graphs.series, graphs.info)
        return graphs

    def _check_input(self, series: Series, info: SeriesInfo) -> None:
        """Raise unless fitted, and unless the channels and time axis match the training data."""
        if not hasattr(self, "n_channels_"):
            check_is_fitted(self)
        if info.sfreq is not None:
            match_channels(
                info, SeriesInfo(sfreq=getattr(self, "sfreq_", None)), type(self).__name__
            )
        if match_time_axis(info, fitted := self.training_info, type(self).__name__) is not None:
            raise ValueError(
                f"X is a batch computed from {info.tmin:g} to {info.tmax:g} s, but"
                f" {type(self).__name__} was fitted on {fitted.tmin:g} to {fitted.tmax:g} s."
                " Compute it with the steps that were fitted in training."
            )
        n_channels, n_timepoints = series[0].shape
        if n_channels != self.n_channels_:
            message = (
                f"X has cases of shape {(n_channels, n_timepoints)}, but {type(self).__name__} was"
                f" fitted on (n_channels, n_timepoints) = {(self.n_channels_, self.n_timepoints_)}."
            )
            if n_timepoints == self.n_channels_:
                raise ValueError(
                    f"{message} The axes appear to be swapped: use X.transpose(0, 2, 1)."
                )
            raise ValueError(f"{message} Pass the same channels, in the same order.")
        self._check_lengths(series, self._min_timepoints)

    def _resample_cases(self, series: Series) -> np.ndarray:
        """Resample cases to the median training length, unless resampling would distort them."""
        self._check_resampling(series)
        return resample_series(series, self.n_timepoints_)

    def _check_resampling(self, series: Series) -> None:
        shortest, longest = self._lengths
        # The tolerance grows with the ratio of the longest to the shortest training length.
        factor = _MAX_LENGTH_RATIO * (longest / shortest) ** 0.5
        for length in get_length_range(series):
            if not shortest / factor <= length <= longest * factor:
                case = next(i for i, case in enumerate(series) if case.shape[1] == length)
                length_range = f"{shortest}" if shortest == longest else f"{shortest} to {longest}"
                raise CaseError(
                    "Case ",
                    case,
                    f" of X has {length} time points, but {type(self).__name__} was"
                    f" fitted on a length of {length_range}. Resampling it would change its"
                    " frequencies. Split long cases into windows of the training length with"
                    " sliding_windows, or train on cases of this length too.",
                )

    def _match_layout(self, graphs: GraphBatch, fitted: GraphLayout) -> GraphBatch:
        """Return `graphs` in the training layout `fitted`, or raise if they do not match it."""
        if not graphs.blocks:
            graphs = graphs.with_raw_nodes(self._resample_cases(graphs.series))
        if (arranged := graphs.arranged_as(fitted)) is None:
            raise ValueError(
                f"X has {graphs.layout}, but {type(self).__name__} was fitted on {fitted}. Pass X"
                " through the same steps as the training data, for instance in a Pipeline."
            )
        return arranged

    def _check_lengths(self, series: Series, minimum: int) -> None:
        if (shortest := get_length_range(series)[0]) < minimum:
            case = next(i for i, case in enumerate(series) if case.shape[1] == shortest)
            raise CaseError(
                f"{type(self).__name__} needs at least {minimum} time points, but case ",
                case,
                f" has {shortest}. Time is the last axis of X.",
            )

    def _get_channel_names(self, names: Any) -> np.ndarray:
        """Return `names` or, if it is None, the training names or numbered defaults."""
        check_is_fitted(self)
        return check_channel_names(names, self.n_channels_, self._info.channel_names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _set_output[Step](self: Step, *, transform: str | None = None) -> Step:
    """Accept scikit-learn's setting, which has no effect because the output is not a table."""
    check_choice("transform", transform, ["default", "pandas", "polars", None])
    return self


class SeriesTransformer(TransformerMixin, SeriesEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Base of steps whose output is not a table, so that ``set_output`` does not apply."""

    set_output = _set_output

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs | {"auto_wrap_output_keys": None})

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the channel names. `input_features` applies to unlabelled training data."""
        return self._get_channel_names(input_features)


class GraphStep(TransformerMixin, SeriesEstimator):
    """Base of steps that take series or a `GraphBatch`, and return a `GraphBatch`."""

    set_output = _set_output

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> GraphBatch:
        """Fit and transform, validating `X` only once."""
        graphs = as_graph_batch(X, training=True)
        return self.fit(graphs, y, **fit_params).transform(graphs)
