import logging
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.targets import process
from tests.targets.helpers import PYTHON, SERVE, configured, endpoint, get, holder, refuses, target, until

pytestmark = pytest.mark.anyio


async def test_each_start_has_a_server_and_a_scratch_folder_of_its_own():
    served = configured(command=SERVE, args=["{scratch}"], env={"GREETING": "on {port}"}, path="rpc")
    async with served.start() as one, served.start() as two:
        first, second = get(one.url), get(two.url)
        assert one.url == f"http://127.0.0.1:{first['greeting'].removeprefix('on ')}/rpc"
        assert first["pid"] != second["pid"]
        assert first["argv"] != second["argv"]
        assert Path(first["argv"][0]).is_dir()
    assert refuses(one.url)
    assert refuses(two.url)
    assert not Path(first["argv"][0]).exists()


async def test_cancelling_ends_the_command_and_its_children():
    with anyio.CancelScope() as scope:
        async with configured(command=["sh", "-c", f"{shlex.join(SERVE)} & wait"]).start() as lent:
            scope.cancel()
            await anyio.sleep_forever()
    await until(lambda: refuses(lent.url))


async def test_a_command_does_not_outlive_a_killed_run():
    table = {"command": ["sh", "-c", f"{shlex.join(SERVE)} & wait"]}
    with subprocess.Popen(holder(table), stdout=subprocess.PIPE, text=True) as run:
        try:
            url = run.stdout.readline().strip()
            assert get(url)["pid"]
        finally:
            run.kill()
    await until(lambda: refuses(url))


async def test_an_early_exit_shows_the_last_lines_without_secrets():
    script = "echo no database for $API_KEY; exit 7"
    with pytest.raises(ServerError, match=r"(?s)exited with status 7.*no database for \[redacted\]"):
        await endpoint(command="sh", args=["-c", script, "{port}"], env="API_KEY=hunter22")


async def test_an_unhealthy_server_shows_its_answer_and_last_lines():
    with pytest.raises(ServerError, match=r"(?s)not ready in 2 s: /sick gave HTTP 503.*listening soon"):
        async with configured(command=SERVE, health_path="/sick", start_timeout=2).start():
            pass


async def test_a_fixed_port_that_is_taken_is_not_mistaken_for_the_server():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(SetupError, match="is in use"):
        await endpoint(command=shlex.join(SERVE), port=other.getsockname()[1])


def test_a_free_port_is_not_one_that_the_system_hands_out():
    with process.free_port() as port:
        assert 1024 < port < 32768


def test_another_run_gets_no_port_whose_server_is_yet_to_listen():
    script = "from mcp_qa_eval.targets import process as p; p._PORTS = [{}]; p.free_port().__enter__()"
    with process.free_port() as port:
        other = subprocess.run([sys.executable, "-c", script.format(port)], capture_output=True, text=True)
    assert f"No port from {port} to {port} is free" in other.stderr


def test_a_port_that_a_program_listens_on_is_passed_over(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = taken.getsockname()[1]
        monkeypatch.setattr(process, "_PORTS", [busy] * 10_000 + [*range(20000, 20050)])
        with process.free_port() as port:
            assert port != busy


async def test_seeding_requests_pass_the_token_on():
    seed = [
        {"request": "POST /login", "body": {"user": "a"}, "token_from": "session.token"},
        {"request": "POST /notes", "body": "plain"},
    ]
    async with configured(command=SERVE, seed=seed).start() as lent:
        posts = get(lent.url)["posts"]
    assert posts == [["/login", None, '{"user": "a"}'], ["/notes", "Bearer born-in-seeding", "plain"]]
    assert lent.token == "born-in-seeding"
    assert secrets.redact(lent.token) == secrets.REDACTED


async def test_a_seeding_command_gets_the_url_and_may_print_the_token():
    seed = {"command": ["sh", "-c", "echo seeding; echo for-$MCP_URL"], "token_from": "output"}
    async with configured(command=SERVE, seed=seed).start() as lent:
        assert lent.token == f"for-{lent.url}"


async def test_a_stdio_command_is_seeded_before_it_is_lent():
    table = {"command": PYTHON, "env": {"DB": "{scratch}/db"}, "seed": "sh -c 'echo rows > $DB'"}
    async with configured(**table).start() as lent:
        assert Path(lent.env["DB"]).read_text() == "rows\n"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("sh -c 'echo no table >&2; exit 3'", r"(?s)step 1 of mine failed with status 3.*no table"),
        ({"request": "POST /taken"}, "POST /taken, got HTTP 409"),
        ({"request": "POST /login", "token_from": "token"}, "no token at token.*keys are: session"),
        ({"command": "echo text", "token_from": "token"}, "gave no JSON"),
    ],
)
async def test_a_failed_seeding_step_is_explained(step, message):
    with pytest.raises(ServerError, match=message):
        async with configured(command=SERVE, seed=step).start():
            pass


async def test_with_no_engine_the_demo_is_a_child_process(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{os.devnull}")
    async with target(target="demo").start() as lent:
        assert lent.token == "memos_pat_demo"
        assert not refuses(lent.url.replace("/mcp", "/healthz"))
    assert "child process" in caplog.text
    with pytest.raises(SetupError, match="needs a Docker engine"):
        await endpoint(image="a")


async def test_the_small_bundled_targets_speak_stdio():
    lent = await endpoint(target="notes:empty")
    assert lent.args[-4:] == ("mcp_qa_eval.demo", "notes", "--stdio", "--empty")
