"""The functions of `from mcp_qa_eval import …`. Whatever is here must keep working in every later release."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from mcp_qa_eval.analysis.comparison import Comparison as AnalysedComparison
from mcp_qa_eval.analysis.comparison import compare as compare_runs
from mcp_qa_eval.analysis.summary import Summary, summarise
from mcp_qa_eval.commands.report import open_run, revise
from mcp_qa_eval.commands.run import run_files
from mcp_qa_eval.commands.verify import verify_files
from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import wait_for
from mcp_qa_eval.core.errors import EvalError as EvalError
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.errors import OutageError as OutageError
from mcp_qa_eval.core.errors import SetupError as SetupError
from mcp_qa_eval.core.files import explaining_paths
from mcp_qa_eval.core.question import MatchKind
from mcp_qa_eval.core.run import Defence, Run
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.reports.files import write_comparison, write_report
from mcp_qa_eval.reports.json_report import comparison_json, summary_json
from mcp_qa_eval.results.run import QuestionResult as AnalysedQuestion
from mcp_qa_eval.results.verify import Verified
from mcp_qa_eval.runlog.storage import find_log, new_log_path

StrPath = str | os.PathLike[str]
Words = str | Sequence[str]
Share = float | str
"""0.9 or "90%"."""

Verdict = Literal["pass", "fail", "incomplete"]

_VERDICTS: dict[ExitStatus, Verdict] = {
    ExitStatus.PASSED: "pass",
    ExitStatus.FAILED: "fail",
    ExitStatus.UNMEASURED: "incomplete",
}


class VerifyOptions(TypedDict, total=False):
    target: Words | None
    image: Words | None
    compose: StrPath | None
    mcp_config: StrPath | None
    server: Words | None
    url: Words | None
    command: StrPath | None
    args: str | Sequence[StrPath] | None
    env: Mapping[str, str] | None
    transport: Literal["stdio", "http", "sse"] | None
    port: int | None
    path: str | None
    health_path: str | None
    no_docker: bool | None
    config: StrPath | None

    token: str | None
    header: Mapping[str, str] | None
    oauth: bool | None
    client_id: str | None
    client_secret: str | None
    issuer: str | None
    scope: Words | None
    ca_bundle: StrPath | None

    tool_timeout: float | None
    only: Words | None
    match: MatchKind | None
    concurrency: int | None


class RunOptions(VerifyOptions, total=False):
    allow_tool: Words | None
    allow_writes: bool | None
    describe: StrPath | None

    model: Words | None
    base_url: str | None
    no_model: bool | None
    effort: str | None
    max_tokens: int | None
    no_cache: bool | None
    judge: str | None

    system_prompt: StrPath | None
    max_steps: int | None
    max_result_chars: int | None
    defence: Defence | Sequence[Defence] | None
    each_defence: bool | None
    skills: StrPath | None

    repeat: int | None
    shard: str | tuple[int, int] | None
    budget: float | None
    no_verify: bool | None
    pin: bool | None
    log: StrPath | None
    resume: StrPath | None
    replay: StrPath | None

    min_score: Share | None
    baseline: StrPath | None
    max_drop: Share | None
    min_held_out: Share | None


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
    _summary: Summary = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The whole document that `--json` prints."""
        return summary_json(self._summary)

    def write(self, path: StrPath) -> None:
        """Write a report: .md, .html, .xml (JUnit) or .json."""
        write_report(self._summary, Path(path))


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
    _comparison: AnalysedComparison = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The whole document that `compare --json` prints."""
        return comparison_json(self._comparison)

    def write(self, path: StrPath) -> None:
        """Write a report: .md, .html or .json."""
        write_comparison(self._comparison, Path(path))


def run_result_of(summary: Summary) -> RunResult:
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


def _question_of(result: AnalysedQuestion, variants: list[str]) -> QuestionResult:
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


def comparison_of(comparison: AnalysedComparison) -> Comparison:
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


async def arun(*files: StrPath, **options: Unpack[RunOptions]) -> RunResult:
    """Start the target, have a model answer each question, and grade the answers.

    Raises `SetupError` before anything is spent. An outage gives the verdict `incomplete`.
    """
    with _redacting():
        settings = _with_absolute_log(_settings(options, RunOptions.__optional_keys__))
        return run_result_of(await run_files(_paths(files, "question file"), settings))


def run(*files: StrPath, **options: Unpack[RunOptions]) -> RunResult:
    """`arun`, blocking. It works inside a running event loop too, as in a notebook."""
    return wait_for(partial(arun, *files, **options))


async def averify(
    *files: StrPath, require_proofs: bool = False, **options: Unpack[VerifyOptions]
) -> VerifyResult:
    """Check the pinned answers against the live server, with no model."""
    with _redacting():
        settings = _settings(options, VerifyOptions.__optional_keys__)
        verified = await verify_files(_paths(files, "question file"), settings)
        return verify_result_of(verified, require_proofs=require_proofs)


def verify(*files: StrPath, require_proofs: bool = False, **options: Unpack[VerifyOptions]) -> VerifyResult:
    """`averify`, blocking. It works inside a running event loop too, as in a notebook."""
    return wait_for(partial(averify, *files, require_proofs=require_proofs, **options))


def load_run(*logs: StrPath, regrade: bool = False) -> RunResult:
    """A saved run: its log, `"last"`, or the logs of all its shards.

    With `regrade`, it is graded by the answers that its question files hold today.
    """
    run = open_run([find_log(path).absolute() for path in _paths(logs, "run log")])
    return run_result_of(summarise(revise(run, match=None, gate=None, reread=regrade)))


def compare(first: RunResult | StrPath, second: RunResult | StrPath) -> Comparison:
    """Test whether two runs really differ, on the questions that they share."""
    return comparison_of(compare_runs(_run_of(first), _run_of(second)))


def _run_of(given: RunResult | StrPath) -> Run:
    return given._summary.run if isinstance(given, RunResult) else open_run(_paths((given,), "run log"))


def _paths(given: tuple[object, ...], what: str) -> list[Path]:
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    if not paths or len(paths) < len(given):
        raise SetupError(f"Give the path of each {what} as an argument of its own. For a list, write *paths.")
    return paths


def _settings(options: Mapping[str, object], known: frozenset[str]) -> Settings:
    for name in options:
        if name not in known:
            raise SetupError(f"There is no keyword {name} here.{did_you_mean(name, known)}")
    return load_settings(**{name: _plain(value) for name, value in options.items()})


def _plain(value: object) -> object:
    match value:
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return dict(value)
        case list() | tuple():
            return tuple(map(_plain, value))
    return value


def _with_absolute_log(settings: Settings) -> Settings:
    """A result reads its transcripts from the log, and the caller may have changed folder by then."""
    if settings.resume:
        return settings.but(resume=str(find_log(settings.resume).absolute()))
    return settings.but(log=(settings.log or new_log_path()).absolute())


@contextmanager
def _redacting() -> Iterator[None]:
    """A traceback prints an error's message and its causes, and either may hold a credential."""
    try:
        with explaining_paths():
            yield
    except EvalError as error:
        error.args = (redact(str(error)),)
        raise error from None
