"""What `lint` and `audit` found, what passed, and what they could not check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mcp_qa_eval.core.question import Severity
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.results import OverallVerdict, Result, json_keys
from mcp_qa_eval.results.comparison import NO_DIFF, ContractDiff


class Finding(Frozen):
    rule: str
    severity: Severity
    subject: str
    """A tool's name, `server`, a skill's file or a question's id."""
    message: str
    fix: str


class Skipped(Frozen):
    rule: str
    subject: str | None
    """None if the rule was not checked at all."""
    reason: str


@dataclass(frozen=True)
class Findings(Result):
    target: str | None
    findings: tuple[Finding, ...]
    """Errors first."""
    skipped: tuple[Skipped, ...]
    passed: tuple[str, ...]
    """The rules that were checked, with nothing found and nothing skipped."""
    measured: dict[str, int]
    """`tools`, `tool_list_tokens`, `probed_tools` and `calls`; or `skills`; or `questions`."""
    interruptions: tuple[str, ...]
    strict: bool = False
    """A warning fails too."""
    contract: ContractDiff = NO_DIFF

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def outages(self) -> Sequence[str]:
        return self.interruptions

    @property
    def verdict(self) -> OverallVerdict:
        failed = self.findings if self.strict else self.errors
        return "incomplete" if self.outages else "fail" if failed else "pass"

    @property
    def summary(self) -> str:
        whole = {each.rule for each in self.skipped if each.subject is None}
        partly = {each.rule for each in self.skipped} - whole
        rules = f"{count(len(self.passed), 'rule')} passed"
        rules += f", {len(partly)} checked in part" * bool(partly) + f", {len(whole)} skipped" * bool(whole)
        warnings = len(self.findings) - len(self.errors)
        return f"{count(len(self.errors), 'error')}, {count(warnings, 'warning')}; {rules}."


@json_keys(
    "format",
    "verdict",
    "target",
    "findings",
    "skipped",
    "passed",
    "measured",
    "outage",
    tool_changes="contract.changes",
)
class LintResult(Findings):
    @property
    def outage(self) -> str | None:
        return next(iter(self.outages), None)


class SkippedRule(NamedTuple):
    rule: str
    reason: str
    subjects: list[str]
    """Empty if the rule was not checked at all."""


@json_keys("format", "file", "target", "findings", "passed", "outages", skipped="skipped_rules")
@dataclass(frozen=True, kw_only=True)
class AuditResult(Findings):
    file: str

    @property
    def skipped_rules(self) -> list[SkippedRule]:
        subjects: dict[tuple[str, str], list[str]] = {}
        for each in self.skipped:
            subjects.setdefault((each.rule, each.reason), []).extend(filter(None, [each.subject]))
        return [SkippedRule(*key, names) for key, names in subjects.items()]
