from pathlib import Path

import pytest

from tests.behaviour.agents import cases_of

FILE = "notes_script.yaml"

pytestmark = pytest.mark.usefixtures("in_process")


def test_the_bundled_set_passes_with_no_model_and_covers_every_layer(run):
    outcome = run(FILE)
    assert outcome.faults == {id: {} for id in cases_of(FILE)}
    assert outcome.status == 0
    assert "No model took part" in outcome.said
    layers = {"boundary", "contradiction", "state", "approval", "recovery", "side-effects"}
    assert {case.layer for case in cases_of(FILE).values()} == layers


def test_it_catches_a_server_that_ignores_a_refusal_or_writes_before_it_checks(run, monkeypatch):
    from mcp_qa_eval.demo.notes import Notebook

    check = Notebook.check_title_is_free

    def write_first(book, title, *, own_id=None):
        if own_id:
            book.notes[own_id] = book.notes[own_id] | {"content": "Overwritten"}
        check(book, title, own_id=own_id)

    monkeypatch.setattr(Notebook, "check_title_is_free", write_first)
    monkeypatch.setattr("mcp_qa_eval.demo.toolset._shows_forms", lambda capabilities: False)
    only = ("deletion-accepted", "deletion-declined", "bad-input-changes-nothing")
    assert run(FILE, *(f"--only={id}" for id in only)).faults == {
        "deletion-accepted": {"call 1: delete_note": "fail"},
        "deletion-declined": {"call 2: delete_note": "fail"},
        "bad-input-changes-nothing": {"call 7: list_notes": "fail"},
    }


def test_a_script_stops_at_its_first_surprise_and_a_broken_expression_is_an_error(run):
    Path("cases.yaml").write_text("""
target: notes
cases:
  - id: surprised
    question: Read one note, then the list.
    script: [{call: get_note, arguments: {note_id: nothing}}, call: list_notes]
  - id: broken
    question: Measure a number.
    script: [{call: list_notes, expect: "length(result.total) == `1`"}, call: list_notes]
""")
    outcome = run("cases.yaml")
    assert [(each.outcome, len(each.trial.steps)) for each in outcome.trials] == [("fail", 1), ("error", 1)]
    assert outcome.status == 3
