import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from mcp_qa_eval.core.endpoint import StdioEndpoint
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.tools import ToolCall
from tests.client.calling import HURRIED, SAVE, TOKEN, connected, refusal

pytestmark = pytest.mark.anyio

SCRIPT = Path(__file__).with_name("stdio_server.py")
CHILD = StdioEndpoint(command=sys.executable, args=("-S", str(SCRIPT)), env={"NAME": "child"})
PID, CRASH, STALL = (ToolCall(name=name) for name in ("pid", "crash_once", "stall"))


def assert_gone(pid):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_child_is_started_and_stopped_in_silence(capfd):
    async with connected(CHILD) as toolbox:
        assert toolbox.server.name == "child"
        pid = (await toolbox.call(PID)).data
    assert_gone(pid)
    assert capfd.readouterr() == ("", "")


async def test_a_read_outlives_a_crash():
    async with connected(CHILD) as toolbox:
        assert (await toolbox.call(PID)).data != (await toolbox.call(CRASH)).data


async def test_a_crash_after_a_write_is_not_papered_over():
    async with connected(CHILD) as toolbox:
        await toolbox.call(SAVE)
        with pytest.raises(ServerError, match=r"(?s)exited during a call to crash_once.*out of memory"):
            await toolbox.call(CRASH)
        assert not (await toolbox.call(PID)).is_error


async def test_a_stalled_child_is_replaced(monkeypatch):
    monkeypatch.setattr("mcp_qa_eval.core.process.GRACE_SECONDS", 0.05)
    async with connected(CHILD, timeout=0.5, retry_policy=replace(HURRIED, check=0.05)) as toolbox:
        first = (await toolbox.call(PID)).data
        with pytest.raises(ServerError, match="no answer"):
            await toolbox.call(STALL)
        assert (await toolbox.call(PID)).data != first
    assert_gone(first)


async def test_half_a_surrogate_pair_does_not_cost_the_reply():
    async with connected(CHILD) as toolbox:
        assert (await toolbox.call(ToolCall(name="garble"))).text == "\ufffd"


async def test_a_missing_command_or_folder():
    assert "Cannot find the command no-such-command" in await refusal(
        StdioEndpoint(command="no-such-command"), SetupError
    )
    assert "not a folder" in await refusal(CHILD.but(cwd=Path("nowhere")), SetupError)


async def test_a_child_that_exits_is_quoted_safely():
    code = "import os, sys; sys.exit('early\\n' * 50 + f'\\x1b[2Jbad {os.getenv(\"API_KEY\")} {sys.argv[2]}')"
    endpoint = StdioEndpoint(
        command=sys.executable, args=("-Sc", code, "--password", "hunter2-hunter2"), env={"API_KEY": TOKEN}
    )
    message = await refusal(endpoint)
    assert "exited" in message
    assert message.endswith("  (49 lines like the next)\n  early\n  bad [redacted] [redacted]")
