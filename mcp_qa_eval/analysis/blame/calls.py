"""What a call's result shows: why it failed, and whether more was left to fetch."""

import json
import re
from collections.abc import Sequence
from typing import Literal

from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Server, ToolCall

Fault = Literal["write_refused", "arguments_rejected", "tool_error"]

_INVALID_PARAMS = -32602
_ENOUGH_OF_AN_ERROR = 2000
_NOT_THE_ARGUMENTS = re.compile(
    r"unknown tool|no such tool|unauthori[sz]ed|unauthenticated|forbidden|permission denied|timed out"
    r"|internal (?:server )?error|traceback|panic|invalid (?:access |api )?(?:token|key|credential|memory)"
    r"|authentication|output (?:schema|validation)",
    re.IGNORECASE,
)
_THE_ARGUMENTS = re.compile(
    r"invalid|validation|not (?:a )?valid|malformed|required|must (?:be|have|match)|should be|\bexpected\b"
    r"|bad request|\b4(?:00|22)\b|(?:unknown|unexpected|unrecogni[sz]ed|unsupported|missing) "
    r"(?:\w+ )?(?:arg|param|field|propert|key|identifier|operator|filter)|not of type|not one of|not allowed"
    r"|syntax error|(?:failed to|cannot|could not) (?:parse|compile)|undeclared reference|out of range",
    re.IGNORECASE,
)
_NOT_THERE = re.compile(
    r"not found|not exist|\bno such\b|^no |(?:cannot|could not) find|unavailable|locked|connect|denied",
    re.IGNORECASE,
)
_NEXT_PAGE = re.compile(
    r'"(?:next_?(?:page_?)?(?:token|cursor|page|offset)|continuation_?token)"\s*:\s*(?:"[^"]+"|[1-9]\d*)'
    r'|"has_?(?:more|next(?:_?page)?)"\s*:\s*true',
    re.IGNORECASE,
)
_TRUNCATED = re.compile(r'truncated"\s*:\s*true', re.IGNORECASE)


def worked(exchange: Exchange) -> bool:
    return not (exchange.result.is_error or exchange.result.refused or exchange.call.malformed is not None)


def fault_of(exchange: Exchange, server: Server) -> Fault:
    """Why a call that did not work failed."""
    call, result = exchange.call, exchange.result
    if server.tools and server.tool(call.name) is None and not result.refused:
        return "tool_error"
    if call.malformed is not None:
        return "arguments_rejected"
    if result.refused:
        return "write_refused"
    message = result.text[:_ENOUGH_OF_AN_ERROR]
    if _NOT_THE_ARGUMENTS.search(message):
        return "tool_error"
    rejected = result.error_code == _INVALID_PARAMS or _THE_ARGUMENTS.search(message)
    return "arguments_rejected" if rejected or _objects_to_a_value(call, message) else "tool_error"


def _objects_to_a_value(call: ToolCall, message: str) -> bool:
    """Servers word their objections in many ways, but most quote the value that they object to."""
    values = (value for value in call.arguments.values() if isinstance(value, str) and value)
    quoted = any(repr(value) in message or json.dumps(value) in message for value in values)
    return quoted and not _NOT_THERE.search(message)


def rejected_arguments(exchange: Exchange, server: Server) -> tuple[str, ...]:
    """The arguments, sent or required, that the error names; failing that, the only one that was sent."""
    sent = tuple(exchange.call.arguments)
    tool = server.tool(exchange.call.name)
    required = tool.input_schema.get("required") if tool else None
    known = dict.fromkeys([*sent, *map(str, required if isinstance(required, list) else ())])
    message = exchange.result.text[:_ENOUGH_OF_AN_ERROR]
    words = {_plain(word) for word in re.findall(r"[\w-]+", message)}
    return tuple(name for name in known if _plain(name) in words) or (sent if len(sent) == 1 else ())


def page_left(exchanges: Sequence[Exchange]) -> str | None:
    """What says that there is another page, if the last of one tool's results says so."""
    found = _NEXT_PAGE.search(exchanges[-1].result.text)
    if found is None or not all(_NEXT_PAGE.search(earlier.result.text) for earlier in exchanges[:-1]):
        return None
    return shorten(found[0], 60)


def flags_a_preview(exchange: Exchange) -> bool:
    return bool(_TRUNCATED.search(exchange.result.text))


def spell(call: ToolCall) -> str:
    arguments = json.dumps(call.arguments, ensure_ascii=False) if call.malformed is None else call.malformed
    return f"{call.name} {shorten(arguments, 100)}"


def _plain(name: str) -> str:
    return re.sub("[_-]", "", name).lower()
