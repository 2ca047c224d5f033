"""No outage ever counts as a wrong answer, and no finished trial is lost."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import anyio
import pytest

from mcp_qa_eval.cli.app import invoke
from tests.support import mcp_servers, model_api
from tests.support.cli import COMMAND, cli
from tests.support.quiz import CAPITALS, looks_it_up, stock, write_quiz


def run(atlas, *flags):
    return cli("run", write_quiz(), "--url", atlas.url, "--json", *flags)


def statuses(result):
    return [question["status"] for question in result.json["questions"]]


def test_passing_faults_on_both_sides_leave_the_score_unchanged(atlas, play):
    play(looks_it_up).fail(model_api.status(529), model_api.status(429), model_api.status(500))
    atlas.faults += [mcp_servers.status(503), mcp_servers.DROP]
    result = run(atlas)
    assert (result.status, result.json["score"]) == (0, 1)


def test_a_hung_tool_costs_only_its_question_and_resume_runs_only_that(atlas, play):
    api = play(looks_it_up)
    atlas.faults.append(mcp_servers.HANG)
    flags = ("-j", 1, "--tool-timeout", 1, "--log", "run.jsonl")
    result = run(atlas, *flags)
    assert (result.status, result.json["verdict"], result.json["score"]) == (3, "incomplete", 1)
    assert statuses(result) == ["error", "pass", "pass", "pass"]
    assert "Raise --tool-timeout" in result.err

    api.requests.clear()
    resumed = run(atlas, *flags, "--resume", "run.jsonl")
    assert (resumed.status, resumed.json["passed"], resumed.json["log"]) == (0, 4, "run.jsonl")
    assert {turn.prompt for turn in api.turns} == {"Capital of France"}


def test_a_refused_token_is_status_3_before_any_model_call_with_a_json_document(atlas, play):
    api = play(looks_it_up)
    stock(atlas, token="the-right-token")
    result = run(atlas, "--token", "a-wrong-token")
    assert (result.status, result.json["verdict"], result.json["score"], api.requests) == (
        3,
        "incomplete",
        None,
        [],
    )
    assert "HTTP 401" in result.err
    assert run(atlas, "--token", "the-right-token", "--resume", "last").status == 0


def test_a_bad_key_stops_the_run_at_once_with_one_message(atlas, play, monkeypatch):
    api = play(looks_it_up, key="the-right-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-wrong-key")
    result = cli("run", write_quiz(), "--url", atlas.url, "-j", 1)
    assert (result.status, len(api.requests), result.out) == (3, 1, "")
    assert result.err.count("HTTP 401") == 1
    assert "a-wrong-key" not in result.err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda atlas: write_quiz("quiz.xml", CAPITALS | {"Peru": "Cusco"}) and (), "the questions"),
        (lambda atlas: ("-m", "claude-opus-5-5"), "the model"),
        (lambda atlas: atlas.tools.pop() and (), "tools"),
        (lambda atlas: ("--max-steps", 3), "max steps"),
    ],
)
def test_resume_refuses_to_mix_two_measurements(atlas, play, change, named):
    play(looks_it_up)
    log = Path(run(atlas).json["log"])
    before = log.read_bytes()
    flags = change(atlas)
    result = cli("run", "quiz.xml", "--url", atlas.url, "--resume", "last", *flags)
    assert (result.status, log.read_bytes()) == (2, before)
    assert named in result.err


def test_resume_does_not_mind_a_torn_line_a_comment_or_more_repeats(atlas, play):
    api = play(looks_it_up)
    log = Path(run(atlas).json["log"])
    log.write_bytes(log.read_bytes()[:-40])
    assert cli("report", "last", "--json").json["passed"] == 3
    Path("quiz.xml").write_text("<!-- new -->\n" + Path("quiz.xml").read_text())
    api.requests.clear()
    result = cli("run", "quiz.xml", "--url", atlas.url, "--resume", "last", "--repeat", 2, "-j", 2, "--json")
    assert (result.status, result.json["passed"], len(api.requests)) == (0, 8, 5 * 2)


def test_a_budget_stops_between_trials_and_the_run_can_be_resumed(atlas, play):
    play(looks_it_up)
    Path("mcp-qa-eval.toml").write_text('[prices."claude-sonnet-5-5"]\ninput = 1000\noutput = 1000\n')
    whole = run(atlas).json["cost"]["dollars"]
    stopped = run(atlas, "--budget", whole * 0.6)
    assert (stopped.status, stopped.json["passed"], stopped.json["errors"]) == (3, 2, 0)
    assert stopped.json["cost"]["dollars"] <= whole * 0.6
    assert "budget" in stopped.err
    assert run(atlas, "--budget", whole * 0.6, "--resume", "last").json["passed"] == 4


def test_a_budget_stops_a_trial_that_would_never_end(atlas, play):
    api = play(lambda turn: model_api.call("capital", country="Peru"))
    result = run(atlas, "--budget", 0.000001)
    assert (result.status, result.json["failed"], len(api.requests)) == (3, 0, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_signal_keeps_the_finished_trials(atlas, play, name, status):
    third_asked = threading.Event()

    async def stalls_on_the_third(turn):
        if "Kenya" in turn.prompt and not third_asked.is_set():
            third_asked.set()
            await anyio.sleep(60)
        return looks_it_up(turn)

    api = play(stalls_on_the_third)
    command = [*COMMAND, "run", write_quiz(), "--url", atlas.url, "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert third_asked.wait(60)
        process.send_signal(getattr(signal, name))
        said = process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert "Traceback" not in said
    api.requests.clear()
    assert run(atlas, "--resume", "last").json["passed"] == 4
    assert {turn.prompt for turn in api.turns} == {"Capital of Kenya", "Capital of Japan"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_a_full_disk_keeps_the_finished_trials(atlas, play):
    import resource

    play(looks_it_up)
    room = Path(run(atlas).json["log"]).stat().st_size - 300
    command = [*COMMAND, "run", "quiz.xml", "--url", atlas.url, "-j", "1"]
    limit = f"import os, resource, sys; resource.setrlimit({resource.RLIMIT_FSIZE}, ({room}, {room}));"
    done = subprocess.run(
        [sys.executable, "-c", f"{limit} os.execv(sys.executable, {command!r})"],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 3
    assert "Cannot write to" in " ".join((done.stdout + done.stderr).split())
    assert cli("report", "last", "--json").json["passed"] == 3
    assert run(atlas, "--resume", "last").status == 0


def test_an_outage_while_pinning_still_gives_the_results(atlas, play):
    def revokes_the_token_at_the_end(turn):
        if turn.results:
            atlas.outage = mcp_servers.status(401)
        return looks_it_up(turn)

    play(revokes_the_token_at_the_end)
    result = run(atlas, "--only", 1, "--pin", "-o", "r.md")
    assert (result.status, result.json["passed"]) == (3, 1)
    assert "Cannot pin" in result.err
    assert f"--resume {result.json['log']}" in result.err
    assert Path("r.md").exists()
    assert run(atlas, "--only", 1, "--pin", "--resume", "last").status == 3
    assert not Path("quiz.xml.lock").exists()


def test_a_budget_stops_when_the_api_counts_no_tokens(atlas, play, monkeypatch):
    api = play(looks_it_up)
    monkeypatch.setattr("mcp_qa_eval.models.messages.count_in", lambda *path: 0)
    result = run(atlas, "--budget", 5)
    assert (result.status, result.json["failed"], len(api.requests)) == (3, 0, 1)
    assert "no token counts" in result.err


def test_arguments_nested_too_deeply_go_back_to_the_model(atlas, play):
    deep = json.loads("[" * 220 + "]" * 220)
    api = play(lambda turn: "<response>?</response>" if turn.results else model_api.call("capital", a=deep))
    result = run(atlas, "--only", 1)
    assert (result.status, result.json["failed"], atlas.calls) == (1, 1, [])
    assert "Send valid JSON" in api.turns[-1].results[0].text


@pytest.mark.parametrize("flags", [(), ("--json",)])
@pytest.mark.parametrize(
    ("redirect", "code", "status"),
    [
        (redirect_stdout, errno.EPIPE, 0),
        (redirect_stderr, errno.EPIPE, 0),
        (redirect_stdout, errno.EINVAL, 0),  # A closed pipe on Windows.
        (redirect_stdout, errno.ENOSPC, 3),
    ],
)
def test_a_stream_that_fails_costs_no_trial_and_no_report(atlas, redirect, code, status, flags):
    class Failing(io.StringIO):
        def write(self, text):
            raise OSError(code, os.strerror(code))

    with redirect(Failing()), pytest.raises(SystemExit) as stop:
        invoke(["run", write_quiz(proofs=True), "--no-model", "--url", atlas.url, "-o", "r.json", *flags])
    assert (stop.value.code, json.loads(Path("r.json").read_text())["passed"]) == (status, 4)


def test_an_outage_during_a_proof_is_the_servers_and_not_the_proofs(atlas):
    atlas.faults.append(mcp_servers.HANG)
    flags = ("--no-model", "--no-verify", "-j", 1, "--tool-timeout", 1, "--json")
    result = cli("run", write_quiz(proofs=True), "--url", atlas.url, *flags)
    causes = [question["trials"][0]["cause"] for question in result.json["questions"]]
    assert (result.status, causes) == (3, ["server_error", None, None, None])
