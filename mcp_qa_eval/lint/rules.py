"""The rules of `lint` and `audit`, each with its usual severity and its fix, and what collects findings."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeVar

from pydantic import PositiveInt

from mcp_qa_eval.config.settings import Words
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Severity
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import did_you_mean, printable
from mcp_qa_eval.core.validation import Table, validated
from mcp_qa_eval.results.comparison import NO_DIFF
from mcp_qa_eval.results.findings import Finding, Findings, Skipped


class Rule(NamedTuple):
    severity: Severity
    fix: str


CONTRACT = {
    "duplicate-name": Rule("error", "Give each tool a name of its own."),
    "duplicate-description": Rule(
        "error", "Say in each description when to choose that tool over the other."
    ),
    "missing-description": Rule("warning", "Say what the tool does, what it returns, and when to use it."),
    "undescribed-argument": Rule("warning", "Describe each argument: its meaning, its form and an example."),
    "invalid-schema": Rule("error", 'Make it valid JSON Schema, with "type": "object" at the root.'),
    "loose-schema": Rule("warning", "Give each argument a type, and each array its items."),
    "rejected-name": Rule("error", "Use at most 64 letters, digits, underscores and hyphens."),
    "rejected-schema": Rule(
        "error", "Use a plain object at the root, simple property names, and JSON Schema 2020-12's keywords."
    ),
    "missing-annotations": Rule(
        "warning", "Set readOnlyHint, and for a tool that writes, destructiveHint and idempotentHint."
    ),
    "contradictory-annotations": Rule(
        "error", "Make the hints say what the tool does: clients run read-only tools without asking."
    ),
    "unpaged-list": Rule(
        "warning", "Add a limit and a cursor. If the list is always short, set maxItems in the output schema."
    ),
    "tool-list-cost": Rule("warning", "Shorten the largest schemas and descriptions, or offer fewer tools."),
}

PROTOCOL = {
    "handshake": Rule("warning", "Send a name and a version in serverInfo."),
    "discovery": Rule("error", "Answer tools/list with well-formed tools, and a new cursor for each page."),
    "unanswered-call": Rule("error", "Catch the failure, and return it as a result with isError: true."),
    "sequential-calls": Rule("error", "Keep the session, and what its tools share, usable after each call."),
    "unknown-tool": Rule("error", "Answer with JSON-RPC error -32602, and name the tool."),
    "missing-argument": Rule("error", "Return isError: true and name the argument, or make it optional."),
    "mistyped-argument": Rule("error", "Return isError: true, with the argument's name and its right type."),
    "misspelt-argument": Rule("warning", "Refuse an unknown argument, and list the known ones."),
    "output-schema": Rule("error", "Make structuredContent and outputSchema agree: clients drop the result."),
    "structured-content": Rule("error", 'Wrap the value in an object, as in {"result": […]}.'),
    "unbounded-result": Rule("warning", "Return a small page by default, and obey the limit that is asked."),
    "leaked-stack-trace": Rule("error", "Log the trace, and tell the model only what to do differently."),
    "leaked-path": Rule("error", "Log the path, and name the thing as the caller knows it."),
    "leaked-token": Rule("error", "Keep credentials out of errors, and replace the one that leaked."),
    "missing-token": Rule("error", "Answer HTTP 401 to a request that has no token."),
    "unclean-shutdown": Rule("warning", "Exit when stdin closes: stop timers, and close pools and children."),
    "needs-workaround": Rule("warning", "Keep to the specification: other clients may not work around it."),
}

CLIENTS = {
    "client-instructions": Rule(
        "warning", "Shorten them, and move what concerns one tool into that tool's description."
    ),
    "client-description": Rule(
        "warning", "Shorten it, and move detail into its arguments' descriptions or a resource."
    ),
    "client-name": Rule(
        "warning", "Use only letters, digits and underscores, and let names differ by more than punctuation."
    ),
    "client-schema": Rule(
        "warning", "List every argument in the root's properties, and say in words which go together."
    ),
    "client-dropped-text": Rule("warning", "Put it in structuredContent too, or return only text."),
    "client-large-result": Rule("warning", "Return less by default, with a way to ask for the rest."),
}

SKILLS = {
    "skill-front-matter": Rule("error", "Keep to the fields of the Agent Skills specification."),
    "skill-name": Rule(
        "error", "Use the folder's name: at most 64 lowercase letters and digits, with single hyphens inside."
    ),
    "skill-description": Rule("error", "Say what the skill does and when to use it, in 1,024 characters."),
    "skill-body": Rule("warning", "Write the instructions in under 500 lines, and link to files for detail."),
    "skill-missing-file": Rule(
        "error", "Add the file, or correct the path. It starts at the skill's folder."
    ),
    "skill-outside-file": Rule("error", "Copy the file into the skill's folder, which is all that ships."),
    "skill-duplicate": Rule(
        "error", "Give each skill its own name, and say when to choose it over the other."
    ),
}

BASELINE = {
    "breaking-change": Rule(
        "error", "Keep the old form working. To accept the change, run `tools --save-baseline` on the file."
    ),
}

LINT = BASELINE | CONTRACT | PROTOCOL | CLIENTS | SKILLS


AUDIT = {
    "read-only-writes": Rule("error", "Stop the tool from changing anything, or take away its readOnlyHint."),
    "unstable-proof": Rule("error", "Seed fixed values, or ask about something that doesn't change."),
    "stale-answer": Rule(
        "error", "`verify` shows the calls behind it, and `verify --update` pins the new value."
    ),
    "no-tools-needed": Rule("error", "Ask for something that only this server's data can tell."),
    "answer-in-question": Rule(
        "error", "Describe the thing without naming it, or ask for another of its fields."
    ),
    "duplicate": Rule("error", "Remove one, or make it ask about other data."),
    "coin-toss": Rule("warning", "Ask for a name, a number or a title instead."),
    "one-call": Rule(
        "warning", "Ask so that one result is needed to make the next call, or so that paging is."
    ),
    "unsound-proof": Rule("warning", "Have `prove` write it anew, or derive the answer from the results."),
    "tool-in-question": Rule("warning", "Ask as a user would, who knows of no tool."),
    "unfit-answer": Rule("warning", "Ask for one short value that may be committed."),
    "unreached-tool": Rule("warning", "Add a question that needs it, or remove the tool if nobody would."),
}

Kind = TypeVar("Kind", bound=Findings)


class LintOptions(Table):
    disable: Words = ()
    skip_tools: Words = ()
    """Globs of read-only tools that are too slow or costly to probe."""
    max_tool_list_tokens: PositiveInt = 10_000
    max_result_tokens: PositiveInt = 25_000


def read_options(table: JsonObject) -> LintOptions:
    options = validated(LintOptions, table, "The config's [lint] table")
    for rule in options.disable:
        if rule not in LINT:
            hint = did_you_mean(rule, LINT) or f" The rules are {', '.join(LINT)}."
            raise SetupError(f"The config's [lint] table disables {rule}, which is not a rule.{hint}")
    return options


class Collector:
    """Collects findings. A rule that nothing marks as checked is reported as skipped, never as passed."""

    def __init__(self, rules: Mapping[str, Rule], disabled: Collection[str] = ()) -> None:
        self._rules = rules
        self._disabled = disabled
        self._checked: set[str] = set()
        self._findings: dict[Finding, None] = {}
        self._skipped: dict[Skipped, None] = {}
        self._outages: dict[str, None] = {}
        self.measured: dict[str, int] = {}
        self.contract = NO_DIFF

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
            severity=severity or self._rules[rule].severity,
            subject=_safe(subject),
            message=_safe(message),
            fix=_safe(fix) or self._rules[rule].fix,
        )
        self._findings[finding] = None

    def has(self, rule: str, subject: str, severity: Severity | None = None) -> bool:
        """Whether such a finding will be reported."""
        key = (rule, _safe(subject))
        return self.wants(rule) and any(
            (each.rule, each.subject) == key and severity in (None, each.severity) for each in self._findings
        )

    def about(self, subject: str) -> list[Finding]:
        return [each for each in self._findings if each.subject == _safe(subject)]

    def skip(self, rule: str, subject: str | None, reason: str) -> None:
        self._skipped[Skipped(rule=rule, subject=subject and _safe(subject), reason=_safe(reason))] = None

    def outage(self, message: str) -> None:
        self._outages[_safe(message)] = None

    def result(self, kind: type[Kind], target: str | None, **more: Any) -> Kind:
        order = list(self._rules)
        findings = [finding for finding in self._findings if self.wants(finding.rule)]
        findings.sort(key=lambda finding: (finding.severity != "error", order.index(finding.rule)))
        skipped = [each for rule in order for each in self._skips(rule)]
        noted = {finding.rule for finding in findings} | {each.rule for each in skipped}
        return kind(
            target=target and _safe(target),
            findings=tuple(findings),
            skipped=tuple(skipped),
            passed=tuple(rule for rule in order if rule not in noted),
            measured=self.measured,
            interruptions=tuple(self._outages),
            contract=self.contract,
            **more,
        )

    def _skips(self, rule: str) -> list[Skipped]:
        if not self.wants(rule):
            return [Skipped(rule=rule, subject=None, reason="It is switched off in the config.")]
        skips = [each for each in self._skipped if each.rule == rule]
        if rule in self._checked or any(each.subject is None for each in skips):
            return skips
        untested = "Not checked: no safe call tests this rule."
        reason = "The server could not be reached." if self._outages else untested
        return [Skipped(rule=rule, subject=None, reason=reason), *skips]


def _safe(text: str) -> str:
    return printable(redact(text))
