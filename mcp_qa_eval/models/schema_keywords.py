"""The keywords of JSON Schema 2020-12, and what older dialects wrote for them."""

from collections.abc import Callable
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject

UNIONS = ("allOf", "anyOf", "oneOf")
HOLD_A_SCHEMA = (
    *("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "contentSchema"),
)
HOLD_A_LIST = (*UNIONS, "prefixItems")
HOLD_A_MAP = ("properties", "patternProperties", "dependentSchemas")
DEFINITIONS = ("$defs", "definitions")
IDENTIFIERS = ("$schema", "$id", "$anchor", "$dynamicAnchor")

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_distinct_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(v, str) for v in value) and len({*value}) == len(value)


def _is_type(value: Any) -> bool:
    return value in _TYPES or (_is_distinct_text(value) and bool(value) and set(value) <= set(_TYPES))


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


_TEXTS = ("title", "description", "format", "pattern", "contentEncoding", "contentMediaType", "$comment")
_COUNTS = [end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]

IS_VALID: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(HOLD_A_SCHEMA, is_schema),
    **dict.fromkeys(HOLD_A_LIST, lambda value: isinstance(value, list) and bool(value)),
    **dict.fromkeys((*HOLD_A_MAP, *DEFINITIONS), _is(dict)),
    **dict.fromkeys((*_TEXTS, *IDENTIFIERS, "$ref"), _is(str)),
    **dict.fromkeys(_COUNTS, lambda value: type(value) in (int, float) and value >= 0 and value % 1 == 0),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is(int, float)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), _is(bool)),
    **dict.fromkeys(("enum", "examples"), _is(list)),
    **dict.fromkeys(("const", "default"), lambda _: True),
    "multipleOf": lambda value: type(value) in (int, float) and value > 0,
    "dependentRequired": lambda value: (
        isinstance(value, dict) and all(map(_is_distinct_text, value.values()))
    ),
    "required": _is_distinct_text,
    "type": _is_type,
}


def modern_equivalents(schema: JsonObject) -> JsonObject:
    """The keywords that keep the meaning of those from OpenAPI 3.0 and early drafts."""
    modern: JsonObject = {}
    if schema.get("nullable") is True and schema.get("type") in _TYPES[:-1]:
        modern["type"] = [schema["type"], "null"]
        if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
            modern["enum"] = [*schema["enum"], None]
    if "example" in schema and "examples" not in schema:
        modern["examples"] = [schema["example"]]
    if isinstance(schema.get("items"), list):
        modern["prefixItems"] = schema["items"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(exclusive) is True and bound in schema:
            modern[exclusive] = schema[bound]
    required, properties = schema.get("required"), schema.get("properties")
    names = [name for name in required if isinstance(name, str)] if isinstance(required, list) else []
    if isinstance(properties, dict):
        names += [
            key for key, it in properties.items() if isinstance(it, dict) and it.get("required") is True
        ]
    if names:
        modern["required"] = list(dict.fromkeys(names))
    return modern
