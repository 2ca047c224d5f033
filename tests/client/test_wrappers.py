import pytest

from mcp_qa_eval.client.wrappers import Capped, ReadOnly
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.tools import Tool, ToolCall, ToolResult
from tests.client.calling import Canned

pytestmark = pytest.mark.anyio

GET = Tool(name="get_memo", input_schema={}, read_only=True)
SEARCH = Tool(name="search", input_schema={})
DELETE = Tool(name="delete_memo", input_schema={})


async def test_only_reads_and_allowed_tools_run_but_all_are_shown():
    inner = Canned(GET, SEARCH, DELETE)
    toolbox = ReadOnly(inner, ["sea*"])
    results = [await toolbox.call(ToolCall(name=tool.name)) for tool in toolbox.server.tools]
    assert [(result.refused, result.is_error) for result in results] == [(False, False)] * 2 + [(True, True)]
    assert inner.called == ["get_memo", "search"]
    assert not toolbox.server.tool("search").read_only


async def test_an_unknown_tool_is_an_error_not_a_refusal():
    inner = Canned(GET)
    result = await ReadOnly(inner, ["*"]).call(ToolCall(name="get_memos"))
    assert result == ToolResult(text="Unknown tool: get_memos. Did you mean get_memo?", is_error=True)
    assert inner.called == []


def test_a_run_needs_a_tool_of_the_servers_own():
    inner = Canned(SEARCH, GET.but(synthetic=True))
    with pytest.raises(SetupError, match="--allow-tool"):
        ReadOnly(inner).require_a_tool()
    with pytest.raises(SetupError, match="lists no tools"):
        ReadOnly(Canned()).require_a_tool()
    ReadOnly(inner, ["search"]).require_a_tool()


async def capped(text, limit):
    return await Capped(Canned(result=ToolResult(text=text, structured=[1])), limit).call(ToolCall(name="x"))


async def test_a_result_at_the_limit_is_whole():
    assert await capped("12345", 5) == ToolResult(text="12345")


async def test_an_oversized_result_is_cut_with_a_marker():
    result = await capped("12345" + "x" * 300_000, 5)
    assert result.text.startswith("12345\n[Result cut: 300,000 more characters not shown.")
    assert (result.cut_characters, result.cut_text, result.structured) == (300_000, "x" * 200_000, None)
