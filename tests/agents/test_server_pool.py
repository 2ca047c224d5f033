import pytest

from mcp_qa_eval.client import connect
from mcp_qa_eval.client.outages import WorkingReads
from mcp_qa_eval.client.overlay import Overlay, Wording
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.runner.servers import ServerPool


@pytest.mark.anyio
@pytest.mark.parametrize("writes", [False, True])
async def test_the_shared_server_and_a_fresh_one_both_show_the_overlay(writes):
    settings = Settings(target="notes")
    target, overlay = one_target(settings), Overlay(tools={"get_note": Wording(description="Reworded.")})
    async with target.start() as endpoint, connect(endpoint, timeout=30) as connected:
        pool = ServerPool(target, endpoint, connected, settings, overlay, WorkingReads())
        async with pool.acquire(Question(file="q.xml", id="1", prompt="?", writes=writes)) as toolbox:
            assert (toolbox is pool.shared) != writes
            assert toolbox.server.tool("get_note").description == "Reworded."
