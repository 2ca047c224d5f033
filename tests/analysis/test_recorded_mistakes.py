"""Blame does no worse on the recorded mistakes than docs/results.md says."""

import re
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.blame import SETS, Recording, mark

DOC = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
RECORDINGS = [Recording(path) for path in sorted(SETS.glob("*.json"))]


@pytest.mark.parametrize(
    ("beside", "row"), [("proof", "A proof"), ("trial", "A passing trial"), ("nothing", "Nothing")]
)
def test_the_documented_figures_hold(beside, row):
    fair, wrong = map(int, re.search(rf"^\| {row} \| (\d+) \S+ \| (\d+) ", DOC, re.MULTILINE).groups())
    marks = Counter(
        mark(recording.blamed(mistake, beside), mistake["labels"])
        for recording in RECORDINGS
        for mistake in recording.mistakes
    )
    assert marks["fair"] >= fair
    assert marks["wrong"] <= wrong
