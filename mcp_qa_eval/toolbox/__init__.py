"""The MCP side: a connection to a server, and the wrappers that restrict, reword or cap it."""

from contextlib import AbstractAsyncContextManager

from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.toolbox.capped import Capped
from mcp_qa_eval.toolbox.curl import curl_line
from mcp_qa_eval.toolbox.described import Described, Overlay, load_descriptions
from mcp_qa_eval.toolbox.patience import Patience
from mcp_qa_eval.toolbox.read_only import ReadOnly

__all__ = [
    "Capped",
    "Described",
    "Overlay",
    "Patience",
    "ReadOnly",
    "connect",
    "curl_line",
    "load_descriptions",
]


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
    from mcp_qa_eval.toolbox.live import open_toolbox  # The SDK takes most of a second to import.

    return open_toolbox(endpoint, timeout, concurrency, elicits, patience or Patience())
