"""What each layer of the gate does, and how its result reads on the checklist."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.commands.lint import lint_server, lint_skills
from mcp_qa_eval.commands.run import Progress, run_files
from mcp_qa_eval.commands.verify import verify_files
from mcp_qa_eval.config.settings import CONFIG_FILE, Settings
from mcp_qa_eval.core.errors import ExitStatus, ServerError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.lint.report import LintReport
from mcp_qa_eval.reports.wording import cost_text, findings, score_text, subject
from mcp_qa_eval.results.gate import Outcome
from mcp_qa_eval.results.run import QuestionResult
from mcp_qa_eval.results.verify import VerifiedQuestion
from mcp_qa_eval.targets.process import output_of


def _command(*words: str | Path) -> str:
    return shlex.join(["mcp-qa-eval", *map(str, words)])


def _on(settings: Settings, *words: str | Path) -> str:
    """Other options are left out, since they may hold a secret."""
    config = ["--config", str(settings.config)] if settings.config not in (None, CONFIG_FILE) else []
    return _command(*words, *(word for name in settings.target for word in ("--target", name)), *config)


async def tests(words: Sequence[str], folder: Path) -> Outcome:
    command = shlex.join(words)
    try:
        await output_of(command, words, folder)
    except ServerError as error:
        summary, *printed = str(error).split("\n  ")
        return Outcome(ExitStatus.FAILED, summary, printed, command)
    return Outcome(ExitStatus.PASSED, f"{command} ended with status 0.")


async def lint(settings: Settings, files: Sequence[QuestionFile]) -> Outcome:
    report = await lint_server(settings, files)
    if files and report.target == files[0].target:
        settings = settings.but(target=(report.target,))
    return _linted(report, _on(settings, "lint"))


async def skills(folder: Path, settings: Settings) -> Outcome:
    return _linted(lint_skills(folder, settings), _on(settings.but(target=()), "lint", folder))


def _linted(report: LintReport, look: str) -> Outcome:
    if report.outage:
        return Outcome(report.exit_status, report.outage)
    errors = [
        f"{found.rule}, {found.subject}: {found.message} Fix: {found.fix}"
        for found in report.findings
        if found.severity == "error"
    ]
    status = report.exit_status if report.passed or report.findings else None
    return Outcome(status, f"{report.target}: {report.summary}", errors, look if report.findings else None)


async def verify(names: Sequence[str], settings: Settings, require_proofs: bool) -> Outcome:
    verified = await verify_files(names, settings)
    status = verified.exit_status(require_proofs=require_proofs)
    if verified.outage:
        return Outcome(status, verified.outage)
    holds, stale, unproven, errors = map(verified.having, ("holds", "stale", "unproven", "error"))
    if status is ExitStatus.PASSED and not holds:
        return Outcome(None, "Nothing was checked: no answer is backed by a proof or a lock.")
    failed = [*errors, *stale, *(unproven if require_proofs else ())]
    return Outcome(
        status,
        f"{verified.target}: {verified.tally}.",
        [_unverified(each) for each in failed],
        _on(settings, "verify", *names) if failed else None,
    )


def _unverified(each: VerifiedQuestion) -> str:
    question, found = each.question, each.verification
    why = found.reason
    if found.status == "stale" and found.derived is not None:
        why = f'pinned "{shorten(question.expected or "")}", and now "{shorten(found.derived)}".'
    return f"{question.file}:{question.line}, {question.id}: {found.status}: {why}"


async def run(names: Sequence[str], settings: Settings, progress: Progress | None) -> Outcome:
    summary = await run_files(names, settings, progress=progress)
    totals, passed = summary.totals, summary.exit_status is ExitStatus.PASSED
    sentences = [f"{subject(summary)}: {totals.passed:,} of {count(totals.planned, 'case')} passed."]
    if summary.model:
        sentences = [f"{subject(summary)}: {score_text(totals)}.", *(gate.reason for gate in summary.gates)]
        sentences.append(f"Cost: {cost_text(totals.cost)}.")
    tried = [
        result for result in summary.questions if result.status != "pass" and (result.trials or result.stale)
    ]
    details = [*filter(None, [summary.run.stopped]), *map(_failure, tried)]
    return Outcome(
        summary.exit_status,
        " ".join(sentences),
        () if passed else details,
        _command("report", summary.run.path) if details else None,
        summary.run.path,
    )


def _failure(result: QuestionResult) -> str:
    question = result.question
    found = " ".join(f"{label}: {text}" for label, text in findings(result))
    return f"{question.file}:{question.line}, {question.id}. {found}"
