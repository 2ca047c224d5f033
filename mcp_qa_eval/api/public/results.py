"""What the Python API returns. The fields are named as in `--json`, and the internal types stay private."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mcp_qa_eval import analysis, reports
from mcp_qa_eval.analysis import results
from mcp_qa_eval.api.public.options import StrPath
from mcp_qa_eval.api.verify import Verified
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.secrets import redact

Verdict = Literal["pass", "fail", "incomplete"]

_VERDICTS: dict[ExitStatus, Verdict] = {
    ExitStatus.PASSED: "pass",
    ExitStatus.FAILED: "fail",
    ExitStatus.UNMEASURED: "incomplete",
}


class _HasVerdict:
    def __bool__(self) -> bool:
        # Otherwise `assert run(...)` would pass whatever happened.
        raise TypeError('A result is neither true nor false. Test `result.verdict == "pass"`.')


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    outcome: Literal["pass", "fail", "error"]
    answer: str | None
    cause: str | None
    reason: str | None
    fix: str | None
    blamed_tools: tuple[str, ...]
    variant: str


@dataclass(frozen=True, kw_only=True)
class QuestionResult:
    file: str
    id: str
    question: str
    expected: str | None
    status: Literal["pass", "fail", "error", "stale", "unscorable"]
    trials: tuple[TrialResult, ...]


@dataclass(frozen=True, kw_only=True)
class RunResult(_HasVerdict):
    verdict: Verdict
    reason: str
    log: Path
    target: str
    model: str | None
    """None when no model took part: the score is then not a model's."""
    planned: int
    passed: int
    failed: int
    errors: int
    missing: int
    reused: int
    stale: int
    """This and `unscorable` count questions; the others count trials."""
    unscorable: int
    score: float | None
    interval: tuple[float, float] | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    questions: tuple[QuestionResult, ...] = field(repr=False)
    _summary: analysis.Summary = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The whole document that `--json` prints."""
        return reports.summary_json(self._summary)

    def write(self, path: StrPath) -> None:
        """Write a report: .md, .html, .xml (JUnit) or .json."""
        reports.write_report(self._summary, Path(path))


@dataclass(frozen=True, kw_only=True)
class VerifiedQuestion:
    file: str
    id: str
    question: str
    expected: str | None
    derived: str | None
    status: Literal["holds", "stale", "unproven", "error"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class VerifyResult(_HasVerdict):
    verdict: Verdict
    target: str
    questions: tuple[VerifiedQuestion, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    difference: float
    """Second minus first."""
    interval: tuple[float, float]
    p_value: float
    significant: bool
    shared: int
    questions_needed: int | None
    warnings: tuple[str, ...]
    _comparison: analysis.Comparison = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The whole document that `compare --json` prints."""
        return reports.comparison_json(self._comparison)

    def write(self, path: StrPath) -> None:
        """Write a report: .md, .html or .json."""
        reports.write_comparison(self._comparison, Path(path))


def run_result_of(summary: analysis.Summary) -> RunResult:
    totals = summary.totals
    variants = [result.variant.name for result in summary.variants]
    return RunResult(
        verdict=summary.verdict,
        reason=summary.reason,
        log=summary.run.path,
        target=summary.target,
        model=summary.model,
        planned=totals.planned,
        passed=totals.passed,
        failed=totals.failed,
        errors=totals.errors,
        missing=totals.missing,
        reused=totals.reused,
        stale=totals.stale,
        unscorable=totals.unscorable,
        score=totals.score,
        interval=(totals.interval[0], totals.interval[1]) if totals.interval else None,
        notes=summary.notes,
        warnings=summary.warnings,
        questions=tuple(_question_of(result, variants) for result in summary.questions),
        _summary=summary,
    )


def _question_of(result: results.QuestionResult, variants: list[str]) -> QuestionResult:
    return QuestionResult(
        file=result.question.file,
        id=result.question.id,
        question=result.question.prompt,
        expected=result.question.expected,
        status=result.status,
        trials=tuple(
            TrialResult(
                outcome=trial.outcome,
                answer=trial.answer,
                cause=trial.cause,
                reason=trial.reason or None,
                fix=trial.fix or None,
                blamed_tools=trial.blamed_tools,
                variant=variants[trial.key.variant],
            )
            for trial in result.trials
        ),
    )


def verify_result_of(verified: Verified, *, require_proofs: bool) -> VerifyResult:
    return VerifyResult(
        verdict=_VERDICTS[verified.exit_status(require_proofs=require_proofs)],
        target=verified.target,
        questions=tuple(
            VerifiedQuestion(
                file=each.question.file,
                id=each.question.id,
                question=each.question.prompt,
                expected=each.question.expected,
                derived=each.verification.derived,
                status=each.verification.status,
                reason=redact(each.verification.reason),
            )
            for each in verified.questions
        ),
    )


def comparison_of(comparison: analysis.Comparison) -> Comparison:
    return Comparison(
        difference=comparison.difference,
        interval=(comparison.interval[0], comparison.interval[1]),
        p_value=comparison.p_value,
        significant=comparison.significant,
        shared=len(comparison.pairs),
        questions_needed=comparison.questions_needed,
        warnings=comparison.warnings,
        _comparison=comparison,
    )
