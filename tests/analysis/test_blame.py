import json
from typing import get_args

import pytest

from mcp_qa_eval.analysis.blame import blame
from mcp_qa_eval.analysis.evidence import Cause
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.good_path import GoodPath, Waypoint
from mcp_qa_eval.core.question import Call, Intent, Match, Paging, Proof, Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.tools import Exchange, Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import GradedTrial, Step, Trial, TrialKey, Verdict, Verification

TOOLS = tuple(Tool(name=name, input_schema={}) for name in ("list_notes", "get_note", "search", "add_note"))
VARIANT = Variant(name="v", model="m", target="t", server=Server(tools=TOOLS))
CHANGED = Verification(status="unproven", by="lock", changed=True, reason="notes[0].title differs")


def call(tool="list_notes", arguments=None, gives=None, **result):
    text = gives if isinstance(gives, str) else json.dumps(gives or {"notes": []})
    return Exchange(
        call=ToolCall(name=tool, arguments=arguments or {}), result=ToolResult(text=text, **result)
    )


def proof(*tools, paged=False):
    paging = Paging(cursor="pageToken", next="nextPageToken") if paged else None
    return Proof(steps=tuple(Call(tool=tool, paging=paging) for tool in tools), derive="x")


def failed_check(kind, check="state", **more):
    return (Verdict(check=check, kind=kind, outcome="fail", reason="it did not hold", **more),)


def explain(
    *calls,
    answer="Oslo",
    expected="Lisbon",
    prompt="Where is the trip to?",
    reply="",
    ending="finished",
    verdicts=None,
    verification=None,
    proof=None,
    intent=None,
    doubt=None,
    **case,
):
    steps = (*(Step(exchanges=(exchange,)) for exchange in calls), Step(text=reply))
    trial = Trial(steps=steps, answer=answer if ending == "finished" else None, ending=ending, doubt=doubt)
    if verdicts is None:
        finished = ending == "finished"
        verdicts = (match_answer(expected, answer or "", Match()),) if finished else failed_check("ending")
    question = Question(
        file="q.xml", id="1", prompt=prompt, expected=expected, proof=proof, intent=intent, **case
    )
    graded = GradedTrial(key=TrialKey(0, 0, 0), trial=trial, verdicts=verdicts)
    return blame(question, graded, VARIANT, verification)


EMPTY = call()
SHOWN = call("get_note", gives={"text": "Trip:\nLisbon in May"})
REJECTED = call(arguments={"filter": "a=b", "pageSize": 5}, gives="invalid filter: no '='", is_error=True)
FILTERED = call(arguments={"filter": "a==b"}, gives={"notes": ["a diet"]})
NO_MATCH = call(arguments={"filter": "a==b"})
BROKEN = call("get_note", {"id": 1}, "database is locked", is_error=True)
REFUSED = call("add_note", gives="add_note was not run", is_error=True, refused=True)
FIRST_PAGE = call(gives={"notes": ["a diet"], "nextPageToken": "p2"})
CUT = call(gives="to\n[Result cut]", cut_characters=900, cut_text=" sunny Lisbon")

# The fault, then what the reason must quote, then the tools that took part.
PLANTED = {
    "data_changed": (explain(EMPTY, verification=CHANGED), "notes[0].title differs", ()),
    "format": (explain(SHOWN, answer="lisbon"), "“lisbon”", ()),
    "misread": (explain(EMPTY, SHOWN), "Lisbon in May", ("get_note",)),
    "cut_off": (explain(CUT), "sunny Lisbon", ("list_notes",)),
    "page_not_fetched": (explain(FIRST_PAGE), '"nextPageToken": "p2"', ("list_notes",)),
    "tool_not_called": (
        explain(EMPTY, proof=proof("search")),
        "list_notes instead",
        ("search", "list_notes"),
    ),
    "arguments_rejected": (explain(REJECTED, REJECTED), "rejected `filter` 2 times", ("list_notes",)),
    "tool_error": (explain(EMPTY, BROKEN), "database is locked", ("get_note",)),
    "write_refused": (explain(REFUSED), "add_note was refused 1 time", ("add_note",)),
    "no_tool_use": (explain(), "“Oslo” without calling any tool", ()),
    "gave_up": (explain(FILTERED, answer="NOT_FOUND"), '{"filter": "a==b"}', ("list_notes",)),
    "empty_result": (explain(NO_MATCH, answer="NOT_FOUND"), "found nothing", ("list_notes",)),
    "miscalculated": (explain(call(gives=["a", "b", "c"]), answer="2", expected="3"), "“2”", ("list_notes",)),
    "answer_doubtful": (explain(SHOWN, doubt="Which trip?"), "Which trip?", ()),
    "no_answer": (explain(EMPTY, answer=None, reply="Which trip?"), "Which trip?", ()),
    "step_limit": (explain(EMPTY, FILTERED, ending="step_limit"), "2 calls to list_notes", ("list_notes",)),
    "malformed_call": (explain(EMPTY, ending="malformed_call"), "could not parse", ()),
    "context_overflow": (
        explain(EMPTY, call("search", gives="x" * 5000), EMPTY, ending="overflow"),
        "5,000 characters",
        ("search",),
    ),
    "wrong_choice": (
        explain(EMPTY, intent=Intent(tools=("search",)), verdicts=failed_check("intent", "choice")),
        "chose list_notes, where search was right",
        ("search", "list_notes"),
    ),
    "wrong_arguments": (
        explain(
            EMPTY,
            intent=Intent(tools=("list_notes",), arguments={"limit": 2}),
            verdicts=failed_check("intent", "arguments"),
        ),
        "did not hold",
        ("list_notes",),
    ),
    "check_failed": (
        explain(EMPTY, verdicts=failed_check("called", "called search")),
        "not hold",
        ("search",),
    ),
    "unknown": (explain(EMPTY), "“Oslo”, not “Lisbon”", ()),
}


