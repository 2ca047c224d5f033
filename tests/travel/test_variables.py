import json
from pathlib import Path

import pytest

from mcp_qa_eval.core.question import Match, Question
from mcp_qa_eval.core.variables import fill
from tests.mcp_server.calling import served
from tests.support.cli import cli
from tests.support.scene import FILE, LOCK, case, statuses, trial

CITIES = {"1": "Lagos", "2": "Paris", "one": "Lagos", "two": "Paris"}
LAGOS, PARIS = ("--var", "ID=1", "--var", "CITY=Lagos"), ("--var", "ID=2", "--var", "CITY=Paris")
SECRET = "s3cr3t-Token-0451"


def travelling(**fields):
    return case("{{CITY}}", "{{ID}}", **fields) | {"id": "city"}


@pytest.fixture
def atlas(scene):
    scene.serve(lambda id: {"city": CITIES.get(id, "Nowhere")})
    scene.policy = lambda turn: (
        f"<response>{turn.results[0].data['city']}</response>" if turn.results else scene.looks_once(turn)
    )
    scene.ask(travelling(derive="found.city"))
    return scene


def test_a_flag_wins_over_the_target_and_the_log_keeps_the_names(atlas):
    atlas.configure(**{"vars.ID": "1", "vars.CITY": "Paris"})
    ran = atlas.run("--var", "ID=2", "--log", "a.jsonl")
    [asked] = ran.json["questions"]
    assert (asked["question"], asked["expected"], asked["status"]) == ("Which city has id 2", "Paris", "pass")
    [logged] = json.loads(Path("a.jsonl").read_text().splitlines()[0])["questions"]
    assert (logged["prompt"], logged["expected"]) == ("Which city has id {{ID}}", "{{CITY}}")


@pytest.mark.parametrize(
    "fields",
    [
        {"question": "Which city has id {{X}}"},
        {"answer": "{{X}}"},
        {"answer": "Port {{X}}"},
        {"proof": [{"call": "fetch", "as": "found", "arguments": {"id": "{{X}}"}}, {"derive": "found"}]},
        {"answer": None, "script": [{"call": "fetch", "arguments": {"id": ["{{X}}"]}}]},
        {"checks": [{"reply_contains": "{{X}}"}]},
    ],
    ids=str,
)
def test_validate_says_which_flag_is_missing(scene, fields):
    scene.ask(case(**fields))
    without, given = (cli("validate", FILE, "--json", *flags).json for flags in ((), ("--var", "X=1")))
    assert "--var X=VALUE" in without["problems"][0]["message"]
    assert not without["questions"][0]["scorable"]
    assert (given["problems"], given["questions"][0]["scorable"]) == ([], True)


def test_validate_reads_the_config_only_for_a_file_with_names(atlas):
    atlas.configure(**{"vars.ID": "1", "vars.CITY": "Lagos"})
    assert cli("validate", FILE, "--json").json["problems"] == []
    atlas.configure("not toml")
    atlas.ask(case())
    assert cli("validate", FILE).status == 0


def test_nothing_comes_from_the_environment(atlas, monkeypatch):
    atlas.ask(case(), travelling(derive="found.city"))
    Path(".env").write_text("CITY=Lagos\n")
    monkeypatch.setenv("ID", "1")
    monkeypatch.setenv("MCP_QA_EVAL_VAR", "ID=1")
    ran = atlas.run()
    assert statuses(ran) == ["pass", "unscorable"]
    assert "--var ID=VALUE --var CITY=VALUE" in ran.json["questions"][1]["unscorable"]
    verified = atlas.verify()
    assert statuses(verified) == ["unproven", "unproven"]
    assert "--var ID=VALUE" in verified.json["questions"][1]["reason"]


@pytest.mark.parametrize(("value", "why"), [("", "is empty"), ("many", "is not a number")])
def test_an_answer_that_its_value_spoils_is_unscorable(scene, value, why):
    scene.ask(case("{{N}}", match="number"))
    refused = scene.run("--var", f"N={value}")
    assert refused.status == 2
    assert why in refused.said


def test_a_value_is_filled_once_and_is_no_pattern():
    question = Question(file="q", id="1", prompt="{{A}} {{B}}", expected="{{B}}+", match=Match(kind="regex"))
    variables = {"A": "{{B}}", "B": "a.b"}
    asked = fill(fill(question, variables), variables)
    assert (asked.prompt, asked.expected, asked.identity) == ("{{B}} a.b", r"a\.b+", question.identity)


