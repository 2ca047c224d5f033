"""The audit's rules that need the server: it is started twice, and each proof or lock is replayed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import anyio

from mcp_qa_eval.client.wrappers import Recorder
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Before, Called, Match, Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange, Server, Toolbox, ToolCall, ToolResult, matches_any
from mcp_qa_eval.core.trial import Derivation, Verification
from mcp_qa_eval.lint.arguments import sample_arguments
from mcp_qa_eval.lint.contract import may_write
from mcp_qa_eval.lint.questions import audit_calls, audit_tool_names
from mcp_qa_eval.lint.rules import Collector
from mcp_qa_eval.lint.side_effects import Watcher
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.evidence import key_of, leaves
from mcp_qa_eval.proofs.lockfile import Lock
from mcp_qa_eval.proofs.soundness import needed_calls, unsoundness
from mcp_qa_eval.proofs.verification import verify

READ_WRITES = "read-only-writes"
REPLAY_RULES = ("one-call", "unsound-proof", "unstable-proof", "stale-answer")

LIVE_RULES = (*REPLAY_RULES, "tool-in-question", "unreached-tool", READ_WRITES)
PAUSE = 1.1
"""Long enough for a clock that shows whole seconds to move."""

_UNREACHED = "unreached-tool"


@dataclass(frozen=True)
class Replay:
    verification: Verification
    exchanges: list[Exchange]
    derivation: Derivation | None = None
    """Of a proof that gave a value."""

    @property
    def outcome(self) -> str:
        if self.verification.derived is not None:
            return f'"{shorten(self.verification.derived)}"'
        if self.verification.status == "holds":
            return "the pinned evidence"
        return f"no answer ({self.verification.reason})"


async def replay(
    question: Question, toolbox: Toolbox, lock: Lock | None, match: Match, ignore: Sequence[str]
) -> Replay | ServerError:
    """An outage is returned, since it spoils only this question's rules."""
    recorder = Recorder(toolbox)
    try:
        verification = await verify(
            question, recorder, match=match, lock=None if question.proof else lock, ignore=ignore
        )
    except ServerError as error:
        return error
    if not question.proof or verification.derived is None:
        return Replay(verification, recorder.exchanges)
    playback = _Playback(toolbox.server, iter(recorder.exchanges))
    return Replay(verification, recorder.exchanges, await derive(question.proof, playback))


@dataclass(frozen=True)
class _Playback:
    """So that a proof's steps can be looked at with no further call, which might change the server."""

    server: Server
    recorded: Iterator[Exchange]

    async def call(self, call: ToolCall) -> ToolResult:
        return next(self.recorded).result


def judge_replays(
    question: Question, first: Replay, second: Replay, found: Collector, *, disturbed: bool
) -> None:
    """`disturbed` says that the reads themselves changed the server's data."""
    once, again = first.verification, second.verification
    if once.status == again.status and once.status in ("error", "broken", "unproven"):
        for rule in REPLAY_RULES:
            found.skip(rule, question.id, f"its {once.by or 'lock'} gives no answer: {once.reason}")
        return

    if once.status != again.status or (once.status == "stale" and once.derived != again.derived):
        found.find(
            "unstable-proof", question.id, f"Its {once.by} gave {first.outcome}, and then {second.outcome}."
        )
    elif once.status == "stale" and disturbed:
        found.skip("stale-answer", question.id, "the reads changed the server's data")
    elif once.status == "stale":
        found.find(
            "stale-answer", question.id, f'It pins "{shorten(question.expected or "")}", but {once.reason}.'
        )

    if question.proof and first.derivation:
        audit_calls(question, found, needed=needed_calls(question.proof, first.derivation))
        if fault := unsoundness(question.proof, first.derivation, question.prompt):
            found.find("unsound-proof", question.id, fault)
    elif once.status == "holds" or once.derived is not None:
        audit_calls(question, found, needed=len(first.exchanges))
    else:
        for rule in ("one-call", "unsound-proof"):
            found.skip(rule, question.id, f"its {once.by} stopped early")