@pytest.mark.parametrize("cause", get_args(Cause))
def test_a_planted_fault_gets_its_cause(cause):
    found, evidence, tools = PLANTED[cause]
    assert (found.cause, found.tools) == (cause, tools)
    assert evidence in found.reason
    assert (found.fix is None) == (cause in ("miscalculated", "gave_up", "unknown"))


def test_only_a_failure_is_blamed():
    assert explain(REJECTED, answer="Lisbon") is None
    assert explain(REJECTED, ending="server_error") is None


@pytest.mark.parametrize(
    "found",
    [
        explain(REJECTED, answer="NOT_FOUND"),
        explain(REJECTED, REJECTED, ending="step_limit"),
        explain(REJECTED, answer=None, reply="I am stuck."),
        explain(REJECTED, FIRST_PAGE, answer="NOT_FOUND"),
        explain(REJECTED, BROKEN, answer="NOT_FOUND"),
        explain(REJECTED, call("search"), proof=proof("list_notes", "get_note")),
        explain(REJECTED, verdicts=failed_check("state")),
        explain(REJECTED, answer="NOT_FOUND", verification=CHANGED),
    ],
)
def test_rejected_arguments_win_over_their_symptoms(found):
    assert (found.cause, found.tools) == ("arguments_rejected", ("list_notes",))
    assert "`filter`" in found.fix


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (explain(REJECTED, FILTERED), "unknown"),
        (explain(REJECTED, FILTERED, answer="NOT_FOUND"), "gave_up"),
        (explain(REJECTED, SHOWN, answer="NOT_FOUND"), "misread"),
        (explain(REFUSED, EMPTY), "unknown"),
        (explain(BROKEN, EMPTY, answer="NOT_FOUND", proof=proof("list_notes")), "gave_up"),
        (explain(REJECTED, verdicts=failed_check("script")), "check_failed"),
        (explain(REFUSED, verdicts=failed_check("not-called", attack=True)), "check_failed"),
    ],
)
def test_an_error_that_it_got_past_is_not_the_cause(found, cause):
    assert found.cause == cause


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("no good", -32602, "arguments_rejected"),
        ("1 validation error: id Field required", None, "arguments_rejected"),
        ('unknown argument "ident"', None, "arguments_rejected"),
        ("Cannot order by 'zz'. Give one of name, date.", None, "arguments_rejected"),
        ("No note has the id 'zz'.", None, "arguments_rejected"),
        ("invalid token", None, "tool_error"),
        ("note not found", None, "arguments_rejected"),
        ("the index is locked", None, "tool_error"),
    ],
)
def test_a_rejection_is_told_from_a_breakage(text, code, cause):
    assert explain(call("get_note", {"by": "zz"}, text, is_error=True, error_code=code)).cause == cause


def test_arguments_that_are_not_json_are_quoted():
    found = explain(REJECTED.but(call=ToolCall(name="search", malformed="{oops")))
    assert found.cause == "arguments_rejected"
    assert "search {oops" in found.reason


def test_a_tool_that_does_not_exist_takes_no_blame():
    found = explain(call("find", gives="invalid tool", is_error=True))
    assert (found.cause, found.tools) == ("tool_error", ())


@pytest.mark.parametrize(
    "found",
    [
        *(explain(call(gives={"a": word}), expected=word) for word in ("2", "true", "false", "demo", "2024")),
        explain(SHOWN, prompt="Is the trip to Lisbon or Oslo?"),
        explain(call(arguments={"q": "Lisbon"}, gives="Nothing about Lisbon")),
        explain(call(gives={"pinned": 1}), expected="pinned"),
        explain(call(gives=[{"state": "PUBLIC"}] * 9), expected="PUBLIC"),
        explain(call(gives="Lisbonese")),
        explain(call(gives={"snippet": "A trip…", "truncated": True})),
        explain(FIRST_PAGE, call(arguments={"pageToken": "p2"}, gives={"nextPageToken": ""})),
        explain(FIRST_PAGE, call("get_note")),
        explain(EMPTY, verification=CHANGED.but(changed=False)),
    ],
)
def test_chance_is_no_evidence(found):
    assert found.cause == "unknown"


