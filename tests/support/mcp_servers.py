"""A scripted MCP server for tests, written against the wire format so that it can also break it.

    server = ScriptedServer([tool("add", a="integer", b="integer")], {"add": lambda a, b: a + b})
    with serving(server) as url:
        server.faults += [status(503), DROP]  # The next two tool calls fail.

A handler is a value or a function of the arguments. Text becomes a text result, `Raw` is sent as it is,
`RpcError` becomes a JSON-RPC error, and anything else is sent as JSON text.
"""

import asyncio
import inspect
import json
import uuid
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.support.loopback import serve


class Raw(dict):
    """A whole `result`."""


@dataclass
class RpcError:
    code: int
    message: str
    http_status: int = 200


def tool(name, description="", /, *, read_only=True, **argument_types):
    properties = {argument: {"type": kind} for argument, kind in argument_types.items()}
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": read_only},
    }


def status(code, body="", **headers):
    """A fault: `status(429, retry_after="1")`. Any ASGI app is a fault too."""
    return Response(body, code, {name.replace("_", "-"): value for name, value in headers.items()})


async def DROP(scope, receive, send):
    """A fault: the connection closes in the middle of the reply."""
    headers = [(b"content-type", b"application/json"), (b"content-length", b"99")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})


async def HANG(scope, receive, send):
    """A fault: no reply, until the client gives up."""
    while (await receive())["type"] != "http.disconnect":
        pass


class ScriptedServer:
    """Streamable HTTP at /mcp and the older SSE transport at /sse. Every attribute may be changed live."""

    def __init__(self, tools=(), handlers=None, **options):
        self.reset(tools, handlers, **options)

    def reset(self, tools=(), handlers=None, *, token=None, stateful=False, events=False, **options):
        self.tools = list(tools)
        self.handlers = dict(handlers or {})
        self.token = token
        self.stateful = stateful
        self.events = events
        self.protocol = options.pop("protocol", "2025-11-25")
        self.instructions = options.pop("instructions", None)
        self.methods = options.pop("methods", {})
        """Handlers for whole methods, such as resources/list, as functions of the params."""
        assert not options, options
        self.faults_by_method = defaultdict(list)
        self.faults = self.faults_by_method["tools/call"]
        self.outage = None
        """A fault that answers every request while it is set."""
        self.sessions = {}
        """Clear it to expire every session."""
        self.requests = []
        """The message and the headers of each POST, faulted or not."""
        return self

    def received(self, method):
        return [message.get("params") for message, _ in self.requests if message.get("method") == method]

    @property
    def calls(self):
        return [(params["name"], params.get("arguments", {})) for params in self.received("tools/call")]

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            try:
                response = await self._respond(Request(scope, receive))
            except ClientDisconnect:
                return
            await response(scope, receive, send)

    async def _respond(self, request):
        message = await request.json() if request.method == "POST" else {}
        if message:
            self.requests.append((message, request.headers))
        if self.outage:
            return self.outage
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return status(401)
        if faults := self.faults_by_method.get(message.get("method")):
            return faults.pop(0)
        match request.method, request.url.path:
            case "POST", "/mcp":
                return await self._streamable(message, request.headers.get("mcp-session-id"))
            case "GET", "/sse":
                return StreamingResponse(self._stream(), media_type="text/event-stream")
            case "POST", "/messages" if queue := self.sessions.get(request.query_params["session"]):
                queue.put_nowait(await self._reply(message))
                return status(202)
            case _, "/mcp" | "/sse":
                return status(405)
        return status(404)

    async def _streamable(self, message, session):
        if self.stateful and message.get("method") == "initialize":
            self.sessions[session := uuid.uuid4().hex] = None
        elif self.stateful and session not in self.sessions:
            return status(404 if session else 400)
        if not (answer := await self._reply(message)):
            return status(202)
        reply, code = answer
        headers = {"mcp-session-id": session} if session else {}
        if self.events and code == 200:
            return Response(_event(reply), headers=headers, media_type="text/event-stream")
        return JSONResponse(reply, code, headers)

    async def _stream(self):
        queue = self.sessions[session := uuid.uuid4().hex] = asyncio.Queue()
        yield f"event: endpoint\ndata: /messages?session={session}\n\n"
        while True:
            if answer := await queue.get():
                yield _event(answer[0])

    async def _reply(self, message):
        if "id" not in message or "method" not in message:
            return None
        result = self._result(message["method"], message.get("params") or {})
        result = await result if inspect.isawaitable(result) else result
        envelope = {"jsonrpc": "2.0", "id": message["id"]}
        if isinstance(result, RpcError):
            return envelope | {"error": {"code": result.code, "message": result.message}}, result.http_status
        return envelope | {"result": result}, 200

    def _result(self, method, params):
        if method in self.methods:
            return self.methods[method](params)
        match method:
            case "initialize":
                resources = {"resources": {}} if "resources/list" in self.methods else {}
                return {
                    "protocolVersion": self.protocol,
                    "capabilities": {"tools": {}} | resources,
                    "serverInfo": {"name": "scripted", "version": "1.0"},
                } | ({"instructions": self.instructions} if self.instructions else {})
            case "ping":
                return {}
            case "tools/list":
                return {"tools": self.tools}
            case "tools/call":
                return self._call(params["name"], params.get("arguments") or {})
        return RpcError(-32601, "Method not found")

    async def _call(self, name, arguments):
        if name not in self.handlers:
            return RpcError(-32602, f"Unknown tool: {name}")
        value = self.handlers[name]
        if callable(value):
            try:
                inspect.signature(value).bind(**arguments)
            except TypeError as error:
                return RpcError(-32602, f"Invalid arguments: {error}")
            value = value(**arguments)
            value = await value if inspect.isawaitable(value) else value
        if isinstance(value, Raw | RpcError):
            return value
        return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def _event(reply):
    return f"event: message\ndata: {json.dumps(reply)}\n\n"


@contextmanager
def serving(server, **options):
    """Yield the streamable HTTP URL of a `ScriptedServer` on loopback."""
    with serve(server, lifespan="off", **options) as base:
        yield f"{base}/mcp"
