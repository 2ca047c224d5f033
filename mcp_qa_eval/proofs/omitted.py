"""Puts back the empty lists and false flags that protobuf-style servers leave out of a result."""

from typing import Any

from mcp_qa_eval.core.frozen import JsonObject


def with_omitted(data: Any, schema: JsonObject | None) -> Any:
    """Only fields that the output schema declares are filled in, so a misspelt name is still null."""
    return _fill(data, schema, schema) if schema else data


def _fill(value: Any, schema: Any, root: JsonObject) -> Any:
    schema = _resolve(schema, root)
    if isinstance(value, list):
        return [_fill(item, schema.get("items"), root) for item in value]
    properties = schema.get("properties")
    if not isinstance(value, dict) or not isinstance(properties, dict):
        return value
    filled = {name: _fill(item, properties.get(name), root) for name, item in value.items()}
    for name, declared in properties.items():
        declared = _resolve(declared, root)
        if name not in filled and declared.get("type") in ("array", "boolean"):
            filled[name] = declared.get("default", [] if declared["type"] == "array" else False)
    return filled


def _resolve(schema: Any, root: JsonObject) -> JsonObject:
    if isinstance(schema, dict) and str(schema.get("$ref")).startswith("#"):
        path, schema = schema["$ref"].split("/")[1:], root
        for name in path:
            schema = schema.get(name) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}
