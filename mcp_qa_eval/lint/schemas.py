"""Validates a server's JSON Schemas, and values against them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject, objects_in, resolve_ref
from mcp_qa_eval.core.secrets import REDACTED
from mcp_qa_eval.core.text import shorten

_PATTERN_SECONDS = 1


class UnusableSchemaError(Exception):
    """Nothing can be validated against it."""


def invalidity(schema: JsonObject) -> str | None:
    """Why this is not a JSON Schema, in the dialect that it declares."""
    from jsonschema import SchemaError

    references = (node.get("$ref") for node in objects_in(schema))
    inside = dict.fromkeys(each for each in references if isinstance(each, str) and each.startswith("#/"))
    # A reference may lead where the dialect expects no schema, and so would check none.
    for reference in ("#", *inside):
        if (part := resolve_ref(reference, schema)) is None:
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
    # An old dialect's own check lets through values, such as a list for `$ref`, that its validator trips on.
    except (Unresolvable, RecursionError, TimeoutError, re.error, AttributeError, TypeError) as failure:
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
