"""Compares what a tool returns now with the pattern that was pinned."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from mcp_qa_eval.core.json_values import format_path
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.expressions.functions import as_text, preview
from mcp_qa_eval.proofs.evidence import (
    ANY_KEYS,
    ANY_ORDER,
    STRUCTURED,
    Path,
    entries,
    field_of,
    is_number,
    leaves,
)
from mcp_qa_eval.proofs.templates import ANY_NUMBER, VARIES, contrasted, filled, fit, readable_part
from mcp_qa_eval.proofs.times import Reading, moment
from mcp_qa_eval.proofs.volatility import pair_items, with_the_rest

_SHORTEST_ID = 8


@dataclass(frozen=True)
class Difference:
    path: Path
    what: str

    def __str__(self) -> str:
        return f"{format_path(self.path) or 'the result'} {self.what}"


@dataclass
class Comparison:
    """Every path is one in the pattern, wherever its item has moved to."""

    differences: list[Difference] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    """Times, which are judged together."""
    parts: dict[str, str] = field(default_factory=dict)
    """What stands at each mark."""
    values: dict[Path, Any] = field(default_factory=dict)
    """What stands at each leaf."""
    positions: dict[Path, int] = field(default_factory=dict)
    """Where each item is now, if it is still there."""
    lists: dict[Path, list[Any]] = field(default_factory=dict)
    """What each list holds now."""

    def add(self, other: "Comparison") -> None:
        self.differences += other.differences
        self.readings += other.readings
        self.parts |= other.parts
        self.values |= other.values
        self.positions |= other.positions
        self.lists |= other.lists

    def differ(self, path: Path, what: str) -> None:
        self.differences.append(Difference(path, what))


def compare(pattern: Any, actual: Any, omitted: Collection[str] = ()) -> Comparison:
    """`omitted` are fields that were declared but absent when pinned. If one appears, the data changed."""
    if isinstance(actual, dict) and actual.keys() == {"text", STRUCTURED} and not _is_object(pattern):
        actual = actual["text"]  # The text alone was pinned.
    known = {field_of(path) for path in _keys(pattern)} | set(omitted)
    return _Comparer(known | _uneven_fields(actual)).compare(pattern, actual, ())


def _is_object(pattern: Any) -> bool:
    return isinstance(pattern, dict) and ANY_ORDER not in pattern


def _objects(value: Any, path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    if isinstance(value, dict) and (items := value.get(ANY_ORDER, value.get(ANY_KEYS))) is not None:
        yield from _objects(items, path)
    elif isinstance(value, dict):
        yield path, value
        for key, item in value.items():
            yield from _objects(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(item, (*path, index))


def _keys(value: Any) -> Iterator[Path]:
    return ((*path, key) for path, each in _objects(value) for key in each)


def _uneven_fields(value: Any) -> set[str]:
    """Fields that only some items have, as when a server leaves out what is false or empty."""
    everywhere: dict[str, set[str]] = {}
    for path, each in _objects(value):
        everywhere.setdefault(field_of(path), set(each)).intersection_update(each)
    return {field_of(path) for path in _keys(value) if path[-1] not in everywhere[field_of(path[:-1])]}


class _Comparer:
    def __init__(self, known_fields: set[str]) -> None:
        self._known_fields = known_fields

    def compare(self, pattern: Any, actual: Any, path: Path) -> Comparison:
        match pattern, actual:
            case dict(), list() if isinstance(pattern.get(ANY_ORDER), list):
                return self._lists(pattern[ANY_ORDER], actual, path, ordered=False)
            case dict(), dict() if isinstance(pattern.get(ANY_KEYS), list):
                return self._lists(pattern[ANY_KEYS], entries(actual), path, ordered=False)
            case dict(), dict():
                return self._objects(pattern, actual, path)
            case list(), list():
                return self._lists(pattern, actual, path, ordered=True)
        return _leaf(pattern, actual, path)

    def _objects(self, pattern: dict[str, Any], actual: dict[str, Any], path: Path) -> Comparison:
        found = Comparison()
        for key, wanted in pattern.items():
            if key in actual:
                found.add(self.compare(wanted, actual[key], (*path, key)))
            elif wanted != VARIES:
                found.differ((*path, key), "is gone")
        for key, value in actual.items():
            if key in pattern or not any(leaf for _, leaf in leaves(value)):
                continue
            if not self._known_fields.isdisjoint({field_of((*path, key)), field_of((*path, "*"))}):
                found.differ((*path, key), f"was absent, and is now {preview(value, 60)}")
        return found

    def _lists(self, pattern: list[Any], actual: list[Any], path: Path, *, ordered: bool) -> Comparison:
        in_place = [
            self.compare(*pair, (*path, at)) for at, pair in enumerate(zip(pattern, actual, strict=False))
        ]
        same_length = len(pattern) == len(actual)
        pairs = {position: position for position in range(len(in_place))}
        if not same_length or any(each.differences for each in in_place):
            pairs = pair_items(pattern, actual)
            pairs = with_the_rest(pairs, pattern, actual) if same_length else dict(sorted(pairs.items()))
        found = Comparison(
            positions={(*path, ours): theirs for ours, theirs in pairs.items()}, lists={path: actual}
        )
        if not same_length:
            found.differ(path, f"had {count(len(pattern), 'item')}, and now has {len(actual):,}")
        elif ordered and list(pairs.values()) != sorted(pairs.values()):
            found.differ(path, "is in another order")
        for ours, theirs in pairs.items():
            if ours == theirs:
                found.add(in_place[ours])
            else:
                found.add(self.compare(pattern[ours], actual[theirs], (*path, ours)))
        return found


def _leaf(pattern: Any, actual: Any, path: Path) -> Comparison:
    found = Comparison(values={path: actual})
    times: list[tuple[Any, Any]]
    if pattern == VARIES:
        # An ignored field may be an id that a later call needs. A timing is too short to be taken for one.
        parts, times = [actual] * (isinstance(actual, str) and len(actual) >= _SHORTEST_ID), []
    elif pattern == ANY_NUMBER and is_number(actual):
        parts, times = [as_text(actual)], []
    elif isinstance(pattern, str) and isinstance(actual, str) and (fitted := fit(pattern, actual)):
        parts, times = list(fitted.parts), list(fitted.times)
    elif is_number(pattern) and is_number(actual):
        parts, times = [], [(pattern, actual)]
    elif pattern is actual:
        return found
    else:
        found.differ(path, _change(pattern, actual))
        return found
    found.parts = {
        format_path(path) + (f"#{number}" if number else ""): part for number, part in enumerate(parts)
    }
    for pinned, current in times:
        if (then := moment(pinned)) and (now := moment(current)):
            found.readings.append(Reading(path, then, now))
        elif pinned != current:
            found.differ(path, _change(pinned, current))
    return found


def _change(old: Any, new: Any) -> str:
    if not (isinstance(old, str) and isinstance(new, str)):
        return f"was {preview(old, 60)}, and is now {preview(new, 60)}"
    if readable_part(old) != old:
        return f'has changed, in the text that now starts "{shorten(new, 40)}"'
    old, new = contrasted(filled(old, new), new)
    return f'was "{old}", and is now "{new}"'
