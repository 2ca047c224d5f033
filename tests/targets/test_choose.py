import logging
import sys
from pathlib import Path

import pytest

from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.endpoint import OAuth
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.targets.choose import choose, choose_targets
from tests.targets.helpers import configured, endpoint, target

pytestmark = pytest.mark.anyio
URL = "http://127.0.0.1:9/mcp"


def names(*files, **options):
    return [chosen.name for chosen in choose_targets(Settings(**options), files)]


def file(name, target=None):
    return QuestionFile(path=Path(name), name=name, target=target)


def test_a_file_gets_the_target_it_names_unless_one_is_given():
    assert names(file("a.xml", "notes"), file("b.xml", "notes")) == ["notes"]
    assert names(file("a.xml", "notes"), url=URL) == [URL]


def test_memos_eval_gets_the_demo_with_a_note_but_not_in_ci(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("CI", "")
    assert names(file("evals/memos_eval.xml")) == ["demo"]
    assert "bundled demo server" in caplog.text
    monkeypatch.setenv("CI", "true")
    with pytest.raises(SetupError, match="names none"):
        names(file("memos_eval.xml"))


def test_any_other_file_is_shown_the_choices():
    with pytest.raises(SetupError, match=r"(?s)q\.xml names none.*--url.*--target mine.*--target demo"):
        names(file("q.xml"), targets={"mine": {"url": URL}})


def test_files_for_different_targets_are_refused():
    with pytest.raises(SetupError, match=r"a\.xml is for notes, memos_eval\.xml is for demo"):
        names(file("a.xml", "notes"), file("memos_eval.xml"))


def test_with_no_files_the_only_configured_target_is_meant():
    assert names(targets={"mine": {"url": URL}}) == ["mine"]
    with pytest.raises(SetupError, match="No target was given"):
        names(targets={"one": {"url": URL}, "two": {"url": URL}})


def test_several_targets_have_distinct_names():
    chosen = names(target=["memos", "memos:v0.30.0"], image=["a:1", "a:1"], url=[f"{URL}?v=1", f"{URL}?v=2"])
    assert chosen == ["memos:0.30.0-rc.1", "memos:0.30.0", "a:1", "a:1 #2", URL, f"{URL} #2"]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"url": "https://me:hunter22@h.test/mcp?api_key=hunter22#x"}, "https://h.test/mcp"),
        ({"command": "/bin/srv --token hunter22 -v"}, "srv --token [redacted] -v"),
        ({"command": "srv", "args": ["--api-key=hunter22"]}, "srv --api-key=[redacted]"),
        ({"command": "srv --env=DB_PASSWORD=hunter22"}, "srv --env=DB_PASSWORD=[redacted]"),
        ({"command": "srv -H 'Authorization: Bearer hunter22'"}, "srv -H Authorization: [redacted]"),
        ({"command": "srv postgres://me:hunter22@db/x"}, "srv postgres://db/x"),
        ({"command": "srv", "env": ["API_KEY=hunter22"]}, "srv"),
    ],
)
def test_secrets_are_registered_and_kept_out_of_names(options, name):
    assert names(**options) == [name]
    assert secrets.redact("hunter22") == secrets.REDACTED


def test_a_key_in_a_path_is_kept_out_of_the_name():
    assert names(url="https://h.test/s/ZjM4a9c81b7d4e0f9a2b6c3d/mcp") == ["https://h.test/s/…/mcp"]


def test_only_what_a_start_resets_is_a_throwaway():
    assert all(target(**given).throwaway for given in ({"target": "notes"}, {"image": "a"}))
    assert not target(url=URL).throwaway
    assert not target(command="srv").throwaway
    assert configured(command="srv", throwaway=True).throwaway
    assert not configured(compose="a", throwaway=False).throwaway


