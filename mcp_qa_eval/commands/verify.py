"""Checks pinned answers against the live server, with no model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import read_questions
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import gather
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Verification
from mcp_qa_eval.proofs.lockfile import Lock, load_lock
from mcp_qa_eval.proofs.verification import verify
from mcp_qa_eval.results.verify import Verified, VerifiedQuestion
from mcp_qa_eval.runner.servers import open_toolbox
from mcp_qa_eval.suite.writing import rewrite_answers

Locks = Mapping[str, Lock | None]
"""By the question file's name."""


def load_locks(files: Sequence[QuestionFile]) -> Locks:
    return {file.name: load_lock(file.path) for file in files}


async def verify_each(
    questions: Sequence[Question], toolbox: Toolbox, locks: Locks, settings: Settings
) -> list[Verification]:
    match = settings.default_match
    return await gather(
        questions,
        lambda question: verify(question, toolbox, match=match, lock=locks[question.file]),
        settings.concurrency,
    )


async def verify_files(names: Sequence[str | Path], settings: Settings) -> Verified:
    files, chosen = read_questions(names, settings.only)
    # A case that only has checks pins no answer that could go stale.
    questions = [question for question in chosen if question.expected is not None or question.unscorable]
    target = one_target(settings, files)
    locks = load_locks(files)
    outage = None
    try:
        async with open_toolbox(target, settings) as toolbox:
            found = await verify_each(questions, toolbox, locks, settings)
    except ServerError as error:
        outage = str(error)
        found = [Verification(status="error", reason=outage)] * len(questions)
    return Verified(target.name, tuple(files), tuple(map(VerifiedQuestion, questions, found)), outage)


def update_answers(verified: Verified) -> Verified:
    """Pin what was derived, in the files and in what is returned."""
    for file in verified.files:
        answers = {
            each.question.id: each.verification.derived or ""
            for each in verified.questions
            if each.updatable and each.question.file == file.name
        }
        if answers:
            rewrite_answers(file.path, answers)
    return replace(verified, questions=tuple(map(_updated, verified.questions)))


def _updated(each: VerifiedQuestion) -> VerifiedQuestion:
    if not each.updatable:
        return each
    # A lock still holds the old answer's evidence.
    status = "holds" if each.verification.by == "proof" else "unproven"
    found = each.verification.but(status=status, reason=f"updated from {each.question.expected}")
    return VerifiedQuestion(each.question.but(expected=found.derived), found)
