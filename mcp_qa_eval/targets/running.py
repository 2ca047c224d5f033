"""A server that has been started, and the wait until it is ready."""

import re
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import anyio

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.text import printable
from mcp_qa_eval.targets.spec import TargetSpec

if TYPE_CHECKING:
    import httpx

LOG_LINES = 2000
_LINES_SHOWN = 20


@dataclass(frozen=True)
class Running:
    origin: str
    exit_status: Callable[[], Awaitable[int | None]] | None = None
    output: Callable[[], Awaitable[str]] | None = None
    container: str | None = None


def last_lines(output: str) -> str:
    """To end an error message with. Repeats are shown once, or our own health checks would fill it."""
    lines = printable(secrets.redact(output)).strip().splitlines()[-LOG_LINES:]
    shown = []
    for _, run in groupby(lines, lambda line: re.sub(r"[\d.]+", "", line)):
        *alike, last = run
        shown += [*alike, last] if len(alike) < 3 else [f"({len(alike)} lines like the next)", last]
    listing = "".join(f"\n  {line[:500]}" for line in shown[-_LINES_SHOWN:])
    return f" Its last lines:{listing}" if lines else " It printed nothing."


def http_client(spec: TargetSpec, origin: str) -> "httpx.AsyncClient":
    import httpx

    # Loading the system's certificates takes longer than many a server's start, so only a URL pays for it.
    trust: ssl.SSLContext | bool = bool(spec.url) or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if spec.ca_bundle or any("https://" in (step.request or "") for step in spec.seed):
        trust = ssl.create_default_context()
        try:
            if spec.ca_bundle and spec.ca_bundle.is_dir():
                trust.load_verify_locations(capath=spec.ca_bundle)
            elif spec.ca_bundle:
                trust.load_verify_locations(cafile=spec.ca_bundle)
        except OSError:
            raise SetupError(f"{spec.ca_bundle} holds no certificate. Give a PEM file.") from None
    local = urlsplit(origin).hostname in ("127.0.0.1", "localhost", "::1")
    return httpx.AsyncClient(verify=trust, trust_env=not local, timeout=spec.start_timeout)


async def wait_until_ready(name: str, spec: TargetSpec, server: Running, path: str) -> None:
    """Ready is an HTTP answer, not an open port: Docker's proxy accepts before the server listens."""
    url = server.origin + (spec.health_path or path)
    began = checked = time.monotonic()
    seen = "no answer"
    async with http_client(spec, url) as client:
        with anyio.move_on_after(spec.start_timeout):
            while fault := await _probe(client, url, spec):
                seen, now = fault, time.monotonic()
                if server.exit_status and now - checked > 0.2:
                    checked = now
                    if (status := await server.exit_status()) is not None:
                        raise await _failure(
                            f"{name} exited with status {status} before it was ready.", server
                        )
                # Waiting adds at most a twentieth to the start, and a slow start is not polled hard.
                await anyio.sleep(min(max((now - began) / 20, 0.01), 0.25))
            return
    inside = " In a container it must listen on 0.0.0.0." if server.container else ""
    raise await _failure(
        f"{name} was not ready in {spec.start_timeout:g} s: {spec.health_path or path} gave {seen}."
        f" Check its port and health path, or raise its start_timeout.{inside}",
        server,
    )


async def _probe(client: "httpx.AsyncClient", url: str, spec: TargetSpec) -> str | None:
    import httpx

    headers = spec.header | ({"Authorization": f"Bearer {spec.token}"} if spec.token else {})
    try:
        # Without a health path, HEAD: a GET could open an event stream that never sends its headers.
        method = "GET" if spec.health_path else "HEAD"
        async with client.stream(
            method, url, headers=headers if spec.health_path else {}, timeout=5
        ) as reply:
            status = reply.status_code
    except httpx.HTTPError:
        return "no answer"
    # A 401 or 403 is an answer from a server that is up, and the MCP client explains it better.
    unready = status >= 400 and status not in (401, 403) if spec.health_path else status in (502, 503, 504)
    return f"HTTP {status}" if unready else None


async def _failure(message: str, server: Running) -> ServerError:
    return ServerError(message + (last_lines(await server.output()) if server.output else ""))
