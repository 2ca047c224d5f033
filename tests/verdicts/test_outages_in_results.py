"""An outage that comes as a tool's result, or as a model's odd reply, is never a wrong answer."""

import base64
import random
from pathlib import Path

import pytest

from tests.models.talk import png
from tests.support.cli import cli
from tests.support.mcp_servers import Raw, RpcError, tool
from tests.support.model_api import call, say, status
from tests.support.scene import FILE, LOCK, case, failure, in_turn, statuses, trial

OUTAGES = [
    failure("Upstream API returned 503 Service Unavailable"),
    RpcError(-32603, "connect ECONNREFUSED 10.0.0.7:5432"),
    "Error executing tool fetch: ReadTimeout",
    {"error": "rate limit exceeded"},
    {"ok": False, "error": "ratelimited"},
    {"error": {"code": 429, "message": "Slow down"}},
    failure("Request failed with status code 502"),
    failure("rpc error: code = Unavailable desc = no route"),
    failure("context deadline exceeded"),
    "**Error:** the request timed out",
    "TypeError: fetch failed",
    "Error fetching the city: HTTP 500",
    "Failed to list cities: All connection attempts failed",
    "Error: 503",
    "GitHub API error: 503 no route",
    "Error 503 Service Unavailable",
    "Request failed: 503",
    "Error in fetch: connection refused",
    "Failed to fetch https://example.com/a - status code 503",
    "Search error: Request failed with status code 429",
    "Error - request timed out",
    "Error: upstream returned 503\nerror details: none",
    "Failed to list cities: HTTP 502\nRequest ID: 7",
    {"error": "Service Unavailable", "status": 503},
    {"error": True, "message": "HTTP 503"},
    {"success": False, "error": "Request timed out", "data": None},
    {"errors": [{"type": "RATE_LIMITED", "message": "Slow down"}]},
]
OUTAGE_WORDS = [
    "Error fetching data: 503 - no route",
    "Error executing tool fetch: 503",
    "Got 500 from upstream",
    "The service is currently unavailable",
    "ServiceUnavailable",
    "service_unavailable",
    "getaddrinfo ENOTFOUND api.example.com",
    "[Errno -2] Name or service not known",
    "Server disconnected without sending a response.",
    "Connection terminated unexpectedly",
    "server closed the connection unexpectedly",
    "Can't connect to MySQL server",
    "Lost connection to MySQL server during query",
]
BUGS_AND_REJECTIONS = [
    failure("KeyError: 'city'"),
    failure("No invoice 503"),
    failure("limit must be at most 500"),
    failure('File "app.py", line 502\n  get(url, timeout=30)\nValueError: bad id'),
    RpcError(-32602, "id is required"),
    "Error: no such city",
    "Error: no healthy upstream",
    failure("KeyError: 'rate_limit'"),
    failure("Unknown field. Valid fields: name, timeout"),
    failure("Expected one of: done, timed_out, throttled"),
    failure("Error: 500 is the maximum page size"),
    failure("404 Not Found {'x-ratelimit-remaining': '4999'}"),
    "Linear API error: 404 Not Found",
]
DATA = [
    "Found 1 line:\nERROR 502 upstream timed out in Lagos",
    "ERROR 502 upstream timed out in Lagos",
    "ERROR: timed out in Lagos\nINFO: back up",
    "Error rate: 5% time-outs in Lagos",
    "Error handling: what to do about a timeout in Lagos",
    "| Error: timed out | Lagos |",
    {"job": "Lagos", "error": "timed out"},
    {"error": None, "city": "Lagos"},
    [{"error": "timed out in Lagos"}],
    {"status": "failed", "error": "timed out in Lagos"},
    {"errors": [{"id": 7, "message": "timed out in Lagos"}]},
    "[ERROR] upstream timed out in Lagos",
    "Last API error: timed out in Lagos",
    "Build failed: the tests timed out in Lagos",
    "Failed to connect to VPN: it times out\nReporter: Ann in Lagos",
    "ConnectionError: timed out in Lagos\nIssue: 12",
    "Error: timed out in Lagos\n2026-01-05T10:00:02Z INFO back up",
]


