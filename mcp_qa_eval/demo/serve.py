"""Start a bundled server by name, over streamable HTTP or stdio."""

import hmac
import json
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import anyio
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_qa_eval.demo import DEFAULT_PORT, DEFAULT_TOKEN, NAMES, StartError
from mcp_qa_eval.demo.seed import Seed, read_seed

LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


def serve(
    name: str,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str = DEFAULT_TOKEN,
    stdio: bool = False,
    empty: bool = False,
    seed: Path | None = None,
) -> None:
    """Serve until stopped. Over HTTP, the URL is the first line of stdout."""
    if stdio:
        anyio.run(_serve_stdio, build_server(name, empty=empty, seed=seed))
        return
    app = build_app(name, token=token, empty=empty, seed=seed)
    with _listen(host, port) as listener:
        shown_host = f"[{host}]" if ":" in host else host
        print(f"http://{shown_host}:{listener.getsockname()[1]}/mcp", flush=True)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", timeout_keep_alive=75, timeout_graceful_shutdown=1
        )
        uvicorn.Server(config).run([listener])


def build_app(
    name: str, *, token: str = DEFAULT_TOKEN, empty: bool = False, seed: Path | None = None
) -> ASGIApp:
    server = build_server(name, empty=empty, seed=seed)
    return web_app(server, token=token, elicits=name == "notes")


def build_server(name: str, *, empty: bool = False, seed: Path | None = None) -> Server:
    if name not in NAMES:
        raise StartError(f"There is no bundled server {name!r}. Choose one of: {', '.join(NAMES)}.")
    if empty and seed:
        raise StartError("--empty and --seed contradict each other. Give one of them.")
    module = import_module(f"mcp_qa_eval.demo.{name}")
    data: Seed | None = None if empty else read_seed(seed, bundled=module.SEED_FILE)
    server: Server = module.build(data)
    return server


async def _serve_stdio(server: Server) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not 0 <= port <= 65535:
        raise StartError(f"There is no port {port}. Give --port from 1 to 65535, or 0 for a free one.")
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise StartError(
            f"Cannot listen on {host}:{port}: {error.strerror}. "
            "Check --host, or give another --port (0 picks a free one)."
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_app(server: Server, *, token: str, elicits: bool) -> ASGIApp:
    endpoint = _Endpoint(server, token, elicits)
    health = Route("/healthz", JSONResponse({"status": "ok"}), methods=["GET"])
    return Starlette(routes=[Route("/mcp", endpoint), health], lifespan=endpoint.lifespan)


class _Endpoint:
    """Stateless, with JSON replies, so that a bare `tools/call` works.

    Before protocol 2026-07-28 a server can ask the user a question only inside a session,
    so a client that offers elicitation to a server that uses it gets one.
    """

    def __init__(self, server: Server, token: str, elicits: bool) -> None:
        self._token = token.encode()
        self._elicits = elicits
        self._stateless = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        self._sessions = StreamableHTTPSessionManager(server)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self._stateless.run(), self._sessions.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = MutableHeaders(scope=scope)
        if refusal := self._refusal(headers):
            return await refusal(scope, receive, send)
        headers.setdefault("accept", "*/*")
        in_session = self._elicits and "mcp-session-id" in headers
        if self._elicits and not in_session:
            try:
                body = await Request(scope, receive).body()
            except ClientDisconnect:
                return None
            in_session, receive = _offers_elicitation(body), _replaying(body, receive)
        return await (self._sessions if in_session else self._stateless).handle_request(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if "origin" in headers and not LOOPBACK_ORIGIN.fullmatch(headers["origin"]):
            return JSONResponse({"error": "Only pages on localhost may call this server."}, 403)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            token.strip().encode("latin-1"), self._token
        ):
            message = "The token is missing or wrong. Send the server's token in the Authorization header."
            return JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _offers_elicitation(body: bytes) -> bool:
    try:
        request = json.loads(body)
        return request["method"] == "initialize" and "elicitation" in request["params"]["capabilities"]
    except (ValueError, LookupError, TypeError):
        return False


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
