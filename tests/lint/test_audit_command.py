import itertools
import uuid
from pathlib import Path

import pytest

from tests.support import mcp_servers
from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.model_api import call, status

TWO_CALLS = """<proof><call tool="me" as="me"/>
<call tool="home" as="home"><arg name="user">me.user</arg></call><derive>home.city</derive></proof>"""


def write(proof=TWO_CALLS, answer="Oslo", more=""):
    pair = (
        f'<qa_pair id="home"><question>Where do I live?</question><answer>{answer}</answer>{proof}</qa_pair>'
    )
    Path("q.xml").write_text(f"<evaluation>{pair}{more}</evaluation>")


@pytest.fixture
def server(scripted):
    tools = [tool("me"), tool("home", user="string"), tool("move", read_only=False)]
    write()
    return scripted.reset(tools, {"me": {"user": "ada"}, "home": {"city": "Oslo"}})


@pytest.fixture
def audit(server, scripted):
    return lambda *flags: cli("audit", "q.xml", "--url", scripted.url, *flags)


def found(outcome):
    return [(each["rule"], each["severity"], each["subject"]) for each in outcome.json["findings"]]


def skipped(outcome):
    return {each["rule"]: each["subjects"] for each in outcome.json["skipped"]}


def test_nine_of_the_memos_questions_need_only_one_call(on_demo):
    outcome = cli("audit", "memos_eval.xml", *on_demo, "--json")
    easy = [subject for rule, _, subject in found(outcome) if rule == "one-call"]
    assert (outcome.status, len(easy), "git-comments" in easy) == (0, 9, False)


def test_the_multihop_questions_pass(on_demo):
    outcome = cli("audit", "memos_multihop.xml", *on_demo, "--json", "--strict")
    assert (outcome.status, outcome.json["format"], found(outcome)) == (0, 1, [])
    assert set(skipped(outcome)) == {"no-tools-needed", "unreached-tool"}


def test_a_sound_file_has_no_finding_and_no_write_is_made(audit, server):
    server.handlers["home"] = lambda user: {"city": "Oslo", "visit": str(uuid.uuid4())}
    outcome = audit("--json")
    assert (outcome.status, found(outcome)) == (0, [])
    assert skipped(outcome) == {"no-tools-needed": [], "unreached-tool": ["move"]}
    assert not set(skipped(outcome)) & set(outcome.json["passed"])
    assert {name for name, _ in server.calls} == {"me", "home"}


def test_advice_fails_only_when_strict(audit):
    write('<proof><call tool="home" as="home"/><derive>home.city</derive></proof>')
    outcome = audit()
    assert outcome.status == 0
    assert "one-call home: Its answer needs only one call. Fix" in outcome.said
    assert "unreached-tool me: No question reaches it." in outcome.said
    assert "skipped no-tools-needed" in outcome.said
    assert audit("--strict").status == 1


def test_a_proof_whose_result_differs(audit, server):
    server.handlers["home"] = lambda user: {"city": str(uuid.uuid4())}
    outcome = audit("--json")
    assert (outcome.status, found(outcome)) == (1, [("unstable-proof", "error", "home")])


def test_a_stale_answer(audit):
    write(answer="Lima")
    assert found(audit("--json")) == [("stale-answer", "error", "home")]


def test_a_read_that_a_proof_makes_is_watched(audit, server):
    views = itertools.count()
    server.handlers["home"] = lambda user: {"city": "Oslo", "views": next(views)}
    outcome = audit("--json")
    assert (outcome.status, found(outcome)) == (1, [("read-only-writes", "error", "home")])
    assert "readOnlyHint" in outcome.json["findings"][0]["fix"]


def test_a_lock_tells_of_one_call(audit, scripted, play):
    write(proof="")
    assert skipped(audit("--json"))["one-call"] == []
    play(lambda turn: "<response>Oslo</response>" if turn.results else call("home", user="ada"))
    assert cli("run", "q.xml", "--url", scripted.url, "--pin").status == 0
    outcome = audit("--json", "--no-model")
    assert found(outcome) == [("one-call", "warning", "home"), ("unreached-tool", "warning", "me")]


def test_a_question_without_a_proof_or_with_a_broken_one_is_skipped_by_name(audit):
    write(more='<qa_pair id="bare"><question>Who?</question><answer>ada</answer></qa_pair>')
    assert skipped(audit("--json"))["unstable-proof"] == ["bare"]
    write(TWO_CALLS.replace("home.city", "home.town"))
    outcome = audit("--json")
    assert (found(outcome), skipped(outcome)["one-call"]) == ([], ["home"])


def test_a_server_outage_is_no_finding(audit, server):
    server.outage = mcp_servers.status(401)
    outcome = audit("--json")
    assert (outcome.status, found(outcome)) == (3, [])
    assert {"unstable-proof", "read-only-writes", "unreached-tool"} <= set(skipped(outcome))


def test_an_outage_in_the_second_replay_is_no_instability(audit, server):
    def home(user):
        if len(server.received("initialize")) > 1:
            server.outage = mcp_servers.status(401)
        return {"city": "Oslo"}

    server.handlers["home"] = home
    write(TWO_CALLS.replace("<derive>", '<call tool="me"/><derive>'))
    outcome = audit("--json")
    assert (outcome.status, found(outcome), skipped(outcome)["unstable-proof"]) == (3, [], ["home"])


@pytest.mark.parametrize(
    ("guesses", "severity"), [(["Oslo", "oslo"], "error"), (["Oslo", "Lima"], "warning"), (["Lima"], None)]
)
def test_a_model_is_asked_with_no_tools_and_no_server(play, guesses, severity):
    write(proof="")
    left = iter(guesses)
    api = play(lambda turn: f"<response>{next(left)}</response>")
    outcome = cli("audit", "q.xml", "--json")
    assert found(outcome) == ([("no-tools-needed", severity, "home")] if severity else [])
    assert outcome.status == (severity == "error")
    assert [request.turn.tools for request in api.requests] == [{}] * len(guesses)
    assert "read-only-writes" in skipped(outcome)


@pytest.mark.parametrize("code", [401, 503])
def test_a_model_outage_is_no_finding_and_no_pass(play, code):
    write(proof="")
    play(lambda turn: status(code))
    outcome = cli("audit", "q.xml", "--json")
    assert (outcome.status, found(outcome), skipped(outcome)["no-tools-needed"]) == (3, [], ["home"])


def test_proofs_need_a_target():
    write()
    outcome = cli("audit", "q.xml")
    assert outcome.status == 2
    assert "--url" in outcome.said
