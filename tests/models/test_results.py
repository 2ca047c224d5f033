import struct

import pytest

from mcp_qa_eval.core.tools import Image, ToolResult
from mcp_qa_eval.models.wire import ResultPresenter
from tests.models.talk import image, png


def jpeg(width, height):
    return b"\xff\xd8\xff\xe0\0\x04ab\xff\xc0\0\x11\x08" + struct.pack(">HH", height, width)


def gif(width, height):
    return b"GIF89a" + struct.pack("<HH", width, height)


def lossy(width, height):
    return b"RIFF\0\0\0\0WEBPVP8 " + bytes(10) + struct.pack("<HH", width, height)


def lossless(width, height):
    return b"RIFF\0\0\0\0WEBPVP8L" + bytes(5) + struct.pack("<I", width - 1 | height - 1 << 14)


def extended(width, height):
    return (
        b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + b"".join((n - 1).to_bytes(3, "little") for n in (width, height))
    )


def present(*images):
    return ResultPresenter(takes_images=True).present(ToolResult(text="", images=images))


@pytest.mark.parametrize(
    ("make", "kind"),
    [(png, "png"), (jpeg, "jpeg"), (gif, "gif"), (lossy, "webp"), (lossless, "webp"), (extended, "webp")],
)
def test_type_and_size_come_from_the_bytes(make, kind):
    text, [shown] = present(image(make(8000, 2), "image/x"), image(make(3, 8001)))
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
