"""The file of finished measurements, and how their figures are written."""

import json
import os
import statistics
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]

_PLACES = {"wall": 2, "cpu": 2, "stand_ins_cpu": 2, "share": 3}


@dataclass(frozen=True)
class Rounds:
    """The measurements of one subject in one case."""

    figures: list[Figures]

    def median(self, name: str) -> float:
        return statistics.median(figures[name] for figures in self.figures)

    def spread(self, name: str) -> str:
        """The median, then the range."""
        values = [figures[name] for figures in self.figures]
        median, low, high = (
            f"{n:,.{_PLACES.get(name, 0)}f}" for n in (self.median(name), min(values), max(values))
        )
        return median if low == high else f"{median} ({low} to {high})"


Cases = dict[str, dict[str, Rounds]]
"""By case, then by subject."""


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._sitting = time.time()

    def add(self, section: str, case: str, subject: str, figures: Figures) -> None:
        figures = figures | {"load": os.getloadavg()[0]}
        row = {"sitting": self._sitting, "section": section, "case": case, "subject": subject}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(json.dumps(row | {"figures": figures}) + "\n")
        shown = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
        print(f"{section}: {case}: {subject}: {shown}", file=sys.stderr)

    def of(self, section: str) -> Cases:
        """A subject that was measured again has only its latest rounds, as the code may have changed."""
        cases: Cases = {}
        sittings: dict[tuple[str, str], float] = {}
        for row in map(json.loads, self._path.read_text().splitlines() if self._path.exists() else ()):
            if row["section"] == section:
                case, subject = row["case"], row["subject"]
                if sittings.get((case, subject)) != row["sitting"]:
                    sittings[case, subject] = row["sitting"]
                    cases.setdefault(case, {})[subject] = Rounds([])
                cases[case][subject].figures.append(row["figures"])
        return cases


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(head), *lines[1:]])


def at_most(ratio: float, target: float) -> str:
    return f"{ratio:.2f}" + " (**over the limit**)" * (ratio > target)
