"""Keeps credentials out of everything that we print, store or show to a model.

The list of secrets is process-wide, because a token can come from anywhere (a flag, a seeding step, an OAuth
exchange) and must be hidden everywhere from then on.
"""

import base64
import html
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

log = logging.getLogger(__name__)

REDACTED = "[redacted]"
AUTH_SCHEME = re.compile(r"(?:bearer|basic|token)\s+", re.IGNORECASE)

_SHORTEST_TOKEN = 6
_WORD = re.compile(r"[^\W\d_]{1,15}|\d{1,9}")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}", re.IGNORECASE)
_LABELS = r"passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|secret)[_ -]?key|authorization"
_ESCAPED_LETTER = re.compile(r"(?:\\u00|%)(?:3\d|[46][1-9a-fA-F]|[57][\daA])|&#")


@dataclass
class _Secrets:
    spellings: list[str] = field(default_factory=list)
    """Of the tokens, longest first."""
    escaped: dict[str, tuple[str, re.Pattern[str]]] = field(default_factory=dict)
    """For each token: its longest run of letters and digits, and a pattern for it however it is escaped."""
    words: dict[str, re.Pattern[str]] = field(default_factory=dict)
    """For each secret that is also an ordinary word: the places where it stands as a credential."""
    names: dict[str, str] = field(default_factory=dict)
    """For each token: where it came from."""
    warned: bool = False


_known = _Secrets()


def hide(secret: str | None, name: str = "", *, quiet: bool = False) -> None:
    """Register a secret. `name` is the header, variable or option that holds it."""
    secret = after_scheme(secret or "") or secret
    if not secret or not secret.strip():
        return
    if not _is_ordinary(secret):
        _hide_token(secret)
        _known.names[secret] = _known.names.get(secret) or name
        return
    if secret not in _known.words or name:
        _known.words[secret] = _as_credential(secret, name)
    if not (quiet or _known.warned):
        _known.warned = True
        log.warning(
            "%s is short or an ordinary word, so it is hidden only where it stands as a credential, "
            "and not in data. If it matters, use a generated one.",
            f"The secret in {name}" if name else "A secret",
        )


def after_scheme(value: str) -> str | None:
    """The credential in `Bearer CREDENTIAL`."""
    return value.split()[1] if AUTH_SCHEME.match(value) and len(value.split()) == 2 else None


def secret_in(text: str) -> str | None:
    """Words for the secret that `redact` would hide in the text, if any."""
    if redact(text) == text:
        return None
    name = next((name for token, name in _known.names.items() if name and token in text), None)
    return f"the secret in {name}" if name else "one of your secrets"


def is_secret_word(text: str) -> bool:
    """Whether it is one of the secrets that `redact` leaves alone in data."""
    return text in _known.words


def _is_ordinary(secret: str) -> bool:
    """Hiding `postgres` or `2024` wherever it stands would corrupt results, and with them the score."""
    one_case = secret in (secret.lower(), secret.upper(), secret.capitalize())
    is_word = one_case and _WORD.fullmatch(secret) and not _UNPRONOUNCEABLE.search(secret)
    return len(secret) < _SHORTEST_TOKEN or bool(is_word)


def _as_credential(word: str, name: str) -> re.Pattern[str]:
    label = "|".join(filter(None, [_LABELS, re.escape(name.lstrip("-"))]))
    assigned = rf"(?:{label})[*\\\"']{{0,4}} ?[:=] ?[*\\\"' ]{{0,4}}(?:(?:basic|token) )?"
    before = rf"(?i:\bbearer |{assigned}|--[\w-]{{0,30}}(?:{label}) )"
    word = re.escape(word)
    return re.compile(rf"({before}){word}(?![\w-]|[./]\w)|([\w/]:){word}(?=@[\w\[])")


def _hide_token(token: str) -> None:
    if token not in _known.escaped:
        anchor = max(re.findall("[0-9A-Za-z]*", token), key=len)
        _known.escaped[token] = anchor, re.compile("".join(map(_any_spelling, token)))
        _known.spellings = sorted({token, *_encodings(token), *_known.spellings}, key=len, reverse=True)


def _encodings(token: str) -> Iterator[str]:
    data = token.encode(errors="replace")
    yield from (data.hex(), data.hex().upper())
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside a longer text, as in `user:token`, it may start at any of three places in a group.
        for lead in range(3):
            whole_characters = (lead + len(data)) * 8 // 6
            yield encode(bytes(lead) + data).decode()[(lead * 8 + 5) // 6 : whole_characters]


def _any_spelling(character: str) -> str:
    """As JSON, a URL or HTML may escape it, once or twice over."""
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace")),
        f"&#0*{ord(character)};",
        f"&#x0*{ord(character):x};",
    ]
    plain = {character, html.escape(character), *{" ": "+", "+": " "}.get(character, "")}
    if character in "\n\t\r":
        plain.add(repr(character)[1:-1])
    backslashes = "" if character.isalnum() else r"\\{0,7}"
    spellings = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
    return f"(?:(?i:{'|'.join(escapes)})|{backslashes}(?:{spellings}))"


def redact(text: str) -> str:
    for spelling in _known.spellings:
        text = text.replace(spelling, REDACTED)
    if _known.escaped:
        # The patterns are slow, so each runs only where it could match.
        any_may_match = _ESCAPED_LETTER.search(text)
        for anchor, pattern in tuple(_known.escaped.values()):
            if any_may_match or anchor in text:
                text = pattern.sub(REDACTED, text)
    for word, pattern in tuple(_known.words.items()):
        if word in text:
            text = pattern.sub(rf"\1\2{REDACTED}", text)
    return text


def redact_data(value: Any, *, keys: bool = True) -> Any:
    """`keys=False` is for a document whose keys are ours."""

    def walk(value: Any, key: str) -> Any:
        match value:
            case str() if value in _known.words:
                return REDACTED if _known.words[value].search(f"{key}={value}") else value
            case str():
                return redact(value)
            case list():
                return [walk(item, "") for item in value]
            case dict():
                return {redact(name) if keys else name: walk(item, name) for name, item in value.items()}
        return value

    return walk(value, "")


def forget_all() -> None:
    global _known
    _known = _Secrets()
