"""Conversion of MNE Epochs to labelled cases."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data._epochs import is_epochs
from ..data._reading import split_labelled
from ..data._xarray import as_labelled
from ._columns import as_vector, get_column, read_categories
from ._result import LabelledSeries
from ._targets import infer_task


def from_epochs(epochs: Any, label: Hashable | None = None) -> LabelledSeries:
    """Convert the MNE Epochs of one or several subjects to cases with labels.

    Models also accept Epochs directly. This function adds the labels, and joins several subjects
    into one `X` that scikit-learn's splitters can index. Only data channels are kept, except
    channels that are marked as bad in any of the objects.

    Parameters
    ----------
    epochs : mne.Epochs, or a list or dict of them
        Groups come from the metadata column ``group`` or ``subject``. Without that column, each
        item of a list or dict is a group.
    label : column, optional
        The metadata column that contains the labels. By default, the labels are the event names.

    Returns
    -------
    LabelledSeries
        ``X, y, groups, channel_names, cases``. A row of ``cases`` is the index of the case's
        Epochs object and the sample of its event.

    Examples
    --------
    >>> import mne
    >>> info = mne.create_info(["C3", "C4", "STI"], 100, ["eeg", "eeg", "stim"])
    >>> events, names = np.array([[0, 0, 1], [90, 0, 2]]), {"left": 1, "right": 2}
    >>> one = mne.EpochsArray(np.ones((2, 3, 50)), info, events, event_id=names, verbose=False)
    >>> data = from_epochs({"ann": one, "bo": one})
    >>> data.y.tolist(), data.groups.tolist(), data.channel_names
    (['left', 'right', 'left', 'right'], ['ann', 'ann', 'bo', 'bo'], ['C3', 'C4'])
    """
    epochs_list = epochs.values() if isinstance(epochs, Mapping) else epochs
    epochs_list = list(epochs_list) if isinstance(epochs, Mapping | list | tuple) else [epochs]
    if not epochs_list or not all(map(is_epochs, epochs_list)):
        raise TypeError(
            "epochs must be an mne.Epochs object, or a list or dict of them, got the types"
            f" {sorted({type(item).__name__ for item in epochs_list})}. For a Raw, use"
            " sliding_windows."
        )
    values, info = split_labelled(epochs)  # Loading drops bad epochs, so read the events after it.
    labels = pd.concat([_read_labels(item, label) for item in epochs_list], ignore_index=True)
    codes, distinct = read_categories(labels, "label")
    if codes.min() < 0:
        raise ValueError(
            f"Epoch {codes.argmin()} has no label in the metadata column {label!r}. Provide a"
            " label, or drop the epoch."
        )
    item_indices = np.repeat(range(len(epochs_list)), [len(item.events) for item in epochs_list])
    cases = np.column_stack(
        [item_indices, np.concatenate([item.events[:, 0] for item in epochs_list])]
    )
    names = list(info.channel_names or ())
    y = as_vector(distinct)[codes]
    X = as_labelled(values, replace(info, task=infer_task(y)))
    return LabelledSeries(X, y, info.groups, names, cases)


def _read_labels(epochs: Any, label: Hashable | None) -> pd.Series:
    if label is None:  # Names, because the same event may have another code in another file.
        names = {code: name for name, code in epochs.event_id.items()}
        return pd.Series(epochs.events[:, 2]).map(names)
    if epochs.metadata is None:
        raise ValueError(
            f"label={label!r} names a metadata column, but the Epochs have no metadata. Omit label"
            " to use the events."
        )
    return get_column(epochs.metadata, label, "label")
