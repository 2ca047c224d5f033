"""The credentials of an endpoint: the headers that carry them, and keeping them out of sight."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.errors import SetupError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


def hide_credentials(endpoint: HttpEndpoint | StdioEndpoint) -> None:
    if isinstance(endpoint, StdioEndpoint):
        secrets.hide_named(endpoint.env)
        for word, following in pairwise((*endpoint.args, "")):
            name, joined, value = word.partition("=")
            secrets.hide_in_url(word)
            if joined or (name.startswith("-") and not following.startswith("-")):
                secrets.hide_named({name: value if joined else following})
        return
    secrets.hide_in_url(endpoint.url)
    secrets.hide_keys_among(endpoint.url.partition("?")[0].split("/")[3:])  # Hosted servers put keys there.
    secrets.hide((endpoint.token or "").strip())
    secrets.hide_named({name: value.strip() for name, value in endpoint.headers.items()})
    if endpoint.oauth:
        secrets.hide(endpoint.oauth.client_secret)


def request_headers(endpoint: HttpEndpoint) -> dict[str, str]:
    """The endpoint's headers and its token. An Authorization header of the user's own wins."""
    headers = {name.strip(): value.strip() for name, value in endpoint.headers.items()}
    token = re.sub(r"(?i)^bearer\s+", "", (endpoint.token or "").strip())
    if token and "authorization" not in map(str.lower, headers):
        headers["Authorization"] = f"Bearer {token}"
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise SetupError("A header's name holds a character that HTTP forbids. Write -H 'Name: value'.")
        if not _HEADER_VALUE.fullmatch(value):
            raise SetupError(
                f"The {name} header holds a line break or a character outside ASCII. Copy its value again."
            )
    return headers


def public_url(url: str) -> str:
    """A URL for messages: without the user, password and query, any of which may be a credential."""
    parts = urlsplit(url)
    return secrets.redact(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
