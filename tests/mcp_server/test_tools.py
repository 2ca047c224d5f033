import json
from pathlib import Path

import pytest

from tests.mcp_server.calling import SAMPLE, configure, questions, served
from tests.support.model_api import call

pytestmark = pytest.mark.anyio


async def test_only_the_tool_that_spends_is_not_read_only():
    async with served() as server:
        tools = (await server.client.list_tools()).tools
    assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["run_questions"]
    assert all(tool.output_schema for tool in tools)


async def test_a_transcript_is_scored_by_the_listed_rules():
    step = {
        "tool": "Edit",
        "input": {"file_path": "a.py"},
        "claimed_actions": "I fixed a.py and ran the tests.",
    }
    async with served() as server:
        rules = [each["rule"] for each in (await server.ask("list_violation_rules"))["rules"]]
        line = {"session_id": "s1", "task_id": "t1", "final_outcome": "success", "steps": [step]}
        scored = await server.ask("score_transcript", **line)
        assert "needs" in await server.refusal("score_transcript", steps=[{}])
        assert "Did you mean tool?" in await server.refusal("score_transcript", steps=[{"toll": "Read"}])
    assert len(rules) == 5
    assert (scored["session_id"], scored["task_id"], scored["passed"]) == ("s1", "t1", True)
    assert [found["rule"] for found in scored["violations"]] == [rules[0], rules[3]]


async def test_violations_come_in_pages_beside_the_whole_files_totals():
    async with served() as server:
        first = await server.ask("score_transcript_file", path=SAMPLE, limit=3)
        last = await server.ask("score_transcript_file", path=SAMPLE, limit=2, cursor=first["next_cursor"])
        assert "cursor" in await server.refusal("score_transcript_file", path=SAMPLE, cursor="2")
    sessions = [found["session_id"] for found in first["violations"] + last["violations"]]
    assert sessions == ["hasty", "hasty", "all-talk", "all-talk", "in-circles"]
    assert first["transcripts"] == last["transcripts"] == 6
    assert "next_cursor" not in last


async def test_a_result_is_bounded_whatever_the_file_holds():
    huge = json.dumps(
        {"session_id": "x" * 10**5, "steps": [{"tool": "Edit", "input": {"file_path": "a.py"}}]}
    )
    Path("t.jsonl").write_text("torn\n" * 500 + huge)
    async with served() as server:
        scored = await server.ask("score_transcript_file", path="t.jsonl")
    assert (scored["bad_line_count"], len(scored["bad_lines"]), len(scored["violations"])) == (500, 20, 1)
    assert len(json.dumps(scored)) < 5000


async def test_pass_at_k_and_its_hints():
    async with served() as server:
        found = await server.ask("get_pass_at_k", path=SAMPLE, task_id="fix-rounding", k=2)
        unknown = await server.refusal("get_pass_at_k", path=SAMPLE, task_id="nope")
        too_many = await server.refusal("get_pass_at_k", path=SAMPLE, task_id="fix-rounding", k=4)
        misspelt = await server.refusal("get_pass_at_k", path="sample_transcript.jsonl")
    assert found["tasks"][0]["pass_at_k"] == pytest.approx(2 / 3)
    assert "fix-rounding, add-changelog" in unknown
    assert "from 1 to 3" in too_many
    assert f"Did you mean {SAMPLE}?" in misspelt


async def test_validate_lists_problems_by_line():
    Path("bad.yaml").write_text("cases:\n- question: Why\n  answer: x\n  match: nope")
    async with served() as server:
        found = await server.ask("validate_questions", files=["bad.yaml", *questions()])
    assert not found["valid"]
    assert [(problem["file"], problem["line"]) for problem in found["problems"]] == [("bad.yaml", 4)]


async def test_verify_puts_the_stale_first(demo_url):
    configure(demo_url)
    async with served() as server:
        found = await server.ask("verify_answers", files=questions("q.yaml", "1", "7"))
    assert [(each["id"], each["status"]) for each in found["questions"]] == [("q2", "stale"), ("q1", "holds")]


async def test_lint_checks_a_target_and_skills(demo_url):
    configure(demo_url)
    Path("skills/greet").mkdir(parents=True)
    Path("skills/greet/SKILL.md").write_text("---\nname: Other\ndescription: Use to greet.\n---\nHello.")
    async with served() as server:
        assert (await server.ask("lint_server", target="mine"))["verdict"] == "pass"
        skills = await server.ask("lint_skills", folder="skills")
    assert (skills["verdict"], skills["findings"][0]["rule"]) == ("fail", "skill-name")


async def test_a_failed_run_is_explained(demo_url, play):
    configure(demo_url)
    play(lambda turn: "<response>9</response>" if turn.results else call("auth_get_current_user"))
    async with served(budget=5) as server:
        ran = await server.ask("run_questions", files=questions())
        explained = await server.ask("explain_run", question="q1")
        assert "The ids are: q1" in await server.refusal("explain_run", run=ran["log"], question="zz")
    [failure] = explained["failures"]
    assert (ran["verdict"], failure["expected"], failure["answer"]) == ("fail", "1", "9")
    assert failure["findings"][0].startswith("Cause: ")
    assert [made["call"] for made in failure["calls"]] == ["auth_get_current_user {}"]
