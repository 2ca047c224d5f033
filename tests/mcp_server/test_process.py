"""The real command, over real stdio."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, cli

ROOT = Path(__file__).parents[2]


def test_it_passes_our_own_lint_and_its_own_questions():
    # That rule is a time limit, which a busy machine can miss. The exit itself is tested below.
    Path("mcp-qa-eval.toml").write_text("[lint]\ndisable = ['unclean-shutdown']")
    linted = cli("lint", "--target", "serve", "--json")
    assert (linted.status, linted.json["findings"]) == (0, [])
    ran = cli("run", "serve_eval.xml", "--json")
    assert (ran.status, ran.json["passed"], ran.json["stale"]) == (0, 10, 0)


@pytest.mark.parametrize("signalled", [False, True])
def test_the_shipped_registration_speaks_only_protocol_and_ends_when_told(signalled):
    args = json.loads((ROOT / ".mcp.json").read_text())["mcpServers"]["mcp-qa-eval"]["args"]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    # A folder with a stray file makes the product print a note.
    Path("stray.yaml").write_text("a: b")
    Path("q.yaml").write_text("cases: [{question: Why, answer: x}]")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *args], text=True, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"] if "id" in message else None

        assert send(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "mcp-qa-eval"
        send(method="notifications/initialized")
        params = {"name": "validate_questions", "arguments": {"files": ["."]}}
        assert send(id=2, method="tools/call", params=params)["structuredContent"]["valid"]
        server.terminate() if signalled else server.stdin.close()
        assert server.wait(30) == (130 if signalled else 0)
        assert server.stdout.read() == ""
        assert "Skipped" in server.stderr.read()


@pytest.mark.parametrize("dollars", ["0", "-1", "inf", "nan"])
def test_a_budget_must_be_a_limit(dollars):
    done = cli("serve", f"--budget={dollars}")
    assert (done.status, done.out) == (2, "")
    assert "above 0" in done.said
