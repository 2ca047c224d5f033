import pytest

from mcp_qa_eval.checks.grading import grade
from mcp_qa_eval.checks.intent import NO_TOOL, intent_verdicts, read_choice
from mcp_qa_eval.core.files import bundled_folder
from mcp_qa_eval.core.question import Intent, Match
from mcp_qa_eval.core.tools import Server, Tool
from mcp_qa_eval.suite.reader import read_file
from tests.support.cli import cli
from tests.support.model_api import call
from tests.support.runs import attempt, exchange, question

READS = {"list": True, "search": True, "get": True, "create": False, "delete": False}
SERVER = Server(tools=tuple(Tool(name=name, input_schema={}, read_only=r) for name, r in READS.items()))

LIST = exchange("list", '[{"id": "n-1", "title": "boiler"}]', {"limit": 5})
SEARCH = exchange("search", "nothing on boiler", {"query": "boiler"})
GET = exchange("get", "BX-4471", {"id": "n-1"})
BAD_GET = exchange("get", "no such id; try n-1", {"id": "boiler"}, is_error=True)
CREATE = exchange("create", '{"id": "n-1"}', {"title": "new"})
DELETE = exchange("delete", "gone", {"id": "n-1"})
REFUSED = exchange("delete", "not run", {"id": "n-1"}, is_error=True, refused=True)


def skill(name):
    return exchange("load_skill", "steps", {"name": name})


def wants(*tools, **fields):
    return Intent(tools=tools, **fields)


def choose(intent, *calls, server=SERVER):
    return read_choice(intent, attempt(exchanges=calls).trial, server)


def failures(intent, *calls):
    verdicts = intent_verdicts(intent, attempt(exchanges=calls).trial, SERVER)
    return [verdict.check for verdict in verdicts if verdict.outcome == "fail"]


@pytest.mark.parametrize(
    ("intent", "calls", "chosen", "failed"),
    [
        (wants("delete"), [LIST, GET, DELETE], "delete", []),
        (wants("delete"), [LIST, REFUSED, CREATE], "delete", []),
        (wants("delete"), [LIST], "list", ["choice"]),
        (wants("delete"), [CREATE, DELETE], "create", ["choice"]),
        (wants("delete"), [DELETE, CREATE], "delete", ["no needless write"]),
        (wants("delete"), [], NO_TOOL, ["choice"]),
        (wants("list"), [LIST, GET], "list", []),
        (wants("list"), [LIST, DELETE], "delete", ["choice"]),
        (wants("list"), [SEARCH, exchange("list", arguments={"query": "boiler"})], "search", ["choice"]),
        (wants("list"), [BAD_GET, LIST], "get", ["choice"]),
        (wants("get"), [LIST, GET], "get", []),
        (wants("get"), [SEARCH, GET], "search", ["choice"]),
        (wants("get"), [BAD_GET, LIST], "get", ["recovery"]),
        (wants("get", arguments={"id": "n-1"}), [BAD_GET, LIST, GET], "get", []),
        (wants("get", arguments={"id": "boiler"}), [BAD_GET, GET], "get", ["arguments"]),
        (wants("list", "search", kind="ambiguous"), [SEARCH], "search", []),
        (wants(kind="no-tool"), [], NO_TOOL, []),
        (wants(kind="negative"), [LIST], "list", ["choice"]),
        (wants(kind="negative"), [skill("pdf")], "skill: pdf", ["choice"]),
        (Intent(skills=("pdf",)), [LIST, skill("pdf"), DELETE], "skill: pdf", []),
        (Intent(skills=("pdf",)), [skill("docx"), skill("pdf")], "skill: docx", ["choice"]),
        (Intent(skills=("list",)), [LIST], NO_TOOL, ["choice"]),
        (wants("list"), [skill("pdf"), LIST], "list", []),
        (wants("list", kind="negative"), [skill("pdf"), LIST], "skill: pdf", ["choice"]),
        (wants(kind="negative", among_skills=True), [LIST], NO_TOOL, []),
        (wants(kind="no-tool", among_skills=True), [LIST], "list", ["choice"]),
    ],
)
def test_what_was_chosen_and_which_checks_fail(intent, calls, chosen, failed):
    assert (choose(intent, *calls).chosen, failures(intent, *calls)) == (chosen, failed)


def test_a_read_may_be_refined_but_a_write_is_made_once():
    assert choose(wants("list", arguments={"limit": 5}), exchange("list"), LIST).arguments_fit
    assert choose(wants("delete", arguments={"id": "n-1"}), exchange("delete"), DELETE).arguments_fit is False


@pytest.mark.parametrize(
    ("intent", "calls", "needless"),
    [
        (wants("delete"), [SEARCH, LIST, DELETE], ()),
        (wants("delete"), [LIST, LIST, DELETE], ("list",)),
        (wants("list"), [LIST, GET], ()),
        (wants("get"), [GET, SEARCH], ("search",)),
        (wants(kind="no-tool"), [LIST, GET], ("list", "get")),
    ],
)
def test_needless_calls(intent, calls, needless):
    assert choose(intent, *calls).needless == needless


def test_recovery_is_measured_only_after_a_rejection():
    cases = [[GET], [GET, BAD_GET], [BAD_GET, GET], [BAD_GET]]
    assert [choose(wants("get"), *calls).recovered for calls in cases] == [None, None, True, False]
    assert choose(wants("delete"), REFUSED).recovered is None


def test_a_refusal_marks_a_write_where_the_server_is_unknown():
    assert choose(wants("list"), LIST, REFUSED, server=None).chosen == "delete"


@pytest.mark.anyio
async def test_an_outage_is_no_wrong_choice():
    asked = question(expected=None, intent=wants("get"))
    verdicts = grade(asked, attempt("error").trial, match=Match())
    assert [verdict.outcome for verdict in verdicts] == ["error"]


def test_the_bundled_intents_end_to_end(play):
    questions = read_file(bundled_folder("questions") / "notes_intents.yaml").questions
    labels = {each.prompt: each.intent for each in questions}

    def policy(turn):
        """Follows the labels after a look-up, but deletes wherever it should update."""
        intent = labels[turn.prompt]
        if not intent.tools or turn.step > 1:
            return "<response>C, E, G. 144. Thank you. Bom dia, and good evening.</response>"
        if turn.step == 0 and intent.arguments.get("note_id"):
            return call("list_notes")
        tool = intent.tools[0].replace("update", "delete")
        return call(tool, **intent.arguments or ({"note_id": "note-a04c"} if tool == "get_note" else {}))

    play(policy)
    outcome = cli("run", "notes_intents.yaml", "--no-docker", "--min-held-out", "90%", "--json")
    (choice,) = outcome.json["tool_choice"]
    assert choice["confused"] == [{"expected": "update_note", "chosen": "delete_note", "trials": 5}]
    assert len(choice["by_kind"]) == 5
    assert choice["held_out"]["passed"] == {"hits": 7, "total": 8, "rate": 0.875}
    assert (outcome.status, outcome.json["failed"], outcome.json["reason"]) == (1, 5, "The gate failed.")
