"""The MCP side: a connection to a server, and the wrappers that restrict, reword or record it."""

from contextlib import AbstractAsyncContextManager

from mcp_qa_eval.client.retry_policy import Patience
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.tools import Toolbox


def connect(
    endpoint: HttpEndpoint | StdioEndpoint,
    *,
    timeout: float,
    concurrency: int = 10,
    elicits: bool = False,
    patience: Patience | None = None,
) -> AbstractAsyncContextManager[Toolbox]:
    """Connect to a server and list its tools. `timeout` bounds each attempt at a call, in seconds.

    With `elicits`, the server may ask the user questions, which `ToolCall.elicitation` answers.
    """
    from mcp_qa_eval.client.live import open_toolbox

    return open_toolbox(endpoint, timeout, concurrency, elicits, patience or Patience())
