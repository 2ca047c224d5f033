"""One try at a request, and what the layers under the SDK saw of it.

The SDK hides the HTTP status of a failure, and drops a whole result for one bad field. It does carry the
caller's context down to its transport and middleware, so those report back through `CURRENT`.
"""

import json
import re
import socket
import ssl
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import httpx2
from mcp.client.oauth import OAuthError, OAuthUnavailableError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp_types import CONNECTION_CLOSED, INVALID_PARAMS, PARSE_ERROR

from mcp_qa_eval.core.files import state_folder
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable, shorten
from mcp_qa_eval.core.tools import Elicitation

MAX_MESSAGE_BYTES = 64 * 2**20

_CHECK_URL = "Check the URL: an MCP endpoint usually ends in /mcp, or in /sse for -t sse."
_CHECK_LOG = "Check the server's log."
_FIXES = {
    400: f"{_CHECK_URL} Check any headers that it needs.",
    401: "Check the credentials: pass --token (or set MCP_TOKEN), a header with -H, or sign in with --oauth.",
    403: "Check that the token (--token or MCP_TOKEN) has the rights, and that the server allows this host.",
    404: _CHECK_URL,
    405: _CHECK_URL,
    407: "Put the proxy's user and password in HTTPS_PROXY.",
    421: "Add this host name to the server's allowed hosts.",
    429: "Lower --concurrency, or raise the server's rate limit.",
}
_LOST_SESSION = re.compile(r"session|not initiali[sz]ed", re.IGNORECASE)
NO_SUCH_SESSION = re.compile(
    r"(?:[\w ]{1,20}: )?(?:(?:unknown|invalid|expired|no such|no valid) (?:or \w+ )?(?:mcp[ -])?session"
    r"|(?:mcp[ -])?session(?:[ -]id)? (?:\S{1,80} )?(?:is |has |was )?"
    r"(?:not found|expired|unknown|invalid|terminated)|server not initiali[sz]ed)",
    re.IGNORECASE,
)
# The SDK reports a reply that it could not read as if the server had sent one of these errors.
_UNREAD = ("Failed to parse JSON response", "Failed to parse SSE", "SSE stream", "Server response contains")
_CLOSED = (ConnectionClosedError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream)


@dataclass(frozen=True)
class HttpReply:
    """A reply that is not a successful JSON or event-stream one."""

    status: int
    reason: str
    content_type: str
    body: str
    retry_after: float | None
    location: str | None


@dataclass
class Attempt:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    reply: HttpReply | None = None
    had_session: bool = False
    """The request named a session that the server had issued."""
    failure: BaseException | None = None
    """A failure that the SDK would have left the request waiting on."""
    raw: JsonObject = field(default_factory=dict)
    """The result, as the server sent it."""
    elicitation: Elicitation | None = None
    elicited: bool = False

    def abandon(self, error: BaseException) -> None:
        self.failure = error
        self.scope.cancel()


CURRENT: ContextVar[Attempt] = ContextVar("attempt")


@dataclass(eq=False)
class Fault(Exception):
    """The server gave no answer. `what` completes a sentence that begins with the server's name."""

    what: str
    fix: str
    transient: bool = False
    retry_after: float | None = None
    http_status: int | None = None
    unreachable: bool = False
    """Connection refused. Retried only if the server has answered before."""
    hung: bool = False
    closed: bool = False
    lost_session: int | None = None
    """The HTTP status at which the server said so."""
    wrong_transport: bool = False
    """The URL may speak the other HTTP transport."""


def hung(seconds: float, fix: str = "Raise --tool-timeout if it is only slow.") -> Fault:
    return Fault(f"gave no answer in {seconds:g} s", fix, hung=True)


def too_large() -> Fault:
    return Fault(f"sent a message of over {MAX_MESSAGE_BYTES // 2**20} MB", "Have it return less, in pages.")


def is_answer(error: BaseException, attempt: Attempt) -> bool:
    """Whether this is the server's own JSON-RPC error about the request, which a model should see."""
    if not isinstance(error, MCPError) or error.__cause__ is not None:
        return False
    if isinstance(error, ConnectionClosedError | RequestTimeoutError | SessionNotFoundError):
        return False
    if reply := attempt.reply:
        return reply.status in (400, 404, 422) and _is_rpc_error(reply.body) and not _lost_session(attempt)
    return not (error.code in (PARSE_ERROR, CONNECTION_CLOSED) and error.message.startswith(_UNREAD))


def diagnose(error: BaseException, attempt: Attempt, timeout: float) -> Fault:
    chain = list(_causes(error))
    for cause in chain:
        if fault := _recognise(cause, timeout):
            return fault
    if attempt.reply is not None:
        return expired(attempt.reply.status) if _lost_session(attempt) else _from_reply(attempt.reply)
    if any(isinstance(cause, httpx2.ConnectError) for cause in chain):
        fix = "Check that it is running, and the URL's host and port."
        return Fault("refused the connection", fix, transient=True, unreachable=True)
    if any(isinstance(cause, (*_CLOSED, httpx2.TransportError)) for cause in chain):
        return Fault("dropped the connection", _CHECK_LOG, transient=True, closed=True)
    if is_answer(chain[0], attempt):
        return Fault(f"answered with an error: {quote(str(chain[0]))}", _CHECK_LOG)
    if attempt.had_session and NO_SUCH_SESSION.search(str(chain[0])):
        return expired(200)  # In a reply that is no JSON-RPC message.
    return _not_mcp(chain[0])


