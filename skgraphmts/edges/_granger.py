"""Directed edges from Granger causality."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base._state import declare_state
from ..stats._normalize import standardize_channels
from ..utils._kernel import compile_kernel
from ..utils._parameters import check_integer
from ._measured import WHOLE_SPECTRUM, Band, MeasuredEdgeStep, fill_layer_doc

# Added to the variances, so that a constant, duplicate or noise-free channel gives a finite result.
_RIDGE = 1e-9
# A band's value is the mean at this many evenly spaced frequencies.
_N_FREQUENCIES = 8
_POINTS_PER_LAG = 8


@compile_kernel(error_model="numpy")
def _factorize_cholesky(gram: np.ndarray, order: np.ndarray, factor: np.ndarray) -> None:
    """Write the Cholesky factor of the rows and columns `order` of `gram` to `factor`."""
    for a in range(len(order)):
        for b in range(a + 1):
            residual = gram[order[a], order[b]]
            for k in range(b):
                residual -= factor[a, k] * factor[b, k]
            factor[a, b] = (
                np.sqrt(max(residual + _RIDGE, _RIDGE)) if a == b else residual / factor[b, b]
            )


@compile_kernel(error_model="numpy")
def _compute_spectral_mean(factor: np.ndarray, phasors: np.ndarray, out: np.ndarray) -> None:
    """Write Geweke's measure from the second channel to the first, averaged over each band."""
    n_lags = phasors.shape[2]
    n = 2 * n_lags
    coef = np.empty((2, n))
    for target in range(2):
        for a in range(n - 1, -1, -1):
            residual = factor[n + target, a]
            for b in range(a + 1, n):
                residual -= factor[b, a] * coef[target, b]
            coef[target, a] = residual / factor[a, a]
    for band in range(len(phasors)):
        total = 0.0
        for phasor in phasors[band]:
            cross_response, source = 0j, 1 + 0j
            for lag in range(n_lags):
                cross_response += coef[0, n_lags + lag] * phasor[lag]
                source -= coef[1, n_lags + lag] * phasor[lag]
            # The target's power caused by the source's innovations, relative to the remainder.
            caused = cross_response * factor[n + 1, n + 1]
            intrinsic = source * factor[n, n] + cross_response * factor[n + 1, n]
            ratio = (caused.real**2 + caused.imag**2) / (
                intrinsic.real**2 + intrinsic.imag**2 + _RIDGE
            )
            total += np.log1p(ratio)
        out[band] = total / phasors.shape[1]


@compile_kernel(error_model="numpy")
def _compute_pairwise_causality(
    grams: np.ndarray, n_channels: int, phasors: np.ndarray
) -> np.ndarray:
    """Return ``(n_cases, n_channels, n_channels, n_bands)``; without bands, the time-domain value.

    Row ``channel * (n_lags + 1) + lag`` of a Gram matrix is that channel, delayed by that lag.
    """
    n_lags = phasors.shape[2]
    n, out = 2 * n_lags, np.zeros((len(grams), n_channels, n_channels, max(len(phasors), 1)))
    order, factor = np.empty(n + 2, np.intp), np.empty((n + 2, n + 2))
    for case in range(len(grams)):
        for target in range(n_channels):
            for source in range(n_channels):
                order[n], order[n + 1] = target * (n_lags + 1), source * (n_lags + 1)
                min_variance = min(
                    grams[case, order[n], order[n]], grams[case, order[n + 1], order[n + 1]]
                )
                if target == source or min_variance <= _RIDGE:
                    continue
                for lag in range(n_lags):
                    order[lag], order[n_lags + lag] = order[n] + lag + 1, order[n + 1] + lag + 1
                _factorize_cholesky(grams[case], order, factor)
                if len(phasors):
                    _compute_spectral_mean(factor, phasors, out[case, target, source])
                else:
                    explained = 0.0
                    for a in range(n_lags, n):
                        explained += factor[n, a] ** 2
                    out[case, target, source, 0] = np.log1p(explained / factor[n, n] ** 2)
    return out


def granger_causality(
    series: np.ndarray, n_lags: int, bands: list[Band] | None = None
) -> np.ndarray:
    """Return how much the past of channel j improves the prediction of channel i, at ``[i, j]``.

    Each pair of channels is fitted by a separate least-squares autoregression, with an intercept.

    Parameters
    ----------
    series : ndarray of shape (n_cases, n_channels, n_timepoints)
    n_lags : int
    bands : list of (low, high), optional
        In cycles per sample. Each gives the mean of Geweke's spectral measure in that band.

    Returns
    -------
    ndarray of shape (n_cases, n_channels, n_channels), or (n_bands, ...) with `bands`
        The log of the ratio of the residual variances without and with channel j.
    """
    z = standardize_channels(series)[0]
    delayed = np.lib.stride_tricks.sliding_window_view(z, z.shape[2] - n_lags, axis=2)[:, :, ::-1]
    rows = (delayed - delayed.mean(axis=3, keepdims=True)).reshape(len(z), -1, delayed.shape[3])
    band_edges = np.reshape(bands or [], (-1, 2, 1))
    steps = (np.arange(_N_FREQUENCIES) + 0.5) / _N_FREQUENCIES
    frequencies = band_edges[:, 0] + (band_edges[:, 1] - band_edges[:, 0]) * steps
    phasors = np.exp(-2j * np.pi * frequencies[..., None] * np.arange(1, n_lags + 1))
    weights = _compute_pairwise_causality(
        rows @ rows.swapaxes(1, 2) / rows.shape[2], z.shape[1], phasors
    )
    return np.moveaxis(weights, 3, 0) if bands else weights[..., 0]


@fill_layer_doc
@dataclass(eq=False, repr=False)
class GrangerAdjacency(MeasuredEdgeStep):
    """Weight the directed edge from j to i by how much j's past improves the prediction of i.

    The weight, at ``[i, j]``, is the log of the ratio of the residual variances of two
    autoregressions of channel i: on the past of i, and on the past of both i and j. Pairs are
    fitted independently, so a common driver also connects its targets. In a band the weight is the
    mean of Geweke's spectral decomposition of that value, since filtering would distort the
    regression.

    Parameters
    ----------
    max_lag : int, default=5
        The number of lags; at most the length of a training window divided by 8.
    $layers

    References
    ----------
    Geweke (1982). Measurement of linear dependence and feedback between multiple time series.
    Journal of the American Statistical Association 77.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1, 2, 2000))
    >>> X[:, 1, 3:] += X[:, 0, :-3]
    >>> GrangerAdjacency().fit_transform(X).adjacency[0].round(1)
    array([[0. , 0. ],
           [0.7, 0. ]])
    """

    max_lag: int = 5

    _directed = True
    # With fewer time points, the regression overfits.
    _min_timepoints = _POINTS_PER_LAG
    _state = declare_state(n_lags="_n_lags")

    def _fit(self) -> None:
        check_integer("max_lag", self.max_lag)
        super()._fit()
        self._n_lags = min(self.max_lag, self.n_timepoints_ // self._n_windows // _POINTS_PER_LAG)

    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        bands, window_weights = None if self._bands == [WHOLE_SPECTRUM] else self._bands, []
        for window in self._split_windows(chunk):
            n_lags = min(self._n_lags, window.shape[2] // _POINTS_PER_LAG)
            weights = granger_causality(window, n_lags, bands)
            window_weights.append(weights if bands else weights[None])
        for band_weights in zip(*window_weights, strict=True):
            yield from band_weights
