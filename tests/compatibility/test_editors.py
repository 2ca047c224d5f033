"""Each editor's list of servers, read as that editor reads it."""

import json
import sys
from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.targets import headers_helper
from tests.support.cli import cli
from tests.support.mcp_servers import status
from tests.support.scene import FILE, statuses
from tests.targets.helpers import endpoint

pytestmark = pytest.mark.anyio
URL = "http://127.0.0.1:9/mcp"
TOKEN = "s3cret-t0ken-value"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("REGION", "eu")
    return tmp_path / "home"


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return path


def listing(path, **entry):
    entry = entry if entry.keys() & {"url", "httpUrl"} else {"command": sys.executable} | entry
    return save(path, {"mcpServers": {"mine": entry}})


@pytest.mark.parametrize(
    ("path", "bare", "tilde"),
    [
        (".mcp.json", True, True),
        (".gemini/settings.json", True, False),
        (".copilot/mcp-config.json", True, False),
        (".vscode/mcp.json", False, True),
        (".cursor/mcp.json", False, True),
        ("claude_desktop_config.json", False, False),
    ],
)
async def test_what_each_editor_fills_in(home, path, bare, tilde):
    args = ["$REGION-1", "~/notes", "~", "a~/b", "~other", "pa$unset", "$1", "${REGION}"]
    lent = await endpoint(mcp_config=listing(path, type="local", args=args, env={"WHERE": "$REGION"}))
    region, start = "eu" if bare else "$REGION", str(home) if tilde else "~"
    assert lent.args == (f"{region}-1", f"{start}/notes", start, "a~/b", "~other", "pa$unset", "$1", "eu")
    assert (lent.env, lent.cwd) == ({"WHERE": region}, Path.cwd())


async def test_a_line_for_a_shell_is_left_to_that_shell():
    args = ["-c", "REGION=us; echo $REGION", "~/server"]
    assert (await endpoint(mcp_config=listing(".mcp.json", command="sh", args=args))).args == tuple(args)


async def test_a_variable_of_the_entry_is_left_for_the_server_to_fill():
    entry = {"args": ["Authorization:${AUTH_HEADER}"], "env": {"AUTH_HEADER": f"Bearer {TOKEN}"}}
    assert (await endpoint(mcp_config=listing(".mcp.json", **entry))).args == tuple(entry["args"])
    for unset in ({"args": ["${AUTH_HEADER}"]}, {"env": {"AUTH_HEADER": "${AUTH_HEADER}"}}):
        with pytest.raises(SetupError, match=r"\$\{AUTH_HEADER\} is not set"):
            await endpoint(mcp_config=listing(".mcp.json", **unset))


async def test_an_unset_env_reference_is_empty(caplog):
    lent = await endpoint(mcp_config=listing(".vscode/mcp.json", args=["a${env:ABSENT}b"]))
    assert (lent.args, "${env:ABSENT} is not set" in caplog.text) == (("ab",), True)


@pytest.mark.parametrize("inside", [".", "src"])
async def test_a_projects_server_runs_in_that_project(home, monkeypatch, inside):
    servers, project = {"mcpServers": {"mine": {"command": sys.executable}}}, Path.cwd() / "app"
    elsewhere = {"mcpServers": {"other": {"command": "absent"}}}
    (project / "src").mkdir(parents=True)
    monkeypatch.chdir(project / inside)
    config = save(home / ".claude.json", {"projects": {project.as_posix(): servers, "/other": elsewhere}})
    assert (await endpoint(mcp_config=config)).cwd == project
    assert (await endpoint(mcp_config=save(config, servers))).cwd == project / inside


def test_the_folder_of_another_projects_server_is_named(home):
    config = save(home / ".claude.json", {"projects": {"/other": {"mcpServers": {"a": {"command": "x"}}}}})
    assert "Run in one: /other" in cli("tools", "--mcp-config", config).said


@pytest.mark.parametrize("path", [".cursor/mcp.json", ".config/Code/User/mcp.json"])
async def test_a_users_own_file_follows_the_current_project(home, path):
    save(home / "x.env", "LEVEL=debug")
    lent = await endpoint(mcp_config=listing(home / path, args=["${workspaceFolder}"], envFile="~/x.env"))
    assert (lent.args, lent.env) == ((str(Path.cwd()),), {"LEVEL": "debug"})


async def test_an_editors_command_speaks_stdio_whatever_its_words():
    lent = await endpoint(mcp_config=listing(".mcp.json", env={"TEMPLATE": "http://{host}:{port}"}))
    assert lent.env == {"TEMPLATE": "http://{host}:{port}"}


async def test_an_empty_list_of_tools_offers_none():
    assert not (await endpoint(mcp_config=listing(".mcp.json", tools=[]))).offers("fetch")


async def test_geminis_other_settings_hide_no_server():
    entry = {"httpUrl": URL, "url": "http://127.0.0.1:9/sse", "oauth": {"enabled": True, "redirectUri": URL}}
    config = save(".gemini/settings.json", {"mcp": {"allowed": ["mine"]}, "mcpServers": {"mine": entry}})
    lent = await endpoint(mcp_config=config)
    assert (lent.url, lent.oauth.browser, lent.oauth.redirect_uri) == (URL, True, URL)


async def test_claude_codes_callback_port():
    lent = await endpoint(
        mcp_config=listing(".mcp.json", url=URL, oauth={"clientId": "me", "callbackPort": 7777})
    )
    assert lent.oauth.redirect_uri == "http://localhost:7777/callback"


