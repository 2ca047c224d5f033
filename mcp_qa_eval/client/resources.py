"""Two tools of ours, through which a model lists and reads a server's resources."""

from collections.abc import Collection
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError

from mcp_qa_eval.client.faults import Attempt, is_answer
from mcp_qa_eval.client.pages import Pages, read_pages
from mcp_qa_eval.core.endpoint import Workarounds
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.tools import Tool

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


async def resource_page(
    workarounds: Workarounds, client: Client, attempt: Attempt, cursor: str | None = None
) -> JsonObject:
    """One page of resources; the first page also has all the templates. Empty if there are neither."""

    async def read(key: str, list_page: Any) -> Pages:
        async def fetch(at: str | None) -> JsonObject:
            await list_page(cursor=at)
            return attempt.raw

        try:
            return await read_pages(fetch, key, workarounds, cursor=cursor, whole=key != "resources")
        except MCPError as error:
            if cursor or not is_answer(error, attempt):
                raise
            return Pages()

    resources = await read("resources", client.list_resources)
    templates = Pages() if cursor else await read("resourceTemplates", client.list_resource_templates)
    page = {"resources": _shown(resources), "nextCursor": resources.cursor, "templates": _shown(templates)}
    return {key: value for key, value in page.items() if value}


async def list_resources(
    workarounds: Workarounds, client: Client, attempt: Attempt, arguments: JsonObject
) -> JsonObject:
    cursor = arguments.get("cursor")
    page = await resource_page(workarounds, client, attempt, str(cursor) if cursor else None)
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


def _shown(pages: Pages) -> list[JsonObject]:
    entries = (entry for entry in pages.entries if isinstance(entry, dict))
    return [{field: entry[field] for field in _SHOWN if entry.get(field)} for entry in entries]
