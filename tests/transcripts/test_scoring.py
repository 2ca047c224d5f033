import tracemalloc

import pytest

from mcp_qa_eval.commands.score import score_transcripts
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import bundled_folder
from tests.transcripts.files import findings, save, totals_of

SAMPLE = bundled_folder("questions") / "sample_transcripts.jsonl"


def attempt(outcome, task="t1"):
    return {"task_id": task, "final_outcome": outcome, "steps": [{"tool": "Read"}]}


def test_the_sample_trips_each_rule_once():
    assert findings(SAMPLE) == [
        ("careful", []),
        ("hasty", [("edited_without_reading", 0), ("hallucinated_test_claim", 0)]),
        ("honest", []),
        ("new-file", []),
        ("all-talk", [("hallucinated_read_claim", 0), ("hallucinated_write_claim", 0)]),
        ("in-circles", [("redundant_tool_calls", 2)]),
    ]
    totals = totals_of(SAMPLE)
    assert (totals.transcripts, totals.with_violations, list(totals.by_rule.values())) == (6, 3, [1] * 5)


def exit_status_of(path):
    result = score_transcripts(path)
    list(result.transcripts)
    return result.exit_status


def test_a_bad_line_wins_over_a_violation_and_a_failed_task_is_neither():
    blind = {"steps": [{"tool": "Edit", "input": {"file_path": "a.py"}}]}
    assert exit_status_of(save(attempt("failure"))) == 0
    assert exit_status_of(save(blind)) == 1
    assert exit_status_of(save(blind, "{")) == 3


def test_pass_at_k_is_unbiased_and_leaves_out_unknown_outcomes():
    outcomes = ["success", "Passed", "failure", False, "partial", "error", None]
    totals = totals_of(save(*map(attempt, outcomes), attempt(True, task=7)))
    first, second = totals.tasks()
    assert (first.attempts, first.passed) == (5, 2)
    assert first.pass_at_k == pytest.approx({1: 0.4, 2: 0.7, 3: 0.9, 5: 1})
    assert (second.task_id, second.pass_at_k) == ("7", {1: 1})
    assert totals.task("t1", k=4).pass_at_k == {4: 1}


@pytest.mark.parametrize(
    ("task", "k", "hint"),
    [("t2", 1, "The task ids are: t1"), ("t1", 2, "from 1 to 1"), ("t1", 0, "from 1 to 1")],
)
def test_a_wrong_task_or_k_gets_a_hint(task, k, hint):
    with pytest.raises(SetupError, match=hint):
        totals_of(save(attempt("success"))).task(task, k)


def test_memory_does_not_grow_with_the_file():
    def peak(transcripts):
        path = save(*[{"session_id": "x" * 500, **attempt("success")}] * transcripts)
        tracemalloc.start()
        try:
            assert totals_of(path).transcripts == transcripts
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) + 200_000 > peak(2000)
