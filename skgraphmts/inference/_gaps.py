"""Finding the segments of a recording whose missing values a model can handle."""

import logging
from typing import Any

import numpy as np

from ..compose._structure import expand_steps
from ..data._validation import is_all_finite
from ..io._recordings import Recording
from ..io._sources import Signal
from ..io._tracks import count_covering
from ..preprocessing._gaps import GapInterpolator
from ..utils._memory import compute_chunk_size

_LOG = logging.getLogger("skgraphmts")


def _find_interpolator(model: Any) -> GapInterpolator | None:
    steps = expand_steps(model, first_member=True)
    return next((step for step in steps if isinstance(step, GapInterpolator)), None)


def get_max_channel_gap(model: Any, length: int) -> int | None:
    """Return the maximum per-channel gap to interpolate, or None if no longer gap can occur."""
    interpolator = _find_interpolator(model)
    return length // 4 if interpolator is not None and interpolator.max_gap is None else None


def _find_gaps(signal: Signal, max_length: int, needs_all_channels: bool) -> np.ndarray:
    """Return the start and stop of each run of more than `max_length` missing time points.

    A time point is missing if any channel is missing when `needs_all_channels` is True, and only if
    all channels are missing otherwise.
    """
    chunk_size, n_timepoints = compute_chunk_size(signal.shape[0], 1 / 128), signal.shape[1]
    gaps, pending = [np.zeros((0, 2), int)], np.zeros(0, int)
    for start in range(0, n_timepoints, chunk_size):
        values = signal.read(start, min(start + chunk_size, n_timepoints))
        if not len(pending) and is_all_finite(values):
            continue
        is_observed = (np.all if needs_all_channels else np.any)(np.isfinite(values), axis=0)
        changes = start + np.flatnonzero(np.diff(is_observed, prepend=not len(pending)))
        bounds = np.append(pending, changes)
        bounds, pending = np.split(bounds, [len(bounds) // 2 * 2])
        runs = bounds.reshape(-1, 2)
        gaps.append(runs[runs[:, 1] - runs[:, 0] > max_length])
    if len(pending) and n_timepoints - pending[0] > max_length:
        gaps.append(np.array([[pending[0], n_timepoints]]))
    return np.concatenate(gaps)


def find_usable_segments(
    recording: Recording, model: Any, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and stops of the segments in which `model` can fill all missing values."""
    if (interpolator := _find_interpolator(model)) is None:
        gaps = _find_gaps(recording.signal, 0, needs_all_channels=True)
    elif interpolator.max_gap is None:
        gaps = _find_gaps(recording.signal, length // 4, needs_all_channels=False)
    else:
        gaps = _find_gaps(
            recording.signal, min(interpolator.max_gap, length - 1), needs_all_channels=True
        )
    _, starts, stops = recording.find_segments()
    segments = np.column_stack([starts, stops])
    bounds = np.unique(np.append(segments, gaps))
    is_kept = (count_covering(segments, bounds[:-1]) > 0) & (count_covering(gaps, bounds[:-1]) == 0)
    starts, stops = bounds[:-1][is_kept], bounds[1:][is_kept]
    lengths = stops - starts
    unlabelled_count = lengths[lengths < length].sum()
    if interpolator is None and len(gaps) and unlabelled_count > 0.05 * lengths.sum():
        _LOG.warning(
            "%.0f%% of the values stay unlabelled, because no window fits between the gaps around"
            " them. To fill short gaps, fit a pipeline that starts with GapInterpolator.",
            100 * unlabelled_count / lengths.sum(),
        )
    return starts, stops
