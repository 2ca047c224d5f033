"""Other people's servers and SDKs, at the releases in which they showed each habit."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.packages import python_with

FAST_MCP = """
import sys
from mcp.server.fastmcp import FastMCP

server = FastMCP("cities", port=int(sys.argv[1]))

@server.tool()
def city() -> str:
    return "Lagos"

server.run("streamable-http")
"""


def test_fastmcp_with_a_slash_too_many_and_a_wrapped_string(tmp_path):
    python = python_with(tmp_path, "mcp==1.30.0")
    Path("server.py").write_text(FAST_MCP)
    command = shlex.join([str(python), "server.py", "{port}"])
    called = cli("call", "city", "-c", command, "--path", "/mcp/", "--reads", "city", "--json")
    assert (called.status, called.json["text"]) == (0, "Lagos")


def test_a_path_that_the_user_gave_mcp_server_git_is_no_leak(tmp_path):
    python = python_with(tmp_path, "mcp-server-git==2026.10.19")
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    linted = cli("lint", "--json", "-c", shlex.join([str(python), "-m", "mcp_server_git", "-r", "repo"]))
    assert (linted.status, "leaked-path" in linted.json["passed"]) == (0, True)


@pytest.mark.packages
def test_rmcp_is_started_again_with_initialize(tmp_path):
    shutil.copytree(Path(__file__).with_name("rmcp"), "rmcp")
    subprocess.run(["cargo", "build", "--quiet", "--target-dir", "built"], cwd="rmcp", check=True)
    linted = cli("lint", "--json", "-c", shlex.quote(str(tmp_path / "rmcp/built/debug/rmcp-server")))
    assert "server/discover" in json.dumps(linted.json["findings"])


@pytest.mark.packages
def test_mcp_remote_fills_in_its_own_header(scene, tmp_path):
    subprocess.run(["npm", "install", "--silent", "--prefix", ".", "mcp-remote@0.15.1"], check=True)
    scene.serve("Lagos", token="Tr0ub4dor")
    entry = {
        "command": str(tmp_path / "node_modules/.bin/mcp-remote"),
        "args": [scene.url, "--header", "Authorization:${AUTH_HEADER}"],
        "env": {"AUTH_HEADER": "Bearer Tr0ub4dor", "MCP_REMOTE_CONFIG_DIR": str(tmp_path)},
    }
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"remote": entry}}))
    assert cli("call", "fetch", "--mcp-config", ".mcp.json", "--json").json["text"] == "Lagos"
