"""Takes a server through the contract and protocol rules."""

import anyio

from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint, Target
from mcp_qa_eval.core.errors import OutageError, ServerError
from mcp_qa_eval.lint.anonymous import check_anonymous
from mcp_qa_eval.lint.contract import SERVER, check_contract
from mcp_qa_eval.lint.options import LintOptions
from mcp_qa_eval.lint.prober import Prober, cause
from mcp_qa_eval.lint.probes import Probes
from mcp_qa_eval.lint.report import Ledger, LintReport
from mcp_qa_eval.lint.rules import CONTRACT, PROTOCOL
from mcp_qa_eval.toolbox import Patience, connect

_SHUTDOWN = "unclean-shutdown"
_NO_RETRIES = Patience(pauses=())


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
