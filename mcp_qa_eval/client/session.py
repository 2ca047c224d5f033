"""One MCP session over one transport, from the handshake to the close."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup
from mcp import Client
from mcp.client import Transport
from mcp_types import ElicitResult, Implementation, ToolListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_qa_eval.client.faults import CURRENT, Attempt, Fault, diagnose, hung, is_answer
from mcp_qa_eval.client.parsing import declared_headers
from mcp_qa_eval.core.endpoint import Workarounds
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject

T = TypeVar("T")
Request = Callable[[Client, Attempt], Awaitable[T]]

_CLOSE_SECONDS = 2
_IDENTITY = Implementation(name="mcp-qa-eval", version=version("mcp-qa-eval"))
_EMPTY_RESULTS: dict[str, JsonObject] = {
    "tools/call": {"content": []},
    "tasks/result": {"content": []},
    "tools/list": {"tools": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
    "resources/read": {"contents": []},
}


@dataclass(frozen=True)
class Route:
    """One way to reach a server."""

    name: str
    """The subject of a message's first sentence."""
    transport: Callable[[], Transport]
    one_stream: bool
    """Every answer comes down one stream, so the session ends with it."""
    workarounds: Workarounds
    renews_credentials: bool = False
    """A new session comes with new credentials."""
    sign_in_seconds: float = 0
    """Added to every deadline, where a person may have to sign in."""
    stderr_tail: Callable[[], list[str]] | None = None
    """For a child process: the end of its stderr."""

    @property
    def is_process(self) -> bool:
        return self.stderr_tail is not None


# These log URLs and replies unredacted, with tracebacks. The user gets a Fault instead.
for _name in ("mcp.client", "mcp.shared", "client", "httpx2", "httpcore2"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Session:
    client: Client

    def __init__(self, route: Route, elicits: bool, *, probes: bool) -> None:
        """`probes` is whether to begin with `server/discover`, as the newest protocol does."""
        self.route = route
        self._probes = probes
        self.tools_changed = False
        self._retired = False
        self.suspect = False
        """A call timed out, so check the server before the next."""
        self._elicits = elicits
        self._lifetime = anyio.CancelScope()
        self._opening = Attempt(self._lifetime)
        """What the transport's own tasks report to. Abandoning it ends the session."""
        self._done = anyio.Event()
        self._in_flight: dict[int, Attempt] = {}
        self._turn: anyio.Lock | None = None

    @property
    def retired(self) -> bool:
        return self._retired or self._lifetime.cancel_called

    async def open(self, tasks: TaskGroup, timeout: float) -> None:
        """Raises `Fault`, or `SetupError` if the route cannot be used at all."""
        attempt = self._opening
        ready = anyio.Event()
        tasks.start_soon(self._keep_open, attempt, ready)
        try:
            with anyio.CancelScope(deadline=self._deadline(timeout)):
                await ready.wait()
                if attempt.failure is None:
                    return
        except anyio.get_cancelled_exc_class():
            self._lifetime.cancel()
            raise
        self._lifetime.cancel()
        if isinstance(attempt.failure, SetupError):
            raise attempt.failure
        if attempt.failure is not None:
            raise diagnose(attempt.failure, attempt, timeout)
        raise hung(
            timeout, "Check that it is an MCP server, and raise --tool-timeout if it is slow to start."
        )

    async def send(self, request: Request[T], attempt: Attempt, timeout: float) -> T:
        """Raises `Fault` for an outage, and `MCPError` only for the server's own answer."""
        async with self._turn or nullcontext():
            attempt.scope.deadline = self._deadline(timeout)
            self._in_flight[id(attempt)] = attempt
            token = CURRENT.set(attempt)
            try:
                with attempt.scope:
                    return await request(self.client, attempt)
                raise attempt.failure or hung(timeout)
            except Exception as error:
                known = next(
                    (f for f in (attempt.failure, self._opening.failure) if isinstance(f, Fault)), None
                )
                if not known and is_answer(error, attempt):
                    raise
                raise self.note(known or diagnose(error, attempt, timeout)) from None
            finally:
                CURRENT.reset(token)
                del self._in_flight[id(attempt)]
                if self.retired:
                    self.retire()

    def retire(self) -> None:
        """Take no more requests, and close once those under way have ended."""
        self._retired = True
        if not self._in_flight and not self._done.is_set():
            self._done.set()
            self._lifetime.deadline = anyio.current_time() + _CLOSE_SECONDS

    def _deadline(self, timeout: float) -> float:
        return anyio.current_time() + timeout + self.route.sign_in_seconds

    def needs_renewal(self, fault: Fault) -> bool:
        return bool(fault.lost_session) or (fault.http_status == 401 and self.route.renews_credentials)

    def note(self, fault: Fault) -> Fault:
        self.suspect |= fault.hung
        if self.needs_renewal(fault) or (fault.closed and self.route.one_stream):
            self.retire()
        return fault

    async def _keep_open(self, opening: Attempt, ready: anyio.Event) -> None:
        CURRENT.set(opening)
        try:
            with self._lifetime:
                async with (
                    Client(
                        self.route.transport(),
                        client_info=_IDENTITY,
                        elicitation_callback=self._answer if self._elicits else None,
                        mode="auto" if self._probes else "legacy",
                        message_handler=self._notice,
                        middleware=[_keep_raw],
                        validate_tool_results=False,
                        cache=None,
                    ) as self.client,
                    anyio.create_task_group() as listening,
                ):
                    if self._elicits and self.client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                        self._turn = anyio.Lock()  # Such a server does not say which call it asks about.
                    if self.client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools_may_change(
                        self.client
                    ):
                        listening.start_soon(self._listen)
                    ready.set()
                    await self._done.wait()
                    listening.cancel_scope.cancel()
        except Exception as error:
            opening.failure = opening.failure or error
        finally:
            self._retired = True
            ready.set()
            for attempt in self._in_flight.values():
                attempt.abandon(anyio.BrokenResourceError())

    async def _notice(self, message: Any) -> None:
        self.tools_changed |= isinstance(message, ToolListChangedNotification)

    async def _listen(self) -> None:
        """The newest protocol sends no notification unasked."""
        CURRENT.set(Attempt())
        with suppress(Exception):  # Calls don't depend on it.
            async with self.client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self.tools_changed = True

    async def _answer(self, context: Any, params: Any) -> ElicitResult:
        attempt = next(iter(self._in_flight.values()), Attempt()) if self._turn else CURRENT.get()
        attempt.elicited = True
        if (answer := attempt.elicitation) is None or answer.action != "accept":
            return ElicitResult(action=answer.action if answer else "decline")
        if params.mode == "url":
            return ElicitResult(action="accept")
        fields = params.requested_schema.get("properties", {})
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        return ElicitResult(action="accept", content=defaults | (answer.content or {}))


def tools_may_change(client: Client) -> bool:
    tools = client.server_capabilities.tools
    return bool(tools and tools.list_changed)


async def _keep_raw(message: Any, call_next: Callable[[Any], Awaitable[JsonObject]]) -> JsonObject:
    """Keep a result for our own lenient reading, and give the SDK one that it cannot reject."""
    result = await call_next(message)
    empty = _EMPTY_RESULTS.get(message.method)
    if empty is None or result.get("resultType") == "input_required":
        return result
    CURRENT.get().raw = result
    if message.method == "tools/list" and message.context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        empty = {"tools": declared_headers(result)}
    return {**empty, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
