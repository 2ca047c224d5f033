from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.targets import containers


@pytest.mark.anyio
async def test_a_folder_given_as_an_image_is_pointed_out(monkeypatch):
    async def absent(*_):
        return None

    async def refused(*_):
        raise ServerError("Docker could not pull server: access denied")

    monkeypatch.setattr(containers, "find", absent)
    monkeypatch.setattr(containers, "_follow", refused)
    Path("server").mkdir()
    Path("server/Dockerfile").touch()
    with pytest.raises(SetupError, match=r"To build the folder instead, write \./server"):
        await containers.pull_image(None, "server")