async def test_credentials_reach_the_endpoint():
    Path("ca.pem").touch()
    lent = await endpoint(
        url=URL, token="Bearer abc\n", header=["X-Team: y"], ca_bundle="ca.pem", transport="sse"
    )
    assert (lent.token, lent.headers, lent.transport) == ("abc", {"X-Team": "y"}, "sse")
    assert lent.ca_bundle == Path.cwd() / "ca.pem"
    lent = await endpoint(url=URL, client_id="id", client_secret="shh", scope=["read"])
    assert (lent.oauth, lent.transport) == (
        OAuth(client_id="id", client_secret="shh", scopes=("read",)),
        None,
    )


@pytest.mark.parametrize(
    ("options", "token"),
    [
        ({"url": URL}, "ambient"),
        ({"image": "a"}, "ambient"),
        ({"target": "demo"}, "memos_pat_demo"),
        ({"target": "memos"}, "memos_pat_demo"),
        ({"target": "notes"}, None),
        ({"command": "srv"}, None),
        ({"url": URL, "header": "authorization: Basic eDp5"}, None),
        ({"url": URL, "oauth": True}, None),
        ({"targets": {"mine": {"url": URL, "token": "its-own"}}}, "its-own"),
        ({"targets": {"mine": {"url": URL, "header": {"X-Api-Key": "its-own"}}}}, None),
        ({"targets": {"mine": {"url": URL}}}, "ambient"),
    ],
)
def test_mcp_token_goes_only_to_the_users_own_targets_that_have_no_credential(monkeypatch, options, token):
    monkeypatch.setenv("MCP_TOKEN", "ambient")
    assert (
        choose(Settings(token="ambient", **options).with_sources({"token": "shell"}))[0].spec.token == token
    )


def test_an_unusable_mcp_token_stops_only_the_targets_that_need_it(monkeypatch):
    monkeypatch.setenv("MCP_TOKEN", "“pasted”")
    assert choose(load_settings(target="demo"))[0].name == "demo"
    with pytest.raises(SetupError, match=r"MCP_TOKEN.*outside ASCII"):
        choose(load_settings(url=URL))


async def test_a_credential_in_the_options_replaces_the_tables():
    targets = {"mine": {"url": URL, "header": {"Authorization": "Bearer old", "X-Team": "a"}}}
    lent = await endpoint(targets=targets, token="new", header="x-team: b")
    assert (lent.token, lent.headers) == ("new", {"x-team": "b"})
    assert choose(Settings(target="demo", token="wrong"))[0].spec.token == "wrong"


async def test_a_command_is_split_unless_it_is_a_path():
    lent = await endpoint(command=f"'{sys.executable}' -u 'a b'", args=["c"], env=["A=1"])
    assert (lent.command, lent.args, lent.env) == (sys.executable, ("-u", "a b", "c"), {"A": "1"})
    Path("my tools").mkdir()
    Path("my tools/it's here").touch(0o755)
    assert (await endpoint(command="my tools/it's here")).command == str(Path.cwd() / "my tools/it's here")


async def test_a_command_that_cannot_run_says_why():
    Path("server.py").touch()
    with pytest.raises(SetupError, match=r"as in \"python server\.py\""):
        await endpoint(command="server.py")
    with pytest.raises(SetupError, match="Cannot find the command no-such-program"):
        await endpoint(command="no-such-program x")


