"""Tells the arguments that choose data from those that only page, sort or format it."""

import json
import re
from typing import Any, Literal

from mcp_qa_eval.core.json_values import JsonObject, properties
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import Tool

Role = Literal["select", "page", "size", "order", "format"]

# A name, and then what its value must look like: `order=1055` is an id, and `after=2025-03-01` a filter.
_ROLES: tuple[tuple[Role, str, str], ...] = (
    ("page", r"(next|start|continuation)?(page)?(token|cursor)|continu(e|ation)|marker|startingafter", r".*"),
    (
        "page",
        r"page(number|num|no|index)?|offset|skip|start(at|index|line|char|position|row)?|from",
        r"\d{0,6}",
    ),
    ("page", r"after|next|page", r"(?!\d{4}-\d\d)\S*"),
    (
        "size",
        r"limit|(page)?size|perpage|(max|num)(results|count|items|rows)|count|top[kn]?|first|take|[kn]",
        r"\d*",
    ),
    ("order", r"(sort|order)(by|order|dir|direction)?|ascending|descending|reverse", r"\D*"),
    ("format", r"(response|output)format|fields|expand|detail(level|ed|s)?|contextlines", r".*"),
    (
        "format",
        r"format|view|output",
        r"full|basic|summary|concise|detailed|compact|wide|raw|json|yaml|csv|html|markdown|md|text|table|",
    ),
    ("format", r"max(text|body|content)?(length|len|chars|characters|bytes|tokens|lines)", r"\d*"),
    ("format", r"full[a-z]*|(no)?truncate|include(text|body|content)", r"true|false|"),
    ("format", r"verbose|concise|brief|compact|oneline|raw|wide", r"true|false|"),
)


def text_of(value: Any) -> str:
    """1055 and "1055" are the same argument."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def role_of(name: str, value: Any = "") -> Role:
    plain, text = "".join(words_of(name)), text_of(value)
    fitting = (
        role
        for role, names, values in _ROLES
        if re.fullmatch(names, plain) and re.fullmatch(values, text, re.I)
    )
    return next(fitting, "select")


def in_effect(arguments: JsonObject, tool: Tool | None, *roles: Role) -> dict[str, str]:
    """Those of these roles, without the empty ones and those that only spell out a default."""
    declared = properties(tool.input_schema) if tool else {}
    return {
        name: text_of(value)
        for name, value in arguments.items()
        if value not in (None, "", [], {})
        and text_of(value) != text_of(declared.get(name, {}).get("default"))
        and role_of(name, value) in roles
    }
