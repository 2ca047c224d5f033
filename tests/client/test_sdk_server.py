"""Against the SDK's own server, which speaks the stateless revision and can ask questions."""

import asyncio

import mcp_types as types
import pytest
from mcp.server import Server

from mcp_qa_eval.core.tools import Elicitation, ToolCall
from tests.client.calling import connected
from tests.support.loopback import serve
from tests.support.mcp_servers import status

pytestmark = pytest.mark.anyio

FORM = {
    "type": "object",
    "properties": {"who": {"type": "string"}, "tries": {"type": "integer", "default": 3}},
}


def routed(header):
    return {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": header}}}


async def list_tools(context, params):
    schemas = {"ask": {"type": "object"}, "route": routed("Region"), "broken": routed("not a name")}
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=s) for name, s in schemas.items()])


async def call_tool(context, params):
    if params.name == "route":
        said = context.request.headers["mcp-param-region"]
    else:
        if context.protocol_version < "2026":
            answer = await context.session.elicit_form("Who?", FORM, related_request_id=context.request_id)
        elif not (answer := (params.input_responses or {}).get("who")):
            form = types.ElicitRequestFormParams(message="Who?", requested_schema=FORM)
            return types.InputRequiredResult(input_requests={"who": types.ElicitRequest(params=form)})
        said = f"{answer.action} {answer.content}"
    return types.CallToolResult(content=[types.TextContent(text=said)])


@pytest.fixture(scope="module")
def base():
    app = Server("sdk", on_list_tools=list_tools, on_call_tool=call_tool).streamable_http_app()

    async def with_a_handshake_only_path(scope, receive, send):
        if scope.get("path") == "/old":
            if (b"mcp-method", b"server/discover") in scope["headers"]:
                await status(400)(scope, receive, send)
                return
            scope = {**scope, "path": "/mcp"}
        await app(scope, receive, send)

    with serve(with_a_handshake_only_path) as url:
        yield url


async def test_the_stateless_revision_and_its_headers(base):
    async with connected(f"{base}/mcp") as toolbox:
        assert toolbox.server.protocol == "2026-07-28"
        assert [tool.name for tool in toolbox.server.tools] == ["ask", "route"]
        assert "broken has an invalid x-mcp-header" in str(toolbox.server.defects[0])
        result = await toolbox.call(ToolCall(name="route", arguments={"region": "north"}))
        assert (result.text, result.elicited) == ("north", False)
        assert (await toolbox.call(ToolCall(name="ask"))).is_error


@pytest.mark.parametrize(("path", "protocol"), [("/mcp", "2026-07-28"), ("/old", "2025-11-25")])
async def test_each_call_answers_its_own_question(base, path, protocol):
    answers = [Elicitation(action="accept", content={"who": "Ada"}), Elicitation(action="cancel"), None]
    async with connected(base + path, elicits=True) as toolbox:
        assert toolbox.server.protocol == protocol
        results = await asyncio.gather(*(toolbox.call(ToolCall(name="ask", elicitation=a)) for a in answers))
    assert [result.text for result in results] == [
        "accept {'tries': 3, 'who': 'Ada'}",
        "cancel None",
        "decline None",
    ]
    assert all(result.elicited for result in results)
