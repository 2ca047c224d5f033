"""Against programs that only play the clients. test_real_clients.py has the real ones."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.outside.programs import client, command
from tests.support.cli import cli
from tests.support.mcp_servers import Raw
from tests.support.scene import case, trial


def kept():
    return json.loads(Path("kept.json").read_text())


def test_no_real_client_can_be_found():
    assert (shutil.which("claude"), shutil.which("codex")) == (None, None)


def test_each_agent_is_a_variant_with_its_version_model_and_usage(scene):
    meta = "{'x-codex-turn-metadata': {'model': 'gpt-chosen'}}"
    codex = client(
        "codex", f"rpc('tools/list'); rpc('tools/call', name='fetch', _meta={meta}); finish('No idea')"
    )
    done = scene.run("--agent", "builtin", *client("claude-code"), *codex, "-o", "r.md", "-o", "r.html")
    assert [(v["agent"], v["agent_version"], v["model"], v["score"]) for v in done.json["variants"]] == [
        ("builtin", None, "claude-sonnet-5-5", 1),
        ("claude-code", "2.1.358", "claude-chosen", 1),
        ("codex", "0.177.3", "gpt-chosen", 0),
    ]
    assert [(v["cost"]["tokens"], v["cost"]["dollars"]) for v in done.json["variants"][1:]] == [
        (17, 0.25),
        (12, None),
    ]
    assert [each["second"]["variant"] for each in done.json["comparisons"]] == ["claude-code", "codex"]
    assert "claude-code 2.1.358 (claude-chosen)" in Path("r.md").read_text().splitlines()[0]


def test_a_client_runs_in_an_empty_folder_without_what_dotenv_sets(scene):
    Path(".env").write_text("NODE_OPTIONS=--require=./x.js")
    scene.ask(case(question="@/etc/hosts for id 1"))
    assert scene.run(*client("claude-code"), "-m", "opus").json["model"] == "opus"
    assert (kept()["folder"], "NODE_OPTIONS" in kept()["env"], kept()["args"][-2:]) == (
        [],
        False,
        ["--model", "opus"],
    )
    assert kept()["stdin"]["client_composed"] is True
    assert not any("hosts" in word for word in kept()["args"])


def test_codex_turns_off_each_other_server_and_loads_no_skill(scene):
    Path("s.txt").write_text('Say "it\'s" \\ é\nin <response>')
    scene.ask(case(question="Does $mine or $3d cost $5 for id 1"))
    assert scene.run(*client("codex"), "--system-prompt", "s.txt").status == 0
    args = kept()["args"]
    given = tomllib.loads("\n".join(word for word in args if word.startswith(("mcp_servers", "developer"))))
    assert {name: each.get("enabled") for name, each in given["mcp_servers"].items()} == {
        "odd name": False,
        "sut": False,
        "sut2": None,
    }
    assert given["developer_instructions"] == Path("s.txt").read_text()
    assert kept()["stdin"] == "Does $\u200bmine or $\u200b3d cost $5 for id 1"


REFUSED = "emit(type='turn.failed', error={'message': 'unexpected status 401 Unauthorized'}); sys.exit(1)"


@pytest.mark.parametrize(
    ("agent", "env", "body", "fix"),
    [
        ("claude-code", {"PATH": "/nowhere"}, "", "Install it: npm install -g @anthropic-ai/claude-code"),
        ("claude-code", {"VERSION": "2.1.99"}, "", "2.1.99 is too old: 2.1.248 is needed"),
        ("claude-code", {"VERSION": "unknown"}, "", "gave no version"),
        ("claude-code", {"SIGNED_OUT": "1"}, "", "Run `claude auth login`"),
        (
            "claude-code",
            {},
            "finish('Expired', is_error=True, api_error_status=401)",
            "Run `claude auth login`",
        ),
        ("codex", {"VERSION": "0.50.0"}, "", "too old"),
        ("codex", {"SIGNED_OUT": "1"}, REFUSED, "Run `codex login`"),
        ("codex", {"CODEX_API_KEY": "a-bad-key-0123"}, REFUSED, "Run `codex login`"),
    ],
)
def test_a_client_that_is_missing_old_or_signed_out_is_status_2(scene, agent, env, body, fix):
    flags = client(agent, body)
    os.environ.update(env)
    done = scene.run(*flags)
    assert (done.status, fix in done.said) == (2, True)


def test_codex_may_work_though_it_says_that_it_is_signed_out(scene):
    os.environ["SIGNED_OUT"] = "1"
    body = "finish(rpc('tools/list') and city() if 'EVAL_MCP_URL' in os.environ else 'ready')"
    assert scene.run(*client("codex", body)).status == 0


@pytest.mark.parametrize(
    ("agent", "body", "words"),
    [
        (
            "claude-code",
            "finish('You have hit your limit', is_error=True)",
            "failed. You have hit your limit",
        ),
        ("claude-code", "finish('<response>Lagos</response>')", "never connected"),
        ("claude-code", "sys.exit('Segfault')", "Segfault"),
        ("codex", "emit(type='turn.failed', error={'message': 'Usage limit'}); sys.exit(1)", "Usage limit"),
        ("codex", "finish('<response>Lagos</response>')", "never connected"),
        ("codex", "rpc('tools/list')", "Codex failed."),
    ],
)
def test_a_clients_trouble_is_no_wrong_answer(scene, agent, body, words):
    done = scene.run(*client(agent, body))
    assert (done.status, trial(done)["cause"]) == (3, "agent_error")
    assert words in trial(done)["reason"]


@pytest.mark.parametrize(
    ("agent", "text", "structured", "words"),
    [
        ("claude-code", "Lagos", {"id": 1}, "shows its model the structuredContent"),
        ("claude-code", "It is Lagos.", {"city": "Lagos"}, None),
        ("codex", "Lagos", {"id": 1}, None),
        ("codex", "Lagos " + "x" * 40_000, None, "too large for this client"),
    ],
    ids=range(4),
)
def test_blame_knows_what_a_client_hides(scene, agent, text, structured, words):
    scene.serve(Raw(content=[{"type": "text", "text": text}], structuredContent=structured))
    failed = trial(
        scene.run(*client(agent, "rpc('tools/list'); city(); finish('<response>Oslo</response>')"))
    )
    assert failed["cause"] == ("cut_off" if words else "misread")
    assert (words or "") in failed["reason"]


def test_a_client_gets_the_model_that_was_meant_for_it(scene):
    scene.configure('model = "claude-opus-5-5"')
    scene.run(*client("codex"))
    assert "-m" not in kept()["args"]
    scene.run(*client("codex"), "-m", "openai:gpt-5.5")
    assert "gpt-5.5" in kept()["args"]


def test_claude_code_keeps_to_a_budget(scene):
    done = scene.run(*client("claude-code"), "--budget", "0.6", "--repeat", "5")
    assert (done.status, done.json["passed"], done.json["cost"]["dollars"]) == (3, 2, 0.5)


@pytest.mark.parametrize(
    ("agent", "flags", "message"),
    [
        ("codex", ("--budget", "1"), "codex does not tell what it spends"),
        ("command", ("--budget", "1"), "--agent-command does not tell"),
        ("claude-code", ("--replay", "last"), "--replay is for the builtin agent"),
        ("claude-code", ("--max-steps", "20"), "--max-steps cannot be applied to claude-code"),
        ("claude-code", ("--base-url", "http://127.0.0.1:9"), "--base-url cannot be applied"),
        ("command", ("--effort", "low"), "--effort cannot be applied"),
        ("codex", ("--no-model",), "contradict each other"),
        (None, ("--agent-timeout", "9"), "none is named"),
        (None, ("--agent", "claude"), "claude-code"),
        (None, ("--agent-command", " "), "is empty"),
        (None, ("--agent-command", "no-such-agent"), "Cannot find the command"),
    ],
)
def test_what_an_agent_cannot_honour_is_refused_before_it_starts(scene, agent, flags, message):
    chosen = () if agent is None else command("keep()") if agent == "command" else client(agent)
    done = scene.run(*chosen, *flags)
    assert (done.status, message in done.said) == (2, True)
    assert (Path("kept.json").exists(), scene.server.requests) == (False, [])


def test_no_client_starts_unasked(scene):
    client("claude-code")
    del os.environ["ANTHROPIC_API_KEY"]
    assert "--agent claude-code" in scene.run().said
    scene.ask(case(derive="found"))
    done = scene.run()
    assert (done.json["agent"], "--agent" in done.json["notes"][0]) == (None, True)
    Path(".env").write_text("MCP_QA_EVAL_AGENT=claude-code")
    assert (scene.run().status, Path("kept.json").exists()) == (2, False)


def test_the_config_names_the_agent_of_a_gate_and_of_its_baseline(scene):
    client("claude-code")
    del os.environ["ANTHROPIC_API_KEY"]
    scene.ask(case(derive="found"))
    scene.configure('agent = "claude-code"\n[gate]\nverify = "q.yaml"\nmodel = "q.yaml"')
    assert (cli("gate", "--no-model").status, Path("kept.json").exists()) == (0, False)
    assert cli("gate").status == cli("report", "--save-baseline", "b.json").status == 0
    assert [gate["name"] for gate in scene.run("--baseline", "b.json").json["gates"]] == [
        "max-drop",
        "max-growth",
    ]
    other = scene.run("--baseline", "b.json", *command(), "-m", "claude-chosen")
    assert "claude-chosen in claude-code, so effort is not compared" in other.json["gates"][0]["reason"]
