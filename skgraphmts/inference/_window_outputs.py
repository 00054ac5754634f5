"""A model's outputs for the windows of a recording, computed a batch at a time."""

import logging
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.base import is_regressor

from ..base._predictor import BasePredictor
from ..compose._adapters import supports_labelled_input
from ..compose._structure import find_final_estimator, flatten_steps, predict_default_intervals
from ..data._validation import is_all_finite
from ..data._xarray import as_labelled
from ..inspection._novelty import novelty
from ..io._recordings import Recording
from ..io._windows import copy_windows
from ..preprocessing._alignment import GroupAligner
from ..stats._scale import sample_indices
from ..training._chunks import predict_in_chunks
from ..utils._memory import compute_chunk_size
from ._gaps import get_max_channel_gap

_LOG = logging.getLogger("skgraphmts")
_MAX_BATCH_WINDOWS = 2**11
_MAX_REFERENCE_VALUES = 2**24
# Windows of lower novelty have no invalid channel.
_MIN_INVALID_NOVELTY = 0.95


class WindowOutputs(NamedTuple):
    """Arrays with a row for each window.

    Attributes
    ----------
    predictions : ndarray
        The probabilities, or a regressor's values with their interval bounds.
    raw_predictions : ndarray
        The `predictions` before invalid channels lowered the confidence.
    novelties : ndarray
    missing_fractions : ndarray
        The fraction of the evidence that comes from channels with a gap too long to interpolate.
        It is NaN for a window without such a gap.
    """

    predictions: np.ndarray
    raw_predictions: np.ndarray
    novelties: np.ndarray
    missing_fractions: np.ndarray

    def find_supported_windows(self) -> np.ndarray:
        """Return a mask that excludes runs of windows whose mean missing fraction is >= 0.5."""
        runs, run_count = ndimage.label(np.isfinite(self.missing_fractions))
        means = ndimage.mean(self.missing_fractions, runs, np.arange(1, run_count + 1))
        return np.append(0, means)[runs] < 0.5


