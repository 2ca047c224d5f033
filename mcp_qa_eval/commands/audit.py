"""Asks whether a question file is a good eval."""

import logging
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import read_questions
from mcp_qa_eval.config.settings import DEFAULT_MODEL, Settings
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.text import count
from mcp_qa_eval.lint.audit_findings import Audit, Note, Skipped
from mcp_qa_eval.lint.questions import audit_guessing, audit_wording
from mcp_qa_eval.lint.replays import LIVE_RULES, audit_server
from mcp_qa_eval.models.api_model import open_model
from mcp_qa_eval.models.routes import has_credentials
from mcp_qa_eval.proofs.lockfile import Lock, load_lock
from mcp_qa_eval.runner.servers import open_toolbox

log = logging.getLogger(__name__)


async def audit_file(name: str | Path, settings: Settings) -> Audit:
    (file, *others), questions = read_questions([name])
    if others:
        raise SetupError(f"{name} holds {len(others) + 1} question files. Audit one at a time.")
    if not (questions := [question for question in questions if not question.unscorable]):
        raise SetupError(f"{file.name} has no question that can be scored. `validate` says why.")
    lock = load_lock(file.path)
    target = _target(file, lock, settings)
    match = settings.default_match
    notes: list[Note] = list(audit_wording(questions))
    async with AsyncExitStack() as stack:
        # Opened first, so that a fault in their set-up is found before anything is started.
        models = {
            model: await stack.enter_async_context(
                open_model(model, settings, concurrency=settings.concurrency)
            )
            for model in _model_names(settings)
        }
        if target:
            log.info("Reading from %s, twice.", target.name)
            notes += await audit_server(questions, lock, partial(open_toolbox, target, settings), match=match)
        else:
            notes += (Skipped(rule, "no target was given") for rule in LIVE_RULES)
        for model_name, model in models.items():
            log.info("Asking %s %s with no tools.", model_name, count(len(questions), "question"))
            notes += await audit_guessing(
                questions, model_name, model, match=match, concurrency=settings.concurrency
            )
    if not models:
        why = "--no-model is set" if settings.no_model else "set ANTHROPIC_API_KEY, or give --model"
        notes.append(Skipped("no-tools-needed", f"it needs a model; {why}"))
    return Audit(file.name, target.name if target else None, len(questions), tuple(notes))


def _target(file: QuestionFile, lock: Lock | None, settings: Settings) -> Target | None:
    """A file with nothing to replay can be audited for its wording alone."""
    has_evidence = lock or any(question.proof for question in file.questions)
    return one_target(settings, [file]) if has_evidence or file.target or settings.gives_target else None


def _model_names(settings: Settings) -> tuple[str, ...]:
    if settings.no_model:
        return ()
    return tuple(dict.fromkeys(settings.model)) or ((DEFAULT_MODEL,) if has_credentials(settings) else ())
