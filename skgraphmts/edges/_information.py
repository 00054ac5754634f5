"""Edges from mutual information."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma
from sklearn.utils import check_random_state

from ..base._state import declare_state
from ..stats._normalize import standardize_channels
from ..utils._parameters import check_n_jobs
from ._kraskov import N_NEIGHBORS, compute_pairwise_information
from ._measured import MeasuredEdgeStep, fill_layer_doc, iter_band_signals

_TIE_NOISE = 1e-10


def mutual_information(series: np.ndarray, seed: int = 0) -> np.ndarray:
    """Estimate the mutual information, in nats, between the channels of each case.

    Parameters
    ----------
    series : ndarray of shape (n_cases, n_channels, n_timepoints)
        Finite floats, with at least 4 time points.
    seed : int, default=0
        Seeds the noise that breaks ties. Every case gets the same noise, so its result does
        not depend on the other cases.

    Returns
    -------
    ndarray of shape (n_cases, n_channels, n_channels)
        In float64; 0 on the diagonal and for constant channels.
    """
    n_cases, n_channels, n_timepoints = series.shape
    if n_timepoints <= N_NEIGHBORS:
        raise ValueError(
            f"series must have at least {N_NEIGHBORS + 1} time points, got {n_timepoints}."
        )
    z, _, std = standardize_channels(series)
    z += _TIE_NOISE * np.random.default_rng(seed).standard_normal((n_channels, n_timepoints))
    out = np.zeros((n_cases, n_channels, n_channels))
    digamma_table = digamma(np.arange(n_timepoints + 1))
    compute_pairwise_information(z, np.argsort(z), std > 0, digamma_table, out)
    return out


@fill_layer_doc
@dataclass(eq=False, repr=False, kw_only=True)
class MIAdjacency(MeasuredEdgeStep):
    """Weight each edge by the mutual information of its two channels, in nats.

    The estimator is that of Kraskov, Stögbauer and Grassberger (2004) with 3 neighbours, as
    in `sklearn.feature_selection.mutual_info_regression`. It also detects nonlinear dependence. A
    constant channel has edge weights of 0.

    Parameters
    ----------
    $layers
    random_state : int, RandomState or None, default=0
        Seeds the low-amplitude noise that breaks ties between equal values.
    n_jobs : int, optional
        The number of threads; -1 uses all cores.

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004). Estimating mutual information. Physical Review E 69.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> bool(MIAdjacency().fit_transform([[x, x**2]]).adjacency[0, 0, 1] > 2)
    True
    """

    random_state: Any = 0
    n_jobs: int | None = None

    _min_timepoints = N_NEIGHBORS + 1
    _state = declare_state(seed="_seed")

    def _fit(self) -> None:
        check_n_jobs(self.n_jobs)
        super()._fit()
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))

    def _iter_weights(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        for signals in iter_band_signals(chunk, self._bands):
            yield from (
                mutual_information(window, self._seed) for window in self._split_windows(signals)
            )
