"""Reads a result that is one sentence about the call. Good enough for blame, but not to decide an outcome."""

import re
from typing import Any

from mcp_qa_eval.client.error_text import outage_signs
from mcp_qa_eval.core.tools import ToolResult
from mcp_qa_eval.expressions.functions import unwrapped

_LONGEST = 240
_NOTHING = re.compile(
    r"\b(?:no|none|nothing|nobody|zero|empty)\b|(?:not|n['’]t) (?:\w+ )?(?:find|found|match|any)",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[^\n]{0,80}\n+[(_]([^\n]{1,80})[)_]")
_OBJECTION = re.compile(
    r"\b(?:could ?n[o'’]t|can ?n?[o'’]t|do(?:es)? ?n[o'’]t|unable to|failed to) "
    r"(?:parse|understand|recogni[sz]e|read|process|handle|load|fetch|get|complete)"
    r"|\A(?:sorry|oops|[a-z]{0,5}[-_ ]?\d{2,5}:)?\W*"
    r"(?:invalid|unknown|unrecogni[sz]ed|unsupported|bad|missing) \w"
    r"|(?:\bnot|n['’]t) (?:be )?(?:understood|recogni[sz]ed|parsed)"
    r"|\bis(?: not|n['’]t) (?:an? )?(?:valid|recogni[sz]ed|supported)|\bmust be\b|\bis required\b|went wrong"
    r"|\b(?:look-?up|request|query|search|call) failed\b",
    re.IGNORECASE,
)


def _sentence(data: Any) -> str:
    text = unwrapped(data)
    text = text.strip() if isinstance(text, str) else ""
    return text if len(text) <= _LONGEST and "\n" not in text and "|" not in text else ""


def is_a_message(result: ToolResult) -> bool:
    return _sentence(result.data).endswith((".", "!", "?"))


def sounds_failed(result: ToolResult) -> bool:
    if isinstance(data := result.data, dict) and len(data) <= 3 and not {"message", "error"}.isdisjoint(data):
        return data.get("ok", data.get("success")) is False
    text = _sentence(data)
    return bool(_OBJECTION.search(text)) or any(outage_signs(text))


def sounds_empty(result: ToolResult) -> bool:
    text = unwrapped(result.data)
    # Under a title, it is a remark in brackets: "(no postings)".
    remark = _REMARK.fullmatch(text.strip()) if isinstance(text, str) else None
    text = remark[1] if remark else _sentence(result.data)
    return bool(_NOTHING.search(text.partition(":")[0])) and not text.startswith(("-", "*", "#"))
