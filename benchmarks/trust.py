"""Rare faults, outliers, duplicates, and confidence on valid and invalid channels."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import skgraphmts as sg

from .common import DATASETS, make_parser, print_row, print_versions
from .field_tasks import TASKS, read_task, score_model

CORRUPTION_DATASETS = [
    "ArticularyWordRecognition",
    "Epilepsy",
    "Libras",
    "NATOPS",
    "SelfRegulationSCP1",
]
MODELS = ["auto", "ztime", "chebnet", "gcn", "gat", "megat", "stgcn"]


def generate_faults(n_normal, n_faults, rng):
    y = np.repeat([0, 1], [n_normal, n_faults])
    X = rng.normal(size=(len(y), 3, 50))
    X[y == 1, 0] += np.sin(np.arange(50) / 3)
    return X, y


def score_fault_detection(sizes, class_weight, seed):
    rng = np.random.default_rng(seed)
    (X, y), (X_new, y_new) = generate_faults(*sizes, rng), generate_faults(5000, 500, rng)
    model = sg.AutoGraphClassifier(class_weight=class_weight, random_state=seed).fit(X, y)
    p = model.predict_proba(X_new)[:, 1]
    return np.mean(p[y_new == 1] > 0.5), np.mean(p[y_new == 0] > 0.5), roc_auc_score(y_new, p)


def measure_rare_faults(arguments, parallel):
    print_row("Normal", "Faults", "Class weight", "Recall", "False alarms", "AUC", header=True)
    for sizes in ((500, 10), (30_000, 60)):
        for weight in (None, "balanced"):
            runs = parallel(
                delayed(score_fault_detection)(sizes, weight, seed) for seed in range(5)
            )
            print_row(*sizes, weight, *(f"{value:.4f}" for value in np.mean(runs, axis=0)))


def score_corrupted_training(name, dataset, seed, data_directory):
    X, y, X_test, y_test = sg.load_dataset(dataset, data_directory)
    X_outlier = X.copy()
    X_outlier[tuple(np.random.default_rng(seed).integers(X.shape))] = -9999
    classifier_classes = {"auto": sg.AutoGraphClassifier, "ztime": sg.ZTimeClassifier}
    if name in classifier_classes:
        model = classifier_classes[name](random_state=seed)
    else:
        model = sg.make_graph_pipeline("raw", "pcc", name, random_state=seed)
    training_sets = (X, y), (X_outlier, y), (X.repeat(3, axis=0), y.repeat(3))
    return [model.fit(*cases).score(X_test, y_test) for cases in training_sets]


def measure_corruption(arguments, parallel):
    print_row("Model", "Clean", "One value of -9999", "Each case three times", header=True)
    for name in arguments.models:
        runs = parallel(
            delayed(score_corrupted_training)(name, dataset, seed, arguments.data)
            for dataset in CORRUPTION_DATASETS
            for seed in arguments.seeds
        )
        print_row(name, *(f"{value:.3f}" for value in np.mean(runs, axis=0)))


def score_test_conditions(X, y, groups, X_test, y_test):
    """Return the accuracy, the confidence and the AUC of novelty for each test condition."""
    model, rows = sg.AutoGraphClassifier().fit(X, y, groups), []
    baseline_novelty = sg.novelty(model, X_test)["novelty"]
    one_frozen = X_test.copy()
    one_frozen[:, 0] = X_test[:, 0, :1]
    frozen = np.broadcast_to(X_test[..., :1], X_test.shape)
    for cases in (X_test, 9.81 * X_test, frozen, one_frozen):
        p, novelty = model.predict_proba(cases), sg.novelty(model, cases)["novelty"]
        auc = roc_auc_score(np.repeat([0, 1], len(p)), np.append(baseline_novelty, novelty))
        rows.append((np.mean(model.classes_[p.argmax(1)] == y_test), p.max(axis=1).mean(), auc))
    return rows


def measure_confidence(arguments, parallel):
    def iter_archive_splits():
        for name in DATASETS:
            X, y, X_test, y_test = sg.load_dataset(name, arguments.data)
            yield X, y, None, X_test, y_test

    def iter_subject_splits():
        for name in TASKS["across"]:
            for train, test in read_task(arguments.field, "across", name):
                yield train.X, train.y, train.groups, test.X, test.y

    print_row("Data", "Test cases", "Accuracy", "Confidence", "AUC of novelty", header=True)
    conditions = ["unchanged", "times 9.81", "all sensors frozen", "one sensor frozen"]
    for title, splits in (
        ("UEA", iter_archive_splits()),
        ("across subjects", iter_subject_splits()),
    ):
        table = np.mean(
            parallel(delayed(score_test_conditions)(*split) for split in splits), axis=0
        )
        for condition, row in zip(conditions, table, strict=True):
            print_row(title, condition, *(f"{value:.3f}" for value in row))


def compute_mean_auc(y, scores, classes):
    """Return the mean over the classes of the AUC of one against the rest."""
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    present = [i for i, label in enumerate(classes) if 0 < np.sum(y == label) < len(y)]
    return np.mean([roc_auc_score(y == classes[i], scores[:, i]) for i in present])


def score_ranking(train, test, groups):
    """Return the task's score, and the AUCs of `decision_function` and of `predict_proba`."""
    model = sg.AutoGraphClassifier().fit(train.X, train.y, groups)
    outputs = model.decision_function(test.X), model.predict_proba(test.X)
    aucs = (compute_mean_auc(test.y, scores, model.classes_) for scores in outputs)
    return score_model(model, test.X, test.y, train.y), *aucs


def measure_ranking(arguments, parallel):
    print_row("Task", "Groups", "Score", "AUC of scores", "AUC of probabilities", header=True)
    for task_group, names in TASKS.items():
        for name in names:
            folds = read_task(arguments.field, task_group, name)
            for uses_groups in [False] if folds[0][0].groups is None else [True, False]:
                runs = parallel(
                    delayed(score_ranking)(train, test, train.groups if uses_groups else None)
                    for train, test in folds
                )
                means = (f"{value:.3f}" for value in np.mean(runs, axis=0))
                print_row(f"{name} ({task_group})", uses_groups, *means)


def main():
    sections = {
        "rare": measure_rare_faults,
        "corruption": measure_corruption,
        "confidence": measure_confidence,
        "ranking": measure_ranking,
    }
    parser = make_parser(__doc__)
    parser.add_argument("--field", help="the directory of the field tasks")
    parser.add_argument("--sections", nargs="+", default=list(sections), choices=sections)
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[42, 152, 310], help="for the section corruption"
    )
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    print_versions()
    for name in arguments.sections:
        sections[name](arguments, Parallel(arguments.n_jobs))


if __name__ == "__main__":
    main()
