"""Patterns for one text: its stable parts, with marks for the rest, or a digest if it is long."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from mcp_qa_eval.core.json_values import digest
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.expressions.patterns import ExpressionError, search
from mcp_qa_eval.proofs.times import TIME, TIMES

ANY_WORD = "‹*›"
ANY_WORDS = "‹…›"
ANY_TIME = "‹time›"
ANY_NUMBER = "‹number›"
VARIES = "‹varies›"
"""Any value, or any text within a line. Unlike the others, it is not taken for an id that may be followed."""

_WILDCARDS = {ANY_WORD: r"\S+?", ANY_WORDS: r"[^\n]*?", ANY_TIME: TIME, VARIES: r"[^\n]*?"}
_MARK = re.compile("|".join(map(re.escape, _WILDCARDS)))
_MARK_OR_TIME = re.compile(f"({_MARK.pattern}|{TIME})")
_DIGEST = re.compile(r"‹digest (\w+)((?:; [^;›]+)*)›")
_CHUNK = re.compile(rf"(?:{TIME}|\S)+|\s+")
_TOKEN = re.compile(rf"{TIME}|\d+(?:\.\d+)+|[\w+-]+=*|.", re.DOTALL)


@dataclass(frozen=True)
class Fit:
    parts: Sequence[str]
    """What stands where the marks are."""
    times: Sequence[tuple[str, str]]
    """Each time that the template spells out, and the one that stands there."""


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def contrasted(first: str, second: str) -> tuple[str, str]:
    """Both shortened, in a way that keeps the place where they differ."""
    same = shared_start(first, second)
    first, second = (shorten(text if same < 40 else "…" + text[same - 20 :], 60) for text in (first, second))
    return first, second


def differing_parts(first: str, second: str) -> list[tuple[str, str]] | None:
    """Both texts, cut at the same places. None if they differ in their number of lines."""
    ours, theirs = first.splitlines(keepends=True), second.splitlines(keepends=True)
    if len(ours) != len(theirs):
        return None
    return [pair for lines in zip(ours, theirs, strict=True) for pair in _parts_of_line(*lines)]


def _parts_of_line(first: str, second: str) -> list[tuple[str, str]]:
    ours, theirs = _CHUNK.findall(first), _CHUNK.findall(second)
    if len(ours) == len(theirs):
        return [pair for chunks in zip(ours, theirs, strict=True) for pair in _parts_of_chunk(*chunks)]
    head = shared_start(ours, theirs)
    tail = shared_start(ours[head:][::-1], theirs[head:][::-1])
    cut = [(each[:head], each[head : len(each) - tail], each[len(each) - tail :]) for each in (ours, theirs)]
    return [("".join(a), "".join(b)) for a, b in zip(*cut, strict=True)]


def _parts_of_chunk(first: str, second: str) -> list[tuple[str, str]]:
    ours, theirs = tokens(first), tokens(second)
    return list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else [(first, second)]


def mark_for(first: str, second: str) -> str:
    if TIMES.fullmatch(first) and TIMES.fullmatch(second):
        return ANY_TIME
    return ANY_WORD if re.fullmatch(r"\S+", first) and re.fullmatch(r"\S+", second) else ANY_WORDS


def has_marks(template: str) -> bool:
    return "‹" in template


def digested(text: str, excerpt: str = "") -> str:
    """Times stay outside the digest, as they may move with the clock."""
    times = "".join(f"; {time}" for time in TIMES.findall(text))
    return f"‹digest {_fingerprint(text)}{times}›{excerpt}"


def _fingerprint(text: str) -> str:
    return digest(TIMES.sub(ANY_TIME, text))[:12]


def fingerprint(template: str) -> str:
    """The same for a text and for its digest."""
    return found[1] if (found := _DIGEST.match(template)) else _fingerprint(template)


def readable_part(template: str) -> str:
    return _DIGEST.sub("", template)


def as_regex(template: str) -> str:
    """With a group for each mark and each time."""
    return "".join(
        f"({_WILDCARDS.get(part, TIME)})" if position % 2 else re.escape(part)
        for position, part in enumerate(_MARK_OR_TIME.split(template))
    )


def fit(template: str, text: str) -> Fit | None:
    if found := _DIGEST.match(template):
        if found[1] != _fingerprint(text):
            return None
        return Fit([text], list(zip(found[2].split("; ")[1:], TIMES.findall(text), strict=False)))
    if not has_marks(template):
        if TIMES.split(template) != TIMES.split(text):
            return None
        return Fit([], list(zip(TIMES.findall(template), TIMES.findall(text), strict=True)))
    if template == ANY_TIME:
        return Fit([text], []) if TIMES.fullmatch(text) else None
    return _fit_lines(template.split("\n"), text.split("\n"))


def filled(template: str, text: str) -> str:
    """With the text's words in place of the marks that they fit, so that only real changes differ."""
    ours, theirs = _CHUNK.findall(template), _CHUNK.findall(text)
    fitting = list(
        takewhile(lambda pair: pair[0] == pair[1] or _fits_mark(*pair), zip(ours, theirs, strict=False))
    )
    return "".join([*theirs[: len(fitting)], *ours[len(fitting) :]])


def _fits_mark(template: str, text: str) -> bool:
    return has_marks(template) and fit(template, text) is not None


def _fit_lines(templates: list[str], lines: list[str]) -> Fit | None:
    if len(templates) != len(lines):
        return None
    pairs: list[tuple[str, str]] = []
    for template, line in zip(templates, lines, strict=True):
        slots = _MARK_OR_TIME.findall(template)
        try:
            found = search(as_regex(template), line, full=True) if slots else None
        except ExpressionError:
            return None
        if found:
            pairs += zip(slots, found.groups(), strict=True)
        elif template != line:
            return None
    return Fit(
        [part for slot, part in pairs if slot in _WILDCARDS and slot != VARIES],
        [(slot, part) for slot, part in pairs if slot not in _WILDCARDS],
    )
