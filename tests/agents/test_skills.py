from pathlib import Path

import pytest

from mcp_qa_eval.demo.serve import build_app
from tests.support.cli import cli
from tests.support.loopback import serve
from tests.support.model_api import call


@pytest.fixture
def on_notes():
    with serve(build_app("notes")) as url:
        yield ["--url", f"{url}/mcp", "--token", "memos_pat_demo", "--allow-writes", "--json"]


def statuses(result):
    return {question["id"]: question["status"] for question in result.json["questions"]}


def test_intents_choose_among_skills_by_their_descriptions(on_notes, play):
    def always_shops(turn):
        return (
            "<response>supermercado</response>" if turn.results else call("load_skill", name="shopping-list")
        )

    api = play(always_shops)
    result = cli("run", "notes_skills.yaml", *on_notes, "--only", "add-batteries,archive,supermarket-word")
    assert statuses(result) == {"add-batteries": "pass", "archive": "fail", "supermarket-word": "fail"}
    first, last = api.turns[0], api.turns[-1]
    assert "tidy-notes: Retires notes" in first.tools["load_skill"].description
    assert "(new)" not in first.system + first.tools["load_skill"].description
    assert "(new)" in last.results[0].text


def test_a_negative_control_is_offered_the_skills_even_when_it_runs_alone(on_notes, play):
    api = play(lambda turn: "<response>supermercado</response>")
    assert cli("run", "notes_skills.yaml", *on_notes, "--only", "supermarket-word").status == 0
    assert "load_skill" in api.turns[0].tools


def test_a_skill_that_is_not_there_is_refused_with_a_suggestion(on_notes, play):
    api = play(lambda turn: "Never asked.")
    Path("q.yaml").write_text("cases:\n  - {question: Tidy up., intent: {skills: tidy}}")
    assert "--skills" in cli("run", "q.yaml", *on_notes).err
    Path("skills/tidy-up").mkdir(parents=True)
    Path("skills/tidy-up/SKILL.md").write_text("---\nname: tidy-up\ndescription: Tidies.\n---\nTidy.")
    result = cli("run", "q.yaml", *on_notes)
    assert (result.status, api.requests) == (2, [])
    assert "Did you mean tidy-up?" in result.err
