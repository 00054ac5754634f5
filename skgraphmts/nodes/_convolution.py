"""The numba convolution kernel of `RocketTransformer`."""

import numpy as np

from ..utils._kernel import compile_kernel

N_TAPS = 9

# Responses are padded to a multiple of this, so that their loops have no scalar remainder.
_LANES = 16


# Unsigned indices avoid a negative-index check per read, and not slicing arrays avoids reference
# counting. Together they halve the time for short series.
@compile_kernel(fastmath=True, inline="always")
def _sum_taps(padded: np.ndarray, first: int, dilation: int, out: np.ndarray) -> None:
    for t in range(np.uint64(len(out))):
        total = np.float32(0)
        for tap in range(N_TAPS):
            total += padded[np.uint64(first + tap * dilation) + t]
        out[t] = total


@compile_kernel(fastmath=True, error_model="numpy")
def pool_responses(signals: np.ndarray, kernels: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Return the fraction of time that each response exceeds its bias, and its first moment.

    Parameters
    ----------
    signals : float32 ndarray of shape (n_cases, n_nodes, n_signals, length)
        Padded with 0, the training mean, so that responses depend on the level.
    kernels : int ndarray of shape (n_kernels, 5)
        The signal, the dilation and the three taps of weight 2, sorted by the first two.
    biases : float32 ndarray of shape (n_nodes, n_kernels)

    Returns
    -------
    float32 ndarray of shape (n_cases, n_nodes, 2 * n_kernels)
    """
    n_cases, n_nodes, _, length = signals.shape
    width, padding = (length + _LANES - 1) // _LANES * _LANES, N_TAPS // 2 * kernels[:, 1].max()
    padded, total = np.zeros(width + 2 * padding, np.float32), np.empty(width, np.float32)
    times = np.empty(width, np.float32)
    for t in range(width):
        times[t] = (2 * t + 1) / length - 1
    out = np.empty((n_cases, n_nodes, 2 * len(kernels)), np.float32)
    for case in range(n_cases):
        for node in range(n_nodes):
            signal = dilation = first = -1
            for k in range(len(kernels)):
                if kernels[k, 0] != signal:
                    signal, dilation = kernels[k, 0], -1
                    for t in range(np.uint64(length)):
                        padded[np.uint64(padding) + t] = signals[case, node, signal, t]
                if kernels[k, 1] != dilation:
                    dilation = kernels[k, 1]
                    first = padding - N_TAPS // 2 * dilation
                    # Weights of 2 and -1 equal 3 * sum(three taps) - sum(all nine).
                    _sum_taps(padded, first, dilation, total)
                    for t in range(length, width):
                        total[t] = 1e38
                a = np.uint64(first + kernels[k, 2] * dilation)
                b = np.uint64(first + kernels[k, 3] * dilation)
                c = np.uint64(first + kernels[k, 4] * dilation)
                count, moment, bias = np.float32(0), np.float32(0), biases[node, k]
                for t in range(np.uint64(width)):
                    doubled = padded[a + t] + padded[b + t] + padded[c + t]
                    is_above = np.float32(3) * doubled - total[t] > bias
                    count += np.float32(1) if is_above else np.float32(0)
                    moment += times[t] if is_above else np.float32(0)
                out[case, node, 2 * k], out[case, node, 2 * k + 1] = count / length, moment / length
    return out
