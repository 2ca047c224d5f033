"""The MCP side: a connection to a server, and the wrappers that restrict, reword or record it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.tools import Toolbox


@dataclass(frozen=True)
class RetryPolicy:
    """How long to wait for a server, and how often to try again. Every time is in seconds."""

    delays: tuple[float, ...] = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 4.0)
    """Before each retry."""
    retry_after: float = 60
    """The most that one call waits in all because `Retry-After` says so."""
    handshake: float = 15
    """The least time to connect in, however short the tool timeout. The SDK's first probe may take 10."""
    launch: float = 30
    """The same for a command, which may have to download itself first."""
    check: float = 5
    """For a server to show that it still answers, after a call hung."""


def connect(
    endpoint: HttpEndpoint | StdioEndpoint,
    *,
    timeout: float,
    concurrency: int = 10,
    elicits: bool = False,
    retry_policy: RetryPolicy | None = None,
) -> AbstractAsyncContextManager[Toolbox]:
    """Connect to a server and list its tools. `timeout` bounds each attempt at a call, in seconds.

    With `elicits`, the server may ask the user questions, which `ToolCall.elicitation` answers.
    """
    from mcp_qa_eval.client.live import open_toolbox

    return open_toolbox(endpoint, timeout, concurrency, elicits, retry_policy or RetryPolicy())
