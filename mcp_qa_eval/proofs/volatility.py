"""Finds what differs between two starts of an unchanged server, such as times and generated ids."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.core.json_values import format_path
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.expressions.functions import as_text
from mcp_qa_eval.proofs.evidence import (
    ANY_KEYS,
    ANY_ORDER,
    Path,
    entries,
    field_of,
    is_number,
    leaves,
)
from mcp_qa_eval.proofs.templates import ANY_NUMBER, VARIES, differing_parts, fingerprint, mark_for, tokens
from mcp_qa_eval.proofs.times import TIMES, moment

# The second includes the first. They are matched against a name's words.
_ABOUT_THE_CALL = (
    r"took|elapsed|uptime|latency|duration|ms|seconds|timestamp|clock|cached?|nonce|cursor|token|etag"
    r"|(?:request|trace|correlation|response|call) id"
)
_ASSIGNED = rf"{_ABOUT_THE_CALL}|id|uid|uuid|guid|pid|port|version|hash|next|time|date"
_GENERATED = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{12,}|[A-Za-z]{20,}|\d{9,}|://")

Feature = tuple[str, str]

# A feature that more items share is ignored: it identifies none, and would make pairing quadratic.
_COMMONPLACE = 20


class UnstableError(Exception):
    """The evidence differs too much between two starts to be worth keeping."""


def _names(pattern: str, label: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", " ".join(words_of(label))) is not None


def is_rate_limit(label: str) -> bool:
    """Every value under such a label changes with our own calls."""
    return _names(r"rate ?limits?|quota", label)


def is_volatile(label: str, value: Any = None) -> bool:
    """A time, or something that describes the call rather than the data."""
    return bool(moment(value)) or _names(_ABOUT_THE_CALL, label)


def may_not_last(label: str, value: Any) -> bool:
    """It is volatile, or the server may assign another at its next start."""
    text = as_text(value)
    return bool(moment(value) or _names(_ASSIGNED, label) or TIMES.search(text) or _GENERATED.search(text))


def generalise(first: Any, second: Any, path: Path = ()) -> Any:
    """The pattern that fits both. Raises `UnstableError`."""
    if VARIES in (first, second):
        return VARIES
    if is_number(first) and is_number(second):
        return first if first == second else ANY_NUMBER
    if isinstance(first, dict) and isinstance(second, dict):
        if first.keys() == second.keys():
            return {key: generalise(value, second[key], (*path, key)) for key, value in first.items()}
        if len(first) == len(second):
            return {ANY_KEYS: _sorted(_items(entries(first), entries(second), path)[0])}
    elif isinstance(first, list) and isinstance(second, list):
        if len(first) == len(second):
            items, in_order = _items(first, second, path)
            return items if in_order else {ANY_ORDER: _sorted(items)}
    elif first == second:
        return first
    elif isinstance(first, str) and isinstance(second, str) and (parts := differing_parts(first, second)):
        return "".join(ours if ours == theirs else mark_for(ours, theirs) for ours, theirs in parts)
    raise UnstableError(f"{format_path(path) or 'the result'} differs in size or kind between two replays")


def _items(first: list[Any], second: list[Any], path: Path) -> tuple[list[Any], bool]:
    pairs = _pairs(first, second)
    items = [generalise(first[ours], second[theirs], (*path, ours)) for ours, theirs in pairs.items()]
    return items, all(items[ours] == items[theirs] for ours, theirs in pairs.items())


def _pairs(first: list[Any], second: list[Any]) -> dict[int, int]:
    return with_the_rest({} if first == second else pair_items(first, second), first, second)


def _sorted(items: list[Any]) -> list[Any]:
    return sorted(items, key=json.dumps)


def renamings(old: Any, new: Any) -> Iterator[tuple[str, str]]:
    """Each value, or part of one, that has another in its place. `old` may have been cut short."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from renamings(old[key], new.get(key))
        gone = {key: value for key, value in old.items() if key not in new}
        came = {key: value for key, value in new.items() if key not in old}
        yield from renamings(entries(gone), entries(came))
    elif isinstance(old, list) and isinstance(new, list):
        for ours, theirs in _pairs(old, new).items():
            yield from renamings(old[ours], new[theirs])
    elif isinstance(old, str) and isinstance(new, str):
        yield from (pair for pair in differing_parts(old, new) or () if pair[0] != pair[1])
    elif is_number(old) and is_number(new):
        yield as_text(old), as_text(new)


def pair_items(old: list[Any], new: list[Any]) -> dict[int, int]:
    """From positions in `old` to positions in `new`. An item that is like no other is left out."""
    holders: defaultdict[Feature, list[int]] = defaultdict(list)
    for position, item in enumerate(new):
        for feature in _features(item):
            holders[feature].append(position)
    likeness: Counter[tuple[int, int]] = Counter()
    for position, item in enumerate(old):
        for feature in _features(item):
            others = holders[feature]
            for other in others if len(others) <= _COMMONPLACE else ():
                likeness[position, other] += 1000 // len(others)

    def rank(at: tuple[int, int]) -> tuple[Any, ...]:
        """Of lines that are equally alike, such as `City: …`, the one under the same lines as before."""
        ours, theirs = at
        same_before = sum(old[ours - n] == new[theirs - n] for n in (1, 2, 3) if n <= min(at))
        return -likeness[at], -same_before * isinstance(old[ours], str), abs(ours - theirs), at

    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for position, other in sorted(likeness, key=rank):
        if position not in pairs and other not in taken:
            pairs[position] = other
            taken.add(other)
    return pairs


def with_the_rest(pairs: dict[int, int], old: list[Any], new: list[Any]) -> dict[int, int]:
    """Also pair what is left, in order."""
    ours = [position for position in range(len(old)) if position not in pairs]
    theirs = sorted(set(range(len(new))) - set(pairs.values()))
    return dict(sorted((pairs | dict(zip(ours, theirs, strict=False))).items()))


def _features(item: Any) -> set[Feature]:
    if isinstance(item, str):
        words = {("word", token) for token in tokens(item) if token.isalnum() and not TIMES.fullmatch(token)}
        return words | {("whole", fingerprint(item))}
    return {
        (field_of(path), fingerprint(value) if isinstance(value, str) else repr(value))
        for path, value in leaves(item)
        if isinstance(value, str) or not moment(value)
    }
