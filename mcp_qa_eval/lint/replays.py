"""The audit's rules that need the server: it is started twice, and each proof or lock is replayed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import anyio

from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Before, Called, Match, Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange, Server, Toolbox, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Verification
from mcp_qa_eval.lint.arguments import plain_arguments
from mcp_qa_eval.lint.audit_findings import Finding, Note, Outage, Skipped
from mcp_qa_eval.lint.side_effects import READ_WRITES, Watcher
from mcp_qa_eval.proofs.evidence import key_of, leaves
from mcp_qa_eval.proofs.lockfile import Lock
from mcp_qa_eval.proofs.verification import verify

REPLAY_RULES = ("one-call", "unstable-proof", "stale-answer")

LIVE_RULES = (*REPLAY_RULES, "unreached-tool", READ_WRITES)
PAUSE = 1.1
"""Long enough for a clock that shows whole seconds to move."""

_UNREACHED = "unreached-tool"


class Recorder:
    """Keeps what a verification doesn't: the calls of one that holds, and whether an error was an outage."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.server = toolbox.server
        self.exchanges: list[Exchange] = []
        self.outage: str | None = None
        self._toolbox = toolbox

    async def call(self, call: ToolCall) -> ToolResult:
        try:
            result = await self._toolbox.call(call)
        except ServerError as error:
            self.outage = str(error)
            raise
        self.exchanges.append(Exchange(call=call, result=result))
        return result


@dataclass(frozen=True)
class Replay:
    verification: Verification
    exchanges: list[Exchange]
    outage: str | None

    @property
    def outcome(self) -> str:
        found = self.verification
        if found.derived is not None:
            return f'"{shorten(found.derived)}"'
        return "the pinned evidence" if found.status == "holds" else f"no answer ({found.reason})"


async def replay(question: Question, toolbox: Toolbox, lock: Lock | None, match: Match) -> Replay:
    recorder = Recorder(toolbox)
    verification = await verify(question, recorder, match=match, lock=None if question.proof else lock)
    return Replay(verification, recorder.exchanges, recorder.outage)


def judge_replays(question: Question, first: Replay, second: Replay, *, disturbed: bool) -> Iterator[Note]:
    """`disturbed` says that the reads themselves changed the server's data."""
    found, again = first.verification, second.verification
    if outage := first.outage or second.outage:
        yield Outage(outage)
        yield from (Skipped(rule, "the server failed", (question.id,)) for rule in REPLAY_RULES)
        return
    if found.status == again.status and found.status in ("error", "unproven"):
        reason = f"its {found.by or 'lock'} gives no answer: {found.reason}"
        yield from (Skipped(rule, reason, (question.id,)) for rule in REPLAY_RULES)
        return
    if found.status != again.status or (found.status == "stale" and found.derived != again.derived):
        message = f"Its {found.by} gave {first.outcome}, and then {second.outcome}."
        yield Finding("unstable-proof", "error", question.id, message)
    elif found.status == "stale" and disturbed:
        yield Skipped("stale-answer", "the reads changed the server's data", (question.id,))
    elif found.status == "stale":
        message = f'It pins "{shorten(question.expected or "")}", but {found.reason}.'
        yield Finding("stale-answer", "error", question.id, message)
    if found.status != "holds" and found.derived is None:
        yield Skipped("one-call", f"its {found.by} stopped early", (question.id,))
    elif len(first.exchanges) == 1:
        message = f"It needs only one call, of {first.exchanges[0].call.name}."
        yield Finding("one-call", "warning", question.id, message)
    elif not first.exchanges:
        yield Finding("one-call", "warning", question.id, "Its proof makes no call at all.")


