import pytest

from tests.support.mcp_servers import tool


@pytest.fixture
def server(scripted):
    tools = [tool("add", a="integer", b="integer"), tool("save", read_only=False)]
    return scripted.reset(tools, {"add": lambda a, b: a + b, "save": "saved"})


@pytest.fixture
def url(scripted, server):
    return scripted.url


@pytest.fixture(params=["/mcp", "/sse"])
def either_url(url, request):
    return url.replace("/mcp", request.param)