def _not_mcp(error: BaseException) -> Fault:
    # Pydantic quotes its input with the middle cut out, where half a secret could not be redacted.
    detail = quote(re.sub(r"\d+ validation errors? for \S+", "", str(error).partition("[type=")[0]))
    what = f"sent a reply that is not valid MCP ({detail})"
    return Fault(what, f"Check that it is an MCP server. {_CHECK_LOG}", transient=True, wrong_transport=True)


def quote(text: str, width: int = 200) -> str:
    """Someone else's words, fit for a message. Redacted first, since a cut secret would not be found."""
    return printable(shorten(redact(text), width))


def is_transient(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


def _recognise(cause: BaseException, timeout: float) -> Fault | None:
    match cause:
        case Fault():
            return cause
        case RequestTimeoutError():
            return hung(timeout)
        case SessionNotFoundError():
            return expired(404)
        case OAuthError():
            detail = quote(": ".join(filter(None, (str(cause), cause.error_code, cause.description))), 400)
            status = f"HTTP {cause.response.status_code}, " if cause.response is not None else ""
            return Fault(
                f"could not be signed in to ({status}{detail})",
                sign_in_advice(cause),
                transient=isinstance(cause, OAuthUnavailableError),
                retry_after=cause.retry_after,
            )
        case ssl.SSLCertVerificationError():
            detail = quote(getattr(cause, "verify_message", None) or str(cause))
            fix = "For a private CA, pass its certificate with --ca-bundle FILE."
            return Fault(f"has a TLS certificate that is not trusted ({detail})", fix)
        case ssl.SSLError() if getattr(cause, "reason", None) and "EOF" not in cause.reason:
            return Fault(f"failed the TLS handshake ({cause.reason})", "If it has no TLS, use http://.")
        case socket.gaierror():
            fix = "Check the URL, and HTTPS_PROXY if you use a proxy."
            return Fault("has a host name that does not resolve", fix, transient=True, unreachable=True)
        case httpx2.SSEError():
            return _not_mcp(cause)
        case httpx2.ProxyError():
            what = f"could not be reached through the proxy ({quote(str(cause))})"
            return Fault(what, "Check HTTPS_PROXY and NO_PROXY.", transient=True, unreachable=True)
    return None


def sign_in_advice(error: OAuthError) -> str:
    if "OAuth store" in str(error):
        return f"Delete {sign_ins_folder()}, and sign in again."
    if "listen for the callback" in str(error):
        return "Free that port, or give another with --redirect-uri."
    return "Check the OAuth issuer, client id, secret and scopes."


def sign_ins_folder() -> Path:
    return state_folder() / "sign-ins"


def _from_reply(reply: HttpReply) -> Fault:
    what = f"answered HTTP {reply.status} {reply.reason}".rstrip()
    if reply.location:
        fix = "Use that URL, unless it is a sign-in page."
        return Fault(f"{what}, to {quote(reply.location)}", fix, http_status=reply.status)
    if reply.status < 300:
        what += f" with {quote(reply.content_type) or 'no content'}, which is not MCP"
        return Fault(
            what, _CHECK_URL, transient=True, http_status=reply.status, unreachable=True, wrong_transport=True
        )
    if reply.body.strip() and "html" not in reply.content_type:
        what += f" ({quote(reply.body)})"
    return Fault(
        what,
        _FIXES.get(reply.status, _CHECK_URL if reply.status == 501 else _CHECK_LOG),
        transient=is_transient(reply.status) and reply.status != 501,
        retry_after=reply.retry_after,
        http_status=reply.status,
        wrong_transport=reply.status in (400, 404, 405, 406),
    )


def expired(status: int) -> Fault:
    return Fault(
        f"no longer knows the session (HTTP {status})", _CHECK_LOG, transient=True, lost_session=status
    )


def _lost_session(attempt: Attempt) -> bool:
    # The protocol says 404, but servers that follow the TypeScript SDK's examples say 400.
    if not (attempt.had_session and (reply := attempt.reply)):
        return False
    if reply.status not in (400, 404):
        return bool(NO_SUCH_SESSION.search(reply.body))
    about_session = _LOST_SESSION.search(reply.body) and str(INVALID_PARAMS) not in reply.body
    return reply.status == 404 or bool(about_session)


def _is_rpc_error(body: str) -> bool:
    try:
        message = json.loads(body)
        return message["jsonrpc"] == "2.0" and isinstance(message["error"]["code"], int)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            yield error
            error = error.__cause__ or error.__context__
