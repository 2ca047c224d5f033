import json
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.model_api import call

AGENT, JUDGE = "claude-sonnet-5-5", "claude-haiku-4-5"
CASES = """
target: notes
cases:
  - {id: club, question: When is the book club?, checks: [judge: It names a day.]}
  - {id: plain, question: Say ok., answer: ok}
"""

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def judging(play):
    Path("cases.yaml").write_text(CASES)

    def start(words="<reasoning>It says Wednesday.</reasoning><verdict>pass</verdict>"):
        def policy(turn):
            if "<rubric>" in turn.prompt:
                return words
            return "<response>ok</response>" if turn.results else call("list_notes", query="club")

        return play(policy)

    return start


def test_the_reasoning_is_logged_and_the_cost_is_counted_apart(judging, run):
    api = judging()
    outcome = run("cases.yaml", "--judge", JUDGE, "--json")
    [verdict] = outcome.trials[0].verdicts
    assert (outcome.status, verdict.reason) == (0, "It says Wednesday.")
    billed = {AGENT: 0, JUDGE: 0}
    for request in api.requests:
        billed[request.turn.model] += request.usage["output_tokens"]
    totals = outcome.json
    assert (totals["cost"]["output"], totals["judge_cost"]["output"]) == (billed[AGENT], billed[JUDGE])
    assert "judged its own" not in outcome.said


def test_a_model_that_judges_itself_is_warned_of_and_an_unreadable_verdict_is_an_error(judging, run):
    judging("Looks fine to me.")
    outcome = run("cases.yaml", "--judge", AGENT)
    assert f"{AGENT} judged its own answers" in outcome.said
    assert (outcome.status, outcome.faults["club"]) == (3, {"judge: It names a day.": "error"})


def test_a_rubric_needs_a_judge(judging):
    api = judging()
    outcome = cli("run", "cases.yaml")
    assert (outcome.status, api.requests) == (2, [])
    assert "--judge" in outcome.err


def test_a_run_is_exported_without_its_verdicts_labelled_and_calibrated(judging, run):
    api = judging()
    run("cases.yaml", "--judge", JUDGE, "--repeat", 2)
    [asked] = {turn.prompt for turn in api.turns if turn.model == JUDGE and turn.system}

    assert cli("calibrate", "mine.jsonl", "--export", "last", "--json").json["examples"] == 1
    exported = Path("mine.jsonl").read_text()
    assert json.loads(exported)["label"] is None
    assert "It says Wednesday" not in exported
    assert "pass" not in exported
    assert "has a label" in cli("calibrate", "mine.jsonl", "--judge", JUDGE).said

    labelled = exported.replace('"label": null', '"label": "fail"')
    Path("mine.jsonl").write_text(labelled)
    again = cli("calibrate", "mine.jsonl", "--export", "last")
    assert (again.status, Path("mine.jsonl").read_text()) == (2, labelled)

    api.requests.clear()
    calibrated = cli("calibrate", "mine.jsonl", "--judge", JUDGE, "--no-probes", "--json").json
    assert (calibrated["confusion"]["false_pass"], calibrated["model_labelled"]) == (1, 0)
    assert [turn.prompt for turn in api.turns] == [asked]


def test_a_case_with_no_rubric_is_exported_with_the_one_given(judging, run):
    judging()
    run("cases.yaml", "--only", "plain")
    refused = cli("calibrate", "mine.jsonl", "--export", "last")
    assert (refused.status, Path("mine.jsonl").exists()) == (2, False)
    assert "--rubric" in refused.err
    assert cli("calibrate", "mine.jsonl", "--export", "last", "--rubric", "It is polite.").status == 0
    assert json.loads(Path("mine.jsonl").read_text())["rubric"] == "It is polite."
