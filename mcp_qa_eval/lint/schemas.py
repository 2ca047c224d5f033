"""Reads a server's JSON Schemas, which may be broken, recursive, or refer to anything."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.json_values import objects_in, pointed_at
from mcp_qa_eval.core.secrets import REDACTED
from mcp_qa_eval.core.text import shorten

_DEEPEST = 10
_PATTERN_SECONDS = 1


class UnusableSchemaError(Exception):
    """Nothing can be validated against it."""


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
    for _ in range(_DEEPEST):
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


def invalidity(schema: JsonObject) -> str | None:
    """Why this is not a JSON Schema, in the dialect that it declares."""
    from jsonschema import SchemaError

    references = (node.get("$ref") for node in objects_in(schema))
    inside = dict.fromkeys(each for each in references if isinstance(each, str) and each.startswith("#/"))
    # A reference may lead where the dialect expects no schema, and so would check none.
    for reference in ("#", *inside):
        if (part := pointed_at(reference, schema)) is None:
            return f"it refers to {shorten(reference)}, which it does not contain"
        try:
            # Formats go unchecked, since Python cannot compile every pattern that JavaScript can.
            _dialect(schema).check_schema(part, format_checker=None)
        except SchemaError as error:
            return f"at {reference.replace('#', '$', 1)}{error.json_path[1:]}, {shorten(error.message, 160)}"
        except RecursionError:
            return "it nests too deeply"
    return None


def mismatch(value: Any, schema: JsonObject) -> str | None:
    """Where and how a value breaks a valid schema."""
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, the validator fetches no URL that the schema names.
    validator = _careful(_dialect(schema))(schema, registry=Registry())
    try:
        errors = validator.iter_errors(value)
        error = best_match(e for e in errors if not (isinstance(e.instance, str) and REDACTED in e.instance))
    except (Unresolvable, RecursionError, TimeoutError, re.error) as failure:
        raise UnusableSchemaError(shorten(str(failure), 120)) from None
    return error and f"at {error.json_path}, {shorten(error.message, 160)}"


def _dialect(schema: JsonObject) -> Any:
    from jsonschema import Draft202012Validator, validators

    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    try:
        return validators.validator_for(schema, default=Draft202012Validator)
    except ValueError:
        return Draft202012Validator


@cache
def _careful(dialect: Any) -> Any:
    """The dialect, with patterns that know `\\p{L}` and cannot run for ever."""
    import regex
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, wanted: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
        try:
            if isinstance(instance, str) and not regex.search(wanted, instance, timeout=_PATTERN_SECONDS):
                yield ValidationError(f"{instance!r} does not match {wanted!r}")
        except regex.error as error:
            raise UnusableSchemaError(f"the pattern {shorten(wanted)} cannot be read") from error

    return validators.extend(dialect, {"pattern": pattern})  # type: ignore[no-untyped-call]
