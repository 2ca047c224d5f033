"""Reads a server's JSON Schemas, which may be broken, recursive, or refer to anything."""

from typing import Any
from urllib.parse import unquote

from mcp_qa_eval.core.json_values import JsonObject

_MOST_WRAPPERS = 10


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
        return "$ref", pointed_at(reference, root)
    for key in ("allOf", "anyOf", "oneOf"):
        if isinstance(branches := schema.get(key), list):
            real = [each for each in branches if each != {"type": "null"}]
            return key, real[0] if len(real) == 1 else None
    return "", None
