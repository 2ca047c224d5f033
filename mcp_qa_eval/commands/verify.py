"""Checks pinned answers against the live server, with no model."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Literal

import anyio

from mcp_qa_eval.client.outages import WorkingReads
from mcp_qa_eval.client.wrappers import Recorder, Wrapper
from mcp_qa_eval.commands.gating import earlier_sizes
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import mark_unfilled, read_files, select_questions
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import gather
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult, call_text
from mcp_qa_eval.core.trial import ListSizes, Verification
from mcp_qa_eval.core.variables import fill, filled, without_secrets
from mcp_qa_eval.proofs.lockfile import Lock, load_lock
from mcp_qa_eval.proofs.sizes import locked_sizes, size_changes, sizes_of
from mcp_qa_eval.proofs.verification import verify
from mcp_qa_eval.results.listings import VerifiedQuestion, VerifyResult
from mcp_qa_eval.runner.servers import open_toolbox
from mcp_qa_eval.suite.variables import why_unfilled
from mcp_qa_eval.suite.writing import rewrite_answers

Locks = Mapping[str, Lock | None]
"""By the question file's name."""

_TRIES = 3
_PAUSE = 0.2
_CHANGES_SHOWN = 2


def load_locks(files: Sequence[QuestionFile]) -> Locks:
    return {file.name: load_lock(file.path) for file in files}


def working_reads(locks: Locks, target: Target, seen: Iterable[ToolCall] = ()) -> WorkingReads:
    locked = [
        ToolCall(name=call.tool, arguments=filled(call.arguments, target.variables))
        for lock in filter(None, locks.values())
        for call in lock.calls.values()
    ]
    return (
        WorkingReads(seen, in_earlier_builds=locked) if target.throwaway else WorkingReads([*seen, *locked])
    )


class _TriedThrice(Wrapper):
    """So that a call which is called broken has failed more than once."""

    async def call(self, call: ToolCall) -> ToolResult:
        result = await self.inner.call(call)
        while result.failed and (tries := result.retries + 1) < _TRIES:
            await anyio.sleep(_PAUSE)
            result = await self.inner.call(call)
            result = result.but(retries=result.retries + tries)
        return result


async def verify_each(
    questions: Sequence[Question],
    toolbox: Toolbox,
    locks: Locks,
    settings: Settings,
    target: Target,
    earlier: Callable[[], ListSizes],
) -> list[Verification]:
    """An outage is the `error` of the question that met it. `earlier` is read only to explain a failure."""
    reader = _TriedThrice(toolbox) if target.throwaway else toolbox

    @cache
    def known_sizes() -> ListSizes:
        locked = map(locked_sizes, filter(None, locks.values()))
        return {call: sizes for known in (*locked, earlier()) for call, sizes in known.items()}

    async def check(question: Question) -> Verification:
        if why := why_unfilled(question, target.variables):
            return Verification(status="unproven", reason=why)
        recorder = Recorder(reader)
        try:
            found = await verify(
                question,
                recorder,
                match=settings.default_match,
                lock=locks[question.file],
                ignore=target.lock_ignore,
                throwaway=target.throwaway,
            )
        except ServerError as error:
            by: Literal["proof", "lock"] = "proof" if question.proof else "lock"
            found = Verification(
                status="error", by=by, reason=str(error), exchanges=tuple(recorder.exchanges)
            )
        if found.is_refuted:
            found = found.but(reason=_explained(found, known_sizes(), throwaway=target.throwaway))
        retries = Counter(made.call.name for made in recorder.exchanges for _ in range(made.result.retries))
        sizes = sizes_of(recorder.exchanges) if found.status == "holds" else {}
        return found.but(retries=dict(retries), sizes=sizes)

    return await gather(questions, check, settings.concurrency)


def _explained(found: Verification, earlier: ListSizes, *, throwaway: bool) -> str:
    """The reason, between what changed and whose change it may be."""
    changes = list(islice(size_changes(found.exchanges, earlier), _CHANGES_SHOWN))
    sentences = [*changes, found.reason]
    if found.status == "broken" and not changes and found.exchanges and found.exchanges[-1].succeeded:
        sentences.append(f"Its last call was {call_text(found.exchanges[-1].call, 100)}")
    if found.status == "broken" or throwaway:
        sentences.append(
            "Either the server or the proof changed"
            if found.by == "proof"
            else "The server changed since it was pinned"
        )
    if len(sentences) == 1:
        return found.reason
    return " ".join(each if each.endswith((".", "?")) else f"{each}." for each in sentences)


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
    questions = [question for question in chosen if question.has_answer or question.unscorable]
    target = one_target(settings, files)
    return VerifyPlan(settings, files, mark_unfilled(questions, target.variables), target, load_locks(files))


async def verify_files(
    names: Sequence[str | Path], settings: Settings, *, require_proofs: bool = False
) -> VerifyResult:
    return await verify_plan(plan_verify(read_files(names), settings), require_proofs=require_proofs)


async def verify_plan(plan: VerifyPlan, *, require_proofs: bool) -> VerifyResult:
    outage, variables = None, plan.target.variables
    try:
        working = working_reads(plan.locks, plan.target)
        earlier = partial(earlier_sizes, plan.target.name, plan.settings.baseline)
        async with open_toolbox(plan.target, plan.settings, working=working) as toolbox:
            variables = toolbox.server.variables
            found = await verify_each(
                plan.questions, toolbox, plan.locks, plan.settings, plan.target, earlier
            )
    except ServerError as error:
        outage = str(error)
        found = [Verification(status="error", reason=outage)] * len(plan.questions)
    variables = without_secrets(variables)
    questions = tuple(map(VerifiedQuestion, (fill(each, variables) for each in plan.questions), found))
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
