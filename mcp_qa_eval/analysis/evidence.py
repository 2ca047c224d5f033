"""The facts of a failed trial that blame works from, and a search for its expected answer in a text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.replies import gives_up
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.core.trial import Trial, Verdict, Verification
from mcp_qa_eval.core.validation import Frozen

Cause = Literal[
    "data_changed",
    "format",
    "misread",
    "cut_off",
    "page_not_fetched",
    "tool_not_called",
    "arguments_rejected",
    "tool_error",
    "write_refused",
    "no_tool_use",
    "gave_up",
    "no_answer",
    "malformed_call",
    "step_limit",
    "context_overflow",
    "wrong_choice",
    "wrong_arguments",
    "check_failed",
    "unknown",
]

Span = tuple[int, int]

_SPACE = r"(?:\s|\\+[nrt])+"
_WORD = "0-9A-Za-z_\u00c0-\u052f"  # Scripts that put spaces between words.
_JOINED_BEFORE = re.compile(rf"[{_WORD}]\Z")
_JOINED_AFTER = re.compile(rf"(?!T\d\d:)[{_WORD}]")
_ESCAPE_BEFORE = re.compile(r"\\(?:[nrt]|u00[0-3][0-9a-fA-F])\Z")
_NUMBER_BEFORE = re.compile(r"\d[.:-]\Z")
_NUMBER_AFTER = re.compile(r"[.:-]\d|,\d{3}(?!\d)")
_KEY_AFTER = re.compile(r'\\*"\s*:')
_EVERYWHERE = re.compile(r"false|unknown|empty|error|(?:19|20)\d\d|10+", re.IGNORECASE)
_SHORTEST_WORD = 5
_SHORTEST_NUMBER = 4
_MOST_REPEATS = 3
_CONTEXT = 30


class Blame(Frozen):
    cause: Cause
    reason: str
    """Quotes the evidence."""
    fix: str
    """The thing to change."""
    tools: tuple[str, ...] = ()
    """Those that took part in the failure, the likeliest to need a change first."""


class Sighting(NamedTuple):
    position: int
    tool: str
    excerpt: str


@dataclass(frozen=True)
class Evidence:
    question: Question
    trial: Trial
    failed: tuple[Verdict, ...]
    server: Server
    verification: Verification | None

    @cached_property
    def exchanges(self) -> tuple[Exchange, ...]:
        return tuple(self.trial.exchanges)

    @cached_property
    def successes(self) -> tuple[Exchange, ...]:
        return tuple(exchange for exchange in self.exchanges if exchange.succeeded)

    @cached_property
    def called(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(exchange.call.name for exchange in self.exchanges))

    @property
    def needed(self) -> tuple[str, ...]:
        return self.question.proof.tools if self.question.proof else ()

    @property
    def answered(self) -> str:
        return f"The model answered “{shorten(self.trial.answer or self.trial.reply)}”"

    @property
    def quoted_reply(self) -> str:
        return f"“{shorten(self.trial.reply, 200)}”"

    @property
    def gave_up(self) -> bool:
        return gives_up(self.trial.reply if self.trial.answer is None else self.trial.answer)

    @property
    def stuck(self) -> bool:
        """The model gave up, or gave no answer."""
        return self.gave_up or self.trial.answer is None

    @cached_property
    def searchable(self) -> str:
        """The expected answer, or nothing where finding it in a text would prove nothing."""
        expected = self.question.expected or ""
        is_pattern = self.question.match is not None and self.question.match.kind == "regex"
        return "" if is_pattern or answer_spans(expected, self.question.prompt) else expected

    @cached_property
    def sighting(self) -> Sighting | None:
        """The last result that showed the model the expected answer."""
        for position, exchange in reversed(list(enumerate(self.exchanges))):
            text = exchange.result.text
            span = distinctive_span(self.searchable, text) if exchange.succeeded else None
            # A result that only repeats what the model sent has told it nothing.
            if span and not answer_spans(self.searchable, str(exchange.call.arguments)):
                return Sighting(position, exchange.call.name, excerpt(text, span))
        return None


def answer_spans(expected: str, text: str) -> tuple[Span, ...]:
    """Each place where `expected` stands whole in `text`, in any case, plain or with JSON's escapes."""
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
    return not (last.isdigit() and _NUMBER_AFTER.match(text, end))
