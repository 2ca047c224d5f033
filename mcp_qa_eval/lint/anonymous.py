"""Whether a server that was given credentials refuses a client that has none."""

from collections.abc import Sequence
from urllib.parse import parse_qsl, urlencode, urlsplit

from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.secrets import is_secret_name, redact
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox, ToolCall
from mcp_qa_eval.lint.contract import SERVER
from mcp_qa_eval.lint.prober import cause, http_status, reads_as_error
from mcp_qa_eval.lint.report import Ledger
from mcp_qa_eval.toolbox import connect

_RULE = "missing-token"
# Gateways also say 400 or 404, or send a stranger to a sign-in page.
_TURNED_AWAY = (302, 303, 307, 400, 401, 403, 404)


async def check_anonymous(
    endpoint: HttpEndpoint | StdioEndpoint, calls: Sequence[ToolCall], timeout: float, ledger: Ledger
) -> None:
    """`calls` are reads that worked with the credentials."""
    if isinstance(endpoint, StdioEndpoint):
        return ledger.skip(_RULE, None, "A stdio server takes no token.")
    stranger = _without_credentials(endpoint)
    if stranger == endpoint:
        return ledger.skip(_RULE, None, "No token was given, so the server is taken to be open on purpose.")
    try:
        async with connect(stranger.but(first_call=None), timeout=timeout) as toolbox:
            served = [call.name for call in calls if await _is_served(toolbox, call)]
    except ServerError as error:
        if http_status(error) in _TURNED_AWAY:
            return ledger.checked(_RULE)
        return ledger.skip(_RULE, None, f"With no token it neither served nor refused. {cause(error)}")
    if not calls:
        return ledger.skip(_RULE, None, "It lists its tools with no token, and there was no call to try.")
    tools = shorten(", ".join(served), 200)
    if len(served) == len(calls):
        ledger.find(_RULE, SERVER, f"With no token, it served every call that was tried: {tools}.")
    elif served:
        risk = "A client that lost its token may get part of the data, and no error."
        ledger.find(_RULE, SERVER, f"With no token, it still served {tools}. {risk}", severity="warning")
    return ledger.checked(_RULE)


async def _is_served(toolbox: Toolbox, call: ToolCall) -> bool:
    tool = toolbox.server.tool(call.name)
    try:
        return bool(tool and tool.read_only) and not reads_as_error(await toolbox.call(call))
    except ServerError as error:
        if http_status(error) in _TURNED_AWAY:
            return False
        raise


def _without_credentials(endpoint: HttpEndpoint) -> HttpEndpoint:
    def is_public(name: str, value: str) -> bool:
        return not is_secret_name(name) and redact(value) == value

    parts = urlsplit(endpoint.url)
    query = parse_qsl(parts.query, keep_blank_values=True)
    public = [pair for pair in query if is_public(*pair)]
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=urlencode(public)).geturl()
    return endpoint.but(
        url=endpoint.url if public == query and "@" not in parts.netloc else bare,
        token=None,
        oauth=None,
        headers={name: value for name, value in endpoint.headers.items() if is_public(name, value)},
    )
