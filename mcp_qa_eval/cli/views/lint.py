"""Draws a lint report: findings by rule, then what was skipped, then the totals."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.lint.report import Finding, LintReport
from mcp_qa_eval.reports.screen import plain, print_hanging

_STYLES = {"error": "bold red", "warning": "yellow"}
_MARGIN = 9


def print_lint(report: LintReport, console: Console) -> None:
    def line(label: str, style: str, *parts: Text) -> None:
        print_hanging(console, Text(label.ljust(_MARGIN), style), Text.assemble(*parts))

    groups: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for finding in report.findings:
        groups[finding.severity, finding.rule, finding.fix].append(finding)
    for (severity, rule, fix), findings in groups.items():
        line(severity, _STYLES[severity], plain(rule, "bold"))
        subjects: dict[str, list[str]] = defaultdict(list)
        for finding in findings:
            subjects[finding.message].append(shorten(finding.subject, 200))
        for message, names in subjects.items():
            line("", "", plain(", ".join(names), "cyan"), plain(f": {message}"))
        line("", "", plain("Fix: ", "green"), plain(fix))
        console.print()
    for text in _skips(report):
        line("skipped", "dim", plain(text))
    if report.skipped:
        console.print()
    verdict, style = (
        ("Incomplete", "yellow")
        if report.outage
        else ("Failed", "red")
        if report.errors
        else ("Passed", "green")
    )
    print_hanging(console, Text(), plain(f"{report.target}: {_extent(report.measured)}"))
    print_hanging(console, Text(f"{verdict}: ", f"bold {style}"), plain(report.summary))


def _skips(report: LintReport) -> list[str]:
    """One line for each reason, and for each set of rules that it stopped."""
    rules: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for each in report.skipped:
        rules[each.reason, each.subject].append(each.rule)
    subjects: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for (reason, subject), stopped in rules.items():
        subjects[reason, ", ".join(stopped), subject is None].append(shorten(subject or "", 200))
    return [
        f"{stopped}{'' if wholly else ' for ' + ', '.join(names)}: {reason}"
        for (reason, stopped, wholly), names in subjects.items()
    ]


def _extent(measured: dict[str, int]) -> str:
    if "skills" in measured:
        return f"{count(measured['skills'], 'skill')}."
    return (
        f"{count(measured['tools'], 'tool')}, about {measured['tool_list_tokens']:,} tokens in each request. "
        f"{count(measured['calls'], 'call')} probed {count(measured['probed_tools'], 'read-only tool')}, "
        "and no other."
    )
