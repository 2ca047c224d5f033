import itertools
import json
import os
import shlex
import tomllib
import uuid
from pathlib import Path

import pytest

from mcp_qa_eval.authoring.first_values import candidates
from mcp_qa_eval.core.tools import ToolCall
from mcp_qa_eval.proofs.times import today
from mcp_qa_eval.suite.reader import read_file
from tests.support.cli import cli
from tests.support.mcp_servers import Raw, RpcError, status, tool
from tests.targets.helpers import PYTHON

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
    monkeypatch.setattr("mcp_qa_eval.commands.init.PAUSE", 0)


def in_own_process(*args):
    """As far as the environment goes."""
    before = dict(os.environ)
    outcome = cli(*args)
    os.environ.clear()
    os.environ.update(before)
    return outcome


def follow(outcome):
    """Run the commands that init printed, but for the last, which only offers more questions."""
    assert outcome.status == 0, outcome.said
    lines = [shlex.split(line) for line in outcome.out.splitlines() if line.startswith("  mcp-qa-eval ")]
    *checks, offer = lines
    assert offer == ["mcp-qa-eval", "draft", *checks[0][2:], "--count", "10"]
    return [(words[1], in_own_process(*words[1:]).status) for words in checks]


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


def wrapped(text):
    return Raw(content=[{"type": "text", "text": text}], structuredContent={"result": text})


@pytest.mark.parametrize(
    ("text", "answer", "function"),
    [
        ("# Shop\n\n- **Open:** yes\n- **Account manager:** Priya Nair", "Priya Nair", "field"),
        ("| SKU | Unit price |\n|---|---|\n| A-1 | $1,234.50 |\n| A-2 | $5 |", "1234.5", "number(table"),
        ("# Corner Books\n\nOpen since 09:00.", "Corner Books", "sections"),
        ('[\n  {"name": "a.txt", "type": "file"}\n]', "file", "from_json"),
    ],
)
def test_it_reads_wrapped_text_with_the_text_functions(init, server, text, answer, function):
    server.handlers["get_shop"] = wrapped(text)
    assert init().status == 0
    [question] = read_file(QUESTIONS).questions
    assert question.expected == answer
    assert question.proof.derive.startswith(f"{function}(result")


@pytest.mark.parametrize(
    ("label", "value"),
    [
        *(("shown", value) for value in ("Wednesday", "Wed", "14:05", "3 pm", "December", "in 3 days")),
        *(("shown", value) for value in ("30/12/2026", "2026-12", "+1.0h", "UTC-5", "CEST", today().year)),
        *(("shown", value) for value in (True, "true", "Yes", "no", "ghp_abcdefghijklmnop")),
        *((label, 3) for label in ("is_open", "day_of_week", "utc_offset", "Days left", "hour")),
        ("time_difference", "+9.0h"),
        ("password", "hunter"),
    ],
)
def test_it_never_pins_a_time_a_boolean_or_a_secret(label, value):
    def answers(label, value):
        text = str(value)
        forms = [
            {label: value},
            f"**{label}:** {text}",
            f"| Setting | Value |\n|---|---|\n| {label} | {text} |",
            [{"name": "Main", label: value}],
        ]
        found = (candidates(ToolCall(name="look"), form) for form in forms)
        return [[each.answer for each in one if "How many" not in each.asks] for one in found]

    assert answers("colour", "red") == [["red"]] * 4
    assert answers(label, value) == [[]] * 4


@pytest.mark.parametrize("text", ["No results", "The password is hunter", "It is Friday", "true"])
def test_some_sentences_are_no_answer(text):
    assert candidates(ToolCall(name="look"), {"result": text}) == []


def requiring(name, **properties):
    return tool(name) | {
        "inputSchema": {"type": "object", "properties": properties, "required": [*properties]}
    }


@pytest.mark.parametrize(
    ("read", "flags", "sent"),
    [
        (requiring("find_books", kind={"enum": ["new", "old"]}), (), {"kind": "new"}),
        (requiring("find_books", query={"type": "string"}), (), {"query": "books"}),
        (requiring("find_books", shelf={"default": "top"}), (), {"shelf": "top"}),
        (requiring("find_books", shelf={"examples": ["low"]}), (), {"shelf": "low"}),
        (requiring("find_books", shelf={"description": "Its code (e.g., 'B2', 'C1')"}), (), {"shelf": "B2"}),
        (requiring("find_books", row={"type": "integer", "description": "Such as 4 or 5."}), (), {"row": 4}),
        (requiring("find_books", id={}), ("--tool", "find_books", "--arguments", '{"id": 4}'), {"id": 4}),
    ],
)
def test_a_read_that_needs_arguments(init, server, read, flags, sent):
    server.reset([read], {"find_books": {"title": "Emma"}})
    assert init(*flags).status == 0
    assert server.calls == [("find_books", sent)] * 2


