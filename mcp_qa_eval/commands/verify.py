"""Checks pinned answers against the live server, with no model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mcp_qa_eval.client.outages import WorkingReads
from mcp_qa_eval.client.wrappers import Recorder
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import read_files, select_questions
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import gather
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.tools import Toolbox, ToolCall
from mcp_qa_eval.core.trial import Verification
from mcp_qa_eval.proofs.lockfile import Lock, load_lock
from mcp_qa_eval.proofs.verification import verify
from mcp_qa_eval.results.listings import VerifiedQuestion, VerifyResult
from mcp_qa_eval.runner.servers import open_toolbox
from mcp_qa_eval.suite.writing import rewrite_answers

Locks = Mapping[str, Lock | None]
"""By the question file's name."""


def load_locks(files: Sequence[QuestionFile]) -> Locks:
    return {file.name: load_lock(file.path) for file in files}


def locked_calls(locks: Locks) -> Iterator[ToolCall]:
    for lock in filter(None, locks.values()):
        yield from (ToolCall(name=call.tool, arguments=call.arguments) for call in lock.calls.values())


async def verify_each(
    questions: Sequence[Question], toolbox: Toolbox, locks: Locks, settings: Settings, target: Target
) -> list[Verification]:
    """An outage is the `error` of the question that met it."""

    async def check(question: Question) -> Verification:
        recorder, lock = Recorder(toolbox), locks[question.file]
        try:
            found = await verify(
                question, recorder, match=settings.default_match, lock=lock, ignore=target.lock_ignore
            )
        except ServerError as error:
            by: Literal["proof", "lock"] = "proof" if question.proof else "lock"
            found = Verification(
                status="error", by=by, reason=str(error), exchanges=tuple(recorder.exchanges)
            )
        retries = Counter(made.call.name for made in recorder.exchanges for _ in range(made.result.retries))
        return found.but(retries=dict(retries))

    return await gather(questions, check, settings.concurrency)


@dataclass(frozen=True)
class VerifyPlan:
    settings: Settings
    files: Sequence[QuestionFile]
    questions: Sequence[Question]
    target: Target
    locks: Locks


def plan_verify(files: Sequence[QuestionFile], settings: Settings) -> VerifyPlan:
    chosen = select_questions(files, settings.only)
    # A case that only has checks pins no answer that could go stale.
    questions = [question for question in chosen if question.expected is not None or question.unscorable]
    return VerifyPlan(settings, files, questions, one_target(settings, files), load_locks(files))


async def verify_files(
    names: Sequence[str | Path], settings: Settings, *, require_proofs: bool = False
) -> VerifyResult:
    return await verify_plan(plan_verify(read_files(names), settings), require_proofs=require_proofs)


async def verify_plan(plan: VerifyPlan, *, require_proofs: bool) -> VerifyResult:
    outage = None
    try:
        working = WorkingReads.of(locked_calls(plan.locks))
        async with open_toolbox(plan.target, plan.settings, working=working) as toolbox:
            found = await verify_each(plan.questions, toolbox, plan.locks, plan.settings, plan.target)
    except ServerError as error:
        outage = str(error)
        found = [Verification(status="error", reason=outage)] * len(plan.questions)
    questions = tuple(map(VerifiedQuestion, plan.questions, found))
    return VerifyResult(plan.target.name, tuple(plan.files), questions, require_proofs, outage)


def update_answers(verified: VerifyResult) -> VerifyResult:
    """Pin what was derived, in the files and in what is returned."""
    for file in verified.files:
        answers = {
            each.id: each.derived or ""
            for each in verified.questions
            if each.updatable and each.file == file.name
        }
        if answers:
            rewrite_answers(file.path, answers)
    return replace(verified, questions=tuple(map(_updated, verified.questions)))


def _updated(each: VerifiedQuestion) -> VerifiedQuestion:
    if not each.updatable:
        return each
    # A lock still holds the old answer's evidence.
    status = "holds" if each.verification.by == "proof" else "unproven"
    found = each.verification.but(status=status, reason=f"updated from {each.expected}")
    return VerifiedQuestion(each.case.but(expected=found.derived), found)
