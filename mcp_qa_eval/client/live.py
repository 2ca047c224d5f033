"""The toolbox over a live server: its own tools, and two of ours for its resources."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import anyio
from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import (
    METHOD_NOT_FOUND,
    CallToolRequest,
    CallToolRequestParams,
    GetTaskPayloadRequest,
    GetTaskPayloadRequestParams,
    Result,
    TaskMetadata,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_qa_eval.client import RetryPolicy
from mcp_qa_eval.client.connection import Connection
from mcp_qa_eval.client.credentials import hide_credentials
from mcp_qa_eval.client.faults import Attempt, quote
from mcp_qa_eval.client.http import http_routes
from mcp_qa_eval.client.outages import OutageGuard, is_error_text
from mcp_qa_eval.client.pages import MAX_ENTRIES, Pages, read_pages
from mcp_qa_eval.client.parsing import for_apps_only, needing_tasks, read_error, read_result, read_tools
from mcp_qa_eval.client.resources import list_resources, read_resource, resource_page, resource_tools
from mcp_qa_eval.client.session import tools_may_change
from mcp_qa_eval.client.stdio import stdio_route
from mcp_qa_eval.core.endpoint import Endpoint, HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact_data
from mcp_qa_eval.core.tools import STRUCTURED_LABEL, Defect, Server, Toolbox, ToolCall, ToolResult

log = logging.getLogger(__name__)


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
                toolbox = LiveToolbox(connection, endpoint, timeout)
                await toolbox.discover()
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


Synthetic = Callable[[Client, Attempt, JsonObject], Awaitable[JsonObject]]


class LiveToolbox:
    def __init__(self, connection: Connection, endpoint: Endpoint, timeout: float) -> None:
        self.server = Server()
        self._connection = connection
        self._endpoint = endpoint
        self._timeout = timeout
        self._synthetic: dict[str, Synthetic] = {}
        self._need_tasks: set[str] = set()
        self._tools_may_change = False
        self._changes_tools: dict[str, bool] = {}
        """For each tool that has been called, whether the list was ever another afterwards."""
        self._listing = anyio.Lock(fast_acquire=True)

    async def discover(self) -> None:
        offers_resources = await self._connection.request(self._introduce, repeatable=True)
        self.server = await self._listed()
        if offers_resources and await self._has_resources():
            lister, reader = resource_tools({t.name for t in (*self.server.tools, *self.server.hidden_tools)})
            listing = partial(list_resources, self._endpoint.workarounds)
            self._synthetic = {lister.name: listing, reader.name: read_resource}
            self.server = self.server.but(tools=(*self.server.tools, lister, reader))

    async def call(self, call: ToolCall) -> ToolResult:
        if not _is_sendable(call):
            return ToolResult(text="The arguments are not a valid JSON object.", is_error=True)
        tool, attempts = self.server.tool(call.name), []

        async def send(client: Client, attempt: Attempt) -> JsonObject:
            attempts.append(attempt)
            attempt.elicitation = call.elicitation
            return await self._send(call, client, attempt)

        try:
            raw = await self._connection.request(
                send, repeatable=bool(tool and tool.read_only), doing=f"a call to {call.name}"
            )
        except MCPError as error:
            result = read_error(error.code, error.message, error.data, elicited=attempts[-1].elicited)
        else:
            result = read_result(raw, elicited=attempts[-1].elicited)
        if result.is_error and tool and not tool.synthetic and any(self._changes_tools.values()):
            await self._check_still_listed(call.name)
        if result.structured is not None and STRUCTURED_LABEL in result.text and not result.is_error:
            self._endpoint.workarounds.setdefault("structured", call.name)
        if not result.is_error and call.name not in self._synthetic:
            await self._follow_changes(call.name)
        return result.but(error_text=True) if is_error_text(result, self._endpoint.errors) else result

    async def _send(self, call: ToolCall, client: Client, attempt: Attempt) -> JsonObject:
        if synthetic := self._synthetic.get(call.name):
            return await synthetic(client, attempt, call.arguments)
        if call.name in self._need_tasks:
            await _call_as_task(call, client, attempt)
        else:
            await client.call_tool(call.name, call.arguments, self._timeout)
        return attempt.raw

    async def _follow_changes(self, called: str) -> None:
        """A notification may come after the result, too late for the model's next step.

        So where the list may change, it is read after each tool's first call, and after every call of a tool
        that has changed it.
        """
        async with self._listing:
            announced = self._connection.take_tools_changed()
            if not (announced or self._changes_tools.get(called, self._tools_may_change)):
                return
            old, new = self.server, await self._listed()
            # Nothing is taken away or moved: other trials share the list, and a model API caches it.
            tools = {tool.name: tool for tool in (*old.tools, *new.tools)}
            changed = [name for name, tool in tools.items() if tool != old.tool(name)]
            self._changes_tools[called] = bool(changed) or self._changes_tools.get(called, False)
            if changed:
                self.server = old.but(tools=tuple(tools.values()), hidden_tools=new.hidden_tools)
                names = quote(", ".join(changed))
                log.warning("The tool list changed after %s (%s). Later trials see that too.", called, names)

    async def _check_still_listed(self, name: str) -> None:
        """A tool that one session added is unknown to the next. The model is not to blame for that."""
        async with self._listing:
            if (await self._listed()).tool(name) is None:
                self.server = self.server.but(tools=tuple(t for t in self.server.tools if t.name != name))
                raise ServerError(f"The server no longer lists {quote(name)}, which the model was offered.")

    async def _introduce(self, client: Client, attempt: Attempt) -> bool:
        """Returns whether the server declares resources."""
        info = client.server_info
        said = {
            "name": info and info.name,
            "version": info and info.version,
            "protocol": client.protocol_version,
            "instructions": client.instructions,
        }
        self.server = Server(**redact_data(said), variables=self._endpoint.variables)
        self._tools_may_change = tools_may_change(client)
        return client.server_capabilities.resources is not None

    async def _listed(self) -> Server:
        endpoint, pages = self._endpoint, await self._tool_pages()
        entries, modern = redact_data(pages.entries), self.server.protocol in MODERN_PROTOCOL_VERSIONS
        tools, defects = read_tools(entries, endpoint.reads, sends_headers=modern)
        if pages.fault:
            defects.insert(0, Defect(fault=f"The tool list {pages.fault}; the list ends there."))
        self._need_tasks = set() if modern else needing_tasks(entries)
        if self._need_tasks:
            endpoint.workarounds.setdefault("task", min(self._need_tasks))
        hidden = for_apps_only(entries) | {tool.name for tool in tools if not endpoint.offers(tool.name)}
        return self.server.but(
            tools=tuple(tool for tool in tools if tool.name not in hidden),
            hidden_tools=tuple(tool for tool in tools if tool.name in hidden),
            defects=tuple(defects),
        )

    async def _tool_pages(self) -> Pages:
        async def fetch(cursor: str | None) -> JsonObject:
            async def send(client: Client, attempt: Attempt) -> JsonObject:
                await client.list_tools(cursor=cursor)
                return attempt.raw

            try:
                return await self._connection.request(send, repeatable=True, doing="tools/list")
            except MCPError as error:
                if error.code == METHOD_NOT_FOUND and cursor is None:
                    return {"tools": []}
                raise

        try:
            pages = await read_pages(fetch, "tools", self._endpoint.workarounds)
        except MCPError as error:
            message = f"The server would not list its tools: {quote(error.message)} (error {error.code})."
            raise ServerError(f"{message} Check the credentials, and the server's log.") from None
        if len(pages.entries) > MAX_ENTRIES:
            raise ServerError(
                f"The server lists over {MAX_ENTRIES:,} tools, more than any model takes. Offer fewer."
            )
        return pages

    async def _has_resources(self) -> bool:
        """Many servers declare the capability and have none."""
        first_page = partial(resource_page, self._endpoint.workarounds)
        try:
            return bool(await self._connection.request(first_page, repeatable=True, doing="resources/list"))
        except ServerError as error:
            log.warning("%s The resource tools are offered all the same.", error)
            return True


async def _call_as_task(call: ToolCall, client: Client, attempt: Attempt) -> None:
    """`tasks/result` answers once the task has ended, so nothing is polled."""
    params = CallToolRequestParams(name=call.name, arguments=call.arguments, task=TaskMetadata())
    await client.session.send_request(CallToolRequest(params=params), Result)
    match attempt.raw:
        case {"task": {"taskId": str(task)}}:
            fetch = GetTaskPayloadRequest(params=GetTaskPayloadRequestParams(task_id=task))
            await client.session.send_request(fetch, Result)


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
