import pytest

from mcp_qa_eval.lint import replays
from tests.lint.servers import sound


@pytest.fixture
def server(scripted):
    return sound(scripted)


@pytest.fixture
def url(scripted, server):
    return scripted.url


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(replays, "PAUSE", 0.01)
