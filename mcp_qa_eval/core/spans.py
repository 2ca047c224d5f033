"""Finds where a value stands in a text, and says whether chance could have put it there."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from mcp_qa_eval.core.text import shorten

Span = tuple[int, int]

_SPACE = r"(?:\s|\\+[nrt])+"
_WORD = "0-9A-Za-z_\u00c0-\u052f"  # Scripts that put spaces between words.
_JOINED_BEFORE = re.compile(rf"[{_WORD}]\Z")
_JOINED_AFTER = re.compile(rf"(?!T\d\d:)[{_WORD}]")
_ESCAPE_BEFORE = re.compile(r"\\(?:[nrt]|u00[0-3][0-9a-fA-F])\Z")
_NUMBER_BEFORE = re.compile(r"\d[.:-]\Z")
_NUMBER_AFTER = re.compile(r"[.:-]\d|,\d{3}(?!\d)")
_LONG_NUMBER = re.compile(r"([1-9][0-9]{3,17})(\.[0-9]+)?")
_KEY_AFTER = re.compile(r'\\*"\s*:')
_EVERYWHERE = re.compile(r"false|unknown|empty|error|(?:19|20)\d\d|10+", re.IGNORECASE)
_SHORTEST_WORD = 5
_SHORTEST_NUMBER = 4
_MOST_REPEATS = 3
_CONTEXT = 30


def answer_spans(expected: str, text: str) -> tuple[Span, ...]:
    """Where `expected` stands whole in `text`: in any case, with JSON's escapes, with a number's commas."""
    return tuple(_spans(expected, text))


def distinctive_span(expected: str, text: str) -> Span | None:
    """The first place where `expected` stands as a value, unless chance could have put it there."""
    if not is_distinctive(expected):
        return None
    values = (span for span in _spans(expected, text) if not _KEY_AFTER.match(text, span[1]))
    found = list(islice(values, _MOST_REPEATS + 1))
    # A word on every row, such as a state or an owner, is there whatever the question was.
    if not found or (len(found) > _MOST_REPEATS and " " not in expected.strip()):
        return None
    return found[0]


def is_distinctive(expected: str) -> bool:
    core = "".join(filter(str.isalnum, expected))
    # Measured in bytes, since two ideographs say as much as a word.
    size = len(core.encode(errors="replace"))
    shortest = _SHORTEST_NUMBER if any(map(str.isdigit, core)) else _SHORTEST_WORD
    return size >= shortest and not _EVERYWHERE.fullmatch(core)


def excerpt(text: str, span: Span) -> str:
    start, end = max(span[0] - _CONTEXT, 0), span[1] + _CONTEXT
    return ("…" if start else "") + shorten(text[start:end], 160) + ("…" if end < len(text) else "")


def _spans(expected: str, text: str) -> Iterator[Span]:
    anchor, pattern = _search_for(expected)
    if pattern is not None and anchor in text.lower():
        yield from (found.span() for found in pattern.finditer(text) if _stands_whole(found))


@lru_cache(maxsize=4096)
def _search_for(expected: str) -> tuple[str, re.Pattern[str] | None]:
    """A piece that no escaping changes, to rule most texts out quickly, and the full pattern."""
    if long := _LONG_NUMBER.fullmatch(expected):
        grouped = f"{int(long[1]):,}".replace(",", ",?")
        return long[1][-3:], re.compile(grouped + re.escape(long[2] or ""))
    source = _SPACE.join("".join(map(_spellings, word)) for word in expected.split())
    anchor = max(re.findall("[0-9A-Za-z]+", expected), key=len, default="")
    return anchor.lower(), re.compile(source, re.IGNORECASE) if source else None


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    escapes = {json.dumps(cased)[1:-1] for cased in (character, character.lower(), character.upper())}
    if character.isascii():
        escapes.add(r"\/" if character == "/" else rf"\u{ord(character):04x}")
    spellings = sorted(escapes | {character}, key=len, reverse=True)
    return f"(?:{'|'.join(map(re.escape, spellings))})"


def _stands_whole(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    before, first, last = text[max(start - 6, 0) : start], text[start], text[end - 1]
    if _JOINED_BEFORE.match(first) and _JOINED_BEFORE.search(before) and not _ESCAPE_BEFORE.search(before):
        return False
    if _JOINED_BEFORE.match(last) and _JOINED_AFTER.match(text, end):
        return False
    if first.isdigit() and _NUMBER_BEFORE.search(before):
        return False
    if "," in found[0][:4] and re.search(r"\d,\Z", before):
        return False
    return not (last.isdigit() and _NUMBER_AFTER.match(text, end))
