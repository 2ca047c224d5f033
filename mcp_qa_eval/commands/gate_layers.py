"""What each layer of the gate does, and how its result reads on the checklist."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcp_qa_eval.commands.lint import lint_skills
from mcp_qa_eval.commands.plan import Plan
from mcp_qa_eval.commands.run import Progress, run_plan
from mcp_qa_eval.commands.verify import VerifyPlan, verify_plan
from mcp_qa_eval.config.settings import CONFIG_FILE, Settings
from mcp_qa_eval.core.baseline import Contract
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import CommandError, ExitStatus
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.lint.rules import LintOptions
from mcp_qa_eval.lint.server import check_baseline_alone, check_server
from mcp_qa_eval.reports.changes import a_few, change_text, contract_facts, regressions
from mcp_qa_eval.reports.sections import gate_facts
from mcp_qa_eval.reports.wording import cost_text, findings, score_text, subject
from mcp_qa_eval.results.findings import LintResult
from mcp_qa_eval.results.gate import LayerResult
from mcp_qa_eval.results.listings import VerifiedQuestion
from mcp_qa_eval.results.questions import QuestionResult
from mcp_qa_eval.targets.process import output_of


def _command(*words: str | Path) -> str:
    return shlex.join(["mcp-qa-eval", *map(str, words)])


def _command_with(settings: Settings, *words: str | Path) -> str:
    """Other options are left out, since they may hold a secret."""
    config = ["--config", str(settings.config)] if settings.config not in (None, CONFIG_FILE) else []
    return _command(*words, *(word for name in settings.target for word in ("--target", name)), *config)


async def tests(words: Sequence[str], folder: Path) -> LayerResult:
    command = shlex.join(words)
    try:
        await output_of(command, words, folder)
    except CommandError as error:
        return LayerResult(ExitStatus.FAILED, error.cause, error.last_lines, command)
    return LayerResult(ExitStatus.PASSED, f"{command} ended with status 0.")


async def lint(
    target: Target, options: LintOptions, settings: Settings, baseline: Contract | str | None
) -> LayerResult:
    result = await check_server(target, options, timeout=settings.tool_timeout, baseline=baseline)
    layer = _linted(result, _lint_command(settings))
    return replace(layer, summary=f"{layer.summary} {baseline}") if isinstance(baseline, str) else layer


async def contract(
    targets: Sequence[Target], options: LintOptions, settings: Settings, baseline: Contract
) -> LayerResult:
    """The lint layer, where only a baseline asks for it."""
    for target in targets:
        result = await check_baseline_alone(target, options, timeout=settings.tool_timeout, baseline=baseline)
        if result.errors:
            break
    return _linted(result, _lint_command(settings))


def _lint_command(settings: Settings) -> str:
    baseline = ["--baseline", settings.baseline] if settings.baseline and settings.baseline != "first" else []
    return _command_with(settings, "lint", *baseline)


async def skills(folder: Path, settings: Settings) -> LayerResult:
    return _linted(lint_skills(folder, settings), _command_with(settings.but(target=()), "lint", folder))


def _linted(result: LintResult, look: str) -> LayerResult:
    if result.outage:
        return LayerResult(result.exit_status, result.outage)
    errors = [f"{each.rule}, {each.subject}: {each.message} Fix: {each.fix}" for each in result.errors]
    status = result.exit_status if result.passed or result.findings else None
    changes = [f"Changed: {change_text(each)}" for each in result.contract.changes]
    summary = f"{result.target}: {result.summary}"
    news = list(contract_facts(result.contract))
    return LayerResult(
        status, summary, errors + changes, look if result.findings or changes else None, news=news
    )


async def verify(plan: VerifyPlan, names: Sequence[str], require_proofs: bool) -> LayerResult:
    result = await verify_plan(plan, require_proofs=require_proofs)
    if result.outages:
        return LayerResult(result.exit_status, result.outages[0])
    shown = [*result.failures, *(each for each in result.changed if not require_proofs)]
    kinds = {"Broken": result.having("broken"), "Stale": result.having("stale"), "Changed": result.changed}
    return LayerResult(
        result.exit_status,
        f"{result.target}: {result.summary}",
        [_unverified(each) for each in shown],
        _command_with(plan.settings, "verify", *names) if shown else None,
        news=[
            fact
            for label, some in kinds.items()
            for fact in a_few(label, [f"Question {each.id}: {each.reason}" for each in some])
        ],
    )


def _unverified(each: VerifiedQuestion) -> str:
    why = each.reason
    if each.status == "stale" and each.derived is not None:
        why = f'pinned "{shorten(each.expected or "")}", and now "{shorten(each.derived)}": {why}'
    status = "changed" if each.verification.is_in_doubt else each.status
    return f"{each.file}:{each.case.line}, {each.id}: {status}: {why}"


async def run(plan: Plan, progress: Progress | None) -> LayerResult:
    result = await run_plan(plan, progress=progress)
    sentences = [f"{subject(result)}: {result.passed:,} of {count(result.planned, 'case')} passed."]
    if result.model:
        sentences = [f"{subject(result)}: {score_text(result)}."]
        sentences += [f"The locked evidence of {count(result.changed, 'question')} changed."] * bool(
            result.changed
        )
        sentences.append(f"Cost: {cost_text(result.cost)}.")
    tried = [
        each
        for each in result.questions
        if each.status != "pass" and (each.trials or each.refuted or each.unverified)
    ]
    failures = [*filter(None, [result.run.stopped]), *map(_failure, tried)]
    # The lint layer has told of the contract, unless the baseline is in this very run.
    is_first = plan.header.is_gated_on_first
    news = [fact for fact in regressions(result) if is_first or fact.label != "Contract"]
    details = [f"{label}: {text}" for label, text in news if label not in ("Broken", "Stale")]
    details += [text for _, text in gate_facts(result)]
    status = result.exit_status
    if is_first and not status and any(diff.breaks for diff in result.contract):
        status = ExitStatus.FAILED
    return LayerResult(
        status,
        " ".join(sentences),
        details if result.verdict == "pass" else details + failures,
        _command("report", result.log) if news or failures else None,
        result.log,
        news=news,
    )


def _failure(result: QuestionResult) -> str:
    found = " ".join(f"{label}: {text}" for label, text in findings(result))
    return f"{result.file}:{result.case.line}, {result.id}. {found}"
