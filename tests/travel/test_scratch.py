"""A variable that holds `{scratch}` has another value at each start."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.model_api import call
from tests.support.scene import CONFIG, LOCK, statuses, trial

OWNER = {"id": "owner", "question": "Give the owner of {{REPO}}", "answer": "Amara"}
PATH = {"id": "file", "question": "Give the file of {{REPO}}", "answer": "{{REPO}}/a.txt"}


def stats(turn):
    if not turn.results:
        return call("stat", path=turn.prompt.split()[-1])
    return f"<response>{turn.results[0].data[turn.prompt.split()[2]]}</response>"


@pytest.fixture
def folder(scene):
    command = [sys.executable, "-S", str(Path(__file__).with_name("folder_server.py")), "{scratch}"]
    table = f'command = {json.dumps(command)}\nthrowaway = true\nvars = {{REPO = "{{scratch}}/repo"}}'
    CONFIG.write_text(f'target = "mine"\n[targets.mine]\n{table}')
    Path("owner.txt").write_text("Amara")
    scene.policy = stats
    scene.ask(OWNER, PATH)
    return scene


def test_each_trial_is_asked_and_graded_for_its_own_start(folder):
    folder.ask(PATH | {"writes": True})
    ran = folder.run("--repeat", "2")
    first, second = ran.json["questions"][0]["trials"]
    assert statuses(ran) == ["pass"]
    assert first["expected"] == first["answer"] != second["answer"] == second["expected"]
    assert statuses(cli("report", "--json", "--match", "loose")) == ["pass"]
    shown = cli("report", "--question", "file").said
    assert all(f"Expected {each['answer']}" in shown for each in (first, second))
    resumed = folder.run("--repeat", "3", "--resume", "last")
    assert (resumed.status, resumed.json["passed"]) == (0, 3)


def test_a_lock_holds_at_another_start_and_still_sees_a_change(folder):
    assert folder.run("--pin").status == 0
    assert "mcp-qa-eval-" not in LOCK.read_text()
    assert statuses(folder.verify()) == ["holds", "holds"]
    Path("owner.txt").write_text("Bruno")
    owner = folder.verify().json["questions"][0]
    assert (owner["status"], owner["derived"]) == ("stale", "Bruno")


def test_a_trial_is_replayed_at_another_start_until_its_results_change(folder):
    folder.run()
    for _ in range(2):
        again = folder.run("--replay", "last")
        assert (again.json["reused"], again.json["passed"]) == (2, 2)
    Path("owner.txt").write_text("Bruno")
    changed = folder.run("--replay", "last")
    assert (changed.json["reused"], trial(changed)["answer"]) == (0, "Bruno")


def test_runs_at_two_starts_ask_the_same_questions(folder):
    folder.ask({key: PATH[key] for key in ("question", "answer")})
    folder.run("--log", "a.jsonl")
    cli("report", "--save-baseline", "base.json")
    assert folder.run("--log", "b.jsonl", "--baseline", "base.json").status == 0
    compared = cli("compare", "a.jsonl", "b.jsonl", "--json")
    assert (compared.status, compared.json["warnings"]) == (0, [])
