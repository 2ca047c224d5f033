"""10,000 trials against 1,000, for `run`, `--resume` and `report`."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.contenders import LOG, ours
from benchmarks.places import PROGRAM
from benchmarks.results import Cases, Figures, at_most, table
from benchmarks.sections import Choices, Measurements
from benchmarks.timing import BenchmarkError, Command, scratch_folder, timed
from benchmarks.workload import Workload, prepared

TITLE = "Scale"
_TARGETS = {"wall": 11, "memory": 1.5}


def measure(choices: Choices) -> Measurements:
    base = choices.size(1000)
    for questions, repeat in choices.alternating([(base, 1), (base, 10), (base * 10, 1)]):
        for command, figures in _commands(Workload(questions, concurrency=32, repeat=repeat)):
            yield command, f"{questions:,} × {repeat}", figures | {"trials": questions * repeat}


def _commands(workload: Workload) -> Iterator[tuple[str, Figures]]:
    trials = workload.questions * workload.repeat
    with prepared(workload) as job, scratch_folder() as folder:
        figures, passed = ours(job, folder)
        job.check(passed)
        yield "run", figures

        lost = max(1, trials // 100)
        _drop_last_lines(folder / LOG, lost)
        figures, passed = ours(job, folder, "--resume", LOG)
        job.check(passed, trials_made=lost)
        yield "run --resume", figures

        yield "report", timed(Command([PROGRAM, "report", LOG]), folder).figures

        done = timed(Command([PROGRAM, "report", LOG, "--json"]), folder)
        if (reported := json.loads(done.output)["passed"]) != trials:
            raise BenchmarkError(f"The report has {reported} passes of {trials}.")
        yield "report --json", done.figures


def _drop_last_lines(log: Path, count: int) -> None:
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-count]))


def tables(cases: Cases) -> Iterator[str]:
    rows = []
    for command, shapes in cases.items():
        base = min(shapes.values(), key=lambda rounds: rounds.median("trials"))
        for shape, rounds in shapes.items():
            cells = [f"`{command}`", shape]
            for name, target in _TARGETS.items():
                ratio = "" if rounds is base else at_most(rounds.median(name) / base.median(name), target)
                cells += [rounds.spread(name), ratio]
            rows.append(cells)
    wall, memory = (f"Ratio (at most {target})" for target in _TARGETS.values())
    yield table(("Command", "Questions × repeats", "Wall s", wall, "Peak MB", memory), rows)