def test_an_answer_is_seen_through_json_escapes():
    assert explain(call(gives={"t": 'the "Café" plan'}), expected='"Café" plan').cause == "misread"


def test_a_tool_of_the_proof_outranks_a_symptom():
    assert explain(SHOWN, proof=proof("search")).cause == "tool_not_called"
    assert explain(REFUSED, answer="NOT_FOUND", proof=proof("search")).cause == "tool_not_called"


def test_an_unfetched_page_explains_the_call_that_never_followed():
    assert explain(FIRST_PAGE, proof=proof("list_notes", "get_note", paged=True)).cause == "page_not_fetched"
    assert explain(FIRST_PAGE, proof=proof("list_notes", "get_note")).cause == "tool_not_called"


def test_a_cut_or_a_preview_may_end_inside_the_answer():
    assert explain(call(gives="to Lis\n[Result cut]", cut_characters=3, cut_text="bon")).cause == "cut_off"
    preview = call(gives={"snippet": "Go to Lisbon Ori...", "snippetTruncated": True})
    assert explain(preview, expected="Lisbon Oriente").cause == "cut_off"


@pytest.mark.parametrize(
    ("reply", "expected", "cause"),
    [
        ("The trip is to Lisbon.", "Lisbon", "format"),
        ("The answer is **2**.", "2", "format"),
        ("2", "2", "format"),
        ("It is not Lisbon.", "Lisbon", "no_answer"),
        ("I made 2 calls.", "2", "no_answer"),
        ("2 notes might match.", "2", "no_answer"),
        ("NOT_FOUND", "2", "gave_up"),
    ],
)
def test_a_reply_with_no_tag(reply, expected, cause):
    assert explain(EMPTY, answer=None, reply=reply, expected=expected).cause == cause


def test_changed_data_explains_only_a_trial_that_read_it():
    assert explain(verification=CHANGED).cause == "no_tool_use"
    assert explain(BROKEN, answer="NOT_FOUND", verification=CHANGED).cause == "data_changed"


@pytest.mark.parametrize(
    ("reply", "answer", "cause", "fix", "tools"),
    [
        ("The trip is to Oslo.", None, "no_tool_use", "descriptions", ("search",)),
        ("I can't search for that.", "NOT_FOUND", "gave_up", "descriptions", ("search",)),
        ("<feedback>get_note has no trips.</feedback>", "NOT_FOUND", "gave_up", "descriptions", ("search",)),
        ("<summary>I called list_notes.</summary>", "NOT_FOUND", "no_tool_use", "support tool calls", ()),
        ('{"name": "search", "arguments": {}}', None, "no_tool_use", "support tool calls", ()),
        ("Which trip do you mean?", None, "no_answer", "in the question", ()),
    ],
)
def test_a_trial_with_no_call(reply, answer, cause, fix, tools):
    found = explain(reply=reply, answer=answer, proof=proof("search"))
    assert (found.cause, found.tools) == (cause, tools)
    assert fix in found.fix


def test_asking_back_is_the_models_fault_if_the_tools_are_known_to_suffice():
    proven = Verification(status="holds", path=GoodPath("proof", (Waypoint("search", {}),)))
    found = explain(reply="Which trip do you mean?", answer=None, verification=proven)
    assert (found.cause, found.at_fault, found.tools) == ("no_tool_use", "model", ("search",))


@pytest.mark.parametrize(
    ("kind", "cause"), [("state", "no_tool_use"), ("before", "no_tool_use"), ("judge", "check_failed")]
)
def test_a_missing_effect_is_explained_by_there_being_no_call(kind, cause):
    assert explain(verdicts=failed_check(kind)).cause == cause


@pytest.mark.parametrize(
    ("reply", "cause"), [("I called get_note.", "no_tool_use"), ("Sorry.", "wrong_choice")]
)
def test_a_call_that_was_only_described_is_no_wrong_choice(reply, cause):
    found = explain(
        reply=reply, intent=Intent(tools=("get_note",)), verdicts=failed_check("intent", "choice")
    )
    assert found.cause == cause


def test_the_fix_points_at_what_stood_in_the_way():
    assert "--reads add_note" in explain(REFUSED).fix
    assert "`approve`" in explain(REFUSED, writes=True).fix
    assert "skill tidy" in explain(EMPTY, verdicts=failed_check("reply-contains"), skill="tidy").fix


def test_an_id_that_no_result_gave_is_told_from_a_broken_tool():
    missing = call("get_note", {"id": "trip"}, "No note has the id 'trip'.", is_error=True)
    assert "where it comes from" in explain(missing).fix
    assert "Fix get_note" in explain(call(gives={"notes": [{"id": "trip"}]}), missing).fix
