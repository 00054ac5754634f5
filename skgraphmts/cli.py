"""The ``skgraphmts`` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from . import __version__


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="skgraphmts",
        description="Classify multivariate time series, or predict continuous targets from them.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="train and explain three models, offline")
    demo.set_defaults(run=_run_demo)
    demo.add_argument(
        "--figure",
        type=Path,
        default="skgraphmts-demo.png",
        help="the path of the figure (default: %(default)s)",
    )

    benchmark = commands.add_parser(
        "benchmark",
        help="run models on datasets; a rerun resumes where it stopped",
        epilog="The exit status is 1 if a run failed or the input was invalid.",
    )
    benchmark.set_defaults(run=_run_benchmark)
    add = benchmark.add_argument
    add("--data", metavar="DIR", help="a directory of NAME.npz or NAME/NAME_TRAIN.ts and _TEST.ts")
    add("--out", metavar="DIR", required=True, help="the output directory")
    add(
        "--datasets",
        nargs="+",
        metavar="NAME",
        help="default: all datasets in --data; without --data, download the 26 UEA datasets",
    )
    add(
        "--models",
        nargs="+",
        metavar="MODEL",
        default=["paper60"],
        help="NODES-EDGES-NETWORK, paper60 (default), auto, ztime or an aeon model's name",
    )
    add(
        "--task",
        choices=["classification", "regression"],
        help="default: regression if a model's name ends in Regressor",
    )
    add(
        "--recipe",
        choices=["default", "paper"],
        default="default",
        help="the settings of the graph pipelines",
    )
    add(
        "--seeds",
        nargs="+",
        type=int,
        metavar="N",
        help="repeat each run with these seeds (default: the resample index)",
    )
    add(
        "--resamples",
        type=int,
        default=1,
        metavar="N",
        help="the number of train/test splits; the first is the original split",
    )
    add(
        "--n-jobs",
        type=int,
        default=1,
        metavar="N",
        help="the number of processes; -1 uses all cores",
    )
    add("--scheduler", metavar="ADDRESS", help="send the runs to this Dask scheduler")
    add(
        "--overwrite",
        action="store_true",
        help="repeat finished runs and replace outdated results, which move to OUT/.replaced",
    )
    for command in (demo, benchmark):
        command.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")

    report = commands.add_parser(
        "report", help="write an HTML report and tables from benchmark results"
    )
    report.set_defaults(run=_run_report)
    report.add_argument("out", metavar="OUT", help="the output directory of a benchmark")
    return parser


def _run_demo(arguments: argparse.Namespace) -> int:
    from ._demo import run_demo

    run_demo(arguments.device, arguments.figure)
    return 0


def _run_benchmark(arguments: argparse.Namespace) -> int:
    from .benchmark._runner import run_benchmark
    from .datasets import CATALOGUE, find_datasets

    available = list(CATALOGUE) if arguments.data is None else find_datasets(arguments.data)
    if not (arguments.datasets or available):
        raise ValueError(f"--data '{arguments.data}' contains no NAME.npz or NAME/NAME_TRAIN.ts.")
    options = ("task", "recipe", "seeds", "resamples", "n_jobs", "device", "scheduler", "overwrite")
    results = run_benchmark(
        arguments.models,
        arguments.datasets or available,
        arguments.out,
        data_dir=arguments.data,
        **{name: getattr(arguments, name) for name in options},
    )
    n_failed = int(results["error"].notna().sum())
    print(f"{len(results) - n_failed} of {len(results)} runs are finished, in {arguments.out}.")
    if n_failed:
        print(f"{n_failed} failed: see the .failed files. A rerun retries them.", file=sys.stderr)
    return int(n_failed > 0)


def _run_report(arguments: argparse.Namespace) -> int:
    from .benchmark._report import write_report

    print(write_report(arguments.out))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line; return the exit status."""
    parser = _make_parser()
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments)
    except (OSError, ValueError) as error:
        parser.exit(1, f"skgraphmts: error: {error}\n")
    except KeyboardInterrupt:
        return 130
