from pathlib import Path

import pytest

from mcp_qa_eval.client.overlay import Overlay, Wording, load_descriptions, write_overlay
from tests.authoring.library import FILE, MEMBERS, counts_loans, in_turn, name_in, question
from tests.outside import programs
from tests.support.cli import cli
from tests.support.model_api import call, status

FALSE = "Lists every loan."
TRUE = "Lists the open loans. For the returned ones too, pass state all."
BETTER = Path("better.yaml")


def submit(text=TRUE, tool="list_loans"):
    return call("submit_descriptions", tools={tool: {"description": text}})


def believes_the_description(turn):
    return counts_loans(turn, state="all" if "state all" in turn.tools["list_loans"].description else "open")


@pytest.fixture
def misled(library):
    library.serve(FALSE)
    library.ask(*list(MEMBERS)[:4])
    library.answer, library.write = believes_the_description, in_turn(submit())
    return library


def improve(library, *flags):
    return library.command("improve", "--write", BETTER, "--repeat", "1", "--json", *flags)


def test_a_real_gain_is_written_and_its_runs_are_ordinary(misled):
    done = improve(misled)
    found = done.json
    assert (done.status, found["verdict"], found["overlay"]) == (0, "improved", str(BETTER))
    assert (found["before"], found["after"], found["p_value"] < 0.05) == (0, 1, True)
    assert (found["tuned_on"], found["held_out"]) == (["1", "3"], ["2", "4"])
    assert "It takes 4 trials" in done.said
    assert "which is about $" in done.said
    assert misled.command("run", "--describe", BETTER).status == 0
    assert (
        cli("compare", *found["logs"][-2:], "--json").json["on_these_questions"]["p_value"]
        == found["p_value"]
    )

    [turn] = misled.writer_turns
    assert [name for name in MEMBERS if name in turn.prompt] == ["Ada", "Cleo"]
    assert 'list_loans {"card": "K-1", "state": "open"}' in turn.prompt


def test_an_outside_agent_both_writes_and_answers(misled):
    agent = programs.command(
        f"""
        task = sys.stdin.read()
        if "submit_descriptions" in task:
            call("submit_descriptions", tools={{"list_loans": {{"description": {TRUE!r}}}}})
        else:
            card = next(card for name, card in {MEMBERS!r}.items() if name in task)
            state = "all" if "state all" in json.dumps(rpc("tools/list")) else "open"
            rows = call("list_loans", card=card, state=state)["content"][0]["text"]
            print(f"<response>{{rows.count('$')}}</response>")
        """
    )
    found = improve(misled, *agent).json
    assert (found["verdict"], found["before"], found["after"], misled.api.turns) == ("improved", 0, 1, [])


def test_the_diff_and_the_figures_are_shown(misled):
    said = misled.command("improve", "--repeat", "1").said
    assert f"list_loans - {FALSE} + {TRUE} IMPROVED" in said
    assert "0% → 100% on 2 held-out questions (p < 0.001)" in said


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (submit(tool="list_books"), "which the server lacks"),
        (
            call("submit_descriptions", tools={"list_loans": {"arguments": {"stat": "x"}}}),
            "Did you mean state",
        ),
        (submit(f"{TRUE} Some have 13."), "holds a pinned answer"),
        (submit(f"{TRUE} Some have 12."), 'holds a pinned answer ("12")'),
        (submit(f"{TRUE} Use it for: {question('Bert').upper()}"), "a question's wording"),
        (submit(TRUE + " Really." * 80), "bloated"),
        (submit(FALSE), "changes no description"),
    ],
)
def test_a_bad_overlay_goes_back_and_is_never_measured(misled, bad, reason):
    misled.write = in_turn(bad)
    done = improve(misled)
    assert (done.status, done.json["verdict"], len(done.json["logs"])) == (1, "no_gain", 1)
    refusal = misled.writer_turns[-1].results[0].text
    assert reason in refusal
    assert not any(held_out in refusal for held_out in ("13", "Bert"))


def test_a_gain_only_on_the_questions_that_the_writer_saw_is_none(misled):
    misled.answer = lambda turn: (
        believes_the_description(turn)
        if name_in(turn.prompt) in ("Ada", "Cleo")
        else counts_loans(turn, state="open")
    )
    done = improve(misled)
    assert (done.status, done.json["verdict"], done.json["after"], BETTER.exists()) == (
        1,
        "no_gain",
        0,
        False,
    )


