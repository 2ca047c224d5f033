"""The HTTP transports: headers, TLS, proxies, and a client that reports what the SDK hides."""

import ipaddress
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import httpx2
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.toolbox.attempt import CURRENT, HttpReply
from mcp_qa_eval.toolbox.credentials import public_url, request_headers
from mcp_qa_eval.toolbox.faults import is_transient, quote
from mcp_qa_eval.toolbox.oauth import SIGN_IN_SECONDS, authenticator, signs_in
from mcp_qa_eval.toolbox.route import Route

MAX_EVENT_BYTES = 256 * 2**20
_MCP_TYPES = ("application/json", "text/event-stream")
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
# Under the 5 s after which Node and uvicorn hang up, so that a write never meets a closing connection.
_KEEP_ALIVE_SECONDS = 4


def http_routes(endpoint: HttpEndpoint, concurrency: int) -> list[Route]:
    """The transports to try, the likelier first."""
    url = _parse(endpoint.url)
    verify = _trust(endpoint.ca_bundle)
    limits = httpx2.Limits(
        max_connections=None, max_keepalive_connections=concurrency + 1, keepalive_expiry=_KEEP_ALIVE_SECONDS
    )
    direct = dict.fromkeys(f"all://{host}" for host in _LOOPBACK_HOSTS)
    auth = authenticator(endpoint, lambda: httpx2.AsyncClient(verify=verify, mounts=direct))
    headers = request_headers(endpoint)

    def client(kind: type[_Client]) -> _Client:
        try:
            return kind(
                headers=headers,
                auth=auth,
                verify=verify,
                limits=limits,
                timeout=None,  # Each attempt has one deadline for all of its steps.
                trust_env=not _is_loopback(url.host),
            )
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            message = f"Cannot use the proxy: {quote(str(error))} Check HTTPS_PROXY and ALL_PROXY."
            raise SetupError(message) from None

    @asynccontextmanager
    async def streamable() -> AsyncIterator[Any]:
        async with (
            client(_Client) as http,
            streamable_http_client(
                endpoint.url,
                http_client=http,
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def sse() -> Transport:
        def factory(headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
            return client(_SseClient)

        return sse_client(endpoint.url, httpx_client_factory=factory, max_sse_event_size=MAX_EVENT_BYTES)

    name = f"The server at {public_url(endpoint.url)}"
    sign_in = SIGN_IN_SECONDS if signs_in(endpoint.oauth) else 0
    routes = {
        "http": Route(name, streamable, one_stream=False, sign_in_seconds=sign_in),
        "sse": Route(name, sse, one_stream=True, sign_in_seconds=sign_in),
    }
    if endpoint.transport:
        return [routes[endpoint.transport]]
    order = ("sse", "http") if url.path.rstrip("/").endswith("/sse") else ("http", "sse")
    return [routes[transport] for transport in order]


class _Client(httpx2.AsyncClient):
    """Tells the current attempt how its request was answered."""

    _sse = False
    _credential: str | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        attempt = CURRENT.get(None)
        if attempt is None or not (self._sse or request.method == "POST"):
            return await super().send(request, **options)
        attempt.reply = None
        try:
            response = await super().send(request, **options)
            self._hide_credential(response.request)
            attempt.reply = await _unless_mcp(response, self._sse and request.method == "POST")
        except httpx2.RequestError as error:
            if not self._is_left_waiting(request, None):
                raise
            attempt.abandon(error)
            return httpx2.Response(202, request=request)
        if response.is_error and self._is_left_waiting(request, response.status_code):
            attempt.abandon(httpx2.HTTPStatusError("refused", request=request, response=response))
            return httpx2.Response(202, request=request)
        return response

    def _is_left_waiting(self, request: httpx2.Request, status: int | None) -> bool:
        """The SDK ignores a lost end of the handshake, after which a server may refuse every call."""
        return (
            (status is None or is_transient(status))
            and "mcp-session-id" in request.headers
            and b'"method":"notifications/initialized"' in request.content
        )

    def _hide_credential(self, request: httpx2.Request) -> None:
        """OAuth tokens are born inside the SDK; this is where they first show."""
        if (credential := request.headers.get("authorization")) != self._credential:
            self._credential = credential
            secrets.hide(credential)


class _SseClient(_Client):
    _sse = True

    def _is_left_waiting(self, request: httpx2.Request, status: int | None) -> bool:
        """One failed POST would stop the SDK's writer for every call, and tell none of them."""
        return request.method == "POST"


async def _unless_mcp(response: httpx2.Response, posted_to_sse: bool) -> HttpReply | None:
    content_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if response.is_success and (posted_to_sse or content_type in _MCP_TYPES):
        return None
    if response.is_error and content_type != "text/event-stream":
        await response.aread()
    return HttpReply(
        status=response.status_code,
        reason=httpx2.codes.get_reason_phrase(response.status_code),
        content_type=content_type,
        body=response.text if response.is_error and response.is_closed else "",
        retry_after=_seconds(response.headers.get("retry-after")),
        location=public_url(str(response.next_request.url)) if response.next_request else None,
        had_session="mcp-session-id" in response.request.headers or posted_to_sse,
    )


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
        except (ValueError, OverflowError):
            return None


def _parse(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address)
        public_url(address)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    shown = quote(address.rpartition("@")[2].partition("?")[0])
    raise SetupError(f"{shown} is not an HTTP URL. Write it as in http://localhost:8000/mcp.")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _trust(ca_bundle: Path | None) -> ssl.SSLContext:
    try:
        if ca_bundle is None:
            return httpx2.create_ssl_context()
        context = ssl.create_default_context()
        context.load_verify_locations(ca_bundle)
    except OSError as error:
        source = ca_bundle or "SSL_CERT_FILE"
        raise SetupError(
            f"Cannot read certificates from {source}: {error.strerror}. Give a PEM file."
        ) from None
    return context
