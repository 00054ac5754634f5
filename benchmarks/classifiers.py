"""The closed-form classifiers and their ablations, on UEA test sets or within the training sets."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.metrics import log_loss

from skgraphmts import (
    AutoGraphClassifier,
    Pipeline,
    WideRidgeClassifier,
    ZTimeClassifier,
    ZTimeTransformer,
)

from .common import SINGLE_CHANNEL_VIEWS, load_splits, make_parser, print_row, print_versions

MODELS = {
    "auto": AutoGraphClassifier(),
    "auto-no-relations": AutoGraphClassifier(views=SINGLE_CHANNEL_VIEWS),
    "ztime": ZTimeClassifier(),
    "ztime-500": ZTimeClassifier(max_features=500),
    "ztime-published-pairing": ZTimeClassifier(pairing="published"),
    "ztime-all-patterns": Pipeline([ZTimeTransformer(), WideRidgeClassifier()]),
}


def score_model(model, dataset, seed, arguments):
    model, results = clone(model), []
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    for X, y, X_test, y_test in load_splits(dataset, arguments, seed):
        probabilities = model.fit(X, y).predict_proba(X_test)
        accuracy = np.mean(model.classes_[probabilities.argmax(axis=1)] == y_test)
        results.append((accuracy, log_loss(y_test, probabilities, labels=model.classes_)))
    return np.mean(results, axis=0)


def main():
    parser = make_parser(__doc__, has_accuracy_options=True)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    arguments = parser.parse_args()
    print_versions()
    print_row("model", "accuracy", "log loss", *arguments.datasets, header=True)
    for name in arguments.models:
        seeds = arguments.seeds if "random_state" in MODELS[name].get_params() else [0]
        results = Parallel(arguments.n_jobs)(
            delayed(score_model)(MODELS[name], dataset, seed, arguments)
            for seed in seeds
            for dataset in arguments.datasets
        )
        accuracy, loss = np.reshape(results, (len(seeds), -1, 2)).transpose(2, 0, 1)
        mean = f"{accuracy.mean():.4f} ± {accuracy.mean(axis=1).std():.3f}"
        cells = (f"{value:.3f}" for value in accuracy.mean(axis=0))
        print_row(name, mean, f"{loss.mean():.3f}", *cells)


if __name__ == "__main__":
    main()
