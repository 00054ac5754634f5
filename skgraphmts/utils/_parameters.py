"""Checks of estimator parameters. Each error states the name, the valid range and the value.

`sklearn.utils.check_scalar` is not used: it accepts True as an integer and NaN in any interval.
"""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

EEG_BANDS = ((1, 4), (4, 8), (8, 14), (14, 31), (31, 50))


def _make_parameter_error(
    error_type: type[Exception], name: str, expected: str, value: Any, optional: bool
) -> Exception:
    return error_type(f"{name} must be {expected}{' or None' if optional else ''}, got {value!r}.")


def check_integer(name: str, value: Any, low: int = 1, *, optional: bool = False) -> None:
    """Raise unless `value` is an integer of at least `low`, or None if `optional`."""
    if optional and value is None:
        return
    expected = f"an integer of at least {low}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise _make_parameter_error(TypeError, name, expected, value, optional)
    if int(value) < low:
        raise _make_parameter_error(ValueError, name, expected, value, optional)


def check_real(
    name: str,
    value: Any,
    low: float = 0,
    high: float = math.inf,
    *,
    brackets: str = "[)",
    optional: bool = False,
) -> None:
    """Raise unless `value` is in the interval from `low` to `high`, or None if `optional`.

    `brackets` specifies the closed and open bounds in interval notation, such as ``"[)"``.
    """
    if optional and value is None:
        return
    expected = f"a number in {brackets[0]}{low:g}, {high:g}{brackets[1]}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise _make_parameter_error(TypeError, name, expected, value, optional)
    number = float(value)
    at_closed_end = (number == low and "[" in brackets) or (number == high and "]" in brackets)
    if not (low < number < high or at_closed_end):
        raise _make_parameter_error(ValueError, name, expected, value, optional)


def check_choice(name: str, value: Any, choices: Iterable[str | None]) -> None:
    """Raise ValueError unless `value` is in `choices`."""
    choices = list(choices)
    if not isinstance(value, str | None) or value not in choices:
        raise _make_parameter_error(
            ValueError, name, f"one of {', '.join(map(repr, choices))}", value, False
        )


def check_n_jobs(value: Any) -> None:
    """Raise ValueError unless `value` is None or a non-zero integer, as in scikit-learn."""
    if value is not None and (not isinstance(value, Integral) or value == 0):
        raise _make_parameter_error(ValueError, "n_jobs", "a non-zero integer", value, True)


def check_flag(name: str, value: Any) -> None:
    """Raise TypeError unless `value` is a bool. The string ``"False"`` would be truthy."""
    if not isinstance(value, bool | np.bool_):
        raise _make_parameter_error(TypeError, name, "True or False", value, False)


def check_bands(bands: Any, sfreq: float | None, error_message: str) -> np.ndarray:
    """Convert `bands`, which is ``"eeg"`` or pairs in Hz, to cycles per sample.

    Any other value raises ValueError with `error_message`.
    """
    try:
        pairs = np.array(EEG_BANDS if isinstance(bands, str) and bands == "eeg" else bands, float)
    except (TypeError, ValueError) as error:
        raise ValueError(error_message) from error
    if pairs.ndim != 2 or pairs.shape[1] != 2 or len(pairs) == 0:
        raise ValueError(error_message)
    for low, high in pairs:
        band = f"The band ({low:g}, {high:g})"
        if not 0 <= low < high:
            raise ValueError(f"{band} must have 0 <= low < high.")
        if sfreq is None:
            raise ValueError(
                f"{band} is in Hz and requires the sampling rate, but sfreq is None. Set sfreq, or"
                " pass labelled data with a sampling rate."
            )
        if low >= sfreq / 2:
            raise ValueError(
                f"{band} starts at or above the Nyquist frequency, {sfreq / 2:g} Hz at"
                f" sfreq={sfreq:g}. Use only bands with low < sfreq / 2."
            )
    return np.minimum(pairs / sfreq, 0.5)


def check_channel_names(
    names: Any, n_channels: int, data_names: tuple[str, ...] | None = None
) -> np.ndarray:
    """Return `names` as strings. If None, use `data_names` if set, otherwise numbered names."""
    if names is None:
        names = data_names or [f"channel {i}" for i in range(n_channels)]
    if np.shape(names) != (n_channels,):
        raise ValueError(
            f"channel_names must be a list of {n_channels} names, one for each"
            f" channel, got {names!r}."
        )
    texts = [decode_text(name) for name in np.asarray(names, dtype=object)]
    if data_names is not None and tuple(texts) != data_names:
        raise ValueError(
            f"channel_names={texts} contradicts the channel names of the data, {list(data_names)}."
            " Omit channel_names, or rename the data's channels."
        )
    return np.array(texts, dtype=object)


def decode_text(value: Any) -> str:
    """Convert a name to `str`. Byte strings, as in HDF5 and netCDF files, are read as UTF-8."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
