"""An endpoint's credentials: in headers, kept out of sight, and as variables in a curl line."""

import json
import re
import shlex
from urllib.parse import unquote_plus, urlsplit

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import (
    hide_in_command,
    hide_in_url,
    hide_keys_among,
    hide_named,
    is_secret_name,
)
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.http import HEADER_NAME, HEADER_VALUE, bare_token, overridden, public_url
from mcp_qa_eval.core.tools import ToolCall


def hide_credentials(endpoint: HttpEndpoint | StdioEndpoint) -> None:
    if isinstance(endpoint, StdioEndpoint):
        hide_named(endpoint.env)
        hide_in_command(endpoint.args)
        return
    hide_in_url(endpoint.url)
    hide_keys_among(endpoint.url.partition("?")[0].split("/")[3:])  # Hosted servers put keys there.
    secrets.hide((endpoint.token or "").strip(), "--token")
    hide_named({name: value.strip() for name, value in endpoint.headers.items()})
    if endpoint.oauth:
        secrets.hide(endpoint.oauth.client_secret)


async def with_fetched_headers(endpoint: HttpEndpoint) -> HttpEndpoint:
    if endpoint.fetch_headers is None:
        return endpoint
    fetched = await endpoint.fetch_headers()
    return endpoint.but(headers=overridden(endpoint.headers, fetched), fetch_headers=None)


def request_headers(endpoint: HttpEndpoint) -> dict[str, str]:
    """The endpoint's headers and its token. An Authorization header of the user's own wins."""
    headers = {name.strip(): value.strip() for name, value in endpoint.headers.items()}
    token = bare_token(endpoint.token or "")
    if token and "authorization" not in map(str.lower, headers):
        headers["Authorization"] = f"Bearer {token}"
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise SetupError("A header's name holds a character that HTTP forbids. Write -H 'Name: value'.")
        if not HEADER_VALUE.fullmatch(value):
            raise SetupError(
                f"The {name} header holds a line break or a character outside ASCII. Copy its value again."
            )
    return headers


def curl_line(endpoint: HttpEndpoint, call: ToolCall) -> str:
    """For a POSIX shell, and a server that answers `tools/call` with no handshake."""
    if endpoint.transport == "sse":
        raise SetupError("An SSE server answers on a second connection, so no one curl line can call it.")
    hide_credentials(endpoint)
    headers = request_headers(endpoint)
    if endpoint.oauth:
        headers.setdefault("Authorization", "Bearer token")
    for name, value in (
        ("Content-Type", "application/json"),
        ("Accept", "application/json, text/event-stream"),
    ):
        if name.lower() not in map(str.lower, headers):
            headers[name] = value
    params = {"name": call.name, "arguments": call.arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    words = ["curl", "-sS", *_address(endpoint.url)]
    if endpoint.ca_bundle:
        words += ["--cacert", shlex.quote(str(endpoint.ca_bundle))]
    for name, value in headers.items():
        words += ["-H", _header(name, value)]
    return " ".join([*words, "-d", shlex.quote(secrets.redact(body))])


def _address(url: str) -> list[str]:
    parts = urlsplit(url)
    *keyed, plain = public_url(url).split(secrets.REDACTED)
    pieces = [_ending_in(text, f"MCP_URL_KEY{n + 1 if n else ''}") for n, text in enumerate(keyed)]
    for position, pair in enumerate(parts.query.split("&") if parts.query else ()):
        name, _, value = pair.partition("=")
        plain += "&" if position else "?"
        if _is_secret(name, unquote_plus(value)):
            pieces.append(_ending_in(f"{plain}{name}=", _variable(name)))
            plain = ""
        else:
            plain += pair
    words = ["".join(pieces) + (shlex.quote(plain) if plain else "")]
    if re.search(r"[\[\]{}]", url):
        words.append("--globoff")
    if parts.password is not None:
        words += ["-u", _ending_in(f"{unquote_plus(parts.username or '')}:", "MCP_PASSWORD")]
    elif parts.username:
        words += ["-u", '"$MCP_USER:"']
    return words


def _header(name: str, value: str) -> str:
    scheme = secrets.AUTH_SCHEME.match(value)
    if not scheme and not _is_secret(name, value):
        return shlex.quote(f"{name}: {value}" if value else f"{name};")
    variable = "MCP_TOKEN" if name.lower() == "authorization" else _variable(name)
    return _ending_in(f"{name}: {scheme[0] if scheme else ''}", variable)


def _is_secret(name: str, value: str) -> bool:
    return is_secret_name(name) or secrets.redact(value) != value


def _variable(name: str) -> str:
    variable = re.sub(r"[^A-Z0-9]", "_", name.upper())
    return variable if variable[:1].isalpha() else f"_{variable}"


def _ending_in(text: str, variable: str) -> str:
    """One shell word: this text, then that variable's value."""
    if re.search(r'["$`\\!]', text):
        return f'{shlex.quote(text)}"${variable}"'
    return f'"{text}${variable}"'
