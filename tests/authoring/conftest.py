import pytest

from tests.authoring.library import Library


@pytest.fixture
def library(scene, scripted, play, monkeypatch):
    monkeypatch.setattr("mcp_qa_eval.authoring.proofs.SECONDS_APART", 0)
    monkeypatch.setattr("mcp_qa_eval.commands.authors.SECONDS_APART", 0)
    return Library(scripted, play)
