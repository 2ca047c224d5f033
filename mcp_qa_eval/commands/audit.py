"""Asks whether a question file is a good eval."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import mark_unfilled, read_one_file
from mcp_qa_eval.config.settings import DEFAULT_MODEL, Settings
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.variables import fill
from mcp_qa_eval.lint.questions import audit_calls, audit_guessing, audit_wording, rests_on_its_answer
from mcp_qa_eval.lint.replays import LIVE_RULES, audit_server
from mcp_qa_eval.lint.rules import AUDIT, Collector
from mcp_qa_eval.models.api_model import open_models
from mcp_qa_eval.models.routes import has_credentials
from mcp_qa_eval.proofs.lockfile import Lock, load_lock, wording
from mcp_qa_eval.results.findings import AuditResult
from mcp_qa_eval.runlog.storage import recent_runs
from mcp_qa_eval.runner.servers import open_toolbox

log = logging.getLogger(__name__)


async def audit_file(name: str | Path, settings: Settings, *, strict: bool = False) -> AuditResult:
    file = read_one_file(name)
    if all(question.unscorable for question in file.questions):
        raise SetupError(f"{file.name} has no question that can be scored. `validate` says why.")
    lock = load_lock(file.path)
    target = _target(file, lock, settings)
    variables = target.variables if target else settings.var
    if not (questions := [each for each in mark_unfilled(file.questions, variables) if not each.unscorable]):
        raise SetupError(f"{file.name} has no question that can be scored with these variables.")
    worded = [fill(question, variables) for question in questions]
    match, concurrency = settings.default_match, settings.concurrency

    found = Collector(AUDIT)
    found.checked(*AUDIT)  # Unlike lint's, each of these rules says so when it is skipped.
    found.measured["questions"] = len(questions)
    audit_wording(worded, found)
    for question, calls in sorted(_recorded_passes(questions, lock), key=lambda each: each[1]):
        audit_calls(question, found, passed_with=calls)
    # The models are opened first, so that a fault in their set-up is found before anything is started.
    async with open_models(_model_names(settings), settings) as models:
        if target:
            log.info("Reading from %s, twice.", target.name)
            await audit_server(
                questions,
                lock,
                partial(open_toolbox, target, settings),
                found,
                match=match,
                ignore=target.lock_ignore,
            )
        else:
            for rule in LIVE_RULES:
                found.skip(rule, None, "no target was given")
        for model_name, model in models.items():
            log.info("Asking %s %s with no tools.", model_name, count(len(questions), "question"))
            await audit_guessing(worded, model_name, model, found, match=match, concurrency=concurrency)
    if not models:
        why = "--no-model is set" if settings.no_model else "set ANTHROPIC_API_KEY, or give --model"
        found.skip("no-tools-needed", None, f"it needs a model; {why}")
    return found.result(AuditResult, target.name if target else None, file=file.name, strict=strict)


def _recorded_passes(questions: Sequence[Question], lock: Lock | None) -> Iterator[tuple[Question, int]]:
    """How many calls an agent passed with: in the lock, and in this folder's recent runs."""
    asked = {(each.prompt, each.expected): each for each in filter(rests_on_its_answer, questions)}
    for question in asked.values():
        entry = lock.questions.get(question.identity) if lock else None
        if entry and entry.question == wording(question.prompt):
            yield question, len(entry.calls)
    for run in recent_runs():
        known = [asked.get((each.prompt, each.expected)) for each in run.header.questions]
        for graded in run.trials() if any(known) else ():
            same, variant = known[graded.key.question], run.header.variants[graded.key.variant]
            if same and graded.outcome == "pass" and variant.uses_model:
                yield same, len(list(graded.trial.exchanges))


def _target(file: QuestionFile, lock: Lock | None, settings: Settings) -> Target | None:
    """A file with nothing to replay can be audited for its wording alone."""
    has_evidence = lock or any(question.proof for question in file.questions)
    return one_target(settings, [file]) if has_evidence or file.target or settings.gives_target else None


def _model_names(settings: Settings) -> tuple[str, ...]:
    if settings.no_model:
        return ()
    return tuple(dict.fromkeys(settings.model)) or ((DEFAULT_MODEL,) if has_credentials(settings) else ())
