"""The positions of sensors, from an array, a table or MNE."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..utils._parameters import decode_text
from ._validation import as_floats


def convert_positions(positions: Any) -> Any:
    """Convert an MNE info or montage to a dict of positions; return other input unchanged."""
    if hasattr(positions, "get_positions"):
        return dict(positions.get_positions()["ch_pos"])
    if hasattr(positions, "get_montage"):
        return _read_sensor_positions(getattr(positions, "info", positions))
    return positions


def _read_sensor_positions(info: Any) -> dict[str, np.ndarray]:
    """Return the head coordinates of the data channels in ``info["chs"]``; NaN if one is unset."""
    try:
        data_types = set(info.get_channel_types(only_data_chs=True)) - {"ref_meg"}
    except ValueError:  # MNE found no data channel.
        data_types = set()
    positions = {}
    for channel, channel_type in zip(info["chs"], info.get_channel_types(), strict=True):
        if channel_type in data_types:
            position = np.array(channel["loc"][:3] if channel["loc"][:3].any() else [np.nan] * 3)
            if channel_type in ("mag", "grad") and info["dev_head_t"] is not None:
                position = info["dev_head_t"]["trans"][:3] @ np.append(position, 1)
            positions[str(channel["ch_name"])] = position
    if not any(np.isfinite(position).all() for position in positions.values()):
        raise ValueError(
            "positions has no montage, and no sensor position in info['chs']. Call set_montage on"
            " the recording first, or pass an array of positions."
        )
    return positions


def load_standard_montage(name: str) -> Any:
    """Return one of MNE's standard montages."""
    try:
        import mne
    except ImportError as error:
        raise ImportError(
            f"positions={name!r} names a standard montage. Standard electrode positions need MNE:"
            " pip install mne."
        ) from error
    available = mne.channels.get_builtin_montages()
    # Newer releases of MNE name the standard montages after their head model.
    montage_name = name if name in available else name.replace("standard_", "colin27_")
    if montage_name not in available:
        raise ValueError(f"positions={name!r} is not one of MNE's montages: {available}.")
    return mne.channels.make_standard_montage(montage_name)


def _normalize_name(name: Any) -> str:
    """Remove letter case, and the dots and prefix of electrode names in EDF files."""
    return decode_text(name).casefold().removeprefix("eeg ").strip(". ")


def read_channel_positions(
    positions: Any, names: Sequence[str] | None, n_channels: int
) -> np.ndarray:
    """Return ``(n_channels, n_dims)``. See `skgraphmts.DistanceAdjacency` for valid inputs."""
    positions = convert_positions(
        load_standard_montage(positions) if isinstance(positions, str) else positions
    )
    if hasattr(positions, "iloc") and positions.index.dtype.kind not in "iu":
        positions = dict(zip(positions.index, positions.to_numpy(), strict=True))
    if isinstance(positions, Mapping) and names is None:
        if len(positions) != n_channels:
            raise ValueError(
                f"positions names {len(positions)} sensors, but X has {n_channels} channels without"
                " names. Pass labelled data, or an array with a position for each channel."
            )
        positions = list(positions.values())
    elif isinstance(positions, Mapping) and names is not None:
        by_normalized_name = {
            _normalize_name(name): position for name, position in positions.items()
        }
        matches = [
            positions.get(name, by_normalized_name.get(_normalize_name(name))) for name in names
        ]
        if missing := [
            name for name, position in zip(names, matches, strict=True) if position is None
        ]:
            raise ValueError(
                f"positions lacks the channels {missing}. Rename the channels to their electrode"
                " names, drop the channels that have no position, or pass an array as positions."
            )
        positions = matches
    coordinates = as_floats(positions, "positions").astype(np.float64)
    coordinates = coordinates[:, None] if coordinates.ndim == 1 else coordinates
    if coordinates.ndim != 2 or len(coordinates) != n_channels:
        raise ValueError(
            f"positions must have a row for each of the {n_channels} channels of X, but has the"
            f" shape {coordinates.shape}."
        )
    if (invalid := np.flatnonzero(~np.isfinite(coordinates).all(axis=1))).size:
        channel = invalid[0] if names is None else repr(names[invalid[0]])
        raise ValueError(
            f"positions is not finite for the channel {channel}. Set its position, or drop the"
            " channel."
        )
    return coordinates
