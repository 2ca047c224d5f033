"""The three promises: one folder, the named targets, one budget."""

import os
from pathlib import Path

import anyio
import pytest

from mcp_qa_eval.core.concurrency import gather
from tests.mcp_server.calling import configure, questions, served
from tests.support.model_api import call

pytestmark = pytest.mark.anyio

OUTSIDE = "leads outside the folder"
# The stand-in's replies cost well under a cent at real prices, so this makes each one cost dollars.
DEAR = "model = 'claude-sonnet-5-5'\n[prices.'claude-sonnet-5-5']\ninput = 0\noutput = 1000000"


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """A folder beside the server's, whose name begins the same."""
    for name in ("project", "project-other"):
        (tmp_path / name).mkdir()
    other = tmp_path / "project-other"
    (other / "t.jsonl").write_text('{"steps": []}')
    questions(other / "q.yaml")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(other))
    return other


async def test_no_spelling_of_a_path_leaves_the_folder(outside):
    Path("link.jsonl").symlink_to(outside / "t.jsonl")
    Path("door").symlink_to(outside)
    Path(".mcp-qa-eval").mkdir()
    Path(".mcp-qa-eval/last").write_text(str(outside / "t.jsonl"))
    names = ["../project-other/t.jsonl", str(outside / "t.jsonl"), "~/t.jsonl", "link.jsonl", "door/t.jsonl"]
    async with served() as server:
        for name in [*names, "last", "../project-other/absent.jsonl", "door/../project-other/t.jsonl"]:
            assert OUTSIDE in await server.refusal("score_transcript_file", path=name)
            assert OUTSIDE in await server.refusal("get_pass_at_k", path=name)
            assert OUTSIDE in await server.refusal("explain_run", run=name)
        for tool in ("validate_questions", "verify_answers", "run_questions"):
            assert OUTSIDE in await server.refusal(tool, files=["door/q.yaml"])
        assert OUTSIDE in await server.refusal("lint_skills", folder="door")


@pytest.mark.parametrize(
    ("link", "tool", "arguments"),
    [
        ("sub/more.yaml", "validate_questions", {"files": ["sub"]}),
        ("sub/q.yaml.lock", "verify_answers", {"files": ["sub/q.yaml"]}),
        ("sub/q.yaml.lock", "run_questions", {"files": ["sub"]}),
        ("sub/shard.jsonl", "explain_run", {"run": "sub"}),
        ("sub/SKILL.md", "lint_skills", {"folder": "."}),
        ("sub/skills", "run_questions", {"files": ["sub/skilled.yaml"]}),
        (".mcp-qa-eval", "run_questions", {"files": ["sub/q.yaml"]}),
        ("prompt.txt", "run_questions", {"files": ["sub/q.yaml"]}),
    ],
)
async def test_files_that_are_opened_on_the_way_are_confined_too(outside, demo_url, link, tool, arguments):
    configure(demo_url, "system_prompt = 'prompt.txt'")
    Path("sub").mkdir()
    questions("sub/q.yaml")
    Path("sub/skilled.yaml").write_text("cases: [{question: Why, answer: x, skill: greet}]")
    Path(link).symlink_to(outside / "q.yaml")
    async with served() as server:
        assert OUTSIDE in await server.refusal(tool, **arguments)


async def test_odd_names_get_a_message_without_this_machines_paths(outside):
    os.mkfifo("pipe.jsonl")
    Path("empty.jsonl").touch()
    Path("loop.jsonl").symlink_to("loop.jsonl")
    async with served() as server:
        for name in ("pipe.jsonl", "empty.jsonl", "loop.jsonl", "a\0b", "x" * 5000, "~nobody-at-all/t", "."):
            message = await server.refusal("score_transcript_file", path=name)
            assert "bug" not in message
            assert str(outside.parent) not in message


async def test_the_files_that_a_log_names_are_not_opened(outside, demo_url):
    configure(demo_url)
    async with served() as server:
        log = Path((await server.ask("run_questions", files=questions()))["log"])
        log.write_text(log.read_text().replace('"q.yaml"', f'"{questions(outside / "q.yaml", "7")[0]}"'))
        explained = await server.ask("explain_run", question="q1")
    assert explained["failures"][0]["expected"] == "1"


async def test_only_named_targets_are_used(demo_url):
    configure(demo_url)
    async with served() as server:
        for name in ("notes", "memos", "mine:empty", demo_url):
            assert "valid targets are: mine." in await server.refusal("lint_server", target=name)
        bundled = questions(target="demo")
        for tool in ("verify_answers", "run_questions"):
            assert "q.yaml's target, demo, is not named" in await server.refusal(tool, files=bundled)
        assert (await server.ask("verify_answers", files=bundled, target="mine"))["holds"] == 1
    async with served(target=["notes"]) as server:
        assert (await server.ask("list_targets"))["targets"] == ["notes", "mine"]
        assert "give `target`" in await server.refusal("verify_answers", files=questions())


async def test_a_server_at_the_top_of_the_config_is_the_default(demo_url):
    Path("mcp-qa-eval.toml").write_text(f"url = '{demo_url}'\ntoken = 'memos_pat_demo'")
    async with served() as server:
        assert (await server.ask("list_targets"))["targets"] == ["default"]
        assert (await server.ask("verify_answers", files=questions()))["holds"] == 1


async def test_without_its_own_budget_it_uses_no_model(demo_url, play):
    api = play(lambda turn: "<response>1</response>")
    configure(demo_url, "budget = 100\nmodel = 'claude-sonnet-5-5'")
    async with served() as server:
        ran = await server.ask("run_questions", files=questions())
    assert (ran["verdict"], "model" in ran, api.requests) == ("pass", False, [])
    assert "not a model's score" in ran["notes"][0]


async def test_a_budget_without_credentials_is_an_error(demo_url):
    configure(demo_url)
    async with served(budget=1) as server:
        assert "needs credentials" in await server.refusal("run_questions", files=questions())
        assert (await server.ask("list_targets"))["budget_left"] == 1


async def test_concurrent_runs_share_one_budget(demo_url, play):
    api = play(lambda turn: "<response>1</response>")
    configure(demo_url, DEAR)
    arguments = {"files": questions()}
    async with served(budget=1000) as server:
        cost = (await server.ask("run_questions", **arguments))["dollars"]
        assert (await server.ask("list_targets"))["budget_left"] == 1000 - cost
    api.requests.clear()
    async with served(budget=2 * cost) as server:
        results = await gather(range(4), lambda _: server.client.call_tool("run_questions", arguments), 4)
        assert (await server.ask("run_questions", no_model=True, **arguments))["verdict"] == "pass"
    assert len(api.requests) == 2
    assert sum("used up" in result.content[0].text for result in results) == 2


async def test_cancelling_a_run_wins_no_money_back(demo_url, play):
    loop, asked = anyio.lowlevel.current_token(), anyio.Event()

    async def stall(turn):
        await anyio.to_thread.run_sync(lambda: anyio.from_thread.run_sync(asked.set, token=loop))
        return call("auth_get_current_user")

    play(stall)
    configure(demo_url, "max_steps = 1000")
    async with served(budget=50) as server:
        async with anyio.create_task_group() as calls:
            calls.start_soon(server.client.call_tool, "run_questions", {"files": questions()})
            await asked.wait()
            calls.cancel_scope.cancel()
        assert "used up" in await server.refusal("run_questions", files=questions())
