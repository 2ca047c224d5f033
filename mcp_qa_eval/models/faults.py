"""What a failed request to a model API means."""

import json
import math
import re
from collections.abc import Awaitable, Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, NamedTuple

from mcp_qa_eval.core.http import limit_body, retry_after
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import shorten

# An error inside a stream, or inside a reply at status 200, has only its type to go by.
_STATUS_OF_TYPE = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "context_length_exceeded"), 400),
    **dict.fromkeys(("content_filter", "content_policy_violation"), 400),
    "authentication_error": 401,
    "billing_error": 402,
    "insufficient_quota": 429,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


class Kind(Enum):
    TRANSIENT = auto()
    RATE_LIMIT = auto()
    OVERFLOW = auto()
    MALFORMED_CALL = auto()
    FLAGGED = auto()
    ENDLESS = auto()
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


class Habit(NamedTuple):
    """At one of these statuses, an error whose body matches `words` is of this kind."""

    kind: Kind
    statuses: Container[int]
    words: str = ""


_REJECTED = range(400, 500)
_ANY = range(1000)
# The first that fits applies. An error may quote the conversation, so those that do come first.
HABITS = (
    Habit(Kind.MALFORMED_CALL, (400, 422, 500), "tool_use_failed|(error parsing|failed to parse) tool call"),
    Habit(Kind.FLAGGED, (403,), "flagged_input|requires moderation"),  # OpenRouter
    Habit(Kind.FLAGGED, (400,), "content_filter|content_policy_violation"),  # Azure
    Habit(Kind.FLAGGED, (400,), "prompt was flagged|content filtering policy"),  # OpenAI, Anthropic
    Habit(Kind.FLAGGED, (400,), "data_?inspection_?failed|Content Exists Risk"),  # Alibaba, DeepSeek
    Habit(Kind.RATE_LIMIT, (402,), "openrouter_in_flight_budget"),
    Habit(Kind.RATE_LIMIT, (429,), "error-code#token-limit"),  # Alibaba, with OpenAI's code for no credit
    Habit(Kind.SPEND_LIMIT, (402,)),
    Habit(Kind.SPEND_LIMIT, _REJECTED, "spend.limit|credit balance|API usage limits"),  # Anthropic
    Habit(Kind.SPEND_LIMIT, _REJECTED, "insufficient_quota|billing_(error|hard_limit)"),  # OpenAI
    Habit(Kind.RATE_LIMIT, (429,)),
    Habit(Kind.CREDENTIALS, (401, 403, 407)),
    Habit(Kind.CREDENTIALS, _REJECTED, "invalid.api.key|API key not valid|organization_on_hold"),
    Habit(Kind.NOT_FOUND, (*range(400), 404, 405, 410, 501)),
    Habit(
        Kind.NOT_FOUND,
        _ANY,
        "model_not_found|model identifier is invalid|(invalid|unknown|not a valid) model",
    ),
    Habit(
        Kind.NOT_FOUND, (400,), "OperationNotSupported|(use|only supported in) (the )?/?v1/responses"
    ),  # Azure
    Habit(Kind.OVERFLOW, _ANY, "context_length_exceeded|exceed_context_size_error|request_too_large"),
    # Only in a rejection, since a crash may well mention the context too.
    Habit(Kind.OVERFLOW, _REJECTED, "(prompt|input) is too long|maximum (context|model) length"),
    Habit(
        Kind.OVERFLOW,
        _REJECTED,
        "(exceed|(larger|longer|greater) than).{0,80}context.(length|window|size|limit)",
    ),
    Habit(Kind.OVERFLOW, _REJECTED, "context.(length|window|size|limit).{0,40}(exceed|is only|too small)"),
    Habit(Kind.OVERFLOW, _REJECTED, "too many total text bytes|input token count.{0,40}exceeds"),
    Habit(Kind.TRANSIENT, (408, 409, 424, 499, *range(500, 1000))),
    Habit(Kind.THIS_REQUEST, _ANY, r"messages\."),
    # What every request of a run shares.
    Habit(
        Kind.SETTINGS,
        _ANY,
        r"\btools\b|\bsystem\b|max_\w*tokens|effort|reasoning|output_config|cache_control",
    ),
    Habit(Kind.SETTINGS, _ANY, "tool.choice|anthropic.version|retention|throughput"),
    Habit(Kind.THIS_REQUEST, _ANY),
)
# Gemini's RetryInfo, and the prose of OpenAI, Groq and Azure.
_ASKS_TO_WAIT = (
    r'"retryDelay": "(?P<seconds>\d+(?:\.\d+)?)s"',
    r"(?:try again|retry) (?:in|after) (?:(?P<minutes>\d+)m)?"
    r"(?P<seconds>\d+(?:\.\d+)?) ?(?:s(?:ec|\b)|(?P<ms>ms))",
)


def http_fault(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    cause = (
        f"HTTP {status}: {_message(body)}" if status != 200 else f"an error in its reply: {_message(body)}"
    )
    if status == 200:
        inner = re.search(r'"(?:code|status|status_code)": "?([45]\d\d)\b', text)
        by_type = (meant for name, meant in _STATUS_OF_TYPE.items() if name in text)
        status = int(inner[1]) if inner else next(by_type, 500)
    kind = next(h.kind for h in HABITS if status in h.statuses and re.search(h.words, text, re.IGNORECASE))
    wait = retry_after(headers)
    return Fault(kind, cause.rstrip(": "), _wait_in(text) if wait is None else wait)


def _wait_in(text: str) -> float | None:
    for pattern in _ASKS_TO_WAIT:
        if found := re.search(pattern, text, re.IGNORECASE):
            parts = found.groupdict()
            return 60 * float(parts.get("minutes") or 0) + float(found["seconds"]) / (
                1000 if parts.get("ms") else 1
            )
    return None


def broken_connection(error: BaseException) -> Fault:
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    if isinstance(error, Fault):  # Ours, from inside the SDK.
        return error
    return Fault(Kind.TRANSIENT, f"the connection failed: {str(error) or type(error).__name__}")


def reply_limit(max_tokens: int) -> Callable[[Any], Awaitable[None]]:
    """A response hook that refuses a reply without end. In a stream, one token may take a whole event."""
    megabytes = max(16, math.ceil(max_tokens * 400 / 2**20))

    async def limit(response: Any) -> None:
        limit_body(
            response, megabytes * 2**20, lambda: Fault(Kind.ENDLESS, f"a reply of over {megabytes} MB")
        )

    return limit


def json_reply(content: bytes, headers: Mapping[str, str]) -> dict[str, Any]:
    try:
        body = json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        body = None
    match body:
        case [{"error": _} as only]:  # Gemini's way.
            body = only
    if not isinstance(body, dict):
        raise Fault(
            Kind.TRANSIENT, f"a reply that is not JSON: {shorten(redact(content.decode(errors='replace')))}"
        )
    if body.get("error"):
        raise http_fault(200, body, headers)
    return body


@contextmanager
def reading_reply() -> Iterator[None]:
    """Gateways and local servers send malformed replies. Turn those into faults, not tracebacks."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise Fault(Kind.TRANSIENT, f"a reply in an unexpected form ({error!r})") from error


def _message(body: Any) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        for key in ("error", "message", "Message", "detail"):
            if body.get(key):
                return _message(body[key])
    return str(body or "")
