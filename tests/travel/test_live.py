from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.model_api import call
from tests.support.scene import FILE, case, failure, statuses, trial

LIVE = case(None, derive="found", live=True)
GONE = failure("No such entry.")


def moves(scene, *, to, reply):
    """The data is Lagos until the model has read it."""
    data = ["Lagos"]
    scene.serve(lambda id: data[-1])

    def policy(turn):
        if not turn.results:
            return call("fetch", id="2")
        data.append(to)
        return f"<response>{reply}</response>"

    scene.policy = policy
    scene.ask(LIVE)


@pytest.mark.parametrize(
    ("after", "reply", "outcome", "expected"),
    [
        ("Paris", "Lagos", "pass", "Lagos"),
        ("Paris", "Paris", "pass", "Paris"),
        ("Paris", "Rome", "error", "Lagos"),
        ("Lagos", "Rome", "fail", "Lagos"),
        ("", "Lagos", "pass", "Lagos"),
        ("", "Rome", "error", "Lagos"),
    ],
)
def test_either_value_passes_and_only_a_steady_one_fails(scene, after, reply, outcome, expected):
    moves(scene, to=after, reply=reply)
    for result in (scene.run(), cli("report", "--json", "--match", "loose")):
        assert (trial(result)["outcome"], result.json["questions"][0]["expected"]) == (outcome, expected)


def test_blame_and_a_new_matcher_see_the_live_value(scene):
    moves(scene, to="Lagos", reply="lagos")
    assert "differs from “Lagos” only in form" in trial(scene.run())["reason"]
    scene.ask(LIVE | {"match": "ignore-case"})
    assert statuses(cli("report", "--json")) == ["pass"]


@pytest.mark.parametrize("result", [GONE, ""])
def test_no_model_is_asked_when_the_proof_gives_nothing(scene, result):
    scene.serve(result)
    scene.ask(LIVE)
    ran = scene.run()
    assert (ran.status, trial(ran)["cause"], scene.api.turns) == (3, "proof_error", [])
    assert statuses(scene.verify()) == ["error"]


def test_it_needs_no_model_and_is_never_replayed(scene):
    scene.ask(LIVE)
    [verified] = scene.verify().json["questions"]
    assert (verified["status"], verified["derived"]) == ("holds", "Lagos")
    assert statuses(scene.run("--no-model")) == ["pass"]
    scene.say("<response>Lagos</response>")
    scene.run()
    assert not trial(scene.run("--replay", "last"))["reused"]


def test_xml_marks_it_with_an_attribute():
    proof = '<proof><call tool="fetch" as="found"/><derive>found</derive></proof>'
    pair = f'<qa_pair live="true" match="number"><question>How many?</question>{proof}</qa_pair>'
    Path("q.xml").write_text(f"<evaluation>{pair}</evaluation>")
    validated = cli("validate", "q.xml", "--json").json
    assert (validated["problems"], validated["questions"][0]["live"]) == ([], True)


@pytest.mark.parametrize(
    ("fields", "fix"),
    [
        (LIVE | {"answer": "Lagos"}, "Remove the answer, or live"),
        (case(None, live=True), "has no proof"),
        (LIVE | {"match": "regex"}, "Use another matcher"),
        (LIVE | {"script": [{"call": "fetch"}]}, "has a script"),
        (LIVE | {"live": False}, "set live to true"),
    ],
)
def test_a_mistake_names_its_fix(scene, fields, fix):
    scene.ask(fields)
    refused = cli("validate", FILE)
    assert (refused.status, fix in refused.said) == (2, True)
