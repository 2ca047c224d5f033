"""Toolboxes that wrap another: the read-only rule, the size cap and the record of calls."""

from collections.abc import Sequence
from time import perf_counter

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.core.tools import (
    Exchange,
    Server,
    Toolbox,
    ToolCall,
    ToolOutageError,
    ToolResult,
    matches_any,
)

MAX_CUT_TEXT = 200_000


class Wrapper:
    """Passes everything on. A subclass changes the calls, their results, or what `server` shows."""

    def __init__(self, inner: Toolbox) -> None:
        self.inner = inner

    @property
    def server(self) -> Server:
        return self.inner.server

    async def call(self, call: ToolCall) -> ToolResult:
        return await self.inner.call(call)


class Recorder(Wrapper):
    """Keeps each call that got an answer, with its time. An outage is raised as usual."""

    def __init__(self, inner: Toolbox) -> None:
        super().__init__(inner)
        self.exchanges: list[Exchange] = []

    async def call(self, call: ToolCall) -> ToolResult:
        try:
            self.exchanges.append(exchange := await timed_call(call, self.inner))
        except ToolOutageError as error:
            self.exchanges.append(error.exchange)
            raise
        return exchange.result


async def timed_call(call: ToolCall, toolbox: Toolbox) -> Exchange:
    started = perf_counter()
    result = await toolbox.call(call)
    return Exchange(call=call, result=result, seconds=perf_counter() - started)


class ReadOnly(Wrapper):
    """The model sees every tool, but only reads and allowed tools are run."""

    def __init__(self, inner: Toolbox, allow: Sequence[str] = ()) -> None:
        super().__init__(inner)
        self._allow = allow

    def permits(self, name: str) -> bool:
        tool = self.server.tool(name)
        return tool is not None and (tool.read_only or matches_any(name, self._allow))

    def require_a_tool(self) -> None:
        """Raise `SetupError` if every call to the server's own tools would be refused."""
        if not self.server.tools:
            raise SetupError("The server lists no tools. Check that it is the server you meant.")
        own = [tool.name for tool in self.server.own_tools]
        if own and not any(map(self.permits, own)):
            raise SetupError(
                f"No tool may run: the server has {count(len(own), 'tool')} ({shorten(', '.join(own))}), "
                "and none is marked readOnlyHint: true. Mark those that only read, "
                "or name them with --allow-tool GLOB, as in --allow-tool 'get_*'."
            )

    async def call(self, call: ToolCall) -> ToolResult:
        offered = [tool.name for tool in self.server.tools]
        if call.name not in offered:
            hint = did_you_mean(call.name, offered) or f" The tools are: {shorten(', '.join(offered), 500)}"
            return ToolResult(text=f"Unknown tool: {call.name}.{hint}", is_error=True)
        if not self.permits(call.name):
            text = f"{call.name} was not run: it is not marked read-only, and only reading is allowed here."
            return ToolResult(text=text, is_error=True, refused=True)
        return await self.inner.call(call)


class Capped(Wrapper):
    """Cuts an oversized result, and says so where the model will read it."""

    def __init__(self, inner: Toolbox, max_chars: int) -> None:
        super().__init__(inner)
        self._max_chars = max_chars

    async def call(self, call: ToolCall) -> ToolResult:
        """The result as the model sees it, so without `structured`."""
        result = await self.inner.call(call)
        text, limit = result.text, self._max_chars
        if len(text) <= limit:
            return result if result.structured is None else result.but(structured=None, prose="")
        cut = len(text) - limit
        marker = f"[Result cut: {count(cut, 'more character')} not shown. Ask for less, or for another page.]"
        return result.but(
            text=f"{text[:limit]}\n{marker}",
            structured=None,
            prose="",
            cut_characters=cut,
            cut_text=text[limit : limit + MAX_CUT_TEXT],
        )