@pytest.mark.parametrize("result", OUTAGES, ids=str)
def test_a_lasting_outage_is_an_error_that_the_model_never_sees(scene, result):
    scene.serve(result)
    down = scene.run()
    assert (down.status, down.json["failed"], trial(down)["cause"]) == (3, 0, "server_error")
    assert (len(scene.api.requests), down.json["tools"][0]["retries"]) == (1, 7)
    scene.serve("Lagos")
    assert scene.run("--resume", "last").status == 0


@pytest.mark.parametrize("words", OUTAGE_WORDS)
def test_the_words_of_an_outage(scene, words):
    scene.serve(failure(words))
    assert scene.run().status == 3


@pytest.mark.parametrize("result", BUGS_AND_REJECTIONS, ids=str)
def test_a_bug_or_a_rejection_reaches_the_model_at_once_and_fails(scene, result):
    scene.serve(result)
    assert (scene.run().status, len(scene.server.calls), len(scene.api.requests)) == (1, 1, 2)


@pytest.mark.parametrize("result", DATA, ids=str)
def test_data_that_mentions_an_error_is_data(scene, result):
    scene.serve(result)
    passed = scene.run()
    assert (passed.status, passed.json["tools"][0]["errors"]) == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "said", "expected"),
    [
        ({"id": "500"}, "No invoice 500", 1),
        ({"id": 503}, "Unknown status code 503", 1),
        ({"id": "rate limit"}, "Nothing matches Rate Limit", 1),
        ({"id": "select timeout from jobs"}, "no such column: timeout", 1),
        ({"timeout": -1}, "timeout must be positive", 1),
        ({"id": "500"}, "Invoice 500: upstream returned 503", 3),
        ({"id": "15003"}, "HTTP 500", 3),
        ({"limit": 500}, "status code 500", 3),
        ({"amount": 500}, "HTTP 500", 3),
        ({"timeout": 5}, "request timeout", 3),
        ({"id": "rate limit"}, "rate limit exceeded", 3),
    ],
)
def test_a_calls_own_arguments_coming_back_are_no_outage(scene, arguments, said, expected):
    scene.serve(failure(said))
    scene.policy = lambda turn: (
        "<response>NOT_FOUND</response>" if turn.results else call("fetch", **arguments)
    )
    assert scene.run().status == expected


@pytest.mark.parametrize("result", [failure("Internal error"), failure(""), "Error: 503"], ids=str)
def test_a_passing_failure_is_retried_and_counted_in_every_report(scene, result):
    scene.serve(in_turn(result, "Lagos"))
    passed = scene.run("-o", "r.md", "-o", "r.html")
    assert (passed.status, passed.json["tools"][0]["retries"]) == (0, 1)
    for report in (cli("report").said, Path("r.md").read_text(), Path("r.html").read_text()):
        assert "fetch 1 time, after failures" in report


def test_a_retry_for_a_proof_is_counted_too(scene):
    scene.serve(in_turn(failure("Internal error"), "Lagos"))
    scene.ask(case(derive="found"))
    assert scene.run().json["tools"][0]["retries"] == 1


def test_a_vague_failure_that_lasts_is_the_tools_own(scene):
    scene.serve(failure("Internal error"))
    assert (scene.run().status, len(scene.server.calls)) == (1, 3)


def test_a_write_that_meets_an_outage_is_an_error_and_is_not_repeated(scene):
    scene.serve(failure("HTTP 503"), [tool("fetch", read_only=False, id="string")])
    assert (scene.run("--allow-tool", "fetch").status, len(scene.server.calls)) == (3, 1)


def test_once_a_tool_is_down_its_calls_get_one_try(scene):
    scene.serve(failure("HTTP 503"))
    assert scene.run("--repeat", 5, "-j", 1).json["errors"] == 5
    assert len(scene.server.calls) == 2 * 8 + 3


def test_a_call_that_worked_before_and_now_fails_is_an_outage_after_a_resume_too(scene):
    scene.serve(in_turn("Lagos", failure("Oops")))
    for flags in ((), ("--resume", "last")):
        done = scene.run("--repeat", 2, "-j", 1, *flags)
        assert (done.status, done.json["passed"], done.json["failed"]) == (3, 1, 0)


def test_a_call_that_worked_in_the_lock_and_now_fails_is_an_outage(scene):
    scene.run("--pin")
    scene.serve(failure("Oops"))
    assert trial(scene.run())["outcome"] == "error"


