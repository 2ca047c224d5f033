"""Measure, keep each result, and print the tables of docs/contributing.md."""

import argparse
import os
import platform
import re
import sys
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks.contenders import CONTENDERS
from benchmarks.places import CACHE
from benchmarks.results import Results
from benchmarks.sections import Choices
from benchmarks.sections.runners import WORKLOADS
from benchmarks.timing import BenchmarkError
from mcp_qa_eval.core.errors import EvalError

SECTIONS = ("runners", "startup", "container", "scale", "caching", "rate")


def main() -> int:
    flags = _parser().parse_args()
    results = Results(flags.results or CACHE / ("smoke.jsonl" if flags.smoke else "results.jsonl"))
    choices = Choices(flags.workloads, flags.contenders, flags.rounds, flags.smoke)
    status = 0
    for name in () if flags.tables else flags.sections:
        try:
            for measurement in import_module(f"benchmarks.sections.{name}").measure(choices):
                results.add(name, *measurement)
        except (BenchmarkError, EvalError) as error:
            print(f"The section {name} stopped. {error}", file=sys.stderr)
            status = 1
    print(_hardware())
    for name in SECTIONS:
        if cases := results.of(name):
            section = import_module(f"benchmarks.sections.{name}")
            print(f"\n## {section.TITLE}", *section.tables(cases), sep="\n\n")
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for flag, names in (("sections", SECTIONS), ("workloads", WORKLOADS), ("contenders", CONTENDERS)):
        parser.add_argument(
            f"--{flag}", nargs="+", choices=list(names), default=list(names), help="default: all"
        )
    parser.add_argument("--rounds", type=int, default=3, help="measurements of each (default: 3)")
    parser.add_argument("--results", type=Path, help="default: .bench_cache/results.jsonl")
    parser.add_argument("--tables", action="store_true", help="measure nothing; print what the file holds")
    parser.add_argument("--smoke", action="store_true", help="a hundredth of each size, kept in another file")
    return parser


def _hardware() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return (
        f"Hardware: {os.cpu_count()} cores of {named[1] if named else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}."
    )


if __name__ == "__main__":
    sys.exit(main())
