"""The expensive node and edge steps, and `read_ts`, on one thread."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from aeon.datasets import load_from_ts_file
from aeon.transformations.collection.convolution_based import MiniRocket
from aeon.transformations.collection.interval_based import QUANTTransformer
from mne_connectivity import spectral_connectivity_time
from pyriemann.estimation import TimeDelayCovariances
from pyriemann.tangentspace import TangentSpace
from scipy import signal
from sklearn.feature_selection import mutual_info_regression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import skgraphmts as sg

from ..common import print_row
from .timing import format_comparison, measure_seconds

SFREQ = 128
BANDS = np.array([(4, 8), (8, 14), (14, 31), (31, 50)])
#: mne-connectivity's name for the measure of each step.
BAND_EDGES = {"plv": sg.PLVAdjacency, "wpli": sg.WPLIAdjacency, "coh": sg.CoherenceAdjacency}


def generate_noise(shape):
    return signal.lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(shape))


def compute_wavelet_connectivity(X, method):
    """Run mne-connectivity with two wavelets in each band."""
    frequencies = (BANDS @ [[0.75, 0.25], [0.25, 0.75]]).ravel()
    options = {"fmin": BANDS[:, 0], "fmax": BANDS[:, 1], "faverage": True, "n_cycles": 4}
    spectral_connectivity_time(X, frequencies, method, sfreq=SFREQ, verbose="error", **options)


def compute_pairwise_information(X):
    for case in X:
        for channel in range(1, len(case)):
            mutual_info_regression(case[:channel].T, case[channel])


def write_ts_file(path, X):
    row_format = ":".join([",".join(["%.6f"] * X.shape[2])] * X.shape[1]) + ":%d"
    header = "@problemName Data\n@univariate false\n@equalLength true\n@classLabel true 0 1\n@data"
    rows = np.column_stack([X.reshape(len(X), -1), np.arange(len(X)) % 2])
    np.savetxt(path, rows, row_format, header=header, comments="")


def iter_comparisons(X, X_edges, ts_path):
    """Yield each row's title, input, function, peer name and peer function."""
    tangent_space = TangentSpace(metric={"mean": "euclid", "map": "riemann"})
    riemann = make_pipeline(TimeDelayCovariances(3), tangent_space)
    for step, peer_name, peer in [
        (sg.RocketTransformer(), "aeon's MiniRocket", MiniRocket()),
        (sg.IntervalTransformer(), "aeon's QUANT", QUANTTransformer()),
        (sg.CovarianceTransformer(), "pyRiemann", riemann),
    ]:
        yield f"`{type(step).__name__}`", X, step.fit_transform, peer_name, peer.fit_transform
    for method, step_class in BAND_EDGES.items():
        title, step = f"`{step_class.__name__}`, 4 bands", step_class(bands=BANDS, sfreq=SFREQ)
        run_peer = partial(compute_wavelet_connectivity, method=method)
        yield title, X_edges, step.fit_transform, "mne-connectivity", run_peer
    step = sg.MIAdjacency()
    yield "`MIAdjacency`", X_edges, step.fit_transform, "scikit-learn", compute_pairwise_information
    write_ts_file(ts_path, X)
    yield (
        "`read_ts`",
        X,
        lambda _: sg.read_ts(ts_path),
        "aeon",
        lambda _: load_from_ts_file(ts_path),
    )


def print_tables(arguments):
    torch.set_num_threads(1)  # QUANT uses torch.
    X = generate_noise((6, 3, 256) if arguments.smoke_test else (200, 16, 512))
    print_row("Step", "Input", "Peer", "skgraphmts", "Peer's time", "Speedup", header=True)
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        comparisons = iter_comparisons(X, X[:10], str(Path(directory) / "data.ts"))
        for title, cases, run_step, peer_name, run_peer in comparisons:
            run_step(cases[:2])  # Compiles or loads the kernels.
            seconds, peer_seconds = measure_seconds(partial(run_step, cases)), None
            if not arguments.skip_peers:
                run_peer(cases[:2])
                peer_seconds = measure_seconds(partial(run_peer, cases))
            shape = " x ".join(map(str, cases.shape))
            print_row(title, shape, peer_name, *format_comparison(seconds, peer_seconds))
