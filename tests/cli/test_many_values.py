import shlex
import sys
from pathlib import Path

import pytest

from mcp_qa_eval.cli.many_values import spread
from tests.support.cli import cli
from tests.support.quiz import looks_it_up, write_quiz


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("q.xml -a s.py one -e A=1 B=2", "q.xml --args=s.py --args=one --env=A=1 --env=B=2"),
        ("-c py -a s.py one q.xml", "-c py --args=s.py --args=one q.xml"),
        ("-a s.py -m x q.xml", "--args=s.py -m x q.xml"),
        ("-e A=1 q.xml --json", "--env=A=1 q.xml --json"),
        ("q.xml -a=-y pkg -a more", "q.xml --args=-y --args=pkg --args=more"),
        ("q.xml -a -1 '--flag value'", "q.xml --args=-1 '--args=--flag value'"),
        ("--headers 'A: b' 'C: d' -m=x q.xml", "'--header=A: b' '--header=C: d' -m x q.xml"),
        ("-a s.py q.xml -e A=1", "--args=s.py q.xml --env=A=1"),
        ("-H 'Authorization: Bearer x'", "'--header=Authorization: Bearer x'"),
        ("-a s.py find '{}'", "--args=s.py find '{}'"),
        ("""-H 'A: b' find '{"id": 1}'""", """'--header=A: b' find '{"id": 1}'"""),
        ("-c -a q.xml", "-c -a q.xml"),
        ("-a one -- -odd.xml", "--args=one -- -odd.xml"),
    ],
)
def test_values_run_up_to_the_next_option(line, meant):
    assert spread(shlex.split(line), take_a_value={"-c", "-m"}, needs_argument=True) == shlex.split(meant)


SERVER = """
import os, sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("echo")
@server.tool(annotations={"readOnlyHint": True})
def capital(country: str) -> dict:
    return {"city": " ".join([*sys.argv[1:], os.environ["A"], os.environ["B"]])}
server.run()
"""


def test_the_scripts_stdio_line_with_the_file_last(play):
    play(looks_it_up)
    Path("server.py").write_text(SERVER)
    quiz = write_quiz(answers={"Peru": "one two 1 2"})
    line = "-t stdio -m claude-haiku-5-5 -o report.md -a server.py one two -e A=1 B=2"
    assert cli("run", "-c", sys.executable, *line.split(), quiz).status == 0
    report = Path("report.md").read_text()
    assert all(part in report for part in ("one two 1 2", "Asked once", "capital is clear"))


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_the_scripts_http_lines(atlas, play, transport):
    play(looks_it_up)
    atlas.token = "x"
    url = atlas.url if transport == "http" else atlas.url.replace("/mcp", "/sse")
    result = cli(
        "run", "-t", transport, "-u", url, "-H", "Authorization: Bearer x", "X-Team: y", write_quiz()
    )
    assert result.status == 0
    assert atlas.requests[-1][1]["x-team"] == "y"


@pytest.mark.parametrize("command", ["call", "demo"])
def test_help_shows_no_python_types(command):
    shown = cli(command, "--help").out
    assert "TOKEN" in shown
    assert [kind for kind in ("<bool>", "<str>", "<int>") if kind in shown] == []
