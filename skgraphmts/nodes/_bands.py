"""Conversion of frequency bands to the bins of a spectrum.

Bands are ``(n_bands, 2)`` arrays of lower and upper edges, in cycles per sample.
"""

import numpy as np

# In bins. Prevents rounding errors from moving a band edge across a bin.
_TOLERANCE = 1e-9


def split_spectrum(n_bands: int, n_timepoints: int, spacing: str, low: float | None) -> np.ndarray:
    """Return `n_bands` bands from `low`, or the first bin, to Nyquist; at most one per bin."""
    last = n_timepoints // 2
    first = 1 if low is None else int(np.clip(np.ceil(low * n_timepoints - _TOLERANCE), 1, last))
    n_bands = min(n_bands, last - first + 1)
    if spacing == "linear":
        edges = np.linspace(low or min(1 / n_timepoints, 0.25), 0.5, n_bands + 1)
    else:
        steps = np.arange(n_bands + 1)
        starts = np.round(np.geomspace(first, last + 1, n_bands + 1))
        starts = np.maximum.accumulate(starts - steps) + steps
        edges = np.append((starts[:-1] - 0.5) / n_timepoints, 0.5)
    return np.column_stack([edges[:-1], edges[1:]])


def compute_band_weights(bands: np.ndarray, n_timepoints: int) -> np.ndarray:
    """Return the ``(n_bins, n_bands)`` matrix that sums ``|rfft(x)|**2`` to band variances.

    A band contains the bins with ``low <= f < high``, and the Nyquist bin if ``high >= 0.5``. A
    band without a bin uses the nearest bin, weighted by its width in bins.
    """
    last = n_timepoints // 2
    bins = np.arange(last + 1)[:, None]
    low, high = bands.T * n_timepoints
    inside = (bins >= low - _TOLERANCE) & ((bins < high - _TOLERANCE) | (bands[:, 1] >= 0.5))
    weights = (inside & (bins > 0)).astype(float)
    for band in np.flatnonzero(~weights.any(axis=0)):
        nearest = np.clip(round((low[band] + high[band]) / 2), 1, last)
        weights[nearest, band] = min(high[band] - low[band], 1)
    # Each bin except Nyquist also represents its negative frequency.
    return weights * np.where(2 * bins == n_timepoints, 1, 2) / n_timepoints**2


def make_octave_bands(n_timepoints: int, sfreq: float | None, max_bands: int = 7) -> np.ndarray:
    """Return up to `max_bands` two-octave bands that overlap by one octave, up to Nyquist.

    With a sampling rate, their edges are powers of two in Hz. A band has six bins or more, unless
    the series is too short for one such band.

    Examples
    --------
    >>> (make_octave_bands(100, 100) * 100).round(6).tolist()
    [[2.0, 8.0], [4.0, 16.0], [8.0, 32.0], [16.0, 50.0]]
    """
    rate = sfreq or 1
    top = 2 ** np.round(np.log2(rate / 2)) / rate
    lows = top / 4 / 2.0 ** np.arange(max_bands)[::-1]
    lows = lows[lows * n_timepoints >= 2 - _TOLERANCE]
    if not len(lows):
        return np.array([[0, 0.5]])
    return np.column_stack([lows, np.append(4 * lows[:-1], 0.5)])