@pytest.mark.parametrize("victim", ["Edda", "Finn"])
def test_a_gain_that_loses_a_question_of_either_part_is_none(misled, victim):
    def answers(turn):
        is_new = turn.tools["list_loans"].description == TRUE
        if name_in(turn.prompt) in ("Edda", "Finn"):
            return counts_loans(turn, state="open" if is_new and victim in turn.prompt else "all")
        return believes_the_description(turn)

    misled.ask(*MEMBERS)
    misled.answer = answers
    found = improve(misled, "--rounds", "1").json
    assert (found["verdict"], [each["question"] for each in found["lost"]]) == ("no_gain", [question(victim)])
    assert not BETTER.exists()


def test_a_later_try_learns_of_the_last_and_the_best_is_measured(misled):
    misled.write = lambda turn: submit(TRUE if "Lists some loans." in turn.prompt else "Lists some loans.")
    assert improve(misled).json["verdict"] == "improved"
    assert len(misled.writer_turns) == 2
    assert load_descriptions(BETTER).tools["list_loans"].description == TRUE


def test_fewer_calls_at_the_same_score_are_a_gain(misled):
    def answers(turn):
        if turn.tools["list_loans"].description == FALSE and turn.step < 2:
            return call("find_member", name="nobody")
        turn.results = [each for each in turn.results if each.text != "No results"]
        return counts_loans(turn)

    misled.answer = answers
    found = improve(misled).json
    assert (found["verdict"], found["before"], found["after"]) == ("improved", 1, 1)
    assert found["effort"][0]["growth"] == -0.5


def test_with_nothing_to_fix_no_writer_is_paid(misled):
    misled.answer = counts_loans
    done = improve(misled)
    assert (done.status, done.json["verdict"], misled.writer_turns) == (0, "nothing_to_fix", [])


def test_one_failure_cannot_be_held_out(misled):
    misled.answer = lambda turn: counts_loans(turn, state="open" if "Ada" in turn.prompt else "all")
    found = improve(misled).json
    assert (found["verdict"], "mcp-qa-eval draft q.xml" in found["reason"], misled.writer_turns) == (
        "no_gain",
        True,
        [],
    )


def test_a_small_file_or_anothers_file_is_refused_before_spending(misled):
    BETTER.write_text("mine: true\n")
    assert "would be lost" in improve(misled).said
    misled.ask("Ada", "Bert", "Cleo")
    done = improve(misled)
    assert (done.status, "mcp-qa-eval draft q.xml" in done.said, misled.api.turns) == (2, True, [])


def test_one_budget_covers_every_run_and_the_writer(misled):
    whole = improve(misled).json["cost"]["dollars"]
    BETTER.unlink()
    done = improve(misled, "--budget", whole * 0.7, "-j", "1")
    assert (done.status, done.json["verdict"], BETTER.exists()) == (3, "incomplete", False)
    assert whole * 0.5 < done.json["cost"]["dollars"] < whole * 0.75  # A request under way is finished.
    assert ([each["after"] for each in done.json["changes"]], done.json["held_out"]) == ([TRUE], ["2", "4"])


def test_a_question_that_is_there_twice_counts_once(misled):
    misled.ask("Ada", "Bert", "Cleo")
    pairs = FILE.read_text().split("<evaluation>")[1].removesuffix("</evaluation>\n")
    FILE.write_text(f"<evaluation>{pairs * 2}</evaluation>")
    done = misled.command("improve")
    assert (done.status, "it has 3 different questions" in done.said, misled.api.turns) == (2, True, [])


@pytest.mark.parametrize(("failures", "verdict"), [(1, "improved"), (2, "incomplete")])
def test_an_errored_trial_is_made_again_once(misled, failures, verdict):
    faults = [status(400, "Bad request")] * failures
    misled.answer = lambda turn: (
        faults.pop() if faults and "Dov" in turn.prompt else believes_the_description(turn)
    )
    assert improve(misled).json["verdict"] == verdict


def test_what_describe_gave_is_kept_in_the_overlay(misled):
    Path("base.yaml").write_text("find_member: Finds one member.\nlist_loans: {arguments: {card: As K-9.}}")
    assert improve(misled, "--describe", "base.yaml").status == 0
    assert load_descriptions(BETTER).tools == {
        "find_member": Wording(description="Finds one member."),
        "list_loans": Wording(description=TRUE, arguments={"card": "As K-9."}),
    }


@pytest.mark.parametrize("name", ["o.yaml", "o.json", "o.toml"])
def test_an_overlay_reads_back_and_replaces_its_own_kind(name):
    overlay = Overlay(tools={"a.b": Wording(description='No: "é"\n# x', arguments={"f.tag": "007"})})
    for _ in range(2):
        write_overlay(overlay, Path(name))
    assert load_descriptions(Path(name)) == overlay