async def test_a_table_is_expanded_and_anchored_only_when_chosen(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter22")
    Path("conf/src").mkdir(parents=True)
    mine = {
        "command": [sys.executable],
        "args": ["${DB_PASSWORD}", "${UNSET:-plain}", "$${KEPT}", 3],
        "env": {"DEBUG": True},
        "cwd": "src",
        "reads": "get_*",
        "first_call": {"tool": "whoami", "arguments": {"full": True}},
    }
    targets = {"mine": mine, "other": {"url": "${UNSET}", "typo": 1}}
    lent = await endpoint(target="mine", targets=targets, config="conf/mcp-qa-eval.toml")
    assert (lent.args, lent.env) == (("hunter22", "plain", "${KEPT}", "3"), {"DEBUG": "true"})
    assert (lent.cwd, lent.reads) == (Path.cwd() / "conf/src", ("get_*",))
    assert (lent.first_call.name, lent.first_call.arguments) == ("whoami", {"full": True})
    assert secrets.redact("hunter22") == secrets.REDACTED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "demoo"}, "Did you mean demo?"),
        ({"target": URL}, "Give that with --url"),
        ({"target": "notes:full"}, "notes:empty"),
        ({"target": "memos:a b"}, "not an image tag"),
        ({"url": "localhost:1/mcp"}, "--url: write a whole address"),
        ({"target": "demo", "transport": "sse"}, "does not speak sse"),
        ({"target": "demo", "port": 80}, "--port has no effect on the target demo"),
        ({"server": "a"}, "--mcp-config"),
        ({"url": "localhost:8000"}, "http:// or https://"),
        ({"url": "http://h:port/"}, "http:// or https://"),
        ({"url": "http://[::1/"}, "http:// or https://"),
        ({"url": URL, "command": "srv"}, "not both"),
        ({"url": URL, "transport": "stdio"}, "can't speak stdio"),
        ({"url": URL, "args": "x"}, "--args has no effect on a URL"),
        ({"url": URL, "port": 80}, "--port has no effect on a URL"),
        ({"url": URL, "token": "a", "header": "Authorization: b"}, "only one of"),
        ({"url": URL, "header": "X-A: a\nX-B: b"}, "line break"),
        ({"url": URL, "header": "X A: a"}, "one word"),
        ({"url": URL, "client_secret": "a"}, "needs its client id"),
        ({"url": URL, "scope": "a"}, "needs OAuth"),
        ({"url": URL, "ca_bundle": "absent.pem"}, "cannot find"),
        ({"command": "srv", "token": "a"}, "--token has no effect on a command that speaks stdio"),
        ({"command": "srv", "transport": "http"}, "needs {port}"),
        ({"command": "srv 'open"}, "never closed"),
        ({"command": " "}, "empty"),
        ({"image": "a", "no_docker": True}, "Drop --no-docker"),
        ({"image": "./absent"}, "cannot find"),
    ],
)
def test_mistaken_options_are_explained(options, message):
    with pytest.raises(SetupError) as raised:
        names(**options)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "exactly one of image, build"),
        ({"url": URL, "image": "a"}, "exactly one of image, build"),
        ({"url": URL, "headers": {}}, "Did you mean header?"),
        ({"url": URL, "env": {"A": "1"}}, "env has no effect on a URL"),
        ({"url": "${ABSENT}"}, "${ABSENT} is not set"),
        ({"image": "a", "port": "high"}, "port: it should be a whole number"),
        ({"image": "a", "args": "-v"}, "args: it should be a list"),
        ({"command": {"a": 1}}, "a list of words"),
        ({"image": "a", "seed": {"command": "x", "token_form": "y"}}, "Did you mean token_from?"),
        ({"image": "a", "seed": {"request": "/login"}}, "a method and a path"),
        ({"image": "a", "seed": [{}]}, "either a command or a request"),
        ({"command": "srv", "seed": {"request": "GET /"}}, "seeded only by a command"),
    ],
)
def test_mistaken_tables_are_explained(table, message):
    with pytest.raises(SetupError) as raised:
        configured(**table)
    assert str(raised.value).startswith("mcp-qa-eval.toml, [targets.mine]")
    assert message in str(raised.value)


async def test_mcp_client_secret_goes_only_with_a_client_id(monkeypatch):
    monkeypatch.setenv("MCP_CLIENT_SECRET", "ambient")
    assert len(choose(load_settings(target=["demo", "notes"]))) == 2
    for own, sent in [({}, "ambient"), ({"client-secret": "its-own"}, "its-own")]:
        [mine] = choose_targets(load_settings(targets={"mine": {"url": URL, "client-id": "id", **own}}))
        async with mine.start() as lent:
            assert lent.oauth == OAuth(client_id="id", client_secret=sent)


def test_a_line_copied_from_a_page_is_split_at_its_no_break_spaces():
    assert choose(Settings(command="npx\xa0-y pkg"))[0].spec.words == ("npx", "-y", "pkg")
