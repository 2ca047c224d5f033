import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.quiz import write_quiz

HOSTILE = "[red]x[/red] :smile: \x1b[2J"


def test_tools_lists_which_are_read_only_and_schemas_on_request(atlas):
    assert cli("tools", "-u", atlas.url, "--json").json == {
        "format": 1,
        "tools": [
            {"name": "capital", "description": "A country's capital.", "read_only": True},
            {"name": "rename", "description": "Rename a city.", "read_only": False},
        ],
    }
    assert '"country"' not in cli("tools", "-u", atlas.url).out
    assert '"country"' in cli("tools", "-u", atlas.url, "--schemas").out


def test_a_servers_text_stays_text(atlas):
    atlas.tools = [atlas.tools[0] | {"description": HOSTILE}]
    atlas.handlers["capital"] = HOSTILE
    for result in (cli("tools", "-u", atlas.url), cli("call", "capital", "-u", atlas.url)):
        assert "[red]x[/red] :smile: \\x1b[2J" in result.out


def test_call_prints_the_result_and_fails_on_a_tools_error(on_demo):
    assert json.loads(cli("call", "auth_get_current_user", *on_demo).out)["user"]["username"] == "demo"
    assert cli("call", "memo_list_memos", '{"filter": "tag =="}', *on_demo).status == 1


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["rename"], "--allow-writes"),
        (["capitol"], "Did you mean capital"),
        (["capital", "{a: 1}"], "not JSON"),
    ],
)
def test_call_refuses_what_it_should_not_send(atlas, words, advice):
    result = cli("call", *words, "-u", atlas.url)
    assert (result.status, atlas.calls) == (2, [])
    assert advice in result.err


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_line_works_and_holds_no_token(on_demo, monkeypatch):
    line = cli("call", "memo_list_memos", """{"filter": "content.contains('git')"}""", *on_demo, "--curl").out
    assert "$MCP_TOKEN" in line
    assert "memos_pat_demo" not in line
    monkeypatch.setenv("MCP_TOKEN", "memos_pat_demo")
    reply = json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)
    assert reply["result"]["structuredContent"]["memos"]


def test_validate_lists_every_question_and_problem_at_once():
    Path("q.xml").write_text(
        "<evaluation>\n"
        '<qa_pair id="a"><question>One?</question><answer>1</answer></qa_pair>\n'
        '<qa_pair id="a"><question>Two?</question><answer>2</answer></qa_pair>\n'
        "<qa_pair><question>Three?</question><answer>REPLACE_WITH_IT</answer></qa_pair>\n"
        "</evaluation>"
    )
    result = cli("validate", "q.xml", "--json")
    assert (result.status, len(result.json["questions"])) == (2, 3)
    assert [(each["line"], each["severity"]) for each in result.json["problems"]] == [
        (3, "error"),
        (4, "warning"),
    ]
    assert "q.xml:3" in cli("validate", "q.xml").out


def test_validate_prints_a_document_even_for_a_missing_file():
    result = cli("validate", "nowhere.xml", write_quiz(), "--json")
    assert (result.status, len(result.json["questions"])) == (2, 4)
    assert "nowhere.xml" in result.json["problems"][0]["message"]


@pytest.mark.parametrize("words", [["--help"], ["validate", "memos_eval.xml"], ["report", "SAMPLE"]])
def test_light_commands_load_no_sdk(words):
    sample = Path(__file__).parents[1] / "runlog" / "samples" / "format-1.jsonl"
    words = [str(sample) if word == "SAMPLE" else word for word in words]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mcp_qa_eval", *words], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout
    assert "typer" in loaded
    assert not loaded & {"anthropic", "mcp", "openai", "docker"}
