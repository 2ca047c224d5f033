"""Paid work is kept, and whatever others control has a limit."""

import errno
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import anyio
import pytest
from starlette.responses import StreamingResponse

from mcp_qa_eval.core.outputs import one_writer
from tests.support.cli import COMMAND, cli
from tests.support.loopback import serve
from tests.support.mcp_servers import tool
from tests.support.model_api import call, status
from tests.support.scene import CONFIG, FILE, case, statuses, trial

JUDGE = "claude-opus-5-5"
JUDGED = [case(id=str(n), checks=[{"judge": "It is polite."}]) for n in range(3)]
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX")


def agents_requests(scene):
    return sum(request.turn.model != JUDGE for request in scene.api.requests)


def test_a_second_resume_on_a_live_log_is_refused_before_it_connects(scene):
    log = Path(scene.run().json["log"])
    scene.serve("Lagos")
    with one_writer(log, wait=False):
        assert (scene.run("--resume", "last").status, scene.server.requests) == (2, [])


def test_a_resume_that_another_overtook_erases_nothing(scene):
    log = Path(scene.run("--repeat", 3).json["log"])
    whole = log.read_bytes()
    log.write_bytes(whole.splitlines(True)[0])

    def first_run_ends(_):
        log.write_bytes(whole)
        return {"tools": scene.server.tools}

    scene.server.methods["tools/list"] = first_run_ends
    assert (scene.run("--repeat", 3, "--resume", "last").status, log.read_bytes()) == (2, whole)


def test_a_judge_that_does_not_exist_is_found_before_any_trial(scene):
    scene.ask(*JUDGED)
    scene.api.models = ["claude-sonnet-5-5"]
    refused = scene.run("--judge", "claude-nope")
    assert (refused.status, [request.turn.model for request in scene.api.requests]) == (2, ["claude-nope"])


@pytest.mark.parametrize("fault", [status(400, "Bad request"), status(401), "No verdict."], ids=str)
def test_a_trial_whose_judge_fails_is_logged_and_a_resume_only_grades_it(scene, fault):
    def judging(verdict):
        def policy(turn):
            return scene.looks_once(turn) if turn.model != JUDGE else verdict if turn.system else "ready"

        return policy

    scene.ask(*JUDGED)
    scene.policy = judging(fault)
    failed = scene.run("--judge", JUDGE)
    assert (failed.status, failed.json["errors"], agents_requests(scene)) == (3, 3, 6)
    assert failed.json["cost"]["tokens"] > 0
    scene.policy = judging("<verdict>pass</verdict>")
    resumed = scene.run("--judge", JUDGE, "--resume", "last")
    assert (resumed.status, resumed.json["cost"], agents_requests(scene)) == (0, failed.json["cost"], 6)


def endless(media_type, opening, chunk):
    async def chunks():
        yield opening
        while True:
            yield chunk
            await anyio.sleep(0)

    return StreamingResponse(chunks(), media_type=media_type)


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
def test_a_result_without_end_is_an_error_and_is_not_asked_for_again(scene, media_type):
    scene.server.faults.append(endless(media_type, 'data: {"result": "', "x" * 2**20))
    done = scene.run()
    assert (done.status, len(scene.server.calls), "over 64 MB" in trial(done)["reason"]) == (3, 1, True)


def test_a_result_of_five_megabytes_is_fine(scene):
    scene.serve("Lagos " + "x" * 5 * 2**20)
    assert scene.run().status == 0


