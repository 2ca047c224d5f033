import json
import sys
from pathlib import Path

import pytest

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from tests.targets.helpers import endpoint, target

pytestmark = pytest.mark.anyio
URL = "http://127.0.0.1:9/mcp"

VS_CODE = """{
  // A comment, with "quotes"
  "inputs": [{"id": "api-pin", "password": true}, {"id": "region", "default": "eu"},],
  "servers": {
    "local": { /* and a
      block */
      "type": "stdio",
      "command": "${env:PYTHON}",
      "args": ["${workspaceFolder}${/}café.py", "a//b, ]", "${input:region}",],
      "env": {"PIN": "${input:api-pin}", "LEVEL": 3, "DROPPED": null},
      "envFile": "${workspaceFolder}/.env.local",
    },
  },
}"""


def write(document):
    Path(".mcp.json").write_text(document if isinstance(document, str) else json.dumps(document))
    return ".mcp.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_a_vs_code_file(monkeypatch, encoding):
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setenv("API_PIN", "90210-77")
    Path("app/.vscode").mkdir(parents=True)
    Path("app/.vscode/mcp.json").write_text(VS_CODE, encoding, newline="\r\n")
    Path("app/.env.local").write_text("LEVEL=1\nDROPPED=1\nexport EXTRA='x y'\n", encoding, newline="\r\n")
    lent = await endpoint(mcp_config="app/.vscode/mcp.json")
    app = Path.cwd() / "app"
    assert (lent.command, lent.cwd) == (sys.executable, app)
    assert lent.args == (str(app / "café.py"), "a//b, ]", "eu")
    assert lent.env == {"PIN": "90210-77", "LEVEL": "3", "EXTRA": "x y"}
    assert secrets.redact("90210-77") == secrets.REDACTED


async def test_only_the_chosen_server_needs_its_variables(monkeypatch):
    monkeypatch.setenv("KEY", "hunter22")
    remote = {
        "type": "streamable-http",
        "url": "${BASE:-http://127.0.0.1:9}/mcp",
        "headers": {"X-A": "${KEY}"},
    }
    config = write(
        {"mcpServers": {"remote": remote | {"autoApprove": []}, "other": {"command": "${ABSENT}"}}}
    )
    lent = await endpoint(mcp_config=config, server="remote")
    assert (lent.url, lent.transport, lent.headers) == (URL, "http", {"X-A": "hunter22"})
    assert secrets.redact("hunter22") == secrets.REDACTED


@pytest.mark.parametrize(
    "document",
    [
        {"mcpServers": {"a": {"url": URL}, "off": {"url": URL, "disabled": True}}},
        {"mcp": {"servers": {"a": {"url": URL}}}, "editor.tabSize": 2},
        {"a": {"url": URL}},
    ],
)
def test_the_only_server_needs_no_name(document):
    assert target(mcp_config=write(document)).name == "a"


async def test_an_oauth_client():
    config = write({"mcpServers": {"a": {"url": URL, "auth": {"CLIENT_ID": "id", "scopes": ["read"]}}}})
    oauth = (await endpoint(mcp_config=config)).oauth
    assert (oauth.browser, oauth.client_id, oauth.scopes) == (True, "id", ("read",))


@pytest.mark.parametrize(
    ("document", "server", "message"),
    [
        ('// note\n{"servers": {\n  oops}}', (), "at line 3"),
        ("[" * 5000, (), "nested too deeply"),
        ([], (), "lists no servers"),
        ({"servers": {"a": {"url": URL}, "b": {"url": URL}}}, (), "with --server: a, b"),
        ({"servers": {"github": {"url": URL}}}, "githb", "Did you mean github?"),
        ({"servers": {"a": 3}}, (), 'needs a "command" or a "url"'),
        ({"servers": {"a": {"url": URL, "type": "ws"}}}, (), "'stdio', 'http' or 'sse'"),
        ({"servers": {"a": {"url": "${input:my-url}"}}}, (), "only an editor can show. Set MY_URL"),
        ({"servers": {"a": {"command": "x", "envFile": "absent"}}}, (), "Cannot read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_are_explained(document, server, message):
    with pytest.raises(SetupError) as raised:
        target(mcp_config=write(document), server=server)
    assert message in str(raised.value)
