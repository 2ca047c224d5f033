"""One try at a request, and what the layers under the SDK saw of it.

The SDK hides the HTTP status of a failure, and drops a whole result for one bad field. It does carry the
caller's context down to its transport and middleware, so those report back through `CURRENT`.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field

import anyio

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.tools import Elicitation


@dataclass(frozen=True)
class HttpReply:
    """A reply that is not a successful JSON or event-stream one."""

    status: int
    reason: str
    content_type: str
    body: str
    retry_after: float | None
    location: str | None
    had_session: bool


@dataclass
class Attempt:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    reply: HttpReply | None = None
    broke: BaseException | None = None
    """A failure that the SDK would have left the request waiting on."""
    raw: JsonObject = field(default_factory=dict)
    """The result, as the server sent it."""
    elicitation: Elicitation | None = None
    elicited: bool = False

    def abandon(self, error: BaseException) -> None:
        self.broke = error
        self.scope.cancel()


CURRENT: ContextVar[Attempt] = ContextVar("attempt")
