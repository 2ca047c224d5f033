"""Each module is a section: `TITLE`, `measure(choices)` and `tables(cases)`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from benchmarks.results import Figures

T = TypeVar("T")
Measurements = Iterator[tuple[str, str, Figures]]
"""The case, the subject and the figures of each."""


@dataclass(frozen=True)
class Choices:
    workloads: Sequence[str]
    contenders: Sequence[str]
    rounds: int
    smoke: bool

    def size(self, full: int) -> int:
        return max(2, full // 100) if self.smoke else full

    def alternating(self, subjects: Sequence[T]) -> Iterator[T]:
        """Every subject once a round, each round starting one further on, so that drift favours none."""
        for number in range(self.rounds):
            start = number % len(subjects)
            yield from [*subjects[start:], *subjects[:start]]
