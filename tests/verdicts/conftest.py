import pytest

from mcp_qa_eval.client import RetryPolicy
from tests.verdicts.scene import Scene


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("mcp_qa_eval.client.outages.RetryPolicy", lambda: RetryPolicy(delays=(0,) * 7))
    monkeypatch.setattr("mcp_qa_eval.proofs.pinning.SECONDS_APART", 0)
    monkeypatch.setattr("mcp_qa_eval.commands.init.PAUSE", 0)
    monkeypatch.setattr("mcp_qa_eval.lint.replays.PAUSE", 0)


@pytest.fixture
def scene(scripted, play):
    return Scene(scripted, play)
