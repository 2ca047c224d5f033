"""Outages inside a result. Most servers wrap another API, and report its failure as a tool's answer.

This is the one place that decides whether a call failed, and whether that is the tool's doing.
"""

import json
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from time import perf_counter

import anyio

from mcp_qa_eval.client import RetryPolicy
from mcp_qa_eval.client.error_text import is_error_object, may_pass, opens_as_error, outage_signs
from mcp_qa_eval.client.wrappers import Wrapper
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import digest, leaves, objects_in, properties
from mcp_qa_eval.core.text import count, shorten, words_of
from mcp_qa_eval.core.tools import Exchange, Tool, Toolbox, ToolCall, ToolOutageError, ToolResult
from mcp_qa_eval.expressions.patterns import ExpressionError, search_all

_SIZES = frozenset({"limit", "size", "max", "count", "top"})
_ENOUGH_OF_AN_ERROR = 10_000
_RETRIES_IN_DOUBT = 2
# After this many calls of a tool in a row have used up their retries, each gets one try until one succeeds.
_DOWN_AFTER = 2


def is_error_text(result: ToolResult, patterns: Sequence[str] | None) -> bool:
    """Whether its text as a whole is an error. A target's `patterns` replace ours."""
    text = result.text[:_ENOUGH_OF_AN_ERROR]
    if patterns is not None:
        return any(True for _ in _matches(patterns, text))
    if '"error' in text and text == result.text and is_error_object(result.but(structured=None).data):
        return True
    return opens_as_error(text)


class WorkingReads:
    """The reads that are known to work on one server. After a write, a read may rightly fail."""

    def __init__(self, calls: Iterable[ToolCall] = (), *, in_earlier_builds: Iterable[ToolCall] = ()) -> None:
        self._here = set(map(_digest, calls))
        self._earlier = set(map(_digest, in_earlier_builds))
        self.written = False

    def add(self, call: ToolCall) -> None:
        self._here.add(_digest(call))

    def give_up(self, call: ToolCall) -> None:
        """A call that only an earlier build answered, and that keeps failing, is broken rather than down."""
        self._earlier.discard(_digest(call))

    def __contains__(self, call: ToolCall) -> bool:
        return not self.written and any(_digest(call) in known for known in (self._here, self._earlier))


def _digest(call: ToolCall) -> str:
    return digest([call.name, call.arguments])


class OutageGuard(Wrapper):
    """Tries a failed read again if the failure could pass. A lasting outage is a `ToolOutageError`."""

    def __init__(self, inner: Toolbox, patterns: Sequence[str], working: WorkingReads | None = None) -> None:
        super().__init__(inner)
        self._patterns = patterns
        self._working = working or WorkingReads()
        self._exhausted: Counter[str] = Counter()

    async def call(self, call: ToolCall) -> ToolResult:
        tool = self.server.tool(call.name)
        is_read = tool is not None and tool.read_only
        self._working.written |= tool is not None and not is_read
        started, delays, retries = perf_counter(), RetryPolicy().delays, 0
        while True:
            result = await self.inner.call(call)
            result = result.but(retries=retries) if retries else result
            if not result.failed:
                self._exhausted[call.name] = 0
                self._working.add(call)
                return result
            if call.expected_error and call.expected_error.casefold() in result.text.casefold():
                return result
            why = self._outage(call, tool, result)
            if why is None:
                most = _RETRIES_IN_DOUBT if may_pass(result.text[:_ENOUGH_OF_AN_ERROR]) else 0
            else:
                most = len(delays) if self._exhausted[call.name] < _DOWN_AFTER else 0
            if not is_read or retries >= most:
                break
            await anyio.sleep(delays[retries] * random.uniform(0.75, 1.25))
            retries += 1
        if why is None:
            return result
        self._exhausted[call.name] += 1
        self._working.give_up(call)
        if self._outage(call, tool, result) is None:
            return result
        tries = f", {count(retries + 1, 'time')}" if retries else ""
        said = shorten(result.text[:_ENOUGH_OF_AN_ERROR], 200)
        message = (
            f'{call.name} failed with "{said}"{tries}{why}. That counts as an outage: check what it calls.'
        )
        raise ToolOutageError(message, Exchange(call=call, result=result, seconds=perf_counter() - started))

    def _outage(self, call: ToolCall, tool: Tool | None, result: ToolResult) -> str | None:
        """None if the failure is no outage. Otherwise the reason, where its words are not reason enough."""
        text = result.text[:_ENOUGH_OF_AN_ERROR]
        if any(not _is_echo(words, call, tool) for words in self._signs(text)):
            return ""
        return ", though the same call has worked before" if call in self._working else None

    def _signs(self, text: str) -> Iterator[str]:
        yield from outage_signs(text)
        yield from _matches(self._patterns, text)


def _matches(patterns: Sequence[str], text: str) -> Iterator[str]:
    try:
        yield from (found[0] for pattern in patterns for found in search_all(pattern, text))
    except ExpressionError as error:
        raise ServerError(f"Cannot apply the target's `errors` or `outages`. {error}") from None


def _is_echo(words: str, call: ToolCall, tool: Tool | None) -> bool:
    """Whether the words are the call's own coming back, as in "No invoice 500" or "timeout is required"."""
    words = words.casefold()
    names = [call.name, *(name for each in objects_in(call.arguments) for name in each)]
    names += properties(tool.input_schema) if tool else ()
    # A page of 500 rows is common, and says nothing about an HTTP 500.
    values = [value for name, value in call.arguments.items() if _SIZES.isdisjoint(words_of(name))]
    own = json.dumps([names, list(leaves(values))], ensure_ascii=False).casefold()
    return bool(words) and re.search(rf"(?<!\d){re.escape(words)}(?!\d)", own) is not None