async def audit_server(
    questions: Sequence[Question],
    lock: Lock | None,
    open_toolbox: Callable[[], AbstractAsyncContextManager[Toolbox]],
    *,
    match: Match,
) -> list[Note]:
    pinned = [question for question in questions if question.expected is not None]
    proven = [each for each in pinned if each.proof or (lock and each.identity in lock.questions)]
    notes = list(_unproven(pinned, proven))

    async def replay_all(toolbox: Toolbox) -> list[Replay]:
        return [await replay(question, toolbox, lock, match) for question in proven]

    undone: Sequence[str] = LIVE_RULES
    try:
        async with open_toolbox() as toolbox:
            watcher = Watcher(toolbox, PAUSE)
            probes = Recorder(watcher)
            await _probe(probes, watcher, {})
            first = await replay_all(watcher)
            made = [*probes.exchanges, *(exchange for each in first for exchange in each.exchanges)]
            await _probe(probes, watcher, _known_values(made))
        notes += audit_reach(questions, lock, toolbox.server)
        notes += _side_effects(watcher, probes.outage)
        undone = REPLAY_RULES
        if proven:
            await anyio.sleep(PAUSE)
            async with open_toolbox() as toolbox:
                second = await replay_all(toolbox)
            for question, *replays in zip(proven, first, second, strict=True):
                notes += judge_replays(question, *replays, disturbed=bool(watcher.findings))
    except ServerError as error:
        notes += [Outage(str(error)), *(Skipped(rule, "the server failed") for rule in undone)]
    return notes


def _unproven(pinned: Sequence[Question], proven: Sequence[Question]) -> Iterator[Note]:
    known = {question.id for question in proven}
    ids = tuple(question.id for question in pinned if question.id not in known)
    if ids or not proven:
        reason = "no proof or lock; write a <proof>, or use `run --pin`"
        yield from (Skipped(rule, reason, ids if proven else ()) for rule in REPLAY_RULES)


async def _probe(probes: Recorder, watcher: Watcher, known: JsonObject) -> None:
    """Call the reads that have not been watched yet. The recorder keeps an outage."""
    for tool in watcher.server.tools:
        if not tool.read_only or tool.synthetic or tool.name in watcher.watched or probes.outage:
            continue
        if (arguments := plain_arguments(tool, known)) is not None:
            with suppress(ServerError):
                await probes.call(ToolCall(name=tool.name, arguments=arguments))


def _known_values(exchanges: Sequence[Exchange]) -> JsonObject:
    """By name: the arguments that have worked, and failing that, the fields of results."""
    known: dict[str, Any] = {}
    worked = [exchange for exchange in exchanges if not exchange.result.is_error]
    for exchange in worked:
        known = exchange.call.arguments | known
    for exchange in worked:
        with suppress(RecursionError):
            for path, value in leaves(exchange.result.data):
                known.setdefault(key_of(path), value)
    return known


def _side_effects(watcher: Watcher, outage: str | None) -> Iterator[Note]:
    yield from watcher.findings.values()
    reads = [tool.name for tool in watcher.server.tools if tool.read_only and not tool.synthetic]
    if outage:
        yield Outage(outage)
    if not reads:
        yield Skipped(READ_WRITES, "no tool is marked read-only")
    elif unwatched := tuple(name for name in reads if name not in watcher.watched):
        reason = "the server failed" if outage else "no proof or lock has arguments that work for them"
        yield Skipped(READ_WRITES, reason, unwatched)


def audit_reach(questions: Sequence[Question], lock: Lock | None, server: Server) -> Iterator[Note]:
    reaches = [set(_reached(question, lock)) for question in questions]
    reached = set().union(*reaches)
    if not reached:
        yield Skipped(_UNREACHED, "no question has a proof, a lock or a check that names a tool")
        return
    left = [
        tool
        for tool in server.tools
        if not tool.synthetic and not any(fnmatchcase(tool.name, name) for name in reached)
    ]
    if not any(question.writes or question.intent for question in questions):
        if writing := tuple(tool.name for tool in left if not tool.read_only):
            yield Skipped(_UNREACHED, "the file only reads, and these are not marked read-only", writing)
        left = [tool for tool in left if tool.read_only]
    unknown = sum(not tools and not each.intent for each, tools in zip(questions, reaches, strict=True))
    caveat = f", unless the {count(unknown, 'question')} with no proof or lock can" if unknown else ""
    for tool in left:
        yield Finding(_UNREACHED, "warning", tool.name, f"No question reaches it{caveat}.")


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