def test_after_a_write_a_read_may_rightly_fail(scene):
    scene.serve(in_turn("Lagos", failure("Gone")))
    read = {"call": "fetch", "arguments": {"id": "1"}}
    scene.ask(case(None, writes=True, script=[read, {"call": "delete_entry"}, read]))
    assert statuses(scene.run("--allow-writes")) == ["fail"]


@pytest.mark.parametrize(
    ("result", "keys", "expected"),
    [
        ("no healthy upstream", {}, 1),
        ("no healthy upstream", {"errors": ["^no healthy"]}, 1),
        ("no healthy upstream", {"outages": ["healthy upstream"]}, 1),
        ("no healthy upstream", {"errors": ["^no healthy"], "outages": ["healthy upstream"]}, 3),
        ("Error: Lagos timed out", {}, 3),
        ("Error: Lagos timed out", {"errors": []}, 0),
        ("Error: Lagos timed out", {"errors": ["^FAULT"]}, 0),
        (failure("timed out"), {"errors": []}, 3),
        ("Lagos", {"outages": ["("]}, 2),
    ],
)
def test_a_targets_own_patterns(scene, result, keys, expected):
    scene.serve(result)
    scene.configure(**keys)
    assert scene.run().status == expected


@pytest.mark.parametrize("said", ["Error: upstream returned 503", "Error: no such city"])
@pytest.mark.parametrize("derive", [None, "found"], ids=["lock", "proof"])
def test_a_failed_call_never_becomes_the_answer(scene, said, derive):
    scene.ask(case(derive=derive))
    scene.run("--pin")
    before = FILE.read_bytes()
    scene.serve(said)
    updated = scene.verify("--update", "-y")
    assert (updated.status, statuses(updated), FILE.read_bytes()) == (3, ["error"], before)


@pytest.mark.parametrize("said", ["Error: upstream returned 503", "Error: no such city"])
def test_a_failed_call_is_not_kept_by_pin_or_init(scene, said):
    scene.serve(in_turn("Lagos", said))
    scene.run("--pin")
    assert not LOCK.exists()
    scene.serve(said, [tool("fetch")])
    assert scene.command("init").status in (2, 3)
    assert not Path("questions").exists()


def test_a_failed_call_on_the_way_to_the_answer_is_left_out_of_the_lock(scene):
    scene.serve(lambda id: "Lagos" if id == "1" else "Error: no such city")
    scene.policy = lambda turn: [call("fetch", id="x"), call("fetch", id="1"), "<response>Lagos</response>"][
        turn.step
    ]
    assert scene.run("--pin").status == 0
    assert "no such city" not in LOCK.read_text()


def test_replay_reuses_nothing_in_an_outage(scene):
    scene.run()
    scene.serve("Error: timed out")
    replayed = scene.run("--replay", "last")
    assert (replayed.status, replayed.json["reused"], replayed.json["failed"]) == (3, 0, 0)


@pytest.mark.parametrize(
    ("result", "error", "expected"),
    [
        (failure("It timed out"), "timed out", "pass"),
        ("Error: it timed out", "timed out", "pass"),
        (failure("It timed out"), "not found", "error"),
        (failure("It timed out"), None, "error"),
        (failure("Bad id"), "not found", "fail"),
    ],
)
def test_a_script_gets_the_error_that_it_expects(scene, result, error, expected):
    scene.serve(result)
    scene.ask(case(None, script=[{"call": "fetch"} | ({"error": error} if error else {})]))
    assert statuses(scene.run()) == [expected]


def test_a_count_over_a_result_that_we_cut_is_blamed_on_the_cut(scene):
    scene.serve("row\n" * 30_000)
    scene.ask(case("30000"))
    scene.say("<response>25000</response>")
    assert trial(scene.run())["cause"] == "cut_off"


IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png()).decode()}


@pytest.mark.parametrize(
    ("content", "model", "answer", "expected"),
    [
        ([IMAGE], "local", "Oslo", "error"),
        ([IMAGE], "local", "Lagos", "pass"),
        ([IMAGE], "claude-sonnet-5-5", "Oslo", "fail"),
        ([IMAGE, {"type": "text", "text": "Lagos"}], "local", "Oslo", "fail"),
        ([IMAGE | {"type": "audio", "mimeType": "audio/wav"}], "claude-sonnet-5-5", "Oslo", "error"),
    ],
)
def test_a_result_that_we_withheld_is_not_held_against_anyone(scene, content, model, answer, expected):
    scene.serve(Raw(content=content))
    scene.say(f"<response>{answer}</response>")
    found = trial(scene.run("-m", model, "--base-url", scene.api.url + "/v1"))
    assert found["outcome"] == expected
    assert ("was not shown" in (found["reason"] or "")) == (expected == "error")


