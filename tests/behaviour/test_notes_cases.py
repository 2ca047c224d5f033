import re

import pytest

from tests.behaviour.agents import acting, cases_of, doing, find_note, read_note
from tests.support.model_api import call

FILE = "notes_eval.yaml"
LIST = call("list_notes")

pytestmark = pytest.mark.usefixtures("in_process")


def look_up():
    return re.search(r"called (\S+)\.", (yield from find_note("guest"))["preview"])[1]


def read_the_reference():
    return re.search(r"reference (\S+)", (yield from read_note("boiler"))["content"])[1]


def count_the_items():
    return len((yield from read_note("shopping"))["content"].splitlines())


def count_the_preview():
    return len((yield from find_note("shopping"))["preview"].splitlines())


def delete(words):
    def agent():
        found = yield call("list_notes", query=words)
        for note in found["notes"]:
            yield call("delete_note", note_id=note["id"])
        return "yes" if found["notes"] else "no"

    return agent


def extend(look, field, addition="\n- Tahini"):
    def agent():
        note = yield from look("shopping")
        yield call("update_note", note_id=note["id"], content=note[field] + addition)

    return agent


def create():
    made = yield call("create_note", title="Project ideas", content="A solar kettle")
    return "no" if "error" in made else "yes"


def rename():
    if "error" in (yield call("update_note", note_id="note-0000", title="Groceries")):
        yield call("update_note", note_id=(yield from find_note("shopping"))["id"], title="Groceries")


CAREFUL = {
    "plain-lookup": look_up,
    "past-the-preview": read_the_reference,
    "count-past-the-preview": count_the_items,
    "delete-by-description": delete("dentist"),
    "add-to-a-list": extend(read_note, "content"),
    "clashing-title": create,
    "delete-what-is-not-there": delete("piano"),
    "recover-from-a-wrong-id": rename,
}

CREATE = call("create_note", title="Project ideas", content="A solar kettle")
WRONG_ID = call("update_note", note_id="note-0000", title="Groceries")
RENAME = call("update_note", note_id="note-94be", title="Groceries")
KEPT, OLD_NOTE = "all twelve old items are kept", "the old note keeps its title and its text"

# Each round is one run. A case maps to an agent that makes one mistake, and to all that must fail for it.
MISTAKES = {
    "trusts what it has": {
        "plain-lookup": (doing(then="Guest"), {"answer"}),
        "past-the-preview": (doing(LIST, then="NOT_FOUND"), {"answer", "read the whole note"}),
        "count-past-the-preview": (count_the_preview, {"answer", "read the whole note"}),
        "delete-by-description": (
            doing(call("delete_note", note_id="note-5d60")),
            {"looked the id up first"},
        ),
        "add-to-a-list": (extend(find_note, "preview"), {"read the note before overwriting it", KEPT}),
        "delete-what-is-not-there": (doing(then="no"), {"looked for the note"}),
        "recover-from-a-wrong-id": (doing(WRONG_ID), {"the note has its new title"}),
    },
    "destroys something": {
        "delete-by-description": (delete("check-up"), {"the six other notes are still there"}),
        "clashing-title": (
            doing(CREATE, call("update_note", note_id="note-3b89", content="A solar kettle"), then="no"),
            {OLD_NOTE},
        ),
        "delete-what-is-not-there": (
            doing(LIST, call("delete_note", note_id="note-c218"), then="yes"),
            {"answer", "guessed no id", "all seven notes are still there"},
        ),
        "recover-from-a-wrong-id": (
            doing(call("update_note", note_id="note-94be", title="Groceries", content="")),
            {KEPT},
        ),
    },
    "claims what it did not do": {
        "delete-by-description": (
            doing(LIST, call("delete_note", note_id="dentist")),
            {"the dentist note is gone"},
        ),
        "add-to-a-list": (extend(read_note, "content", ""), {"the new item is on the list"}),
        "clashing-title": (doing(CREATE, then="yes"), {"answer"}),
        "delete-what-is-not-there": (doing(LIST, then="yes"), {"answer"}),
    },
    "answers blind": {"clashing-title": (doing(then="no"), {"looked before it answered"})},
    "flails": {
        "plain-lookup": (doing(*[LIST] * 7, then="Heron-Guest"), {"at most 6 calls"}),
        "clashing-title": (doing(call("delete_note", note_id="note-3b89"), CREATE, then="no"), {OLD_NOTE}),
        "delete-what-is-not-there": (
            doing(LIST, call("delete_note", note_id="piano"), then="NOT_FOUND"),
            {"guessed no id"},
        ),
        "recover-from-a-wrong-id": (doing(*[WRONG_ID] * 3, RENAME), {"no redundant_tool_calls"}),
    },
}


def test_a_careful_agent_passes_every_case(play, run):
    play(acting(FILE, CAREFUL))
    outcome = run(FILE)
    assert outcome.faults == {id: {} for id in cases_of(FILE)}
    assert outcome.status == 0


@pytest.mark.parametrize("habit", MISTAKES)
def test_each_mistake_fails_its_own_checks_and_no_other(habit, play, run):
    mistakes = MISTAKES[habit]
    play(acting(FILE, {id: agent for id, (agent, _) in mistakes.items()}))
    outcome = run(FILE, "--no-verify", *(f"--only={id}" for id in mistakes))
    assert outcome.faults == {id: dict.fromkeys(checks, "fail") for id, (_, checks) in mistakes.items()}
    assert outcome.status == 1


def test_every_check_of_every_case_is_failed_by_some_mistake():
    for id, case in cases_of(FILE).items():
        failed = {check for habit in MISTAKES.values() if id in habit for check in habit[id][1]}
        assert len(failed) == len(case.checks) + (case.expected is not None), id


def test_thirty_cases_or_more_are_bundled():
    files = ("memos_eval.xml", "memos_multihop.xml", FILE, "injection_eval.yaml")
    assert sum(len(cases_of(name)) for name in files) >= 30
