import os

import pytest

from mcp_qa_eval.cli.interaction import TerminalApprover
from mcp_qa_eval.core.tools import ToolCall
from tests.support.runs import question


@pytest.mark.anyio
@pytest.mark.parametrize(("typed", "allowed"), [("y\n", True), (" YES\n", True), ("\n", False), ("", False)])
async def test_a_write_is_shown_beside_its_task_and_needs_a_yes(typed, allowed, monkeypatch, capsys):
    reading, writing = os.pipe()
    os.write(writing, typed.encode())
    os.close(writing)
    case = question().but(id="export", prompt="Read the ticket.")
    with os.fdopen(reading) as keyboard:
        monkeypatch.setattr("sys.stdin", keyboard)
        assert await TerminalApprover()(case, ToolCall(name="send\x1b[2J", arguments={"to": "é"})) is allowed
    assert capsys.readouterr().err.splitlines() == [
        "Case export: Read the ticket.",
        'The model wants to call send\\x1b[2J {"to": "é"}',
        "Allow it? [y/N]",
    ]
