"""What a failed request means, whichever API it went to."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any

from mcp_qa_eval.core.http import retry_after
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import shorten


class Kind(Enum):
    PASSING = auto()
    RATE_LIMIT = auto()
    OVERFLOW = auto()
    THIS_REQUEST = auto()
    SETTINGS = auto()
    CREDENTIALS = auto()
    NOT_FOUND = auto()
    SPEND_LIMIT = auto()


class Fault(Exception):
    def __init__(self, kind: Kind, cause: str, retry_after: float | None = None) -> None:
        super().__init__(shorten(redact(cause), 400).rstrip("."))
        self.kind = kind
        self.retry_after = retry_after


def _words(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_SPENT = _words(
    "spend.limit", "insufficient_quota", "credit balance", "billing_(error|hard_limit)", "API usage limits"
)
_OVERFLOW = _words(
    "(prompt|input) is too long",
    "context.(length|window|size|limit)",
    "maximum model length",
    "request_too_large",
    "too many total text bytes",
)
_NO_SUCH_MODEL = _words(
    "model_not_found", "model identifier is invalid", "(invalid|unknown|not a valid) model"
)
_BAD_KEY = _words("invalid.api.key", "API key not valid", "organization_on_hold")
_SHARED_PART = _words(
    r"\btools\b",
    r"\bsystem\b",
    r"max_\w*tokens",
    "effort|reasoning|output_config|cache_control|tool.choice",
    "anthropic.version|retention|throughput",
)
# An error inside a stream, or inside a reply at status 200, has only its type to go by.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


def refusal(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    cause = (
        f"HTTP {status}: {_message(body)}" if status != 200 else f"an error in its reply: {_message(body)}"
    )
    if status == 200:
        status = next((meant for name, meant in _STATUS_OF_TYPE.items() if name in text), 500)
    return Fault(_kind(status, text), cause.rstrip(": "), retry_after(headers))


def broken_connection(error: BaseException) -> Fault:
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return Fault(Kind.PASSING, f"the connection failed: {str(error) or type(error).__name__}")


def json_reply(content: bytes) -> dict[str, Any]:
    try:
        body = json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Fault(
            Kind.PASSING, f"a reply that is not JSON: {shorten(redact(content.decode(errors='replace')))}"
        )
    if body.get("error"):
        raise refusal(200, body, {})
    return body


@contextmanager
def reading_reply() -> Iterator[None]:
    """Gateways and local servers send all sorts, and none of it may end in a traceback."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise Fault(Kind.PASSING, f"a reply in an unexpected form ({error!r})") from error


def _kind(status: int, text: str) -> Kind:
    if status == 402 or (status < 500 and _SPENT.search(text)):
        return Kind.SPEND_LIMIT
    if status == 429:
        return Kind.RATE_LIMIT
    if status in (401, 403, 407) or (status < 500 and _BAD_KEY.search(text)):
        return Kind.CREDENTIALS
    if status in (404, 405, 410, 501) or status < 400 or _NO_SUCH_MODEL.search(text):
        return Kind.NOT_FOUND
    if status == 413 or _OVERFLOW.search(text):
        return Kind.OVERFLOW
    if status >= 500 or status in (408, 409, 424, 499):
        return Kind.PASSING
    return Kind.SETTINGS if _SHARED_PART.search(text) and "messages." not in text else Kind.THIS_REQUEST


def _message(body: Any) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        for key in ("error", "message", "Message", "detail"):
            if body.get(key):
                return _message(body[key])
    return str(body or "")
