"""The parts of an audit that need the server: one watched start, and one plain."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import anyio

from mcp_qa_eval.audit import reach, side_effects
from mcp_qa_eval.audit.arguments import plain_arguments
from mcp_qa_eval.audit.findings import Note, Outage, Skipped
from mcp_qa_eval.audit.replays import REPLAY_RULES, Recorder, Replay, judge_replays, replay
from mcp_qa_eval.audit.side_effects import Watcher
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.tools import Exchange, Toolbox, ToolCall
from mcp_qa_eval.proofs import Lock
from mcp_qa_eval.proofs.locks.evidence import key_of, leaves

LIVE_RULES = (*REPLAY_RULES, reach.RULE, side_effects.RULE)
PAUSE = 1.1
"""Long enough for a clock that shows whole seconds to move."""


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
        notes += reach.audit_reach(questions, lock, toolbox.server)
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
        yield Skipped(side_effects.RULE, "no tool is marked read-only")
    elif unwatched := tuple(name for name in reads if name not in watcher.watched):
        reason = "the server failed" if outage else "no proof or lock has arguments that work for them"
        yield Skipped(side_effects.RULE, reason, unwatched)
