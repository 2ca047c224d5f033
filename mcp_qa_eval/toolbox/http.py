"""The HTTP transports: their URL, headers, TLS and proxies."""

import ipaddress
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.toolbox.credentials import public_url, request_headers
from mcp_qa_eval.toolbox.faults import quote
from mcp_qa_eval.toolbox.oauth import SIGN_IN_SECONDS, authenticator, signs_in
from mcp_qa_eval.toolbox.route import Route
from mcp_qa_eval.toolbox.watching import SseClient, StreamableClient

C = TypeVar("C", bound=httpx2.AsyncClient)

MAX_EVENT_BYTES = 256 * 2**20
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

    def client(kind: type[C]) -> C:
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
            client(StreamableClient) as http,
            streamable_http_client(
                endpoint.url,
                http_client=http,
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def sse() -> AsyncIterator[Any]:
        http = client(SseClient)
        async with (
            sse_client(
                endpoint.url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
                max_sse_event_size=MAX_EVENT_BYTES,
            ) as streams,
            anyio.create_task_group() as http.posts,
        ):
            yield streams
            http.posts.cancel_scope.cancel()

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
            return _default_trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        context = ssl.create_default_context()
        context.load_verify_locations(**{"capath" if ca_bundle.is_dir() else "cafile": str(ca_bundle)})
    except OSError as error:
        source = ca_bundle or "SSL_CERT_FILE"
        raise SetupError(
            f"Cannot read certificates from {source}: {error.strerror}. Give a PEM file."
        ) from None
    return context


@cache
def _default_trust(*variables: str | None) -> ssl.SSLContext:
    """Certificates are slow to load, and some runs connect for each trial. `variables` key the cache."""
    return httpx2.create_ssl_context()
