"""Keeps a session open: reconnects once for all callers, and retries what is safe."""

import logging
import random
from collections.abc import Sequence
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup
from mcp import Client
from mcp.shared.exceptions import MCPError

from mcp_qa_eval.client import RetryPolicy
from mcp_qa_eval.client.faults import NO_SUCH_SESSION, Attempt, Fault, expired, quote
from mcp_qa_eval.client.session import Request, Route, Session
from mcp_qa_eval.core.errors import ServerError, SetupError, quote_output

T = TypeVar("T")
log = logging.getLogger(__name__)

# After this many calls in a row have used up their retries, each call gets one try until one succeeds.
_DOWN_AFTER = 2


class Connection:
    def __init__(
        self,
        routes: Sequence[Route],
        tasks: TaskGroup,
        timeout: float,
        elicits: bool,
        retry_policy: RetryPolicy,
    ) -> None:
        self._routes = routes
        self._tasks = tasks
        self._timeout = timeout
        self._elicits = elicits
        self._retry_policy = retry_policy
        self._is_process = routes[0].is_process
        self._session: Session | None = None
        self._connecting = anyio.Lock()
        self._connect_fault: Fault | None = None
        self._connect_fault_until = 0.0
        self._failed_calls = 0
        self._written = False
        self._restarted = False

    async def request(self, request: Request[T], *, repeatable: bool, doing: str = "") -> T:
        """Raises `ServerError` for an outage, and `MCPError` for the server's own JSON-RPC error."""
        delays = iter(self._retry_policy.delays)
        wait_left = self._retry_policy.retry_after
        renewed_after: Fault | None = None
        while True:
            sent = False
            try:
                session = await self._ready_session()
                sent = True
                self._written |= not repeatable
                result = await self._send(session, request, renewed=renewed_after is not None)
            except MCPError:
                self._failed_calls = 0
                raise
            except Fault as fault:
                if sent and not repeatable:
                    raise self._error(
                        fault, doing, "It may have taken effect, so it was not repeated."
                    ) from None
                if sent and not renewed_after and session.needs_renewal(fault):
                    renewed_after = fault
                    continue
                if not self._may_retry(fault):
                    raise self._error(fault, doing) from None
                delay = next(delays, None)
                if delay is None or wait_left <= 0 or self._failed_calls >= _DOWN_AFTER:
                    self._failed_calls += 1
                    raise self._error(fault, doing, "Trying again did not help.") from None
                asked = min(fault.retry_after or 0, wait_left)
                wait_left -= asked
            else:
                self._failed_calls = 0
                if renewed_after and renewed_after.lost_session not in (None, 404):
                    session.route.workarounds.setdefault("session", str(renewed_after.lost_session))
                return result
            await anyio.sleep(asked + delay * random.uniform(0.75, 1.25))

    def take_tools_changed(self) -> bool:
        """Whether the server has said so since this was last asked."""
        if not (self._session and self._session.tools_changed):
            return False
        self._session.tools_changed = False
        return True

    def close(self) -> None:
        if self._session:
            self._session.retire()

    async def _send(self, session: Session, request: Request[T], *, renewed: bool) -> T:
        """A JSON-RPC error may say that our session is gone, or speak of sessions that a tool keeps."""
        attempt = Attempt()
        try:
            return await session.send(request, attempt, self._timeout)
        except MCPError as error:
            if not (attempt.had_session and NO_SUCH_SESSION.match(error.message)):
                raise
            # A new session would settle that, but lose what was written to this one.
            if (renewed or self._written) and await self._lists_tools(session, self._timeout):
                raise
            raise session.note(expired(200)) from None

    async def _lists_tools(self, session: Session, timeout: float) -> bool:
        async def list_tools(client: Client, attempt: Attempt) -> None:
            await client.list_tools()

        try:
            await session.send(list_tools, Attempt(), timeout)
        except MCPError:
            return False
        return True

    def _may_retry(self, fault: Fault) -> bool:
        if self._session is None:
            return fault.transient and not (fault.unreachable or fault.wrong_transport or self._is_process)
        # A restarted process has lost what was written to the old one, so its answer would mislead.
        return fault.transient and not (self._is_process and self._written and fault.closed)

    async def _ready_session(self) -> Session:
        if (session := self._session) and not (session.retired or session.suspect):
            return session
        asked_at = anyio.current_time()
        async with self._connecting:
            if (session := self._session) and session.suspect and not session.retired:
                await self._check(session)
            if session and not session.retired:
                return session
            if self._connect_fault and asked_at < self._connect_fault_until:
                raise self._connect_fault.with_traceback(None)
            return await self._reconnect()

    async def _check(self, session: Session) -> None:
        """One hung tool leaves the session usable; a server that answers nothing needs a new one."""
        try:
            await self._lists_tools(session, self._retry_policy.check)
        except Fault:
            session.retire()
        session.suspect = False

    async def _open(self, route: Route, timeout: float) -> Session:
        """Some servers exit if their first request is not `initialize`."""
        if "discover" not in route.workarounds:
            try:
                return await self._handshake(route, timeout, probes=True)
            except Fault as fault:
                if not (route.is_process and fault.closed and self._session is None):
                    raise
        session = await self._handshake(route, timeout, probes=False)
        route.workarounds.setdefault("discover", "")
        return session

    async def _handshake(self, route: Route, timeout: float, *, probes: bool) -> Session:
        session = Session(route, self._elicits, probes=probes)
        try:
            await session.open(self._tasks, timeout)
        except SetupError as error:
            if self._session is None:
                raise
            raise Fault("could not be connected to again", str(error)) from None
        return session

    async def _reconnect(self) -> Session:
        timeout = max(
            self._timeout, self._retry_policy.launch if self._is_process else self._retry_policy.handshake
        )
        faults: list[Fault] = []
        for route in self._routes:
            try:
                session = await self._open(route, timeout)
            except Fault as fault:
                faults.append(fault)
                if fault.wrong_transport:
                    continue
                break
            if self._session and self._is_process and not self._restarted:
                self._restarted = True
                log.warning("%s stopped answering, and was started again.", route.name)
            self._routes, self._session, self._connect_fault = [route], session, None
            return session
        last = faults[-1]
        self._connect_fault = faults[0] if last.wrong_transport or last.hung else last
        # Callers that were waiting get this same fault. After a timeout, so do later ones for a while.
        self._connect_fault_until = anyio.current_time() + (timeout if self._connect_fault.hung else 0)
        raise self._connect_fault

    def _error(self, fault: Fault, doing: str, note: str = "") -> ServerError:
        route = self._routes[0]
        what, fix = fault.what, fault.fix
        if route.stderr_tail and fault.closed:
            what, fix = "exited", "Run the command by hand to see why."
        during = f" during {quote(doing)}" if doing else ""
        message = " ".join(filter(None, (f"{route.name} {what}{during}.", note, fix)))
        if route.stderr_tail and (lines := route.stderr_tail()):
            message += quote_output(lines)
        cause = f"{route.name} {what}."
        return ServerError(message, cause=cause, http_status=fault.http_status, timed_out=fault.hung)