CODEX = f"""
model = "any"

[mcp_servers.local]
command = '{sys.executable}'
args = ["${{REGION}}", "~/é"]
env = {{ LEVEL = "debug" }}
env_vars = ["REGION", "ABSENT", {{ name = "TEAM", source = "local" }}]
cwd = "app"

[mcp_servers.remote]
url = "{URL}"
bearer_token_env_var = "MY_TOKEN"
http_headers = {{ X-Fixed = "1" }}
env_http_headers = {{ X-Region = "REGION", X-Absent = "ABSENT" }}
enabled = false
"""


@pytest.mark.parametrize("path", ["CONFIG.TOML", ".codex/config.toml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_codex(monkeypatch, path, encoding):
    monkeypatch.setenv("TEAM", "search")
    Path("app").mkdir()
    Path(save(path, "")).write_text(CODEX, encoding, newline="\r\n")
    local = await endpoint(mcp_config=path)
    assert (local.command, local.args, local.cwd) == (
        sys.executable,
        ("${REGION}", "~/é"),
        Path.cwd() / "app",
    )
    assert local.env == {"REGION": "eu", "TEAM": "search", "LEVEL": "debug"}
    with pytest.raises(SetupError, match="MY_TOKEN, is not set"):
        await endpoint(mcp_config=path, server="remote")
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    remote = await endpoint(mcp_config=path, server="remote")
    assert (remote.url, remote.token, remote.headers) == (URL, TOKEN, {"X-Fixed": "1", "X-Region": "eu"})


def test_a_broken_toml_file_is_called_that():
    refused = cli("tools", "--mcp-config", save("config.toml", "[mcp_servers.a]\ncommand = npx"))
    assert (refused.status, "not valid TOML" in refused.err, "line 2" in refused.said) == (2, True, True)


@pytest.mark.parametrize(
    ("entry", "offered"),
    [
        ({"tools": ["*"]}, ["fetch", "delete_entry"]),
        ({"tools": [{"name": "fetch"}]}, ["fetch", "delete_entry"]),
        ({"includeTools": ["fetch"]}, ["fetch"]),
        ({"enabled_tools": ["fetch", "delete_entry"], "disabled_tools": ["fetch"]}, ["delete_entry"]),
    ],
)
def test_the_model_is_offered_what_the_editor_would_offer(scene, entry, offered):
    listed = cli("tools", "--json", "--mcp-config", listing("mcp.json", url=scene.url, **entry))
    assert [tool["name"] for tool in listed.json["tools"]] == offered


def with_helper(scene, source):
    save("app/headers.py", source)
    headers = {"authorization": "Bearer stale", "X-Kept": "1"}
    helper = f'"{sys.executable}" -S headers.py'
    return [
        "--mcp-config",
        listing("app/.mcp.json", type="http", url=scene.url, headers=headers, headersHelper=helper),
    ]


HELPER = f"""
import json, os
print("ran", file=open("runs", "a"))
about = " ".join(os.environ[f"CLAUDE_CODE_MCP_SERVER_{{part}}"] for part in ("NAME", "URL"))
key = os.getenv("ANTHROPIC_API_KEY", "")
print(json.dumps({{"Authorization": "Bearer {TOKEN}", "X-About": about, "X-Key": key}}))
"""


def test_a_headers_helper_gives_secret_headers(scene):
    scene.serve(f"Lagos, for {TOKEN}", token=TOKEN)
    ran = cli("run", FILE, "--json", "--log", "log.jsonl", *with_helper(scene, HELPER))
    sent = scene.server.requests[-1][1]
    assert (statuses(ran), sent["x-kept"], sent["x-about"], sent["x-key"]) == (
        ["pass"],
        "1",
        f"mine {scene.url}",
        "",
    )
    assert TOKEN not in ran.said + Path("log.jsonl").read_text() + scene.api.turns[-1].results[0].text
    line = cli("call", "fetch", "--curl", *with_helper(scene, HELPER)).out
    assert "Bearer $MCP_TOKEN" in line
    assert "missing-token" in cli("lint", "--json", *with_helper(scene, HELPER)).json["passed"]


@pytest.mark.parametrize(("refusals", "exit_status"), [(1, 0), (2, 3)])
def test_the_helper_runs_again_when_its_token_expires(scene, refusals, exit_status):
    scene.server.faults += [status(401)] * refusals
    assert cli("call", "fetch", *with_helper(scene, HELPER)).status == exit_status
    assert Path("app/runs").read_text().split() == ["ran", "ran"]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (f"print('{TOKEN}'); raise SystemExit('Not signed in.')", "Not signed in."),
        (f"print('{TOKEN}')", "one JSON object"),
        ("print('[]')", "one JSON object"),
        (f"""print('{{"A": ["{TOKEN}"]}}')""", "printed"),
        (f"""print(r'{{"A": "{TOKEN}\\nB: c"}}')""", "line break"),
        ("import time; time.sleep(60)", "took over"),
    ],
)
def test_a_failed_helper_is_named(scene, monkeypatch, source, why):
    if "sleep" in source:
        monkeypatch.setattr(headers_helper, "SECONDS", 0.1)
    failed = cli("tools", *with_helper(scene, source))
    assert (failed.status, scene.server.requests) == (2, [])
    assert ("headersHelper" in failed.said, why in failed.said, TOKEN in failed.said) == (True, True, False)
