"""The toolbox over a live server: its own tools, and two of ours for its resources."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import anyio
from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_qa_eval.client import RetryPolicy
from mcp_qa_eval.client.connection import Connection
from mcp_qa_eval.client.credentials import hide_credentials
from mcp_qa_eval.client.faults import Attempt, is_answer, quote
from mcp_qa_eval.client.http import http_routes
from mcp_qa_eval.client.outages import OutageGuard, is_error_text
from mcp_qa_eval.client.parsing import read_error, read_result, read_tools
from mcp_qa_eval.client.stdio import stdio_route
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact_data
from mcp_qa_eval.core.tools import Defect, Server, Tool, Toolbox, ToolCall, ToolResult

log = logging.getLogger(__name__)

MAX_PAGES = 1000
MAX_TOOLS = 10_000
Synthetic = Callable[[Client, Attempt, JsonObject], Awaitable[JsonObject]]

_SHOWN = ("uri", "uriTemplate", "name", "title", "description", "mimeType", "size")


@asynccontextmanager
async def open_toolbox(
    endpoint: HttpEndpoint | StdioEndpoint,
    timeout: float,
    concurrency: int,
    elicits: bool,
    retry_policy: RetryPolicy,
) -> AsyncIterator[Toolbox]:
    hide_credentials(endpoint)
    raised: BaseException | None = None
    async with AsyncExitStack() as stack:
        if isinstance(endpoint, HttpEndpoint):
            routes = http_routes(endpoint, concurrency)
        else:
            routes = [await stack.enter_async_context(stdio_route(endpoint))]
        async with anyio.create_task_group() as tasks:
            connection = Connection(routes, tasks, timeout, elicits, retry_policy)
            try:
                toolbox = LiveToolbox(
                    connection, timeout, endpoint.errors, *await _discover(connection, endpoint.reads)
                )
                await _check_access(OutageGuard(toolbox, endpoint.outages), endpoint.first_call)
                yield toolbox
            except anyio.get_cancelled_exc_class():
                raise
            except BaseException as error:
                raised = error  # Raised in here, it would come out in an ExceptionGroup.
            finally:
                connection.close()
    if raised is not None:
        raise raised


class LiveToolbox:
    def __init__(
        self,
        connection: Connection,
        timeout: float,
        errors: Sequence[str] | None,
        server: Server,
        synthetic: dict[str, Synthetic],
    ) -> None:
        self.server = server
        self._connection = connection
        self._timeout = timeout
        self._errors = errors
        self._synthetic = synthetic
        self._reads = {tool.name for tool in server.tools if tool.read_only}

    async def call(self, call: ToolCall) -> ToolResult:
        if not _is_sendable(call):
            return ToolResult(text="The arguments are not a valid JSON object.", is_error=True)
        result = await self._connection.request(
            partial(self._send, call), repeatable=call.name in self._reads, doing=f"a call to {call.name}"
        )
        return result.but(error_text=True) if is_error_text(result, self._errors) else result

    async def _send(self, call: ToolCall, client: Client, attempt: Attempt) -> ToolResult:
        attempt.elicitation = call.elicitation
        try:
            if synthetic := self._synthetic.get(call.name):
                return read_result(await synthetic(client, attempt, call.arguments))
            await client.call_tool(call.name, call.arguments, self._timeout)
        except MCPError as error:
            if not is_answer(error, attempt.reply):
                raise
            return read_error(error.code, error.message, error.data, elicited=attempt.elicited)
        return read_result(attempt.raw, elicited=attempt.elicited)


def _is_sendable(call: ToolCall) -> bool:
    """A lone surrogate or a NaN would crash the SDK's writer, and every other call with it."""
    try:
        json.dumps([call.name, call.arguments], ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, TypeError, RecursionError):
        return False
    return call.malformed is None


async def _check_access(toolbox: Toolbox, first_call: ToolCall | None) -> None:
    if first_call and (result := await toolbox.call(first_call)).failed:
        raise ServerError(
            f"The server refused its first call, to {first_call.name}: {quote(result.text, 300)} "
            "Check the token (--token or MCP_TOKEN), and that this is the server you meant."
        )


async def _discover(connection: Connection, reads: Sequence[str]) -> tuple[Server, dict[str, Synthetic]]:
    server, offers_resources = await connection.request(_server_info, repeatable=True)
    entries, paging_faults = await _list_tools(connection)
    modern = server.protocol in MODERN_PROTOCOL_VERSIONS
    tools, defects = read_tools(redact_data(entries), reads, sends_headers=modern)
    synthetic: dict[str, Synthetic] = {}
    if offers_resources and await _has_resources(connection):
        lister, reader = resource_tools({tool.name for tool in tools})
        synthetic = {lister.name: list_resources, reader.name: read_resource}
        tools += [lister, reader]
    return server.but(
        tools=tuple(tools), defects=(*(Defect(fault=fault) for fault in paging_faults), *defects)
    ), synthetic


async def _server_info(client: Client, attempt: Attempt) -> tuple[Server, bool]:
    info = client.server_info
    said = {
        "name": info and info.name,
        "version": info and info.version,
        "protocol": client.protocol_version,
        "instructions": client.instructions,
    }
    return Server(**redact_data(said)), client.server_capabilities.resources is not None


async def _list_tools(connection: Connection) -> tuple[list[Any], list[str]]:
    async def fetch(cursor: str | None, client: Client, attempt: Attempt) -> JsonObject:
        await client.list_tools(cursor=cursor)
        return attempt.raw

    entries: list[Any] = []
    cursors: set[str] = set()
    cursor = None
    for _ in range(MAX_PAGES):
        try:
            page = await connection.request(partial(fetch, cursor), repeatable=True, doing="tools/list")
        except MCPError as error:
            if error.code == METHOD_NOT_FOUND and cursor is None:
                return [], []
            message = f"The server would not list its tools: {quote(error.message)} (error {error.code})."
            raise ServerError(f"{message} Check the credentials, and the server's log.") from None
        if not isinstance(listed := page.get("tools"), list):
            return entries, ["A page of the tool list has no array of tools; the list ends there."]
        if len(entries) + len(listed) > MAX_TOOLS:
            raise ServerError(
                f"The server lists over {MAX_TOOLS:,} tools, more than any model takes. Offer fewer."
            )
        if page.get("nextCursor") in (None, ""):
            return entries + listed, []
        if (cursor := str(page["nextCursor"])) in cursors:
            # Such a server has usually sent the same page again, which does not make its tools duplicates.
            entries += [entry for entry in listed if entry not in entries]
            return entries, ["The tool list repeats a cursor; the list ends there."]
        cursors.add(cursor)
        entries += listed
    return entries, [f"The tool list has more than {MAX_PAGES:,} pages; the rest were not read."]


async def _has_resources(connection: Connection) -> bool:
    """Many servers declare the capability and have none."""
    try:
        return bool(await connection.request(resource_page, repeatable=True, doing="resources/list"))
    except ServerError as error:
        log.warning("%s The resource tools are offered all the same.", error)
        return True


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


async def resource_page(client: Client, attempt: Attempt, cursor: str | None = None) -> JsonObject:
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
    page = await resource_page(client, attempt, str(cursor) if cursor else None)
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
