"""Our models beside each field's standard methods, on recordings of sensors, EEG and EMG."""

from functools import partial
from time import perf_counter

import numpy as np
from joblib import Memory, Parallel, delayed

import skgraphmts as sg

from . import field_peers
from .common import SINGLE_CHANNEL_VIEWS, make_parser, print_row, print_versions
from .field_tasks import TASKS, read_task, score_model


def make_eeg_pipeline(random_state):
    """Return the pipeline that the manual recommends as a baseline for EEG."""
    covariances = [sg.BandCovarianceTransformer(bands) for bands in ("wide", "narrow")]
    nodes = [sg.DETransformer("eeg"), *covariances, sg.EvokedTransformer()]
    return sg.Pipeline([*nodes, sg.PCCAdjacency(bands="eeg"), sg.GraphRidgeClassifier()])


MODELS = {
    "auto": sg.AutoGraphClassifier,
    "auto-plain": sg.AutoGraphClassifier,
    "auto-aligned": lambda **seed: sg.AutoGraphClassifier(align=True, **seed),
    "auto-no-relations": lambda **seed: sg.AutoGraphClassifier(views=SINGLE_CHANNEL_VIEWS, **seed),
    "auto-shuffled": sg.AutoGraphClassifier,
    "eeg-pipeline": make_eeg_pipeline,
    **{key: partial(sg.make_graph_pipeline, "raw", "pcc", key) for key in ("megat", "stgcn")},
}
PEERS = {
    "quant": field_peers.make_quant,
    "mrh": field_peers.make_multirocket_hydra,
    "forest": field_peers.make_forest,
    "pyriemann": field_peers.make_riemann_pipeline,
}
MODELS_HELP = """auto gets labelled data, and auto-plain an array and the groups. auto-shuffled is
fitted on shuffled labels, and reports cv_score_ minus the fraction of the largest class."""


def is_applicable(model, task_group):
    """Return whether the table of `task_group` has a column for `model`."""
    if model in ("auto-aligned", "eeg-pipeline"):
        return task_group == "across"
    if model == "pyriemann":
        return task_group in ("within", "across")
    if model in ("quant", "mrh", "megat", "stgcn"):
        return task_group in ("sensors", "additional")
    return True


def shuffle_labels(y, groups, rng):
    """Shuffle the labels of whole groups if each has one, and those of the cases otherwise."""
    if groups is not None:
        _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
        if (y == y[first][codes]).all():
            return rng.permutation(y[first])[codes]
    return rng.permutation(y)


def run_fold(model, name, train, test, seed):
    if model in PEERS:
        fitted = PEERS[model](name, train.sfreq, seed).fit(train.X, train.y)
        return score_model(fitted, test.X, test.y, train.y)
    estimator = MODELS[model](random_state=seed)
    if model == "auto-shuffled":
        y = shuffle_labels(train.y, train.groups, np.random.default_rng(seed))
        chance = np.unique(y, return_counts=True)[1].max() / len(y)
        return estimator.fit(train.to_xarray(), y).cv_score_ - chance
    if model == "auto-plain":
        return score_model(estimator.fit(train.X, train.y, train.groups), test.X, test.y, train.y)
    return score_model(estimator.fit(train.to_xarray(), train.y), test.to_xarray(), test.y, train.y)


def run_task(data_directory, task_group, name, model, seed):
    """Return the mean score over a task's folds, and the seconds that they took."""
    folds, start = read_task(data_directory, task_group, name), perf_counter()
    return np.mean([run_fold(model, name, *fold, seed) for fold in folds]), perf_counter() - start


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=[*MODELS, *PEERS], help=MODELS_HELP)
    parser.add_argument("--task-groups", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--cache", help="a cache directory for finished runs; clear it after a code change"
    )
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    print_versions()
    run = delayed(Memory(arguments.cache, verbose=0).cache(run_task))
    for task_group in arguments.task_groups:
        models = [model for model in arguments.models if is_applicable(model, task_group)]
        results = Parallel(arguments.n_jobs)(
            run(arguments.data, task_group, name, model, seed)
            for name in TASKS[task_group]
            for model in models
            for seed in arguments.seeds
        )
        table = np.reshape(results, (len(TASKS[task_group]), len(models), -1, 2)).mean(axis=2)
        print_row(task_group, *models, header=True)
        for name, row in zip(
            [*TASKS[task_group], "Mean"], [*table, table.mean(axis=0)], strict=True
        ):
            print_row(name, *(f"{value:.3f}" for value in row[:, 0]))
        print_row("Seconds", *(f"{value:.0f}" for value in table[..., 1].sum(axis=0)))


if __name__ == "__main__":
    main()
