from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.model_api import call
from tests.support.scene import case, failure, in_turn, statuses

TWO = {"cities": [{"name": "Lagos"}, {"name": "Oslo"}]}
FIRST = "found.cities[0].name"


@pytest.fixture
def scene(scene):
    scene.serve(TWO)
    scene.ask(case(derive=FIRST))
    return scene


def reason(outcome):
    return outcome.json["questions"][0]["reason"]


@pytest.mark.parametrize(
    "result", [{"cities": []}, {"towns": TWO["cities"]}, {"cities": [{"title": "Lagos"}]}]
)
def test_a_value_out_of_reach_is_a_failure_that_costs_nothing(scene, result):
    scene.serve(result)
    verified, done = scene.verify(), scene.run("-o", "r.xml", "--min-score", "0")
    assert (verified.status, statuses(verified)) == (done.status, statuses(done)) == (1, ["broken"])
    assert (done.json["broken"], scene.api.requests) == (1, [])
    assert 'fetch {"id": "1"}' in reason(verified)
    assert reason(verified).endswith("Either the server or the proof changed.")
    assert ElementTree.parse("r.xml").find(".//failure").get("type") == "broken"


@pytest.mark.parametrize("kept_by", ["lock", "log", "baseline"])
def test_it_shows_what_changed(scene, kept_by):
    scene.run(*["--pin"] * (kept_by == "lock"), "--log", "run.jsonl")
    if kept_by == "baseline":
        cli("report", "--save-baseline", "b.json")
        scene.configure('baseline = "b.json"')
    if kept_by != "log":
        Path("run.jsonl").unlink()
    scene.serve({"cities": []})
    assert reason(scene.verify()).startswith('fetch {"id": "1"} gave 2 cities, now 0.')


def test_a_lock_names_the_field_that_is_gone(scene):
    scene.run("--pin")
    scene.serve({"cities": [{"title": "Lagos"}, {"title": "Oslo"}]})
    assert "in fetch, cities[0].name is gone" in reason(scene.verify())


@pytest.mark.parametrize(
    ("throwaway", "result", "status"),
    [
        (True, {"cities": []}, "broken"),
        (False, {"cities": []}, "unproven"),
        (True, {"cities": [], "a": TWO}, "unproven"),
    ],
)
def test_a_locked_answer_that_vanished_with_its_list(scene, throwaway, result, status):
    scene.configure(throwaway=throwaway)
    scene.ask(case())
    scene.run("--pin")
    scene.serve(result)
    assert statuses(scene.verify()) == [status]


def test_a_shared_prefix_makes_no_tool_the_one_that_was_meant(scene):
    scene.ask(case(proof=[{"call": "git_log", "as": "found"}, {"derive": "found"}]))
    scene.serve("", [tool("git_show"), tool("git_history")])
    assert "Did you mean" not in reason(scene.verify())


def test_a_locked_tool_that_is_gone_can_be_pinned_again(scene):
    scene.ask(case())
    scene.run("--pin")
    scene.server.reset([tool("fetch_it", id="string")], {"fetch_it": TWO})
    verified = scene.verify()
    assert (verified.status, statuses(verified)) == (1, ["broken"])
    assert "Did you mean fetch_it?" in reason(verified)
    scene.policy = lambda turn: "<response>Lagos</response>" if turn.results else call("fetch_it", id="1")
    assert scene.run("--pin").status == 0
    assert statuses(scene.verify()) == ["holds"]


@pytest.mark.parametrize("derive", [FIRST, None], ids=["proof", "lock"])
@pytest.mark.parametrize(
    ("throwaway", "result", "expected"),
    [
        (True, lambda: failure("'NoneType' has no len()"), (1, "broken")),
        (True, lambda: failure("Upstream gave HTTP 503"), (3, "error")),
        (True, lambda: in_turn(failure("Oops"), failure("Oops"), TWO), (0, "holds")),
        (False, lambda: failure("'NoneType' has no len()"), (3, "error")),
    ],
)
def test_a_failed_call_is_broken_only_if_it_lasts_on_a_throwaway(scene, derive, throwaway, result, expected):
    scene.configure(throwaway=throwaway)
    scene.ask(case(derive=derive))
    if not derive:
        scene.run("--pin")
    scene.serve(result())
    verified = scene.verify()
    assert (verified.status, *statuses(verified)) == expected


def test_a_broken_call_is_no_outage_when_a_model_makes_it_too(scene):
    scene.configure(throwaway=True)
    scene.ask(case())
    scene.run("--pin")
    scene.ask(case(), case(id="other", question="Name the city with id 1"))
    scene.serve(failure("'NoneType' has no len()"))
    done = scene.run()
    assert (done.status, statuses(done)) == (1, ["broken", "fail"])


@pytest.mark.parametrize("throwaway", [True, False])
def test_on_a_throwaway_stale_data_is_no_excuse(scene, throwaway):
    scene.configure(throwaway=throwaway)
    scene.serve({"cities": [{"name": "Oslo"}]})
    verified = scene.verify()
    assert statuses(verified) == ["stale"]
    assert ("Either the server or the proof changed" in reason(verified)) == throwaway
