"""Arguments with which to try a tool that no question calls."""

from collections.abc import Mapping
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.tools import Tool


def plain_arguments(tool: Tool, known: Mapping[str, Any] = {}) -> JsonObject | None:
    """The required ones, from the schema's defaults, enums and examples or from `known`, or else None."""
    properties, required = tool.input_schema.get("properties"), tool.input_schema.get("required")
    arguments = {}
    for name in map(str, required if isinstance(required, list) else ()):
        schema = properties.get(name) if isinstance(properties, dict) else None
        values = [*_offered(schema, tool.input_schema), known.get(name)]
        if (value := next((value for value in values if value is not None), None)) is None:
            return None
        arguments[name] = value
    return arguments


def _offered(schema: Any, root: JsonObject) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    definitions = root.get("$defs")
    named = definitions.get(str(schema.get("$ref")).split("/")[-1]) if isinstance(definitions, dict) else None
    schema = named | schema if isinstance(named, dict) else schema
    listed = [schema[key] for key in ("enum", "examples") if isinstance(schema.get(key), list)]
    return [schema.get("default"), schema.get("const"), *(value for values in listed for value in values)]
