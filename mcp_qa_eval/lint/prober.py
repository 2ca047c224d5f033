"""Sends one probe at a time, and tells a server's silence from an outage."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio

from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult
from mcp_qa_eval.lint import leaks
from mcp_qa_eval.lint.report import Ledger
from mcp_qa_eval.toolbox import Patience

LEAK_RULES = ("leaked-stack-trace", "leaked-path", "leaked-token")
REFUSED = (401, 403)

_BUSY = (429, 502, 503, 504)
_SAYS_ERROR = re.compile(r'\W{0,3}(?:error|exception|traceback)\b(?!"?:\s*(?:null|false|""))', re.IGNORECASE)


@dataclass(frozen=True)
class Silence:
    """A call got no MCP answer."""

    what: str
    timed_out: bool
    status: int | None


def http_status(error: ServerError) -> int | None:
    found = re.search(r"answered HTTP (\d{3})", str(error))
    return int(found[1]) if found else None


def cause(error: ServerError) -> str:
    """An outage's first words, without its advice on retries and options."""
    return shorten(re.split(r" during a call to |\. (?=[A-Z])", str(error))[0], 300) + "."


def shown(call: ToolCall) -> str:
    return shorten(json.dumps(call.arguments, ensure_ascii=False), 120)


def reads_as_error(result: ToolResult) -> bool:
    return result.is_error or bool(_SAYS_ERROR.match(result.text))


class Prober:
    """`toolbox` must not retry: a second try would hide a crash. `visit` raises if the server is gone."""

    def __init__(
        self, toolbox: Toolbox, ledger: Ledger, timeout: float, visit: Callable[[], Awaitable[None]]
    ) -> None:
        self.server = toolbox.server
        self.ledger = ledger
        self.disturbed = False
        """A probe crashed the server, or may still be running on it."""
        self._toolbox = toolbox
        self._timeout = timeout
        self._visit = visit
        self._may_be_down = False
        self._leaks_seen: set[tuple[str, str]] = set()

    async def send(self, call: ToolCall) -> ToolResult | Silence:
        """Raises `ServerError` if the server is busy or gone, which is not this probe's doing."""
        await self.ensure_up()
        self.ledger.measured["calls"] = self.ledger.measured.get("calls", 0) + 1
        reply = await self._reply(call)
        self._may_be_down = isinstance(reply, Silence) and reply.status is None
        self.disturbed |= self._may_be_down
        if isinstance(reply, ToolResult) and reads_as_error(reply):
            self._look_for_leaks(call, reply)
        return reply

    async def ensure_up(self) -> None:
        """So that one crash is not charged to every rule that comes after it."""
        if self._may_be_down:
            await self._visit()

    async def _reply(self, call: ToolCall) -> ToolResult | Silence:
        pauses = iter(Patience().pauses)
        while True:
            started = anyio.current_time()
            try:
                return await self._toolbox.call(call)
            except ServerError as error:
                if (status := http_status(error)) not in _BUSY:
                    leaks.hide_tokens(str(error))
                    return Silence(cause(error), anyio.current_time() - started >= self._timeout, status)
                if (pause := next(pauses, None)) is None:
                    raise
            await anyio.sleep(pause)

    def _look_for_leaks(self, call: ToolCall, result: ToolResult) -> None:
        self.ledger.checked(*LEAK_RULES)
        text = result.text if result.structured is None else f"{result.text}\n{json.dumps(result.structured)}"
        leaks.hide_tokens(text)
        subject = call.name if self.server.tool(call.name) else "server"
        for rule, what in leaks.leaks(text).items():
            if (rule, subject) not in self._leaks_seen:
                self._leaks_seen.add((rule, subject))
                given = shown(call) if subject == call.name else "an unknown tool"
                self.ledger.find(rule, subject, f"The error for {given} {what}")
