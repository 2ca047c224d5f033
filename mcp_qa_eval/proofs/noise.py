"""Marks what varies by itself, even where two replays agree: timings, start times, and `lock_ignore`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.expressions.patterns import ExpressionError, search, search_all
from mcp_qa_eval.proofs.evidence import ANY_KEYS, ANY_ORDER, Path, field_of, leaves
from mcp_qa_eval.proofs.places import Answer
from mcp_qa_eval.proofs.templates import VARIES, readable_part
from mcp_qa_eval.proofs.times import TIME

Span = tuple[int, int]

# These are matched against a field's words. A song has a duration, and a meeting a start, so those count
# only outside a record.
_ALWAYS = re.compile(r"\b(?:uptime|up since|(?:boot(?:ed)?|startup|server start(?:ed)?) (?:at|time))\b")
_OUTSIDE_RECORDS = re.compile(
    r"(?:\w+ )?(?:(?:duration|latency|time) (?:ms|ns|us|millis)|latency)"
    r"|(?:\w+ )?(?:took|elapsed)(?: (?!min|hour|day)\w+){0,2}"
    r"|(?:query|execution|response|processing|search) time(?: \w+)?|start(?:ed)? (?:at|time)|running since"
)
_ABOUT_THE_CALL = frozenset({"meta", "_meta", "metadata", "stats", "timing", "timings"})

# No call takes minutes, so "passed in 300s" is about something else.
_DURATION = r"(?:\d+(?:\.\d+)? ?(?:[mµun]s|milliseconds?)|[1-5]?\d(?:\.\d+)? ?(?:s|secs?|seconds?))\b"
_IN_TEXT = re.compile(
    rf"(?i:\b(?:in|took|elapsed|latency|(?:query|execution|response) time))[*:= ]{{1,6}}"
    rf"(?P<timing>{_DURATION})"
    r"|(?i:\b(?:duration|time)[*:= ]{1,6}|\()(?P<brief>\d+(?:\.\d+)? ?ms|\d\.\d+ sec)\b"
    r"|(?i:\b(?:duration|elapsed|latency|took|time)_ms)[*:=\" ]{1,6}(?P<field>\d+(?:\.\d+)?)"
    r"|(?i:\buptime)[*:= ]{1,6}(?P<uptime>\d[\w:. ]{0,40}(?<![. ]))"
    rf"|(?i:\b(?:(?:up|running) since|(?:server|service|process) started(?: at)?|booted(?: at)?))"
    rf"[*: ]{{1,6}}(?P<start>{TIME})"
)
_ASKS_ABOUT_DURATIONS = re.compile(
    r"\b(?:how long|(?:long|short|fast|slow|quick)(?:er|est)|durations?|latency|ms|(?:milli)?seconds"
    r"|uptime|elapsed)\b",
    re.IGNORECASE,
)
_ASKS_ABOUT_STARTS = re.compile(
    r"\b(?:(?:re)?(?:start|boot)\w*|beg[ia]ns?|since|how long|uptime)\b", re.IGNORECASE
)
_IS_A_START = re.compile("start|since|boot")
_MARKS = re.compile("‹[^›]*›")


def without_noise(evidence: Any, answer: Answer, ignore: Sequence[str]) -> Any:
    """Also for a pattern. It never covers the answer, nor timings if the question is about them."""
    return _Marker(answer, ignore).mark(evidence, (), in_record=False)


@dataclass(frozen=True)
class _Marker:
    answer: Answer
    ignore: Sequence[str]

    def mark(self, value: Any, path: Path, *, in_record: bool) -> Any:
        if self._is_ignored(path) or self._is_timing(value, path, in_record):
            return self._all_but_the_answer(value, by_label=not self._is_ignored(path))
        match value:
            case dict():
                is_about_the_call = len(path) == 1 and path[0] in _ABOUT_THE_CALL
                in_record = (in_record or _is_record(value)) and not is_about_the_call
                return {
                    key: self.mark(
                        item, path if key in (ANY_ORDER, ANY_KEYS) else (*path, key), in_record=in_record
                    )
                    for key, item in value.items()
                }
            case list():
                return [self.mark(item, (*path, n), in_record=True) for n, item in enumerate(value)]
            case str() if readable_part(value) == value:
                return self._text(value)
        return value

    def _is_ignored(self, path: Path) -> bool:
        if not self.ignore or not isinstance(key := path[-1] if path else None, str):
            return False
        field = "." + field_of(path).replace("[]", "").casefold()
        with suppress(ExpressionError):
            return any(
                field.endswith(f".{each.casefold()}") or search(each, key, full=True) for each in self.ignore
            )
        return False

    def _is_timing(self, value: Any, path: Path, in_record: bool) -> bool:
        if not (path and isinstance(path[-1], str)) or isinstance(value, dict | list):
            return False
        words = " ".join(words_of(path[-1]))
        is_timing = _ALWAYS.search(words) or (not in_record and _OUTSIDE_RECORDS.fullmatch(words))
        return bool(is_timing) and not self._is_asked_about(words)

    def _is_asked_about(self, label: str) -> bool:
        asks = _ASKS_ABOUT_STARTS if _IS_A_START.search(label) else _ASKS_ABOUT_DURATIONS
        return bool(asks.search(self.answer.prompt))

    def _all_but_the_answer(self, value: Any, *, by_label: bool) -> Any:
        """With `by_label`, a short answer such as 2 is taken to stand in a timing only by chance."""
        held = (self.answer.equals(leaf) or any(self.answer.spellings(leaf)) for _, leaf in leaves(value))
        if (by_label and self.answer.is_commonplace) or not any(held):
            return VARIES
        if isinstance(value, dict):
            return {key: self._all_but_the_answer(item, by_label=by_label) for key, item in value.items()}
        if isinstance(value, list):
            return [self._all_but_the_answer(item, by_label=by_label) for item in value]
        return value

    def _text(self, text: str) -> str:
        timings = [
            found.span(found.lastgroup)
            for found in _IN_TEXT.finditer(text)
            if found.lastgroup and not self._is_asked_about(found.lastgroup)
        ]
        ignored = list(self._ignored_spans(text))
        if not (timings or ignored):
            return text
        marks = [found.span() for found in _MARKS.finditer(text)]
        labelled = [*marks, *(found.span() for found in self.answer.mentions(text))]
        anywhere = [*marks, *(found.span() for found in self.answer.spellings(text))]
        pieces, position = [], 0
        for start, end in sorted([*_apart(timings, labelled), *_apart(ignored, anywhere)]):
            if start >= position:
                pieces += [text[position:start], VARIES]
                position = end
        return "".join([*pieces, text[position:]])

    def _ignored_spans(self, text: str) -> Iterator[Span]:
        for each in self.ignore:
            # A field's name stands for its value in text too, as in `request_id: 4f2a`.
            is_name = re.fullmatch(r"[\w -]+", each)
            pattern = rf"(?i)\b{each}[*\"']* ?[:=][*\"' ]*\K[^\n,;|\"]+" if is_name else each
            with suppress(ExpressionError):
                for found in search_all(pattern, text):
                    for line in re.finditer(r"\S(?:[^\n]*\S)?", found[0]):
                        yield found.start() + line.start(), found.start() + line.end()


def _is_record(fields: dict[str, Any]) -> bool:
    """A name beside a version is the server's own."""
    return not fields.keys().isdisjoint({"id", "title", "subject"}) or (
        "name" in fields and "version" not in fields
    )


def _apart(spans: Sequence[Span], kept: Sequence[Span]) -> Iterator[Span]:
    """A mark that only touched the answer could swallow a new digit of it."""
    return (span for span in spans if not any(start <= span[1] and span[0] <= end for start, end in kept))
