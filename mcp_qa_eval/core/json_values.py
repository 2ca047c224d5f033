"""Walks JSON that came from someone else, and may be huge, deep or self-referring."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from mcp_qa_eval.core.frozen import JsonObject

_DEEPEST = 100  # The SDKs and the log give up at about 200.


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


def pointed_at(reference: str, root: JsonObject) -> Any:
    """What a reference such as `#/$defs/note` points at, or None."""
    anchor, *steps = unquote(reference).split("/")
    node: Any = root if anchor == "#" else None
    try:
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return node
