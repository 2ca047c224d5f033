"""Reads a server's JSON Schemas, which may be broken, recursive, or refer to anything."""

from typing import Any

from mcp_qa_eval.core.json_values import JsonObject

_MOST_WRAPPERS = 10


def resolve_ref(reference: Any, root: JsonObject) -> Any:
    """What a `$ref` points at within its own schema, or None. Nothing is ever fetched."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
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
