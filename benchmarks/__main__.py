"""Measure one of the manual's tables, and write it to benchmarks/results."""

import argparse
import importlib
import os
import sys
from pathlib import Path

HERE = Path(__file__).parent
GROUPS = ["accuracy", "speed", "papers", "gpu"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    groups = parser.add_subparsers(dest="group", required=True)
    for group in GROUPS:
        summary = importlib.import_module(f"benchmarks.{group}").__doc__
        names = sorted(file.stem.replace("_", "-") for file in (HERE / group).glob("[a-z]*.py"))
        groups.add_parser(group, help=summary).add_argument("name", choices=names)
    chosen = parser.parse_args(sys.argv[1:3])
    # Only the chosen one is imported, as some need libraries that the others do not.
    module = importlib.import_module(f"benchmarks.{chosen.group}.{chosen.name.replace('-', '_')}")

    parser = argparse.ArgumentParser(
        f"{parser.prog} {chosen.group} {chosen.name}", description=module.__doc__
    )
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("SKHTC_DATA"), help="or $SKHTC_DATA"
    )
    parser.add_argument("--results", type=Path, default=HERE / "results", help="the tables' folder")
    parser.add_argument(
        "--cache", type=Path, default=HERE / ".cache", help="for vectors and rivals"
    )
    parser.add_argument("--resume", action="store_true", help="skip what the tables have already")
    module.add_arguments(parser)
    module.run(parser.parse_args(sys.argv[3:]))


if __name__ == "__main__":
    main()
