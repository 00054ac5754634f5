"""The inspected input, and the mapping from its channels to those of a pipeline step."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base._protocols import ChannelStep
from ..compose._adapters import as_plain, restore_metadata, supports_labelled_input
from ..compose._structure import get_training_info
from ..data._graph_batch import GraphBatch
from ..data._info import SeriesInfo, match_channels, resolve_rate
from ..data._reading import read_series, wrap_like_input
from ..data._segment_batch import SegmentBatch
from ..data._series import Series, get_case_lengths, take_channels
from ..utils._memory import check_memory
from ..utils._parameters import check_channel_names
from ._targets import ExplainedClasses

_NO_CLASSES = ExplainedClasses(np.zeros(0))


@dataclass(frozen=True)
class ExplanationContext:
    """The input cases, and the channels that reach the inspected step.

    Attributes
    ----------
    series : Series
        The input cases, with all channels.
    info : SeriesInfo
        Their metadata, with missing fields taken from the model's training data.
    names : list of str
        The name of each input channel.
    selected_indices : ndarray of int
        The index in `names` of each channel that reaches the inspected step.
    sfreq : float or None
        The sampling rate, from the data or the `sfreq` argument.
    explained : ExplainedClasses
        The class or target to explain in each case.
    """

    series: Series
    info: SeriesInfo
    names: list[str]
    selected_indices: np.ndarray
    sfreq: float | None
    explained: ExplainedClasses = _NO_CLASSES

    @classmethod
    def from_input(
        cls, model: Any, X: Any, channel_names: Any = None, sfreq: float | None = None
    ) -> tuple["ExplanationContext", Any]:
        """Return the context for `X`, and `X` restricted to the model's training channels."""
        training_info, is_batch = get_training_info(model), isinstance(X, GraphBatch | SegmentBatch)
        # Crop the time axis only: `selected_indices` refers to all input channels.
        time_axis, name = (
            replace(training_info, channel_names=None, units=None),
            type(model).__name__,
        )
        series, info = (
            (X.series, X.info) if is_batch else read_series(X, time_axis, name, allow_gaps=True)
        )
        order = match_channels(info, training_info, name)
        if not is_batch:
            values = series if order is None else take_channels(series, order)
            values = values if isinstance(values, np.ndarray) else list(values)
            X = wrap_like_input(values, info if order is None else info.take_channels(order))
        selected_indices = np.arange(len(series[0])) if order is None else np.array(order)
        if info.channel_names is None and len(selected_indices) == len(
            training_info.channel_names or ()
        ):
            info = replace(info, channel_names=training_info.channel_names)
        if (
            info.units is None
            and order is None
            and len(selected_indices) == len(training_info.units or ())
        ):
            info = replace(info, units=training_info.units)
        if info.sfreq is None:
            info = replace(info, sfreq=training_info.sfreq, tmin=training_info.tmin)
        names = check_channel_names(channel_names, len(series[0]), info.channel_names).tolist()
        if len(set(names)) < len(names):
            raise ValueError(f"channel_names must be unique, got {names}.")
        return cls(series, info, names, selected_indices, resolve_rate(sfreq, info)), X

    def apply_step(self, step: Any, X: Any) -> tuple["ExplanationContext | None", Any]:
        """Transform `X` with `step`. The returned context is None if the step mixes channels."""
        plain_input = as_plain(X)
        result = step.transform(X if supports_labelled_input(step) else plain_input)
        sources = (
            step.source_channels()
            if isinstance(step, ChannelStep)
            else _find_source_channels(plain_input, as_plain(result))
        )
        if self.info.is_labelled and not supports_labelled_input(step):
            result = restore_metadata(result, self.info, get_case_lengths(self.series).tolist())
        return None if sources is None else replace(
            self, selected_indices=self.selected_indices[sources]
        ), result

    @property
    def selected_names(self) -> np.ndarray:
        """The names of the channels that reach the inspected step."""
        return np.array(self.names, object)[self.selected_indices]

    def convert_times(self, indices: np.ndarray) -> np.ndarray:
        """Convert time point `indices` to seconds if the data has a sampling rate."""
        return (
            indices
            if self.info.sfreq is None
            else (self.info.tmin + indices / self.info.sfreq).round(9)
        )

    def expand_channels(self, values: np.ndarray, n_axes: int = 1) -> np.ndarray:
        """Expand the last `n_axes` axes from the selected channels to all, filling with zeros."""
        shape = values.shape[:-n_axes] + (len(self.names),) * n_axes
        check_memory(8 * math.prod(shape), f"An array of shape {shape}", "Use to_frame")
        expanded = np.zeros(shape, values.dtype)
        index: Any = (..., *np.ix_(*[self.selected_indices] * n_axes))
        expanded[index] = values
        return expanded


def _find_source_channels(before: Any, after: Any) -> np.ndarray | None:
    """Return the input channel index of each output channel, or None if any is modified."""
    if (
        not isinstance(after, np.ndarray | list)
        or len(after) != len(before)
        or np.ndim(after[0]) != 2
    ):
        return None

    def hash_channels(cases: Any) -> list[int]:
        rows = np.hstack([np.asarray(case, np.float64) for case in cases])
        return [hash(row.tobytes()) for row in rows]

    channels_by_hash: dict[int, list[int]] = {}
    for channel, key in enumerate(hash_channels(before)):
        channels_by_hash.setdefault(key, []).append(channel)
    sources = [
        channels_by_hash[key].pop(0) if channels_by_hash.get(key) else -1
        for key in hash_channels(after)
    ]
    return None if -1 in sources else np.array(sources)
