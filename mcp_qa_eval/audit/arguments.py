"""Arguments with which to try a tool that no question calls."""

from collections.abc import Mapping
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.tools import Tool


def plain_arguments(tool: Tool, known: Mapping[str, Any] = {}) -> JsonObject | None:
    """The required ones, from the schema's defaults and enums or from `known`. None if one has no value."""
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
    choices = schema.get("enum")
    return [schema.get("default"), schema.get("const"), *(choices if isinstance(choices, list) else ())]
