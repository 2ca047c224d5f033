"""Runs a command's async work so that a signal cancels it, and its clean-up still runs."""

import asyncio
import signal
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

import anyio
import typer

from mcp_qa_eval.cli.output import say
from mcp_qa_eval.core.errors import ExitStatus

Result = TypeVar("Result")

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def complete(work: Awaitable[Result]) -> Result:
    async def until_signalled() -> Result:
        with anyio.CancelScope() as scope:

            def stop() -> None:
                scope.cancel()
                say("Interrupted. Cleaning up…")

            for number in _SIGNALS:
                if number is signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:
                    with suppress(NotImplementedError):  # On Windows, asyncio itself cancels on Ctrl-C.
                        asyncio.get_running_loop().add_signal_handler(number, stop)
            return await work
        raise typer.Exit(ExitStatus.INTERRUPTED)

    return anyio.run(until_signalled)
