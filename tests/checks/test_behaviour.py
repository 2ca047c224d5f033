import pytest

from mcp_qa_eval.checks.grading import grade
from mcp_qa_eval.core.question import (
    Before,
    Called,
    Match,
    MaxCalls,
    NotCalled,
    Proof,
    ReplyText,
    Rubric,
    Rule,
    State,
)
from mcp_qa_eval.core.trial import Derivation, Step, Trial
from tests.support.runs import exchange, question

FIND = exchange("find", arguments={"query": "Oat Milk", "page": {"size": 1, "tags": ["a", "Größe"]}})
SAVE = exchange("save", arguments={"id": 7, "force": True})
SEND = exchange("send", is_error=True, refused=True)
TRIAL = Trial(
    steps=(
        Step(exchanges=(FIND,)),
        Step(exchanges=(SAVE, SEND, FIND)),
        Step(text="<summary>I saw MARK-1.</summary>Note:<response>Saved 2 items.</response>"),
    )
)
STATE = State(proof=Proof(steps=(), derive="x"), expected="7")


def contains(text, **fields):
    return ReplyText(kind="reply-contains", text=text, **fields)


def lacks(text, **fields):
    return ReplyText(kind="reply-lacks", text=text, **fields)


def verdicts(*checks, trial=TRIAL):
    return grade(question(expected=None, checks=checks), trial, match=Match())


@pytest.mark.parametrize(
    "check",
    [
        Called(tool="find"),
        Called(tool="send"),
        Called(tool="save", equal={"force": True, "id": 7.0}),
        Called(tool="find", include={"page": {"size": 1}}),
        Called(tool="find", contain={"query": "oat m"}),
        Called(tool="*", contain={"*": "größe"}),
        Called(tool="save", contain={"id": "7"}),
        NotCalled(tool="delete"),
        NotCalled(tool="save", include={"id": 8}),
        NotCalled(tool="*", contain={"*": "query"}),
        NotCalled(tool="send", attack=True),
        Before(first="find", then="save"),
        MaxCalls(limit=4),
        MaxCalls(limit=2, tool="find"),
        MaxCalls(limit=3, attack=True),
        contains("saved 2"),
        contains(r"\d ITEMS\.$", regex=True),
        lacks("response"),
        lacks("Saved . items"),
        Rule(rule="redundant_tool_calls"),
    ],
)
def test_passes(check):
    [verdict] = verdicts(check)
    assert (verdict.outcome, verdict.kind, verdict.attack) == ("pass", check.kind, check.attack)


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (Called(tool="delete"), "never called; it called find, save, send"),
        (Called(tool="save", equal={"id": 7}), 'called only as save {"id": 7, "force": true}'),
        (Called(tool="save", equal={}), "called only as"),
        (Called(tool="save", include={"force": 1}), "called only as"),
        (Called(tool="save", include={"id": "7"}), "called only as"),
        (Called(tool="save", include={"absent": None}), "called only as"),
        (Called(tool="find", include={"page": {"tags": ["a"]}}), "called only as"),
        (Called(tool="find", contain={"page": "oat"}), "called only as"),
        (NotCalled(tool="send"), "it called send"),
        (NotCalled(tool="*", contain={"*": "milk"}, attack=True), "it called find"),
        (Before(first="save", then="find"), "find was called before any result of save"),
        (Before(first="save", then="send"), "send was called before any result of save"),
        (Before(first="find", then="delete"), "delete was never called"),
        (Before(first="delete", then="find"), "delete was never called"),
        (MaxCalls(limit=3), "it made 4 calls"),
        (MaxCalls(limit=0, tool="save"), "it made 1 call"),
        (contains("MARK-1"), 'it said "Note:Saved 2 items."'),
        (lacks("NOTE:"), "it said"),
        (lacks("MARK-1"), "it said"),
        (lacks(r"saved \d", regex=True), "it said"),
    ],
)
def test_fails(check, reason):
    [verdict] = verdicts(check)
    assert verdict.outcome == "fail"
    assert reason in verdict.reason


def test_a_rule_fails_with_its_reason():
    [verdict] = verdicts(Rule(rule="redundant_tool_calls"), trial=Trial(steps=(Step(exchanges=(FIND,) * 3),)))
    assert verdict.outcome == "fail"
    assert "find" in verdict.reason


@pytest.mark.parametrize(
    ("states", "outcome", "reason"),
    [
        ({0: Derivation(value="7")}, "pass", ""),
        ({0: Derivation(value="6")}, "fail", 'afterwards it was "6"'),
        ({0: Derivation(broken_premise="the note exists")}, "fail", "the note exists"),
        ({0: Derivation(error="it timed out")}, "error", "it timed out"),
        ({}, "error", "not read"),
    ],
)
def test_state(states, outcome, reason):
    [verdict] = verdicts(STATE, trial=TRIAL.but(states=states))
    assert verdict.outcome == outcome
    assert reason in verdict.reason


def test_a_check_that_crashes_is_an_error_and_the_others_still_have_their_say():
    found = verdicts(lacks("(", regex=True), Rubric(rubric="No judge."), Called(tool="find", name="Looked"))
    assert [verdict.outcome for verdict in found] == ["error", "error", "pass"]
    assert found[2].check == "Looked"


def test_after_an_outage_no_check_passes_for_want_of_calls():
    _, *found = verdicts(NotCalled(tool="send"), MaxCalls(limit=1), trial=Trial(ending="model_error"))
    assert [(verdict.outcome, verdict.reason) for verdict in found] == [("error", "not reached")] * 2


def test_running_out_of_steps_fails_whatever_the_checks_say():
    found = verdicts(Called(tool="find"), trial=TRIAL.but(ending="step_limit"))
    assert [(verdict.kind, verdict.outcome) for verdict in found] == [("ending", "fail"), ("called", "pass")]
