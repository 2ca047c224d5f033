"""What can be done with a log: regrade, replay, gate on it, compare, and merge shards."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, cli
from tests.support.model_api import call
from tests.support.quiz import CAPITALS, looks_it_up, stock, write_quiz


def run(atlas, *flags):
    return cli("run", "quiz.xml", "--url", atlas.url, "--json", *flags)


@pytest.fixture
def api(play):
    write_quiz()
    return play(looks_it_up)


def test_report_gives_what_the_run_gave(atlas, api):
    write_quiz(answers=CAPITALS | {"Japan": "Kyoto"})
    ran, reported = run(atlas), cli("report", "last", "--json")
    assert (reported.status, reported.json) == (1, ran.json)


def test_report_does_not_parse_a_question_file_that_is_unchanged(atlas, api, monkeypatch):
    run(atlas)
    monkeypatch.setattr("mcp_qa_eval.commands.report.read_file", lambda path: pytest.fail("it was parsed"))
    assert cli("report", "last").status == 0


def test_an_older_log_is_moved_aside(atlas, api):
    run(atlas, "--log", "run.jsonl")
    first = Path("run.jsonl").read_bytes()
    run(atlas, "--log", "run.jsonl")
    run(atlas, "--log", "run.jsonl")
    assert Path("run.jsonl.1").read_bytes() == first
    assert len({path.read_bytes() for path in Path().glob("run.jsonl*")}) == 3


def test_report_regrades_by_todays_answers_and_matcher_with_no_model(atlas, api):
    write_quiz(answers={"Peru": "LIMA", "Japan": "Kyoto"})
    assert run(atlas).json["passed"] == 0
    api.requests.clear()
    assert cli("report", "last", "--match", "ignore-case", "--json").json["passed"] == 1
    write_quiz(answers={"Kenya": "Nairobi", "Peru": "Lima", "Japan": "Tokyo"})
    regraded = cli("report", "last", "--json")
    assert (regraded.status, regraded.json["passed"], api.requests) == (0, 2, [])
    assert "2 trials went from fail to pass" in regraded.json["notes"][0]
    assert cli("report", "last", "--as-recorded", "--json").json["passed"] == 0
    Path("quiz.xml").unlink()
    assert cli("report", "last", "--json").json["passed"] == 0


def test_replay_asks_the_model_only_where_a_result_changed(atlas, api):
    run(atlas, "--log", "run.jsonl")
    stock(atlas, CAPITALS | {"Japan": "Kyoto"})
    api.requests.clear()
    document = run(atlas, "--replay", "run.jsonl", "--log", "run.jsonl").json
    assert (document["reused"], document["passed"], document["failed"]) == (3, 3, 1)
    assert {turn.prompt for turn in api.turns} == {"Capital of Japan"}
    assert "reused" in cli("report", "last").out


def test_replay_grades_a_reused_trial_by_the_new_answer(atlas, api):
    run(atlas)
    write_quiz(answers={"Japan": "Kyoto"})
    document = run(atlas, "--replay", "last").json
    assert (document["reused"], document["failed"]) == (1, 1)


@pytest.mark.parametrize(
    "flags", [("-m", "claude-opus-5-5"), ("--effort", "max"), ("--describe", "words.json")]
)
def test_replay_reuses_nothing_once_the_model_would_see_or_be_something_else(atlas, api, flags):
    Path("words.json").write_text('{"capital": {"description": "Other words."}}')
    run(atlas)
    result = run(atlas, "--replay", "last", *flags)
    assert (result.json["reused"], result.json["passed"]) == (0, 4)
    assert "can be reused" in result.err


def test_replay_never_repeats_a_write(atlas, play):
    write_quiz(answers={"Peru": "Lima"})
    play(lambda turn: "<response>Lima</response>" if turn.results else call("rename", city="Lima"))
    run(atlas, "--allow-tool", "rename")
    play(lambda turn: "<response>Lima</response>")
    assert run(atlas, "--allow-tool", "rename", "--replay", "last").json["reused"] == 0
    assert len(atlas.calls) == 1


def test_gates_decide_instead_of_a_wrong_answer(atlas, api):
    run(atlas, "--log", "good.jsonl")
    assert cli("report", "good.jsonl", "--save-baseline", "base.json").status == 0
    stock(atlas, CAPITALS | {"Japan": "Kyoto"})
    assert run(atlas, "--min-score", "75%").status == 0
    assert cli("report", "last").status == 0
    assert cli("report", "last", "--min-score", "0.76").status == 1
    assert run(atlas, "--baseline", "base.json").status == 1
    assert run(atlas, "--baseline", "good.jsonl", "--max-drop", "25%").status == 0
    compared = cli("compare", "good.jsonl", "last", "--json")
    assert (compared.status, compared.json["difference"], compared.json["p_value"]) == (0, -0.25, 1)


def test_a_run_with_no_model_is_never_a_baseline(atlas, api):
    write_quiz(proofs=True)
    run(atlas, "--no-model")
    assert run(atlas, "--baseline", "last").status == 2
    assert cli("report", "last", "--save-baseline", "base.json").status == 2
    assert not Path("base.json").exists()


@pytest.mark.parametrize("content", [None, "", "not json\n", '{"type":"header","format":2}\n'])
def test_a_missing_damaged_or_newer_run_is_named_wherever_it_is_given(atlas, api, content):
    if content is not None:
        Path("bad.jsonl").write_text(content)
    results = [cli("report", "bad.jsonl"), cli("compare", "bad.jsonl", "bad.jsonl")]
    results += [run(atlas, flag, "bad.jsonl") for flag in ("--resume", "--replay", "--baseline")]
    assert [(result.status, "bad.jsonl" in result.err) for result in results] == [(2, True)] * 5


def timeless(document):
    if isinstance(document, dict):
        return {
            key: timeless(value)
            for key, value in document.items()
            if not ("seconds" in key or key in ("log", "started"))
        }
    return [timeless(item) for item in document] if isinstance(document, list) else document


def test_four_shards_as_real_processes_merge_into_the_result_of_one_run(atlas, api):
    write_quiz(answers={"Peru": "Lima", "Japan": "Kyoto", "Kenya": "Nairobi"})
    command = [*COMMAND, "run", "quiz.xml", "--url", atlas.url, "--repeat", "3", "--json"]
    processes = [
        subprocess.Popen([*command, "--shard", f"{n}/4", "--log", f"logs/{n}.jsonl"], stdout=subprocess.PIPE)
        for n in range(1, 5)
    ]
    assert [json.loads(process.communicate()[0])["planned"] for process in processes] == [3, 2, 2, 2]
    merged = cli("report", *(f"logs/{n}.jsonl" for n in (3, 1, 4, 2)), "--json")
    whole = run(atlas, "--repeat", 3)
    assert merged.status == whole.status
    assert timeless(merged.json) == timeless(whole.json)
    assert timeless(cli("report", "logs", "--json").json) == timeless(whole.json)


def test_shards_that_do_not_add_up_are_refused_by_cause(atlas, api):
    run(atlas, "--shard", "1/2", "--log", "one.jsonl")
    run(atlas, "--shard", "2/2", "--log", "two.jsonl")
    run(atlas, "--shard", "2/2", "--log", "other.jsonl", "-m", "claude-opus-5-5")
    run(atlas, "--log", "whole.jsonl")
    for logs, cause in [
        (["one"], "Missing shard 2/2"),
        (["one", "two", "two"], "repeated"),
        (["one", "other"], "another run"),
        (["one", "two", "whole"], "not a shard"),
    ]:
        result = cli("report", *(f"{name}.jsonl" for name in logs))
        assert result.status == 2
        assert cause in result.err
