"""Toolboxes that wrap another: the read-only rule, the size cap and the record of calls."""

from collections.abc import Sequence
from time import perf_counter

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.core.tools import Exchange, Toolbox, ToolCall, ToolOutageError, ToolResult, matches_any

MAX_CUT_TEXT = 200_000


class Wrapper:
    """Passes everything on. A subclass changes the calls, their results, or what `server` shows."""

    def __init__(self, inner: Toolbox) -> None:
        self.inner = inner
        self.server = inner.server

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
        self._permitted = {
            tool.name: tool.read_only or matches_any(tool.name, allow) for tool in inner.server.tools
        }

    def permits(self, name: str) -> bool:
        return self._permitted.get(name, False)

    def require_a_tool(self) -> None:
        """Raise `SetupError` if every call to the server's own tools would be refused."""
        if not self._permitted:
            raise SetupError("The server lists no tools. Check that it is the server you meant.")
        own = [tool.name for tool in self.server.own_tools]
        if own and not any(map(self.permits, own)):
            raise SetupError(
                f"No tool may run: the server has {count(len(own), 'tool')} ({shorten(', '.join(own))}), "
                "and none is marked readOnlyHint: true. Mark those that only read, "
                "or name them with --allow-tool GLOB, as in --allow-tool 'get_*'."
            )

    async def call(self, call: ToolCall) -> ToolResult:
        if self.permits(call.name):
            return await self.inner.call(call)
        if call.name in self._permitted:
            text = f"{call.name} was not run: it is not marked read-only, and only reading is allowed here."
            return ToolResult(text=text, is_error=True, refused=True)
        hint = did_you_mean(call.name, self._permitted) or (
            f" The tools are: {shorten(', '.join(self._permitted), 500)}"
        )
        return ToolResult(text=f"Unknown tool: {call.name}.{hint}", is_error=True)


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
            return result if result.structured is None else result.but(structured=None)
        cut = len(text) - limit
        marker = f"[Result cut: {count(cut, 'more character')} not shown. Ask for less, or for another page.]"
        return result.but(
            text=f"{text[:limit]}\n{marker}",
            structured=None,
            cut_characters=cut,
            cut_text=text[limit : limit + MAX_CUT_TEXT],
        )
