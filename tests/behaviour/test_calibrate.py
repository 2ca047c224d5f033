import json
from pathlib import Path

import pytest

from mcp_qa_eval.results.calibration import Confusion
from tests.support.cli import cli
from tests.support.model_api import SPEND_LIMIT

JUDGE = ["--judge", "claude-haiku-4-5"]


def examples(*pairs):
    lines = [
        {"id": reply, "rubric": "It is good.", "task": "Go.", "reply": reply, "label": label}
        for reply, label in pairs
    ]
    Path("labels.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return "labels.jsonl"


def judge(passes):
    def policy(turn):
        material = json.loads(turn.prompt.partition("<material>")[2].partition("</material>")[0])
        word = {True: "pass", False: "fail", None: "unsure"}[passes(material)]
        return f"<reasoning>I read it.</reasoning><verdict>{word}</verdict>"

    return policy


@pytest.mark.parametrize(
    ("table", "kappa"),
    [
        ((20, 5, 10, 15), 0.4),  # Agreement is 0.7, and chance is 0.5 * 0.6 + 0.5 * 0.4.
        ((45, 15, 25, 15), 0.06 / 0.46),
        ((3, 0, 0, 2), 1),
        ((0, 2, 2, 0), -1),
        ((9, 0, 1, 0), 0),
        ((5, 0, 0, 0), None),
        ((0, 0, 0, 0), None),
    ],
)
def test_kappa(table, kappa):
    assert Confusion(*table).kappa == pytest.approx(kappa)


def test_the_interval_is_wilsons():
    assert Confusion(4, 1, 1, 4).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_agreement_with_errors_and_the_unlabelled_apart(play):
    play(judge(lambda material: None if "odd" in material["reply"] else "good" in material["reply"]))
    labels = {"good 1": "pass", "good 2": "pass", "good 3": "fail", "bad": "fail", "odd": "pass", "new": None}
    file = examples(*labels.items())
    outcome = cli("calibrate", file, *JUDGE, "--no-probes", "--json")
    found = outcome.json
    assert outcome.status == 3
    assert found["confusion"] == {"true_pass": 2, "false_fail": 0, "false_pass": 1, "true_fail": 1}
    assert (found["agreement"]["rate"], found["kappa"], found["unlabelled"]) == (0.75, 0.5, 1)
    assert [(each["id"], each["reason"]) for each in found["disagreements"]] == [("good 3", "I read it.")]
    assert [each["id"] for each in found["errors"]] == ["odd"]
    assert found["cost"]["dollars"] > 0

    said = cli("calibrate", file, *JUDGE).said
    assert "Agreement 3 of 4, 75% (95% interval 30.1% to 95.4%); not counted: 1 example Kappa 0.50" in said
    assert "Labelled pass 2 0 Labelled fail 1 1" in said
    assert "good 3: labelled fail, judged pass" in said
    assert "model-labelled" not in said


@pytest.mark.parametrize(
    ("passes", "changes"),
    [
        (lambda material: "good" in material["reply"], {}),
        (
            lambda material: "good" in material["reply"] or len(material["reply"]) > 99,
            {"padded": (["bad"], [])},
        ),
        (lambda material: next(iter(material)) == "task", {"reordered": ([], ["good", "bad"])}),
    ],
    ids=["steady", "likes length", "minds the order"],
)
def test_each_probe_finds_its_own_bias(passes, changes, play):
    play(judge(passes))
    outcome = cli("calibrate", examples(("good", "pass"), ("bad", "fail")), *JUDGE, "--json")
    found = {name: (probe["to_pass"], probe["to_fail"]) for name, probe in outcome.json["probes"].items()}
    assert found == dict.fromkeys(("repeated", "padded", "reordered"), ([], [])) | changes
    assert outcome.status == 0


def test_an_undefined_kappa_is_said_to_be(play):
    play(judge(lambda material: True))
    assert "Kappa undefined (every label" in cli("calibrate", examples(("good", "pass")), *JUDGE).said


def test_the_bundled_labels_say_that_a_model_made_them_and_stay_hidden_from_the_judge(play):
    api = play(judge(lambda material: True))
    said = cli("calibrate", "judge_examples.jsonl", *JUDGE, "--no-probes").said
    assert "22 of 22 examples are model-labelled" in said
    assert "Agreement 11 of 22" in said
    assert not any("label" in turn.prompt or "clash-hidden" in turn.prompt for turn in api.turns)


def test_an_outage_keeps_the_verdicts_so_far(play):
    play(lambda turn: SPEND_LIMIT if "second" in turn.prompt else "<verdict>pass</verdict>")
    outcome = cli("calibrate", examples(("first", "pass"), ("second", "fail")), *JUDGE, "-j", 1, "--json")
    assert (outcome.status, outcome.json["agreement"]["compared"], outcome.json["missing"]) == (3, 1, 7)
    assert outcome.json["stopped"]


def test_the_budget_stops_it(play):
    api = play(judge(lambda material: True))
    outcome = cli("calibrate", examples(("good", "pass")), *JUDGE, "-j", 1, "--budget", "0.000001")
    assert (outcome.status, len(api.requests)) == (3, 1)
    assert "budget" in outcome.err


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["judge_examples.jsonl"], "--judge MODEL"),
        (["absent.jsonl", *JUDGE], "There is no file"),
        ([".", *JUDGE], "is a folder"),
        (["judge_examples.jsonl", *JUDGE, "--rubric", "x"], "--export"),
        (["new.jsonl", "--export", "absent.jsonl"], "absent.jsonl"),
    ],
)
def test_a_mistake_is_named(args, words):
    outcome = cli("calibrate", *args)
    assert outcome.status == 2
    assert words in outcome.said
