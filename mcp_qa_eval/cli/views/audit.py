"""Draws what `audit` found."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import count
from mcp_qa_eval.lint.audit_findings import Audit, Finding, Skipped
from mcp_qa_eval.reports.screen import plain, print_facts, print_hanging, print_heading
from mcp_qa_eval.reports.wording import Fact

_STYLES = {"error": "red", "warning": "yellow", "skipped": "dim", "passed": "green"}
_MOST_NAMED = 12


def audit_json(audit: Audit) -> JsonObject:
    return {
        "format": 1,
        "file": audit.file,
        "target": audit.target,
        "findings": [
            asdict(finding) | {"message": redact(finding.message), "fix": finding.fix}
            for finding in audit.findings
        ],
        "skipped": [asdict(skipped) | {"reason": redact(skipped.reason)} for skipped in audit.skipped],
        "passed": audit.passed,
        "outages": list(map(redact, audit.outages)),
    }


def print_audit(audit: Audit, console: Console) -> None:
    def print_part(status: str, title: str, lines: Sequence[str] = (), fix: str = "") -> None:
        print_hanging(console, Text().append(f"  {status:<9}", _STYLES[status]), plain(title, "bold"))
        for line in lines:
            print_hanging(console, Text(" " * 11), plain(" ".join(redact(line).split())))
        print_facts(console, [Fact("Fix", fix)] if fix else [], indent=11, width=3)

    print_heading(console, audit.file + (f" on {audit.target}" if audit.target else ""))
    for (severity, rule), group in groupby(audit.findings, lambda finding: (finding.severity, finding.rule)):
        findings = list(group)
        print_part(severity, rule, list(_lines(findings)), findings[0].fix)
    for rules, line in _skips(audit.skipped):
        print_part("skipped", rules, [line])
    if audit.passed:
        print_part("passed", ", ".join(audit.passed))
    console.print()
    errors = sum(finding.severity == "error" for finding in audit.findings)
    tally = [count(errors, "error"), count(len(audit.findings) - errors, "warning")]
    if rules_skipped := len({skipped.rule for skipped in audit.skipped}):
        tally.append(f"{count(rules_skipped, 'rule')} skipped in whole or in part")
    print_heading(console, f"{count(audit.questions, 'question')}: {', '.join(tally)}.")


def _lines(findings: Sequence[Finding]) -> Iterator[str]:
    subjects: dict[str, list[str]] = {}
    for finding in findings:
        subjects.setdefault(finding.message, []).append(finding.subject)
    return (f"{', '.join(names)}: {message}" for message, names in subjects.items())


def _skips(skips: Sequence[Skipped]) -> Iterator[tuple[str, str]]:
    """One entry for each reason."""
    by_reason: dict[str, list[Skipped]] = {}
    for skipped in skips:
        by_reason.setdefault(skipped.reason, []).append(skipped)
    for reason, group in by_reason.items():
        names = list(dict.fromkeys(name for skipped in group for name in skipped.subjects))
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more"]
        line = reason[0].upper() + reason[1:].rstrip(".") + (f": {', '.join(names)}." if names else ".")
        yield ", ".join(dict.fromkeys(skipped.rule for skipped in group)), line
