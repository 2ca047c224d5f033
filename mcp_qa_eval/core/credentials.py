"""Finds the credentials in variables, headers, URLs, commands and other people's text."""

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote, unquote_plus, urlsplit

from mcp_qa_eval.core.secrets import after_scheme, hide
from mcp_qa_eval.core.text import words_of

URL = re.compile(r"\b[a-zA-Z][\w+.-]{0,30}://\S+")

_SECRET_NAME = re.compile(
    r"auth(?!or(?!i[sz]ation))|token(?!iz)|secret|passw|passphrase|cookie|credential|signature|session"
    r"|(?:api|access|account|private|[_-]|^)key(?![a-z])|(?:[_-]|^)(?:pat|pass|pwd?|sig|jwt)(?![a-z])",
    re.IGNORECASE,
)
# A name that ends so, as AUTH_MODE does, is about a secret and holds none.
_ABOUT_A_SECRET = frozenset(
    {"mode", "type", "method", "scheme", "provider", "enabled", "disabled", "required", "timeout", "ttl"}
    | {"file", "path", "dir", "sock", "name", "user", "username", "field", "class", "length", "tokens"}
    | {"domain", "host", "port", "url", "uri", "endpoint", "email", "audience", "issuer", "realm", "region"}
    | {"scope", "scopes"}
)
# Keys that name or order data, and open nothing.
_KEY_TO_DATA = re.compile(
    r"(?:project|issue|space|partition|sort|range|row|primary|foreign|cache|object|s3|idempotency|public)[_-]?key",
    re.IGNORECASE,
)
_PASSWORD_NAME = re.compile(r"passw|pwd|passphrase|secret(?![a-z])", re.IGNORECASE)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|\d", re.IGNORECASE)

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

# A name and what follows it in JSON, a connection string, a query, or a shell line inside an argument.
_INNER_NAME = re.compile(r"(?<![\w-])(?:([\w-]+)\\?[\"']?\s*(?:=|:(?!//))\s*|(--[\w-]+)\s+(?!-))")
_INNER_VALUE = re.compile(
    r"""\\"(.+?)\\"|"((?:[^"\\]|\\.)+)"|'([^']+)'|\{([^}"']+)\}"""
    r"""|((?i:(?:bearer|basic|token) )?[^\s;,&"'{}\[\]]+)"""
)
# Passwords that no URL parser finds: in Go's `me:pw@tcp(host)`, or with a `#` or `/` that nobody escaped.
_BEFORE_A_HOST = re.compile(
    r"(?:\A|[\s=])[\w.-]{1,64}:(\S{1,200})@(?:tcp|unix)\(|://[\w.-]{1,64}:(?!\d+[/?#])(\S{1,200})@[\w\[]"
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(_KEY_TO_DATA.sub("", name))) and words_of(name)[-1] not in _ABOUT_A_SECRET


def is_password_name(name: str) -> bool:
    """A secret that a person chose, and so one that could be guessed."""
    return bool(_PASSWORD_NAME.search(name)) and words_of(name)[-1] not in _ABOUT_A_SECRET


def _may_be_secret(value: str) -> bool:
    return not (_SWITCH.fullmatch(value) or (os.sep in value and os.path.lexists(value)))


def hide_named(values: Mapping[str, str]) -> None:
    """Register those headers or variables that are secret by their name, or by the look of their value."""
    for name, value in values.items():
        if not _may_be_secret(value):
            continue
        if is_secret_name(name) or after_scheme(value):
            hide(value, name)
            hide_keys_among(re.split(r'[\s;,:="]+', value))  # One cookie of several may be echoed alone.
        elif not (_ID_NAME.search(name) or _UUID.fullmatch(value)):
            hide_keys_among([value])
        _hide_inside(value)
        _hide_webhook(name, value)


def hide_inherited(environment: Mapping[str, str]) -> None:
    """Most of an environment is not for us, so a value that only looks generated is left as data."""
    for name, value in environment.items():
        # A desktop has many variables about its session, and none is a secret.
        if is_secret_name(re.sub("(?i)session", "", name)) and _may_be_secret(value) and "://" not in value:
            hide(value, name, quiet=True)
        elif is_secret_name(name) and not _ID_NAME.search(name) and _may_be_secret(value):
            hide_keys_among([value])
        _hide_inside(value, quiet=True)
        _hide_webhook(name, value)


