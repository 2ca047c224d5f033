import os
import signal
import time
from pathlib import Path

import pytest

from mcp_qa_eval.proofs.times import today
from tests.authoring.library import FILE, counts_loans, in_turn, proof, question, statuses
from tests.outside import programs
from tests.support.cli import cli
from tests.support.model_api import call, say, status


def submit(name, text=None, derive="length(table(loans))"):
    return call("submit_question", question=text or question(name), proof=proof(name, derive))


def draft(library, wanted, *flags, **options):
    return library.command("draft", "--count", wanted, "--json", *flags, **options)


@pytest.mark.parametrize("file", ["new/q.xml", "new.yaml"])
def test_kept_questions_make_a_file_that_passes_the_audit(library, file):
    library.write = in_turn(submit("Ada"), say("", submit("Bert"), submit("Cleo")))
    done = draft(library, 2, file=file)
    assert done.status == 0
    assert [(each["question"], each["expected"], each["status"]) for each in done.json["questions"]] == [
        (question("Ada"), "10", "kept"),
        (question("Bert"), "11", "kept"),
    ]
    assert len(library.writer_turns) == 2
    assert [each["category"] for each in cli("validate", file, "--json").json["questions"]] == ["drafted"] * 2
    audit = library.command("audit", "--strict", "--no-model", "--json", file=file)
    assert (audit.status, audit.json["findings"]) == (0, [])


def test_the_answering_agent_is_told_the_question_alone(library):
    library.write = in_turn(submit("Ada"))
    draft(library, 1)
    first = next(turn for turn in library.api.turns if not library.is_writer(turn))
    assert (first.prompt, first.results, "proof" in first.system) == (question("Ada"), [], False)


def test_a_new_file_names_its_target_and_an_old_one_keeps_its_bytes(library):
    Path("mcp-qa-eval.toml").write_text(f'[targets.books]\nurl = "{library.server.url}"\n')
    library.write = in_turn(submit("Ada"), submit("Bert"))
    assert cli("draft", FILE, "--count", "1").status == 0
    before = FILE.read_bytes()
    done = cli("draft", FILE, "--count", "1", "--json")
    assert statuses(done) == ["rejected", "kept"]
    assert question("Ada") in library.writer_turns[-1].prompt
    assert FILE.read_bytes().startswith(before.removesuffix(b"</evaluation>\n"))
    assert statuses(cli("verify", FILE, "--json")) == ["holds", "holds"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (submit("Bert", derive="'11'"), "stands in its own"),
        (submit("Bert", "What is Bert's card?", "field(who, 'Card')"), "only one call"),
        (submit("Bert", "Has Bert read Dune?", "contains(table(loans)[].Book, 'Dune')"), "yes or no"),
        (submit("Bert", "Did Bert borrow Emma or Dune first?", "table(loans)[0].Book"), "one of a few"),
        (
            submit("Bert", "Bert's first book was Emma. What was it?", "table(loans)[0].Book"),
            "holds the answer",
        ),
        (submit("Bert", "How many rows does list_loans give for Bert?"), "names the tool list_loans"),
        (submit("Ada"), "repeats question"),
        (submit("Ada", "Count the loans of Ada."), "same proof and answer"),
        (submit("Bert", derive="loans.result"), "too long"),
        (submit("Bert", derive="table(loans)[0]"), "too long"),
        (submit("Bert", derive="table(loans)[?State == 'lost']"), "empty"),
        (submit("Bert", derive="loans && field(who, 'Password')"), "secret"),
        (submit("Bert", derive="loans && capture(who, 'open.*')"), "secret"),
        (submit("Bert", "How many books has <your name> borrowed, if you are Bert?"), "placeholder"),
    ],
)
def test_a_bad_question_goes_back_with_the_reason(library, bad, reason):
    library.ask("Ada")
    FILE.write_text(FILE.read_text().replace("</answer>", f"</answer>{proof('Ada')}"))
    library.write = in_turn(bad, submit("Cleo"))
    done = draft(library, 1)
    assert (done.status, statuses(done)) == (0, ["rejected", "kept"])
    assert reason in done.json["questions"][0]["reason"]
    assert reason in library.writer_turns[-1].results[0].text
    assert "opensesame" not in done.said + FILE.read_text()


def test_a_variable_of_the_question_may_not_be_fixed_in_the_proof(library):
    text = "How often has Ada borrowed Dune?"
    library.write = in_turn(submit("Ada", text, "length(table(loans)[?Book == 'Dune'])"))
    [found] = draft(library, 1, "--var", "BOOK=Dune").json["questions"]
    assert (found["status"], "{{BOOK}} stands in an expression" in found["reason"]) == ("rejected", True)


