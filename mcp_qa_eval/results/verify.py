"""What `verify` found."""

from dataclasses import dataclass

from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.trial import Verification


@dataclass(frozen=True)
class VerifiedQuestion:
    question: Question
    verification: Verification

    @property
    def updatable(self) -> bool:
        """Its premises hold, so the derived value is simply the new answer."""
        match = self.question.match
        found = self.verification
        return found.status == "stale" and bool(found.derived) and (match is None or match.kind != "regex")


@dataclass(frozen=True)
class Verified:
    target: str
    files: tuple[QuestionFile, ...]
    questions: tuple[VerifiedQuestion, ...]
    outage: str | None = None
    """Why the server could not be reached at all."""

    def having(self, status: str) -> list[VerifiedQuestion]:
        return [each for each in self.questions if each.verification.status == status]

    @property
    def tally(self) -> str:
        holds, stale, unproven, errors = (
            len(self.having(s)) for s in ("holds", "stale", "unproven", "error")
        )
        holding = count(holds, "holds", "hold")
        return f"{holding}, {stale:,} stale, {unproven:,} unproven, {count(errors, 'error')}"

    def exit_status(self, *, require_proofs: bool = False) -> ExitStatus:
        if self.outage or self.having("error"):
            return ExitStatus.UNMEASURED
        failed = self.having("stale") or (require_proofs and self.having("unproven"))
        return ExitStatus.FAILED if failed else ExitStatus.PASSED
