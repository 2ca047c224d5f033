"""Keeps credentials out of everything that we print, store or show to a model.

The list of secrets is process-wide, because a token can come from anywhere (a flag, a seeding step, an OAuth
exchange) and must be hidden everywhere from then on.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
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
AUTH_SCHEME = re.compile(r"(?:bearer|basic|token)\s+", re.IGNORECASE)
URL = re.compile(r"\b[a-zA-Z][\w+.-]{0,30}://\S+")
_KEY = re.compile(r"\w[\w+/=.~-]{19,}", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
# An id looks as random as a key, but the model must be able to read it in results and send it back.
_ID_NAME = re.compile(r"(?i:(?:^|[_-])(?:id|sha|commit|version))$|[a-z]Id$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


# Text that is surely a credential, by its issuer's prefix or by its place.
_CREDENTIAL = re.compile(
    r"\b(?:(?:xox[a-z]-|glpat-|gh[pousr]_|\w{1,20}_pat_|AKIA|AIza|[spr]k_(?:live|test)_)[\w.-]{12,}"
    r"|sk-[\w-]{20,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})"
    r"|(?<=Bearer )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}"
    r"|(?<=://)[\w.-]{1,100}:[^\s/@]{6,200}(?=@)"
)
# Text that may be one. It is left out of names and committed files, but never out of a tool's result.
KEY_LIKE = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?=[\w-]*[^\W_]{12})[\w-]{20,}", re.ASCII)
_POSSIBLE_CREDENTIAL = re.compile(
    r"(?P<label>(?i:bearer |(?:passw(?:or)?d|secret|token|api[_ -]?key)[*\"']* ?[:=][*\"' ]*)"
    r"|://[^\s:/@]+:(?=[^\s/@]+@))[^\s\"'@‹]{6,}"
    rf"|{_CREDENTIAL.pattern}|\b(?:[spr]k[-_]|eyJ)[\w.-]{{12,}}|[A-Za-z0-9+/]{{64,}}=*"
)
_PASSWORD_NAME = re.compile(r"passw|pwd|passphrase|secret(?![a-z])", re.IGNORECASE)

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
    if credential := _after_scheme(secret):
        hide(credential)


def _after_scheme(value: str) -> str | None:
    """The credential in `Bearer CREDENTIAL`."""
    return value.split()[1] if AUTH_SCHEME.match(value) and len(value.split()) == 2 else None


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_password_name(name: str) -> bool:
    """A secret that a person chose, and so one that could be guessed."""
    return bool(_PASSWORD_NAME.search(name))


def hide_named(values: Mapping[str, str]) -> None:
    """Register those headers or variables that are secret by their name, or by the look of their value."""
    for name, value in values.items():
        if is_secret_name(name) or _after_scheme(value):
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


def secret_arguments(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values in `--token X`, `--api-key=X`, `--env=TOKEN=X` and `Authorization: X`."""
    for word, following in zip_longest(words, words[1:], fillvalue=""):
        if re.fullmatch(r"-[\w-]+", word) and is_secret_name(word) and following[:1] not in ("", "-"):
            yield word, following
        rest = word
        while pair := re.fullmatch(r"([\w-]+)(?:=|:(?!//)\s*)(.+)", rest):
            name, rest = pair.groups()
            if is_secret_name(name):
                yield name, rest
                break


def hide_in_command(words: Sequence[str]) -> None:
    for _, secret in secret_arguments(words):
        hide(secret)
    for url in URL.findall(" ".join(words)):
        hide_in_url(url)
    for word, following in zip_longest(words, words[1:], fillvalue=""):
        name, joined, value = word.partition("=")
        if joined or (name.startswith("-") and not following.startswith("-")):
            hide_named({name: value if joined else following})


def hide_credentials_in(text: str) -> None:
    for credential in _CREDENTIAL.findall(text):
        hide(credential)


def mask_possible_credentials(text: str, mark: str) -> str:
    return _POSSIBLE_CREDENTIAL.sub(lambda found: (found["label"] or "") + mark, text)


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
