"""What `lint` or `audit` found: findings by rule, then what was skipped, then the totals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.changes import change_facts
from mcp_qa_eval.reports.screen import STYLES, plain, print_facts, print_hanging, print_heading
from mcp_qa_eval.results.findings import AuditResult, Finding, Findings, Skipped

_SEVERITIES = {"error": "bold red", "warning": "yellow"}
_VERDICTS = {"pass": "Passed", "fail": "Failed", "incomplete": "Incomplete"}
_MARGIN = 9
_MOST_NAMED = 12
_MOST_CHANGES = 50


def print_findings(result: Findings, console: Console) -> None:
    def line(label: str, style: str, *parts: Text) -> None:
        print_hanging(console, Text(label.ljust(_MARGIN), style), Text.assemble(*parts))

    if not result.measured:
        return
    groups: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for finding in result.findings:
        groups[finding.severity, finding.rule, finding.fix].append(finding)
    for (severity, rule, fix), findings in groups.items():
        line(severity, _SEVERITIES[severity], plain(rule, "bold"))
        subjects: dict[str, list[str]] = defaultdict(list)
        for finding in findings:
            subjects[finding.message].append(shorten(finding.subject, 200))
        for message, names in subjects.items():
            line("", "", plain(", ".join(names), "cyan"), plain(f": {message}"))
        line("", "", plain("Fix: ", "green"), plain(fix))
        console.print()

    if result.contract.changes:
        print_heading(console, "What changed in the tools since the baseline")
        print_facts(console, change_facts(result.contract.changes, _MOST_CHANGES))
        console.print()

    for text in _skips(result.skipped):
        line("skipped", "dim", plain(text))
    if result.skipped:
        console.print()

    verdict = Text(f"{_VERDICTS[result.verdict]}: ", f"bold {STYLES[result.verdict]}")
    print_hanging(console, Text(), plain(_extent(result)))
    print_hanging(console, verdict, plain(result.summary))


def _skips(skipped: Sequence[Skipped]) -> Iterator[str]:
    """One line for each reason, and for each set of rules that it stopped."""
    rules: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for each in skipped:
        rules[each.reason, each.subject].append(each.rule)
    subjects: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for (reason, subject), stopped in rules.items():
        subjects[reason, ", ".join(stopped), subject is None].append(shorten(subject or "", 200))
    for (reason, listed, wholly), names in subjects.items():
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED:,} more"]
        which = "" if wholly else f" for {', '.join(names)}"
        yield f"{listed}{which}: {reason[0].upper()}{reason[1:].removesuffix('.')}."


def _extent(result: Findings) -> str:
    measured = result.measured
    if isinstance(result, AuditResult):
        where = f" on {result.target}" if result.target else ""
        return f"{result.file}{where}: {count(measured['questions'], 'question')}."
    if "skills" in measured:
        return f"{result.target}: {count(measured['skills'], 'skill')}."
    return (
        f"{result.target}: {count(measured['tools'], 'tool')}, "
        f"about {measured['tool_list_tokens']:,} tokens in each request. "
        f"{count(measured['calls'], 'call')} probed {count(measured['probed_tools'], 'read-only tool')}, "
        "and no other."
    )
