"""RuleClassifier with max(8, 2 * n_classes) rules, beside Z-Time and a tree of that size."""

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import skgraphmts as sg

from .common import make_parser, print_row, print_versions
from .field_peers import compute_statistics
from .field_tasks import read_task

ARCHIVE = ["BasicMotions", "Epilepsy", "NATOPS", "ERing"]
FIELD = ["TennesseeEastman", "HydraulicPump", "RobotFailuresLP5", "ShoulderWatch"]


def compute_segment_statistics(X):
    return np.hstack(
        [compute_statistics(p) for n in (1, 2, 4) for p in np.array_split(X, n, axis=2)]
    )


def score_models(X, y, X_test, y_test, groups=None):
    size = max(8, 2 * len(set(y)))
    rules = sg.RuleClassifier(size).fit(X, y, groups)
    default_rules = sg.RuleClassifier().fit(X, y, groups)
    tree = DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0)
    tree = make_pipeline(FunctionTransformer(compute_segment_statistics), tree).fit(X, y)
    models = rules, sg.ZTimeClassifier(size).fit(X, y, groups), tree, default_rules
    return [*(model.score(X_test, y_test) for model in models), len(default_rules.rules_)]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--field", help="the directory of the field tasks")
    arguments = parser.parse_args()
    print_versions()
    data = {name: sg.load_dataset(name, arguments.data) for name in ARCHIVE}
    for name in FIELD:
        ((train, test),) = read_task(arguments.field, "sensors", name)
        data[name] = train.X, train.y, test.X, test.y, train.groups
    columns = "Rules", "Z-Time", "Tree", "Rules, default", "Default rule count"
    print_row("Dataset", *columns, header=True)
    rows = [score_models(*arrays) for arrays in data.values()]
    for name, row in zip([*data, "Mean"], [*rows, np.mean(rows, axis=0)], strict=True):
        print_row(name, *(f"{value:.3f}" for value in row[:4]), f"{row[4]:.0f}")


if __name__ == "__main__":
    main()
