"""Finds the same question in two runs."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import PureWindowsPath
from typing import Protocol


class Identified(Protocol):
    @property
    def identity(self) -> str: ...

    @property
    def file(self) -> str: ...


# The file only settles ties, so a moved file still pairs. A Windows path reads both kinds of slash.
_KEYS: tuple[Callable[[Identified], Hashable], ...] = (
    lambda question: (question.identity, question.file),
    lambda question: (question.identity, PureWindowsPath(question.file).name),
    lambda question: question.identity,
)


def pair(first: Sequence[Identified], second: Sequence[Identified]) -> list[tuple[int, int]]:
    """Positions in `first` and in `second`, in the order of `second`."""
    partners: dict[int, int] = {}
    for key in _KEYS:
        if len(partners) == min(len(first), len(second)):
            break
        taken = set(partners.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, question in enumerate(first):
            if position not in taken:
                waiting[key(question)].append(position)
        for position, question in enumerate(second):
            if position not in partners and (candidates := waiting.get(key(question))):
                partners[position] = candidates.popleft()
    return [(partners[position], position) for position in sorted(partners)]
