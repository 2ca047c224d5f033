import json
import tracemalloc
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from mcp_qa_eval.cli.app import invoke
from tests.support.cli import cli

SAMPLE = "sample_transcripts.jsonl"
BLIND_EDIT = {"tool": "Edit", "input": {"file_path": "a.py"}}


def write(*lines):
    Path("t.jsonl").write_text("\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines))
    return "t.jsonl"


def test_the_bundled_sample_is_found_by_name():
    done = cli("score", SAMPLE)
    assert done.status == 1
    assert "line 2: hasty step 0 edited_without_reading" in done.said
    assert "redundant_tool_calls 1" in done.said
    assert "fix-rounding 1/3 33.3% 66.7% 100%" in done.said
    assert "FAIL: 5 violations in 3 of 6 transcripts." in done.said


def test_json_has_each_transcript_the_totals_and_the_asked_k():
    document = cli("score", SAMPLE, "--json", "--k", "2", "--k", "4").json
    hasty = document["transcripts"][1]
    assert (document["format"], len(document["transcripts"]), hasty["session_id"]) == (1, 6, "hasty")
    assert [(found["rule"], found["step"]) for found in hasty["violations"]] == [
        ("edited_without_reading", 0),
        ("hallucinated_test_claim", 0),
    ]
    assert list(document["totals"]["by_rule"].values()) == [1] * 5
    assert document["tasks"][0]["pass_at_k"] == {"2": pytest.approx(2 / 3)}
    assert document["means"] == [{"k": 2, "pass_at_k": pytest.approx(5 / 6), "tasks": 2}]


def test_a_k_above_the_attempts_is_explained():
    assert "fewer than k attempts" in cli("score", SAMPLE, "--k", "4").said


def test_no_violation_passes():
    done = cli("score", write({"steps": [{"tool": "Read"}]}))
    assert (done.status, done.out.splitlines()[-1]) == (0, "PASS: No violation in 1 transcript.")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_bad_lines_are_numbered_and_outrank_violations(flags):
    done = cli("score", write("{torn", {"steps": [BLIND_EDIT]}, {"steps": 3}), *flags)
    assert done.status == 3
    assert "t.jsonl:1: Not JSON" in done.err
    assert "t.jsonl:3: steps" in done.err
    assert "edited_without_reading" in done.out
    if flags:
        assert [bad["line"] for bad in done.json["bad_lines"]] == [1, 3]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.jsonl", "no file"),
        ("t.jsonl", "holds no transcripts"),
        (".", "folder"),
        ("last", "no last run"),
    ],
)
def test_a_file_with_nothing_to_score_prints_no_half_document(name, message):
    write("")
    done = cli("score", name, "--json")
    assert (done.status, done.out) == (2, "")
    assert message in done.said


def test_a_session_id_stays_text():
    done = cli("score", write({"session_id": "\x1b[2J\n::error::x", "steps": [BLIND_EDIT]}))
    assert "\x1b" not in done.out
    assert not any(line.lstrip().startswith("::") for line in done.out.splitlines())


def test_last_scores_a_real_run(on_demo):
    assert cli("run", "memos_eval.xml", "--no-model", "--repeat", "2", *on_demo).status == 0
    document = cli("score", "last", "--json").json
    assert len(document["transcripts"]) == 2 * len(document["tasks"]) > 0
    assert all(task["pass_at_k"] == {"1": 1, "2": 1} for task in document["tasks"])


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_memory_does_not_grow_with_the_output(flags):
    def peak(transcripts):
        write(*({"session_id": f"{n}{'x' * 2000}", "steps": [BLIND_EDIT]} for n in range(transcripts)))
        with Path("out").open("w") as out, redirect_stdout(out), pytest.raises(SystemExit):
            tracemalloc.start()
            invoke(["score", "t.jsonl", *flags])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    cli("score", SAMPLE, *flags)
    assert peak(300) - peak(20) < 280 * 2000 / 2
