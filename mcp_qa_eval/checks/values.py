"""Compares, walks and shows JSON values."""

import json
from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.text import shorten


def same(wanted: Any, given: Any) -> bool:
    """Equality of JSON values, in which `true` is not 1."""
    match wanted, given:
        case dict(), dict():
            return wanted.keys() == given.keys() and all(same(wanted[key], given[key]) for key in wanted)
        case list(), list():
            return len(wanted) == len(given) and all(map(same, wanted, given))
    return isinstance(wanted, bool) == isinstance(given, bool) and bool(wanted == given)


def includes(wanted: JsonObject, given: Any) -> bool:
    return isinstance(given, dict) and all(
        key in given and (includes if isinstance(value, dict) else same)(value, given[key])
        for key, value in wanted.items()
    )


def leaves(value: Any) -> Iterator[str | float]:
    """Every text, number and boolean, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield value


def as_json(value: Any, width: int = 160) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), width)
