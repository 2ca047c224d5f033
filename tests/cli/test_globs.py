"""A Windows shell passes a pattern on as it is."""

from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.quiz import write_quiz


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("evals/*.xml", ["evals/[a].xml", "evals/a.xml"]),
        ("evals/**/*.xml", ["evals/[a].xml", "evals/a.xml", "evals/deep/b.xml"]),
        ("evals/[a].xml", ["evals/[a].xml"]),
    ],
)
def test_a_pattern_is_expanded_unless_it_names_a_file(pattern, expected):
    Path("evals/deep").mkdir(parents=True)
    for name in ("evals/a.xml", "evals/[a].xml", "evals/deep/b.xml"):
        Path(write_quiz()).rename(name)
    questions = cli("validate", pattern, "--json").json["questions"]
    assert sorted({question["file"] for question in questions}) == expected


def test_a_pattern_that_matches_nothing_is_an_error():
    result = cli("validate", write_quiz(), "evals/*.xml")
    assert result.status == 2
    assert "There is no file" in result.said


def test_logs_are_found_by_a_pattern(atlas):
    for shard in (1, 2):
        flags = ("--no-model", "--shard", f"{shard}/2", "--log", f"{shard}.jsonl")
        cli("run", write_quiz(proofs=True), "--url", atlas.url, *flags)
    assert cli("report", "*.jsonl", "--json").json["passed"] == 4
