"""Edges from Pearson's correlation."""

from collections.abc import Iterator

import numpy as np

from ..stats._normalize import standardize_channels
from ..utils._kernel import compile_kernel
from ._measured import MeasuredEdgeStep, fill_layer_doc, iter_band_signals

# Up to this many channels, BLAS spends more time on packing its operands than on their products.
_MAX_KERNEL_CHANNELS = 96


@compile_kernel(fastmath={"reassoc", "contract"})
def _compute_inner_products(z: np.ndarray) -> np.ndarray:
    """Return the lower triangle of ``z @ z.T`` for each case, from tiles of three by three rows."""
    n_cases, n_channels, length = z.shape
    out, last = np.empty((n_cases, n_channels + 2, n_channels + 2)), n_channels - 1
    for case in range(n_cases):
        rows = z[case]
        for i in range(0, n_channels, 3):
            a, b, c = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)]
            for j in range(0, i + 1, 3):
                u, v, w = rows[j], rows[min(j + 1, last)], rows[min(j + 2, last)]
                au = av = aw = bu = bv = bw = cu = cv = cw = 0.0
                for t in range(length):
                    au, av, aw = au + a[t] * u[t], av + a[t] * v[t], aw + a[t] * w[t]
                    bu, bv, bw = bu + b[t] * u[t], bv + b[t] * v[t], bw + b[t] * w[t]
                    cu, cv, cw = cu + c[t] * u[t], cv + c[t] * v[t], cw + c[t] * w[t]
                for k, value in enumerate((au, av, aw, bu, bv, bw, cu, cv, cw)):
                    out[case, i + k // 3, j + k % 3] = value
    return out


@compile_kernel()
def _convert_to_weights(products: np.ndarray, n: int, length: int) -> np.ndarray:
    """Convert lower-triangular `products` to absolute correlations, with a zero diagonal."""
    weights = np.empty((len(products), n, n))
    for case in range(len(products)):
        for i in range(n):
            weights[case, i, i] = 0
            for j in range(i):
                weight = min(abs(products[case, i, j]) / length, 1.0)
                weights[case, i, j] = weights[case, j, i] = weight
    return weights


def absolute_correlation(series: np.ndarray) -> np.ndarray:
    """Return the absolute Pearson correlation between the channels of each case.

    Parameters
    ----------
    series : ndarray of shape (n_cases, n_channels, n_timepoints)
        Finite floats.

    Returns
    -------
    ndarray of shape (n_cases, n_channels, n_channels)
        In float64; 0 on the diagonal and for constant channels.
    """
    z, _, _ = standardize_channels(series)
    products = (
        z @ z.swapaxes(1, 2) if z.shape[1] > _MAX_KERNEL_CHANNELS else _compute_inner_products(z)
    )
    return _convert_to_weights(products, *z.shape[1:])


@fill_layer_doc
class PCCAdjacency(MeasuredEdgeStep):
    """Weight each edge by the absolute Pearson correlation of its two channels.

    This is equation 3 of Yang et al., 2025. A constant channel has edge weights of 0. Bands are
    extracted from the FFT of the whole case, before it is split into windows.

    Parameters
    ----------
    $layers

    References
    ----------
    Yang et al. (2025). Benchmarking graph representations and graph neural networks for
    multivariate time series classification. arXiv:2501.08305.

    Examples
    --------
    >>> PCCAdjacency().fit_transform([[[1, 2, 3], [6, 4, 2], [5, 5, 5]]]).adjacency.round(6)
    array([[[0., 1., 0.],
            [1., 0., 0.],
            [0., 0., 0.]]])
    """

    _min_timepoints = 2

    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        for signals in iter_band_signals(chunk, self._bands):
            yield from map(absolute_correlation, self._split_windows(signals))
