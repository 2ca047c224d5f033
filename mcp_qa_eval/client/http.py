"""The HTTP transports: URL, headers, TLS, proxies and OAuth, and the failures that the SDK hides."""

import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import anyio
import httpx2
from anyio.abc import TaskGroup
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcp_qa_eval.client.credentials import request_headers, with_fetched_headers
from mcp_qa_eval.client.faults import (
    CURRENT,
    MAX_MESSAGE_BYTES,
    Attempt,
    Fault,
    HttpReply,
    is_transient,
    quote,
    sign_in_advice,
    too_large,
)
from mcp_qa_eval.client.oauth import SIGN_IN_SECONDS, authenticator, signs_in
from mcp_qa_eval.client.parsing import mended
from mcp_qa_eval.client.session import Route
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.endpoint import HttpEndpoint, OAuth, Workarounds
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.http import is_http_url, is_loopback, limit_body, public_url, retry_after, ssl_context

_MCP_TYPES = ("application/json", "text/event-stream")

C = TypeVar("C", bound=httpx2.AsyncClient)

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
# Under the 5 s after which Node and uvicorn hang up, so that a write never meets a closing connection.
_KEEP_ALIVE_SECONDS = 4


class _WatchingClient(httpx2.AsyncClient):
    _credential: str | None = None

    async def _watch(
        self, request: httpx2.Request, attempt: Attempt, *, posted_to_sse: bool = False, **options: Any
    ) -> httpx2.Response:
        attempt.reply = None
        attempt.had_session = posted_to_sse or "mcp-session-id" in request.headers
        response = await super().send(request, **options)
        # The SDK obtains OAuth tokens itself, so this is our first chance to register one as a secret.
        if (credential := response.request.headers.get("authorization")) != self._credential:
            self._credential = credential
            secrets.hide(credential, quiet=True)
        attempt.reply = await _non_mcp_reply(response, posted_to_sse)
        return response


class StreamableClient(_WatchingClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        await request.aread()  # The body of a redirected request is not yet at hand.
        if request.method != "POST" or not _has_method(request, b""):
            return await super().send(request, **options)
        attempt = CURRENT.get()
        if not (_has_method(request, b"notifications/initialized") and "mcp-session-id" in request.headers):
            return await self._watch(request, attempt, **options)
        # The SDK ignores a lost end of the handshake, after which a server may refuse every call.
        try:
            response = await self._watch(request, attempt, **options)
            if is_transient(response.status_code):
                response.raise_for_status()
        except httpx2.HTTPError as error:
            attempt.abandon(error)
            return httpx2.Response(202, request=request)
        return response


class SseClient(_WatchingClient):
    """Sends calls in parallel. The SDK posts one at a time, so one that hangs would block the rest."""

    posts: TaskGroup

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        attempt = CURRENT.get()
        if request.method != "POST":
            return await self._watch(request, attempt, **options)
        if _has_method(request, b"tools/call") or _has_method(request, b"tasks/result"):
            self.posts.start_soon(self._post, request, attempt)
        else:
            await self._post(request, attempt)
        return httpx2.Response(202, request=request)

    async def _post(self, request: httpx2.Request, attempt: Attempt) -> None:
        with anyio.CancelScope(deadline=attempt.scope.deadline):
            try:
                response = await self._watch(request, attempt, posted_to_sse=True)
                if response.status_code in (307, 308) and _same_origin(request, response.next_request):
                    response = await self._watch(
                        response.next_request or request, attempt, posted_to_sse=True
                    )
                response.raise_for_status()
            except Exception as error:
                attempt.abandon(error)


async def _limit(response: httpx2.Response) -> None:
    """Ours is met before the SDK's limit on an event, which would be retried as a torn reply."""
    attempt = CURRENT.get()

    def refuse() -> Fault:
        attempt.abandon(fault := too_large())
        return fault

    limit_body(response, MAX_MESSAGE_BYTES, refuse, by_event=response.request.method == "GET")


async def _mend(workarounds: Workarounds, response: httpx2.Response) -> None:
    """A line at a time, since no character or escape spans two. MCP is UTF-8, whatever a header says."""
    if response.status_code in (307, 308) and response.has_redirect_location:
        workarounds.setdefault("redirect", public_url(str(response.url.join(response.headers["location"]))))
    if not response.headers.get("content-type", "").lower().startswith(_MCP_TYPES):
        return
    read = response.aiter_bytes

    async def lines(*args: Any, **options: Any) -> AsyncGenerator[bytes]:
        pending = bytearray()
        async with aclosing(read(*args, **options)) as chunks:
            async for chunk in chunks:
                end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
                if end:
                    yield mended(bytes(pending + chunk[:end]), workarounds)
                    pending.clear()
                pending += chunk[end:]
        yield mended(bytes(pending), workarounds)

    response.encoding = "utf-8"
    response.aiter_bytes = lines  # type: ignore[method-assign]


def _has_method(request: httpx2.Request, start: bytes) -> bool:
    return b'"method":"' + start in request.content[:96]


def _same_origin(request: httpx2.Request, redirected: httpx2.Request | None) -> bool:
    """Within the origin, as when a framework adds a trailing slash."""
    here = request.url
    return redirected is not None and (redirected.url.scheme, redirected.url.netloc) == (
        here.scheme,
        here.netloc,
    )


async def _non_mcp_reply(response: httpx2.Response, posted_to_sse: bool) -> HttpReply | None:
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
        retry_after=retry_after(response.headers),
        location=public_url(str(response.next_request.url)) if response.next_request else None,
    )


