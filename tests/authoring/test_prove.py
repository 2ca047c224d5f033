import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.authoring.library import FILE, find_member, in_turn, name_in, proof, statuses
from tests.outside import programs
from tests.support.cli import cli
from tests.support.model_api import call, say, status


def submit(text):
    return call("submit_proof", proof=text)


def test_proofs_are_added_and_then_hold(library):
    before = library.ask("Ada", "Bert")
    done = library.command("prove", "--yes", "--json")
    assert (done.status, done.json["written"]) == (0, 2)
    assert [
        (each["id"], each["expected"], each["derived"], each["status"]) for each in done.json["questions"]
    ] == [
        ("1", "10", "10", "proved"),
        ("2", "11", "11", "proved"),
    ]
    assert "so far" in done.err
    old_lines = iter(FILE.read_bytes().splitlines())
    assert all(line in old_lines for line in before.splitlines())
    assert statuses(library.command("verify", "--json")) == ["holds", "holds"]

    requests = len(library.api.turns)
    again = library.command("prove", "--json")
    assert (again.status, statuses(again), len(library.api.turns)) == (0, ["kept", "kept"], requests)


@pytest.mark.parametrize(("typed", "is_written"), [("y\n", True), ("n\n", False), ("", False)])
def test_it_asks_before_it_writes(library, typed, is_written):
    before = library.ask("Ada")
    done = library.command("prove", stdin=typed)
    assert (done.status, FILE.read_bytes() != before) == (0, is_written)
    assert "<derive>length(table(loans))</derive>" in done.out


def test_the_agent_sees_only_reads_and_learns_nothing_of_the_answer(library):
    library.ask(Ada="10", Bert="Zanzibar")
    library.write = lambda turn: in_turn(
        call("waive_fees", card="K-1"),
        call("try_proof", proof=proof(name_in(turn.prompt), "table(loans)[0].Book")),
        submit(proof(name_in(turn.prompt))),
    )(turn)
    assert statuses(library.command("prove", "--json", "-j", "1")) == ["proved", "disputed"]
    last = library.writer_turns[-1]
    assert list(last.tools) == ["find_member", "list_loans", "try_proof", "submit_proof"]
    assert [(each.is_error, each.text[:12]) for each in last.results] == [
        (True, "Unknown tool"),
        (False, "Emma"),
    ]
    assert len(library.writer_turns) == 6
    assert "Zanzibar" not in repr(library.api.turns)
    assert "waive_fees" not in dict(library.server.calls)


def test_an_agent_that_read_the_question_file_proves_nothing(library):
    before = library.ask("Ada")
    library.serve(find_member=lambda name: FILE.read_text() if name == "q.xml" else find_member(name))
    library.write = in_turn(call("find_member", name="q.xml"), submit(proof("Ada")))
    done = library.command("prove", "--yes")
    assert (done.status, FILE.read_bytes()) == (3, before)
    assert "Keep q.xml" in done.said


def test_a_disputed_answer_is_shown_and_not_written(library):
    library.ask("Ada", Bert="12")
    done = library.command("prove", "--yes")
    assert done.status == 1
    assert 'Pinned 12 Derived 11 Call find_member {"name": "Bert"}' in done.said
    assert statuses(library.command("verify", "--json")) == ["holds", "unproven"]


def test_a_false_premise_is_a_dispute_only_if_it_is_meant_and_is_false(library):
    def assuming(expression):
        text = proof("Ada").replace(
            "<derive>", f'<assume that="Ada has no loan">{expression}</assume><derive>'
        )
        return call("submit_proof", proof=text, premise_is_false=True)

    before = library.ask("Ada")
    library.write = in_turn(assuming("table(loans)"), assuming("!table(loans)"))
    [found] = library.command("prove", "--yes", "--json").json["questions"]
    assert (found["status"], found["reason"]) == ("disputed", "Its premise is false: Ada has no loan")
    assert library.writer_turns[-1].results[0].text == "Each of its premises is true."
    assert FILE.read_bytes() == before


def test_the_first_sound_proof_is_final(library):
    library.ask("Ada")
    library.write = in_turn(say("", submit(proof("Bert")), submit(proof("Ada"))))
    assert statuses(library.command("prove", "--json")) == ["disputed"]


@pytest.mark.parametrize(
    ("answer", "derive", "match"),
    [
        ("$50.00", "sum(table(loans)[].number(Fee))", "loose"),
        ("9.50", "number(table(loans)[-1].Fee)", "number"),
        ("Yes", "contains(table(loans)[].Book, 'Dune')", "boolean"),
    ],
)
def test_an_answer_that_differs_in_form_gets_a_matcher(library, answer, derive, match):
    library.ask(Ada=answer)
    library.write = in_turn(submit(proof("Ada", derive)))
    assert statuses(library.command("prove", "--yes", "--json")) == ["proved"]
    assert f'<answer match="{match}">{answer}</answer>' in FILE.read_text()
    assert library.command("verify").status == 0


def test_a_list_in_another_order_is_disputed_with_the_way_out(library):
    library.ask(Ada="Emma, Dune")
    library.write = in_turn(submit(proof("Ada", "table(loans)[:2].Book")))
    [found] = library.command("prove", "--json").json["questions"]
    assert (found["status"], 'match="list"' in found["reason"]) == ("disputed", True)


