"""Asks whether a question file is a good eval."""

from dataclasses import dataclass
from typing import Literal

from mcp_qa_eval.core.errors import ExitStatus

Severity = Literal["error", "warning"]
"""An error makes the score unsound; a warning is advice."""

FIXES = {
    "read-only-writes": "Stop the tool from changing anything, or take away its readOnlyHint.",
    "unstable-proof": "Seed fixed values, or ask about something that doesn't change.",
    "stale-answer": "`verify` shows the calls behind it, and `verify --update` pins the new value.",
    "no-tools-needed": "Ask for something that only this server's data can tell.",
    "answer-in-question": "Describe the thing without naming it, or ask for another of its fields.",
    "duplicate": "Remove one, or make it ask about other data.",
    "coin-toss": "Ask for a name, a number or a title instead.",
    "one-call": "Ask so that one result is needed to make the next call, or so that paging is.",
    "unreached-tool": "Add a question that needs it, or remove the tool if nobody would.",
}


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    subject: str
    """A question's id or a tool's name."""
    message: str

    @property
    def fix(self) -> str:
        return FIXES[self.rule]


@dataclass(frozen=True)
class Skipped:
    rule: str
    reason: str
    subjects: tuple[str, ...] = ()
    """The questions or tools that were left out. Empty when the whole rule was."""


@dataclass(frozen=True)
class Outage:
    message: str


Note = Finding | Skipped | Outage


@dataclass(frozen=True)
class Audit:
    file: str
    target: str | None
    questions: int
    notes: tuple[Note, ...]

    @property
    def findings(self) -> list[Finding]:
        """The gravest first."""
        found = (note for note in self.notes if isinstance(note, Finding))
        return sorted(found, key=lambda finding: (finding.severity, list(FIXES).index(finding.rule)))

    @property
    def skipped(self) -> list[Skipped]:
        return [note for note in self.notes if isinstance(note, Skipped)]

    @property
    def outages(self) -> list[str]:
        return list(dict.fromkeys(note.message for note in self.notes if isinstance(note, Outage)))

    @property
    def passed(self) -> list[str]:
        """The rules that left nothing out and found nothing."""
        named = {note.rule for note in self.notes if not isinstance(note, Outage)}
        return [rule for rule in FIXES if rule not in named]

    def exit_status(self, *, strict: bool = False) -> ExitStatus:
        if self.outages:
            return ExitStatus.UNMEASURED
        failed = any(strict or finding.severity == "error" for finding in self.findings)
        return ExitStatus.FAILED if failed else ExitStatus.PASSED
