import pytest

from mcp_qa_eval.proofs import pinning


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(pinning, "SECONDS_APART", 0)
