import json
import pickle

import pytest

from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.tool_usage import ToolStatistics
from mcp_qa_eval.core.tools import Exchange, ToolCall, ToolResult
from mcp_qa_eval.core.trial import GradedTrial, Step, Trial, TrialKey


def add(ledger, tool, text="", *, feedback=None, blamed=(), is_error=False):
    call = Exchange(call=ToolCall(name=tool), result=ToolResult(text=text, is_error=is_error), seconds=0.5)
    trial = Trial(steps=(Step(exchanges=(call,)),), feedback=feedback)
    blame = Blame(cause="misread", reason="", fix="", tools=blamed) if blamed else None
    ledger.add(GradedTrial(key=TrialKey(0, 0, 0), trial=trial, verdicts=()), blame)


def test_tools_are_ranked_by_failures_even_if_never_called():
    ledger = ToolStatistics()
    add(ledger, "big", "x" * 4000)
    add(ledger, "list", "x" * 40, blamed=("missed", "list"))
    add(ledger, "list", "x" * 40, blamed=("list",), is_error=True)
    rows = [(u.name, u.failures, u.calls, u.errors, u.seconds, u.result_tokens) for u in ledger.ranked()]
    assert rows == [("list", 2, 2, 1, 1, 20), ("missed", 1, 0, 0, 0, 0), ("big", 0, 1, 0, 0.5, 1000)]


def test_feedback_is_the_distinct_sentences_that_name_the_tool_with_failures_first():
    ledger = ToolStatistics()
    add(ledger, "get_note", feedback="All good. get_note is fine. get_notes is missing.")
    add(ledger, "get_note", feedback="`get_note` is fine!")
    add(
        ledger,
        "get_note",
        feedback="1. Give get_note an example, e.g. an id.\n2. No more.",
        blamed=("get_note",),
    )
    assert ledger.ranked()[0].feedback == ("Give get_note an example, e.g. an id.", "get_note is fine.")


def test_feedback_on_a_tool_counts_before_its_first_call():
    ledger = ToolStatistics()
    add(ledger, "list", feedback="I did not see what get_note is for.")
    add(ledger, "get_note", "x" * 40)
    assert ledger.ranked()[0].feedback == ("I did not see what get_note is for.",)


def test_the_heaviest_fields_are_estimated_over_all_results():
    ledger = ToolStatistics()
    page = json.dumps({"notes": [{"id": n, "body": "x" * 400, "by": {"bio": "y" * 100}} for n in range(5)]})
    for _ in range(300):
        add(ledger, "list", page)
    fields = dict(ledger.ranked()[0].heaviest_fields)
    assert list(fields) == ["notes[].body", "notes[].by.bio", "notes[].id"]
    assert fields["notes[].body"] == pytest.approx(300 * 5 * 400 / 4, rel=0.05)


@pytest.mark.parametrize("text", ["plain words", "[1, 2]", '{"cut": "of', "[" * 100_000], ids=range(4))
def test_a_result_with_no_fields_still_counts(text):
    ledger = ToolStatistics()
    add(ledger, "list", text)
    (usage,) = ledger.ranked()
    assert (usage.heaviest_fields, usage.result_tokens) == ((), round(len(text) / 4))


def test_what_is_kept_does_not_grow_with_the_trials():
    def size_after(trials):
        ledger = ToolStatistics()
        for n in range(trials):
            keyed_by_id = json.dumps({f"{n:04}-{key}": 1 for key in range(20)})
            add(ledger, "list", keyed_by_id, feedback=f"list was slow, and so was tool_{n:04}.")
        return len(pickle.dumps(ledger))

    assert size_after(2000) < size_after(300) * 1.2
