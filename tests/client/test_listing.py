import pytest

from mcp_qa_eval.client import pages
from tests.client.calling import connected, refusal
from tests.support.mcp_servers import RpcError, tool

pytestmark = pytest.mark.anyio


async def listed(url):
    async with connected(url) as toolbox:
        return toolbox.server, [each.name for each in toolbox.server.tools]


async def test_every_page_is_read(server, url):
    pages = {
        None: {"tools": [tool("a")], "nextCursor": "2"},
        "2": {"tools": [tool("b.c/d")], "nextCursor": ""},
    }
    server.methods["tools/list"] = lambda params: pages[params.get("cursor")]
    said, names = await listed(url)
    assert (names, said.defects) == (["a", "b.c/d"], ())


async def test_a_repeated_cursor_ends_the_list(server, url):
    server.methods["tools/list"] = lambda params: {"tools": [tool("a")], "nextCursor": "same"}
    said, names = await listed(url)
    assert names == ["a"]
    assert list(map(str, said.defects)) == ["The tool list repeats a cursor; the list ends there."]


async def test_an_endless_list_is_bounded(server, url, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGES", 3)
    server.methods["tools/list"] = lambda params: {
        "tools": [tool(name := params.get("cursor", "") + "x")],
        "nextCursor": name,
    }
    said, names = await listed(url)
    assert names == ["x", "xx", "xxx"]
    assert "more than 3 pages" in str(said.defects[0])


async def test_malformed_tools_hide_no_other(server, url):
    server.tools = [
        None,
        {"description": "nameless"},
        {"name": "bare"},
        {"name": "untyped", "inputSchema": {"properties": {"q": {}}, "required": True}, "description": 5},
        tool("stringly") | {"annotations": {"readOnlyHint": "true"}},
        tool("twice", "first"),
        tool("twice", "second", read_only=False),
        tool("good"),
    ]
    said, names = await listed(url)
    assert names == ["bare", "untyped", "stringly", "twice", "good"]
    assert [each.name for each in said.tools if each.read_only] == ["good"]
    assert said.tool("untyped").input_schema == {"type": "object", "properties": {"q": {}}}
    assert said.tool("twice").description == "first"
    subjects = [str(defect).split()[0].rstrip(":") for defect in said.defects]
    assert subjects == ["Tool", "Tool", "bare", "untyped", "untyped", "untyped", "stringly", "twice"]


async def test_a_server_without_tools(server, url):
    server.methods["tools/list"] = lambda params: RpcError(-32601, "Method not found")
    assert (await listed(url))[1] == []


async def test_a_server_that_will_not_list(server, url):
    server.methods["tools/list"] = lambda params: RpcError(-32001, "Sign in first")
    assert "Sign in first" in await refusal(url)
