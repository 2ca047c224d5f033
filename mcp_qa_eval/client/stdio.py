"""The stdio transport, with the child's stderr kept off the terminal and at hand for messages."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from mcp.client import stdio as sdk_stdio
from mcp.client.stdio import StdioServerParameters, stdio_client

from mcp_qa_eval.client.faults import quote
from mcp_qa_eval.client.session import Route
from mcp_qa_eval.core.endpoint import StdioEndpoint
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.secrets import redact

_TAIL_BYTES = 64 * 1024
_TAIL_LINES = 10


@contextmanager
def stdio_route(endpoint: StdioEndpoint) -> Iterator[Route]:
    command = quote(endpoint.command)
    if endpoint.cwd and not endpoint.cwd.is_dir():
        raise SetupError(f"Cannot start {command} in {endpoint.cwd}, which is not a folder. Check the path.")
    parameters = StdioServerParameters(
        command=endpoint.command, args=list(endpoint.args), env=endpoint.env, cwd=endpoint.cwd
    )
    with tempfile.TemporaryFile("a+") as stderr:

        @asynccontextmanager
        async def transport() -> AsyncIterator[Any]:
            async with AsyncExitStack() as stack:
                try:
                    streams = await stack.enter_async_context(stdio_client(parameters, errlog=stderr))
                except (OSError, ValueError) as error:
                    reason = getattr(error, "strerror", None) or quote(str(error))
                    fix = "Check that it is installed, executable and on PATH."
                    raise SetupError(f"Cannot start {command}: {reason}. {fix}") from None
                yield streams

        def stderr_tail() -> str:
            with open(stderr.fileno(), "rb", closefd=False) as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                lines = redact(file.read(_TAIL_BYTES).decode(errors="replace")).splitlines()
            whole = lines[1:] if start else lines  # Half a line may hold half a secret.
            return "\n".join([f"  {quote(line, 300)}" for line in whole if line.strip()][-_TAIL_LINES:])

        yield Route(f"The server `{command}`", transport, one_stream=True, stderr_tail=stderr_tail)


def exit_grace() -> float:
    """The seconds that the SDK waits, after closing a server's stdin, before it kills it."""
    return sdk_stdio.PROCESS_TERMINATION_TIMEOUT
