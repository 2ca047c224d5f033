import itertools
import json
import os
import shlex
import tomllib
import uuid
from pathlib import Path

import pytest

from mcp_qa_eval.lint import replays
from mcp_qa_eval.suite.reader import read_file
from tests.support.cli import cli
from tests.support.mcp_servers import RpcError, status, tool

CONFIG = Path("mcp-qa-eval.toml")
QUESTIONS = Path("questions/scripted.xml")
TOKEN = "s3cret'token\\value"


@pytest.fixture
def server(scripted):
    tools = [tool("wipe", read_only=False), tool("get_env"), tool("get_shop")]
    return scripted.reset(tools, {"get_shop": {"name": "Corner Books"}})


@pytest.fixture
def init(server, scripted):
    return lambda *flags: in_own_process("init", "--url", scripted.url, *flags)


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(replays, "PAUSE", 0)


def in_own_process(*args):
    """As far as the environment goes."""
    before = dict(os.environ)
    outcome = cli(*args)
    os.environ.clear()
    os.environ.update(before)
    return outcome


def follow(outcome):
    """Run the commands that init printed."""
    assert outcome.status == 0, outcome.said
    lines = [shlex.split(line) for line in outcome.out.splitlines() if line.startswith("  mcp-qa-eval ")]
    return [(words[1], in_own_process(*words[1:]).status) for words in lines]


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


WORKS = [("verify", 0), ("run", 0)]


def test_the_printed_commands_work_on_the_demo(on_demo):
    outcome = in_own_process("init", *on_demo, "--name", "mine")
    assert follow(outcome) == WORKS
    assert tomllib.loads(CONFIG.read_text())["format"] == 1
    assert read_file(Path("questions/mine.xml")).problems == ()


@pytest.mark.parametrize("flags", [("--token", TOKEN), ("-H", f"Authorization: Bearer {TOKEN}")])
def test_a_secret_goes_only_to_a_private_ignored_file(init, server, flags):
    server.token = TOKEN
    outcome = init(*flags)
    assert [str(path) for path, data in files().items() if data and b"s3cret" in data] == [".env"]
    assert "s3cret" not in outcome.said
    assert "MCP_TOKEN" not in Path(".env").read_text()
    assert Path(".env").stat().st_mode & 0o077 == 0
    assert Path(".gitignore").read_text() == ".env\n"
    assert follow(outcome) == WORKS


def test_it_finds_an_mcp_json_and_keeps_its_variable(server, scripted, monkeypatch):
    server.token = TOKEN
    monkeypatch.setenv("SHOP_KEY", TOKEN)
    entry = {"url": scripted.url, "headers": {"Authorization": "Bearer ${SHOP_KEY}"}}
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"Shop": entry}}))
    outcome = in_own_process("init")
    assert "comes from .mcp.json" in outcome.said
    assert tomllib.loads(CONFIG.read_text())["targets"]["shop"]["header"] == entry["headers"]
    assert not Path(".env").exists()
    assert follow(outcome) == WORKS


def test_with_no_target_it_shows_the_choices():
    outcome = cli("init")
    assert (outcome.status, files()) == (2, {})
    assert "--url" in outcome.said
    assert "--mcp-config" in outcome.said


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        (lambda n: {"name": f"run {n}", "id": "a1", "at": "2024-01-02", "api_key": "k", "hue": "red"}, "red"),
        (lambda n: {"a b": [{"title": "It's `<x>`", "id": str(uuid.uuid4()), "pages": 310}]}, "310"),
        (lambda n: {"rows": [n, n, n], "next": ""}, "3"),
        (lambda n: f"Visit: {n}\nOwner: Ada & Co\n", "Ada & Co"),
        (lambda n: "All is well", "All is well"),
    ],
)
def test_it_pins_a_value_that_lasts(init, server, result, answer):
    calls = itertools.count()
    server.handlers["get_shop"] = lambda: result(next(calls))
    assert init().status == 0
    assert read_file(QUESTIONS).questions[0].expected == answer
    assert cli("verify", QUESTIONS).status == 0
    assert {name for name, _ in server.calls} == {"get_shop"}


def requiring(name, **properties):
    return tool(name) | {
        "inputSchema": {"type": "object", "properties": properties, "required": [*properties]}
    }


@pytest.mark.parametrize(
    ("read", "flags", "sent"),
    [
        (requiring("find_books", kind={"enum": ["new", "old"]}), (), {"kind": "new"}),
        (requiring("find_books", query={"type": "string"}), (), {"query": "books"}),
        (requiring("find_books", id={}), ("--tool", "find_books", "--arguments", '{"id": 4}'), {"id": 4}),
    ],
)
def test_a_read_that_needs_arguments(init, server, read, flags, sent):
    server.reset([read], {"find_books": {"title": "Emma"}})
    assert init(*flags).status == 0
    assert server.calls == [("find_books", sent)] * 2


def test_with_no_read_only_tool_it_says_what_to_do(init, server):
    server.tools = [tool("get_shop", read_only=False)]
    outcome = init()
    assert (outcome.status, files(), server.calls) == (2, {}, [])
    assert "readOnlyHint" in outcome.said
    assert "--reads" in outcome.said
    assert follow(init("--reads", "get_*")) == WORKS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_existing_config_is_added_to(init, encoding):
    old = '# Mine\r\ntarget = "old"\r\n[targets.old]\r\nurl = "http://127.0.0.1:9/mcp"'.encode(encoding)
    CONFIG.write_bytes(old)
    outcome = init()
    assert CONFIG.read_bytes().startswith(old)
    assert list(tomllib.loads(CONFIG.read_text(encoding))["targets"]) == ["old", "scripted"]
    assert follow(outcome) == WORKS


def test_it_never_overwrites(init):
    assert init().status == 0
    before = files()
    for again, why in ((init(), "already has a target scripted"), (cli("init"), "never overwrites")):
        assert (again.status, files()) == (2, before)
        assert why in again.said


def test_a_failure_midway_writes_nothing(init, server):
    calls = itertools.count()
    for handler, why in (
        (lambda: {"name": f"run {next(calls)}"}, "the same in two reads"),
        (RpcError(-32602, "No shop yet"), "No shop yet"),
    ):
        server.handlers["get_shop"] = handler
        outcome = init()
        assert (outcome.status, files()) == (2, {})
        assert why in outcome.said
    server.outage = status(401)
    assert (init().status, files()) == (3, {})


def test_a_write_that_fails_undoes_the_others(init):
    Path("questions").write_text("not a folder")
    CONFIG.write_text("format = 1\n")
    before = files()
    assert (init("--token", TOKEN).status, files()) == (2, before)