STDIO = """
import json, subprocess, sys
print(subprocess.Popen(["sleep", "120"]).pid, file=open("pid", "w"), flush=True)
for line in sys.stdin:
    message = json.loads(line)
    while message["method"] == "tools/call":
        sys.stdout.write("x" * 2**20)
    result = {
        "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"},
        "tools": [{"name": "fetch", "inputSchema": {}, "annotations": {"readOnlyHint": True}}],
    }
    reply = {"error": {"code": -32601, "message": "?"}} if "discover" in line else {"result": result}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


@pytest.fixture
def stdio(monkeypatch):
    monkeypatch.setattr("mcp_qa_eval.core.process.GRACE_SECONDS", 0.2)
    Path("server.py").write_text(STDIO)
    return ["-c", sys.executable, "-a=-S", "-a=server.py"]


@posix
def test_a_line_without_end_over_stdio_is_an_error(scene, stdio):
    done = cli("run", FILE, "--json", *stdio)
    assert (done.status, "over 64 MB" in trial(done)["reason"]) == (3, True)


@posix
def test_what_a_stdio_server_starts_ends_with_it(stdio):
    assert cli("tools", *stdio).status == 0
    for _ in range(500):
        state = subprocess.run(
            ["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()], capture_output=True
        )
        if state.stdout.strip()[:1] in (b"", b"Z"):
            return
        time.sleep(0.01)
    pytest.fail("it is still running")


@pytest.mark.parametrize(
    ("model", "media_type"), [("claude-sonnet-5-5", "text/event-stream"), ("local", "application/json")]
)
def test_a_models_reply_without_end_is_an_error(scene, model, media_type):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    opening = event("message_start", message={}) + event(
        "content_block_start", index=0, content_block={"type": "text"}
    )
    delta = event("content_block_delta", index=0, delta={"type": "text_delta", "text": "x" * 50_000})
    requests = []

    async def api(scope, receive, send):
        requests.append(scope["path"])
        await endless(media_type, opening, delta)(scope, receive, send)

    with serve(api, lifespan="off") as url:
        done = scene.run("-m", model, "--base-url", f"{url}/v1", "--max-tokens", 30_000)
    assert (done.status, len(requests), "over 16 MB" in trial(done)["reason"]) == (3, 1, True)


def test_a_reply_with_a_thousand_calls_is_an_error(scene):
    scene.policy = lambda turn: [call("fetch", id="1")] * 1000
    assert (statuses(scene.run()), scene.server.calls) == (["error"], [])


def test_a_list_of_tools_has_a_limit(scene):
    scene.serve("Lagos", [{"name": f"t{n}"} for n in range(10_001)])
    assert "over 10,000 tools" in scene.command("tools").err


@posix
def test_a_childs_output_has_a_limit(monkeypatch):
    monkeypatch.setattr("mcp_qa_eval.core.process.MAX_OUTPUT_BYTES", 1000)
    shrinks = "import os, time; print('x' * 2000, flush=True)\nwhile os.fstat(1).st_size: time.sleep(0.01)"
    CONFIG.write_text(f"[gate]\ntests = {json.dumps([sys.executable, '-Sc', shrinks])}")
    assert cli("gate").status == 0


@pytest.mark.parametrize("flags", [("--repeat", 10**9), ("--shard", f"1/{10**9}")])
def test_an_absurd_count_is_refused(scene, flags):
    assert (scene.run(*flags).status, scene.server.requests) == (2, [])


def test_an_absurd_count_in_a_log_is_refused(scene):
    log = Path(scene.run().json["log"])
    log.write_text(log.read_text().replace('"repeat":1,', f'"repeat":{10**9},'))
    assert cli("report").status == 2


@pytest.mark.parametrize("hints", [{"destructiveHint": True}, {}])
def test_audit_and_init_never_call_a_read_that_says_it_destroys(scene, hints):
    purge = tool("tidy" if hints else "purge_all")
    purge["annotations"] |= hints
    scene.server.reset([purge, tool("fetch")], {"fetch": {"city": "Lagos"}, purge["name"]: {"name": "Gone"}})
    scene.command("audit", FILE, "--no-model")
    assert scene.command("init").status == 0
    assert {name for name, _ in scene.server.calls} == {"fetch"}


@pytest.mark.parametrize("command", ["##vso[task.complete]", "##[error]x", "##teamcity[buildProblem]"])
def test_a_ci_runners_command_in_an_answer_is_inert(scene, command):
    scene.say(f"<response>{command}</response>")
    done = scene.run()
    assert trial(done)["answer"] == command
    assert command not in done.said + cli("report").said + cli("report", "--question", 1).said


@posix
def test_a_builds_colours_are_dropped(monkeypatch):
    from mcp_qa_eval.cli.console import showing_notes
    from mcp_qa_eval.core.concurrency import wait_for
    from mcp_qa_eval.core.errors import CommandError
    from mcp_qa_eval.targets.process import run_with_progress

    said = []
    monkeypatch.setattr("mcp_qa_eval.cli.console.say", lambda text, **_: said.append(text))
    with showing_notes(), pytest.raises(CommandError) as failed:
        wait_for(
            lambda: run_with_progress("The build", ["sh", "-c", r"printf '\033[31mred\033[0m\n'; false"])
        )
    assert (said, failed.value.last_lines) == (["  red"], ["red"])


def test_a_lock_that_cannot_be_written_is_found_before_the_trials(scene, monkeypatch):
    from tempfile import TemporaryFile

    def read_only_here(dir):
        if dir == Path.cwd():
            raise OSError(errno.EROFS, "Read-only file system")
        return TemporaryFile(dir=dir)

    Path("logs").mkdir()
    monkeypatch.setattr("mcp_qa_eval.core.outputs.TemporaryFile", read_only_here)
    refused = scene.run("--pin", "--log", "logs/run.jsonl")
    assert (refused.status, scene.api.requests, "q.yaml.lock: Read-only" in refused.err) == (2, [], True)


@pytest.mark.parametrize("value", ["[" * 5000 + "]" * 5000, "[" * 200 + "]" * 200, "9" * 5000])
def test_a_monstrous_config_gets_a_message(value):
    CONFIG.write_text(f"only = {value}")
    refused = cli("tools")
    assert (refused.status, "too deeply nested" in refused.err) == (2, True)


@posix
def test_a_closed_stdout_gets_a_message():
    command = ["sh", "-c", '"$@" >&-', "sh", *COMMAND, "validate", "memos_eval.xml", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("Error: The result goes to stdout")) == (2, True)


def test_ctrl_c_during_the_imports_gets_a_message():
    Path("typer.py").write_text("raise KeyboardInterrupt")
    done = subprocess.run(COMMAND, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


@posix
@pytest.mark.parametrize(("dotenv", "log", "expected"), [("PLACE=café", "run.jsonl", 2), ("", "é.jsonl", 0)])
def test_an_ascii_locale_works_or_gets_a_message(scene, dotenv, log, expected):
    Path(".env").write_text(dotenv, encoding="utf-8")
    scene.ask(case(derive="found"))
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = ["run", FILE, "--url", scene.url, "--no-model", "--log", log, "-o", "r.xml"]
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, env=env)
    assert (done.returncode, "Traceback" in done.stderr) == (expected, False)
    assert ("PYTHONUTF8=1" in done.stderr) == bool(expected)


def test_a_run_is_resumed_with_the_wording_of_our_prompt_that_it_began_with(scene):
    with patch("mcp_qa_eval.commands.plan.SYSTEM_PROMPT", "Work in two phases.\nOld words for <response>."):
        scene.run()
    assert scene.run("--resume", "last", "--repeat", "2").json["passed"] == 2
    assert "Old words" in scene.api.turns[-1].system
