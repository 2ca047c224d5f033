import json
import socket
import subprocess
import sys

import httpx
import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from mcp_qa_eval.demo import NAMES, StartError
from mcp_qa_eval.demo.seed import SEEDS
from mcp_qa_eval.demo.serve import build_app, build_server, serve
from tests.demo.calling import calling
from tests.support import loopback

COMMAND = [sys.executable, "-m", "mcp_qa_eval.demo"]
TOKEN = {"Authorization": "Bearer memos_pat_demo"}
NOTE = {"id": "n1", "title": "A", "content": "", "created_at": "2025-01-01T00:00:00Z"}


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


WHO_AM_I = request("tools/call", name="auth_get_current_user")


@pytest.fixture(scope="module")
def http():
    with loopback.serve(build_app("memos")) as url, httpx.Client(base_url=url, trust_env=False) as client:
        del client.headers["Accept"]
        yield client


def test_a_bare_call_is_answered_in_json(http):
    result = http.post("/mcp", json=WHO_AM_I, headers=TOKEN).json()["result"]
    assert result["structuredContent"]["user"]["username"] == "demo"
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": b"Bearer \xe9"}, 401),
        ({"Authorization": "Basic memos_pat_demo"}, 401),
        (TOKEN | {"Origin": "https://example.com"}, 403),
        (TOKEN | {"Origin": "http://localhost.example.com"}, 403),
        (TOKEN | {"Origin": "http://localhost:6274"}, 200),
        (TOKEN | {"Host": "memos:8099"}, 200),
    ],
)
def test_the_token_and_origin_are_checked(http, headers, status):
    assert http.post("/mcp", json=WHO_AM_I, headers=headers).status_code == status


def test_health_needs_no_token(http):
    assert http.get("/healthz").json() == {"status": "ok"}


@pytest.mark.anyio
@pytest.mark.parametrize("name", NAMES)
async def test_every_schema_is_strict_and_described(name):
    def check(schema):
        if schema["type"] == "array":
            check(schema["items"])
        elif schema["type"] == "object":
            assert schema["additionalProperties"] is False
            for each in schema["properties"].values():
                assert each["description"]
                check(each)

    async with calling(name, empty=True) as caller:
        for tool in (await caller.client.list_tools()).tools:
            Draft202012Validator.check_schema(tool.input_schema)
            check(tool.input_schema)
        with pytest.raises(MCPError, match="Unknown tool 'nope'"):
            await caller.client.call_tool("nope", {})


@pytest.mark.anyio
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "file", "tool", "items", "field"),
    [
        ("memos", "memos.sql", "memo_list_memos", "memos", "content"),
        ("notes", "notes.json", "list_notes", "notes", "preview"),
    ],
)
async def test_a_seed_saved_on_windows_reads_the_same(tmp_path, encoding, name, file, tool, items, field):
    (tmp_path / file).write_text((SEEDS / file).read_text("utf-8"), encoding, newline="\r\n")
    seen = []
    for seed in (None, tmp_path / file):
        async with calling(name, seed=seed) as caller:
            seen.append([each[field] for each in (await caller.ok(tool))[items]])
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("memos", b"INSERT INTO nowhere VALUES (1)", "no such table: nowhere"),
        ("memos", b"PRAGMA user_version = 2", "its format is 2"),
        ("memos", b"PRAGMA user_version = 1", "no user"),
        ("memos", b"ATTACH 'other.db' AS other", "too many attached"),
        ("memos", b"-- caf\xe9 ", "UTF-8"),
        ("notes", b"[", "not JSON"),
        ("notes", b'{"format": 2}', "its format is 2"),
        ("notes", b'{"format": 1, "notes": [{}]}', "notes.0.id: Field required"),
        ("notes", json.dumps({"format": 1, "notes": [NOTE, NOTE]}).encode(), "two notes share 'n1'"),
        ("helpdesk", None, "No such file"),
    ],
)
def test_a_bad_seed_is_refused_with_its_cause(tmp_path, name, content, cause):
    if content:
        (tmp_path / "seed").write_bytes(content)
    with pytest.raises(StartError, match=cause):
        build_server(name, seed=tmp_path / "seed")


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(StartError, match="another --port"):
        serve("notes", port=taken.getsockname()[1])


def test_the_command_prints_its_url_and_stops_on_sigterm(monkeypatch):
    monkeypatch.setenv("DEMO_TOKEN", "other")
    with subprocess.Popen([*COMMAND, "notes", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            reply = httpx.post(
                server.stdout.readline().strip(),
                json=request("tools/call", name="list_notes"),
                headers={"Authorization": "Bearer other"},
                trust_env=False,
                timeout=60,
            )
        finally:
            server.terminate()
    assert reply.json()["result"]["structuredContent"]["total"] == 7
    assert server.returncode == 0


def test_stdio_ends_with_its_input():
    hello = request(
        "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"}
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "helpdesk", "--stdio"], text=True, **pipes) as server:
        print(json.dumps(hello), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "helpdesk"
    assert server.returncode == 0
