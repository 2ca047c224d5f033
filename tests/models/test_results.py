import pytest

from mcp_qa_eval.core.tools import Exchange, Image, ToolCall, ToolResult
from mcp_qa_eval.models.wire import ResultPresenter
from tests.models.talk import image, picture, png


def present(*images):
    made = Exchange(call=ToolCall(name="draw"), result=ToolResult(text="", images=images))
    return ResultPresenter(takes_images=True, withheld=[]).present(made)


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
def test_type_and_size_come_from_the_bytes(kind):
    text, [shown] = present(image(picture(kind, 8000, 2), "image/x"), image(picture(kind, 3, 8001)))
    assert shown.media_type == f"image/{kind}"
    assert "3 by 8001 pixels" in text


@pytest.mark.parametrize(
    "broken",
    [image(png()[:18]), image(b"\xff\xd8"), image(png(padding=4_000_000)), Image(media_type="", base64="é")],
)
def test_a_broken_or_heavy_image_is_described(broken):
    text, shown = present(broken)
    assert (shown, "is not shown" in text) == ([], True)


def test_a_conversation_holds_twenty_images():
    text, shown = present(*[image(png())] * 21)
    assert (len(shown), text.count("no room")) == (20, 1)
