"""Throughput against a model API that allows a fixed rate."""

from collections.abc import Iterator

from benchmarks.contenders import ours
from benchmarks.results import Cases, table
from benchmarks.sections import Choices, Measurements
from benchmarks.timing import scratch_folder
from benchmarks.workload import Workload, prepared

TITLE = "Under a rate limit"
_TARGET = 0.9


def measure(choices: Choices) -> Measurements:
    workloads = [
        Workload(choices.size(150), delay=0.25, rate=20),
        Workload(choices.size(300), delay=0.25, concurrency=32, rate=40),
    ]
    for workload in choices.alternating(workloads):
        with prepared(workload) as job, scratch_folder() as folder:
            tally = job.check(ours(job, folder)[1])
        times = tally["accepted"]
        # The bucket starts full, and that second's worth is part of the allowance.
        allowed = workload.rate * (times[-1] - times[0] + 1)
        figures = {"share": len(times) / allowed, "accepted": len(times), "refused": tally["refused"]}
        yield workload.title, str(workload.rate), figures


def tables(cases: Cases) -> Iterator[str]:
    rows = [
        (
            case,
            rate,
            rounds.spread("accepted"),
            rounds.spread("refused"),
            rounds.spread("share") + " (**under the limit**)" * (rounds.median("share") < _TARGET),
        )
        for case, rates in cases.items()
        for rate, rounds in rates.items()
    ]
    yield table(
        ("Workload", "Allowed a second", "Accepted", "429s", f"Share used (at least {_TARGET})"), rows
    )
