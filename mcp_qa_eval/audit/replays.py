"""Runs each question's proof or lock, and judges the question by two such replays."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcp_qa_eval.audit.findings import Finding, Note, Outage, Skipped
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.proof import Verification
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Toolbox, ToolCall, ToolResult
from mcp_qa_eval.proofs import Lock, verify

REPLAY_RULES = ("one-call", "unstable-proof", "stale-answer")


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
