"""Takes a server through the contract, protocol and client rules."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio

from mcp_qa_eval.analysis.contract import contract_diff
from mcp_qa_eval.client import RetryPolicy, connect
from mcp_qa_eval.core.baseline import Contract
from mcp_qa_eval.core.credentials import is_secret_name
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint, Target, Workaround, Workarounds
from mcp_qa_eval.core.errors import OutageError, ServerError
from mcp_qa_eval.core.files import user_path
from mcp_qa_eval.core.process import GRACE_SECONDS
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Server, Toolbox, ToolCall
from mcp_qa_eval.lint.clients import check_listing
from mcp_qa_eval.lint.contract import SERVER, check_contract
from mcp_qa_eval.lint.probes import Prober, Probes, reads_as_error
from mcp_qa_eval.lint.rules import BASELINE, CLIENTS, CONTRACT, PROTOCOL, Collector, LintOptions
from mcp_qa_eval.results.findings import LintResult

_BREAKING = "breaking-change"
_SHUTDOWN = "unclean-shutdown"
_NO_RETRIES = RetryPolicy(delays=())

_TOKEN = "missing-token"
# Gateways also say 400 or 404, or redirect to a sign-in page.
_REFUSALS = (302, 303, 307, 400, 401, 403, 404)

_WORKAROUNDS: dict[Workaround, tuple[str, str]] = {
    "stdout": ("It wrote a line to stdout that is no MCP message: {}", "Write logs and banners to stderr."),
    "discover": (
        "It exits when its first request is server/discover, as that of a newer client is.",
        "Answer an unknown first request with JSON-RPC error -32601, or update your MCP SDK.",
    ),
    "redirect": (
        "Its URL redirects to {}, and some clients follow no redirect of a POST.",
        "Publish the address that it redirects to, or serve both.",
    ),
    "session": (
        "It answered an expired session at HTTP {}, so a client may never start a new one.",
        "Answer HTTP 404 to a session id that it does not know.",
    ),
    "text": (
        "It sent text that is not valid UTF-8, or half a surrogate pair. Some clients lose the message.",
        "Encode as UTF-8, and cut strings between characters.",
    ),
    "cursor": (
        "Its list of {} has an empty nextCursor. Some clients stop there, and others ask for more.",
        "Leave nextCursor out of the last page, and give the other pages one that is not empty.",
    ),
    "task": (
        "Its tool {} can be called only as a task, which many clients can't do.",
        'Make its taskSupport "optional".',
    ),
    "structured": (
        "Its tool {} returned structuredContent that its text does not repeat. Some clients show only one.",
        "Give the same data in both.",
    ),
}


async def check_server(
    target: Target, options: LintOptions, *, timeout: float, baseline: Contract | str | None = None
) -> LintResult:
    """An outage is part of the result, beside whatever was found before it.

    `baseline` is the tools to hold it against, or why there are none.
    """
    found = Collector((BASELINE if baseline else {}) | CONTRACT | PROTOCOL | CLIENTS, options.disable)
    try:
        async with target.start() as endpoint:
            await _check(endpoint, options, timeout, baseline, found)
    except OutageError as error:
        found.outage(str(error))
    return found.result(LintResult, target.name)


async def check_baseline_alone(
    target: Target, options: LintOptions, *, timeout: float, baseline: Contract
) -> LintResult:
    found = Collector(BASELINE, options.disable)
    async with target.start() as endpoint, connect(endpoint, timeout=timeout) as toolbox:
        _compare(toolbox.server, baseline, found)
    return found.result(LintResult, target.name)


def _compare(server: Server, baseline: Contract | str | None, found: Collector) -> None:
    if isinstance(baseline, str):
        found.skip(_BREAKING, None, baseline)
    elif baseline:
        found.contract = contract_diff("", baseline, Contract.of(server))
        found.checked(_BREAKING)
        for tool, message, _ in found.contract.breaks:
            found.find(_BREAKING, tool, message)


async def _check(
    endpoint: HttpEndpoint | StdioEndpoint,
    options: LintOptions,
    timeout: float,
    baseline: Contract | str | None,
    found: Collector,
) -> None:
    async def ensure_up() -> None:
        # A process is started again by the next call.
        if isinstance(endpoint, HttpEndpoint):
            await _visit(endpoint, timeout)

    async with connect(endpoint, timeout=timeout, retry_policy=_NO_RETRIES) as toolbox:
        _compare(toolbox.server, baseline, found)
        check_contract(toolbox.server, options, found)
        check_listing(toolbox.server, found)
        prober = Prober(toolbox, found, ensure_up, _given_words(endpoint))
        probes = Probes(prober, options)
        try:
            await probes.run()
            found.checked("needs-workaround")
        finally:
            _name_workarounds(endpoint.workarounds, found)
        leaving = anyio.current_time()
    exit_seconds = anyio.current_time() - leaving
    if found.wants(_SHUTDOWN):
        if isinstance(endpoint, HttpEndpoint):
            await _check_next_client(endpoint, timeout, found)
        else:
            # If a probe crashed the process, or is still running, time the exit of a fresh one.
            _check_exit(await _visit(endpoint, timeout) if prober.disturbed else exit_seconds, found)
    if found.wants(_TOKEN):
        await check_anonymous(endpoint, probes.successes, timeout, found)


def _given_words(endpoint: HttpEndpoint | StdioEndpoint) -> list[str]:
    """What the user told the server, with each path as the server may have completed it."""
    if isinstance(endpoint, HttpEndpoint):
        return []
    words = [part for word in (*endpoint.args, *endpoint.env.values()) for part in word.split("=", 1) if part]
    places = [Path(endpoint.cwd or "", user_path(word)) for word in words]
    return words + [os.path.realpath(place) for place in places if os.access(place, os.F_OK)]


def _name_workarounds(workarounds: Workarounds, found: Collector) -> None:
    for kind, example in workarounds.items():
        message, fix = _WORKAROUNDS[kind]
        found.find("needs-workaround", SERVER, message.format(example), fix=fix)


async def _visit(endpoint: HttpEndpoint | StdioEndpoint, timeout: float) -> float:
    """Connect and leave. Returns the seconds that leaving took."""
    async with connect(endpoint, timeout=timeout):
        leaving = anyio.current_time()
    return anyio.current_time() - leaving


def _check_exit(seconds: float, found: Collector) -> None:
    """Its stdin is closed, and it is killed only after a grace period, so time that."""
    found.checked(_SHUTDOWN)
    if seconds >= GRACE_SECONDS:
        found.find(
            _SHUTDOWN, SERVER, f"It was still running {GRACE_SECONDS} s after stdin closed, and was killed."
        )


async def _check_next_client(endpoint: HttpEndpoint, timeout: float, found: Collector) -> None:
    found.checked(_SHUTDOWN)
    try:
        await _visit(endpoint, timeout)
    except ServerError as error:
        message = f"After one client left, the next could not connect. {error.cause}"
        fix = "Give each session its own transport, and close only that when the session ends."
        found.find(_SHUTDOWN, SERVER, message, severity="error", fix=fix)


async def check_anonymous(
    endpoint: HttpEndpoint | StdioEndpoint, calls: Sequence[ToolCall], timeout: float, found: Collector
) -> None:
    """`calls` are reads that worked with the credentials."""
    if isinstance(endpoint, StdioEndpoint):
        return found.skip(_TOKEN, None, "A stdio server takes no token.")
    anonymous = _without_credentials(endpoint)
    if anonymous == endpoint:
        return found.skip(_TOKEN, None, "No token was given, so the server is taken to be open on purpose.")
    try:
        async with connect(anonymous.but(first_call=None), timeout=timeout) as toolbox:
            served = [call.name for call in calls if await _is_served(toolbox, call)]
    except ServerError as error:
        if error.http_status in _REFUSALS:
            return found.checked(_TOKEN)
        return found.skip(_TOKEN, None, f"With no token it neither served nor refused. {error.cause}")
    if not calls:
        return found.skip(_TOKEN, None, "It lists its tools with no token, and there was no call to try.")
    tools = shorten(", ".join(served), 200)
    if len(served) == len(calls):
        found.find(_TOKEN, SERVER, f"With no token, it served every call that was tried: {tools}.")
    elif served:
        risk = "A client that lost its token may get part of the data, and no error."
        found.find(_TOKEN, SERVER, f"With no token, it still served {tools}. {risk}", severity="warning")
    return found.checked(_TOKEN)


async def _is_served(toolbox: Toolbox, call: ToolCall) -> bool:
    tool = toolbox.server.tool(call.name)
    try:
        return bool(tool and tool.read_only) and not reads_as_error(await toolbox.call(call))
    except ServerError as error:
        if error.http_status in _REFUSALS:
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
        fetch_headers=None,
        headers={name: value for name, value in endpoint.headers.items() if is_public(name, value)},
    )
