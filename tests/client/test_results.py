import base64

import pytest

from mcp_qa_eval.core.tools import Image, ToolCall
from tests.client.calling import SAVE, connected
from tests.support.mcp_servers import Raw, RpcError, tool

pytestmark = pytest.mark.anyio

BYTES = base64.b64encode(b"bytes").decode()


def blocks(*content, **more):
    return Raw(content=list(content), **more)


def text(words):
    return {"type": "text", "text": words}


TOLD = [
    (blocks(text("a"), text("b")), "a\nb"),
    (blocks(text("two"), structuredContent={"n": 2}), 'two\n[structuredContent] {"n":2}'),
    (blocks(structuredContent={"é": 2}), '{"é":2}'),
    (Raw(content=None, structuredContent=[0]), "[0]"),
    (Raw(), ""),
    (
        blocks({"type": "audio", "mimeType": "audio/wav", "data": BYTES}),
        "[audio: audio/wav, 5 bytes, not shown]",
    ),
    (
        blocks({"type": "image", "mimeType": "image/bmp", "data": BYTES}),
        "[image: image/bmp, 5 bytes, not shown]",
    ),
    (
        blocks({"type": "image", "mimeType": "image/png", "data": "?"}),
        "[image: image/png, not shown because it is not valid base64]",
    ),
    (blocks({"type": "resource", "resource": {"uri": "m://1", "text": "hi"}}), "[resource m://1]\nhi"),
    (
        blocks({"type": "resource", "resource": {"uri": "m://1", "mimeType": "text/csv", "blob": BYTES}}),
        "[resource m://1]\nbytes",
    ),
    (blocks({"type": "resource_link", "uri": "m://1", "name": "One"}), "[link to resource m://1, One]"),
    (blocks({"type": "video", "id": 1}, None, text("kept")), '{"type":"video","id":1}\nkept'),
]


async def test_what_a_model_is_told(server, url):
    server.tools[1]["outputSchema"] = {"type": "object", "required": ["never_there"]}
    async with connected(url) as toolbox:
        for server.handlers["save"], told in TOLD:
            result = await toolbox.call(SAVE)
            assert (result.text, result.is_error, result.images) == (told, False, ())


async def test_an_image_and_structured_content_are_kept(server, url):
    image = {"type": "image", "mimeType": "image/png", "data": BYTES}
    server.handlers["save"] = blocks(image, structuredContent={"n": 2})
    async with connected(url) as toolbox:
        result = await toolbox.call(SAVE)
    assert result.images == (Image(media_type="image/png", base64=BYTES),)
    assert (result.data, result.text) == ({"n": 2}, '{"n":2}\n[image: image/png, 5 bytes]')


async def test_an_event_above_one_mebibyte(server, either_url):
    server.events, server.handlers["save"] = True, "x" * 2**21
    async with connected(either_url) as toolbox:
        assert len((await toolbox.call(SAVE)).text) == 2**21


async def test_resources_are_read_through_tools_that_collide_with_none(server, url):
    def read(params):
        found = {"contents": [{"uri": "m://1", "text": '{"n": 1}'}]}
        return found if params["uri"] == "m://1" else RpcError(-32002, "Resource not found")

    server.tools = [tool("read_resource")]
    server.methods = {
        "resources/list": lambda params: {"resources": [{"uri": "m://1", "name": "One"}], "nextCursor": "2"},
        "resources/read": read,
    }
    async with connected(url) as toolbox:
        ours = [each.name for each in toolbox.server.tools if each.synthetic and each.read_only]
        assert ours == ["mcp_list_resources", "mcp_read_resource"]
        page = await toolbox.call(ToolCall(name=ours[0]))
        found, missing, unnamed = [
            await toolbox.call(ToolCall(name=ours[1], arguments={"uri": uri}))
            for uri in ("m://1", "m://2", None)
        ]
    assert page.data == {"resources": [{"uri": "m://1", "name": "One"}], "nextCursor": "2"}
    assert (found.data, missing.error_code, unnamed.is_error) == ({"n": 1}, -32002, True)


async def test_no_resources_no_tools(server, url):
    server.methods["resources/list"] = lambda params: {"resources": []}
    async with connected(url) as toolbox:
        assert not any(each.synthetic for each in toolbox.server.tools)