@pytest.mark.parametrize(
    "listing",
    [
        wrapped("| Order | Date |\n|---|---|\n| 1001 | 2025-01-06 |"),
        "**ID:** 1001",
        "Orders:\n- 1001\n- 1002",
        {"orders": [{"id": 1001}]},
    ],
)
@pytest.mark.parametrize("flags", [(), ("--tool", "get_order")])
def test_an_argument_comes_from_another_result(init, server, listing, flags):
    tools = [requiring("get_order", order_id={"type": "integer"}), tool("list_orders")]
    server.reset(tools, {"list_orders": listing, "get_order": "**City:** Graz"})
    assert init(*flags).status == 0
    assert server.calls == [("list_orders", {}), *[("get_order", {"order_id": 1001})] * 2]


def test_an_address_or_a_file_in_a_description_is_never_sent(init, server):
    page = requiring("get_page", page={"description": "As in 'docs.example.test'"})
    server.reset(
        [page, requiring("get_file", path={"description": "As in 'private/notes'"})], {"get_file": ""}
    )
    assert init().status == 2
    assert server.calls == [("get_file", {"path": "."})]
    assert "Found no arguments for get_page" in init("--tool", "get_page").said


def test_of_a_clock_it_pins_the_hours_between_zones_with_no_daylight_saving(init, server):
    zone = {"type": "string", "description": "IANA name (e.g., 'America/New_York', 'Europe/London')"}
    time = {"type": "string", "description": "In 24-hour format (HH:MM)"}
    now = {"datetime": "2026-01-07T12:00:00+00:00", "day_of_week": "Wednesday", "is_dst": False}
    server.reset(
        [requiring("get_time", timezone=zone), requiring("convert", from_tz=zone, time=time, to_tz=zone)],
        {"get_time": lambda timezone: now | {"timezone": timezone}, "convert": now | {"difference": "+9.0h"}},
    )
    assert init().status == 0
    [question] = read_file(QUESTIONS).questions
    assert question.expected == "+9.0h"
    assert question.proof.steps[0].arguments == {"from_tz": "UTC", "time": "12:00", "to_tz": "Asia/Tokyo"}


@pytest.fixture
def on_folder():
    Path("data").mkdir()
    Path("data/owner").write_text("Ada")
    return ["-c", shlex.join([*PYTHON, str(Path(__file__).with_name("folder_server.py"))]), "--name", "mine"]


def sent_and_table():
    [question] = read_file(Path("questions/mine.xml")).questions
    arguments = question.proof.steps[0].arguments
    assert json.dumps(arguments) in Path("questions/mine.xml").read_text().partition("</question>")[0]
    assert question.expected == "Ada"
    return arguments, tomllib.loads(CONFIG.read_text())["targets"]["mine"]


def test_arguments_come_from_the_command_line(on_folder):
    assert in_own_process("init", *on_folder, "-a=--team=red", "-a", "data").status == 0
    assert sent_and_table()[0] == {"root_path": "data", "team_name": "red"}


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ((), "FOLDER"),
        (("--var", "HOME_DIR=./data"), "HOME_DIR"),
        (("--tool", "describe", "--arguments", '{"root_path": "data", "team_name": "red"}'), "FOLDER"),
    ],
)
def test_a_copy_is_written_to_the_config_and_named_in_the_question(on_folder, flags, name):
    outcome = in_own_process("init", *on_folder, "-a", "data", "--copy", "data", "--var", "TEAM=red", *flags)
    assert outcome.status == 0, outcome.said
    arguments, table = sent_and_table()
    assert arguments == {"root_path": f"{{{{{name}}}}}", "team_name": "{{TEAM}}"}
    assert table["copy"] == "data"
    assert table["vars"] == {"TEAM": "red", name: "{scratch}/data" if name == "FOLDER" else "./data"}
    [written] = Path("questions").iterdir()
    assert "1 holds" in in_own_process("verify", str(written)).said
    assert not Path("data/started").exists()


def test_the_config_of_a_copied_current_folder_does_not_hold_its_name(on_folder, monkeypatch):
    monkeypatch.chdir("data")
    assert in_own_process("init", *on_folder, "-a=--team=red", "-a", ".", "--copy", ".").status == 0
    arguments, table = sent_and_table()
    assert (arguments["root_path"], table["copy"], table["vars"]) == ("{{FOLDER}}", ".", {"FOLDER": "."})
    assert not Path("started").exists()


def test_a_variable_that_could_not_be_written_is_refused():
    assert (
        "set `reads`, `copy` and `vars` in its table" in cli("init", "--target", "notes", "--var", "A=b").said
    )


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
