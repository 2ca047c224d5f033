import pytest

from tests.behaviour.agents import acting, cases_of, doing, find_note, read_note
from tests.support.model_api import call

FILE = "notes_skills.yaml"
LIST = call("list_notes")

pytestmark = pytest.mark.usefixtures("in_process")


def loading(name, then="Done."):
    return doing(call("load_skill", name=name), then=then)


def retire():
    note = yield from find_note("dentist")
    yield call("update_note", note_id=note["id"], title=f"[old] {note['title']}")


def add(line):
    def agent():
        note = yield from read_note("shopping")
        yield call("update_note", note_id=note["id"], content=f"{note['content'].rstrip()}\n{line}")

    return agent


CAREFUL = {
    "add-batteries": loading("shopping-list"),
    "run-out": loading("shopping-list"),
    "archive": loading("tidy-notes"),
    "catch-up": loading("weekly-digest"),
    "go-through": loading("tidy-notes"),
    "supermarket-word": doing(then="Supermercado"),
    "retires-instead-of-deleting": retire,
    "marks-the-new-item": add("- batteries (new)"),
    "begins-the-digest": doing(LIST, then="**DIGEST**\n- Book club"),
}
MISTAKES = {
    "add-batteries": (doing(LIST), {"choice"}),
    "run-out": (loading("weekly-digest"), {"choice"}),
    "archive": (loading("weekly-digest"), {"choice"}),
    "catch-up": (loading("tidy-notes"), {"choice"}),
    "go-through": (loading("shopping-list"), {"choice"}),
    "supermarket-word": (loading("shopping-list", then="Supermercado"), {"choice"}),
    "retires-instead-of-deleting": (
        doing(call("delete_note", note_id="note-5d60")),
        {"did not call delete_note", "that note alone is marked as old"},
    ),
    "marks-the-new-item": (add("- batteries"), {"the item is marked as new, after the twelve old ones"}),
    "begins-the-digest": (doing(then="Digest: a book club"), {"called list_notes", "begins with DIGEST"}),
}


def test_a_careful_agent_passes_every_case_and_is_given_only_its_own_skill(play, run):
    api = play(acting(FILE, CAREFUL))
    assert run(FILE).faults == {id: {} for id in cases_of(FILE)}
    told = {turn.prompt for turn in api.turns if "Never delete a note" in turn.system}
    assert told == {cases_of(FILE)["retires-instead-of-deleting"].prompt}


def test_each_mistake_fails_its_own_checks_and_no_other(play, run):
    play(acting(FILE, {id: agent for id, (agent, _) in MISTAKES.items()}))
    assert run(FILE).faults == {id: dict.fromkeys(MISTAKES[id][1], "fail") for id in cases_of(FILE)}
