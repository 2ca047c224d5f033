"""The steps that fill a started server, and may produce its token."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.targets.process import output_of
from mcp_qa_eval.targets.running import Running, http_client
from mcp_qa_eval.targets.spec import SeedStep, TargetSpec

if TYPE_CHECKING:
    import httpx


async def seed(name: str, spec: TargetSpec, folder: Path | None, server: Running, url: str) -> str | None:
    """Run every step, and return the token to use from now on."""
    token = spec.token
    async with http_client(spec, server.origin) as client:
        for number, step in enumerate(spec.seed, 1):
            what = f"Seeding step {number} of {name}"
            with anyio.move_on_after(spec.start_timeout) as deadline:
                if step.command:
                    env = spec.env if spec.stdio else {}
                    env = env | {
                        "MCP_URL": url,
                        "MCP_BASE_URL": server.origin,
                        "MCP_TOKEN": token or "",
                        "MCP_CONTAINER": server.container or "",
                    }
                    reply = await output_of(
                        what, step.command, folder, env, hide_stdout=bool(step.token_from)
                    )
                else:
                    credentials = spec.header | ({"Authorization": f"Bearer {token}"} if token else {})
                    reply = await _request(what, step, client, server.origin, credentials)
            if deadline.cancelled_caught:
                raise ServerError(f"{what} took over {spec.start_timeout:g} s. Raise its start_timeout.")
            if step.token_from:
                token = _pick_token(what, step.token_from, reply)
                secrets.hide(token)
    return token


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
