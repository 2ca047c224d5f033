"""JSON values as answers, as truth, and in messages."""

import json
from decimal import Decimal
from itertools import islice
from typing import Any

from mcp_qa_eval.core.text import shorten

_ITEMS_SHOWN = 2
_FIELDS_SHOWN = 12
_LEVELS_SHOWN = 4


def as_text(value: Any) -> str:
    """A value as someone would write it for an answer: `3` for 3.0, `true`, `a, b`."""
    match value:
        case str():
            return value
        case float():
            return format(Decimal(repr(value + 0.0)).normalize(), "f")
        case list() if not any(isinstance(item, list | dict) for item in value):
            return ", ".join(map(as_text, value))
    return json.dumps(value, ensure_ascii=False)


def is_true(value: Any) -> bool:
    """By JMESPath's rule, under which 0 is true."""
    return value is not False and value not in (None, "", [], {})


def glimpse(value: Any, width: int = 240) -> str:
    """One short line that shows a value's shape, however large the value is."""
    return shorten(_outline(value, _LEVELS_SHOWN), width)


def _outline(value: Any, levels: int) -> str:
    match value:
        case dict() if value:
            fields = islice(value.items(), _FIELDS_SHOWN if levels else 0)
            parts = [f"{key}: {_outline(item, levels - 1)}" for key, item in fields]
            return "{" + ", ".join(parts + ["…"] * (len(parts) < len(value))) + "}"
        case list() if value:
            parts = [_outline(item, levels - 1) for item in value[: _ITEMS_SHOWN if levels else 0]]
            rest = len(value) - len(parts)
            return "[" + ", ".join(parts + [f"… {rest} more"] * bool(rest)) + "]"
        case str():
            return json.dumps(shorten(value[:400], 40), ensure_ascii=False)
    return json.dumps(value, default=lambda _: "&expression")
