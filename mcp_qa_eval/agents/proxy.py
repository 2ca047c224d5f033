"""One loopback MCP server, through which every outside agent reaches its trial's Toolbox."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from secrets import token_urlsafe
from typing import Any

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.methods import serialize_server_result
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_qa_eval.client.wrappers import timed_call
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject, format_path
from mcp_qa_eval.core.secrets import redact_data
from mcp_qa_eval.core.tools import Exchange, Tool, Toolbox, ToolCall, ToolOutageError, ToolResult

_PATH = "/mcp"
_OF_A_RESULT = ("content", "structuredContent", "isError", "_meta")


@dataclass
class Session:
    """What one trial's agent did at the proxy."""

    url: str
    token: str
    toolbox: Toolbox
    max_rounds: int | None
    as_recorded: Callable[[ToolResult], ToolResult]
    rounds: list[list[Exchange]] = field(default_factory=list)
    """Calls that overlap in time are one round, as those of one reply are in our own loop."""
    has_listed_tools: bool = False
    is_over_limit: bool = False
    failure: Exception | None = None
    """The first outage, or a fault of ours."""
    meta: JsonObject = field(default_factory=dict)
    """The `_meta` of the last call, in which a client may name its model."""
    abandoned: list[str] = field(default_factory=list)
    """The tools whose results the agent did not wait for."""
    _in_flight: dict[asyncio.Task[ToolResult], str] = field(default_factory=dict)

    async def list_tools(self, context: ServerRequestContext[Any], _: object) -> Any:
        self.has_listed_tools = True
        tools = list(map(_listing, self.toolbox.server.tools))
        try:
            listing = types.ListToolsResult.model_validate({"tools": tools})
            serialize_server_result("tools/list", context.protocol_version, _on_the_wire(listing))
        except ValidationError as error:
            where = format_path(error.errors()[0]["loc"])
            self._fail(
                ServerError(f"No client takes the server's tool list: {where} is invalid. Run `lint`.")
            )
            raise MCPError(types.INTERNAL_ERROR, "The tool list is invalid.") from None
        return listing

    async def call_tool(self, context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
        self.meta = dict(params.meta or self.meta)
        if not self._in_flight:
            # The last step is for the answer.
            self.is_over_limit |= self.max_rounds is not None and len(self.rounds) + 1 >= self.max_rounds
            self.rounds.append([])
        if self.is_over_limit:
            return _result(ToolResult(text="No more calls are allowed for this task.", is_error=True))
        # A task of its own, so that the call is finished and recorded even if the agent hangs up.
        task = asyncio.create_task(self._call(ToolCall(name=params.name, arguments=params.arguments or {})))
        self._in_flight[task] = params.name
        task.add_done_callback(self._in_flight.pop)
        try:
            result = await asyncio.shield(task)
        except asyncio.CancelledError:
            self.abandoned.append(params.name)
            raise
        if result.error_code is not None:
            error = redact_data(result.raw or {"message": result.text})
            raise MCPError(result.error_code, error["message"], error.get("data"))
        tool = self.toolbox.server.tool(params.name)
        return (tool and not tool.synthetic and _as_sent(result, context.protocol_version)) or _result(result)

    async def _call(self, call: ToolCall) -> ToolResult:
        calls = self.rounds[-1]
        try:
            made = await timed_call(call, self.toolbox)
        except Exception as error:  # The SDK would hand it to the agent, and the trial would be graded.
            self._fail(error)
            calls += [error.exchange] if isinstance(error, ToolOutageError) else []
            return ToolResult(text="The server is down. Stop, and answer NOT_FOUND.", is_error=True)
        calls.append(made.but(result=self.as_recorded(made.result).but(structured=None, raw=None)))
        return made.result

    async def settle(self) -> None:
        """Wait for the calls that the agent left behind: one may be a write, or end in an outage."""
        self.abandoned += self._in_flight.values()
        if self._in_flight:
            await asyncio.wait(self._in_flight)

    def cancel(self) -> list[asyncio.Task[ToolResult]]:
        return [task for task in tuple(self._in_flight) if task.cancel()]

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error


def _listing(tool: Tool) -> JsonObject:
    parts = {
        "description": tool.description or None,
        "outputSchema": tool.output_schema,
        "annotations": tool.annotations,
    }
    return {"name": tool.name, "inputSchema": tool.input_schema, **parts, **tool.for_clients}


def _as_sent(result: ToolResult, version: str) -> types.CallToolResult | None:
    """None for a result of our own, or one that breaks the protocol."""
    if result.raw is None:
        return None
    parts = {key: result.raw[key] for key in _OF_A_RESULT if key in result.raw}
    with suppress(ValidationError):
        sent = types.CallToolResult.model_validate({"content": []} | redact_data(parts))
        serialize_server_result("tools/call", version, _on_the_wire(sent))
        return sent
    return None


def _result(result: ToolResult) -> types.CallToolResult:
    images = [types.ImageContent(data=image.base64, mime_type=image.media_type) for image in result.images]
    return types.CallToolResult(
        content=[types.TextContent(text=result.text), *images], is_error=result.is_error
    )


def _on_the_wire(result: types.Result) -> JsonObject:
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


class Proxy:
    def __init__(self, url: str) -> None:
        self._url = url
        self._apps: dict[str, ASGIApp] = {}
        """By bearer token."""

    @asynccontextmanager
    async def session(
        self,
        toolbox: Toolbox,
        max_rounds: int | None = None,
        as_recorded: Callable[[ToolResult], ToolResult] = lambda result: result,
    ) -> AsyncIterator[Session]:
        """Its token reaches this toolbox alone, and only until the block ends."""
        session, about = (
            Session(self._url, token_urlsafe(32), toolbox, max_rounds, as_recorded),
            toolbox.server,
        )
        server = Server(
            about.name or "server",
            version=about.version or "",
            instructions=about.instructions,
            get_tool_input_schema=lambda _: None,  # The target's own connection sends its Mcp-Param headers.
            on_list_tools=session.list_tools,
            on_call_tool=session.call_tool,
        )
        manager, started = (
            StreamableHTTPSessionManager(server, json_response=True, stateless=True),
            anyio.Event(),
        )

        async def serve() -> None:
            async with manager.run():
                started.set()
                await anyio.sleep_forever()

        # A task of its own, since the manager's task group would wrap the block's errors.
        serving = asyncio.create_task(serve())
        try:
            await started.wait()
            self._apps[session.token] = manager.handle_request
            yield session
        finally:
            self._apps.pop(session.token, None)
            serving.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([serving, *session.cancel()])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        app = self._apps.get(token.strip()) if scheme.lower() == "bearer" else None
        if scope["path"].rstrip("/") != _PATH:
            app = JSONResponse({"error": f"The only path is {_PATH}."}, 404)
        elif app is None:
            message = "Send this trial's token, which EVAL_MCP_TOKEN holds, as a bearer token."
            app = JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They are the run's to handle.


@asynccontextmanager
async def open_proxy() -> AsyncIterator[Proxy]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        proxy = Proxy(f"http://127.0.0.1:{listener.getsockname()[1]}{_PATH}")
        config = uvicorn.Config(
            proxy,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            # A model may think for long between calls, and a client doesn't retry one on a closed connection.
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=1,
        )
        server = _WebServer(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield proxy
        finally:
            server.should_exit = True
            with anyio.CancelScope(shield=True):
                await serving
