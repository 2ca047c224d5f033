"""The one way in which proofs and locks reach a server: calls of read-only tools, kept as evidence."""

import time

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.core.tools import Exchange, Toolbox, ToolCall, ToolResult

MAX_CALLS = 1000


class ReadError(Exception):
    """The call was not made, or the tool answered with an error."""


class Reader:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.exchanges: list[Exchange] = []

    def check(self, name: str) -> None:
        server = self._toolbox.server
        if (tool := server.tool(name)) is None:
            guess = did_you_mean(name, (tool.name for tool in server.tools))
            raise ReadError(f"The server has no tool {name}.{guess}")
        if not tool.read_only:
            raise ReadError(
                f"{name} is not read-only, so it was not called. "
                "If it only reads, give it readOnlyHint or list it in the target's `reads`."
            )

    async def read(self, name: str, arguments: JsonObject) -> ToolResult:
        """Raises `ReadError` or `ServerError`."""
        self.check(name)
        if len(self.exchanges) >= MAX_CALLS:
            raise ReadError(f"It needs over {MAX_CALLS:,} calls. Ask for larger pages or fewer items.")
        call = ToolCall(name=name, arguments=arguments)
        started = time.monotonic()
        result = await self._toolbox.call(call)
        self.exchanges.append(Exchange(call=call, result=result, seconds=time.monotonic() - started))
        if result.is_error or result.refused:
            raise ReadError(f"{name} failed: {shorten(result.text, 200)}")
        return result
