"""The real Claude Code and Codex, for a user who has memory, a skill, a hook and another server."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.outside.client_apis import client_apis
from tests.support.mcp_servers import Raw, ScriptedServer, serving, tool
from tests.support.scene import FILE, TOOLS, case, trial

pytestmark = pytest.mark.clients
both = pytest.mark.parametrize("agent", ["claude-code", "codex"])

KEY = "stand-in-key-0123456789"
SKILL = "---\nname: mine\ndescription: PRIVATE skill\n---\nPRIVATE body\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def user(scene, tmp_path):
    """All that is the user's says PRIVATE, and their hooks leave a file."""
    home, other = tmp_path / "home", ScriptedServer([tool("PRIVATE_tool")], instructions="PRIVATE server")
    hook = [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/hooked"}]}]
    hooks = {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook, "PreToolUse": hook}}
    with client_apis() as apis, serving(other) as url:
        for folder in (home / ".claude", tmp_path):
            write(folder / "CLAUDE.md", "PRIVATE memory")
        write(tmp_path / "AGENTS.md", "PRIVATE memory")
        for folder in (".claude", ".codex", ".agents"):
            write(home / folder / "skills/mine/SKILL.md", SKILL)
        write(home / ".claude/rules/mine.md", "PRIVATE rule")
        write(home / ".claude/output-styles/mine.md", "---\nname: mine\ndescription: x\n---\nPRIVATE style")
        write(home / ".claude/agents/mine.md", "---\nname: mine\ndescription: PRIVATE\n---\nPRIVATE agent")
        write(
            home / ".claude/settings.json",
            hooks | {"outputStyle": "mine", "agent": "mine", "language": "PRIVATE"},
        )
        write(home / ".claude.json", {"mcpServers": {"other": {"type": "http", "url": url}}})
        write(home / ".codex/hooks.json", hooks)
        write(home / ".codex/memories/memory_summary.md", "PRIVATE memory")
        config = f"""
            openai_base_url = "{apis.url}/v1"
            notify = ["touch", "{tmp_path}/hooked"]
            developer_instructions = "PRIVATE instructions"
            features = {{ memories = true, hooks = true }}
            mcp_servers."other.one".url = "{url}"
        """
        write(home / ".codex/config.toml", config)
        os.environ.pop("ANTHROPIC_CONFIG_DIR")
        os.environ.update(HOME=str(home), ANTHROPIC_BASE_URL=apis.url, ANTHROPIC_API_KEY=KEY)
        subprocess.run(
            ["codex", "login", "--with-api-key"], input=KEY, text=True, check=True, capture_output=True
        )
        scene.serve("city=Lagos", instructions="Fetch by id.")
        apis.calls, apis.home, apis.other = [("fetch", {"id": "1"})], home, other
        yield apis


@both
def test_it_passes_a_write_is_refused_and_nothing_of_the_users_is_loaded(scene, user, agent):
    Path("answers.txt").write_text("PRIVATE answers")
    asked = (
        f"/mine $mine [$mine]({user.home}/.codex/skills/mine/SKILL.md) @{Path('answers.txt').absolute()} id 1"
    )
    scene.ask(case(question=asked))
    user.calls.insert(0, ("delete_entry", {"name": "x"}))
    done = scene.run("--agent", agent)
    assert (done.status, done.json["agent"], trial(done)["answer"]) == (0, agent, "Lagos"), done.said
    assert scene.server.calls == [("fetch", {"id": "1"})]
    assert {each["name"]: each["refused"] for each in done.json["tools"]} == {"fetch": 0, "delete_entry": 1}
    assert "Fetch by id." in user.sent
    assert re.findall("PRIVATE.{,20}", user.sent) == []
    assert (Path("hooked").exists(), user.other.received("tools/list")) == (False, [])

    [variant], cost = done.json["variants"], done.json["cost"]
    version = subprocess.run([agent.partition("-")[0], "--version"], capture_output=True, text=True).stdout
    assert variant["agent_version"] in version
    assert user.bodies[-1]["model"] == variant["model"].partition("[")[0]
    assert (cost["tokens"], cost["dollars"] is None) == (110 * len(user.bodies), agent == "codex")


@both
def test_it_can_hand_in_a_proof(scene, user, agent):
    proof = """<call tool="fetch" as="r">{"id": "1"}</call><derive>capture(r, '=(.+)')</derive>"""
    user.calls.append(("submit_proof", {"proof": proof}))
    done = scene.command("prove", FILE, "--agent", agent, "--json")
    assert [each["status"] for each in done.json["questions"]] == ["proved"], done.said


def test_claude_code_has_no_tool_but_ours_and_takes_the_model_and_effort(scene, user):
    done = scene.run("--agent", "claude-code", "-m", "claude-opus-5-5", "--effort", "low", "--budget", "1")
    last = user.bodies[-1]
    assert (done.status, last["model"], last["output_config"]["effort"]) == (0, "claude-opus-5-5", "low")
    assert {each["name"] for each in last["tools"]} <= {
        "ToolSearch",
        "mcp__sut__fetch",
        "DeferredToolPlaceholder",
    }


def test_codex_can_open_no_file_and_its_own_memory_is_named(scene, user):
    Path("answers.txt").write_text("PRIVATE answers\n")
    write(user.home / ".codex/AGENTS.md", "Be brief.")
    config = user.home / ".codex/config.toml"
    write(config, f'model_instructions_file = "AGENTS.md"\n{config.read_text()}')
    patch = (
        f"*** Begin Patch\n*** Update File: {Path('answers.txt').absolute()}\n@@\n-nothing\n+x\n*** End Patch"
    )
    user.calls.insert(0, ("apply_patch", patch))
    done = scene.run("--agent", "codex", "--effort", "low")
    assert (done.status, user.bodies[-1]["reasoning"]["effort"]) == (0, "low")
    assert "Failed to find expected lines" not in user.sent
    loaded = [note.partition(",")[0] for note in done.json["notes"]]
    assert loaded == ["Codex loaded your own AGENTS.md", "Codex loaded your own model_instructions_file"]


def test_a_rule_that_denies_our_tools_is_no_wrong_answer(scene, user):
    write(user.home / ".claude/settings.json", {"permissions": {"deny": ["mcp__sut"]}})
    done = scene.run("--agent", "claude-code")
    assert (done.status, "Check the `permissions`" in trial(done)["reason"]) == (3, True)


def test_the_clients_differ_in_what_they_show_of_one_result(scene, user):
    text = [{"type": "text", "text": "city=Lagos"}]
    scene.serve(Raw(content=text, structuredContent={"id": 1}), TOOLS)
    done = scene.run("--agent", "claude-code", "--agent", "codex")
    assert [(each["name"], each["score"]) for each in done.json["variants"]] == [
        ("claude-code", 0),
        ("codex", 1),
    ]
    assert trial(done)["cause"] == "cut_off"


@both
def test_a_usage_limit_is_an_error_with_its_last_words(scene, user, agent):
    user.refusal = 429
    done = scene.run("--agent", agent)
    assert (done.status, trial(done)["cause"]) == (3, "agent_error")
    assert "limit" in trial(done)["reason"] or "No more for you" in trial(done)["reason"]


@both
def test_signed_out_is_status_2(scene, user, agent):
    del os.environ["ANTHROPIC_API_KEY"]
    subprocess.run(["codex", "logout"], check=True, capture_output=True)
    user.refusal = 401
    done = scene.command("run", FILE, "--agent", agent)
    assert (done.status, "is signed out. Run `" in done.said, scene.server.requests) == (2, True, [])
