"""Reads a result that is one sentence about the call. Good enough for blame, but not to decide an outcome."""

import re
from typing import Any

from mcp_qa_eval.client.error_text import may_pass, outage_signs
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, ToolResult, call_text
from mcp_qa_eval.expressions.functions import unwrapped

_LONGEST = 240
_ENOUGH_OF_AN_ERROR = 2000
_BROKE = re.compile(
    r"\b5\d\d\b|fail|internal|unavailable|denied|forbidden|upstream|exception|too (?:long|large|many)", re.I
)
_NOTHING = re.compile(
    r"\A0 [a-z]|\b(?:no|none|nothing|nobody|zero|empty)\b|(?:not|n['’]t) (?:\w+ )?(?:find|found|match|any)",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"[^\n]{0,120}\n+[(_]([^\n]{1,80})[)_]|#[^\n]{0,120}\n+((?:No|Nothing|None|0)\b[^\n]{0,120})"
)
_OBJECTION = re.compile(
    r"\b(?:could ?n[o'’]t|can ?n?[o'’]t|do(?:es)? ?n[o'’]t|unable to|failed to) "
    r"(?:parse|understand|recogni[sz]e|read|process|handle|load|fetch|get|list|run|build|complete)"
    r"|\A(?:sorry|oops|err|[a-z]{0,5}[-_ ]?\d{2,5}:?)?\W*"
    r"(?:invalid|unknown|unrecogni[sz]ed|unsupported|bad|missing) \w"
    r"|(?:\bnot|n['’]t) (?:be )?(?:understood|recogni[sz]ed|parsed)"
    r"|\bis(?: not|n['’]t) (?:an? )?(?:valid|recogni[sz]ed|supported)|\bmust be\b|\bis required\b|went wrong"
    r"|\b(?:look-?up|request|query|search|call) failed\b|\btry again\b|\Ausage:",
    re.IGNORECASE,
)


def opening(result: ToolResult) -> str:
    return result.text[:_ENOUGH_OF_AN_ERROR]


def quoted(exchange: Exchange, width: int = 200) -> str:
    return f"{call_text(exchange.call, 100)} gave: {shorten(opening(exchange.result), width)}"


def _sentence(data: Any) -> str:
    text = unwrapped(data)
    text = text.strip().strip("_") if isinstance(text, str) else ""
    return text if len(text) <= _LONGEST and "\n" not in text and "|" not in text else ""


def is_a_message(result: ToolResult) -> bool:
    return _sentence(result.data).endswith((".", "!", "?"))


def sounds_failed(result: ToolResult) -> bool:
    if isinstance(data := result.data, dict) and (data.get("message") or data.get("error")):
        is_bare = sum(map(bool, data.values())) <= 3
        return is_bare and (data.get("ok", data.get("success")) is False or data.get("status") == "error")
    text = _sentence(data)
    return bool(_OBJECTION.search(text)) or any(outage_signs(text))


def is_a_breakage(result: ToolResult) -> bool:
    """A failure that says that the server broke, whatever it was asked."""
    text = opening(result)
    return any(outage_signs(text)) or may_pass(text) or bool(_BROKE.search(text))


def sounds_empty(result: ToolResult) -> bool:
    text = unwrapped(result.data)
    if isinstance(text, dict):
        return [each for each in text.values() if isinstance(each, list)] == [[]] and "has_more" in text
    # Under a title, it is a remark in brackets, "(no postings)", or a sentence of its own.
    remark = _REMARK.fullmatch(text.strip()) if isinstance(text, str) else None
    text = remark[1] or remark[2] if remark else _sentence(result.data)
    return bool(_NOTHING.search(text.partition(":")[0])) and not text.startswith(("-", "*", "#"))
