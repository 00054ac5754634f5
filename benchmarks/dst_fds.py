"""Tables 1 and 2 of Lee (2024): Z-Time with ECP, ECS, DST and FDS, relative to plain Z-Time."""

from functools import partial
from itertools import product
from time import process_time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from skgraphmts import (
    DSTSegmenter,
    ECPSelector,
    ECSSelector,
    FDSReducer,
    Pipeline,
    WideRidgeClassifier,
    ZTimeTransformer,
    load_dataset,
)

from .common import DATASETS, make_parser, print_row, print_versions

SELECTORS = {
    "ECP": partial(ECPSelector, standardize=False),
    "ECS": partial(ECSSelector, standardize=False),
}
# The paper leaves out PenDigits, whose 8 points are too few to segment.
DEFAULT_DATASETS = sorted({*DATASETS, "AtrialFibrillation", "StandWalkJump"} - {"PenDigits"})


def measure_pipeline(steps, data):
    X, y, X_test, y_test = data
    model = Pipeline([*steps, ZTimeTransformer(), WideRidgeClassifier()])
    start = process_time()
    accuracy = model.fit(X, y).score(X_test, y_test)
    elapsed = process_time() - start
    channels = np.mean([len(segment.channels) for segment in model["dstsegmenter"].segments_])
    return pd.Series(
        {
            "features": model[-2].n_features_out_,
            "channels": channels,
            "accuracy": accuracy,
            "time": elapsed,
        }
    )


def measure_variants(dataset, data_directory):
    data, rows = load_dataset(dataset, data_directory), {}
    with threadpool_limits(1):
        measure_pipeline([ECSSelector(), DSTSegmenter(), FDSReducer()], data)  # Loads the kernels.
        for n_segments in (2, 4):
            baseline = measure_pipeline([DSTSegmenter(n_segments)], data)
            for fds, (name, selector), dst in product(
                [False, True], SELECTORS.items(), [False, True]
            ):
                steps = (
                    [DSTSegmenter(n_segments, selector())]
                    if dst
                    else [selector(), DSTSegmenter(n_segments)]
                )
                rows[n_segments, fds, name, dst] = (
                    measure_pipeline(steps + [FDSReducer()] * fds, data) / baseline
                )
    return pd.DataFrame(rows).T


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--datasets", nargs="+", default=DEFAULT_DATASETS)
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    print_versions()
    tables = Parallel(arguments.n_jobs)(
        delayed(measure_variants)(dataset, arguments.data) for dataset in arguments.datasets
    )
    means = sum(tables) / len(tables)
    print_row("segments", "FDS", "selection", *means.columns, header=True)
    for (n_segments, fds, name, dst), row in means.iterrows():
        print_row(
            n_segments, "yes" if fds else "no", name + " + DST" * dst, *row.map("{:.2f}".format)
        )

    print_row(
        "segments", "FDS", *(f"{name}: without DST / tie / with" for name in SELECTORS), header=True
    )
    for n_segments, fds in product([2, 4], [False, True]):
        cells = []
        for name in SELECTORS:
            gains = [
                np.diff(table.accuracy.sort_index()[n_segments, fds, name])[0] for table in tables
            ]
            cells.append(" / ".join(str(np.sum(np.sign(gains) == sign)) for sign in (-1, 0, 1)))
        print_row(n_segments, "yes" if fds else "no", *cells)


if __name__ == "__main__":
    main()