def test_a_proof_follows_a_variable_only_if_its_question_does(library):
    library.ask("Ada")
    assert library.command("prove", "--yes", "--var", "WHO=Ada").status == 0
    assert "{{WHO}}" not in FILE.read_text()


def test_proofs_that_can_only_be_written_together_are_not_lost(library):
    file = Path("q.yaml")
    file.write_text(
        "cases:\n  - &first\n    question: Ada's loans?\n    answer: 10\n"
        "  - <<: *first\n    question: Bert's loans?\n    answer: 11\n"
    )
    done = library.command("prove", "--yes", "--json", "-j", "1", file=file)
    assert (done.status, done.json["written"]) == (0, 2)


def test_a_text_that_only_looks_like_the_same_number_is_disputed(library):
    library.ask(Ada="9.5")
    library.write = in_turn(submit(proof("Ada", "capture(table(loans)[-1].Fee, '[0-9.]+')")))
    assert statuses(library.command("prove", "--json")) == ["disputed"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I would count them.", "Send one"),
        (proof("Ada", "lenght(loans)"), "Did you mean length"),
        (proof("Nobody"), "gave null"),
        (proof("Ada").replace("list_loans", "waive_fees"), "not read-only"),
        (proof("Ada", "add(`4`, `6`)"), "stands in its own"),
        (proof("Ada", "loans && length('abcdefghij' | @)"), "does not follow the results"),
        (proof("Ada", "table(loans)[?Book == 'None'].Book"), "empty"),
        (
            proof("Ada").replace("<derive>", '<assume that="none is open">!loans</assume><derive>'),
            "none is open",
        ),
        (proof("Ada").replace('"state"', '"key": "ghp_abcdefghijklmnop", "state"'), "secret"),
    ],
)
def test_an_unsound_proof_goes_back_with_the_reason(library, text, reason):
    library.ask("Ada")
    library.write = in_turn(submit(text), submit(proof("Ada")))
    assert statuses(library.command("prove", "--json")) == ["proved"]
    [refusal] = library.writer_turns[-1].results
    assert refusal.is_error
    assert reason in refusal.text
    assert "waive_fees" not in dict(library.server.calls)


def test_a_value_that_differs_between_starts_goes_back(library):
    Path("server.py").write_text(
        """
import json, os, sys
about = {"name": "worker", "version": "1"}
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"Worker: {os.getpid()}"}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
    )
    library.ask("Ada")
    library.write = in_turn(submit("""<call tool="read" as="r"/><derive>field(r, 'Worker')</derive>"""))
    done = cli("prove", FILE, "-c", f"{sys.executable} -IS server.py", "--reads", "read", "--json")
    assert (done.status, statuses(done)) == (1, ["unproven"])
    assert "on a second start" in done.json["questions"][0]["reason"]


def test_an_outage_is_an_error_and_keeps_the_other_proofs(library):
    library.ask("Ada", "Bert")
    write = library.write
    library.write = lambda turn: status(400, "Bad request") if "Bert" in turn.prompt else write(turn)
    done = library.command("prove", "--yes", "--json", "-j", "1")
    assert (done.status, statuses(done), done.json["written"]) == (3, ["proved", "error"], 1)


def test_it_stops_at_its_budget(library):
    library.ask("Ada", "Bert", "Cleo")
    done = library.command("prove", "--yes", "--json", "--budget", "0.0000001")
    assert (done.status, statuses(done), len(library.api.turns)) == (3, ["proved", "error", "error"], 1)
    assert "budget" in done.err
    assert FILE.read_text().count("<proof>") == 1


def test_an_interruption_keeps_what_was_proved(library):
    library.ask("Ada", "Bert")
    write = library.write

    def interrupts(turn):
        if "Bert" in turn.prompt:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)
        return write(turn)

    library.write = interrupts
    done = library.command("prove", "--yes", "--json", "-j", "1")
    assert (done.status, statuses(done), FILE.read_text().count("<proof>")) == (130, ["proved", "error"], 1)


def test_an_outside_agent_can_write_the_proof(library):
    library.ask("Ada")
    agent = programs.command(
        f"keep(told=call('submit_proof', proof={proof('Ada')!r}), task=sys.stdin.read())"
    )
    assert statuses(library.command("prove", "--json", *agent)) == ["proved"]
    kept = json.loads(Path("kept.json").read_text())
    assert "Accepted" in kept["told"]["content"][0]["text"]
    assert "has Ada ever borrowed" in kept["task"]


@pytest.mark.parametrize("command", ["prove", "draft"])
def test_a_client_that_is_signed_out_is_status_2(library, command):
    library.ask("Ada")
    body = "emit(type='result', result='Expired', is_error=True, api_error_status=401)"
    done = library.command(command, *programs.client("claude-code", body))
    assert (done.status, "claude auth login" in done.said) == (2, True)


def test_what_is_wrong_is_found_before_anything_is_spent(library):
    library.ask("Ada")
    assert "Give one" in library.command("prove", "-m", "claude-a", "-m", "claude-b").err
    library.server.tools = library.server.tools[2:]
    assert "--reads" in library.command("prove").err
    del os.environ["ANTHROPIC_API_KEY"]
    done = library.command("prove")
    assert (done.status, "--agent claude-code" in done.said, library.api.turns) == (2, True, [])
