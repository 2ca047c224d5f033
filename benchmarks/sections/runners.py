"""The three workloads, beside the bare loop and the peers."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.contenders import BARE_LOOP, CONTENDERS
from benchmarks.peers import PINS
from benchmarks.results import Cases, Figures, Rounds, table
from benchmarks.sections import Choices, Measurements
from benchmarks.timing import scratch_folder
from benchmarks.workload import Workload, prepared

TITLE = "Beside other runners"
WORKLOADS = {
    "10": Workload(10, delay=0.25),
    "200": Workload(200, delay=0.25, concurrency=32),
    "1000": Workload(1000, concurrency=32),
}


def measure(choices: Choices) -> Measurements:
    for name in choices.contenders:
        _run(name, Workload(1))  # Not counted: it writes bytecode and fills the disk cache.
    for size in choices.workloads:
        workload = replace(WORKLOADS[size], questions=choices.size(WORKLOADS[size].questions))
        for name in choices.alternating(choices.contenders):
            yield workload.title, name, _run(name, workload)


def _run(name: str, workload: Workload) -> Figures:
    with prepared(workload) as job, scratch_folder() as folder:
        figures, passed = CONTENDERS[name](job, folder)
        return figures | {"stand_ins_cpu": job.check(passed)["cpu"]}


def tables(cases: Cases) -> Iterator[str]:
    head = ("Wall s", "Over the bare loop", "CPU s", "Peak MB", "Stand-ins' CPU s", "Rounds")
    for case, subjects in cases.items():
        ranked = sorted(subjects, key=lambda name: subjects[name].median("wall"))
        yield table((case, *head), (_row(name, subjects[name], subjects.get(BARE_LOOP)) for name in ranked))


def _row(name: str, rounds: Rounds, bare: Rounds | None) -> tuple[object, ...]:
    return (
        PINS[name][0].replace("==", " ").replace("@", " ") if name in PINS else name,
        rounds.spread("wall"),
        f"{rounds.median('wall') / bare.median('wall'):.2f}" if bare else "",
        rounds.spread("cpu"),
        rounds.spread("memory"),
        f"{rounds.median('stand_ins_cpu'):.1f}",
        len(rounds.figures),
    )
