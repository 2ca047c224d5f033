import pytest

from mcp_qa_eval.lint import replays as live
from tests.support.mcp_servers import ScriptedServer, serving


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(live, "PAUSE", 0.01)


@pytest.fixture(scope="module")
def scripted():
    server = ScriptedServer()
    with serving(server) as url:
        yield server, url
