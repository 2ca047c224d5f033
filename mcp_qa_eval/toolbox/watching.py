"""HTTP clients that tell the current attempt what the SDK would hide from it."""

import time
from email.utils import parsedate_to_datetime
from typing import Any

import anyio
import httpx2
from anyio.abc import TaskGroup

from mcp_qa_eval.core import secrets
from mcp_qa_eval.toolbox.attempt import CURRENT, Attempt, HttpReply
from mcp_qa_eval.toolbox.credentials import public_url
from mcp_qa_eval.toolbox.faults import is_transient

_MCP_TYPES = ("application/json", "text/event-stream")


class _WatchingClient(httpx2.AsyncClient):
    _credential: str | None = None

    async def _watch(
        self, request: httpx2.Request, attempt: Attempt, *, posted_to_sse: bool = False, **options: Any
    ) -> httpx2.Response:
        attempt.reply = None
        response = await super().send(request, **options)
        # OAuth tokens are born inside the SDK; this is where they first show.
        if (credential := response.request.headers.get("authorization")) != self._credential:
            self._credential = credential
            secrets.hide(credential)
        attempt.reply = await _unless_mcp(response, posted_to_sse)
        return response


class StreamableClient(_WatchingClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST" or not _has_method(request, b""):
            return await super().send(request, **options)
        attempt = CURRENT.get()
        if not (_has_method(request, b"notifications/initialized") and "mcp-session-id" in request.headers):
            return await self._watch(request, attempt, **options)
        # The SDK ignores a lost end of the handshake, after which a server may refuse every call.
        try:
            response = await self._watch(request, attempt, **options)
            if is_transient(response.status_code):
                response.raise_for_status()
        except httpx2.HTTPError as error:
            attempt.abandon(error)
            return httpx2.Response(202, request=request)
        return response


class SseClient(_WatchingClient):
    """The SDK sends one POST at a time. One that fails or hangs would stop every call, and tell none."""

    posts: TaskGroup

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        attempt = CURRENT.get()
        if request.method != "POST":
            return await self._watch(request, attempt, **options)
        if _has_method(request, b"tools/call"):
            self.posts.start_soon(self._post, request, attempt)
        else:
            await self._post(request, attempt)
        return httpx2.Response(202, request=request)

    async def _post(self, request: httpx2.Request, attempt: Attempt) -> None:
        with anyio.CancelScope(deadline=attempt.scope.deadline):
            try:
                response = await self._watch(request, attempt, posted_to_sse=True)
                if response.status_code in (307, 308) and _stays(request, response.next_request):
                    response = await self._watch(
                        response.next_request or request, attempt, posted_to_sse=True
                    )
                response.raise_for_status()
            except Exception as error:
                attempt.abandon(error)


def _has_method(request: httpx2.Request, start: bytes) -> bool:
    return b'"method":"' + start in request.content[:96]


def _stays(request: httpx2.Request, redirected: httpx2.Request | None) -> bool:
    """Within the origin, as when a framework adds a trailing slash."""
    here = request.url
    return redirected is not None and (redirected.url.scheme, redirected.url.netloc) == (
        here.scheme,
        here.netloc,
    )


async def _unless_mcp(response: httpx2.Response, posted_to_sse: bool) -> HttpReply | None:
    content_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if response.is_success and (posted_to_sse or content_type in _MCP_TYPES):
        return None
    if response.is_error and content_type != "text/event-stream":
        await response.aread()
    return HttpReply(
        status=response.status_code,
        reason=httpx2.codes.get_reason_phrase(response.status_code),
        content_type=content_type,
        body=response.text if response.is_error and response.is_closed else "",
        retry_after=_seconds(response.headers.get("retry-after")),
        location=public_url(str(response.next_request.url)) if response.next_request else None,
        had_session="mcp-session-id" in response.request.headers or posted_to_sse,
    )


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
        except (ValueError, OverflowError):
            return None
