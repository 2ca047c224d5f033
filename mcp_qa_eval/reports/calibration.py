"""A judge's calibration, for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Console

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.screen import print_facts, print_heading, print_section
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import Fact, cost_text, fraction, percent, span
from mcp_qa_eval.results.calibration import Calibration, Judged, JudgeProbe, ProbeResult

_MOST_LISTED = 20


def print_calibration(calibration: Calibration, console: Console) -> None:
    if not calibration.verdicts:
        return
    print_heading(console, f"{calibration.file}, judged by {calibration.judge}")
    for section in _sections(calibration):
        print_section(console, section)
    console.print()
    print_facts(console, _headline(calibration), width=len("Agreement"))


def _sections(calibration: Calibration) -> Iterator[Section]:
    if calibration.disagreements:
        yield Section("Disagreements", facts=list(_listed(calibration.disagreements)))
    if calibration.errors:
        yield Section("Errors, which count neither way", facts=list(_listed(calibration.errors)))
    true_pass, false_fail, false_pass, true_fail = (f"{number:,}" for number in calibration.confusion)
    rows = [("Labelled pass", true_pass, false_fail), ("Labelled fail", false_pass, true_fail)]
    yield Section("Labels against verdicts", ("", "Judged pass", "Judged fail"), rows)
    if calibration.probes:
        yield _probes(calibration.probes)


def _listed(judged: Sequence[Judged]) -> Iterator[Fact]:
    for example, probe, verdict in judged[:_MOST_LISTED]:
        if verdict.outcome == "error":
            yield Fact("Example", f"{example.id}, {probe}: {verdict.reason}")
            continue
        yield Fact("Example", f"{example.id}: labelled {example.label}, judged {verdict.outcome}")
        yield Fact("Rubric", shorten(example.rubric, 200))
        yield Fact("Why", verdict.reason)
    if more := len(judged[_MOST_LISTED:]):
        yield Fact("Also", f"{more:,} more, which --json lists")


def _probes(probes: Mapping[JudgeProbe, ProbeResult]) -> Section:
    rows = [
        (name, fraction(p.changed), f"{len(p.to_pass):,}", f"{len(p.to_fail):,}")
        if p.compared
        else (name, "not measured", "", "")
        for name, p in probes.items()
    ]
    facts = [
        Fact("Changed", f"{name}: {', '.join(probe.to_pass + probe.to_fail)}")
        for name, probe in probes.items()
        if probe.changed.hits
    ]
    if facts:
        facts.append(
            Fact("Note", "Repeated is the judge's own noise. Only changes beyond it suggest a bias.")
        )
    return Section("Verdicts that changed", ("Material", "Changed", "To pass", "To fail"), rows, facts)


def _headline(calibration: Calibration) -> Iterator[Fact]:
    confusion = calibration.confusion
    agreed, total = agreement = confusion.agreement
    score = f"{agreed:,} of {total:,}, {percent(agreement.rate)} (95% interval {span(confusion.interval)})"
    aside = f"; not counted: {count(lost, 'example')}" if (lost := len(calibration.examples) - total) else ""
    yield Fact("Agreement", (score if total else "not measured") + aside)
    kappa = "undefined" if confusion.kappa is None else f"{confusion.kappa:.2f}"
    yield Fact("Kappa", f"{kappa} ({confusion.kappa_note or '1 is full agreement, and 0 is chance'})")
    yield Fact("Cost", cost_text(calibration.cost))
    for note in calibration.notes:
        yield Fact("Note", note)