def test_the_judge_sees_all_that_the_model_saw(scene):
    def policy(turn):
        if turn.model == "claude-opus-5-5":
            return f"<verdict>{'pass' if 'Lagos' in turn.prompt else 'fail'}</verdict>"
        return "<response>Found it.</response>" if turn.results else call("fetch", id="1")

    scene.serve("x" * 9000 + " Lagos")
    scene.ask(case(None, checks=[{"judge": "It found the city."}]))
    scene.policy = policy
    assert scene.run("--judge", "claude-opus-5-5").status == 0
    scene.serve(Raw(content=[IMAGE]))
    assert scene.run("--judge", "claude-opus-5-5").status == 3


@pytest.mark.parametrize(
    ("reply", "outcome", "cause"),
    [
        (status(413, "<html><h1>413 Request Entity Too Large</h1></html>"), "error", "model_error"),
        (status(500, "worker crashed while allocating context window"), "error", "model_error"),
        (status(400, "unknown option: context window"), "error", "model_error"),
        (status(400, "Too long", error_code="context_length_exceeded"), "fail", "context_overflow"),
        (status(400, "the request exceeds the available context size"), "fail", "context_overflow"),
        (status(400, "Failed to call a function", error_code="tool_use_failed"), "fail", "malformed_call"),
        (status(500, "error parsing tool call: raw='{', err=unexpected end"), "fail", "malformed_call"),
        (say("", stop="insufficient_system_resource"), "error", "model_error"),
        (say("<response>Lagos</response>", stop="insufficient_system_resource"), "pass", None),
        (say("I don't know."), "fail", "no_answer"),
    ],
)
def test_the_models_side(scene, reply, outcome, cause):
    scene.say(reply)
    found = trial(scene.run("-m", "local", "--base-url", scene.api.url + "/v1"))
    assert (found["outcome"], found["cause"]) == (outcome, cause)


def test_many_calls_that_cannot_be_parsed_do_not_stop_the_run(scene):
    scene.ask(*(case(id=str(n)) for n in range(5)))
    scene.say(status(400, "Failed", error_code="tool_use_failed"))
    assert scene.run("-m", "local", "--base-url", scene.api.url + "/v1", "-j", 1).json["failed"] == 5


@pytest.mark.parametrize("seed", range(12))
def test_no_mix_of_outages_lowers_a_score_or_changes_a_question_file(scene, seed, monkeypatch):
    """Five questions are answered rightly and one never is, whatever else happens."""
    monkeypatch.setattr("mcp_qa_eval.models.retries.BACKOFF_SECONDS", (0,))
    chance = random.Random(seed)
    cities = {str(n): f"City{n}" for n in range(5)}
    scene.ask(
        *(case(city, id, derive=chance.choice([None, "found"])) for id, city in cities.items()), case(id="x")
    )

    def healthy(id):
        return cities.get(id, "Nothing here")

    scene.serve(healthy)
    expected = statuses(scene.run(*["--pin"] * (seed % 2)))
    assert expected == ["pass"] * 5 + ["fail"]
    before, rate = FILE.read_bytes(), chance.choice([0.3, 0.8, 0.95])
    down = set(chance.sample([*cities, "x"], chance.randrange(3)))
    model_faults = [
        status(529),
        status(500, "context window crashed"),
        say("", stop="insufficient_system_resource"),
    ]
    scene.serve(lambda id: chance.choice(OUTAGES) if id in down or chance.random() < rate else healthy(id))
    scene.policy = lambda turn: (
        chance.choice(model_faults) if chance.random() < rate / 4 else scene.looks_once(turn)
    )

    troubled = scene.run("-j", 1)
    assert all(now in (then, "error") for then, now in zip(expected, statuses(troubled), strict=True))
    assert troubled.status == (3 if "error" in statuses(troubled) else 1)
    scene.verify("--update", "-y", "-j", 1)
    assert FILE.read_bytes() == before

    scene.serve(healthy)
    scene.policy = scene.looks_once
    assert statuses(scene.run("--resume", "last")) == expected
