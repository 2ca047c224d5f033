"""What lint found, what it checked, and what it could not check."""

from collections.abc import Collection

from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import count, printable
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.lint.rules import RULES, Severity


class Finding(Frozen):
    rule: str
    severity: Severity
    subject: str
    """A tool's name, `server`, or a skill's file."""
    message: str
    fix: str


class Skipped(Frozen):
    rule: str
    subject: str | None
    """None if the rule was not checked at all."""
    reason: str


class LintReport(Frozen):
    target: str
    findings: tuple[Finding, ...] = ()
    """Errors first."""
    skipped: tuple[Skipped, ...] = ()
    passed: tuple[str, ...] = ()
    """The rules that were checked, with nothing found and nothing skipped."""
    measured: dict[str, int] = {}
    """`tools`, `tool_list_tokens`, `probed_tools` and `calls`; or `skills`."""
    outage: str | None = None
    """Why the checks could not be finished."""

    @property
    def errors(self) -> int:
        return sum(finding.severity == "error" for finding in self.findings)

    @property
    def exit_status(self) -> ExitStatus:
        if self.outage:
            return ExitStatus.UNMEASURED
        return ExitStatus.FAILED if self.errors else ExitStatus.PASSED

    @property
    def summary(self) -> str:
        whole = sum(each.subject is None for each in self.skipped)
        partly = len({each.rule for each in self.skipped}) - whole
        rules = f"{count(len(self.passed), 'rule')} passed"
        rules += f", {partly} checked in part" * bool(partly) + f", {whole} skipped" * bool(whole)
        return (
            f"{count(self.errors, 'error')}, {count(len(self.findings) - self.errors, 'warning')}; {rules}."
        )

    def document(self) -> JsonObject:
        verdict = "incomplete" if self.outage else "fail" if self.errors else "pass"
        return {"format": 1, "verdict": verdict, **self.model_dump(mode="json")}


class Ledger:
    """Collects outcomes. A rule that nothing marks as checked is reported as skipped, never as passed."""

    def __init__(self, rules: Collection[str], disabled: Collection[str]) -> None:
        self._rules = list(rules)
        self._disabled = disabled
        self._checked: set[str] = set()
        self._findings: dict[Finding, None] = {}
        self._skipped: dict[Skipped, None] = {}
        self.measured: dict[str, int] = {}

    def wants(self, rule: str) -> bool:
        return rule not in self._disabled

    def checked(self, *rules: str) -> None:
        self._checked.update(rules)

    def find(
        self, rule: str, subject: str, message: str, *, severity: Severity | None = None, fix: str = ""
    ) -> None:
        self.checked(rule)
        finding = Finding(
            rule=rule,
            severity=severity or RULES[rule].severity,
            subject=_safe(subject),
            message=_safe(message),
            fix=_safe(fix) or RULES[rule].fix,
        )
        self._findings[finding] = None

    def skip(self, rule: str, subject: str | None, reason: str) -> None:
        self._skipped[Skipped(rule=rule, subject=subject and _safe(subject), reason=_safe(reason))] = None

    def report(self, target: str, outage: str | None = None) -> LintReport:
        findings = [finding for finding in self._findings if self.wants(finding.rule)]
        findings.sort(key=lambda finding: (finding.severity != "error", self._rules.index(finding.rule)))
        skipped = [each for rule in self._rules for each in self._skips(rule, outage)]
        noted = {finding.rule for finding in findings} | {each.rule for each in skipped}
        return LintReport(
            target=_safe(target),
            findings=tuple(findings),
            skipped=tuple(skipped),
            passed=tuple(rule for rule in self._rules if rule not in noted),
            measured=self.measured,
            outage=outage and _safe(outage),
        )

    def _skips(self, rule: str, outage: str | None) -> list[Skipped]:
        if not self.wants(rule):
            return [Skipped(rule=rule, subject=None, reason="It is switched off in the config.")]
        skips = [each for each in self._skipped if each.rule == rule]
        if rule in self._checked or any(each.subject is None for each in skips):
            return skips
        reason = "The server could not be reached." if outage else "Nothing that lint may try shows this."
        return [Skipped(rule=rule, subject=None, reason=reason), *skips]


def _safe(text: str) -> str:
    return printable(redact(text))
