"""Runs the commands of docs/start.md, and holds their output against what the page shows."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.cli import cli
from tests.support.model_api import call

CHECKOUT = Path(__file__).parent.parent
PAGE = (CHECKOUT / "docs/start.md").read_text(encoding="utf-8")


def follows_the_description(turn):
    """Knows no filter syntax: it copies the description's example, and puts in the question's word."""
    if "submit_descriptions" in turn.tools:
        return call("submit_descriptions", **yaml.safe_load(Path("fixed.yaml").read_text()))
    if turn.results:
        result = turn.results[-1]
        if result.is_error:
            return "<response>NOT_FOUND</response>"
        user = (
            result.data["memos"][0]["creator"] if "memos" in result.data else result.data["user"]["username"]
        )
        return f"<response>{user.rpartition('/')[2]}</response>"
    wanted = re.search(r'(tag|content)[^"]*"(.+)"', turn.prompt)
    if not wanted:
        return call("auth_get_current_user")
    description = turn.tools["memo_list_memos"].schema["properties"]["filter"]["description"]
    examples = description.partition("Examples:")[2].rstrip(".").split(";")
    example = next(example for example in examples if wanted[1] in example).split(" (")[0].strip()
    return call("memo_list_memos", filter=re.sub("'.*'", f"'{wanted[2]}'", example))


def steps():
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield shlex.split(command), [" ".join(line.split()) for line in shown if line.strip(" …")]


@pytest.fixture
def in_the_example(demo_url, play):
    shutil.copytree(CHECKOUT / "examples/walkthrough", ".", dirs_exist_ok=True)
    os.environ.update(MCP_QA_EVAL_URL=demo_url, MCP_TOKEN="memos_pat_demo")
    play(follows_the_description)


def test_the_page_is_true(in_the_example):
    statuses = []
    for (program, *args), shown in steps():
        assert program == "mcp-qa-eval"
        outcome = cli(*args)
        statuses.append(outcome.status)
        for line in shown:
            assert line in " ".join(outcome.said.split()), args
    assert statuses == [1, 0, 0, 0, 0, 1]

    comparison = cli("compare", "before.jsonl", "after.jsonl", "--json").json
    assert (comparison["difference"], comparison["significant"]) == (7 / 8, True)
    blamed = {(flip["cause"], *flip["blamed_tools"]) for flip in comparison["flips"]}
    assert blamed == {("arguments_rejected", "memo_list_memos")}
    assert {change["tool"] for change in comparison["tool_changes"]} == {"memo_list_memos"}


def test_the_stand_in_takes_each_piece_of_syntax_from_the_description(in_the_example):
    half = Path("fixed.yaml").read_text().replace("'work' in tags", "tags has 'work'")
    Path("half.yaml").write_text(half)
    questions = cli("run", "search.xml", "--describe", "half.yaml", "--json").json["questions"]
    assert [q["status"] for q in questions] == [
        "fail" if "tag" in q["question"] else "pass" for q in questions
    ]
