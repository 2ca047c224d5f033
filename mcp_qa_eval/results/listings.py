"""The results that are lists: those of `validate`, `verify`, `tools` and `call`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcp_qa_eval.core.credentials import holds_credential
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Problem, QuestionFile
from mcp_qa_eval.core.secrets import REDACTED, redact
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Tool, ToolResult
from mcp_qa_eval.core.trial import Verification, VerificationStatus
from mcp_qa_eval.results import Document, OverallVerdict, Result, json_keys
from mcp_qa_eval.results.questions import AboutQuestion


@json_keys(
    *("file", "id", "question", "expected", "scorable", "has_proof"),
    line="case.line",
    live="case.live",
    category="case.category",
)
class ValidatedQuestion(AboutQuestion):
    @property
    def scorable(self) -> bool:
        return not self.case.unscorable

    @property
    def has_proof(self) -> bool:
        return self.case.proof is not None


@json_keys("format", "questions", "problems")
@dataclass(frozen=True)
class ValidateResult(Result):
    files: tuple[QuestionFile, ...]

    @property
    def questions(self) -> list[ValidatedQuestion]:
        return [ValidatedQuestion(question) for file in self.files for question in file.questions]

    @property
    def problems(self) -> list[Problem]:
        return [problem for file in self.files for problem in file.problems]

    @property
    def errors(self) -> int:
        return sum(problem.severity == "error" for problem in self.problems)

    @property
    def warnings(self) -> int:
        return len(self.problems) - self.errors

    @property
    def exit_status(self) -> ExitStatus:
        return ExitStatus.BAD_SETUP if self.errors else ExitStatus.PASSED


@json_keys(
    *("file", "id", "question", "expected", "derived", "status", "reason", "changed"),
    by="verification.by",
    calls="verification.exchanges",
)
@dataclass(frozen=True, slots=True)
class VerifiedQuestion(AboutQuestion):
    verification: Verification

    @property
    def status(self) -> VerificationStatus:
        return self.verification.status

    @property
    def derived(self) -> str | None:
        return self.verification.derived

    @property
    def reason(self) -> str:
        return redact(self.verification.reason)

    @property
    def changed(self) -> bool:
        return self.verification.changed

    @property
    def updatable(self) -> bool:
        """Its premises hold, so the derived value is simply the new answer."""
        is_pattern = self.case.match is not None and self.case.match.kind == "regex"
        is_kept = is_pattern or self.derives_secret or self.is_filled
        return self.status == "stale" and bool(self.derived) and not is_kept

    @property
    def is_filled(self) -> bool:
        """Its answer holds a `{{NAME}}` that has a value."""
        return self.expected != self.case.as_written.expected

    @property
    def derives_secret(self) -> bool:
        return REDACTED in redact(self.derived or "") or holds_credential(self.derived or "")


@json_keys("format", "verdict", "target", "questions")
@dataclass(frozen=True)
class VerifyResult(Result):
    target: str
    files: tuple[QuestionFile, ...] = field(repr=False)
    questions: tuple[VerifiedQuestion, ...] = field(repr=False)
    require_proofs: bool
    outage: str | None = None
    """Why the server could not be reached at all."""

    def having(self, status: VerificationStatus) -> list[VerifiedQuestion]:
        return [each for each in self.questions if each.status == status]

    @property
    def failures(self) -> list[VerifiedQuestion]:
        """Those that keep it from passing, the errors first."""
        unproven = self.having("unproven") if self.require_proofs else []
        return [*self.having("error"), *self.having("broken"), *self.having("stale"), *unproven]

    @property
    def verdict(self) -> OverallVerdict:
        return "incomplete" if self.outages or self.having("error") else "fail" if self.failures else "pass"

    @property
    def changed(self) -> list[VerifiedQuestion]:
        """The unproven whose evidence changed."""
        return [each for each in self.questions if each.verification.is_in_doubt]

    @property
    def unfilled(self) -> list[VerifiedQuestion]:
        """The unproven that were not tried, since the variables can't fill them."""
        return [each for each in self.questions if each.verification.reason == each.case.unscorable]

    @property
    def outages(self) -> Sequence[str]:
        if self.outage:
            return [self.outage]
        if self.failures or self.changed or self.having("holds"):
            return []
        if self.unfilled:
            return [f"Nothing was checked: {self.unfilled[0].reason}."]
        return ["Nothing was checked: no answer has a proof or a lock. Use `prove`, or `run --pin`."]

    @property
    def summary(self) -> str:
        found = Counter(each.status for each in self.questions)
        holds, errors = count(found["holds"], "holds", "hold"), count(found["error"], "error")
        unproven = f"{found['unproven']:,} unproven"
        if changed := len(self.changed):
            unproven += f" ({changed:,} changed, {found['unproven'] - changed:,} with no proof)"
        broken = f" {found['broken']:,} broken," * bool(found["broken"])
        return f"{holds}, {found['stale']:,} stale,{broken} {unproven}, {errors}."


@json_keys("format", tools="listing")
@dataclass(frozen=True)
class ToolsResult(Result):
    tools: Sequence[Tool]
    with_schemas: bool

    @property
    def listing(self) -> list[JsonObject]:
        detail = {"input_schema", "output_schema", "annotations"} if self.with_schemas else set()
        return [tool.model_dump(include={"name", "description", "read_only"} | detail) for tool in self.tools]


@json_keys("format", is_error="result.is_error", text="result.text", data="result.data")
@dataclass(frozen=True)
class CallResult(Result):
    result: ToolResult

    @property
    def verdict(self) -> OverallVerdict:
        return "fail" if self.result.is_error else "pass"


@json_keys("format", "error")
@dataclass(frozen=True)
class NoResult(Document):
    error: str


@json_keys("format", "signed_out")
class SignedOut(Document):
    signed_out = True
