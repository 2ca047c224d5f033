"""Takes a server through the contract and protocol rules."""

from collections.abc import Sequence
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio

from mcp_qa_eval.client import connect
from mcp_qa_eval.client.retry_policy import Patience
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint, Target
from mcp_qa_eval.core.errors import OutageError, ServerError
from mcp_qa_eval.core.secrets import is_secret_name, redact
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox, ToolCall
from mcp_qa_eval.lint.contract import SERVER, check_contract
from mcp_qa_eval.lint.probes import Prober, Probes, cause, http_status, reads_as_error
from mcp_qa_eval.lint.report import Ledger, LintReport
from mcp_qa_eval.lint.rules import CONTRACT, PROTOCOL, LintOptions

_SHUTDOWN = "unclean-shutdown"
_NO_RETRIES = Patience(pauses=())

_RULE = "missing-token"
# Gateways also say 400 or 404, or send a stranger to a sign-in page.
_TURNED_AWAY = (302, 303, 307, 400, 401, 403, 404)


async def check_server(target: Target, options: LintOptions, *, timeout: float) -> LintReport:
    """An outage is part of the report, beside whatever was found before it."""
    ledger = Ledger(CONTRACT | PROTOCOL, options.disable)
    try:
        async with target.start() as endpoint:
            await _check(endpoint, options, timeout, ledger)
    except OutageError as error:
        return ledger.report(target.name, outage=str(error))
    return ledger.report(target.name)


async def _check(
    endpoint: HttpEndpoint | StdioEndpoint, options: LintOptions, timeout: float, ledger: Ledger
) -> None:
    async def ensure_up() -> None:
        # A process is started again by the next call.
        if isinstance(endpoint, HttpEndpoint):
            await _visit(endpoint, timeout)

    async with connect(endpoint, timeout=timeout, patience=_NO_RETRIES) as toolbox:
        check_contract(toolbox.server, options, ledger)
        prober = Prober(toolbox, ledger, timeout, ensure_up)
        probes = Probes(prober, options)
        await probes.run()
        leaving = anyio.current_time()
    goodbye = anyio.current_time() - leaving
    if ledger.wants(_SHUTDOWN):
        if isinstance(endpoint, HttpEndpoint):
            await _check_next_client(endpoint, timeout, ledger)
        else:
            # A process that crashed, or is still at work on a probe, shows nothing of how it leaves.
            _check_exit(await _visit(endpoint, timeout) if prober.disturbed else goodbye, ledger)
    if ledger.wants("missing-token"):
        await check_anonymous(endpoint, probes.successes, timeout, ledger)


async def _visit(endpoint: HttpEndpoint | StdioEndpoint, timeout: float) -> float:
    """Connect and leave. Returns the seconds that leaving took."""
    async with connect(endpoint, timeout=timeout):
        leaving = anyio.current_time()
    return anyio.current_time() - leaving


def _check_exit(seconds: float, ledger: Ledger) -> None:
    """The SDK keeps the process to itself. It closes stdin, and kills only once its grace period is over."""
    from mcp.client.stdio import PROCESS_TERMINATION_TIMEOUT as GRACE

    ledger.checked(_SHUTDOWN)
    if seconds >= GRACE:
        ledger.find(
            _SHUTDOWN, SERVER, f"It was still running {GRACE:g} s after stdin closed, and was killed."
        )


async def _check_next_client(endpoint: HttpEndpoint, timeout: float, ledger: Ledger) -> None:
    ledger.checked(_SHUTDOWN)
    try:
        await _visit(endpoint, timeout)
    except ServerError as error:
        message = f"After one client left, the next could not connect. {cause(error)}"
        fix = "Give each session its own transport, and close only that when the session ends."
        ledger.find(_SHUTDOWN, SERVER, message, severity="error", fix=fix)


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