def http_routes(endpoint: HttpEndpoint, concurrency: int) -> list[Route]:
    """The transports to try, the likelier first."""
    _check_url(endpoint.url)
    limits = httpx2.Limits(
        max_connections=None, max_keepalive_connections=concurrency + 1, keepalive_expiry=_KEEP_ALIVE_SECONDS
    )
    verify = _trust(endpoint)
    auth = authenticator(endpoint.oauth, partial(_sign_in_client, verify)) if endpoint.oauth else None

    async def client(kind: type[C]) -> C:
        headers = request_headers(await with_fetched_headers(endpoint))
        try:
            return kind(
                headers=headers,
                auth=auth,
                verify=verify,
                limits=limits,
                event_hooks={"response": [_limit, partial(_mend, endpoint.workarounds)]},
                timeout=None,  # Each attempt has one deadline for all of its steps.
                trust_env=not is_loopback(endpoint.url),
            )
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            message = f"Cannot use the proxy: {quote(str(error))} Check HTTPS_PROXY and ALL_PROXY."
            raise SetupError(message) from None

    @asynccontextmanager
    async def streamable() -> AsyncIterator[Any]:
        async with (
            await client(StreamableClient) as http,
            streamable_http_client(
                endpoint.url,
                http_client=http,
                max_sse_event_size=2 * MAX_MESSAGE_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def sse() -> AsyncIterator[Any]:
        http = await client(SseClient)
        async with (
            sse_client(
                endpoint.url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
                max_sse_event_size=2 * MAX_MESSAGE_BYTES,
            ) as streams,
            anyio.create_task_group() as http.posts,
        ):
            yield streams
            http.posts.cancel_scope.cancel()

    route = partial(
        Route,
        f"The server at {public_url(endpoint.url)}",
        workarounds=endpoint.workarounds,
        renews_credentials=endpoint.fetch_headers is not None,
        sign_in_seconds=SIGN_IN_SECONDS if signs_in(endpoint.oauth) else 0,
    )
    routes = {"http": route(streamable, one_stream=False), "sse": route(sse, one_stream=True)}
    if endpoint.transport:
        return [routes[endpoint.transport]]
    order = ("sse", "http") if urlsplit(endpoint.url).path.rstrip("/").endswith("/sse") else ("http", "sse")
    return [routes[transport] for transport in order]


async def sign_out(endpoint: HttpEndpoint) -> bool:
    """Remove the server's kept grant. Returns whether its issuer has revoked it too."""
    oauth = (endpoint.oauth or OAuth()).but(browser=True)
    try:
        auth = authenticator(oauth, partial(_sign_in_client, _trust(endpoint)))
        return await auth.for_server(endpoint.url).delete_tokens()
    except OAuthError as error:
        what = f"Cannot sign out of {public_url(endpoint.url)}: {quote(str(error))}"
        raise ServerError(f"{what}. {sign_in_advice(error)}") from None


def _sign_in_client(verify: ssl.SSLContext) -> httpx2.AsyncClient:
    direct = dict.fromkeys(f"all://{host}" for host in _LOOPBACK_HOSTS)
    return httpx2.AsyncClient(verify=verify, mounts=direct)


def _trust(endpoint: HttpEndpoint) -> ssl.SSLContext:
    variables = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    return ssl_context(endpoint.ca_bundle) if endpoint.ca_bundle else _default_trust(*variables)


def _check_url(url: str) -> None:
    with suppress(httpx2.InvalidURL, ValueError):
        if is_http_url(url) and httpx2.URL(url).host:
            return
    shown = quote(url.rpartition("@")[2].partition("?")[0])
    raise SetupError(f"{shown} is not an HTTP URL. Write it as in http://localhost:8000/mcp.")


@cache
def _default_trust(*variables: str | None) -> ssl.SSLContext:
    """Certificates are slow to load, and some runs connect for each trial. `variables` key the cache."""
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise SetupError(f"Cannot read SSL_CERT_FILE: {error.strerror}. Give a PEM file.") from None
