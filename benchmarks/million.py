"""Fits on an int16 memory map of up to a million cases: their time, memory and accuracy."""

import re
import tempfile
import threading
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import sklearn

import skgraphmts

from .common import make_parser, print_row, print_versions, run_in_new_process

MODELS = [
    "AutoGraphClassifier",
    "AutoGraphRegressor",
    "ZTimeClassifier",
    "ZTimeRegressor",
    "network",
]


def generate_cases(n_cases, seed):
    """Return coloured noise of 4 x 80, plus a weak sine whose channel and frequency are the class.

    The regression target is the sine's amplitude.
    """
    rng = np.random.default_rng(seed)
    labels, amplitudes = rng.integers(4, size=n_cases), rng.uniform(0.2, 0.8, n_cases)
    X = rng.standard_normal((n_cases, 4, 80), np.float32)
    X[..., 1:] += 0.6 * X[..., :-1]
    phases = (0.3 + 0.2 * labels[:, None]) * np.arange(80) + rng.uniform(0, 7, (n_cases, 1))
    X[np.arange(n_cases), labels] += amplitudes[:, None] * np.sin(phases)
    return (1000 * X).astype(np.int16), labels, amplitudes


def write_memory_map(directory, n_cases):
    X = np.lib.format.open_memmap(directory / "X.npy", "w+", np.int16, (n_cases, 4, 80))
    targets = np.empty((2, n_cases))
    for start in range(0, n_cases, 10_000):
        chunk = slice(start, start + 10_000)
        X[chunk], *targets[:, chunk] = generate_cases(len(X[chunk]), 1 + start)
    np.save(directory / "targets.npy", targets)


def read_anonymous_memory():
    """Return the anonymous RSS in bytes, which excludes the memory map. Linux only."""
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_fit(name, directory, n_cases):
    """Return the seconds of a fit, the peak memory of the process, and its test score."""
    column = int(name.endswith("Regressor"))
    X, y = (
        np.load(directory / "X.npy", mmap_mode="r")[:n_cases],
        np.load(directory / "targets.npy")[column],
    )
    model = (
        skgraphmts.make_graph_pipeline(max_epochs=1, device="cpu", random_state=0)
        if name == "network"
        else getattr(skgraphmts, name)()
    )
    peaks = [0]

    def record_peak_memory():
        while True:
            peaks[0] = max(peaks[0], read_anonymous_memory())
            sleep(0.02)

    threading.Thread(target=record_peak_memory, daemon=True).start()
    start = perf_counter()
    model.fit(X, y[:n_cases])
    seconds, peak = perf_counter() - start, peaks[0]
    X_test, *targets = generate_cases(20_000, 0)
    return seconds, peak, model.score(X_test, targets[column])


def measure_minirocket(n_jobs):
    """Return the seconds per case of aeon's MiniRocket transform, on 10,000 cases."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    X = generate_cases(10_000, 0)[0].astype(np.float32)
    transform = MiniRocket(n_jobs=n_jobs).fit(X[:1000]).transform
    transform(X[:10])
    start = perf_counter()
    transform(X)
    return (perf_counter() - start) / len(X)


def compare_sizes(arguments):
    peer_seconds, parallel_seconds = (
        run_in_new_process(measure_minirocket, n_jobs) for n_jobs in (1, 2)
    )
    print(f"MiniRocket: {peer_seconds * 1e6:.0f} µs a case")
    print(f"MiniRocket with n_jobs=2: {parallel_seconds * 1e6:.0f} µs a case")
    print_row(
        "Model", "Cases", "Seconds", "Time / MiniRocket's", "Memory, GB", "Score", header=True
    )
    with tempfile.TemporaryDirectory() as directory:
        write_memory_map(Path(directory), max(arguments.cases))
        for name in arguments.models:
            for n_cases in arguments.cases:
                seconds, peak, score = run_in_new_process(
                    measure_fit, name, Path(directory), n_cases
                )
                ratio = seconds / (n_cases * peer_seconds)
                print_row(
                    name,
                    f"{n_cases:,}",
                    f"{seconds:.0f}",
                    f"{ratio:.2f}",
                    f"{peak / 1e9:.2f}",
                    f"{score:.4f}",
                )


def compare_budgets(arguments):
    datasets = {
        "generated, 30,000": (*generate_cases(30_000, 1)[:2], *generate_cases(20_000, 0)[:2]),
        "PenDigits": skgraphmts.load_dataset("PenDigits", arguments.data),
    }
    print_row(
        "Accuracy", "Model", *(f"working_memory={size}" for size in arguments.budgets), header=True
    )
    for title, (X, y, X_test, y_test) in datasets.items():
        for name in ("AutoGraphClassifier", "ZTimeClassifier"):
            scores = []
            for size in arguments.budgets:
                with sklearn.config_context(working_memory=size):
                    scores.append(getattr(skgraphmts, name)().fit(X, y).score(X_test, y_test))
            print_row(title, name, *(f"{score:.4f}" for score in scores))


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", type=int, default=[30_000, 300_000, 1_000_000])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument(
        "--budgets", nargs="+", type=int, help="compare these working_memory values"
    )
    arguments = parser.parse_args()
    print_versions()
    (compare_budgets if arguments.budgets else compare_sizes)(arguments)


if __name__ == "__main__":
    main()
