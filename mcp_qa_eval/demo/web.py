"""A server's HTTP surface: /healthz, and /mcp behind a bearer token."""

import hmac
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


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
