"""Failures that a user sees as one message, which names the cause and the fix, and an exit status."""

from collections.abc import Sequence
from enum import IntEnum


class ExitStatus(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_SETUP = 2
    UNMEASURED = 3
    INTERRUPTED = 130


class EvalError(Exception):
    """The base of every expected failure."""

    status = ExitStatus.UNMEASURED


class SetupError(EvalError):
    """Bad input or set-up: a file, an option, missing credentials."""

    status = ExitStatus.BAD_SETUP


class OutageError(EvalError):
    """Something outside failed or refused, so nothing was measured."""


class ServerError(OutageError):
    """The MCP server could not be started or reached, after any retries that are safe."""

    def __init__(
        self, message: str, *, cause: str = "", http_status: int | None = None, timed_out: bool = False
    ) -> None:
        super().__init__(message)
        self.cause = cause or message
        """What happened, without the advice."""
        self.http_status = http_status
        self.timed_out = timed_out


class CommandError(ServerError):
    """A child process ended with a status other than 0."""

    def __init__(self, cause: str, last_lines: Sequence[str]) -> None:
        super().__init__(cause + quote_output(last_lines), cause=cause)
        self.last_lines = last_lines


def quote_output(lines: Sequence[str]) -> str:
    """To end an error message with."""
    return " Its last lines:" + "".join(f"\n  {line}" for line in lines) if lines else " It printed nothing."


class ModelError(OutageError):
    """The model API failed this request, after retries."""


class FatalModelError(ModelError):
    """The model API would fail every other request too: a bad key, an unknown model, a spend limit."""


class SignedOutError(FatalModelError):
    """A client's API refused its sign-in."""


class MalformedCallError(ModelError):
    """The model wrote a tool call that its API could not parse. That is the model's doing, and no outage."""


class ContextOverflowError(EvalError):
    """The conversation no longer fits the model. That is the tools' doing, so it is no outage."""


class BudgetError(OutageError):
    """The run has spent what it was allowed to."""
