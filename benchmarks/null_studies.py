"""The p-values and intervals of `evaluate` without an effect, and the speed of its permutations."""

from time import perf_counter

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import permutation_test_score

import skgraphmts as sg

from .common import make_parser, print_row, print_versions


def make_subject_cases(rng, n_subjects, n_cases):
    """Return noise of 4 x 32 whose gains differ strongly between subjects, and the groups."""
    groups = np.repeat(np.arange(n_subjects), n_cases)
    gains = rng.lognormal(size=(n_subjects, 4, 1))[groups]
    return rng.normal(size=(len(groups), 4, 32)) * gains, groups


def make_subject_labels(rng):
    X, groups = make_subject_cases(rng, 20, 6)
    return X, groups % 2, groups


def make_mixed_labels(rng):
    X, groups = make_subject_cases(rng, 20, 6)
    return X, rng.permuted(np.arange(120).reshape(20, 6) % 2, axis=1).ravel(), groups


def make_drifting_blocks(rng):
    """Return six subjects with one block of each label, and a random walk in each log gain."""
    groups = np.repeat(np.arange(6), 20)
    log_gains = 0.15 * rng.normal(size=(6, 20, 4, 1)).cumsum(axis=1)
    gains = np.exp(log_gains - log_gains.mean(axis=1, keepdims=True)).reshape(120, 4, 1)
    return rng.normal(size=(120, 4, 32)) * gains, np.arange(120) // 10 % 2, groups


DESIGNS = {
    "one for each of 20 subjects": make_subject_labels,
    "mixed in each of 20 subjects": make_mixed_labels,
    "two blocks with drift in each of 6 subjects": make_drifting_blocks,
}


def run_null_study(make_design, seed):
    """Evaluate a study whose labels are independent of its series, with 19 permutations."""
    model = sg.make_graph_pipeline("de", "pcc", "ridge")
    X, y, groups = make_design(np.random.default_rng(seed))
    result = sg.evaluate(model, X, y, groups, n_permutations=19, random_state=seed, progress=False)
    return result.p_value <= 0.05, result.interval[0] <= 0.5 <= result.interval[1], result.score


def measure_validity(arguments):
    print_row("Labels", "p at most 0.05", "Interval covers 0.5", "Mean accuracy", header=True)
    for title, make_design in DESIGNS.items():
        runs = Parallel(arguments.n_jobs)(
            delayed(run_null_study)(make_design, seed) for seed in range(arguments.studies)
        )
        print_row(title, *(f"{value:.3f}" for value in np.mean(runs, axis=0)))


def measure_speed(arguments):
    """Time 200 permutations, scaled up from fewer, since each after the first costs the same."""
    X, y = sg.make_coupled_channels(120, n_channels=16, n_timepoints=512, random_state=0)
    groups, cv = np.arange(120) // 12, sg.SeriesKFold()
    models = {
        "DE, PCC, ridge": sg.make_graph_pipeline("de", "pcc", "ridge"),
        "DE, wPLI in 5 bands, ridge": sg.make_graph_pipeline(
            "de", sg.WPLIAdjacency(bands=5), "ridge"
        ),
        "Rocket, PCC, ridge": sg.make_graph_pipeline("rocket", "pcc", "ridge"),
        "Auto": sg.AutoGraphClassifier(),
    }
    print_row("Model", "Seconds", "scikit-learn's", "Ratio", header=True)
    for name, model in models.items():
        n, key = (4, "groups") if name == "Auto" else (40, "model__groups")
        model.fit(X, y)
        times = [perf_counter()]
        for n_permutations in (1, n):
            sg.evaluate(model, X, y, groups, cv, n_permutations)
            times.append(perf_counter())
        permutation_test_score(
            model, X, y, groups=groups, cv=cv, n_permutations=1, params={key: groups}
        )
        first_seconds, seconds, peer_seconds = np.diff([*times, perf_counter()])
        seconds, peer_seconds = (
            first_seconds + (seconds - first_seconds) * 199 / (n - 1),
            peer_seconds * 201 / 2,
        )
        print_row(name, f"{seconds:.1f}", f"{peer_seconds:.1f}", f"{peer_seconds / seconds:.1f}")


def main():
    sections = {"validity": measure_validity, "speed": measure_speed}
    parser = make_parser(__doc__)
    parser.add_argument("--sections", nargs="+", default=list(sections), choices=sections)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    print_versions()
    for name in arguments.sections:
        sections[name](arguments)


if __name__ == "__main__":
    main()
