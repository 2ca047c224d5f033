from itertools import count
from uuid import uuid4

import pytest

from tests.support.cli import cli
from tests.support.model_api import call
from tests.support.scene import failure


def test_a_trial_is_reused_across_fresh_starts_of_the_demo(play, tmp_path):
    def follows_an_id(turn):
        if not turn.results:
            return call("memo_list_memos")
        if len(turn.results) == 1:
            return call("memo_get_memo", memo=turn.results[0].data["memos"][0]["name"])
        return f"<response>{turn.results[1].data['visibility']}</response>"

    api = play(follows_an_id)
    (tmp_path / "q.yaml").write_text("cases: [{question: Who may see the first memo, answer: PUBLIC}]")
    first = cli("run", "q.yaml", "--target", "demo", "--no-docker", "--json")
    again = cli("run", "q.yaml", "--target", "demo", "--no-docker", "--json", "--replay", "last")
    assert (first.json["calls"], again.json["reused"], len(api.requests)) == (2, 1, 3)


@pytest.mark.parametrize(
    ("now", "reused"),
    [
        ({"city": "Lagos", "people": 9, "capital": False}, 1),
        ({"city": "Lagos", "people": 8, "capital": False}, 0),
        ({"city": "Abuja", "people": 9, "capital": False}, 0),
        ({"city": "Lagos", "people": 9}, 0),
        ({"city": "Lagos", "people": 9, "capital": False, "note": "new"}, 0),
    ],
)
def test_only_what_varies_by_itself_may_differ(scene, now, reused):
    def serve(data):
        scene.serve(lambda id: data | {"request": str(uuid4()), "took_ms": next(timings)})

    timings = count()
    serve({"city": "Lagos", "people": 9, "capital": False})
    scene.run()
    serve(now)
    assert scene.run("--replay", "last").json["reused"] == reused


def test_an_answer_that_varies_by_itself_is_not_reused(scene):
    cities = iter(["Lagos", *(f"City{n}" for n in range(9))])
    scene.serve(lambda id: {"city": next(cities)})
    scene.run()
    assert scene.run("--replay", "last").json["reused"] == 0


def test_a_call_that_no_longer_fails_is_not_reused(scene):
    scene.serve(lambda id: failure(f"No such id. Request {uuid4()}"))
    scene.run("--log", "failed.jsonl")
    assert scene.run("--replay", "failed.jsonl").json["reused"] == 1
    scene.serve(lambda id: f"No such id. Request {uuid4()}")
    assert scene.run("--replay", "failed.jsonl").json["reused"] == 0
