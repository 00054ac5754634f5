"""The time to start Python and import an estimator."""

import subprocess
import sys
from functools import partial

from ..common import print_row
from .timing import format_duration, measure_seconds

STATEMENTS = ["from skgraphmts import AutoGraphClassifier", "from skgraphmts import GCNClassifier"]
PEER_STATEMENTS = [
    "from aeon.classification.convolution_based import MiniRocketClassifier",
    "import skorch, torch_geometric",
]


def print_tables(arguments):
    print_row("Import in a new process", "Time", header=True)
    for statement in STATEMENTS + ([] if arguments.skip_peers else PEER_STATEMENTS):
        run_import = partial(subprocess.run, [sys.executable, "-c", statement], check=True)
        print_row(f"`{statement}`", format_duration(measure_seconds(run_import)))
