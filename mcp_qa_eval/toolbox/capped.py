"""Cuts an oversized result, and says so where the model will read it."""

from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Server, Toolbox, ToolCall, ToolResult

MAX_CUT_TEXT = 200_000


class Capped:
    def __init__(self, inner: Toolbox, max_chars: int) -> None:
        self._inner = inner
        self._max_chars = max_chars

    @property
    def server(self) -> Server:
        return self._inner.server

    async def call(self, call: ToolCall) -> ToolResult:
        """The result as the model sees it, so without `structured`."""
        result = await self._inner.call(call)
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
