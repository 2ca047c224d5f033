"""A judge's calibration, for a terminal and as JSON."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact, redact_data
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.screen import print_facts, print_heading, print_section
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import Fact, cost_text, fraction, percent, span
from mcp_qa_eval.results.calibration import Calibration, Confusion, Judged, Probe

_MOST_LISTED = 20


def print_calibration(calibration: Calibration, console: Console) -> None:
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
    for example, showing, verdict in judged[:_MOST_LISTED]:
        if verdict.outcome == "error":
            yield Fact("Example", f"{example.id}, {showing}: {redact(verdict.reason)}")
            continue
        yield Fact("Example", f"{example.id}: labelled {example.label}, judged {verdict.outcome}")
        yield Fact("Rubric", shorten(example.rubric, 200))
        yield Fact("Why", redact(verdict.reason))
    if more := len(judged[_MOST_LISTED:]):
        yield Fact("Also", f"{more:,} more, which --json lists")


def _probes(probes: Sequence[Probe]) -> Section:
    rows = [
        (p.showing, fraction(p.changed), f"{len(p.to_pass):,}", f"{len(p.to_fail):,}")
        if p.compared
        else (p.showing, "not measured", "", "")
        for p in probes
    ]
    facts = [
        Fact("Changed", f"{probe.showing}: {', '.join(probe.to_pass + probe.to_fail)}")
        for probe in probes
        if probe.changed.hits
    ]
    if facts:
        facts.append(
            Fact("Note", "Repeated is the judge's own noise. Only changes beyond it suggest a bias.")
        )
    return Section("Verdicts that changed", ("Material", "Changed", "To pass", "To fail"), rows, facts)


def _kappa_note(confusion: Confusion) -> str | None:
    if not confusion.agreement.total:
        return "no verdict could be read"
    if confusion.kappa is None:
        return "every label and every verdict is the same; add examples with the other label"
    if not confusion.has_both_labels:
        return "it can only be 0 while every label is the same; add examples with the other label"
    return None


def _notes(calibration: Calibration) -> Iterator[str]:
    if calibration.model_labelled:
        yield (
            f"{calibration.model_labelled:,} of {count(len(calibration.examples), 'example')} are "
            "model-labelled: agreement with those is agreement with a model, not with people."
        )
    if calibration.unlabelled:
        yield f"Skipped {count(calibration.unlabelled, 'example')} with no label."
    if calibration.missing:
        yield f"It stopped early, with {count(calibration.missing, 'verdict')} to go."


def _headline(calibration: Calibration) -> Iterator[Fact]:
    confusion = calibration.confusion
    agreed, total = agreement = confusion.agreement
    score = f"{agreed:,} of {total:,}, {percent(agreement.rate)} (95% interval {span(confusion.interval)})"
    aside = f"; not counted: {count(lost, 'example')}" if (lost := len(calibration.examples) - total) else ""
    yield Fact("Agreement", (score if total else "not measured") + aside)
    kappa = "undefined" if confusion.kappa is None else f"{confusion.kappa:.2f}"
    yield Fact("Kappa", f"{kappa} ({_kappa_note(confusion) or '1 is full agreement, and 0 is chance'})")
    yield Fact("Cost", cost_text(calibration.cost))
    for note in _notes(calibration):
        yield Fact("Note", note)


def calibration_json(calibration: Calibration) -> JsonObject:
    confusion = calibration.confusion
    document: JsonObject = redact_data(
        {
            "format": 1,
            "file": calibration.file,
            "judge": calibration.judge,
            "examples": len(calibration.examples),
            "model_labelled": calibration.model_labelled,
            "unlabelled": calibration.unlabelled,
            "agreement": {
                "agreed": confusion.agreement.hits,
                "compared": confusion.agreement.total,
                "rate": confusion.agreement.rate,
                "interval": confusion.interval,
            },
            "kappa": confusion.kappa,
            "kappa_note": _kappa_note(confusion),
            "confusion": confusion._asdict(),
            "disagreements": [_judged_json(each) for each in calibration.disagreements],
            "probes": {
                showing: {"compared": compared, "to_pass": list(to_pass), "to_fail": list(to_fail)}
                for showing, compared, to_pass, to_fail in calibration.probes
            },
            "errors": [_judged_json(each) for each in calibration.errors],
            "missing": calibration.missing,
            "stopped": calibration.stopped,
            "cost": {"tokens": calibration.cost.tokens, **calibration.cost._asdict()},
            "notes": list(_notes(calibration)),
        }
    )
    return document


def _judged_json(judged: Judged) -> JsonObject:
    example, showing, verdict = judged
    return {
        "id": example.id,
        "rubric": example.rubric,
        "material": showing,
        "label": example.label,
        "verdict": verdict.outcome,
        "reason": verdict.reason,
    }
