"""Reads a server's tool list leniently, and notes what had to be repaired."""

from collections.abc import Sequence
from typing import Any

from mcp.shared.inbound import find_invalid_x_mcp_header

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.tools import Tool
from mcp_qa_eval.toolbox.read_only import matches_any


def read_tools(
    entries: Sequence[Any], reads: Sequence[str], *, sends_headers: bool
) -> tuple[list[Tool], list[str]]:
    """The usable tools, and the defects. `sends_headers` is for revisions that obey `x-mcp-header`."""
    tools: dict[str, Tool] = {}
    defects: list[str] = []
    for position, entry in enumerate(entries, 1):
        if not _is_named(entry):
            defects.append(f"Tool {position} in the list has no name, and was left out.")
            continue
        tool = _read_tool(entry, reads, defects)
        if first := tools.get(tool.name):
            defects.append(f"{tool.name} is a duplicate: it is listed more than once. The first is used.")
            # Nothing says which of the two the server runs.
            tools[tool.name] = first.but(read_only=first.read_only and tool.read_only)
        elif sends_headers and (reason := find_invalid_x_mcp_header(tool.input_schema)):
            defects.append(f"{tool.name} has an invalid x-mcp-header ({reason}), and was left out.")
        else:
            tools[tool.name] = tool
    return list(tools.values()), defects


def declared_headers(page: JsonObject) -> list[JsonObject]:
    """What the SDK needs of a page to copy `x-mcp-header` arguments into headers."""
    entries = page.get("tools")
    return [
        {"name": entry["name"], "inputSchema": {"type": "object", "properties": schema["properties"]}}
        for entry in (entries if isinstance(entries, list) else ())
        if _is_named(entry)
        and isinstance(schema := entry.get("inputSchema"), dict)
        and isinstance(schema.get("properties"), dict)
    ]


def _is_named(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str) and bool(entry["name"])


def _read_tool(entry: JsonObject, reads: Sequence[str], defects: list[str]) -> Tool:
    name = entry["name"]

    def optional(key: str, kind: type, wanted: str) -> Any:
        if (value := entry.get(key)) is None or isinstance(value, kind):
            return value
        defects.append(f"{name}: {key} is not {wanted}, and was ignored.")
        return None

    annotations = optional("annotations", dict, "an object")
    hint = (annotations or {}).get("readOnlyHint")
    if not isinstance(hint, bool | None):
        defects.append(f"{name}: readOnlyHint is neither true nor false, and was taken as false.")
    return Tool(
        name=name,
        description=optional("description", str, "text") or "",
        input_schema=_input_schema(name, entry.get("inputSchema"), defects),
        output_schema=optional("outputSchema", dict, "an object"),
        annotations=annotations,
        read_only=hint is True or matches_any(name, reads),
    )


def _input_schema(name: str, schema: Any, defects: list[str]) -> JsonObject:
    if not isinstance(schema, dict):
        defects.append(f"{name}: inputSchema is missing or not an object; any arguments are taken as valid.")
        return {"type": "object"}
    if schema.get("type") != "object":
        defects.append(f'{name}: inputSchema lacks "type": "object", which was added.')
        schema = {**schema, "type": "object"}
    for key, kind, wanted in (("properties", dict, "an object"), ("required", list, "an array")):
        if key in schema and not isinstance(schema[key], kind):
            defects.append(f"{name}: inputSchema's {key} is not {wanted}, and was ignored.")
            schema = {other: value for other, value in schema.items() if other != key}
    return dict(schema)