def test_scripts_and_checks_are_filled(atlas):
    proof = travelling(derive="found.city")["proof"]
    checks = [
        {"state": {"proof": proof, "expected": "{{CITY}}"}},
        {"called": {"tool": "fetch", "include": {"id": "{{ID}}"}}},
    ]
    script = [{"call": "fetch", "arguments": {"id": "{{ID}}"}, "result": {"city": "{{CITY}}"}}]
    atlas.ask(travelling(checks=checks), case(None, script=script))
    assert statuses(atlas.run(*PARIS)) == ["pass", "pass"]


def test_a_secret_reaches_no_model_and_no_log(atlas):
    atlas.ask(case(), travelling())
    ran = atlas.run("--token", SECRET, "--var", f"ID={SECRET}", "--var", "CITY=Lagos", "--log", "a.jsonl")
    assert statuses(ran) == ["pass", "unscorable"]
    assert {turn.prompt for turn in atlas.api.turns} == {"Which city has id 1"}
    assert SECRET not in ran.said + Path("a.jsonl").read_text()


def test_report_regrades_by_the_logged_values(atlas):
    atlas.ask(travelling())
    ran = atlas.run("--var", "ID=1", "--var", "CITY=lagos")
    assert "“lagos”" in trial(ran)["reason"]
    assert statuses(cli("report", "--json", "--match", "loose")) == ["pass"]
    atlas.ask(travelling(match="ignore-case"))
    assert statuses(cli("report", "--json")) == ["pass"]
    atlas.ask(travelling() | {"answer": "{{TOWN}}"})
    assert cli("report", "--json").json["questions"][0]["expected"] == "lagos"


def test_other_values_are_another_run(atlas):
    atlas.run(*LAGOS, "--log", "a.jsonl")
    refused = atlas.run(*PARIS, "--resume", "a.jsonl")
    assert (refused.status, "--var" in refused.said) == (2, True)
    assert trial(atlas.run(*LAGOS, "--var", "OTHER=1", "--replay", "a.jsonl"))["reused"]
    assert trial(atlas.run(*PARIS, "--replay", "a.jsonl"))["answer"] == "Paris"
    assert "variables differ too: ID, CITY" in cli("compare", "a.jsonl", "last").said
    for number, flags in enumerate((LAGOS, PARIS), 1):
        atlas.run(*flags, "--repeat", "2", "--shard", f"{number}/2", "--log", f"{number}.jsonl")
    assert "differ in --var" in cli("report", "1.jsonl", "2.jsonl").said


def test_update_keeps_a_name(atlas):
    before = FILE.read_text()
    verified = atlas.verify("--var", "ID=2", "--var", "CITY=Lagos", "--update", "--yes")
    assert (statuses(verified), FILE.read_text()) == (["stale"], before)
    assert "Not updated" in verified.said


def test_a_lock_serves_for_other_values(atlas):
    atlas.ask(travelling())
    atlas.run("--pin", "--var", "ID=one", "--var", "CITY=Lagos")
    assert "Lagos" not in LOCK.read_text()
    assert statuses(atlas.verify("--var", "ID=two", "--var", "CITY=Paris")) == ["holds"]
    [wrong] = atlas.verify("--var", "ID=two", "--var", "CITY=Lagos").json["questions"]
    assert (wrong["status"], wrong["derived"]) == ("stale", "Paris")


def test_a_lock_that_cannot_follow_a_value_proves_nothing_for_another(atlas):
    atlas.ask(case("Lagos", "{{ID}}"))
    atlas.run("--pin", "--var", "ID=1")
    assert statuses(atlas.verify("--var", "ID=1")) == ["holds"]
    [other] = atlas.verify("--var", "ID=2").json["questions"]
    assert (other["status"], other["reason"]) == ("unproven", "it was pinned with another value of {{ID}}")


def test_audit_judges_the_filled_question(atlas):
    audited = atlas.command("audit", FILE, "--json", "--no-model", "--var", "ID=Rome", "--var", "CITY=Rome")
    assert {"answer-in-question", "stale-answer"} <= {each["rule"] for each in audited.json["findings"]}


@pytest.mark.anyio
async def test_our_server_fills_from_the_config(atlas):
    atlas.configure(**{"vars.ID": "2", "vars.CITY": "Paris"})
    async with served() as caller:
        assert (await caller.ask("validate_questions", files=[str(FILE)]))["unscorable"] == 0
        assert (await caller.ask("run_questions", files=[str(FILE)]))["passed"] == 1
