"""Keeps credentials out of everything that we print, store or show to a model.

The register is process-wide, because a token can be born anywhere (a flag, a seeding step, an OAuth
exchange) and must be hidden everywhere from then on.
"""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

REDACTED = "[redacted]"

# Hiding "x" or "demo" wherever it stands would corrupt results, and with them the score.
_SHORTEST = 6
_SECRET_NAME = re.compile(
    r"auth(?!or(?!i[sz]ation))|token|secret|passw|cookie|credential|signature|session"
    r"|(?:api|access|private|[_-]|^)key(?![a-z])|(?:[_-]|^)(?:pat|pass|pwd|sig|jwt)(?![a-z])",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"(?:bearer|basic|token)\s+(\S+)", re.IGNORECASE)
_KEY = re.compile(r"\w[\w+/=.~-]{19,}", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
# An id looks as random as a key, but the model must be able to read it in results and send it back.
_ID_NAME = re.compile(r"(?i:(?:^|[_-])(?:id|sha|commit|version))$|[a-z]Id$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_hidden: list[str] = []


def hide(secret: str | None) -> None:
    """Register a secret, with the spellings in which a server might echo it."""
    if not secret or len(secret) < _SHORTEST:
        return
    encoded = secret.encode(errors="replace")
    spellings = {
        secret,
        json.dumps(secret)[1:-1],
        quote(encoded, safe=""),
        base64.b64encode(encoded).decode(),
    }
    _hidden[:] = sorted(spellings.union(_hidden), key=len, reverse=True)
    if credential := _SCHEME.fullmatch(secret):
        hide(credential[1])


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def hide_named(values: Mapping[str, str]) -> None:
    """Register those headers or variables that are secret by their name, or by the look of their value."""
    for name, value in values.items():
        if is_secret_name(name) or _SCHEME.fullmatch(value):
            hide(value)
            hide_keys_among(re.split(r'[\s;,:="]+', value))  # One cookie of several may be echoed alone.
        elif "://" in value:
            hide_in_url(value)
        elif not (_ID_NAME.search(name) or _UUID.fullmatch(value)):
            hide_keys_among([value])


def hide_keys_among(words: Iterable[str]) -> None:
    """Register the long words in which letters and digits mix as they do in a generated key."""
    for word in filter(_KEY.fullmatch, words):
        if any(not (run.isalpha() or run.isdigit()) for run in _RUN.findall(word)):
            hide(word)


def hide_in_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    hide(parts.password)
    hide(unquote(parts.password or ""))
    hide_keys_among([parts.username or ""])
    hide_named(dict(parse_qsl(parts.query)))


def redact(text: str) -> str:
    for secret in _hidden:
        text = text.replace(secret, REDACTED)
    return text


def redact_data(value: Any) -> Any:
    match value:
        case str():
            return redact(value)
        case list():
            return [redact_data(item) for item in value]
        case dict():
            return {redact_data(key): redact_data(item) for key, item in value.items()}
    return value


def forget_all() -> None:
    _hidden.clear()
