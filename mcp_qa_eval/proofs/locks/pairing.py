"""Finds which item of one list is which item of another, by what they have in common."""

from collections import Counter, defaultdict
from typing import Any

from mcp_qa_eval.proofs.locks.evidence import field_of, leaves
from mcp_qa_eval.proofs.locks.templates import fingerprint, tokens
from mcp_qa_eval.proofs.locks.times import TIMES, moment

Feature = tuple[str, str]

# What so many items share tells none of them apart, and would make pairing quadratic.
_COMMONPLACE = 20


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
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for position, other in sorted(likeness, key=lambda at: (-likeness[at], abs(at[0] - at[1]), at)):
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
