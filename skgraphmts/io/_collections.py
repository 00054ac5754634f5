"""Pairing of each recording with its labels and groups."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data._reading import is_labelled, split_labelled
from ._columns import as_table
from ._mne import is_annotations, is_raw
from ._sources import make_labelled_signal
from ._times import read_times
from ._tracks import is_scalar_like


@dataclass(frozen=True)
class RecordingInput:
    """An unparsed recording with its labels and groups. `key` is None for a single recording."""

    key: Any
    source: Any
    labels: Any
    groups: Any

    @property
    def name(self) -> str:
        """The name of the recording in messages."""
        return "the recording" if self.key is None else f"recording {self.key!r}"

    @contextmanager
    def annotate_errors(self) -> Iterator[None]:
        """Prefix a `ValueError` with `key`, if there are several recordings."""
        try:
            yield
        except ValueError as error:
            if self.key is None:
                raise
            raise ValueError(f"Recording {self.key!r}: {error}") from None


def _is_recording(value: Any) -> bool:
    return is_raw(value) or as_table(value) is not None or np.ndim(value) == 2


def _as_source(value: Any) -> Any:
    """Return a pandas table, a Raw, the `Signal` of a DataArray, or an unchecked array-like."""
    if (table := as_table(value)) is not None:
        return table
    if isinstance(value, pd.Series):
        return value.to_frame() if value.index.dtype.kind in "mM" else value
    if not hasattr(value, "dims"):
        return value
    value = value.expand_dims("channel") if len(value.dims) == 1 else value
    index = value.indexes.get("time")
    times = None if index is None else read_times(pd.Series(index))
    if times is not None and times.dtype.kind in "mM" and times[-1] > times[0]:
        value = value.drop_vars("time")  # The rate is measured later, as for a table.
    (values,), info = split_labelled([value])
    return make_labelled_signal(values, info, times)


def _index_recordings(recording: Any) -> tuple[dict[Any, Any], Any]:
    """Return the recordings by key, and the group coordinate of labelled input."""
    if isinstance(recording, str) or hasattr(recording, "__fspath__"):
        raise TypeError(
            f"recording must contain data, but is the path {str(recording)!r}. Read the file first,"
            " with pandas.read_csv or mne.io.read_raw."
        )
    is_tables = isinstance(recording, list | tuple) and any(
        hasattr(x, "iloc") for x in recording[:1]
    )
    if is_labelled(recording) and getattr(recording, "ndim", 3) == 3 and not is_tables:
        cases, info = split_labelled(recording)
        keys = [] if info.ids is None else info.ids.tolist()
        keys = keys if len(set(keys)) == len(cases) else list(range(len(cases)))
        signals = [make_labelled_signal(case, info) for case in cases]
        return dict(zip(keys, signals, strict=True)), info.groups
    is_list = isinstance(recording, list | tuple) and len(recording) and _is_recording(recording[0])
    if is_list or (isinstance(recording, np.ndarray) and recording.ndim == 3):
        recording = dict(enumerate(recording))
    if isinstance(recording, Mapping) and not recording:
        raise ValueError(
            f"recording contains no recordings: it is an empty {type(recording).__name__}. If the"
            " recordings are read from files, check the input directory."
        )
    recordings = recording if isinstance(recording, Mapping) else {None: recording}
    return {key: _as_source(value) for key, value in recordings.items()}, None


def _broadcast_items(items: Any, keys: list[Any], name: str) -> list[Any]:
    """Return one of `items` per key, by broadcasting, by key or by list order."""
    if is_scalar_like(items) or keys == [None] or (len(keys) == 1 and is_annotations(items)):
        return [items] * len(keys)
    if isinstance(items, Mapping | pd.Series):
        missing = [key for key in keys if key not in items]
        if not missing:
            return [items[key] for key in keys]
        is_positional = isinstance(items, pd.Series) and (
            isinstance(items.index, pd.RangeIndex) or keys == list(range(len(keys)))
        )
        if not is_positional:
            raise ValueError(
                f"{name} needs an item for each of the {len(keys)} recordings, and is matched by"
                f" key, but lacks {missing[:5]}. It has keys such as {list(items.keys())[:3]}."
            )
    if len(items) != len(keys) or is_annotations(items):
        raise ValueError(
            f"{name} needs an item for each of the {len(keys)} recordings, got"
            f" {type(items).__name__} of length {len(items)}."
        )
    return np.asarray(items).tolist() if hasattr(items, "dims") else list(items)


def normalize_key(key: Any) -> Any:
    """Return a recording's key as a number or a string."""
    return key if np.isscalar(key) else str(key)


def list_recordings(recording: Any, labels: Any, groups: Any) -> list[RecordingInput]:
    """Return the recordings. If there are several and `groups` is None, each is a group."""
    sources, data_groups = _index_recordings(recording)
    keys = list(sources)
    groups = data_groups if groups is None else groups
    if groups is None and len(keys) > 1:
        groups = [*map(normalize_key, keys)]
    per_recording = (
        _broadcast_items(labels, keys, "labels"),
        _broadcast_items(groups, keys, "groups"),
    )
    return [*map(RecordingInput, keys, sources.values(), *per_recording)]
