import pytest

from mcp_qa_eval.client import RetryPolicy, connect
from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.tools import Server, ToolCall, ToolResult

HURRIED = RetryPolicy(delays=(0, 0, 0), retry_after=0.01)
ADD = ToolCall(name="add", arguments={"a": 1, "b": 2})
SAVE = ToolCall(name="save")
TOKEN = "s3cret-t0ken-value"


def connected(target, *, timeout=20, retry_policy=HURRIED, elicits=False, **fields):
    endpoint = HttpEndpoint(url=target, **fields) if isinstance(target, str) else target
    return connect(endpoint, timeout=timeout, retry_policy=retry_policy, elicits=elicits)


async def refusal(target, error=ServerError, **options):
    with pytest.raises(error) as caught:
        async with connected(target, **options):
            pass
    return str(caught.value)


class Canned:
    """A toolbox that gives one result to every call."""

    def __init__(self, *tools, result=None):
        self.server = Server(tools=tools)
        self.result = result or ToolResult(text="done")
        self.called = []

    async def call(self, call):
        self.called.append(call.name)
        return self.result
