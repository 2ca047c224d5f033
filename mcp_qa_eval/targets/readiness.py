"""Waits until a started server answers, and runs the steps that seed it."""

import json
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import anyio

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import ServerError, SetupError, quote_output
from mcp_qa_eval.core.http import is_loopback, limit_body, ssl_context
from mcp_qa_eval.core.process import MAX_OUTPUT_BYTES, last_lines
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.targets.process import Running, output_of
from mcp_qa_eval.targets.spec import SeedStep, TargetSpec

if TYPE_CHECKING:
    import httpx

OTHER_LOOPBACK = "The engine seems to have another loopback than ours, as it has in a dev container."
_REFUSED = "no connection"
_PUBLISH_SECONDS = 8


def http_client(spec: TargetSpec, origin: str) -> "httpx.AsyncClient":
    import httpx

    # Loading the system's certificates takes longer than many a server's start, so skip it unless needed.
    trust: ssl.SSLContext | bool = bool(spec.url) or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if spec.ca_bundle or any("https://" in (step.request or "") for step in spec.seed):
        trust = ssl_context(spec.ca_bundle)

    async def limit(response: "httpx.Response") -> None:
        limit_body(
            response,
            MAX_OUTPUT_BYTES,
            lambda: httpx.ReadError(f"it sent over {MAX_OUTPUT_BYTES // 2**20} MB"),
        )

    return httpx.AsyncClient(
        verify=trust,
        trust_env=not is_loopback(origin),
        timeout=spec.start_timeout,
        event_hooks={"response": [limit]},
    )


async def wait_until_ready(name: str, spec: TargetSpec, server: Running, path: str) -> None:
    """Ready is an HTTP answer, not an open port: Docker's proxy accepts before the server listens."""
    url = server.origin + (spec.health_path or path)
    began = checked = time.monotonic()
    seen, connected = "no answer", False
    async with http_client(spec, url) as client:
        with anyio.move_on_after(spec.start_timeout):
            while fault := await _probe(client, url, spec):
                seen, now = fault, time.monotonic()
                connected |= fault != _REFUSED
                if server.exit_status and now - checked > 0.2:
                    checked = now
                    if (status := await server.exit_status()) is not None:
                        raise await _failure(
                            f"{name} exited with status {status} before it was ready.", server
                        )
                # Waiting adds at most a twentieth to the start, and a slow start is not polled hard.
                await anyio.sleep(min(max((now - began) / 20, 0.01), 0.25))
            return
    if server.container and not connected:
        raise await _failure(
            f"{name} is running, but the port that Docker published for it refused every connection for "
            f"{spec.start_timeout:g} s. {OTHER_LOOPBACK} Start the server as a command, or give --url.",
            server,
        )
    inside = " In a container it must listen on 0.0.0.0." if server.container else ""
    raise await _failure(
        f"{name} was not ready in {spec.start_timeout:g} s: {spec.health_path or path} gave {seen}."
        f" Check its port and health path, or raise its start_timeout.{inside}",
        server,
    )


async def is_published_here(server: Running) -> bool:
    """An engine on our loopback accepts on a container's port before the server inside listens."""
    with anyio.move_on_after(_PUBLISH_SECONDS):
        while not (server.exit_status and await server.exit_status() is not None):
            with suppress(OSError):
                async with await anyio.connect_tcp("127.0.0.1", urlsplit(server.origin).port or 0):
                    return True
            await anyio.sleep(0.1)
        return True  # The wait for it says why it exited.
    return False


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
    except httpx.ConnectError:
        return _REFUSED
    except httpx.HTTPError:
        return "no answer"
    # A 401 or 403 is an answer from a server that is up, and the MCP client explains it better.
    unready = status >= 400 and status not in (401, 403) if spec.health_path else status in (502, 503, 504)
    return f"HTTP {status}" if unready else None


async def _failure(message: str, server: Running) -> ServerError:
    return ServerError(message + (quote_output(last_lines(await server.output())) if server.output else ""))


async def seed(
    name: str, spec: TargetSpec, folder: Path | None, inherited: Mapping[str, str], server: Running, url: str
) -> str | None:
    """Run every step, and return the token to use from now on."""
    token = spec.token
    async with http_client(spec, server.origin) as client:
        for number, step in enumerate(spec.seed, 1):
            what = f"Seeding step {number} of {name}"
            with anyio.move_on_after(spec.start_timeout) as deadline:
                if step.command:
                    env = {
                        **inherited,
                        **(spec.env if spec.stdio else {}),
                        "MCP_URL": url,
                        "MCP_BASE_URL": server.origin,
                        "MCP_TOKEN": token or "",
                        "MCP_CONTAINER": server.container or "",
                    }
                    words = [_filled(word, env) for word in step.command]
                    reply = await output_of(what, words, folder, env, hide_stdout=bool(step.token_from))
                else:
                    credentials = spec.header | ({"Authorization": f"Bearer {token}"} if token else {})
                    reply = await _request(what, step, client, server.origin, credentials)
            if deadline.cancelled_caught:
                raise ServerError(f"{what} took over {spec.start_timeout:g} s. Raise its start_timeout.")
            if step.token_from:
                token = _pick_token(what, step.token_from, reply)
                secrets.hide(token)
    return token


def _filled(word: str, env: Mapping[str, str]) -> str:
    """Not `{token}`, since anyone on the machine can read a command line."""
    return re.sub(r"\{(container|url|base_url)\}", lambda name: env[f"MCP_{name[1].upper()}"], word)


async def _request(
    what: str, step: SeedStep, client: "httpx.AsyncClient", origin: str, credentials: dict[str, str]
) -> str:
    import httpx

    method, _, address = (step.request or "").partition(" ")
    own = address.startswith("/")
    headers = httpx.Headers(credentials if own else {})
    body = step.body
    if body is not None and not isinstance(body, str):
        headers["Content-Type"] = "application/json"
        body = json.dumps(body, default=lambda moment: moment.isoformat())
    headers.update(step.header)
    try:
        reply = await client.request(
            method, origin + address if own else address, headers=headers, content=body
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServerError(f"{what} got no answer: {str(error) or type(error).__name__}.") from error
    if reply.is_error:
        said = shorten(secrets.redact(reply.text), 300)
        raise ServerError(
            f"{what}, {method} {address.partition('?')[0]}, got HTTP {reply.status_code}: {said}"
        )
    return reply.text


def _pick_token(what: str, source: str, reply: str) -> str:
    """No error repeats the reply, which may hold the token somewhere else."""
    import jmespath
    from jmespath.exceptions import JMESPathError

    keys = ""
    if source == "output":
        token = reply.strip().rpartition("\n")[2].strip()
    else:
        try:
            data = json.loads(reply)
        except ValueError:
            raise ServerError(
                f'{what} gave no JSON. For its last line, write token_from = "output".'
            ) from None
        try:
            token = jmespath.search(source, data)
        except JMESPathError:
            raise SetupError(f'{what}: {source} is not a JMESPath expression like "data.token".') from None
        keys = f" The reply's keys are: {', '.join(data)}." if isinstance(data, dict) else ""
    if not (isinstance(token, str) and token and token.isascii() and token.isprintable()):
        raise ServerError(f"{what} gave no token at {source}. Check its token_from.{keys}")
    return token