@dataclass(frozen=True)
class WindowReader:
    """Reads windows of `length` time points from a recording, in the form that `model` takes."""

    model: Any
    recording: Recording
    length: int
    sfreq: float | None

    def iter_batches(self, starts: np.ndarray) -> Iterator[np.ndarray]:
        """Split `starts` evenly into batches, each of which covers a short span of the signal."""
        span = compute_chunk_size(self.recording.signal.shape[0], 1 / 64)
        size = max(min(span // self.length, _MAX_BATCH_WINDOWS), 1)
        for batch in np.array_split(starts, -(-len(starts) // size)):
            yield from np.split(batch, np.flatnonzero(np.diff((batch - batch[0]) // span)) + 1)

    def read_values(self, batch: np.ndarray) -> np.ndarray:
        """Return the windows that start at `batch`, ``(n_windows, n_channels, length)``."""
        values = self.recording.signal.read(int(batch[0]), int(batch[-1]) + self.length)
        windows = np.empty((len(batch), len(values), self.length), values.dtype)
        copy_windows(values, batch - batch[0], windows)
        return windows

    def attach_metadata(self, windows: np.ndarray, starts: np.ndarray) -> Any:
        """Return `windows` as labelled data if the model supports labelled input."""
        if not supports_labelled_input(self.model):
            return windows
        groups = self.recording.groups.get_codes(starts)
        info = self.recording.signal.make_info(self.sfreq, groups=groups, starts=starts)
        return as_labelled(windows, info)


def predict_windows(reader: WindowReader, starts: np.ndarray) -> WindowOutputs:
    """Apply the reader's model to the windows at the ascending `starts`."""
    groups, results, order = reader.recording.groups.get_codes(starts), [], []
    for group in np.unique(groups):
        order.append(np.flatnonzero(groups == group))
        model = _freeze_alignment(reader, starts[order[-1]])
        batches = reader.iter_batches(starts[order[-1]])
        results += [_predict_batch(model, reader, batch) for batch in batches]
    rows = np.argsort(np.concatenate(order))
    return WindowOutputs(*(np.concatenate(parts)[rows] for parts in zip(*results, strict=True)))


def _freeze_alignment(reader: WindowReader, starts: np.ndarray) -> Any:
    """Return a copy of a model that aligns, with the statistics of one domain's windows."""
    steps = flatten_steps(reader.model, fitted=True)
    if not any(getattr(step, "depends_on_batch", False) for step in steps):
        return reader.model
    memo: dict[int, Any] = {}
    model = deepcopy(reader.model, memo)
    for copied in memo.values():
        if isinstance(copied, GroupAligner):
            copied.keep_next_statistics()
    window_size = reader.length * reader.recording.signal.shape[0]
    count = int(np.clip(_MAX_REFERENCE_VALUES // window_size, 32, _MAX_BATCH_WINDOWS))
    sample = starts[np.unique(sample_indices(len(starts), count))]
    windows = np.concatenate([reader.read_values(batch) for batch in reader.iter_batches(sample)])
    model.predict(reader.attach_metadata(windows, sample))
    return model


def _predict_batch(model: Any, reader: WindowReader, starts: np.ndarray) -> WindowOutputs:
    windows = reader.read_values(starts)
    X = reader.attach_metadata(windows, starts)
    if is_regressor(model):
        values, intervals = (
            np.reshape(model.predict(X), (len(X), -1, 1)),
            predict_default_intervals(model, X),
        )
        predictions = values if intervals is None else np.dstack([values, intervals])
    elif hasattr(model, "predict_proba"):
        predictions = model.predict_proba(X)
    else:
        predictions = 1.0 * (np.asarray(model.predict(X))[:, None] == model.classes_)
    try:
        novelties = novelty(model, X)["novelty"].to_numpy()
    except (TypeError, ValueError) as error:  # The model is another library's, or has no profile.
        _LOG.debug("The windows have no novelty. %s", error)
        novelties = np.full(len(X), np.nan)

    final = flatten_steps(model, fitted=True)[-1]
    has_evidence = isinstance(final, BasePredictor) and not np.isnan(novelties).any()

    def compute_evidence(cases: Any) -> Any:
        return final.compute_evidence(find_final_estimator(model, cases)[1])

    raw_predictions = predictions.copy()
    rows = np.flatnonzero(novelties > _MIN_INVALID_NOVELTY)
    if len(rows) and has_evidence and not is_regressor(model):
        scores = predict_in_chunks(lambda cases: compute_evidence(cases).scores, X[rows])
        raw_predictions[rows] = final.compute_probabilities(scores)

    gap_mask = _find_channel_gaps(windows, get_max_channel_gap(model, reader.length))
    missing_fractions = np.where(gap_mask.any(axis=1), 1.0, np.nan)
    rows = np.flatnonzero(gap_mask.any(axis=1) & ~gap_mask.all(axis=1))
    if len(rows) and has_evidence:
        # The interpolator fills a wholly missing channel with a constant, which counts as frozen.
        masked = np.where(gap_mask[rows, :, None], np.nan, windows[rows])
        missing_fractions[rows] = predict_in_chunks(
            lambda cases: compute_evidence(cases).invalid_fractions,
            reader.attach_metadata(masked, starts[rows]),
        )
    return WindowOutputs(predictions, raw_predictions, novelties, missing_fractions)


def _find_channel_gaps(windows: np.ndarray, max_gap: int | None) -> np.ndarray:
    """Return a mask of each window's channels that lack over `max_gap` consecutive values."""
    if max_gap is None or is_all_finite(windows):
        return np.zeros(windows.shape[:2], bool)
    is_missing = ~np.isfinite(windows)
    return ndimage.minimum_filter1d(is_missing, max_gap + 1, mode="constant").any(axis=2)
