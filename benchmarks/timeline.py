"""The boundary errors, time and memory of `label_recording`."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import skgraphmts as sg

from .common import make_parser, print_row, print_versions, run_in_new_process

SFREQ, LENGTH, STEP, EVENT_SECONDS = 50, 100, 50, 300


def measure_boundaries(data_dir):
    """Concatenate six test cases of each of Epilepsy's four classes, and locate the boundaries."""
    X, y, X_test, y_test = sg.load_dataset("Epilepsy", data_dir)
    model, length = sg.AutoGraphClassifier().fit(X, y), X.shape[2]
    recording = np.hstack([case for name in model.classes_ for case in X_test[y_test == name][:6]])
    print_row("Step", "Events", "In order", "Worst boundary, in windows", header=True)
    for step in (length, length // 2, length // 4, length // 10):
        events = sg.label_recording(model, recording, length, step)
        in_order = events["label"].tolist() == model.classes_.tolist()
        errors = events["stop"] / length - 6 * np.arange(1, len(events) + 1)
        print_row(step, len(events), in_order, f"{errors.abs().max():.2f}" if in_order else "")


def simulate_recording(n_events, seed):
    """Return 6 channels in which four activities, each with a distinct frequency, alternate."""
    rng, seconds = np.random.default_rng(seed), np.arange(EVENT_SECONDS * SFREQ) / SFREQ
    values = rng.standard_normal((6, n_events, len(seconds)), np.float32)
    for event in range(n_events):
        values[event % 4 :, event] += np.sin(2 * np.pi * (1 + event % 4) * seconds)
    return values.reshape(6, -1)


def measure_labelling(directory, hours):
    """Label a recording in a new process, whose peak memory includes the imports."""
    model, recording = (
        sg.load(directory / "model.skgraphmts"),
        np.load(directory / f"{hours}.npy", "r"),
    )
    start = time.perf_counter()
    events = sg.label_recording(model, recording, LENGTH, STEP, sfreq=SFREQ)
    seconds = time.perf_counter() - start
    status = Path("/proc/self/status")  # Unlike ru_maxrss, this excludes the parent's peak.
    if status.exists():
        return len(events), seconds, int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return len(events), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure_cost(durations, n_jobs):
    """Label hours of 6 channels at 50 Hz with windows of 2 s, one every second."""
    training = simulate_recording(8, seed=0)
    labels = np.arange(training.shape[1]) // (EVENT_SECONDS * SFREQ) % 4
    X, y, *_ = sg.sliding_windows(training, labels, LENGTH, sfreq=SFREQ)
    print_row("Hours", "Expected events", "Events", "Seconds", "Peak MB", header=True)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        sg.save(sg.AutoGraphClassifier(n_jobs=n_jobs).fit(X, y), directory / "model.skgraphmts")
        for hours in durations:
            np.save(
                directory / f"{hours}.npy",
                simulate_recording(hours * 3600 // EVENT_SECONDS, seed=1),
            )
            n_events, seconds, peak = run_in_new_process(measure_labelling, directory, hours)
            print_row(
                hours, hours * 3600 // EVENT_SECONDS, n_events, f"{seconds:.1f}", f"{peak:.0f}"
            )


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--hours", nargs="*", type=int, default=[1, 24])
    parser.add_argument("--n-jobs", type=int, help="by default, that of AutoGraphClassifier")
    arguments = parser.parse_args()
    print_versions()
    measure_boundaries(arguments.data)
    measure_cost(arguments.hours, arguments.n_jobs)


if __name__ == "__main__":
    main()