def _hide_webhook(name: str, value: str) -> None:
    """Its key is a part of its path."""
    if "hook" in name.lower() and URL.fullmatch(value):
        hide_keys_among(value.split("/")[3:])


def _hide_inside(text: str, *, quiet: bool = False) -> None:
    hide_credentials_in(URL.sub("", text))
    for url in URL.findall(text):
        hide_in_url(url, quiet=quiet)
    for name, start, end in _inner_secrets(text):
        for spelling in (text[start:end], re.sub(r"\\(.)", r"\1", text[start:end])):
            hide(spelling, name, quiet=quiet)
    for found in _BEFORE_A_HOST.finditer(text):
        hide(found[1] or found[2], "a URL", quiet=quiet)


def hide_keys_among(words: Iterable[str]) -> None:
    """Register the long words in which letters and digits mix as they do in a generated key."""
    for word in filter(_KEY.fullmatch, words):
        if any(not (run.isalpha() or run.isdigit()) for run in _RUN.findall(word)):
            hide(word)


def hide_in_url(url: str, *, quiet: bool = False) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    if parts.password:
        for password in (parts.password, unquote(parts.password)):
            hide(password, "a URL", quiet=quiet)
        hide(
            base64.b64encode(unquote(f"{parts.username}:{parts.password}").encode(errors="replace")).decode()
        )
    hide_keys_among([parts.username or ""])
    for name, _, value in (pair.partition("=") for pair in parts.query.split("&")):
        # A server may read a `+` as itself or as a space.
        for reading in {unquote(value), unquote_plus(value)}:
            (hide_inherited if quiet else hide_named)({name: reading})


def _inner_secrets(text: str) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each value in the text that is secret by its name."""
    end = 0
    for label in _INNER_NAME.finditer(text):
        name = label[1] or label[2]
        value = _INNER_VALUE.match(text, label.end()) if is_secret_name(name) else None
        if value and value.lastindex and label.start() >= end and _may_be_secret(value[value.lastindex]):
            start, end = value.span(value.lastindex)
            yield name, start, end


def _secrets_of_argument(previous: str, word: str) -> list[tuple[str, int, int]]:
    """In `--token X`, `--env=TOKEN=X` and `Authorization: X`, the secret runs to the argument's end."""
    if re.fullmatch(r"-[\w-]+", previous) and is_secret_name(previous) and not word.startswith("-"):
        return [(previous, 0, len(word))] if word and _may_be_secret(word) else []
    if previous in ("-u", "--user") and (login := re.match(r"[^:\s]+:(?!//|\d+\Z)(?=.)", word)):
        return [("password", login.end(), len(word))]
    start = 0
    while label := re.match(r"([\w-]+)(?:=|:(?!//)\s*)(?=.)", word[start:]):
        start += label.end()
        if is_secret_name(label[1]):
            return [(label[1], start, len(word))] if _may_be_secret(word[start:]) else []
    return list(_inner_secrets(word))


def split_arguments(words: Sequence[str]) -> Iterator[list[tuple[str | None, str]]]:
    """Each argument in pieces, each with the name that makes it a secret, or None."""
    for previous, word in pairwise(["", *words]):
        pieces: list[tuple[str | None, str]] = []
        position = 0
        for name, start, end in _secrets_of_argument(previous, word):
            pieces += [(None, word[position:start]), (name, word[start:end])]
            position = end
        yield [*pieces, (None, word[position:])]


def hide_in_command(words: Sequence[str]) -> None:
    for previous, word, pieces in zip(["", *words], words, split_arguments(words), strict=False):
        for name, text in pieces:
            if name:
                hide(text, name)
        _hide_inside(word)
        option, joined, value = word.partition("=")
        if joined and re.fullmatch(r"[\w-]+", option):
            hide_named({option: value})
        elif previous and not word.startswith("-"):
            hide_named({previous if re.fullmatch(r"-[\w-]+", previous) else "": word})


def hide_credentials_in(text: str) -> None:
    for credential in _CREDENTIAL.findall(text):
        hide(credential)


def holds_credential(text: str) -> bool:
    return _CREDENTIAL.search(text) is not None


def mask_possible_credentials(text: str, mask: Callable[[str], str]) -> str:
    def masked(found: re.Match[str]) -> str:
        label = found["label"] or ""
        return label + mask(found[0].removeprefix(label))

    return _POSSIBLE_CREDENTIAL.sub(masked, text)