async def audit_server(
    questions: Sequence[Question],
    lock: Lock | None,
    open_toolbox: Callable[[], AbstractAsyncContextManager[Toolbox]],
    found: Collector,
    *,
    match: Match,
    ignore: Sequence[str] = (),
) -> None:
    pinned = [question for question in questions if question.has_answer]
    proven = [each for each in pinned if each.proof or (lock and each.identity in lock.questions)]
    _skip_unproven(pinned, proven, found)

    async def replay_all(toolbox: Toolbox) -> list[Replay | ServerError]:
        return [await replay(question, toolbox, lock, match, ignore) for question in proven]

    undone: Sequence[str] = LIVE_RULES
    try:
        async with open_toolbox() as toolbox:
            watcher = Watcher(toolbox, PAUSE)
            recorder = Recorder(watcher)
            outage = await _probe(recorder, watcher, {})
            first = await replay_all(recorder)
            outage = outage or await _probe(recorder, watcher, _known_values(recorder.exchanges))
        audit_reach(questions, lock, toolbox.server, found)
        audit_tool_names(questions, toolbox.server, found)
        _side_effects(watcher, outage, found)
        undone = REPLAY_RULES
        if not proven:
            return None
        await anyio.sleep(PAUSE)
        async with open_toolbox() as toolbox:
            second = await replay_all(toolbox)
    except ServerError as error:
        return _interrupted(error, undone, None, found)

    for question, once, again in zip(proven, first, second, strict=True):
        if isinstance(once, ServerError):
            _interrupted(once, REPLAY_RULES, question.id, found)
        elif isinstance(again, ServerError):
            _interrupted(again, REPLAY_RULES, question.id, found)
        else:
            judge_replays(question, once, again, found, disturbed=bool(watcher.writers))
    return None


def _interrupted(error: ServerError, rules: Sequence[str], subject: str | None, found: Collector) -> None:
    found.outage(str(error))
    for rule in rules:
        found.skip(rule, subject, "the server failed")


def _skip_unproven(pinned: Sequence[Question], proven: Sequence[Question], found: Collector) -> None:
    known = {question.id for question in proven}
    subjects = [question.id for question in pinned if question.id not in known] if proven else [None]
    for rule, subject in product(REPLAY_RULES, subjects):
        found.skip(rule, subject, "no proof or lock; use `prove`, or `run --pin`")


async def _probe(toolbox: Toolbox, watcher: Watcher, known: JsonObject) -> ServerError | None:
    """Call the reads that have not been watched yet, up to the first outage."""
    for tool in watcher.server.own_tools:
        if not tool.read_only or may_write(tool) or tool.name in watcher.watched:
            continue
        if (arguments := sample_arguments(tool, known.get)) is not None:
            try:
                await toolbox.call(ToolCall(name=tool.name, arguments=arguments))
            except ServerError as error:
                return error
    return None


def _known_values(exchanges: Sequence[Exchange]) -> JsonObject:
    """By name: the arguments that have worked, and failing that, the fields of results."""
    known: dict[str, Any] = {}
    worked = [exchange for exchange in exchanges if not exchange.result.failed]
    for exchange in worked:
        known = exchange.call.arguments | known
    for exchange in worked:
        with suppress(RecursionError):
            for path, value in leaves(exchange.result.data):
                known.setdefault(key_of(path), value)
    return known


def _side_effects(watcher: Watcher, outage: ServerError | None, found: Collector) -> None:
    for name, evidence in watcher.writers.items():
        found.find(READ_WRITES, name, evidence)
    reads = [tool for tool in watcher.server.own_tools if tool.read_only]
    if outage:
        found.outage(str(outage))
    if not reads:
        found.skip(READ_WRITES, None, "no tool is marked read-only")
    reason = "the server failed" if outage else "no proof or lock has arguments that work for them"
    for tool in reads:
        if tool.name not in watcher.watched:
            found.skip(
                READ_WRITES, tool.name, "its name or hints say that it writes" if may_write(tool) else reason
            )


def audit_reach(questions: Sequence[Question], lock: Lock | None, server: Server, found: Collector) -> None:
    reaches = [set(_reached(question, lock)) for question in questions]
    reached = list(set().union(*reaches))
    if not reached:
        found.skip(_UNREACHED, None, "no question has a proof, a lock or a check that names a tool")
        return
    only_reads = not any(question.writes or question.intent for question in questions)
    unknown = sum(not tools and not each.intent for each, tools in zip(questions, reaches, strict=True))
    caveat = f", unless the {count(unknown, 'question')} with no proof or lock can" if unknown else ""
    for tool in server.own_tools:
        if matches_any(tool.name, reached):
            continue
        if only_reads and not tool.read_only:
            found.skip(_UNREACHED, tool.name, "the file only reads, and these are not marked read-only")
        else:
            found.find(_UNREACHED, tool.name, f"No question reaches it{caveat}.")


def _reached(question: Question, lock: Lock | None) -> Iterator[str]:
    yield from question.proof.tools if question.proof else ()
    yield from question.intent.tools if question.intent else ()
    yield from (call.tool for call in question.script)
    if lock and (entry := lock.questions.get(question.identity)):
        yield from (lock.calls[name].tool for name in entry.calls)
    for check in question.checks:
        if isinstance(check, Called):
            yield check.tool
        elif isinstance(check, Before):
            yield from (check.first, check.then)
