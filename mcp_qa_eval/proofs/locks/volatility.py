"""Finds what differs between two starts of an unchanged server, such as times and generated ids."""

import json
from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.expressions import as_text
from mcp_qa_eval.proofs.locks.evidence import ANY_KEYS, ANY_ORDER, Path, entries, key_of, spell, words_of
from mcp_qa_eval.proofs.locks.pairing import pair_items, with_the_rest
from mcp_qa_eval.proofs.locks.templates import ANY_NUMBER, differing_parts, mark_for

# Small timings are often equal by chance.
_TIMINGS = frozenset({"took", "elapsed", "uptime"})


class UnstableError(Exception):
    """The evidence differs too much between two starts to be worth keeping."""


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def generalise(first: Any, second: Any, path: Path = ()) -> Any:
    """The pattern that fits both. Raises `UnstableError`."""
    if is_number(first) and is_number(second):
        return first if first == second and _TIMINGS.isdisjoint(words_of(key_of(path))) else ANY_NUMBER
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
    raise UnstableError(f"{spell(path) or 'the result'} differs in size or kind between two replays")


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
