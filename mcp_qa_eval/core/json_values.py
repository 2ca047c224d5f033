"""Compares, walks and shows JSON values, which may be huge or deep."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from mcp_qa_eval.core.text import shorten

JsonObject = dict[str, Any]

_DEEPEST = 100  # The SDKs and the log give up at about 200.


def digest(value: Any) -> str:
    """A short fingerprint of JSON data, the same in every release and whatever the key order."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def nests_too_deep(value: Any, levels: int = _DEEPEST) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(nests_too_deep(item, levels - 1) for item in items)


def objects_in(value: Any) -> Iterator[JsonObject]:
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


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


def spell_path(path: Iterable[str | int]) -> str:
    """`memos[2].name`"""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
