"""Compares, walks and shows JSON values and JSON Schemas, which may be huge, deep or broken."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mcp_qa_eval.core.text import shorten

JsonObject = dict[str, Any]

_DEEPEST = 100  # The SDKs and the log give up at about 200.

_MOST_WRAPPERS = 10
_WIDTH = 90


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


def layout(value: Any, is_record: Callable[[Any], bool] = lambda _: False, indent: str = "") -> str:
    """JSON with one record to a line, so that a diff shows which changed. A list's items are records too."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or (indent and (len(indent + line) <= _WIDTH or is_record(value))):
        return line
    inner = indent + "  "
    if isinstance(value, list):
        brackets, rows = "[]", [json.dumps(item, ensure_ascii=False) for item in value]
    else:
        brackets, rows = (
            "{}",
            [f"{layout(key)}: {layout(item, is_record, inner)}" for key, item in value.items()],
        )
    return brackets[0] + ",".join(f"\n{inner}{row}" for row in rows) + f"\n{indent}{brackets[1]}"


def format_path(path: Iterable[str | int]) -> str:
    """`memos[2].name`"""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def resolve_ref(reference: Any, root: JsonObject) -> Any:
    """What a `$ref` points at within its own schema, or None. Nothing is ever fetched."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        # A pointer needs no dialect, and may lead through another one's keywords.
        resource = Resource.opaque(root) if reference.startswith("#/") else DRAFT202012.create_resource(root)
        resolver = Registry().resolver_with_root(resource)
        return resolver.lookup(reference).contents
    except (Unresolvable, AttributeError, TypeError, ValueError):  # The library expects a valid schema.
        return None


def properties(schema: JsonObject, root: JsonObject | None = None) -> dict[str, JsonObject]:
    """Each property's schema, as `plain` gives it."""
    declared = schema.get("properties")
    if not isinstance(declared, dict):
        return {}
    return {name: plain(node, root or schema) for name, node in declared.items()}


def required(schema: JsonObject) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def plain(node: Any, root: JsonObject) -> JsonObject:
    """A schema without the wrapping that generators add: a reference, a lone allOf, "or null"."""
    schema = dict(node) if isinstance(node, dict) else {}
    for _ in range(_MOST_WRAPPERS):
        key, inner = _wrapped(schema, root)
        if not isinstance(inner, dict):
            break
        del schema[key]
        schema = inner | schema
    if isinstance(kinds := schema.get("type"), list) and len(kinds) - kinds.count("null") == 1:
        schema["type"] = next(kind for kind in kinds if kind != "null")
    return schema


def _wrapped(schema: JsonObject, root: JsonObject) -> tuple[str, Any]:
    if isinstance(reference := schema.get("$ref"), str):
        return "$ref", resolve_ref(reference, root)
    for key in ("allOf", "anyOf", "oneOf"):
        if isinstance(branches := schema.get(key), list):
            real = [each for each in branches if each != {"type": "null"}]
            return key, real[0] if len(real) == 1 else None
    return "", None
