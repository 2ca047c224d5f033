"""Two tools of our own, through which a model lists and reads a server's resources."""

from collections.abc import Collection

from mcp import Client
from mcp.shared.exceptions import MCPError

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.tools import Tool
from mcp_qa_eval.toolbox.attempt import Attempt
from mcp_qa_eval.toolbox.faults import is_answer

_SHOWN = ("uri", "uriTemplate", "name", "title", "description", "mimeType", "size")


def resource_tools(taken: Collection[str]) -> tuple[Tool, Tool]:
    """The tool that lists and the tool that reads, under names that the server's own tools leave free."""
    prefix = ""
    while f"{prefix}list_resources" in taken or f"{prefix}read_resource" in taken:
        prefix += "mcp_"
    lister = _tool(
        f"{prefix}list_resources",
        f"List this server's resources and URI templates. Read one with {prefix}read_resource.",
        {"properties": {"cursor": {"type": "string", "description": "The nextCursor of the page before."}}},
    )
    uri = {"type": "string", "description": "A resource's URI, or a URI template with its blanks filled in."}
    reader = _tool(
        f"{prefix}read_resource",
        "Read one of this server's resources.",
        {"properties": {"uri": uri}, "required": ["uri"]},
    )
    return lister, reader


async def catalogue(client: Client, attempt: Attempt, cursor: str | None = None) -> JsonObject:
    """One page of resources; the first page also has the templates. Empty if there are neither."""
    page: JsonObject = {}
    try:
        await client.list_resources(cursor=cursor)
        page = {"resources": _entries(attempt.raw, "resources"), "nextCursor": attempt.raw.get("nextCursor")}
    except MCPError as error:
        if cursor or not is_answer(error, attempt.reply):
            raise
    if not cursor:
        try:
            await client.list_resource_templates()
            page["templates"] = _entries(attempt.raw, "resourceTemplates")
        except MCPError as error:
            if not is_answer(error, attempt.reply):
                raise
    return {key: value for key, value in page.items() if value}


async def list_resources(client: Client, attempt: Attempt, arguments: JsonObject) -> JsonObject:
    cursor = arguments.get("cursor")
    page = await catalogue(client, attempt, str(cursor) if cursor else None)
    return {"structuredContent": {"resources": [], **page}}


async def read_resource(client: Client, attempt: Attempt, arguments: JsonObject) -> JsonObject:
    if not isinstance(uri := arguments.get("uri"), str):
        return {"content": "The argument uri is required, and must be a string.", "isError": True}
    await client.read_resource(uri)
    match attempt.raw.get("contents"):
        case [{"text": str(text)}]:
            return {"content": text}  # Bare, so that a proof can read a JSON resource as data.
        case list(contents):
            return {"content": [{"type": "resource", "resource": part} for part in contents]}
    return {}


def _tool(name: str, description: str, schema: JsonObject) -> Tool:
    return Tool(
        name=name,
        description=description,
        input_schema={"type": "object", **schema},
        annotations={"readOnlyHint": True},
        read_only=True,
        synthetic=True,
    )


def _entries(page: JsonObject, key: str) -> list[JsonObject]:
    entries = page.get(key)
    return [
        {field: entry[field] for field in _SHOWN if entry.get(field)}
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict)
    ]