@pytest.mark.parametrize(
    ("asks", "label", "is_rejected"),
    [
        ("When is Ada's loan due?", "Due", True),
        ("On which weekday is Ada's loan due?", "Weekday", True),
        ("How many days late is Ada today?", "Late", True),
        ("Where is Ada's loan kept?", "Shelf", False),
    ],
)
def test_an_answer_that_follows_the_date_is_rejected(library, asks, label, is_rejected):
    library.serve(list_loans=f"Due: {today()}\nWeekday: {today():%A}\nLate: 31\nShelf: North")
    library.write = in_turn(submit("Ada", asks, f"field(loans, '{label}')"))
    found = draft(library, 1).json["questions"][0]
    assert ("today's date" in found["reason"]) == is_rejected


def test_a_question_that_an_agent_passed_with_one_call_is_rejected_and_audit_says_so_too(library):
    library.write = in_turn(submit("Ada"))
    library.answer = in_turn(call("list_loans", card="K-1", state="all"), "<response>10</response>")
    done = draft(library, 1)
    assert (done.status, statuses(done), FILE.exists()) == (1, ["rejected"], False)
    assert "passed it with one call" in done.json["questions"][0]["reason"]

    library.ask("Ada")
    FILE.write_text(FILE.read_text().replace("</answer>", f"</answer>{proof('Ada')}"))
    assert library.command("audit", "--strict", "--no-model").status == 0
    assert library.command("run").status == 0
    [finding] = library.command("audit", "--no-model", "--json").json["findings"]
    assert (finding["rule"], finding["message"]) == ("one-call", "An agent passed it with one call.")


@pytest.mark.parametrize(
    ("derive", "reply", "match"),
    [
        ("table(loans)[0].Book", "Dune", None),
        ("table(loans)[0].Book", "DUNE", "ignore-case"),
        ("sum(table(loans)[].number(Fee))", "50.00", "number"),
        ("sum(table(loans)[].number(Fee))", "$50", "loose"),
        ("table(loans)[:2].Book", "Emma, Dune", "list"),
    ],
)
def test_it_gets_the_strictest_matcher_that_passes(library, derive, reply, match):
    library.write = in_turn(submit("Ada", derive=derive))
    library.answer = lambda turn: counts_loans(turn) if turn.step < 2 else f"<response>{reply}</response>"
    assert draft(library, 1).json["questions"][0]["match"] == match
    assert library.command("run").status == 0


@pytest.mark.parametrize(
    ("at_a_terminal", "typed", "found"),
    [(True, "y\n", "kept"), (True, "\n", "disputed"), (False, "y\n", "disputed")],
)
def test_a_disputed_question_is_kept_only_if_a_person_says_so(
    library, monkeypatch, at_a_terminal, typed, found
):
    monkeypatch.setattr("mcp_qa_eval.cli.author.someone_is_there", lambda: at_a_terminal)
    library.write = in_turn(submit("Ada"))
    library.answer = lambda turn: counts_loans(turn, state="open")
    done = draft(library, 1, stdin=typed)
    assert (statuses(done)[0], done.status, FILE.exists()) == (found, int(found != "kept"), found == "kept")
    assert 'The proof gives "10", and a fresh agent answered "8"' in done.json["questions"][0]["reason"]


def test_another_conversation_follows_one_that_ended_early(library):
    waiting = [submit("Ada"), "Done.", submit("Bert")]
    library.write = lambda turn: waiting.pop(0) if waiting else "I can think of no more."
    done = library.command("draft", "--count", "3")
    assert done.status == 1
    assert "2 of 3 kept" in done.said
    assert "I can think of no more." in done.said


def test_an_outage_is_no_dispute(library):
    library.write = in_turn(submit("Ada"), submit("Bert"), submit("Cleo"))
    library.answer = lambda turn: status(400, "Bad request") if "Bert" in turn.prompt else counts_loans(turn)
    done = draft(library, 3)
    assert (done.status, statuses(done), FILE.read_text().count("<proof>")) == (3, ["kept", "rejected"], 1)


def test_it_stops_at_its_budget(library):
    library.write = in_turn(submit("Ada"))
    done = draft(library, 1, "--budget", "0.0000001")
    assert (done.status, len(library.api.turns), "budget" in done.err) == (3, 1, True)


def test_an_interruption_keeps_what_was_kept(library):
    def interrupts(turn):
        if turn.step:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)
        return submit("Bert" if turn.step else "Ada")

    library.write = interrupts
    done = draft(library, 2)
    assert (done.status, statuses(done), FILE.read_text().count("<proof>")) == (130, ["kept"], 1)


def test_an_outside_agent_plays_both_parts(library):
    agent = programs.command(
        f"""
        if "submit_question" in sys.stdin.read():
            call("submit_question", question={question("Ada")!r}, proof={proof("Ada")!r})
        else:
            call("find_member", name="Ada"), call("list_loans", card="K-1")
            print("<response>10</response>")
        """
    )
    assert statuses(draft(library, 1, *agent)) == ["kept"]


@pytest.mark.parametrize(
    ("name", "content"), [("notes.txt", None), ("pom.xml", "<project><a>1</a></project>")]
)
def test_a_file_that_can_take_no_question_costs_nothing(library, name, content):
    if content:
        Path(name).write_text(content)
    assert (draft(library, 1, file=name).status, library.api.turns) == (2, [])
