"""A result as separate values, without those that change by themselves."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import ToolResult
from mcp_qa_eval.proofs.locks.evidence import Path, evidence_of, key_of, spell, words_of
from mcp_qa_eval.proofs.locks.times import TIMES, moment

_ABOUT_THE_CALL = re.compile(
    r"\b(?:took|elapsed|uptime|latency|duration|ms|seconds|timestamp|clock|cached?|nonce|cursor|token|etag"
    r"|(?:request|trace|correlation|response|call) id)\b"
)
_ABOUT_THE_CALLER = re.compile(r"\b(?:rate ?limits?|quota)\b")
_ONE_NUMBER = re.compile(r"(\D*)(\d{1,15})(\D*)")


class Place(NamedTuple):
    path: Path
    part: int | str = ""
    """A word's position in a text, or `length` for a list."""


Reading = dict[Place, str]


def is_volatile(label: str, value: Any) -> bool:
    """A time, or something that describes the call rather than the data."""
    return bool(moment(value) or _ABOUT_THE_CALL.search(" ".join(words_of(label))))


def reading_of(result: ToolResult) -> Reading:
    try:
        return dict(_values(evidence_of(result), ()))
    except RecursionError:
        return {}


def _values(value: Any, path: Path) -> Iterator[tuple[Place, str]]:
    if _ABOUT_THE_CALLER.search(" ".join(words_of(key_of(path)))):
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _values(item, (*path, key))
    elif isinstance(value, list):
        yield Place(path, "length"), str(len(value))
        for index, item in enumerate(value):
            yield from _values(item, (*path, index))
    elif not is_volatile(key_of(path), value):
        words = TIMES.sub("", str(value)).split()
        for index, word in enumerate(words):
            yield Place(path, index), "" if _is_volatile_word(words, index) else word


def _is_volatile_word(words: list[str], index: int) -> bool:
    number = re.search(r"\d+", words[index])
    return bool(number and is_volatile(" ".join(words[max(index - 2, 0) : index + 2]), int(number[0][:20])))


def changed(*readings: Reading) -> set[Place]:
    first, *others = readings
    return {place for other in others for place, _ in first.items() ^ other.items()}


def history(place: Place, readings: Sequence[Reading]) -> list[str]:
    return [reading.get(place, "nothing") for reading in readings]


def counts(values: Sequence[str]) -> bool:
    """Whether they are one number that moves by the same step every time."""
    parts = [found for value in values if (found := _ONE_NUMBER.fullmatch(value))]
    steps = {int(later[2]) - int(earlier[2]) for earlier, later in pairwise(parts)}
    return len(parts) == len(values) and len(steps) == 1 and steps != {0}


def settles(values: Sequence[str]) -> bool:
    """Whether they changed, never went back, and have now stopped."""
    stages = [value for value, _ in groupby(values)]
    return len(stages) == len(set(stages)) > 1 and values[-1] == values[-2]


def describe(places: set[Place], readings: Sequence[Reading]) -> str:
    """The plainest of the changes, as in `views went 3 → 4 → 5`."""
    place = min(places, key=lambda place: (place.part != "length", len(place.path), str(place)))
    stages = [shorten(value, 30) for value, _ in groupby(history(place, readings))]
    where = spell(place.path) or "the result"
    return f"{'the length of ' if place.part == 'length' else ''}{where} went {' → '.join(stages[:3])}"
