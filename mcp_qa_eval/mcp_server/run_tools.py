"""The tools that make a run, and explain one."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from mcp_qa_eval.commands.report import report_run
from mcp_qa_eval.commands.run import run_files
from mcp_qa_eval.commands.validate import validate_files
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.core.tools import call_text
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.mcp_server.access import Access, Folder
from mcp_qa_eval.mcp_server.check_tools import Files, Only, TargetName
from mcp_qa_eval.mcp_server.toolset import PAGE, READS_FILES, SPENDS, Cursor, Limit, Page, Selection, Tool
from mcp_qa_eval.reports.wording import findings, shown_answer
from mcp_qa_eval.results.questions import Cost, QuestionResult, Status
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.storage import recent_logs

_MOST_NOTES = 10
_MOST_CALLS = 20
# A client asks for a whole new run, which adds a log and changes nothing else.
_NEVER = {"allow_writes": False, "pin": False, "log": None, "resume": None, "replay": None, "shard": (1, 1)}


class Call(Frozen):
    call: str
    result: str
    is_error: bool


class Failure(Selection):
    file: str
    id: str
    status: Status
    question: str
    expected: str | None = None
    answer: str
    findings: list[str]
    calls: list[Call] | None = None


class RunReport(Selection):
    verdict: Literal["pass", "fail", "incomplete"]
    reason: str
    log: str
    target: str
    model: str | None = None
    planned: int
    passed: int
    failed: int
    errors: int
    stale: int
    broken: int
    unscorable: int
    score: float | None = None
    interval: list[float] | None = None
    dollars: float | None = None
    notes: list[str]
    failures: list[Failure]
    next_cursor: str | None = None


async def run_questions(
    access: Access,
    files: Files,
    target: TargetName = None,
    only: Only = None,
    repeat: Annotated[
        int | None, Field(ge=1, le=20, description="Trials for each question. Default: the config's, or 1.")
    ] = None,
    no_model: Annotated[bool, Field(description="Spend nothing: answer by the proofs alone.")] = False,
) -> RunReport:
    """Have a model answer the questions on the target, grade it, and save a run log. This spends money, from
    the budget that list_targets shows. With no budget, the questions' proofs answer and no model is measured.
    Scripted cases never need a model. For more failures, pass log and next_cursor to explain_run."""
    paths = access.folder.question_files(files)
    read = validate_files(paths).files
    settings = access.targets.settings_for(target, read)
    settings = settings.but(only=tuple(only or ()), repeat=repeat or settings.repeat, **_NEVER)
    _confine(settings, read, access.folder)
    if access.budget and not (no_model or settings.no_model):
        summary = await access.budget.run(paths, settings)
        note = f"${access.budget.left:.4f} of the budget is left."
    else:
        summary = await run_files(paths, settings.ungated().without_a_model().but(judge=None))
        note = "Nothing was spent." if access.budget else "To use a model, start this server with --budget."
    report = _report(summary, Page(PAGE, ""))
    return report.but(notes=[*report.notes, note])


def _confine(settings: Settings, files: Sequence[QuestionFile], folder: Folder) -> None:
    """Whatever a run opens besides its question files."""
    folder.check_log_home()
    for path in filter(None, (settings.describe, settings.system_prompt)):
        folder.confine(path)
    for file in files:
        if any(question.skill or (question.intent and question.intent.skills) for question in file.questions):
            folder.skills(settings.skills or file.path.parent / "skills")
    if settings.baseline == "last":
        for path in recent_logs():
            folder.confine(path)
    elif settings.baseline and settings.baseline != "first":
        folder.run_logs(settings.baseline)


def explain_run(
    access: Access,
    run: Annotated[
        str, Field(min_length=1, description="A run log, a folder of its shards' logs, or last.")
    ] = "last",
    question: Annotated[
        str | None, Field(description="One question's id, to see the calls of its worst trial too.")
    ] = None,
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> RunReport:
    """Explain a saved run as it was recorded: its verdict and score and, for each question that did not pass,
    the cause and what to fix in the server. It runs nothing and costs nothing."""
    # Not regraded, since that would open whichever question files the log names.
    return _report(report_run(access.folder.run_logs(run)), Page(limit, cursor), question)


def _report(summary: RunResult, page: Page, question: str | None = None) -> RunReport:
    chosen = _named(summary, question) if question else [q for q in summary.questions if q.status != "pass"]
    failures = [
        Failure.of(
            result,
            answer=shown_answer(result),
            findings=[f"{label}: {text}" for label, text in islice(findings(result), _MOST_NOTES)],
            calls=_calls(summary, result) if question else None,
        )
        for result in page.take(chosen)
    ]
    return RunReport.of(
        summary,
        log=str(summary.log),
        dollars=Cost.total([summary.cost, summary.judge_cost]).dollars,
        notes=_notes(summary),
        failures=failures,
        next_cursor=page.next_cursor,
    )


def _notes(summary: RunResult) -> list[str]:
    """Not the summary's own, whose advice is for the command line."""
    notes = [] if summary.model else ["No model took part, so this is not a model's score."]
    if summary.run.stopped:
        notes.append(f"The run stopped early: {summary.run.stopped}")
    if summary.run.header.is_shard:
        notes.append("This is only one shard of a run. Give the folder that holds all their logs.")
    return [*notes, *(gate.reason for gate in summary.gates), *summary.warnings][:_MOST_NOTES]


def _named(summary: RunResult, name: str) -> list[QuestionResult]:
    if found := [result for result in summary.questions if name in (result.label, result.id)]:
        return found
    labels = [result.label for result in summary.questions]
    raise SetupError(
        f"The run has no question {shorten(name)}.{did_you_mean(name, labels)} "
        f"The ids are: {shorten(', '.join(labels), 600)}"
    )


def _calls(summary: RunResult, result: QuestionResult) -> list[Call]:
    worst = min(result.trials, key=lambda trial: ("fail", "error", "pass").index(trial.outcome), default=None)
    graded = summary.run.trial(worst.key) if worst else None
    return [
        Call(call=call_text(made.call), result=made.result.text, is_error=made.result.failed)
        for made in islice(graded.trial.exchanges if graded else (), _MOST_CALLS)
    ]


TOOLS = [Tool(run_questions, SPENDS), Tool(explain_run, READS_FILES)]
