import pytest

from tests.support.mcp_servers import ScriptedServer, serving, tool


@pytest.fixture(scope="package")
def running():
    server = ScriptedServer()
    with serving(server) as url:
        yield server, url


@pytest.fixture
def server(running):
    tools = [tool("add", a="integer", b="integer"), tool("save", read_only=False)]
    return running[0].reset(tools, {"add": lambda a, b: a + b, "save": "saved"})


@pytest.fixture
def url(running, server):
    return running[1]


@pytest.fixture(params=["/mcp", "/sse"])
def either_url(url, request):
    return url.replace("/mcp", request.param)
