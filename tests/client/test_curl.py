import json
import os
import shutil
import subprocess

import pytest

from mcp_qa_eval.client.credentials import curl_line
from mcp_qa_eval.core.endpoint import HttpEndpoint, OAuth
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.tools import ToolCall
from tests.client.calling import ADD, TOKEN


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_line_works_when_pasted(server, url):
    awkward = 'it\'s "$(touch pwned)" `x` \\ ! é\n'
    server.token, server.handlers["echo"] = TOKEN, lambda text: text
    headers = {"X-Api-Key": "k3y", "X-Team": "a'b $HOME"}
    endpoint = HttpEndpoint(url=f"{url}?a[0]=1&api_key=qu3ry&b=2", token=TOKEN, headers=headers)
    line = curl_line(endpoint, ToolCall(name="echo", arguments={"text": awkward}))
    assert not any(secret in line for secret in (TOKEN, "k3y", "qu3ry", "\n"))
    env = {"PATH": os.environ["PATH"], "MCP_TOKEN": TOKEN, "X_API_KEY": "k3y", "API_KEY": "qu3ry"}
    reply = json.loads(subprocess.run(line, shell=True, env=env, capture_output=True, check=True).stdout)
    assert reply["result"]["content"][0]["text"] == awkward
    assert {name: server.requests[0][1][name] for name in headers} == headers


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"headers": {"authorization": f"Basic {TOKEN}"}}, '"authorization: Basic $MCP_TOKEN"'),
        ({"oauth": OAuth(browser=True)}, '"Authorization: Bearer $MCP_TOKEN"'),
        ({"url": f"http://me:{TOKEN}@localhost/mcp"}, 'http://localhost/mcp -u "me:$MCP_PASSWORD"'),
        ({"url": "http://localhost/s/q8Zr2LmX0vB7nK4tYw9Pd3Hs/mcp"}, '"http://localhost/s/$MCP_URL_KEY"/mcp'),
        ({"ca_bundle": "my ca.pem"}, "--cacert 'my ca.pem'"),
    ],
)
def test_other_credentials(fields, word):
    line = curl_line(HttpEndpoint(**{"url": "http://localhost/mcp", **fields}), ADD)
    assert word in line
    assert TOKEN not in line


def test_sse_has_no_curl_line():
    with pytest.raises(SetupError, match="SSE"):
        curl_line(HttpEndpoint(url="http://localhost/sse", transport="sse"), ADD)
