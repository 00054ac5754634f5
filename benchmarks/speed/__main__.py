"""Time models, training, steps and imports beside their peers."""

import argparse
import subprocess
import sys
from importlib import import_module

from ..common import make_parser, print_versions

SECTIONS = ["models", "training", "steps", "imports"]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--skip-peers", action="store_true", help="time only skgraphmts")
    parser.add_argument("--smoke-test", action="store_true", help="use tiny inputs")
    parser.add_argument("--child-section", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child_section:
        import_module(f".{arguments.child_section}", __package__).print_tables(arguments)
        return
    print_versions()
    for section in arguments.sections:
        # One process each, since the idle thread pools of a section would slow down the next.
        command = [sys.executable, "-m", __package__, *sys.argv[1:], "--child-section", section]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
