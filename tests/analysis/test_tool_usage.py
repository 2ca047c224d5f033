import json
import pickle

import pytest

from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.tool_usage import ToolStatistics
from mcp_qa_eval.core.tools import Exchange, Server, ToolCall, ToolResult
from mcp_qa_eval.core.trial import GradedTrial, Step, Trial, TrialKey


def add(usage, tool, text="", *, feedback=None, blamed=(), is_error=False):
    call = Exchange(call=ToolCall(name=tool), result=ToolResult(text=text, is_error=is_error), seconds=0.5)
    trial = Trial(steps=(Step(exchanges=(call,)),), feedback=feedback)
    blame = Blame(cause="misread", reason="", fix="", tools=blamed) if blamed else None
    usage.add(GradedTrial(key=TrialKey(0, 0, 0), trial=trial, verdicts=()), blame, Server())


def test_tools_are_ranked_by_failures_even_if_never_called():
    usage = ToolStatistics()
    add(usage, "big", "x" * 4000)
    add(usage, "list", "x" * 40, blamed=("missed", "list"))
    add(usage, "list", "x" * 40, blamed=("list",), is_error=True)
    rows = [(u.name, u.failures, u.calls, u.errors, u.seconds, u.result_tokens) for u in usage.ranked()]
    assert rows == [("list", 2, 2, 1, 1, 20), ("missed", 1, 0, 0, 0, 0), ("big", 0, 1, 0, 0.5, 1000)]


def test_feedback_is_the_distinct_sentences_that_name_the_tool_with_failures_first():
    usage = ToolStatistics()
    add(usage, "get_note", feedback="All good. get_note is clear. get_note is slow. get_notes is missing.")
    add(usage, "get_note", feedback="`get_note` is very slow!")
    add(
        usage,
        "get_note",
        feedback="1. Give get_note an example, e.g. an id.\n2. No more.",
        blamed=("get_note",),
    )
    assert usage.ranked()[0].feedback == ("Give get_note an example, e.g. an id.", "get_note is slow.")


def test_feedback_on_a_tool_counts_before_its_first_call():
    usage = ToolStatistics()
    add(usage, "list", feedback="I did not see what get_note is for.")
    add(usage, "get_note", "x" * 40)
    assert usage.ranked()[0].feedback == ("I did not see what get_note is for.",)


def test_the_heaviest_fields_are_estimated_over_all_results():
    usage = ToolStatistics()
    page = json.dumps({"notes": [{"id": n, "body": "x" * 400, "by": {"bio": "y" * 100}} for n in range(5)]})
    for _ in range(300):
        add(usage, "list", page)
    fields = dict(usage.ranked()[0].heaviest_fields)
    assert list(fields) == ["notes[].body", "notes[].by.bio", "notes[].id"]
    assert fields["notes[].body"] == pytest.approx(300 * 5 * 400 / 4, rel=0.05)


@pytest.mark.parametrize("text", ["plain words", "[1, 2]", '{"cut": "of', "[" * 100_000], ids=range(4))
def test_a_result_with_no_fields_still_counts(text):
    usage = ToolStatistics()
    add(usage, "list", text)
    (usage,) = usage.ranked()
    assert (usage.heaviest_fields, usage.result_tokens) == ((), round(len(text) / 4))


def test_what_is_kept_does_not_grow_with_the_trials():
    def size_after(trials):
        usage = ToolStatistics()
        for n in range(trials):
            keyed_by_id = json.dumps({f"{n:04}-{key}": 1 for key in range(20)})
            add(usage, "list", keyed_by_id, feedback=f"list was slow, and so was tool_{n:04}.")
        return len(pickle.dumps(usage))

    assert size_after(2000) < size_after(300) * 1.2
